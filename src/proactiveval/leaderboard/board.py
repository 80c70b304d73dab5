"""A board as people see it. Every page, reply and export starts from these rounded figures."""

from collections.abc import Sequence
from datetime import datetime
from itertools import compress

from pydantic import BaseModel, Field
from sqlalchemy import exists, select
from sqlmodel import Session, col

from proactiveval.benchmarks.base import Metric
from proactiveval.benchmarks.registry import get_benchmark
from proactiveval.competition.lookup import phase_config, scoring_config, track_config
from proactiveval.competition.visibility import (
    round_diagnostic,
    round_metric,
    round_score,
)
from proactiveval.evaluation.result import Summary
from proactiveval.evaluation.task import short_digest
from proactiveval.leaderboard.ranking import Entries, Standing
from proactiveval.leaderboard.scope import Scope, State
from proactiveval.storage.tables.submissions import Kind, Status, Submission
from proactiveval.storage.tables.tracks import Split

SCORE = Metric("score", "Score", "What the board ranks by.")
DIAGNOSTICS = {
    "replies_per_minute": ("Replies / min", "Replies per minute of video."),
    "outside_share": ("Outside spans", "The share of replies that lie outside every span."),
    "reply_characters": ("Reply length", "The mean length of a reply, in characters."),
    "step_seconds": ("Step time", "The mean time that the system took to answer a frame."),
    "failed_episodes": ("Failed", "Episodes that the system failed, each given the worst score."),
}


class BoardRow(BaseModel):
    rank: int
    rank_range: list[int] = Field(description="The best and worst rank that the data allow.")
    team: str = Field(description="The team's name in addresses.")
    team_name: str
    baseline: bool
    submission: int
    method: str
    score: float
    interval: list[float] = Field(description="The 95% interval's low and high end.")
    metrics: dict[str, float]
    caveats: list[str] = Field(description="The labels of columns that qualify this score.")
    subsets: dict[str, float | None]
    diagnostics: dict[str, float | None]
    submitted_at: datetime
    scored_at: datetime


class Silence(BaseModel):
    score: float
    rank: int = Field(description="Where a system that never speaks would rank.")


class BoardChoice(BaseModel):
    split: Split
    entries: Entries


class Board(BaseModel):
    """Scores run from 0 to 1."""

    track: str
    phase: str
    title: str
    split: Split
    entries: Entries
    counts: str = Field(description="Which of a team's submissions: best, latest or chosen.")
    state: State
    frozen_at: datetime | None
    as_of: datetime | None
    preview: bool
    judge: str
    practice: bool = Field(description="Whether the judge is for practice only.")
    rules_version: int | None = Field(description="Of the scoring rules; null without scores.")
    prompts: str
    dataset: str | None = Field(description="Unset until there is a score.")
    imported_as: str | None = Field(description="The imported data set that the split is of.")
    columns: list[Metric]
    subsets: list[str]
    silence: Silence | None
    boards: list[BoardChoice] = Field(description="Every board of this phase.")
    rows: list[BoardRow]

    @property
    def caveats(self) -> set[str]:
        return {caveat for row in self.rows for caveat in row.caveats}


def columns_for(scope: Scope) -> Sequence[Metric]:
    return get_benchmark(track_config(scope.track).benchmark).columns


def board_of(
    session: Session,
    scope: Scope,
    rows: list[BoardRow],
    summary: Summary | None,
    silence: Silence | None,
) -> Board:
    """`summary` is that of the first row."""
    track, phase = track_config(scope.track), phase_config(scope.phase)
    config = scoring_config(scope.scoring)
    benchmark = get_benchmark(track.benchmark)
    prompts = benchmark.options.model_validate(config.options).prompts()
    return Board(
        track=scope.track.slug,
        phase=scope.phase.slug,
        title=f"{track.title}: {phase.title}",
        split=scope.split,
        entries=scope.entries,
        counts=phase.counts,
        state=scope.state,
        frozen_at=scope.frozen_at,
        as_of=scope.query.as_of,
        preview=scope.query.preview,
        judge=summary.judge if summary else config.judge,
        practice=summary.practice if summary else config.judge == "local",
        rules_version=summary.rules_version if summary else None,
        prompts=summary.prompts if summary else short_digest(prompts),
        dataset=summary.dataset if summary else None,
        imported_as=config.splits[scope.split].dataset if summary else None,
        columns=list(benchmark.columns),
        subsets=list(summary.subsets) if summary else [],
        silence=silence,
        boards=_choices(session, scope),
        rows=rows,
    )


def row_of(standing: Standing, columns: Sequence[Metric]) -> BoardRow:
    """Its rank range depends on the other rows, and is left empty."""
    summary = standing.summary
    diagnostics = {name: getattr(summary.diagnostics, name) for name in DIAGNOSTICS}
    return BoardRow(
        rank=standing.rank,
        rank_range=[],
        team=standing.team_slug,
        team_name=standing.team_name,
        baseline=standing.is_baseline,
        submission=standing.submission_id,
        method=standing.method,
        score=round_score(standing.score),
        interval=[round_score(end) for end in standing.interval],
        metrics={
            c.name: round_metric(c, summary.metrics[c.name])
            for c in columns
            if c.name in summary.metrics
        },
        caveats=[c.label for c in columns if c.caveat and summary.metrics.get(c.name, 0) > 0],
        subsets={
            name: None if subset.score is None else round_score(subset.score)
            for name, subset in summary.subsets.items()
        },
        diagnostics={
            name: None if value is None else round_diagnostic(value)
            for name, value in diagnostics.items()
        },
        submitted_at=standing.submitted_at,
        scored_at=standing.scored_at,
    )


def _choices(session: Session, scope: Scope) -> list[BoardChoice]:
    config = scoring_config(scope.scoring)
    scored = exists().where(
        col(Submission.phase_id) == scope.phase.id, col(Submission.status) == Status.SCORED
    )
    each = (scored.where(col(Submission.kind) == kind) for kind in Kind)
    found = session.connection().execute(select(*each)).one()
    used = {Entries.of(kind) for kind in compress(Kind, found)} | {
        Entries.SANDBOX if accepted == "images" else Entries.PREDICTIONS
        for accepted in phase_config(scope.phase).accepts
    }
    return [
        BoardChoice(split=split, entries=entries)
        for entries in Entries
        if entries in used
        for split in entries.splits(config)
    ]
