"""A container's last output, which news of its exit or its last answer can overtake."""

from collections.abc import Callable
from time import monotonic

from proactiveval.sandbox_runner.sandbox import Output

QUIET_SECONDS = 1.0
LONGEST_SECONDS = 5.0


class Aftermath:
    """Tells when an exited system's streams have nothing more to give.

    Their own end may never come: an engine holds them open while it has input left to deliver.
    """

    def __init__(self) -> None:
        self._quiet_since: float | None = None

    def has_ended(self, had_exited: bool, output: Output) -> bool:
        if not had_exited or any(output):
            self._quiet_since = None
            return False
        self._quiet_since = self._quiet_since or monotonic()
        return monotonic() - self._quiet_since > QUIET_SECONDS


def last_output(read: Callable[[], Output | None]) -> Output:
    """All that the streams of a killed system still hold. `read` gives None at their end."""
    output, errors, deadline = bytearray(), bytearray(), monotonic() + LONGEST_SECONDS
    while monotonic() < deadline and (piece := read()) is not None:
        output += piece[0]
        errors += piece[1]
    return bytes(output), bytes(errors)
