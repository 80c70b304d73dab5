"""An error's type says who is at fault, who may read it and whether to try again."""

from collections.abc import Sequence
from enum import StrEnum

SHOWN_PROBLEMS = 50


class ProactivEvalError(Exception):
    """An expected failure, whose message names the cause and the fix."""


class InputError(ProactivEvalError):
    """A file, argument or request is wrong. The message is for whoever supplied it."""

    def __init__(self, message: str, problems: Sequence[str] = ()) -> None:
        self.problems = list(problems) or [message]
        lines = [message, *(f"  - {problem}" for problem in problems[:SHOWN_PROBLEMS])]
        if len(problems) > SHOWN_PROBLEMS:
            lines.append(f"  ... and {len(problems) - SHOWN_PROBLEMS} more")
        super().__init__("\n".join(lines))


class TooLarge(InputError):
    """Input is past a stated limit."""


class NotFound(ProactivEvalError):
    """There is no such thing, or the caller may not learn that there is."""


class NotSignedIn(ProactivEvalError):
    """The caller gave no credentials, or wrong ones."""


class Forbidden(ProactivEvalError):
    """The caller is known and may not do this."""


class Conflict(ProactivEvalError):
    """The request does not fit the present state, such as a closed phase or a taken name."""


class OverQuota(ProactivEvalError):
    """A quota or rate is used up; `retry_after` is the seconds until it renews, if it does."""

    def __init__(self, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class Failure(StrEnum):
    """How a system failed: all that a team learns of a failure on a hidden split."""

    START_FAILED = "start_failed"
    START_TIMEOUT = "start_timeout"
    CRASHED = "crashed"
    STEP_TIMEOUT = "step_timeout"
    RUN_TIMEOUT = "run_timeout"
    PROTOCOL_ERROR = "protocol_error"
    OUT_OF_MEMORY = "out_of_memory"
    OUT_OF_DISK = "out_of_disk"
    TOO_MANY_PROCESSES = "too_many_processes"
    OUTPUT_FLOOD = "output_flood"
    TOO_MUCH_TEXT = "too_much_text"


class SystemFault(ProactivEvalError):
    """The system under test failed, and is not tried again.

    The message may quote the system, so only `category` may leave a hidden split.
    """

    def __init__(self, category: Failure, message: str) -> None:
        super().__init__(message)
        self.category = category


class PlatformFault(ProactivEvalError):
    """We or a service of ours failed. It is retried, spends no quota and is for organizers."""


class JudgeError(PlatformFault):
    """The judge gave no verdict, even after retries."""

    stops_replay = False
    """Whether to fail at once, instead of asking the judge again when the replay has ended."""
    for_log: str
    """Set if the message may quote hidden text: what a log shows instead."""


class OverBudget(JudgeError):
    """Scoring needs more judge calls or tokens than allowed; trying again will not help."""

    stops_replay = True


class Stopped(ProactivEvalError):
    """The work was told to stop. What was finished is kept."""
