"""Finding submissions for the people who may see them: their team and the track's organizers."""

from dataclasses import dataclass

from sqlmodel import Session, col, select

from proactiveval.competition.access import is_organizer, require_membership, team_of
from proactiveval.competition.paging import Page, page_of
from proactiveval.errors import NotFound
from proactiveval.storage.tables.accounts import User
from proactiveval.storage.tables.submissions import SmokeLog, Status, Submission
from proactiveval.storage.tables.teams import Team
from proactiveval.storage.tables.tracks import Phase, Track
from proactiveval.submissions.states import jobs_of
from proactiveval.submissions.view import SubmissionView, team_views
from proactiveval.submissions.waiting import expected_wait, queue_position


@dataclass(frozen=True, slots=True)
class Found:
    submission: Submission
    team: Team
    phase: Phase
    track: Track
    organizer: bool


def find_submission(session: Session, user: User, submission_id: int) -> Found:
    """Anyone else is told that there is no such submission."""
    if submission := session.get(Submission, submission_id):
        team = session.get_one(Team, submission.team_id)
        track = session.get_one(Track, team.track_id)
        organizer = is_organizer(session, user, track)
        if organizer or team_of(session, user, track) is team:
            phase = session.get_one(Phase, submission.phase_id)
            return Found(submission, team, phase, track, organizer)
    raise NotFound(f"Your team has no submission {submission_id}.")


def view_of(session: Session, found: Found) -> SubmissionView:
    submission = found.submission
    [view] = team_views(session, found.team, [submission], organizer=found.organizer)
    if submission.status == Status.QUEUED:
        for job in jobs_of(session, submission)[:1]:
            position = view.queue_position = queue_position(session, job)
            view.expected_wait = expected_wait(session, found.phase, submission.kind, position)
    return view


def show_submission(session: Session, user: User, submission_id: int) -> SubmissionView:
    return view_of(session, find_submission(session, user, submission_id))


def team_submissions(
    session: Session, user: User, track: Track, phase: Phase | None = None, page: int = 1
) -> Page[SubmissionView]:
    """The submissions of the user's team, newest first."""
    team = require_membership(session, user, track)
    query = select(Submission).where(Submission.team_id == team.id)
    if phase:
        query = query.where(Submission.phase_id == phase.id)
    found = page_of(session, query.order_by(col(Submission.id).desc()), page)
    return Page(team_views(session, team, found.rows), found.number, found.pages, found.total)


def smoke_log(session: Session, found: Found) -> str:
    pieces = select(SmokeLog.text).where(SmokeLog.submission_id == found.submission.id)
    return "".join(session.exec(pieces.order_by(col(SmokeLog.id))))
