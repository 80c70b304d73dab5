"""Adds episodes' grades up to a result."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from proactiveval.benchmarks.base import Grade, Values, get_rules_version
from proactiveval.errors import InputError
from proactiveval.evaluation.result import Diagnostics, Result, SubsetScore, Summary
from proactiveval.evaluation.task import Task, short_digest
from proactiveval.judges.judge import Judge
from proactiveval.sandbox_runner.transcript import Transcript


def add_up(
    task: Task,
    judge: Judge,
    transcripts: Mapping[str, Transcript],
    grades: Mapping[str, Grade],
    *,
    missing: int,
    silence: float | None,
) -> Result:
    """Sums run in the data set's order, so the order of play cannot move the last digit."""
    ordered = {item.id: grades[item.id] for item in task.items}
    listed = list(ordered.values())
    metrics = overall(task, listed)
    subsets = [item.subset for item in task.items]
    per_subset = _metrics(task, _sums_by(subsets, listed), len(set(subsets)))
    videos = task.videos()
    summary = Summary(
        benchmark=task.benchmark.name,
        rules_version=get_rules_version(task.benchmark),
        judge=judge.name,
        practice=judge.practice,
        prompts=short_digest(task.options.prompts()),
        dataset=task.version,
        score=metrics.pop("score"),
        metrics=metrics,
        subsets={
            name: SubsetScore(episodes=count, score=figures.pop("score", None), metrics=figures)
            for (name, count), figures in zip(Counter(subsets).items(), per_subset, strict=True)
        },
        silence=silence,
        episodes=len(listed),
        failures=Counter(grade.failed for grade in listed if grade.failed),
        diagnostics=_diagnostics(task, transcripts, ordered, missing),
    )
    return Result(summary, ordered, dict(_sums_by([videos[name] for name in ordered], listed)))


def overall(task: Task, grades: Sequence[Grade]) -> dict[str, float]:
    [metrics] = _metrics(task, _sums_by([""] * len(grades), grades), 1)
    if "score" not in metrics:
        raise InputError("The gold has no answer that counts, so there is nothing to score.")
    return metrics


def _sums_by(groups: Sequence[str], grades: Sequence[Grade]) -> Mapping[str, Values]:
    """Each sum for each group, with the groups in order of first appearance."""
    places = {group: place for place, group in enumerate(dict.fromkeys(groups))}
    sums: dict[str, Values] = defaultdict(lambda: np.zeros(len(places)))
    for group, grade in zip(groups, grades, strict=True):
        for name, value in grade.sums.items():
            sums[name][places[group]] += value
    return sums


def _metrics(task: Task, sums: Mapping[str, Values], groups: int) -> list[dict[str, float]]:
    metrics = task.benchmark.metrics(sums, task.options)
    return [
        {name: float(each[group]) for name, each in metrics.items() if math.isfinite(each[group])}
        for group in range(groups)
    ]


def _diagnostics(
    task: Task, transcripts: Mapping[str, Transcript], grades: Mapping[str, Grade], missing: int
) -> Diagnostics:
    played = [transcripts[name] for name, grade in grades.items() if not grade.failed]
    replies = sum(len(transcript.replies) for transcript in played)
    outside = 0
    for transcript in played:
        targets = grades[transcript.episode_id].targets
        inside = {mark.time for target in targets for mark in target.marks}
        outside += sum(reply.time not in inside for reply in transcript.replies)
    durations = task.durations()
    lengths = [durations[transcript.episode_id] or 0.0 for transcript in played]
    return Diagnostics(
        replies=replies,
        replies_per_minute=_share(replies * 60, sum(lengths) if all(lengths) else 0),
        outside_share=_share(outside, replies),
        reply_characters=_share(sum(len(r.text) for t in played for r in t.replies), replies),
        step_seconds=_share(sum(t.step_seconds for t in played), sum(t.steps for t in played)),
        cut_replies=sum(transcript.cut_replies for transcript in played),
        skipped_frames=sum(transcript.skipped_frames for transcript in played),
        failed_episodes=len(grades) - len(played),
        missing_episodes=missing,
    )


def _share(part: float, whole: float) -> float | None:
    return part / whole if whole else None
