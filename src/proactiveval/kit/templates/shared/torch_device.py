"""Chooses the device for PyTorch, and never falls back to the CPU when a GPU is unusable."""

import os
import sys
from pathlib import Path

import torch


def is_gpu_provided() -> bool:
    """Tell whether this process was given a GPU, without relying on CUDA to work."""
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return False
    is_requested = os.environ.get("NVIDIA_VISIBLE_DEVICES", "") not in ("", "void", "none")
    return is_requested or Path("/dev/nvidiactl").exists()


def select_device() -> str:
    """Return the variable DEVICE if set, else `cuda` if there is a GPU, else `cpu`.

    Exit with the cause if the device does not work. On the CPU, a model that needs a GPU would
    exceed its time limits with no explanation.
    """
    has_gpu = is_gpu_provided() or torch.cuda.is_available()
    device = os.environ.get("DEVICE") or ("cuda" if has_gpu else "cpu")
    try:
        # Only a computation shows whether this build has kernels for the GPU's architecture.
        torch.ones(1, device=device).add(1).item()
    except (RuntimeError, AssertionError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise SystemExit(
            f"PyTorch {torch.__version__} (CUDA {torch.version.cuda}) cannot use the device "
            f"{device!r}: {cause}\nCheck that `nvidia-smi` works here, and that the PyTorch build "
            "in requirements.txt supports its GPU and driver. To run on the CPU, set DEVICE=cpu."
        ) from None
    print(f"PyTorch {torch.__version__} runs on the device {device!r}.", file=sys.stderr)
    return device


DEVICE = select_device()
