"""What anyone may know of one team's results."""

from pydantic import BaseModel
from sqlmodel import Session, select

from proactiveval.benchmarks.base import Metric
from proactiveval.competition.access import is_organizer, team_of
from proactiveval.competition.lookup import get_track, phase_config
from proactiveval.errors import NotFound
from proactiveval.leaderboard.board import BoardRow
from proactiveval.leaderboard.history import Attempt, attempts_of
from proactiveval.leaderboard.kept_board import View
from proactiveval.leaderboard.ranking import Entries
from proactiveval.leaderboard.views import Boards
from proactiveval.storage.tables.accounts import User
from proactiveval.storage.tables.submissions import Submission
from proactiveval.storage.tables.teams import Team
from proactiveval.storage.tables.tracks import Split


class Placing(BaseModel):
    phase: str
    phase_title: str
    split: Split
    entries: Entries
    teams: int
    columns: list[Metric]
    row: BoardRow
    method_description: str
    method_links: list[str]
    attempts: list[Attempt]


class TeamResults(BaseModel):
    team: str
    team_name: str
    baseline: bool
    placings: list[Placing]


def team_results(boards: Boards, user: User | None, track_slug: str, slug: str) -> TeamResults:
    views = boards.public_views(track_slug)
    with boards.site.database.read() as session:
        track = get_track(session, track_slug)
        team = session.exec(
            select(Team).where(Team.track_id == track.id, Team.slug == slug)
        ).first()
        if team is None or not (
            team.approved
            or team_of(session, user, track) is team
            or is_organizer(session, user, track)
        ):
            raise NotFound(f"The track '{track.slug}' has no team '{slug}'.")
        placings = [
            _placing(session, view, team, row) for view in views if (row := view.row_of(slug))
        ]
    return TeamResults(team=slug, team_name=team.name, baseline=team.is_baseline, placings=placings)


def _placing(session: Session, view: View, team: Team, row: BoardRow) -> Placing:
    counted = session.get_one(Submission, row.submission)
    return Placing(
        phase=view.board.phase,
        phase_title=phase_config(view.scope.phase).title,
        split=view.board.split,
        entries=view.board.entries,
        teams=len(view.board.rows),
        columns=view.board.columns,
        row=row,
        method_description=counted.description,
        method_links=[link for link in counted.links if link.startswith(("https://", "http://"))],
        attempts=attempts_of(session, view.scope, team),
    )
