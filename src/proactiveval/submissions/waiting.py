"""Where a submission stands in the queue, and how long it is likely to wait.

Jobs on private splits are left out of every figure here, as teams see them all.
"""

from datetime import timedelta
from statistics import median

from sqlalchemy import ColumnElement, case, tuple_
from sqlmodel import Session, col, func, select

from proactiveval.competition.lookup import phase_config
from proactiveval.competition.rules_version import needs_rescoring
from proactiveval.competition.visibility import round_diagnostic
from proactiveval.storage.columns import now
from proactiveval.storage.tables.submissions import Job, Kind, Status, Submission
from proactiveval.storage.tables.tracks import Phase, Track
from proactiveval.storage.tables.workers import WorkerRecord
from proactiveval.submissions.judge_keys import judge_of

SILENT_WORKER = timedelta(seconds=30)
RECENT_RUNS = 20


def live_workers(session: Session) -> list[WorkerRecord]:
    query = select(WorkerRecord).where(WorkerRecord.seen_at > now() - SILENT_WORKER)
    return list(session.exec(query.order_by(col(WorkerRecord.name))))


def queue_position(session: Session, job: Job) -> int:
    """1 for the next to start. Teams take turns, so another's backlog counts once a round."""
    place, waiting = (job.waiting_since, job.id), _waiting(session, job.kind)
    own_jobs = select(Job.waiting_since, Job.id).where(waiting, Job.team_id == job.team_id)
    own = [(since, job_id) for since, job_id in session.exec(own_jobs)]
    rounds = sum(other < place for other in own)
    is_earlier = tuple_(col(Job.waiting_since), col(Job.id)) < min([*own, place])
    turns = rounds + func.max(case((is_earlier, 1), else_=0))
    ahead = case((func.count() > rounds, turns), else_=func.count()).label("ahead")
    teams = select(ahead).where(waiting, Job.team_id != job.team_id).group_by(col(Job.team_id))
    others = session.exec(select(func.coalesce(func.sum(teams.subquery().c.ahead), 0))).one()
    return 1 + rounds + int(others)


def expected_wait(
    session: Session, phase: Phase, kind: Kind = Kind.IMAGE, position: int | None = None
) -> float | None:
    """Seconds until a new submission, or the one at `position`, is likely to start.

    None if nobody can tell: the track is paused, the phase needs a rescoring, no worker can run
    it, or none has run yet.
    """
    slots = _slots(session, phase, kind)
    if (
        not slots
        or session.get_one(Track, phase.track_id).paused
        or needs_rescoring(session, phase)
    ):
        return None
    if position is None:
        teams = select(func.count(col(Job.team_id).distinct())).where(_waiting(session, kind))
        position = 1 + session.exec(teams).one()
    ahead = position - 1
    running = session.exec(select(func.count()).where(_in_line(kind, Status.RUNNING))).one()
    if ahead + running < slots:
        return 0.0
    runs = session.exec(
        select(Job.started_at, Job.finished_at)
        .filter_by(status=Status.SCORED, private=False, kind=kind, phase_id=phase.id)
        .join(Submission)
        .where(~col(Submission.smoke_only))
        .order_by(col(Job.waiting_since).desc())
        .limit(RECENT_RUNS)
    )
    lengths = [(end - start).total_seconds() for start, end in runs if start and end]
    if not lengths:
        return None
    return round_diagnostic(median(lengths) * (ahead + running - slots + 1) / slots)


def _slots(session: Session, phase: Phase, kind: Kind) -> int:
    workers = [worker for worker in live_workers(session) if not worker.draining]
    if any(worker.lacking_judges for worker in workers):
        judge = judge_of(session, phase)
        workers = [worker for worker in workers if judge not in worker.lacking_judges]
    if kind == Kind.PREDICTIONS:
        return len(workers)
    if kind == Kind.BASELINE:
        return sum(worker.slots for worker in workers)
    gpus = phase_config(phase).limits.gpus
    return sum(min(w.slots, w.gpus // gpus) if gpus else w.slots for w in workers if w.engine)


def _waiting(session: Session, kind: Kind) -> ColumnElement[bool]:
    unpaused = session.exec(select(Phase.id).join(Track).where(~col(Track.paused))).all()
    return _in_line(kind, Status.QUEUED) & col(Job.phase_id).in_(unpaused)


def _in_line(kind: Kind, status: Status) -> ColumnElement[bool]:
    """Prediction files need no sandbox, so they wait in a line of their own."""
    kinds = [kind] if kind == Kind.PREDICTIONS else [Kind.IMAGE, Kind.BASELINE]
    return (col(Job.status) == status) & ~col(Job.private) & col(Job.kind).in_(kinds)
