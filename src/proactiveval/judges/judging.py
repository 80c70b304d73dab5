"""Verdicts for a scorer: from the database where they are stored, else from the judge."""

import asyncio
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Self

from proactiveval.errors import JudgeError, Stopped
from proactiveval.judges.blocked import VerdictError, enter_verdict
from proactiveval.judges.cache import SECONDS_TO_GATHER, NewVerdict, VerdictCache
from proactiveval.judges.caller import Caller
from proactiveval.judges.encoding import approximate_tokens, cache_key, quoted
from proactiveval.judges.judge import Judge
from proactiveval.judges.request import JudgeRequest, V
from proactiveval.judges.usage import Budget, Meter, Usage
from proactiveval.storage.database import Database

__all__ = ["Budget", "Judging", "Usage", "VerdictError", "enter_verdict"]

OPEN_REQUESTS = 1000
OPEN_BYTES = 16_000_000
"""No further request is built while this many, or this much material, await verdicts."""
SECONDS_TO_LAND = 10
"""How long calls that are already paid for may take to arrive after scoring has stopped."""


class _Order:
    """One call of `ask_all`."""

    def __init__(self, requests: Iterable[JudgeRequest[Any]]) -> None:
        self.requests = iter(requests)
        self.verdicts: list[Any] = []
        self.outcome: asyncio.Future[list[Any]] = asyncio.get_running_loop().create_future()
        self.awaited = 1  # The end of `requests`, and each verdict asked for.

    def count_down(self) -> None:
        self.awaited -= 1
        if not self.awaited and not self.outcome.done():
            self.outcome.set_result(self.verdicts)

    def fail(self, error: Exception) -> None:
        if not self.outcome.done():
            self.outcome.set_exception(error)


@dataclass(slots=True)
class _Question:
    """A distinct request, and each place in an order where its verdict goes."""

    key: str
    request: JudgeRequest[Any]
    size: int
    tokens: int
    places: list[tuple[_Order, int]] = field(default_factory=list)

    def wanted(self) -> bool:
        return any(not order.outcome.done() for order, _ in self.places)


class Judging:
    """Implements Verdicts inside `async with`. `used` is what an earlier attempt has spent.

    A worker passes `is_unattended`. It then retries a server that it has never reached, which may
    be restarting, and no permanent error stops a replay.
    """

    def __init__(
        self,
        judge: Judge,
        database: Database,
        budget: Budget | None = None,
        max_concurrency: int | None = None,
        used: Usage | None = None,
        is_unattended: bool = False,
    ) -> None:
        self.judge = judge
        self._is_unattended = is_unattended
        self._identity = judge.identity
        self._cache = VerdictCache(database)
        self._meter = Meter(budget or Budget(), used or Usage())
        self._max_concurrency = max_concurrency
        self._orders: deque[_Order] = deque()
        self._open: dict[str, _Question] = {}
        self._open_bytes = 0
        self._asking: set[asyncio.Task[None]] = set()
        self._changed = asyncio.Event()
        self._server: asyncio.Task[None] | None = None

    @property
    def usage(self) -> Usage:
        """The total so far, `used` included. Final once the `async with` has ended."""
        return self._meter.usage.model_copy()

    async def ask(self, request: JudgeRequest[V]) -> V:
        return (await self.ask_all([request]))[0]

    async def ask_all(self, requests: Iterable[JudgeRequest[V]]) -> list[V]:
        if self._server is None:
            raise RuntimeError("Judging works only inside its `async with`.")
        order = _Order(requests)
        self._orders.append(order)
        self._changed.set()
        return await order.outcome

    async def __aenter__(self) -> Self:
        self._caller = Caller(self.judge, self._meter, self._max_concurrency, self._is_unattended)
        self._server = asyncio.create_task(self._serve())
        return self

    async def __aexit__(self, *_: object) -> None:
        assert self._server is not None
        server, self._server = self._server, None
        server.cancel()
        waiting = [order for question in self._open.values() for order, _ in question.places]
        for order in (*self._orders, *waiting):
            order.fail(Stopped("Judging ended before this verdict came."))
        try:
            for task in self._asking - self._caller.in_flight:
                task.cancel()
            deadline = asyncio.get_running_loop().time() + SECONDS_TO_LAND
            while self._caller.in_flight and asyncio.get_running_loop().time() < deadline:
                await asyncio.sleep(0.01)
        finally:
            for task in self._asking:
                task.cancel()
            await asyncio.gather(server, *self._asking, return_exceptions=True)
            await self._cache.flush()
            await self._caller.close()

    async def _serve(self) -> None:
        """Takes requests from the orders in turn, and looks them up a batch at a time."""
        while True:
            await self._changed.wait()
            self._changed.clear()
            if not (questions := self._take()):
                continue
            try:
                stored = await self._cache.find([question.key for question in questions])
            except Exception as error:
                for question in questions:
                    self._fail(question, error)
                continue
            for question in questions:
                if question.key in stored:
                    self._deliver(question, stored[question.key], paid=False)
                else:
                    task = asyncio.create_task(self._obtain(question))
                    self._asking.add(task)
                    task.add_done_callback(self._asking.discard)
            if len(stored) < len(questions):
                await asyncio.sleep(SECONDS_TO_GATHER)

    def _take(self) -> list[_Question]:
        """The new questions that there is room for. Waits for room for many, to share a query."""
        taken: list[_Question] = []
        if len(self._open) > OPEN_REQUESTS * 0.75:
            return taken
        while self._orders and len(self._open) < OPEN_REQUESTS and self._open_bytes < OPEN_BYTES:
            order = self._orders[0]
            try:
                request = None if order.outcome.done() else next(order.requests, None)
                if request is None:
                    self._orders.popleft().count_down()
                elif question := self._place(order, request):
                    taken.append(question)
            except Exception as error:
                order.fail(error)
        return taken

    def _place(self, order: _Order, request: JudgeRequest[Any]) -> _Question | None:
        """Gives the request's question if it is new."""
        material = quoted(request)
        key = cache_key(self._identity, request, material)
        new = None
        if key not in self._open:
            size = len(material) + sum(len(picture.data) for picture in request.pictures)
            new = _Question(key, request, size, approximate_tokens(request, material))
            self._open[key] = new
            self._open_bytes += size
        self._open[key].places.append((order, len(order.verdicts)))
        order.verdicts.append(None)
        order.awaited += 1
        return new

    async def _obtain(self, question: _Question) -> None:
        try:
            verdict = await self._caller.obtain(
                question.key, question.request, question.tokens, question.wanted
            )
            if verdict is None:
                self._close(question)
                return
            verdict = await self._cache.store(NewVerdict(question.key, self.judge.name, verdict))
        except Exception as error:
            self._fail(question, error)
        else:
            self._deliver(question, verdict, paid=True)

    def _deliver(self, question: _Question, stored: str, *, paid: bool) -> None:
        try:
            verdict = question.request.schema.model_validate_json(stored)
        except ValueError:
            message = f"The row {question.key} of the table `verdict` is damaged. Delete it."
            self._fail(question, JudgeError(message))
            return
        self._close(question)
        self._meter.usage.cached += len(question.places) - paid
        for order, index in question.places:
            order.verdicts[index] = verdict
            order.count_down()

    def _fail(self, question: _Question, error: Exception) -> None:
        self._close(question)
        for order, _ in question.places:
            order.fail(error)

    def _close(self, question: _Question) -> None:
        del self._open[question.key]
        self._open_bytes -= question.size
        self._changed.set()
