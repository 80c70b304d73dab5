"""Marks containers with who made them, so that a dead owner's can be removed."""

import contextlib
import os
import socket
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import docker
from docker.errors import APIError, NotFound

from proactiveval.sandbox_runner.engine import connect, engine_faults

OWNER_LABEL = "proactiveval.owner"
PROCESS_LABEL = "proactiveval.process"
ALIVE = "alive"
"""In place of a start time where /proc is absent, or hides other users' processes."""
GONE_OR_GOING = (404, 409)
EXITED_RETENTION_SECONDS = 3600
"""How long an exited container is kept if its process is not visible, and may still inspect it."""


def owner_labels(owner: str) -> dict[str, str]:
    pid = os.getpid()
    return {OWNER_LABEL: owner, PROCESS_LABEL: f"{_process_table()} {pid} {_started(pid)}"}


def remove_orphans(is_gone: Callable[[str], bool] | None = None) -> int:
    """Remove the containers of dead processes, and say how many there were.

    Only processes that this one can see are judged. For the rest, such as a worker that ran in a
    container of its own, `is_gone` is asked about the `owner` given to DockerSandbox.
    Their containers, including those from before a reboot, are also removed once they have been
    exited for `EXITED_RETENTION_SECONDS`.
    """
    with contextlib.closing(connect()) as client, engine_faults("remove orphaned sandboxes"):
        orphans = [
            container["Id"]
            for container in client.api.containers(all=True, filters={"label": PROCESS_LABEL})
            if _is_orphan(container["Labels"], is_gone) or _is_expired(client, container)
        ]
        for container in orphans:
            remove_container(client, container)
    return len(orphans)


def remove_container(client: docker.DockerClient, container: str) -> None:
    try:
        client.api.remove_container(container, v=True, force=True)
    except APIError as error:
        if error.status_code not in GONE_OR_GOING:
            raise


def _is_orphan(labels: dict[str, str], is_gone: Callable[[str], bool] | None) -> bool:
    match labels[PROCESS_LABEL].split(" "):
        case [table, pid, started] if table == _process_table() and pid.isdecimal():
            if _started(int(pid)) not in (started, ALIVE):
                return True
    owner = labels.get(OWNER_LABEL)
    return bool(owner and is_gone and is_gone(owner))


def _is_expired(client: docker.DockerClient, container: Mapping[str, Any]) -> bool:
    is_process_visible = container["Labels"][PROCESS_LABEL].startswith(f"{_process_table()} ")
    if is_process_visible or container["State"] != "exited":
        return False
    try:
        finished_at = client.api.inspect_container(container["Id"])["State"]["FinishedAt"]
    except NotFound:
        return False
    exited_duration = datetime.now(UTC) - datetime.fromisoformat(finished_at)
    return exited_duration.total_seconds() > EXITED_RETENTION_SECONDS


def _process_table() -> str:
    """Names the set of processes within which our process ids have meaning."""
    try:
        boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        return f"{boot}:{Path('/proc/self/ns/pid').stat().st_ino}"
    except OSError:
        return socket.gethostname()


def _started(pid: int) -> str | None:
    """Tells a process from a later one with the same id. None if it is dead."""
    try:
        state, *fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except OSError:
        try:
            os.kill(pid, 0)
        except ProcessLookupError:
            return None
        except PermissionError:
            pass
        return ALIVE
    return None if state == "Z" else fields[18]
