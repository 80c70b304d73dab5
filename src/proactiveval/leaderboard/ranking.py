"""Which submission counts for each team, and in what order. Nothing here is rounded or hidden."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import Any

import numpy as np
from sqlalchemy import Select, Text, and_, case, cast, func, select
from sqlalchemy.orm import aliased
from sqlmodel import Session, col
from sqlmodel.sql.expression import SelectOfScalar

from proactiveval.competition.config import ScoringConfig
from proactiveval.competition.lookup import phase_config
from proactiveval.competition.visibility import inputs_are_shown
from proactiveval.evaluation.result import Summary
from proactiveval.leaderboard.bootstrap import Spread, margin
from proactiveval.leaderboard.scores import STORED_FLOAT
from proactiveval.storage.tables.scores import Score
from proactiveval.storage.tables.submissions import Kind, Status, Submission
from proactiveval.storage.tables.teams import Team
from proactiveval.storage.tables.tracks import Phase, Scoring, Split

SCORED_AT = func.coalesce(Submission.finished_at, Submission.created_at)
"""When a submission joined the board. Rescoring does not move it."""


class Entries(StrEnum):
    """Prediction files prove nothing about look-ahead, so they rank apart."""

    SANDBOX = "sandbox"
    PREDICTIONS = "predictions"

    @classmethod
    def of(cls, kind: str) -> "Entries":
        return cls.PREDICTIONS if kind == Kind.PREDICTIONS else cls.SANDBOX

    @classmethod
    def deciding(cls, phase: Phase) -> "Entries":
        return cls.SANDBOX if "images" in phase_config(phase).accepts else cls.PREDICTIONS

    def splits(self, config: ScoringConfig) -> list[Split]:
        """Those that rank such entries, public first. A file needs inputs to answer."""
        return [
            split
            for split in (Split.PUBLIC, Split.PRIVATE)
            if split in config.splits
            and (self == Entries.SANDBOX or inputs_are_shown(config, split))
        ]


@dataclass(frozen=True, slots=True)
class Standing:
    rank: int
    score: float
    summary_json: str
    stored_spread: bytes
    team_id: int
    team_slug: str
    team_name: str
    is_baseline: bool
    submission_id: int
    method: str
    submitted_at: datetime
    scored_at: datetime

    @property
    def summary(self) -> Summary:
        """Parsed on each use: thousands of them held at once keep the garbage collector busy."""
        return Summary.model_validate_json(self.summary_json)

    @property
    def spread(self) -> Spread:
        return np.frombuffer(self.stored_spread, STORED_FLOAT)

    @property
    def interval(self) -> tuple[float, float]:
        reach = float(margin(self.spread))
        return max(self.score - reach, 0.0), min(self.score + reach, 1.0)

    @property
    def order(self) -> tuple[float, datetime, int]:
        return _order(self)


def _order(entry: Any) -> tuple[float, datetime, int]:
    """The earlier submission wins a tie."""
    return -entry.score, entry.submitted_at, entry.submission_id


def of_teams(teams: Collection[int]) -> SelectOfScalar[int]:
    """Their submissions' ids. Told only the team, SQLite would read every score to find them."""
    return SelectOfScalar(col(Submission.id)).where(col(Submission.team_id).in_(teams))


def rankable(
    *columns: Any, scoring: Scoring, split: Split, entries: Entries, as_of: datetime | None
) -> Select[Any]:
    """Selects `columns` of Score, Submission and Team, for each score that may be on a board."""
    is_file = col(Submission.kind) == Kind.PREDICTIONS
    query = (
        select(*columns)
        .select_from(Score)
        .join(Submission, col(Submission.id) == Score.submission_id)
        .join(Team, col(Team.id) == Submission.team_id)
        .where(
            col(Score.scoring_id) == scoring.id,
            col(Score.split) == split,
            col(Submission.status) == Status.SCORED,
            is_file if entries == Entries.PREDICTIONS else ~is_file,
            ~col(Submission.hidden),
            ~col(Submission.smoke_only),
            ~col(Team.disqualified),
        )
    )
    return query if as_of is None else query.where(as_of >= SCORED_AT)


def ranked(
    session: Session,
    phase: Phase,
    scoring: Scoring,
    split: Split,
    entries: Entries = Entries.SANDBOX,
    as_of: datetime | None = None,
    teams: Collection[int] | None = None,
) -> list[Standing]:
    """One standing per team, best first, under an active or a staged scoring.

    Baselines are among them, and `teams` leaves out all but those ids.
    The caller decides who may see the result.
    """
    scores = rankable(Score.id, scoring=scoring, split=split, entries=entries, as_of=as_of)
    if teams is not None:
        scores = scores.where(col(Score.submission_id).in_(of_teams(teams)))
    counted = _placed(scores, phase, scoring, split)
    about: dict[str, Any] = {
        "team_id": Team.id,
        "team_slug": Team.slug,
        "team_name": Team.name,
        "is_baseline": Team.is_baseline,
        "submission_id": Submission.id,
        "method": Submission.method,
        "submitted_at": Submission.created_at,
        "scored_at": SCORED_AT,
    }
    rows = sorted(
        session.connection().execute(
            select(col(Score.score), cast(Score.summary, Text), col(Score.spread))
            .add_columns(*(column.label(name) for name, column in about.items()))
            .select_from(counted)
            .join(Score, col(Score.id) == counted.c.id)
            .join(Submission, col(Submission.id) == Score.submission_id)
            .join(Team, col(Team.id) == Submission.team_id)
            .where(counted.c.place == 1)
        ),
        key=_order,
    )
    return [
        Standing(rank, score, summary, spread, **dict(zip(about, facts, strict=True)))
        for rank, (score, summary, spread, *facts) in enumerate(rows, 1)
    ]


def _placed(query: Select[Any], phase: Phase, scoring: Scoring, split: Split) -> Any:
    """Adds each score's place among its team's, by the phase's rule."""
    best: list[Any] = [col(Score.score).desc()]
    if split == Split.PRIVATE:
        # Picking by private scores would reward sending many entries and hoping for luck.
        public = aliased(Score)
        query = query.outerjoin(
            public,
            and_(
                col(public.scoring_id) == scoring.id,
                col(public.split) == Split.PUBLIC,
                col(public.submission_id) == Score.submission_id,
            ),
        )
        only_private = case((col(public.score).is_(None), Score.score), else_=0)
        best = [col(public.score).desc().nulls_last(), only_private.desc()]
    best += [Submission.created_at, Submission.id]
    order = {
        "best": best,
        "chosen": [col(Submission.chosen).desc(), *best],
        "latest": [col(Submission.created_at).desc(), col(Submission.id).desc()],
    }[phase_config(phase).counts]
    place = func.row_number().over(partition_by=col(Submission.team_id), order_by=order)
    return query.add_columns(place.label("place")).subquery()
