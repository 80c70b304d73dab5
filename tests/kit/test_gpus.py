"""Counting the GPUs of a check."""

import pytest

from proactiveval.errors import InputError, PlatformFault
from proactiveval.kit.gpus import chosen_gpus


@pytest.mark.parametrize(
    ("named", "promised", "chosen"),
    [
        (["all"], 1, ["0", "1", "2"]),
        (["2", "2"], 2, ["2"]),
        ([], 2, ["0", "1"]),
        ([], 8, ["0", "1", "2"]),
        ([], 0, []),
    ],
)
def test_on_a_machine_with_three(install_nvidia_smi, named, promised, chosen):
    install_nvidia_smi()

    assert chosen_gpus(named, promised) == chosen


def test_on_a_machine_with_none(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))

    assert chosen_gpus([], 2) == []
    with pytest.raises(InputError, match="lists no GPU"):
        chosen_gpus(["all"], 2)


def test_chosen_gpus_defaults_to_none_when_nvidia_smi_fails(install_nvidia_smi):
    install_nvidia_smi("No devices were found", exit_status=6)

    assert chosen_gpus([], 2) == []
    with pytest.raises(PlatformFault, match="No devices were found"):
        chosen_gpus(["all"], 2)
