"""The NVIDIA GPUs of this machine, as `nvidia-smi` reports them."""

import shutil
import subprocess
from dataclasses import dataclass

from proactiveval.errors import PlatformFault

QUERY = ["--query-gpu=index,uuid,driver_version,name", "--format=csv,noheader"]
QUERY_TIMEOUT_SECONDS = 60


@dataclass(frozen=True, order=True)
class GpuModel:
    name: str
    driver_version: str


@dataclass(frozen=True)
class Gpu:
    index: str
    uuid: str
    model: GpuModel


def list_gpus() -> list[Gpu]:
    """Return every GPU, or none if the NVIDIA driver is not installed.

    Raise `PlatformFault` if the driver is installed but does not work.
    """
    if not (executable := shutil.which("nvidia-smi")):
        return []
    try:
        output = subprocess.check_output(
            [executable, *QUERY], text=True, timeout=QUERY_TIMEOUT_SECONDS
        )
    except subprocess.SubprocessError as error:
        detail = error.output.strip() if isinstance(error, subprocess.CalledProcessError) else error
        raise PlatformFault(
            f"nvidia-smi failed ({detail}). Reinstall the NVIDIA driver, and reboot."
        ) from error
    # Warnings about a device are printed between the rows.
    rows = (line.split(", ", 3) for line in output.splitlines() if line[:1].isdigit())
    return [Gpu(index, uuid, GpuModel(name, driver)) for index, uuid, driver, name in rows]
