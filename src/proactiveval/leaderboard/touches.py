"""Changes to a board that concern one team, so that the others need not be ranked again."""

from sqlmodel import Session, col, delete, select

from proactiveval.competition.lookup import touch_board
from proactiveval.storage.tables.scores import TeamTouch
from proactiveval.storage.tables.submissions import Submission
from proactiveval.storage.tables.tracks import Phase

MOST_TOUCHES = 400
"""After more of them, it is quicker to rank everyone, so a phase keeps no more."""


def touch_team(session: Session, submission: Submission) -> None:
    """Like `touch_board`, for a submission that was scored, described or chosen.

    Not for a change that takes a score off a board, or replaces it.
    """
    phase_id = submission.phase_id
    touch_board(session, phase_id)
    version = session.exec(select(Phase.board_version).where(Phase.id == phase_id)).one()
    session.add(TeamTouch(phase_id=phase_id, board_version=version, team_id=submission.team_id))
    old = col(TeamTouch.board_version) <= version - MOST_TOUCHES
    session.exec(delete(TeamTouch).filter_by(phase_id=phase_id).where(old))


def touched_teams(session: Session, phase: Phase, since: int) -> set[int] | None:
    """The ids of those that changed after that `board_version`. None if anything else did."""
    touches = max(phase.board_version - since, 0)
    if touches > MOST_TOUCHES:
        return None
    teams = session.exec(
        select(TeamTouch.team_id).where(
            TeamTouch.phase_id == phase.id,
            col(TeamTouch.board_version).between(since + 1, phase.board_version),
        )
    ).all()
    return set(teams) if len(teams) == touches else None
