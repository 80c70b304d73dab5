"""Scores a system that knows the gold: to try the judge, and to project what a run costs."""

import asyncio
from collections.abc import Iterable

from pydantic import BaseModel

from proactiveval.benchmarks.base import Grade
from proactiveval.evaluation.failures import FailureTally
from proactiveval.evaluation.grader import Grader
from proactiveval.evaluation.task import Task
from proactiveval.judges.choose import make_judge
from proactiveval.judges.dry_run import DryRun
from proactiveval.judges.judge import Cause
from proactiveval.judges.judging import Budget, Judging, VerdictError
from proactiveval.judges.request import JudgeRequest, V, Verdicts
from proactiveval.judges.usage import Usage, cost
from proactiveval.progress import Progress, unwatched
from proactiveval.sandbox_runner.transcript import Reply, Transcript
from proactiveval.storage.database import Database

TYPICAL_REPLIES = 4
TYPICAL_STEP_SECONDS = 0.2


class Projection(BaseModel):
    """One run of one split, by a system with the typical step time and replies to each answer."""

    episodes: int
    frames: int
    machine_seconds: float
    judge_calls: int
    judge_tokens: int
    dollars: float | None


def project(task: Task, judge: str, database: Database, progress: Progress) -> Projection:
    """Makes no call to the judge."""
    episodes = task.episodes()
    frames = sum(len(episode.frames) for episode in episodes)
    footage_seconds = sum(episode.frames.duration for episode in episodes)
    counter, blanks = (DryRun(make_judge(judge, need_key=False), database) for _ in range(2))

    def counting(_stage: str, done: int, total: int) -> None:
        progress("Counting judge calls", done, total)

    asyncio.run(_rehearse(task, counter, blanks, TYPICAL_REPLIES, counting))
    return Projection(
        episodes=len(episodes),
        frames=frames,
        machine_seconds=footage_seconds if task.real_time else frames * TYPICAL_STEP_SECONDS,
        judge_calls=counter.usage.calls,
        judge_tokens=counter.usage.tokens,
        dollars=cost(judge, counter.usage),
    )


def try_gold(
    task: Task, judge: str, database: Database, progress: Progress = unwatched
) -> tuple[list[str], Usage]:
    """Plays each gold text as a reply, and names those on which the judge gives no verdict."""
    judging = Judging(make_judge(judge), database, Budget(calls=None, tokens=None))
    trial = _Trial(judging, DryRun(judging.judge, database))

    async def run() -> None:
        async with judging:
            await _rehearse(task, trial, trial.blanks, 1, progress)

    try:
        asyncio.run(run())
    except ExceptionGroup as group:
        raise group.exceptions[0] from None
    return sorted(trial.blocked.values()), judging.usage


async def _rehearse(
    task: Task, verdicts: Verdicts, blanks: DryRun, replies: int, progress: Progress
) -> None:
    # Only a grade tells a benchmark's targets, and silence is the cheapest transcript to grade.
    grader = Grader(task, FailureTally(len(task.items), 1), progress)
    for item, episode in zip(task.items, task.episodes(), strict=True):
        frames = episode.frames if item.judge_sees_frames else None
        silent = await task.benchmark.grade(item, Transcript(item.id), task.options, blanks, frames)
        grader.add(Transcript(item.id, _replies(silent, replies)))
    grader.close()
    await grader.run(verdicts)


def _replies(silent: Grade, count: int) -> tuple[Reply, ...]:
    """The gold texts themselves or, for more than one to a target, texts of their length."""
    return tuple(
        Reply(
            target.start + (target.end - target.start) * n / count,
            target.text if count == 1 else f"{n + 1}. {target.text}",
        )
        for target in silent.targets
        for n in range(count)
    )


class _Trial:
    """Implements Verdicts, and goes on past a blocked verdict. Its score is thrown away."""

    def __init__(self, judging: Judging, blanks: DryRun) -> None:
        self._judging = judging
        self.blanks = blanks
        self.blocked: dict[str, str] = {}

    async def ask(self, request: JudgeRequest[V]) -> V:
        try:
            return await self._judging.ask(request)
        except VerdictError as error:
            if error.cause not in (Cause.BAD_REPLY, Cause.REFUSED):
                raise
            text = request.material.get("reference") or request.material.get("newest") or ""
            self.blocked.setdefault(request.about, f"{request.about}: {text}")
            return await self.blanks.ask(request)

    async def ask_all(self, requests: Iterable[JudgeRequest[V]]) -> list[V]:
        return [await self.ask(request) for request in requests]
