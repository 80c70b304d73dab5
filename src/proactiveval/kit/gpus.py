"""Which of this machine's GPUs a check gets."""

from collections.abc import Sequence

from proactiveval.errors import InputError, PlatformFault
from proactiveval.sandbox_runner.gpus import list_gpus


def chosen_gpus(named: Sequence[str], by_default: int) -> list[str]:
    """Each once and by its number, so that they can be counted."""
    if not named:
        try:
            return _list_gpu_indexes()[:by_default] if by_default else []
        except PlatformFault:
            return []  # The report says that the trial ran without the phase's GPUs.
    if "all" not in named:
        return list(dict.fromkeys(named))
    if present := _list_gpu_indexes():
        return present
    raise InputError(
        "`nvidia-smi` lists no GPU here. Leave --gpus out, or give numbers: --gpus 0,1"
    )


def _list_gpu_indexes() -> list[str]:
    return [gpu.index for gpu in list_gpus()]
