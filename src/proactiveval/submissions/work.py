"""The queue of organizers' work. It has the same leases, retries and holds as that of jobs."""

from collections.abc import Collection
from datetime import timedelta
from typing import Any

from sqlmodel import Session, col, select

from proactiveval.competition.access import organizers
from proactiveval.competition.lookup import phase_config
from proactiveval.competition.mail import queue_mail
from proactiveval.competition.site import Site
from proactiveval.errors import Conflict
from proactiveval.storage.columns import now
from proactiveval.storage.database import Database
from proactiveval.storage.tables.submissions import Hold
from proactiveval.storage.tables.tracks import Phase, Track
from proactiveval.storage.tables.work import SEATED, Need, Work, WorkStatus
from proactiveval.submissions.judge_keys import can_judge, can_rejudge
from proactiveval.submissions.notices import HOLD_REASONS
from proactiveval.submissions.outcomes import FAULTS_BEFORE_HOLD, note, retry_at
from proactiveval.submissions.queue import Offer
from proactiveval.submissions.states import lock

UNDER_WAY = (WorkStatus.QUEUED, WorkStatus.RUNNING, WorkStatus.HELD)


def locked_work(session: Session, work: Work) -> Work:
    lock(session, Phase, work.phase_id)
    return lock(session, Work, work.id)


def settle(work: Work, status: WorkStatus) -> None:
    """Ends any lease or hold. Queued work goes to the back of the line. The row is locked."""
    work.status, work.lease_until, work.hold, work.not_before = status, None, None, now()


def cancel_work(work: Work) -> None:
    if work.status in UNDER_WAY:
        settle(work, WorkStatus.CANCELLED)


def retry_work(work: Work, over_budget: bool = False) -> None:
    if work.status not in (WorkStatus.HELD, WorkStatus.FAILED):
        raise Conflict(f"Only held or failed work can be retried, and this is {work.status}.")
    settle(work, WorkStatus.QUEUED)
    work.over_budget_allowed |= over_budget
    forget_faults(work)


def forget_faults(work: Work) -> None:
    """For a handler to call whenever it stores something that it need not do again."""
    work.faults, work.detail, work.verdict = 0, "", {}


def next_work(
    session: Session, kinds: Collection[str], needs: Collection[Need], gpus: int
) -> Offer | None:
    """Work that needs a seat waits while its track is paused, and gives way to submissions."""
    line = (
        select(Work.id, Work.need, Phase)
        .join(Phase)
        .join(Track)
        .where(Work.status == WorkStatus.QUEUED, Work.not_before <= now())
        .where(col(Work.kind).in_(kinds), col(Work.need).in_(needs))
        .where(col(Work.need).not_in(SEATED) | ~col(Track.paused))
        .order_by(col(Work.not_before), col(Work.id))
    )
    for work_id, need, phase in session.exec(line):
        needed = phase_config(phase).limits.gpus if need == Need.ENGINE else 0
        has_key = can_rejudge if need == Need.STAGED_JUDGE else can_judge
        if needed <= gpus and (need == Need.NOTHING or has_key(session, phase)):
            return Offer(work_id, needed, background=need in SEATED)
    return None


def claim_work(database: Database, work_id: int, worker: str, seconds: float) -> Work | None:
    """None if another worker was quicker."""
    with database.write() as session:
        work = locked_work(session, session.get_one(Work, work_id))
        if work.status != WorkStatus.QUEUED or work.not_before > now():
            return None
        work.status, work.worker, work.lease = WorkStatus.RUNNING, worker, work.lease + 1
        work.lease_until = now() + timedelta(seconds=seconds)
        return work


def note_fault(
    site: Site,
    session: Session,
    work: Work,
    detail: str,
    retry_seconds: float,
    reason: Hold = Hold.FAULTS,
    verdict: dict[str, Any] | None = None,
) -> None:
    """Puts the work back to wait, or holds it if trying again gets it nowhere."""
    work.faults += 1
    work.verdict = verdict or {}
    note(work, detail)
    if work.faults < FAULTS_BEFORE_HOLD and reason != Hold.BUDGET:
        settle(work, WorkStatus.QUEUED)
        work.not_before = retry_at(work, retry_seconds)
        return
    settle(work, WorkStatus.HELD)
    work.hold = reason
    phase = session.get_one(Phase, work.phase_id)
    track = session.get_one(Track, phase.track_id)
    subject = f"Work on {track.slug}/{phase.slug} is held ({work.kind})"
    page = site.url(f"/tracks/{track.slug}/manage/{work.kind}")
    body = f"{subject}, because {HOLD_REASONS[reason]}. Please decide how it goes on:\n\n{page}"
    queue_mail(session, organizers(session, track), subject, body)


def reclaim_dead_work(site: Site) -> None:
    with site.database.read() as session:
        running = select(Work).where(Work.status == WorkStatus.RUNNING)
        expired = session.exec(running.where(col(Work.lease_until) <= now())).all()
    for seen in expired:
        with site.database.write() as session:
            work = locked_work(session, seen)
            if work.lease_until is not None and work.lease_until <= now():
                note_fault(site, session, work, f"The worker {work.worker} fell silent.", 0)
