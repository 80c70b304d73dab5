"""Loads a data set's folder as a split, and checks that all of it can be played and scored."""

import json
from collections import Counter
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from pydantic import BaseModel, Field

from proactiveval.benchmarks.folders import find_files
from proactiveval.benchmarks.registry import get_benchmark
from proactiveval.competition.config import ScoringConfig, SplitConfig
from proactiveval.errors import InputError
from proactiveval.evaluation.schedule import Schedule
from proactiveval.evaluation.task import Task, describe_missing_footage, load_task
from proactiveval.evaluation.task_checks import list_damage_warnings, list_unread_files
from proactiveval.media.footage import Sampling, Video
from proactiveval.media.store import FrameStore
from proactiveval.progress import Progress
from proactiveval.settings import Settings
from proactiveval.storage.tables.tracks import Split

VIDEO_ENDINGS = (".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi")
KEPT_READINGS = 4


class DatasetSummary(BaseModel):
    episodes: int
    subsets: dict[str, int]
    """The episodes in each."""
    frames: int
    seconds: float
    missing_episodes: list[str] = Field(
        [],
        exclude_if=lambda ids: not ids,
        description="The ids of the episodes whose footage is absent. They are not counted, and "
        "a split must exclude them.",
    )
    warnings: list[str] = Field(
        [], exclude_if=lambda warnings: not warnings, description="Damaged videos that still play."
    )


class DatasetFolder:
    """Its gold is read once for all the splits that differ only in `only` and `without`."""

    def __init__(
        self, benchmark: str, path: Path, settings: Settings, named_files_only: bool = False
    ) -> None:
        self.benchmark = benchmark
        self.path = path
        self.settings = settings
        self._named_files_only = named_files_only
        self._read = lru_cache(KEPT_READINGS)(self._load)

    def whole(self) -> Task:
        """Under the benchmark's own settings."""
        return self._read("{}", Schedule(), ())

    def split(self, scoring: ScoringConfig, split: Split) -> Task:
        chosen = scoring.splits[split]
        task = self._read(json.dumps(scoring.options), scoring.schedule, chosen.subsets)
        return _narrowed(task, chosen)

    def _load(self, options: str, schedule: Schedule, subsets: tuple[str, ...]) -> Task:
        return load_task(
            self.benchmark,
            self.path,
            self.settings,
            options=json.loads(options),
            schedule=schedule,
            subsets=subsets,
            named_files_only=self._named_files_only,
        )


def _narrowed(task: Task, split: SplitConfig) -> Task:
    everything = [*task.items, *task.left_out]
    only, without = set(split.only), set(split.without)
    if unknown := sorted((only | without) - {item.id for item in everything}):
        problems = [f"The data set has no episode {name!r}. Correct the id." for name in unknown]
        raise InputError("The split names unknown episodes:", problems)
    kept = {i.id for i in task.items if i.id not in without and (not only or i.id in only)}
    if not kept:
        raise InputError("No episode is left. Look at `subsets`, `only` and `without`.")
    return replace(
        task,
        items=[item for item in everything if item.id in kept],
        left_out=[item for item in everything if item.id not in kept],
    )


def check_dataset(data: DatasetFolder, name: str, progress: Progress) -> DatasetSummary:
    """Reads the gold and decodes all footage. One InputError lists every problem.

    Absent footage is only recorded, unless all is absent, because a split may exclude it.
    """
    folder = data.path
    problems: list[str] = []
    try:
        task = data.whole()
    except InputError as error:
        problems = error.problems + _video_problems(data, progress)
    else:
        problems += list_unread_files(task, folder)
        if not task.has_gold:
            problems.append("It has no gold, so nothing could be scored. Add the answers.")
        if strays := [i.id for i in task.items if not i.footage.path.is_relative_to(folder)]:
            problems += [f"id {stray!r}: its footage lies outside the data set" for stray in strays]
        else:
            missing = task.list_missing_footage(progress)
            task = task.exclude_missing_footage()
            try:
                episodes = task.episodes(progress)
            except InputError as error:
                problems += error.problems
            if problems or not task.items:
                problems += map(describe_missing_footage, missing)
    if problems:
        relative = [problem.replace(f"{folder}/", "") for problem in problems]
        raise InputError(f"The data set '{name}' cannot be used:", relative)
    return DatasetSummary(
        episodes=len(episodes),
        subsets=Counter(item.subset for item in task.items),
        frames=sum(len(episode.frames) for episode in episodes),
        seconds=sum(episode.frames.duration for episode in episodes),
        missing_episodes=[item.id for item in missing],
        warnings=list_damage_warnings(task),
    )


def _video_problems(data: DatasetFolder, progress: Progress) -> list[str]:
    """With broken gold we cannot tell which videos are played, so all of them are tried."""
    folder, interval = data.path, get_benchmark(data.benchmark).interval
    sampling = Sampling(interval, first=interval, long_side=Schedule().long_side)
    videos = find_files(folder, lambda name: name.endswith(VIDEO_ENDINGS))
    wanted = {video.relative_to(folder).as_posix(): (Video(video), sampling) for video in videos}
    try:
        FrameStore(data.settings.folder("frames")).prepare_all(wanted, progress)
    except InputError as error:
        return error.problems
    return []
