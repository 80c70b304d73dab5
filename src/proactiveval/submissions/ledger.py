"""What a running job writes down: episodes, progress, logs, time and judge usage."""

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from datetime import datetime
from typing import TypeVar

from sqlalchemy.exc import InterfaceError, OperationalError
from sqlmodel import Session, col, select
from tenacity import Retrying, retry_if_exception_type, stop_after_delay, wait_fixed

from proactiveval.errors import OverBudget, ProactivEvalError, Stopped
from proactiveval.evaluation.journal import dump_transcript, load_transcript
from proactiveval.evaluation.run import JUDGING, PLAYING
from proactiveval.judges.judge import Judge
from proactiveval.judges.judging import Judging
from proactiveval.judges.usage import Usage
from proactiveval.sandbox_runner.transcript import Transcript
from proactiveval.storage.database import Database, insert_new
from proactiveval.storage.tables.submissions import EpisodeRecord, Job, SmokeLog, Submission
from proactiveval.storage.tables.tracks import Phase, Split
from proactiveval.submissions.queue import Lease, LeaseLost, leased
from proactiveval.submissions.spending import budget_for, job_usage, passes, set_usage
from proactiveval.submissions.states import lock

OUTAGES = (OperationalError, InterfaceError)
SECONDS_BETWEEN_BEATS = 1.0
COUNTED_STAGES = {PLAYING: "played", JUDGING: "judged"}

T = TypeVar("T")


class Ledger:
    """Gathers a run's news from any thread, and stores it with each write under the lease.

    Sandbox time is charged only along with an episode or a result, so the time that a platform
    fault wastes costs the team nothing. Nor does the start-up that the fault makes it repeat.
    """

    def __init__(self, database: Database, lease: Lease, stop: threading.Event) -> None:
        self.database = database
        self.lease = lease
        self.stop = stop
        self.stopped_by: ProactivEvalError | None = None
        self._writing = threading.Lock()
        self._log: list[str] = []
        self._seconds: list[float] = []
        self._starting_again = False
        self._counts: dict[tuple[Split, str], int] = {}
        self._judging: Judging | None = None
        self._checked_usage: Usage | None = None

    def write(
        self,
        change: Callable[[Session, Submission, Job], T],
        *,
        charge: bool = False,
        lock_phase: bool = False,
    ) -> T:
        """Apply `change` exactly once, retrying a database outage while the lease could last."""
        retrying = Retrying(
            retry=retry_if_exception_type(OUTAGES),
            stop=stop_after_delay(self.lease.seconds),
            wait=wait_fixed(0.25),
            reraise=True,
        )
        # The lease expiry and the result of the last attempt that reached its commit.
        unconfirmed: tuple[datetime | None, T] | None = None

        def attempt_write() -> T:
            nonlocal unconfirmed
            if unconfirmed and self._is_committed(unconfirmed[0]):
                return unconfirmed[1]
            with leased(self.database, self.lease, lock_phase=lock_phase) as rows:
                session, submission, job = rows
                self._store_buffered(session, job, log, seconds)
                result = change(session, submission, job)
                unconfirmed = job.lease_until, result
            return result

        with self._writing:
            log, seconds = self._log[:], self._seconds[:] if charge else []
            result = retrying(attempt_write)
            del self._log[: len(log)], self._seconds[: len(seconds)]
        return result

    def log(self, text: str) -> None:
        self._log.append(text)

    def spent(self, seconds: float) -> None:
        self._seconds.append(seconds)

    def begin_split(self, resumed: bool) -> None:
        """Of a resumed split, the time until the next finished episode is not charged."""
        self._starting_again = resumed

    def end_episode(self) -> None:
        if self._starting_again:
            self._starting_again = False
            with self._writing:
                self._seconds.clear()

    def progress(self, split: Split, stage: str, done: int, total: int) -> None:
        if stage in COUNTED_STAGES:
            self._counts[split, "total"] = total
            self._counts[split, COUNTED_STAGES[stage]] = done
        elif self.stop.is_set():
            raise Stopped("Stopped while preparing frames.")

    def judging(self, judge: Judge) -> Judging:
        """A Judging that may spend what is left of the budgets, and whose usage is kept."""

        def open_account(session: Session, _submission: Submission, job: Job) -> Judging:
            budget = budget_for(session, session.get_one(Phase, job.phase_id), job)
            return Judging(judge, self.database, budget, used=job_usage(job), is_unattended=True)

        self._judging = self.write(open_account)
        return self._judging

    def beating(self) -> AbstractContextManager[None]:
        """Renews the lease meanwhile, and stops the run once it is lost or over budget."""
        return beating(lambda: self.write(self._check_budget), self._halt, self.lease.seconds)

    def _halt(self, reason: ProactivEvalError) -> None:
        self.stopped_by = reason
        self.stop.set()

    def _check_budget(self, session: Session, _submission: Submission, job: Job) -> None:
        """Other jobs spend from the phase's total too, so a budget can shrink during a run."""
        usage, before = job_usage(job), self._checked_usage
        self._checked_usage = usage
        if before is not None and usage.calls > before.calls:
            budget = budget_for(session, session.get_one(Phase, job.phase_id), job)
            if passes(usage, budget):
                self._halt(OverBudget("The phase's total judge budget is used up."))

    def _is_committed(self, lease_until: datetime | None) -> bool:
        """Return whether the transaction that wrote `lease_until` was committed.

        Each write stores a new expiry. One that ended the lease stores None, and cannot be
        repeated without the lease.
        """
        with self.database.write() as session:
            # The row lock waits for a commit that is still in progress.
            job = lock(session, Job, self.lease.job_id)
            return lease_until is not None and job.lease_until == lease_until

    def _store_buffered(
        self, session: Session, job: Job, log: list[str], seconds: list[float]
    ) -> None:
        if log:
            session.add(SmokeLog(submission_id=job.submission_id, text="".join(log)))
        job.split_seconds += sum(seconds)
        job.sandbox_seconds += sum(seconds)
        if self._judging:
            set_usage(job, self._judging.usage)
        self._store_progress(job)

    def _store_progress(self, job: Job) -> None:
        progress = {split: dict(counts) for split, counts in job.progress.items()}
        for (split, name), count in self._counts.copy().items():
            counts = progress.setdefault(split, {"total": 0, "played": 0, "judged": 0})
            if name == "total":
                counts[name] = count
            elif count > counts[name]:
                counts[name] = count
                job.faults = 0
        job.progress = progress


@contextmanager
def beating(
    renew: Callable[[], object], lost: Callable[[LeaseLost], None], lease_seconds: float
) -> Iterator[None]:
    done = threading.Event()

    def beat() -> None:
        while not done.wait(min(SECONDS_BETWEEN_BEATS, lease_seconds / 4)):
            try:
                renew()
            except Exception as error:
                lost(LeaseLost(f"The lease could not be renewed: {error}"))
                return

    thread = threading.Thread(target=beat, name="lease", daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


@dataclass(frozen=True)
class DatabaseJournal:
    """One split's finished episodes, kept where any worker can go on from them."""

    ledger: Ledger
    split: Split
    seed: int

    def finished(self) -> list[Transcript]:
        with self.ledger.database.read() as session:
            return stored_transcripts(session, self.ledger.lease.submission_id, self.split)

    def record(self, transcript: Transcript) -> None:
        self.ledger.end_episode()
        self.record_all([transcript])

    def record_all(self, transcripts: list[Transcript]) -> None:
        whose = {"submission_id": self.ledger.lease.submission_id, "split": self.split}
        rows = [
            {**whose, "episode_id": each.episode_id, "transcript": dump_transcript(each)}
            for each in transcripts
        ]

        def store(session: Session, _submission: Submission, _job: Job) -> None:
            # A resumed job records its prediction file again.
            insert_new(session.connection(), EpisodeRecord, rows)

        self.ledger.write(store, charge=True)


def stored_transcripts(session: Session, submission_id: int, split: Split) -> list[Transcript]:
    """In the order in which they were played."""
    query = select(EpisodeRecord.transcript).where(
        EpisodeRecord.submission_id == submission_id, EpisodeRecord.split == split
    )
    return [load_transcript(row) for row in session.exec(query.order_by(col(EpisodeRecord.id)))]
