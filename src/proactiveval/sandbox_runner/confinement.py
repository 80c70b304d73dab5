"""The settings that confine a container, as the Docker Engine API takes them."""

import math
import posixpath
from collections.abc import Mapping, Sequence
from typing import Any

from proactiveval.errors import Failure, SystemFault
from proactiveval.sandbox_runner.limits import Limits
from proactiveval.sandbox_runner.sandbox import CONTAINER_ENVIRONMENT, HOME, USER_ID

SCRATCH = ("/tmp", HOME)
MAX_VOLUMES = 16
CPU_SHARES = 128
"""An eighth of the usual weight, so that a busy system cannot starve the platform."""


def declared_volumes(image_config: Mapping[str, Any]) -> list[str]:
    """The image's VOLUME paths, which the engine would otherwise back with unbounded disk."""
    paths = _volume_paths(image_config) - {*SCRATCH, "/dev/shm"}
    if len(paths) > MAX_VOLUMES or any(path == "/" or path[0] != "/" for path in paths):
        raise SystemFault(
            Failure.START_FAILED,
            f"An image may declare at most {MAX_VOLUMES} volumes, each an absolute path below /. "
            "Remove the VOLUME lines from the Dockerfile.",
        )
    return sorted(paths)


def volumes_note(image_config: Mapping[str, Any]) -> str:
    volumes = ", ".join(declared_volumes(image_config))
    return f"The image's VOLUME paths ({volumes}) start empty here." if volumes else ""


def container_environment(
    image_config: Mapping[str, Any], cpus: float, gpus: Sequence[str]
) -> dict[str, str]:
    environment = CONTAINER_ENVIRONMENT | {
        # CUDA images ask for every GPU, and get them where nvidia is the default runtime.
        "NVIDIA_VISIBLE_DEVICES": ",".join(gpus) or "void"
    }
    if not any(line.startswith("OMP_NUM_THREADS=") for line in image_config.get("Env") or []):
        # Libraries count the machine's cores, and would be throttled.
        environment["OMP_NUM_THREADS"] = str(math.ceil(cpus))
    return environment


def scratch_sizes(image_config: Mapping[str, Any], limits: Limits) -> dict[str, int]:
    """The bytes that may be written under each path."""
    volumes = declared_volumes(image_config)
    sizes = {path: limits.scratch // len(volumes) for path in volumes}
    sizes |= dict.fromkeys(SCRATCH, limits.scratch)
    if "/dev/shm" in _volume_paths(image_config):
        sizes["/dev/shm"] = limits.shared_memory
    # A size of 0 would mean no limit.
    return {path: max(size, 1) for path, size in sizes.items()}


def container_config(
    image: str,
    image_config: Mapping[str, Any],
    limits: Limits,
    *,
    cores: int,
    gpus: Sequence[str],
    runtime: str | None,
    labels: Mapping[str, str],
) -> dict[str, Any]:
    cpus = min(limits.cpus, cores)
    environment = container_environment(image_config, cpus, gpus)
    sizes = scratch_sizes(image_config, limits)
    return {
        "Image": image,
        "User": f"{USER_ID}:{USER_ID}",
        "Hostname": "sandbox",
        "Env": [f"{name}={value}" for name, value in environment.items()],
        "Labels": dict(labels),
        "Healthcheck": {"Test": ["NONE"]},
        "OpenStdin": True,
        "StdinOnce": True,
        "AttachStdin": True,
        "AttachStdout": True,
        "AttachStderr": True,
        "HostConfig": {
            "NetworkMode": "none",
            "ExtraHosts": ["sandbox:127.0.0.1"],
            "IpcMode": "private",
            "ReadonlyRootfs": True,
            "Tmpfs": {path: _tmpfs(size) for path, size in sizes.items()},
            "ShmSize": limits.shared_memory,
            "CapDrop": ["ALL"],
            "SecurityOpt": ["no-new-privileges"],
            "Memory": limits.memory,
            "MemorySwap": limits.memory,
            "NanoCpus": round(cpus * 1e9),
            "CpuShares": CPU_SHARES,
            "PidsLimit": limits.processes,
            "OomScoreAdj": 500,
            "Ulimits": [{"Name": "core", "Soft": 0, "Hard": 0}],
            "LogConfig": {"Type": "none"},
            # A removed container has no state, and Docker drops its late out-of-memory event.
            "AutoRemove": False,
            "Runtime": runtime or "",
            "DeviceRequests": [_gpu_request(gpus)] if gpus else [],
        },
    }


def _tmpfs(size: int) -> str:
    return f"rw,exec,nosuid,nodev,size={size},uid={USER_ID},gid={USER_ID},mode=1777"


def _gpu_request(gpus: Sequence[str]) -> dict[str, Any]:
    chosen = {"Count": -1} if list(gpus) == ["all"] else {"DeviceIDs": list(gpus)}
    return {"Driver": "nvidia", "Capabilities": [["gpu"]], **chosen}


def _volume_paths(image_config: Mapping[str, Any]) -> set[str]:
    # normpath keeps two leading slashes, and the engine does not.
    return {
        posixpath.normpath(path).replace("//", "/") for path in image_config.get("Volumes") or {}
    }
