"""Scores over time: a board's records, and one team's attempts."""

from datetime import datetime
from typing import Any

from pydantic import BaseModel
from sqlalchemy import Select, func, select
from sqlmodel import Session, col

from proactiveval.competition.visibility import round_score
from proactiveval.leaderboard.ranking import SCORED_AT, of_teams
from proactiveval.leaderboard.scope import Scope
from proactiveval.storage.tables.scores import Score
from proactiveval.storage.tables.submissions import Submission
from proactiveval.storage.tables.teams import Team
from proactiveval.storage.tables.tracks import Split

FACTS: tuple[Any, ...] = (
    col(Submission.id).label("submission"),
    col(Team.name).label("team_name"),
    col(Submission.method),
    col(Score.score),
    SCORED_AT.label("scored_at"),
)


class Attempt(BaseModel):
    submission: int
    team_name: str
    method: str
    score: float
    scored_at: datetime


def records(session: Session, scope: Scope, among: list[int] | None = None) -> list[Attempt]:
    """Each score that was the best so far, earliest first. `among` are submissions' ids."""
    best_before = func.max(Score.score).over(
        order_by=(SCORED_AT, col(Submission.id)), rows=(None, -1)
    )
    ids = scope.select(Score.submission_id, Score.score, best_before.label("best_before"))
    if among is not None:
        ids = ids.where(col(Score.submission_id).in_(among))
    seen = ids.subquery()
    record_ids = select(seen.c.submission_id).where(
        seen.c.score > func.coalesce(seen.c.best_before, -1)
    )
    return _attempts(session, scope, record_ids)


def attempts_of(session: Session, scope: Scope, team: Team) -> list[Attempt]:
    """Earliest first. On a private split others see only the entry that counts, so none."""
    if scope.split == Split.PRIVATE:
        return []
    return _attempts(session, scope, of_teams([team.id]))


def _attempts(session: Session, scope: Scope, submissions: Select[Any]) -> list[Attempt]:
    wanted = col(Score.submission_id).in_(submissions)
    query = scope.select(*FACTS).where(wanted).order_by(SCORED_AT, col(Submission.id))
    return [
        Attempt.model_validate({**row, "score": round_score(row["score"])})
        for row in session.connection().execute(query).mappings()
    ]
