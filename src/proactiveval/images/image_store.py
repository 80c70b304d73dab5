"""The location of a Docker daemon's images on disk."""

import tomllib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from proactiveval.images.settings import ImageSettings
from proactiveval.sandbox_runner.engine import has_containerd_store

CONTAINERD_CONFIG = Path("/etc/containerd/config.toml")
DEFAULT_CONTAINERD_ROOT = "/var/lib/containerd"
MANAGED_CONTAINERD_SOCKET = "/docker/containerd/containerd.sock"
"""The end of the socket's path if dockerd starts containerd itself, below `DockerRootDir`."""


def find_image_directory(daemon_info: Mapping[str, Any]) -> Path:
    """Return a directory on the disk that stores the images of the daemon in `daemon_info`.

    The directory may not exist here, if the daemon is remote or this process is in a container.
    """
    if directory := ImageSettings().engine_folder:
        return directory
    socket_path = (daemon_info.get("Containerd") or {}).get("Address", "")
    if not has_containerd_store(daemon_info) or socket_path.endswith(MANAGED_CONTAINERD_SOCKET):
        return Path(daemon_info["DockerRootDir"])
    # Docker's API does not report containerd's root, and `data-root` does not move it.
    config = {}
    with suppress(OSError, tomllib.TOMLDecodeError):
        config = tomllib.loads(CONTAINERD_CONFIG.read_text("utf-8"))
    return Path(config.get("root") or DEFAULT_CONTAINERD_ROOT)
