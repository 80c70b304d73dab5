"""What the replay needs from a place where a system runs."""

import threading
from dataclasses import dataclass
from typing import Protocol

from proactiveval.errors import Failure
from proactiveval.sandbox_runner.limits import Limits

SANDBOX_VARIABLE = "PROACTIVEVAL_SANDBOX"
"""Set in every sandbox. It tells the SDK to take over the standard streams on import."""

USER_ID = 10001
HOME = "/home/sandbox"
CONTAINER_ENVIRONMENT = {
    SANDBOX_VARIABLE: "1",
    "HOME": HOME,
    "USER": "sandbox",
    "LOGNAME": "sandbox",
    "TMPDIR": "/tmp",
    "HF_HUB_OFFLINE": "1",
    "PYTHONUNBUFFERED": "1",
}

Output = tuple[bytes, bytes]
"""Standard output and standard error. The two are not ordered against each other."""


@dataclass(frozen=True, slots=True)
class Autopsy:
    """What the sandbox itself knows about a system that failed."""

    exit_code: int | None = None
    exceeded: Failure | None = None
    """The limit that it ran into, if any."""
    note: str = ""


class Instance(Protocol):
    """One life of a system. One thread at a time uses it."""

    def write(self, data: memoryview) -> int:
        """Give standard input what it takes without waiting, and say how many bytes that was."""

    def read(self, timeout: float, writing: bool) -> Output | None:
        """New output, or None once the system has ended.

        Waits until there is some, `timeout` passes or, if `writing`, input has room again.
        """

    def examine(self, ended: bool) -> Autopsy:
        """Look into a failure. Raises PlatformFault if it was not the system's doing."""

    def release(self) -> None:
        """Free whatever the next instance needs, such as GPUs, before returning."""

    def close(self) -> Output | None:
        """End the system, leave nothing behind, and give any output that was still on its way.

        May overlap with the next launch.
        """


class Sandbox(Protocol):
    """Launches fresh instances of one system, any number of times."""

    @property
    def identity(self) -> str:
        """Changes whenever the system does."""

    def launch(self, limits: Limits, stop: threading.Event) -> Instance:
        """Start the system without waiting for it to be ready.

        Raises SystemFault if it cannot be started, PlatformFault if the fault is ours, and
        Stopped if `stop` is set during a long wait.
        """
