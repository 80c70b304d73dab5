"""Scores, and the grades that explain them."""

from typing import Any

from sqlalchemy import Index, UniqueConstraint
from sqlmodel import Field, SQLModel

from proactiveval.storage.columns import Row, enum_column, json_column
from proactiveval.storage.tables.tracks import Split


class Score(Row, table=True):
    __tablename__ = "scores"
    __table_args__ = (
        UniqueConstraint("scoring_id", "split", "submission_id"),
        # Choosing each team's entry reads this index, and none of the wide rows.
        Index(None, "scoring_id", "split", "submission_id", "score"),
    )

    submission_id: int = Field(foreign_key="submissions.id", index=True)
    split: Split = enum_column(Split)
    scoring_id: int = Field(foreign_key="scorings.id")
    score: float
    summary: dict[str, Any] = json_column()
    """The evaluation's Summary, unrounded."""
    spread: bytes
    """How the score varies over resamples of the videos; see `leaderboard.bootstrap`."""
    sums: bytes
    """Each video's sums, for resampling."""


class EpisodeGrade(Row, table=True):
    __tablename__ = "episode_grades"
    __table_args__ = (UniqueConstraint("score_id", "episode_id"),)

    score_id: int = Field(foreign_key="scores.id", ondelete="CASCADE")
    episode_id: str
    lost: float
    grade: dict[str, Any] = json_column()
    """A Grade."""


class TeamTouch(SQLModel, table=True):
    """Says that a phase's `board_version` rose to this number for one team's sake alone."""

    __tablename__ = "team_touches"

    phase_id: int = Field(foreign_key="phases.id", primary_key=True, ondelete="CASCADE")
    board_version: int = Field(primary_key=True)
    team_id: int = Field(foreign_key="teams.id", index=True)
