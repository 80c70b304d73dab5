"""The queue: teams take turns, and a worker may write only while it holds a job's lease."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import product

from sqlmodel import Session, col, select, update

from proactiveval.competition.lookup import has_closed, phase_config
from proactiveval.competition.rules_version import needs_rescoring
from proactiveval.errors import Stopped
from proactiveval.storage.columns import now
from proactiveval.storage.database import Database
from proactiveval.storage.tables.submissions import Job, Kind, Leased, Status, Submission
from proactiveval.storage.tables.teams import Team
from proactiveval.storage.tables.tracks import Phase, Track
from proactiveval.submissions.judge_keys import can_judge
from proactiveval.submissions.states import lock, move


class LeaseLost(Stopped):
    """The job was cancelled or is no longer this worker's, so nothing was written."""


@dataclass(frozen=True, slots=True)
class Offer:
    job_id: int
    gpus: int
    """For each sandbox."""
    background: bool
    """A private split of a phase that has not closed. It must give way to any other job, or its
    system could signal to its team through the time that their next submission waits."""


@dataclass(frozen=True, slots=True)
class Lease:
    job_id: int
    submission_id: int
    phase_id: int
    number: int
    seconds: float


def next_offer(session: Session, kinds: Collection[Kind], gpus: int) -> Offer | None:
    """The job whose turn it is, of those that this worker, with so many GPUs in all, can run."""
    has_work = select(Job.id).where(Job.phase_id == Phase.id, Job.status == Status.QUEUED).exists()
    waiting = session.exec(select(Phase).join(Track).where(~col(Track.paused), has_work)).all()
    heads = [
        head
        for phase in waiting
        if can_judge(session, phase) and not needs_rescoring(session, phase)
        for head in _heads(session, phase, kinds, gpus)
    ]
    return min(heads)[-1] if heads else None


def _heads(
    session: Session, phase: Phase, kinds: Collection[Kind], gpus: int
) -> Iterator[tuple[bool, datetime, int, Offer]]:
    """The first job of each of the phase's lines, after what orders it among all others."""
    for kind, private in product(kinds, (False, True)):
        first = (
            select(Job.waiting_since, Job.id)
            .filter_by(status=Status.QUEUED, private=private, kind=kind, phase_id=phase.id)
            .where(Job.not_before <= now())
            .order_by(col(Job.waiting_since), col(Job.id))
        )
        for since, job_id in session.exec(first.limit(1)):
            needed = phase_config(phase).limits.gpus if kind == Kind.IMAGE else 0
            background = private and not has_closed(phase)
            if needed <= gpus:
                yield background, since, job_id, Offer(job_id, needed, background)


def claim(database: Database, job_id: int, worker: str, seconds: float) -> Lease | None:
    """None if another worker was quicker. The team's other jobs go to the back of the line."""
    with database.write() as session:
        job = session.get_one(Job, job_id)
        lock(session, Team, job.team_id)
        submission = lock(session, Submission, job.submission_id)
        job = lock(session, Job, job_id)
        if job.status != Status.QUEUED or job.not_before > now():
            return None
        move(submission, job, Status.RUNNING)
        job.worker = worker
        job.lease += 1
        job.lease_until = now() + timedelta(seconds=seconds)
        job.started_at = job.started_at or now()
        session.exec(
            update(Job)
            .where(col(Job.team_id) == job.team_id, col(Job.private) == job.private)
            .where(col(Job.status) == Status.QUEUED)
            .values(waiting_since=now())
        )
        return Lease(job.id, submission.id, job.phase_id, job.lease, seconds)


def is_held(job: Leased | None, lease_number: int) -> bool:
    return bool(job and job.lease == lease_number and job.lease_until and job.lease_until > now())


@contextmanager
def leased(
    database: Database, lease: Lease, *, lock_phase: bool = False
) -> Iterator[tuple[Session, Submission, Job]]:
    """A transaction that renews the lease, or LeaseLost. Every write for a job is in one."""
    with database.write() as session:
        if lock_phase:
            lock(session, Phase, lease.phase_id)
        submission = lock(session, Submission, lease.submission_id)
        job = lock(session, Job, lease.job_id)
        if not is_held(job, lease.number):
            raise LeaseLost(f"Submission {submission.id} is no longer this worker's to run.")
        job.lease_until = now() + timedelta(seconds=lease.seconds)
        yield session, submission, job
