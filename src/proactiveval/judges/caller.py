"""Gets one verdict from a judge, through outages and rate limits and within a budget."""

import asyncio
import itertools
import logging
import math
import random
import time
from collections.abc import Callable
from contextlib import AsyncExitStack
from typing import Any

from proactiveval.errors import JudgeError
from proactiveval.judges.blocked import VerdictError
from proactiveval.judges.judge import Call, CallFailed, Cause, Judge
from proactiveval.judges.request import JudgeRequest
from proactiveval.judges.settings import JudgeSettings
from proactiveval.judges.throttle import Throttle
from proactiveval.judges.usage import Meter
from proactiveval.judges.validation import TRIAL_REQUEST, validate_reply

RESUME = "The verdicts so far are kept: run the same command again, or retry the submission."
LONGEST_BACKOFF_SECONDS = 60
PROMPT_SHARE_OF_TIMEOUT = 0.1
RETRY_LOG_INTERVAL_SECONDS = 5

logger = logging.getLogger(__name__)


class Caller:
    def __init__(
        self, judge: Judge, meter: Meter, max_concurrency: int | None, is_unattended: bool
    ) -> None:
        self._is_unattended = is_unattended
        self._judge = judge
        self._meter = meter
        self._settings = JudgeSettings()
        self._throttle = Throttle(max_concurrency or self._settings.judge_concurrency)
        self._ranks = itertools.count()
        self._connection = AsyncExitStack()
        self._connecting = asyncio.Lock()
        self._call: Call | None = None
        self._broken: JudgeError | None = None
        self._has_connected = self._has_verdict = False
        self._trial_lock = asyncio.Lock()
        self._has_sent_trial = False
        self._retry_logged_at = -math.inf
        self._unfinished: dict[int, JudgeError | None] = {}
        """By rank, with the error that ends it once another request has found the judge down."""
        self.in_flight: set[asyncio.Task[Any] | None] = set()
        """The tasks whose calls are being paid for right now."""

    async def close(self) -> None:
        await self._connection.aclose()

    async def obtain(
        self, key: str, request: JudgeRequest[Any], tokens: int, wanted: Callable[[], bool]
    ) -> str | None:
        """A valid verdict as JSON, or None if it stopped being `wanted` before it was sent."""
        rank = next(self._ranks)
        self._unfinished[rank] = None
        try:
            return await self._persist(rank, key, request, tokens, wanted)
        finally:
            del self._unfinished[rank]

    async def _persist(
        self,
        rank: int,
        key: str,
        request: JudgeRequest[Any],
        tokens: int,
        wanted: Callable[[], bool],
    ) -> str | None:
        failures, answered = 0, self._meter.usage.calls
        while True:
            async with self._throttle.place(rank) as stamp:
                if not wanted():
                    return None
                if ending := self._broken or self._unfinished[rank]:
                    raise ending.with_traceback(None)
                try:
                    return await self._attempt(request, tokens)
                except CallFailed as error:
                    failure = error
                await self._check_setup(failure)
                others_got_through = self._meter.usage.calls > answered
                answered = self._meter.usage.calls
                if failure.cause is Cause.RATE_LIMIT and others_got_through:
                    failures = 0  # A slow queue is no failure as long as it moves.
                failures += 1
                wait = self._wait_after(failure, failures)
                if wait is None:
                    raise self._give_up(key, request, failure, failures, others_got_through)
                self._log_retry(failure, failures, wait)
                if failure.cause is Cause.RATE_LIMIT:
                    self._throttle.slow_down(stamp, pause=wait)
                elif failure.cause is Cause.TIMEOUT:
                    self._throttle.slow_down(stamp, pause=0)
                else:
                    await asyncio.sleep(wait)  # In its place, so that an outage is not flooded.

    async def _attempt(self, request: JudgeRequest[Any], tokens: int) -> str:
        timeout = self._settings.judge_timeout_seconds
        with self._meter.reserve(0 if self._judge.practice else tokens):
            call = self._call or await self._connect()
            started = time.monotonic()
            self.in_flight.add(asyncio.current_task())
            try:
                async with asyncio.timeout(None if self._judge.practice else timeout):
                    reply = await call(request)
            except TimeoutError:
                raise CallFailed(Cause.TIMEOUT, f"it did not answer in {timeout:g} s") from None
            finally:
                self.in_flight.discard(asyncio.current_task())
        self._meter.charge(reply)
        # A server of one's own never answers 429; it queues, and so gets slower.
        if time.monotonic() - started < timeout * PROMPT_SHARE_OF_TIMEOUT:
            self._throttle.speed_up()
        verdict: str = validate_reply(request.schema, reply).model_dump_json(by_alias=True)
        self._has_verdict = True
        return verdict

    async def _check_setup(self, failure: CallFailed) -> None:
        """Raise JudgeError if `failure` shows that no request can succeed.

        A rejected request or an unusable reply may be due to a team's text. It counts against the
        setup only if the judge has given no verdict and also fails TRIAL_REQUEST.
        """
        if failure.cause is Cause.SETUP:
            self._disable_judge(failure)
        elif not failure.is_connect_error:
            self._has_connected = True
        elif not (self._has_connected or self._has_verdict or self._is_unattended):
            self._disable_judge(failure)
        if failure.may_be_setup_error:
            async with self._trial_lock:
                if not (self._has_sent_trial or self._has_verdict or self._broken):
                    await self._send_trial()
        if self._broken:
            raise self._broken.with_traceback(None)

    async def _send_trial(self) -> None:
        self._has_sent_trial = True
        try:
            await self._attempt(TRIAL_REQUEST, tokens=0)
        except CallFailed as failure:
            if failure.may_be_setup_error and not self._has_verdict:
                self._disable_judge(failure, ", even for a short trial request")

    def _disable_judge(self, failure: CallFailed, qualifier: str = "") -> None:
        prefix = f"The judge {self._judge.name} cannot be used"
        suffix = f"{qualifier}.{failure.format_hint()}"
        self._broken = JudgeError(f"{prefix}: {failure}{suffix} {RESUME}")
        self._broken.for_log = f"{prefix}: {failure.for_log}{suffix}"
        self._broken.stops_replay = not self._is_unattended

    def _log_retry(self, failure: CallFailed, failure_count: int, wait_seconds: float) -> None:
        if time.monotonic() - self._retry_logged_at >= RETRY_LOG_INTERVAL_SECONDS:
            self._retry_logged_at = time.monotonic()
            # `failure` stays an argument, so that a worker's log formatter uses its `for_log`.
            logger.warning(
                "The judge %s failed on attempt %d of %d: %s. Retrying in %.1f s.",
                self._judge.name,
                failure_count,
                self._settings.judge_attempts,
                failure,
                0 if failure.cause is Cause.TIMEOUT else wait_seconds,
            )

    async def _connect(self) -> Call:
        async with self._connecting:
            if self._call is None and self._broken is None:
                try:
                    self._call = await self._connection.enter_async_context(self._judge.connect())
                except JudgeError as error:
                    self._broken = error
        if self._call is None:
            assert self._broken is not None
            raise self._broken.with_traceback(None)
        return self._call

    def _wait_after(self, failure: CallFailed, failures: int) -> float | None:
        """Seconds until the next attempt, or None if there is to be none."""
        settings = self._settings
        if failure.cause is Cause.REFUSED or failures >= settings.judge_attempts:
            return None
        if failure.retry_after:
            too_long = failure.retry_after > settings.judge_longest_wait_seconds
            return None if too_long else failure.retry_after
        backoff = settings.judge_retry_seconds * 2.0 ** min(failures - 1, 20)
        return min(backoff, LONGEST_BACKOFF_SECONDS) * random.uniform(0.75, 1.25)

    def _give_up(
        self,
        key: str,
        request: JudgeRequest[Any],
        failure: CallFailed,
        failures: int,
        others_got_through: bool,
    ) -> JudgeError:
        name = self._judge.name
        about = f" on {request.about}" if request.about else ""
        tries = f" in {failures} tries" if failures > 1 else ""
        wait = f", and asks for a wait of {failure.retry_after:g} s" if failure.retry_after else ""
        message = f"The judge {name} gave no verdict{about}{tries}: {failure}{wait}."
        message += failure.format_hint()
        if failure.cause in (Cause.BAD_REPLY, Cause.REFUSED):
            advice = "If it lasts, choose another judge; an organizer can also enter the verdict."
            error = VerdictError(f"{message} {RESUME} {advice}", name, key, request, failure.cause)
            error.stops_replay = failure.cause is Cause.REFUSED and not self._is_unattended
            return error
        error = VerdictError(f"{message} {RESUME}", name, key, request, failure.cause)
        if failure.cause is Cause.RATE_LIMIT or not others_got_through:
            # Those that are waiting need not each find out; a later request tries afresh.
            self._unfinished = dict.fromkeys(self._unfinished, error)
        return error
