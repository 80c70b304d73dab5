"""What the remote judges share: where a service is, and what its errors mean."""

import math
import os
import re
import socket
import ssl
import time
from contextlib import suppress
from dataclasses import dataclass, field
from email.utils import parsedate_to_datetime
from http import HTTPStatus
from urllib.parse import urlsplit

from proactiveval.errors import InputError
from proactiveval.judges.judge import CallFailed, Cause

QUOTED_CHARACTERS = 300
ABOUT_THE_REQUEST = (400, 413, 422)
CONTEXT_EXCEEDED = re.compile(r"context.(size|length|window)|input token count", re.IGNORECASE)
CONTEXT_HINT = "Give the server a larger context window, or choose a model that has one"


@dataclass(frozen=True)
class Service:
    url: str
    key: str = field(repr=False)
    url_variable: str
    key_variable: str

    @classmethod
    def from_environment(cls, url_variable: str, default_url: str, key_variable: str) -> "Service":
        url = os.environ.get(url_variable, "").strip().rstrip("/") or default_url
        key = os.environ.get(key_variable, "").strip()
        if not _is_plain_address(url):
            raise InputError(
                f"{url_variable} must be an http:// or https:// address with no password or "
                f"query, such as {default_url}. A key belongs in {key_variable}."
            )
        if not (key.isascii() and key.isprintable()):
            raise InputError(f"{key_variable} holds characters that no key has. Copy it again.")
        return cls(url, key, url_variable, key_variable)

    @property
    def url_hint(self) -> str:
        return f"Check {self.url_variable}, and that the server is running"

    def bad_key(self, status: int) -> CallFailed:
        # Services quote part of a wrong key, so their words are left out.
        return CallFailed(
            Cause.SETUP,
            f"{self.url} did not accept the key (HTTP {status})",
            hint=f"Set {self.key_variable} to a key that may use this model",
        )

    def report_wrong_format(self, expected_format: str) -> CallFailed:
        message = f"its reply was not {expected_format}"
        return CallFailed(Cause.BAD_REPLY, message, hint=self.url_hint, may_be_setup_error=True)

    def unreachable(self, error: BaseException) -> CallFailed:
        if connect_error := _find_connect_error(error):
            message = f"{self.url} cannot be reached ({self.quote(str(connect_error))})"
            return CallFailed(Cause.OUTAGE, message, hint=self.url_hint, is_connect_error=True)
        if isinstance(error, TimeoutError):
            return CallFailed(Cause.TIMEOUT, f"{self.url} did not answer in time")
        detail = self.quote(str(error) or type(error).__name__)
        message = f"{self.url} cannot be reached"
        return CallFailed(Cause.OUTAGE, message, detail=detail, hint=self.url_hint)

    def failure(self, status: int, message: str, retry_after: float | None) -> CallFailed:
        if status == HTTPStatus.UNAUTHORIZED:
            return self.bad_key(status)
        hint = ""
        if status == HTTPStatus.TOO_MANY_REQUESTS:
            cause = Cause.RATE_LIMIT
        elif status in ABOUT_THE_REQUEST:
            cause, hint = Cause.REFUSED, CONTEXT_HINT if CONTEXT_EXCEEDED.search(message) else ""
        elif status in (408, 409, 499) or (status >= 500 and status != HTTPStatus.NOT_IMPLEMENTED):
            cause = Cause.OUTAGE
        else:
            cause = Cause.SETUP
            hint = f"Check the model's name, {self.key_variable} and {self.url_variable}"
        return CallFailed(
            cause,
            f"{self.url} answered HTTP {status}",
            retry_after,
            detail=self.quote(message),
            hint=hint,
            may_be_setup_error=cause is Cause.REFUSED,
        )

    def quote(self, text: str) -> str:
        """The service's own words, made short, printable and free of the key."""
        if self.key:
            text = text.replace(self.key, "[key]")
        return "".join(c if c.isprintable() else " " for c in text[:QUOTED_CHARACTERS]).strip()


def _find_connect_error(error: BaseException | None) -> BaseException | None:
    """Return the cause of `error` that is a refused connection, an unknown host or a TLS error.

    Return None for a network failure, such as a reset connection or a temporary DNS failure.
    """
    from aiohttp import ClientConnectorError

    while error is not None and not isinstance(error, ClientConnectorError):
        error = error.__cause__
    match error and error.__cause__:
        case ssl.SSLEOFError() | socket.gaierror(errno=socket.EAI_AGAIN):
            return None
        case ConnectionRefusedError() | socket.gaierror() | ssl.SSLError():
            return error
    return None


def _is_plain_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        reachable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        return False
    return bool(reachable) and "@" not in parts.netloc and not parts.query


def seconds_to_wait(value: str | None) -> float | None:
    """Reads a Retry-After header (seconds or a date) or a retryDelay such as `1.5s`."""
    if value:
        with suppress(ValueError):
            seconds = float(value.removesuffix("s"))
            return max(seconds, 0) if math.isfinite(seconds) else None
        with suppress(ValueError, OverflowError):
            return max(parsedate_to_datetime(value).timestamp() - time.time(), 0)
    return None
