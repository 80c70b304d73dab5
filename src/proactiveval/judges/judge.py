"""What every judge offers, and the ways in which one call to it can fail."""

from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, Protocol

from proactiveval.errors import JudgeError
from proactiveval.judges.request import JudgeRequest


@dataclass(frozen=True, slots=True)
class Reply:
    """What a call was paid for. It is no verdict until its text has been validated."""

    text: str
    input_tokens: int = 0
    output_tokens: int = 0
    flaw: str = ""
    """Why the text cannot be used, such as a block or a cut."""
    is_truncated: bool = False
    """Whether the flaw is that the reply reached a token limit."""
    schema_hint: str = ""
    """What to change if the text does not fit the request's schema."""


Call = Callable[[JudgeRequest[Any]], Awaitable[Reply]]
"""One attempt, with no retry. Raises CallFailed."""


class Judge(Protocol):
    """Holds only configuration, so it is cheap to make and safe to share between threads."""

    @property
    def name(self) -> str:
        """`gemini:MODEL`, `openai:MODEL` or `local`."""

    @property
    def practice(self) -> bool:
        """Whether its scores are to be labelled as practice scores."""

    @property
    def identity(self) -> str:
        """The endpoint, the model and each setting that can change a verdict."""

    def connect(self) -> AbstractAsyncContextManager[Call]:
        """Loads the client or the model. Entered only once a verdict is found to be missing."""


class Cause(StrEnum):
    RATE_LIMIT = "rate_limit"
    TIMEOUT = "timeout"
    OUTAGE = "outage"
    BAD_REPLY = "bad_reply"
    """Blocked, cut short or malformed."""
    REFUSED = "refused"
    """This request will never be accepted, though others may be."""
    SETUP = "setup"
    """No request will be accepted until someone changes the key, the model or the address."""


class CallFailed(JudgeError):
    """One failed attempt. `detail` quotes the server, which may quote hidden text, so `for_log`
    omits it. `hint` names the fix.

    `may_be_setup_error` marks a failure that either one request or the judge's setup can cause,
    but not an overloaded server. `is_connect_error` marks one that a wrong URL causes.
    """

    def __init__(
        self,
        cause: Cause,
        message: str,
        retry_after: float | None = None,
        *,
        detail: str = "",
        hint: str = "",
        may_be_setup_error: bool = False,
        is_connect_error: bool = False,
    ) -> None:
        super().__init__(f"{message} ({detail})" if detail else message)
        self.for_log = message
        self.cause = cause
        self.retry_after = retry_after
        self.hint = hint
        self.may_be_setup_error = may_be_setup_error
        self.is_connect_error = is_connect_error

    def format_hint(self) -> str:
        """Return the hint as a sentence to append to another, or an empty string."""
        return f" {self.hint}." if self.hint else ""
