"""Grades transcripts as they arrive, many at once."""

import asyncio
import logging
from collections.abc import Iterable
from dataclasses import replace
from functools import cache

from proactiveval.benchmarks.base import Grade
from proactiveval.errors import InputError, JudgeError
from proactiveval.evaluation.failures import FailureTally
from proactiveval.evaluation.result import Result
from proactiveval.evaluation.task import Task
from proactiveval.evaluation.totals import add_up, overall
from proactiveval.judges.judge import Judge
from proactiveval.judges.request import JudgeRequest, V, Verdicts
from proactiveval.progress import Progress
from proactiveval.sandbox_runner.transcript import Transcript

JUDGING = "Judging"
# Enough to fill a judge's concurrency when each episode needs a single verdict.
EPISODES_AT_ONCE = 512
EPISODES_WITH_PICTURES_AT_ONCE = 32

log = logging.getLogger(__name__)


class Grader:
    """Use it from one event loop: `add` transcripts, `close`, and await `run` meanwhile."""

    def __init__(self, task: Task, tally: FailureTally, progress: Progress) -> None:
        if not task.has_gold:
            raise InputError("This data set has no gold answers, so it cannot give a score.")
        self._task = task
        self._tally = tally
        self._progress = progress
        self._items = {item.id: item for item in task.items}
        sees_frames = any(item.judge_sees_frames for item in task.items)
        self._frames = {e.id: e.frames for e in task.episodes(progress)} if sees_frames else {}
        self._width = EPISODES_WITH_PICTURES_AT_ONCE if sees_frames else EPISODES_AT_ONCE
        self._waiting: asyncio.Queue[Transcript | None] = asyncio.Queue()
        self._closed = asyncio.Event()
        self._paused = False
        self._transcripts: dict[str, Transcript] = {}
        self._grades: dict[str, Grade] = {}
        self._missing = 0

    def add(self, transcript: Transcript) -> None:
        self._transcripts[transcript.episode_id] = cleaned(self._task, transcript)
        self._waiting.put_nowait(self._transcripts[transcript.episode_id])

    def close(self) -> None:
        """No more will come: an episode without a transcript is silent."""
        for name in self._items:
            if name not in self._transcripts:
                self._missing += 1
                self.add(Transcript(name))
        self._closed.set()
        self._waiting.put_nowait(None)

    async def run(self, verdicts: Verdicts) -> None:
        self._progress(JUDGING, 0, len(self._items))
        async with asyncio.TaskGroup() as graders:
            for _ in range(min(self._width, len(self._items))):
                graders.create_task(self._grade_waiting(verdicts))

    async def result(self, judge: Judge) -> Result:
        self._tally.check()
        silence = await self._silence()
        return add_up(
            self._task,
            judge,
            self._transcripts,
            self._grades,
            missing=self._missing,
            silence=silence,
        )

    async def _grade_waiting(self, verdicts: Verdicts) -> None:
        while (transcript := await self._waiting.get()) is not None:
            # A run that has already failed is not worth paying a judge for.
            if not self._tally.too_many:
                grade = await self._grade_patiently(transcript, verdicts)
                self._grades[transcript.episode_id] = grade
                self._tally.note(transcript.episode_id, grade.failed)
                self._progress(JUDGING, len(self._grades), len(self._items))
        self._waiting.put_nowait(None)

    async def _grade_patiently(self, transcript: Transcript, verdicts: Verdicts) -> Grade:
        """A judge's outage does not stop the replay; it gets one more try when that has ended."""
        if not self._paused and not self._closed.is_set():
            try:
                return await self._grade(transcript, verdicts)
            except JudgeError as error:
                if error.stops_replay or self._closed.is_set():
                    raise
                if not self._paused:
                    log.warning("Judging waits for the end of the replay. %s", error)
                self._paused = True
        await self._closed.wait()
        return await self._grade(transcript, verdicts)

    async def _grade(self, transcript: Transcript, verdicts: Verdicts) -> Grade:
        name, task = transcript.episode_id, self._task
        grade = await task.benchmark.grade(
            self._items[name], transcript, task.options, verdicts, self._frames.get(name)
        )
        return replace(grade, failed=transcript.failed) if transcript.failed else grade

    async def _silence(self) -> float | None:
        try:
            grades = [await self._grade(Transcript(name), _NoJudge()) for name in self._items]
        except JudgeError:
            return None
        return overall(self._task, grades)["score"]


def cleaned(task: Task, transcript: Transcript) -> Transcript:
    """The replies as they are graded: in order of time, without silence, and cut to length."""
    clean = cache(task.clean)  # A system that talks on every frame mostly repeats itself.
    replies, cut = [], transcript.cut_replies
    for reply in sorted(transcript.replies, key=lambda reply: reply.time):
        text, was_cut = clean(reply.text)
        cut += was_cut
        if text:
            replies.append(reply if text == reply.text else replace(reply, text=text))
    return replace(transcript, replies=tuple(replies), cut_replies=cut)


class _NoJudge:
    async def ask(self, request: JudgeRequest[V]) -> V:
        raise JudgeError("This needs a judge.")

    async def ask_all(self, requests: Iterable[JudgeRequest[V]]) -> list[V]:
        return [await self.ask(request) for request in requests]
