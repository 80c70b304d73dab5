"""What an evaluation found."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel, TypeAdapter

from proactiveval.benchmarks.base import Grade, Values
from proactiveval.errors import Failure


class SubsetScore(BaseModel):
    episodes: int
    score: float | None
    metrics: dict[str, float]


class Diagnostics(BaseModel):
    replies: int
    replies_per_minute: float | None
    outside_share: float | None
    """The share of replies that lie outside every span."""
    reply_characters: float | None
    step_seconds: float | None
    """The mean time that the system took for a step."""
    cut_replies: int
    skipped_frames: int
    failed_episodes: int
    missing_episodes: int
    """Absent from the prediction file, and scored as silent."""


class Summary(BaseModel):
    """Scores run from 0 to 1. They depend on `rules_version`, `judge`, `prompts` and `dataset`."""

    benchmark: str
    rules_version: int = 1
    judge: str
    practice: bool
    prompts: str
    dataset: str
    score: float
    metrics: dict[str, float]
    subsets: dict[str, SubsetScore]
    silence: float | None
    """What a system that never speaks would score, where no judge is needed to tell."""
    episodes: int
    failures: dict[Failure, int]
    diagnostics: Diagnostics


@dataclass(frozen=True)
class Result:
    summary: Summary
    grades: Mapping[str, Grade]
    """By episode id, in the data set's order."""
    sums: Mapping[str, Values]
    """Each of the benchmark's sums, per video. Videos are in the same order in every result."""


_GRADE = TypeAdapter(Grade)


def dump_grade(grade: Grade) -> dict[str, Any]:
    return dict(_GRADE.dump_python(grade, mode="json", exclude_defaults=True))


def load_grade(stored: Mapping[str, Any]) -> Grade:
    return _GRADE.validate_python(stored)
