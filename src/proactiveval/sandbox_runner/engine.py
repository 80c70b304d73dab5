"""The connection to the Docker engine."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import docker
from docker.errors import APIError, DockerException
from requests import RequestException

from proactiveval.errors import PlatformFault

TIMEOUT_SECONDS = 300


def connect() -> docker.DockerClient:
    """The engine that the `docker` command would use."""
    try:
        return docker.from_env(timeout=TIMEOUT_SECONDS)
    except (DockerException, RequestException) as error:
        raise PlatformFault(
            "Cannot reach a Docker engine. Start Docker, check that this user may use it "
            f"(`docker info`), or set DOCKER_HOST. ({error})"
        ) from error


def has_containerd_store(daemon_info: Mapping[str, Any]) -> bool:
    """Return whether `docker info` shows the containerd image store, not the classic one."""
    return ["driver-type", "io.containerd.snapshotter.v1"] in (daemon_info["DriverStatus"] or [])


@contextmanager
def engine_faults(doing: str) -> Iterator[None]:
    """Turn the engine's errors into a PlatformFault, such as "Docker could not `doing`"."""
    try:
        yield
    except APIError as error:
        raise PlatformFault(f"Docker could not {doing}: {error.explanation}") from error
    except (DockerException, RequestException) as error:
        raise PlatformFault(
            f"Docker could not {doing}. Check that the engine is running. ({error})"
        ) from error
