"""Requests to a site, which outlast a lost connection or a restart of the server."""

import time
from collections.abc import Callable
from typing import Any, TypeVar

import httpx

from proactiveval.client.credentials import Credentials
from proactiveval.errors import PlatformFault, ProactivEvalError

RETRY_TIMEOUT_SECONDS = 30 * 60
LONGEST_PAUSE_SECONDS = 15
# A server that has restarted reads an unfinished layer again before it answers.
TIMEOUT = httpx.Timeout(20, write=120, read=900)

Answer = TypeVar("Answer")


class Unreachable(PlatformFault):
    """Trying again may help."""


class Refused(ProactivEvalError):
    def __init__(self, status: int, code: str, message: str) -> None:
        super().__init__(message)
        self.status = status
        self.code = code


class Connection:
    def __init__(self, credentials: Credentials, remark: Callable[[str], None]) -> None:
        self.url = credentials.url
        self.remark = remark
        self._has_answered = False
        self._http = httpx.Client(
            base_url=credentials.url,
            headers={"Authorization": f"Bearer {credentials.token}"},
            timeout=TIMEOUT,
        )

    def close(self) -> None:
        self._http.close()

    def request(self, method: str, path: str, **options: Any) -> httpx.Response:
        """For a request that is safe to repeat."""
        return self.patiently(lambda: self.once(method, path, **options))

    def api(self, method: str, path: str, **options: Any) -> Any:
        response = self.request(method, f"/api/v1{path}", **options)
        try:
            return response.json()
        except ValueError:
            raise self._not_a_site(response) from None

    def patiently(self, attempt: Callable[[], Answer]) -> Answer:
        """Call `attempt`, retrying for `RETRY_TIMEOUT_SECONDS` after its first `Unreachable`.

        Do not retry if the server has never responded, because the URL may be wrong.
        """
        pause, deadline = 0.25, None
        while True:
            try:
                return attempt()
            except Unreachable as error:
                if not self._has_answered or (deadline and time.monotonic() > deadline):
                    raise Unreachable(
                        f"{error}. Check the address and your network, and run the command again: "
                        "an upload goes on where it stopped."
                    ) from error
                if deadline is None:
                    deadline = time.monotonic() + RETRY_TIMEOUT_SECONDS
                    self.remark(f"{error}. Trying again...")
            time.sleep(pause)
            pause = min(2 * pause, LONGEST_PAUSE_SECONDS)

    def once(self, method: str, path: str, **options: Any) -> httpx.Response:
        try:
            response = self._http.request(method, path, **options)
        except httpx.RequestError as error:
            raise Unreachable(f"Cannot reach {self.url} ({error or 'no answer'})") from error
        if response.status_code in (408, 502, 503, 504):
            # A site that is busy says so in JSON. Anything else may be at a wrong address.
            self._has_answered |= response.headers.get("Content-Type") == "application/json"
            raise Unreachable(f"{self.url} is unavailable (status {response.status_code})")
        self._has_answered = True
        if response.is_success:
            return response
        try:
            body = response.json()
            fault = body["errors"][0] if "errors" in body else body
            refusal = Refused(response.status_code, fault.get("code", ""), fault["message"])
        except (ValueError, LookupError, TypeError, AttributeError):
            raise self._not_a_site(response) from None
        raise refusal

    def _not_a_site(self, response: httpx.Response) -> Refused:
        advice = "Check that this is the address of a ProactivEval site."
        if response.is_redirect:
            advice = f"It has moved: run `proactiveval login {response.headers.get('Location')}`."
        elif response.status_code == 413:
            advice = "A proxy in front of it limits uploads. Tell the organizers."
        status = response.status_code
        return Refused(status, "", f"{self.url} answered with status {status}. {advice}")
