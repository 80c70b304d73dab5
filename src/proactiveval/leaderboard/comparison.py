"""Two systems on the same videos, and whether the gap between them is more than luck."""

import math
from collections.abc import Collection
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel, Field
from sqlmodel import Session, col

from proactiveval.benchmarks.base import Metric
from proactiveval.competition.lookup import track_config
from proactiveval.competition.visibility import round_metric
from proactiveval.errors import NotFound
from proactiveval.leaderboard.board import SCORE, Board, BoardRow
from proactiveval.leaderboard.bootstrap import ROUNDING_NOISE, Spread, margin
from proactiveval.leaderboard.kept_board import View
from proactiveval.leaderboard.scores import metric_spreads, unpack_sums
from proactiveval.storage.tables.scores import Score
from proactiveval.storage.tables.submissions import Submission
from proactiveval.storage.tables.teams import Team
from proactiveval.storage.tables.tracks import Split

OFFERED_AROUND = 100


class Side(BaseModel):
    submission: int
    team: str
    team_name: str
    method: str


class Difference(BaseModel):
    metric: Metric
    a: float
    b: float
    difference: float = Field(description="a minus b.")
    interval: list[float] | None = Field(
        description="Paired, 95%. None for a subset, or for a single video."
    )
    better: Literal["a", "b"] | None = Field(description="Set if the interval excludes zero.")


class Comparison(BaseModel):
    a: Side
    b: Side
    score: Difference
    metrics: list[Difference]
    subsets: list[Difference]


def compare(session: Session, view: View, a: int, b: int) -> Comparison:
    """Takes two submissions' ids."""
    first, second = _entry(session, view, a), _entry(session, view, b)
    benchmark = track_config(view.scope.track).benchmark
    figures = [{**e.summary["metrics"], "score": e.summary["score"]} for e in (first, second)]
    spreads = [
        metric_spreads(benchmark, view.scope.scoring, unpack_sums(entry.sums))
        for entry in (first, second)
    ]

    def paired(metric: Metric) -> Difference:
        name = metric.name
        spread = spreads[0][name] - spreads[1][name]
        return _difference(metric, figures[0][name], figures[1][name], spread)

    subsets = {
        name: [entry.summary["subsets"][name]["score"] for entry in (first, second)]
        for name in view.board.subsets
    }
    return Comparison(
        a=Side.model_validate(first, from_attributes=True),
        b=Side.model_validate(second, from_attributes=True),
        score=paired(SCORE),
        metrics=[
            paired(column)
            for column in view.board.columns
            if column.name in figures[0] and column.name in figures[1]
        ],
        subsets=[
            _difference(Metric(name, name, "The score on one subset."), *scores)
            for name, scores in subsets.items()
            if len(subsets) > 1 and None not in scores
        ],
    )


def candidates(board: Board, teams: Collection[str]) -> list[BoardRow]:
    """The rows to offer for a comparison: the leaders, the baselines and those near some teams."""
    ranks = [OFFERED_AROUND, *(row.rank for row in board.rows if row.team in teams)]
    near = {rank + step for rank in ranks for step in range(-OFFERED_AROUND, OFFERED_AROUND + 1)}
    return [row for row in board.rows if row.baseline or row.rank in near]


def _entry(session: Session, view: View, submission_id: int) -> Any:
    query = view.scope.select(
        col(Submission.id).label("submission"),
        col(Team.slug).label("team"),
        col(Team.name).label("team_name"),
        Submission.method,
        Score.summary,
        Score.sums,
    ).where(col(Submission.id) == submission_id)
    entry = session.connection().execute(query).first()
    # On a private split others see only the entry that counts.
    counts = any(row.submission == submission_id for row in view.board.rows)
    if entry is None or (view.scope.split == Split.PRIVATE and not counts):
        raise NotFound(f"Submission {submission_id} has no score on this board. Pick another.")
    return entry


def _difference(metric: Metric, a: float, b: float, spread: Spread | None = None) -> Difference:
    rounding = 0.0
    if not metric.headline:
        # A small difference from a known figure would give away the digits that rounding hides.
        a, b = round_metric(metric, a), round_metric(metric, b)
        rounding = sum(10 ** math.floor(math.log10(abs(v))) / 20 for v in (a, b) if v)
    gap = a - b
    interval = None
    better: Literal["a", "b"] | None = None
    if spread is not None and np.isfinite(spread).all():
        reach = float(margin(spread)) + rounding
        widest = 1 if metric.unit == "share" else np.inf
        ends = max(gap - reach, -widest), min(gap + reach, widest)
        interval = [round_metric(metric, end) for end in ends]
        if abs(gap) > reach + ROUNDING_NOISE:
            better = "a" if (gap > 0) == metric.higher_is_better else "b"
    return Difference(
        metric=metric,
        a=round_metric(metric, a),
        b=round_metric(metric, b),
        difference=round_metric(metric, gap),
        interval=interval,
        better=better,
    )
