"""What a team, or an organizer on its behalf, may change about a submission."""

from sqlmodel import Session, col, update

from proactiveval.competition.audit_log import log_action
from proactiveval.competition.lookup import has_closed, phase_config
from proactiveval.errors import Conflict
from proactiveval.leaderboard.touches import touch_team
from proactiveval.storage.tables.accounts import User
from proactiveval.storage.tables.submissions import Job, Status, Submission
from proactiveval.storage.tables.tracks import Phase
from proactiveval.submissions.entries import Details
from proactiveval.submissions.reading import Found, find_submission
from proactiveval.submissions.states import (
    UNFINISHED,
    cancel_is_free,
    jobs_of,
    lock,
    move,
    refund,
)


def locked_submission(session: Session, user: User, submission_id: int) -> Found:
    found = find_submission(session, user, submission_id)
    lock(session, Phase, found.phase.id)
    lock(session, Submission, submission_id)
    return found


def cancel(session: Session, user: User, submission_id: int) -> None:
    """Cancelling twice does no harm."""
    found = locked_submission(session, user, submission_id)
    submission = found.submission
    if submission.status == Status.CANCELLED:
        return
    if submission.status not in UNFINISHED:
        raise Conflict(f"Submission {submission_id} has already ended, so it cannot be cancelled.")
    job = lock(session, Job, jobs_of(session, submission)[0].id)
    if cancel_is_free(job):
        refund(submission)
    move(submission, job, Status.CANCELLED)
    log_action(session, user, found.track, "submission.cancelled", submission=submission_id)


def describe(session: Session, user: User, submission_id: int, details: Details) -> None:
    """Changes only the fields that were given."""
    found = locked_submission(session, user, submission_id)
    found.submission.sqlmodel_update(details.model_dump(exclude_unset=True))
    touch_team(session, found.submission)


def choose(session: Session, user: User, submission_id: int) -> None:
    """Makes it the team's entry in its phase, in place of any chosen before."""
    found = locked_submission(session, user, submission_id)
    submission, phase = found.submission, found.phase
    if (counts := phase_config(phase).counts) != "chosen":
        raise Conflict(f"In this phase a team's {counts} submission counts; none is chosen.")
    if (has_closed(phase) or phase.revealed_at) and not found.organizer:
        raise Conflict("The phase has ended, so your team's choice stands.")
    if submission.smoke_only or submission.status in (Status.FAILED, Status.CANCELLED):
        raise Conflict("Choose a full submission that is scored or still under way.")
    session.exec(
        update(Submission)
        .where(col(Submission.team_id) == found.team.id, col(Submission.phase_id) == phase.id)
        .values(chosen=col(Submission.id) == submission_id)
        .execution_options(synchronize_session="fetch")
    )
    touch_team(session, submission)
    log_action(session, user, found.track, "submission.chosen", submission=submission_id)
