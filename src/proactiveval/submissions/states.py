"""How a job moves from one status to the next, and the locks that make that safe.

Rows are always locked in the order phase, team, submission, job.
"""

import secrets
from functools import cache
from typing import Any, TypeVar

from sqlalchemy import bindparam
from sqlmodel import Session, select
from sqlmodel.sql.expression import SelectOfScalar

from proactiveval.errors import Conflict
from proactiveval.storage.columns import Row, now
from proactiveval.storage.tables.submissions import Charge, Hold, Job, Status, Submission
from proactiveval.storage.tables.tracks import Split

TRANSITIONS: dict[Status, set[Status]] = {
    Status.QUEUED: {Status.RUNNING, Status.FAILED, Status.CANCELLED},
    Status.RUNNING: {Status.QUEUED, Status.HELD, Status.SCORED, Status.FAILED, Status.CANCELLED},
    Status.HELD: {Status.QUEUED, Status.FAILED, Status.CANCELLED},
    Status.SCORED: set(),
    Status.FAILED: {Status.QUEUED},
    Status.CANCELLED: set(),
}
UNFINISHED = (Status.QUEUED, Status.RUNNING, Status.HELD)

R = TypeVar("R", bound=Row)


def move(submission: Submission, job: Job, to: Status) -> None:
    """The only place where a status changes. Both rows must be locked."""
    if to not in TRANSITIONS[job.status]:
        raise Conflict(f"Submission {submission.id} is {job.status}, so it cannot become {to}.")
    job.status = to
    job.finished_at = None if to in UNFINISHED else now()
    job.lease_until = None
    if to != Status.HELD:
        job.hold = None
    if not job.private:
        submission.status = to
        submission.finished_at = job.finished_at


def enqueue(session: Session, submission: Submission, *, private: bool = False) -> None:
    session.add(
        Job(
            submission_id=submission.id,
            phase_id=submission.phase_id,
            team_id=submission.team_id,
            kind=submission.kind,
            private=private,
            seed=secrets.randbits(53),
        )
    )
    session.flush()


def hidden_run_began(job: Job) -> bool:
    return job.private or job.split not in (None, Split.SMOKE)


def cancel_is_free(job: Job) -> bool:
    """A team that gives up on a run that our faults have held pays nothing for it."""
    return job.status in UNFINISHED and (job.hold == Hold.FAULTS or not hidden_run_began(job))


def refund(submission: Submission) -> None:
    if submission.charge != Charge.FREE:
        submission.charge = Charge.REFUNDED


def lock(session: Session, table: type[R], row_id: int, *, shared: bool = False) -> R:
    """The row as it is now, which nobody else can change until this transaction ends."""
    row: R = session.exec(_locking(table, shared), params={"id": row_id}).one()
    return row


@cache
def _locking(table: type[Row], shared: bool) -> SelectOfScalar[Any]:
    query = select(table).where(table.id == bindparam("id"))
    # Neither kind of lock keeps others from inserting rows that refer to this one.
    locking = query.with_for_update(read=shared, key_share=not shared)
    return locking.execution_options(populate_existing=True)


def jobs_of(session: Session, submission: Submission) -> list[Job]:
    """Its first job and then, if there is one yet, that for the private split."""
    jobs = session.exec(select(Job).where(Job.submission_id == submission.id))
    return sorted(jobs, key=lambda job: job.private)
