"""What organizers may do to the queue. Each action goes into the audit log."""

from pydantic import BaseModel, ConfigDict, Field
from sqlmodel import Session, col, delete

from proactiveval.competition.access import require_organizer
from proactiveval.competition.audit_log import log_action
from proactiveval.competition.lookup import touch_board
from proactiveval.competition.site import Site
from proactiveval.errors import Conflict, InputError
from proactiveval.storage.columns import now
from proactiveval.storage.tables.accounts import User
from proactiveval.storage.tables.admissions import QuotaGrant
from proactiveval.storage.tables.submissions import EpisodeRecord, Job, Status
from proactiveval.storage.tables.teams import Team
from proactiveval.storage.tables.tracks import Phase, Track
from proactiveval.submissions.changing import locked_submission
from proactiveval.submissions.entries import LONGEST_DESCRIPTION
from proactiveval.submissions.outcomes import end
from proactiveval.submissions.reading import Found
from proactiveval.submissions.states import UNFINISHED, jobs_of, lock, move, refund


class Retry(BaseModel):
    model_config = ConfigDict(extra="forbid")

    over_budget: bool = Field(False, description="Judge it whatever that costs.")


class Dismissal(BaseModel):
    model_config = ConfigDict(extra="forbid")

    note: str = Field("", max_length=LONGEST_DESCRIPTION, description="Shown to the team.")
    spend_quota: bool = Field(False, description="Keep its quota slot, if the team is at fault.")


class Grant(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    submissions: int = Field(0, ge=0, le=10_000)
    sandbox_hours: float = Field(0, ge=0, le=100_000)


def retry(session: Session, user: User, submission_id: int, terms: Retry | None = None) -> None:
    """Queues a held or failed run again. Only the episodes that did not succeed are replayed."""
    terms = terms or Retry()
    found, job = _latest_job(session, user, submission_id)
    if job.status not in (Status.HELD, Status.FAILED):
        raise Conflict(f"Only a held or failed run can be retried, and this one is {job.status}.")
    if job.status == Status.FAILED:
        session.exec(
            delete(EpisodeRecord).where(
                col(EpisodeRecord.submission_id) == submission_id,
                col(EpisodeRecord.split) == job.split,
                col(EpisodeRecord.transcript)["failed"].as_string().is_not(None),
            )
        )
        job.progress = {split: done for split, done in job.progress.items() if split != job.split}
        job.split_seconds = 0
    move(found.submission, job, Status.QUEUED)
    job.faults, job.failure, job.note, job.verdict = 0, None, "", {}
    job.not_before = now()
    job.over_budget_allowed |= terms.over_budget
    _log(session, user, found, "submission.retried", private=job.private, **terms.model_dump())


def fail(site: Site, session: Session, user: User, submission_id: int, terms: Dismissal) -> None:
    """Ends an unfinished run. Of a private one, the team learns nothing until the reveal."""
    found, job = _latest_job(session, user, submission_id)
    if job.status not in UNFINISHED:
        raise Conflict(f"Submission {submission_id} has ended. Hide it to take it off the boards.")
    job.note = terms.note
    if not job.private and not terms.spend_quota:
        refund(found.submission)
    end(site, session, found.submission, job, Status.FAILED)
    _log(session, user, found, "submission.failed", private=job.private, **terms.model_dump())


def hide(session: Session, user: User, submission_id: int, hidden: bool = True) -> None:
    """Takes a submission off the boards, or puts it back."""
    found = _as_organizer(session, user, submission_id)
    found.submission.hidden = hidden
    touch_board(session, found.phase.id)
    _log(session, user, found, "submission.hidden" if hidden else "submission.shown")


def pause(session: Session, user: User, track: Track, paused: bool = True) -> None:
    """A paused track takes submissions and finishes what is running, but starts nothing."""
    require_organizer(session, user, track)
    lock(session, Track, track.id).paused = paused
    log_action(session, user, track, "queue.paused" if paused else "queue.resumed")


def grant(session: Session, user: User, phase: Phase, team: Team, extra: Grant) -> None:
    track = session.get_one(Track, phase.track_id)
    require_organizer(session, user, track)
    if team.track_id != track.id or extra == Grant():
        raise InputError("Grant some submissions or sandbox hours to a team of this track.")
    amounts = extra.model_dump()
    session.add(QuotaGrant(phase_id=phase.id, team_id=team.id, **amounts))
    log_action(session, user, track, "quota.granted", phase=phase.slug, team=team.slug, **amounts)


def _as_organizer(session: Session, user: User, submission_id: int) -> Found:
    found = locked_submission(session, user, submission_id)
    require_organizer(session, user, found.track)
    return found


def _latest_job(session: Session, user: User, submission_id: int) -> tuple[Found, Job]:
    found = _as_organizer(session, user, submission_id)
    return found, lock(session, Job, jobs_of(session, found.submission)[-1].id)


def _log(session: Session, user: User, found: Found, action: str, **details: object) -> None:
    log_action(session, user, found.track, action, submission=found.submission.id, **details)
