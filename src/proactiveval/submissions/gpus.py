"""The GPUs that a worker has to itself."""

import re
import socket
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

from filelock import FileLock, Timeout

from proactiveval.errors import Conflict, InputError
from proactiveval.sandbox_runner.gpus import GpuModel, list_gpus
from proactiveval.settings import Settings

GPU = re.compile(r"0|[1-9][0-9]*|(GPU|MIG)-[0-9a-fA-F-]+")


@contextmanager
def reserved_gpus(settings: Settings, typed: str) -> Iterator[list[str]]:
    """Keeps the other workers that share this home folder off the listed GPUs."""
    gpus = list(dict.fromkeys(typed.replace(",", " ").split()))
    with ExitStack() as held:
        for gpu in gpus:
            if not GPU.fullmatch(gpu):
                raise InputError(f"'{gpu}' names no GPU. List those of `nvidia-smi -L`, as 0,1.")
            lock = FileLock(settings.folder("locks") / f"{socket.gethostname()}-gpu-{gpu}")
            try:
                held.enter_context(lock.acquire(blocking=False))
            except Timeout:
                raise Conflict(f"Another worker uses GPU {gpu}. Give each its own.") from None
        yield gpus


def list_gpu_models(gpu_ids: Sequence[str]) -> list[GpuModel]:
    """Return the distinct models of the GPUs with these indexes or UUIDs.

    Raise `PlatformFault` if the driver does not work, since every sandbox would then fail.
    """
    gpus = list_gpus() if gpu_ids else []
    return list(dict.fromkeys(gpu.model for gpu in gpus if {gpu.index, gpu.uuid} & set(gpu_ids)))
