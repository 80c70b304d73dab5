"""One worker's turn at a piece of organizers' work, as the work's handler sees it."""

import logging
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from datetime import timedelta

from sqlmodel import Session

from proactiveval.competition.site import Site
from proactiveval.errors import OverBudget, ProactivEvalError, Stopped, SystemFault
from proactiveval.judges.blocked import VerdictError
from proactiveval.judges.judge import Judge
from proactiveval.judges.judging import Judging
from proactiveval.judges.usage import Usage
from proactiveval.logs import loggable
from proactiveval.sandbox_runner.sandbox import Sandbox
from proactiveval.storage.columns import now
from proactiveval.storage.tables.submissions import Hold, Submission
from proactiveval.storage.tables.tracks import Phase
from proactiveval.storage.tables.work import Work, WorkStatus
from proactiveval.submissions.ledger import beating
from proactiveval.submissions.machine import Machine, Seats
from proactiveval.submissions.outcomes import note
from proactiveval.submissions.queue import LeaseLost, is_held
from proactiveval.submissions.settings import QueueSettings
from proactiveval.submissions.spending import UNLIMITED, budget_left, job_usage, set_usage
from proactiveval.submissions.work import forget_faults, locked_work, note_fault, settle

logger = logging.getLogger(__name__)

Handler = Callable[["Turn"], None]
"""Returning ends the work as done, and a SystemFault as failed. Stopped puts it back in line.

Any other error is tried again and then held. A turn may be cut short at any moment.
"""


class Turn:
    """`work` is the row as it was claimed. `stop` is set when the turn has to end."""

    def __init__(
        self,
        machine: Machine,
        work: Work,
        seats: Seats,
        stop: threading.Event,
        settings: QueueSettings,
    ) -> None:
        self.site: Site = machine.site
        self.work = work
        self.stop = stop
        self._machine = machine
        self._seats = seats
        self._settings = settings
        self._writing = threading.Lock()
        self._progress = (work.stage, work.done, work.total)
        self._used = job_usage(work)
        self._judging: Judging | None = None

    @contextmanager
    def write(self) -> Iterator[tuple[Session, Work]]:
        """A transaction under the lease and the phase's lock, or LeaseLost."""
        with self._writing, self.site.database.write() as session:
            work = locked_work(session, self.work)
            if not is_held(work, self.work.lease):
                raise LeaseLost("This work is no longer this worker's.")
            work.lease_until = now() + timedelta(seconds=self._settings.lease_seconds)
            work.stage, work.done, work.total = self._progress
            set_usage(work, self._usage())
            yield session, work

    def progress(self, stage: str, done: int, total: int) -> None:
        self._progress = (stage, done, total)

    def check(self, *_progress: object) -> None:
        """Raises Stopped if the turn has to end. It can stand where a Progress would."""
        if self.stop.is_set():
            raise Stopped("Stopped. What was stored is kept.")

    def judging(self, judge: Judge) -> Judging:
        """For one scoring at a time, within a submission's budget and the phase's total."""
        with self.write() as (session, work):
            budget = UNLIMITED
            if not work.over_budget_allowed:
                phase = session.get_one(Phase, work.phase_id)
                budget = budget_left(session, phase, Usage(), Usage())
            judging = Judging(judge, self.site.database, budget, is_unattended=True)
            self._used, self._judging = self._usage(), judging
            return self._judging

    def sandboxes(self, submission: Submission) -> AbstractContextManager[Sequence[Sandbox]]:
        return self._machine.sandboxes(submission, self._seats, self.stop, self.work)

    def run(self, handler: Handler) -> None:
        """Never raises. If not even a failure can be written, the lease runs out instead."""

        def renew() -> None:
            with self.write():
                pass

        try:
            with (
                suppress(LeaseLost),
                beating(renew, lambda _: self.stop.set(), self._settings.lease_seconds),
            ):
                try:
                    handler(self)
                except Exception as error:
                    self._settle(error)
                else:
                    with self.write() as (_, work):
                        forget_faults(work)
                        settle(work, WorkStatus.DONE)
        except Exception:
            logger.exception("Work %d: its outcome could not be stored.", self.work.id)

    def _settle(self, error: Exception) -> None:
        expected = isinstance(error, ProactivEvalError)
        detail = str(error) if expected else repr(error)
        if not isinstance(error, Stopped):
            logger.warning("Work %d: %s", self.work.id, loggable(error), exc_info=not expected)
        verdict = error.describe() if isinstance(error, VerdictError) else None
        reason = Hold.BUDGET if isinstance(error, OverBudget) else Hold.FAULTS
        with self.write() as (session, work):
            if isinstance(error, Stopped):
                settle(work, WorkStatus.QUEUED)
            elif isinstance(error, SystemFault):
                note(work, detail)
                settle(work, WorkStatus.FAILED)
            else:
                reason, pause = Hold.VERDICT if verdict else reason, self._settings.retry_seconds
                note_fault(self.site, session, work, detail, pause, reason, verdict)

    def _usage(self) -> Usage:
        return self._used + self._judging.usage if self._judging else self._used
