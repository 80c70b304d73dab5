"""The worker: takes the jobs that its machine can run, and gives each its share of it."""

import logging
import shutil
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from datetime import timedelta
from functools import partial
from queue import Empty, SimpleQueue
from time import monotonic, sleep

from sqlmodel import col, delete, select

from proactiveval.competition.site import Site
from proactiveval.errors import PlatformFault
from proactiveval.storage.columns import now
from proactiveval.storage.tables.submissions import Kind
from proactiveval.storage.tables.work import Need
from proactiveval.storage.tables.workers import WorkerRecord
from proactiveval.submissions.attempt import Attempt
from proactiveval.submissions.judge_keys import lacking_judges
from proactiveval.submissions.ledger import OUTAGES
from proactiveval.submissions.machine import Machine
from proactiveval.submissions.outcomes import reclaim_dead_leases
from proactiveval.submissions.queue import Lease, Offer, claim, next_offer
from proactiveval.submissions.settings import QueueSettings
from proactiveval.submissions.turn import Handler, Turn
from proactiveval.submissions.work import claim_work, next_work, reclaim_dead_work

SECONDS_BETWEEN_LOOKS = 0.2
SECONDS_BETWEEN_CHORES = 2.0
SECONDS_BETWEEN_SWEEPS = 30.0
SECONDS_AFTER_AN_ERROR = 1.0
LEAST_FREE_BYTES = 10**7
FORGOTTEN = timedelta(days=1)

logger = logging.getLogger(__name__)


@dataclass
class _Run:
    seats: list[tuple[str, ...]]
    """The GPUs of each of its sandboxes."""
    background: bool
    thread: threading.Thread
    stop: threading.Event


@dataclass
class _Line:
    """Jobs that compete for the same room."""

    slots: int
    gpus: Sequence[str] = ()
    runs: list[_Run] = field(default_factory=list)

    def seats_for(self, offer: Offer, most: int) -> list[tuple[str, ...]]:
        """Free room, counting what background jobs hold as free for any other job."""
        if offer.background and any(not run.background for run in self.runs):
            return []
        staying = [run for run in self.runs if offer.background or not run.background]
        taken = [seat for run in staying for seat in run.seats]
        free = [gpu for gpu in self.gpus if not any(gpu in seat for seat in taken)]
        count = min(most, self.slots - len(taken), len(free) // offer.gpus if offer.gpus else most)
        return [tuple(free[i * offer.gpus : (i + 1) * offer.gpus]) for i in range(count)]


class Worker:
    """`slots` is how many sandboxes run at once, and `spread` how many one job may use.

    One prediction file and one piece of organizers' work that needs no sandbox run besides.
    `handlers` are for the kinds of such work that it takes.
    """

    def __init__(
        self,
        site: Site,
        machine: Machine,
        *,
        slots: int = 1,
        spread: int = 1,
        drain_seconds: float = 5,
        settings: QueueSettings | None = None,
        handlers: Mapping[str, Handler] | None = None,
    ) -> None:
        self._site = site
        self._machine = machine
        self._spread = spread
        self._drain_seconds = drain_seconds
        self._settings = settings or QueueSettings()
        self._sandboxes = _Line(slots, machine.gpus)
        self._files = _Line(1)
        self._desk = _Line(1)
        self._handlers = handlers or {}
        self._engine: str | None = None
        self._warned = False
        self._has_room = True
        self._sweep_due = 0.0
        self._draining = False
        # Unlike an Event, it may be written to in a signal handler.
        self._news: SimpleQueue[threading.Thread | None] = SimpleQueue()

    def drain(self) -> None:
        """Makes `run` take no more jobs and return soon. Safe in a signal handler."""
        self._draining = True
        self._news.put(None)

    def run(self, *, until_idle: bool = False) -> None:
        """Works until `drain`, or until no job is left that it could run."""
        chores_due = 0.0
        slots, gpus = self._sandboxes.slots, len(self._sandboxes.gpus)
        logger.info("Worker %s: %d slot(s), %d GPU(s).", self._machine.name, slots, gpus)
        try:
            while not self._draining:
                try:
                    if monotonic() >= chores_due:
                        self._chores()
                        chores_due = monotonic() + SECONDS_BETWEEN_CHORES
                    idle = not self._running()
                    if not self._start_jobs() and idle and until_idle:
                        return
                    self._rest()
                except Exception as error:
                    if until_idle:
                        raise
                    logger.error("The queue cannot be read, so the worker waits: %s", error)
                    sleep(SECONDS_AFTER_AN_ERROR)
        finally:
            self._wind_down()

    def _rest(self) -> None:
        """Until the next look is due, a run ends or the worker is drained."""
        with suppress(Empty):
            if ended := self._news.get(timeout=SECONDS_BETWEEN_LOOKS):
                ended.join()

    def _spawn(self, name: str, run: Callable[[], None]) -> threading.Thread:
        def run_and_tell() -> None:
            run()
            self._news.put(threading.current_thread())

        thread = threading.Thread(target=run_and_tell, name=name)
        thread.start()
        return thread

    def _running(self) -> list[_Run]:
        for line in (self._sandboxes, self._files, self._desk):
            line.runs = [run for run in line.runs if run.thread.is_alive()]
        return self._sandboxes.runs + self._files.runs + self._desk.runs

    def _start_jobs(self) -> bool:
        if not self._has_room:
            return False
        kinds = [Kind.BASELINE, Kind.IMAGE] if self._engine else [Kind.BASELINE]
        started = False
        for line, wanted in ((self._sandboxes, kinds), (self._files, [Kind.PREDICTIONS])):
            while not self._draining and self._start_job(line, wanted):
                started = True
        return self._start_work(self._desk, [Need.NOTHING, Need.STAGED_JUDGE]) or started

    def _start_job(self, line: _Line, kinds: list[Kind]) -> bool:
        """Waits for room for the job whose turn it is, so that small ones cannot starve it."""
        if sum(len(run.seats) for run in line.runs if not run.background) >= line.slots:
            return False
        with self._site.database.read() as session:
            offer = next_offer(session, kinds, len(line.gpus))
        if line is self._sandboxes and (offer is None or offer.background):
            needs = [Need.SEAT, Need.ENGINE] if self._engine else [Need.SEAT]
            if self._start_work(line, needs):
                return True
        if offer is None or not (seats := line.seats_for(offer, self._spread)):
            return False
        name, seconds = self._machine.name, self._settings.lease_seconds
        if lease := claim(self._site.database, offer.job_id, name, seconds):
            self._launch(line, lease, seats, offer.background)
        return True

    def _start_work(self, line: _Line, needs: list[Need]) -> bool:
        if self._draining or not self._handlers or len(line.runs) >= line.slots:
            return False
        with self._site.database.read() as session:
            offer = next_work(session, self._handlers.keys(), needs, len(line.gpus))
        if offer is None or not (seats := line.seats_for(offer, self._spread)):
            return False
        name, seconds = self._machine.name, self._settings.lease_seconds
        if work := claim_work(self._site.database, offer.job_id, name, seconds):
            turn = Turn(self._machine, work, seats, threading.Event(), self._settings)
            thread = self._spawn(work.kind, partial(turn.run, self._handlers[work.kind]))
            line.runs.append(_Run(seats, offer.background, thread, turn.stop))
        return True

    def _launch(
        self, line: _Line, lease: Lease, seats: list[tuple[str, ...]], background: bool
    ) -> None:
        logger.info("Submission %d: started.", lease.submission_id)
        yielding = [] if background else [run for run in line.runs if run.background]
        for run in yielding:
            run.stop.set()

        def wait_for_room() -> None:
            for run in yielding:
                run.thread.join()

        stop = threading.Event()
        open_sandboxes = partial(self._machine.sandboxes, seats=seats, stop=stop, lease=lease)
        attempt = Attempt(self._site, lease, open_sandboxes, stop, self._settings.retry_seconds)
        thread = self._spawn("job", partial(attempt.run, wait_for_room))
        line.runs.append(_Run(seats, background, thread, stop))

    def _chores(self) -> None:
        self._check_disk()
        self._check_engine()
        self._report()
        reclaim_dead_leases(self._site)
        reclaim_dead_work(self._site)

    def _check_disk(self) -> None:
        """With a full disk it would fail job after job, until the whole queue was held."""
        home = self._site.settings.home
        has_room = not home.exists() or shutil.disk_usage(home).free >= LEAST_FREE_BYTES
        if self._has_room and not has_room:
            logger.warning("Taking no jobs for now. The disk of %s is full. Make room.", home)
        self._has_room = has_room

    def _check_engine(self) -> None:
        """While the engine is away the worker takes no images, so none is held for it."""
        try:
            engine = self._machine.require_backend().name
            if monotonic() >= self._sweep_due:
                self._sweep_due = monotonic() + SECONDS_BETWEEN_SWEEPS
                if removed := self._machine.remove_orphans():
                    logger.info("Removed %d orphaned sandbox(es).", removed)
        except PlatformFault as error:
            if self._engine or not self._warned:
                logger.warning("Taking no images for now. %s", error)
            engine, self._warned = None, True
        self._engine = engine

    def _report(self) -> None:
        name = self._machine.name
        with self._site.database.write() as session:
            known = session.exec(select(WorkerRecord).where(WorkerRecord.name == name)).first()
            record = known or WorkerRecord(name=name)
            record.seen_at, record.engine, record.draining = now(), self._engine, self._draining
            record.slots, record.gpus = self._sandboxes.slots, len(self._sandboxes.gpus)
            record.gpu_models = [asdict(model) for model in self._machine.gpu_models]
            lacking = lacking_judges(session)
            for judge in lacking.keys() - record.lacking_judges.keys():
                logger.warning("Taking no jobs that %s judges. %s", judge, lacking[judge])
            record.lacking_judges = lacking
            session.add(record)
            session.exec(delete(WorkerRecord).where(col(WorkerRecord.seen_at) < now() - FORGOTTEN))

    def _wind_down(self) -> None:
        """Jobs get a moment to end. The rest go back to the queue with their finished episodes."""
        deadline = monotonic() + self._drain_seconds
        self._draining = True
        while self._running() and monotonic() < deadline:
            with suppress(*OUTAGES):
                self._report()
            self._rest()
        for run in self._running():
            run.stop.set()
        for run in self._running():
            run.thread.join()
        with suppress(*OUTAGES), self._site.database.write() as session:
            session.exec(delete(WorkerRecord).where(col(WorkerRecord.name) == self._machine.name))
