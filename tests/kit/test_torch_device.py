"""The model templates pin PyTorch, and never fall back to the CPU when a GPU is unusable."""

import os
import re
import subprocess
import sys
import venv
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.support.kit import BASELINES, project

DEVICE_VARIABLES = ("DEVICE", "CUDA_VISIBLE_DEVICES", "NVIDIA_VISIBLE_DEVICES")
OLD_DRIVER = "The NVIDIA driver on your system is too old (found version 12020)."
NO_KERNEL = "CUDA error: no kernel image is available for execution on the device"


@pytest.fixture
def import_device(load_project, monkeypatch):
    """Import `torch_device` over a stand-in for PyTorch, and return the device that it selects."""
    for name in DEVICE_VARIABLES:
        monkeypatch.delenv(name, raising=False)

    def import_with(environment, is_cuda_available=False, cuda_error=None):
        def create_tensor(size, device):
            if cuda_error and device == "cuda":
                raise RuntimeError(cuda_error)
            return SimpleNamespace(add=lambda value: SimpleNamespace(item=lambda: 1 + value))

        torch = SimpleNamespace(
            __version__="2.16.0",
            version=SimpleNamespace(cuda="13.2"),
            cuda=SimpleNamespace(is_available=lambda: is_cuda_available),
            ones=create_tensor,
        )
        monkeypatch.setitem(sys.modules, "torch", torch)
        for name, value in environment.items():
            monkeypatch.setenv(name, value)
        return load_project("transformers")("torch_device").DEVICE

    return import_with


@pytest.mark.parametrize("template", ["transformers", BASELINES / "ipi-agent"], ids=str)
def test_model_template_pins_every_requirement(tmp_path, template):
    lines = (project(tmp_path, template) / "requirements.txt").read_text().splitlines()
    requirements = [line for line in lines if not line.startswith("#")]

    assert any(line.startswith("torch==") for line in requirements)
    assert all(re.fullmatch(r"[\w-]+==[\d.]+", line) for line in requirements)


@pytest.mark.parametrize(("is_available", "cause"), [(False, OLD_DRIVER), (True, NO_KERNEL)])
def test_select_device_exits_with_cause_when_gpu_is_unusable(import_device, is_available, cause):
    with pytest.raises(SystemExit, match=f"(?s)CUDA 13.2.*{re.escape(cause)}.*DEVICE=cpu"):
        import_device({"NVIDIA_VISIBLE_DEVICES": "0"}, is_available, cause)


def test_select_device_returns_cuda_when_it_works(import_device):
    assert import_device({}, is_cuda_available=True) == "cuda"


@pytest.mark.parametrize("environment", [{"DEVICE": "cpu"}, {"CUDA_VISIBLE_DEVICES": ""}])
def test_select_device_reports_cpu_when_requested(import_device, capsys, environment):
    device = import_device(environment | {"NVIDIA_VISIBLE_DEVICES": "0"}, cuda_error=OLD_DRIVER)

    assert device == "cpu"
    assert "device 'cpu'" in capsys.readouterr().err


@pytest.mark.long
@pytest.mark.timeout(1800)
@pytest.mark.skipif(Path("/dev/nvidiactl").exists(), reason="this machine has a GPU")
def test_pinned_pytorch_uses_cpu_only_when_sandbox_has_no_gpu(tmp_path):
    directory = project(tmp_path / "project", "transformers")
    venv.create(tmp_path / "venv", with_pip=True)
    python = tmp_path / "venv" / "bin" / "python"
    install = [python, "-m", "pip", "install", "--no-compile", "--requirement", "requirements.txt"]
    subprocess.run(install, cwd=directory, check=True)

    without_gpu, without_driver = (
        subprocess.run(
            [python, "torch_device.py"],
            cwd=directory,
            env=os.environ | {"NVIDIA_VISIBLE_DEVICES": devices},
            capture_output=True,
            text=True,
        )
        for devices in ("void", "0")
    )

    assert (without_gpu.returncode, without_driver.returncode) == (0, 1)
    assert "device 'cpu'" in without_gpu.stderr
    assert "Found no NVIDIA driver" in without_driver.stderr
