"""Storing what an evaluation found."""

import io
from collections.abc import Mapping

import numpy as np
from sqlmodel import Session, insert, select

from proactiveval.benchmarks.base import Values, get_rules_version
from proactiveval.benchmarks.registry import get_benchmark
from proactiveval.competition.lookup import scoring_config, touch_board
from proactiveval.competition.rules_version import pin_rules_version
from proactiveval.evaluation.result import Result, dump_grade
from proactiveval.leaderboard.bootstrap import Spread, spreads
from proactiveval.leaderboard.touches import touch_team
from proactiveval.storage.columns import now
from proactiveval.storage.tables.scores import EpisodeGrade, Score
from proactiveval.storage.tables.submissions import Submission
from proactiveval.storage.tables.tracks import Phase, Scoring, ScoringState, Split

STORED_FLOAT = "<f4"


def store_score(
    session: Session, submission: Submission, split: Split, scoring: Scoring, result: Result
) -> Score:
    """Replaces any score of this submission, split and scoring. It ranks once that is `scored`."""
    pin_rules_version(session, scoring, get_rules_version(get_benchmark(result.summary.benchmark)))
    spread = metric_spreads(result.summary.benchmark, scoring, result.sums)["score"]
    score = Score(
        submission_id=submission.id,
        split=split,
        scoring_id=scoring.id,
        score=result.summary.score,
        summary=result.summary.model_dump(mode="json"),
        spread=spread.astype(STORED_FLOAT).tobytes(),
        sums=pack_sums(result.sums),
    )
    if earlier := find_score(session, submission.id, split, scoring.id):
        session.delete(earlier)  # Its grades go with it.
        session.flush()
    session.add(score)
    session.flush()
    shared = {"score_id": score.id, "created_at": now()}
    grades = [
        {**shared, "episode_id": episode_id, "lost": grade.lost, "grade": dump_grade(grade)}
        for episode_id, grade in result.grades.items()
    ]
    if grades:
        session.exec(insert(EpisodeGrade), params=grades)
    # Even the moment at which an unrevealed score arrives is a signal from its container.
    revealed = session.get_one(Phase, submission.phase_id).revealed_at is not None
    shown = split == Split.PUBLIC or (split == Split.PRIVATE and revealed)
    if shown and scoring.state == ScoringState.ACTIVE:
        if earlier:
            touch_board(session, submission.phase_id)
        else:
            touch_team(session, submission)
    return score


def find_score(session: Session, submission_id: int, split: Split, scoring_id: int) -> Score | None:
    return session.exec(
        select(Score).where(
            Score.scoring_id == scoring_id,
            Score.split == split,
            Score.submission_id == submission_id,
        )
    ).first()


def metric_spreads(
    benchmark_name: str, scoring: Scoring, sums: Mapping[str, Values]
) -> dict[str, Spread]:
    benchmark = get_benchmark(benchmark_name)
    options = benchmark.options.model_validate(scoring_config(scoring).options)
    return spreads(sums, lambda totals: benchmark.metrics(totals, options))


def pack_sums(sums: Mapping[str, Values]) -> bytes:
    packed = io.BytesIO()
    np.savez_compressed(packed, names=list(sums), values=list(sums.values()))
    return packed.getvalue()


def unpack_sums(packed: bytes) -> dict[str, Values]:
    with np.load(io.BytesIO(packed)) as arrays:
        return dict(zip(arrays["names"].tolist(), arrays["values"], strict=True))
