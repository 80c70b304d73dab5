"""Settings of image intake, and of the images that a worker keeps in its engine."""

import platform
from pathlib import Path

from pydantic import ByteSize, Field

from proactiveval.settings import EnvironmentSettings


def _this_architecture() -> str:
    return "arm64" if platform.machine().lower() in ("arm64", "aarch64") else "amd64"


class ImageSettings(EnvironmentSettings):
    image_architecture: str = Field(
        default_factory=_this_architecture,
        description="The workers' processor, amd64 or arm64. The web server's if unset.",
    )
    image_cache_size: ByteSize = Field(
        ByteSize(500 * 10**9),
        description="The most that a worker keeps of teams' images in its Docker engine.",
    )
    engine_reserve: ByteSize = Field(
        ByteSize(2 * 10**9), description="Disk space that loading an image must leave free."
    )
    engine_folder: Path | None = Field(
        None,
        description="Any directory on the disk that stores Docker's images, as a worker sees it, "
        "to measure free space. If unset, Docker's data root or containerd's root.",
    )
