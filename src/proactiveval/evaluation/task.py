"""A data set with the settings under which it is played and scored."""

import hashlib
import os
import shlex
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from proactiveval.benchmarks.base import Benchmark, Item, Options
from proactiveval.benchmarks.files import parse_settings
from proactiveval.benchmarks.inputs import load_inputs
from proactiveval.benchmarks.registry import get_benchmark
from proactiveval.errors import InputError
from proactiveval.evaluation.collector import collecting_seldom
from proactiveval.evaluation.prediction_archive import extract_predictions
from proactiveval.evaluation.schedule import Schedule
from proactiveval.evaluation.video_archives import VideoArchives
from proactiveval.evaluation.zipped import unpacked
from proactiveval.media.frames import Frames
from proactiveval.media.store import FrameStore, Job
from proactiveval.progress import Progress, unwatched
from proactiveval.sandbox_runner.episode import Episode
from proactiveval.sandbox_runner.footage_groups import footage_groups
from proactiveval.sandbox_runner.protocol import clean_reply
from proactiveval.sandbox_runner.transcript import Transcript
from proactiveval.settings import Settings


@dataclass
class Task:
    benchmark: Benchmark[Any, Any]
    items: list[Item[Any]]
    options: Options
    schedule: Schedule
    store: FrameStore
    left_out: Sequence[Item[Any]] = ()
    """Items of other subsets and dropped ones, which a prediction file may still hold."""
    archives: VideoArchives | None = None
    _episodes: list[Episode] | None = field(default=None, init=False, repr=False)
    _videos: dict[str, str] | None = field(default=None, init=False, repr=False)

    @property
    def interval(self) -> float:
        return self.schedule.interval or self.benchmark.interval

    @property
    def real_time(self) -> bool:
        chosen = self.schedule.real_time
        return self.benchmark.real_time if chosen is None else chosen

    @property
    def has_gold(self) -> bool:
        return all(item.gold is not None for item in self.items)

    @cached_property
    def version(self) -> str:
        """Names the questions and their gold, wherever the files lie."""
        return short_digest((i.id, i.subset, i.turns, i.gold) for i in self.items)

    def episodes(self, progress: Progress = unwatched) -> list[Episode]:
        """Prepares every frame. One InputError names all footage that is missing or corrupt."""
        if self._episodes is None:
            jobs = self._resolve_jobs(self.items, progress)
            problems = [describe_missing_footage(i) for i in self.items if i.id not in jobs]
            try:
                frames = self.store.prepare_all(jobs, progress)
            except InputError as error:
                problems += error.problems
            if problems:
                raise InputError("Some footage cannot be played:", problems)
            self._episodes = [self._episode(item, frames[item.id]) for item in self.items]
        return self._episodes

    def episode(self, item: Item[Any]) -> Episode:
        if (job := self._resolve_jobs([item], unwatched).get(item.id)) is None:
            raise InputError(describe_missing_footage(item))
        return self._episode(item, self.store.prepare(*job))

    def list_missing_footage(self, progress: Progress = unwatched) -> list[Item[Any]]:
        """Return the items whose footage is neither on disk nor in a `videos.zip`."""
        jobs = self._resolve_jobs(self.items, progress)
        return [item for item in self.items if item.id not in jobs]

    def exclude_missing_footage(self, progress: Progress = unwatched) -> "Task":
        """Return this task without the items of `list_missing_footage`."""
        if self._episodes is not None or not (missing := self.list_missing_footage(progress)):
            return self
        missing_ids = {item.id for item in missing}
        items = [item for item in self.items if item.id not in missing_ids]
        return replace(self, items=items, left_out=[*self.left_out, *missing])

    def videos(self) -> Mapping[str, str]:
        """Each episode's video: by its frames once they are prepared, else by the gold."""
        if self._episodes is None:
            return {item.id: item.source or str(item.footage.path) for item in self.items}
        if self._videos is None:
            self._videos = footage_groups(self._episodes)
        return self._videos

    def durations(self) -> dict[str, float | None]:
        if self._episodes is None:
            return {item.id: item.duration for item in self.items}
        return {
            i.id: i.duration or e.frames.duration
            for i, e in zip(self.items, self._episodes, strict=True)
        }

    def read_predictions(self, path: Path) -> list[Transcript]:
        wanted = {item.id for item in self.items}
        with extract_predictions(path) as extracted_path:
            found = self.benchmark.read_predictions(extracted_path, [*self.items, *self.left_out])
            return [transcript for transcript in found if transcript.episode_id in wanted]

    def clean(self, text: str | None) -> tuple[str | None, bool]:
        """A reply as it is kept and graded, whether it was just played or read from a file."""
        return clean_reply(text, self.options.reply_characters, self.benchmark.spoken)

    def _resolve_jobs(self, items: Sequence[Item[Any]], progress: Progress) -> dict[str, Job]:
        """Return the footage and sampling of each item whose footage exists, by id."""
        footage_list = [item.footage for item in items]
        if self.archives:
            footage_list = self.archives.resolve_footage(footage_list, progress)
        long_side = self.schedule.long_side
        return {
            item.id: (footage, self.benchmark.sampling(item, self.interval, long_side))
            for item, footage in zip(items, footage_list, strict=True)
            if os.path.exists(footage.path)  # noqa: PTH110 (`Path.exists` raises for an invalid name)
        }

    def _episode(self, item: Item[Any], frames: Frames) -> Episode:
        return Episode(item.id, frames, self.interval, item.turns, item.source)


@collecting_seldom()
def load_task(
    benchmark: str,
    path: Path,
    settings: Settings,
    *,
    options: Mapping[str, Any] | None = None,
    schedule: Schedule | None = None,
    subsets: Sequence[str] = (),
    named_files_only: bool = False,
) -> Task:
    """`path` is a data set's folder, its gold file or a zip of the folder.

    With `named_files_only`, gold is read only from files that have the benchmark's standard names.
    """
    chosen = get_benchmark(benchmark)
    parsed = parse_options(chosen, options or {})
    if not path.exists():
        raise InputError(f"There is no data set at {path}. Check the path.")
    if path.suffix.lower() == ".zip" and path.is_file():
        path = unpacked(path, settings.folder("unpacked"))
    schedule = schedule or Schedule()
    if inputs := load_inputs(path.absolute(), chosen.name):
        everything = inputs.items
        schedule = schedule.model_copy(update={"interval": schedule.interval or inputs.interval})
    else:
        load = getattr(chosen, "load_named_files", chosen.load) if named_files_only else chosen.load
        everything = load(path.absolute())
    _check_gold_is_whole(everything)
    known = dict.fromkeys(item.subset for item in everything)
    if unknown := [name for name in subsets if name not in known]:
        raise InputError(f"There is no subset {unknown[0]!r}. The data set has {', '.join(known)}.")
    dropped = set(parsed.dropped)
    kept = {
        i.id for i in everything if i.id not in dropped and (not subsets or i.subset in subsets)
    }
    if not kept:
        raise InputError("Every episode is dropped. Take some out of the option `dropped`.")
    return Task(
        benchmark=chosen,
        items=[item for item in everything if item.id in kept],
        options=parsed,
        schedule=schedule,
        store=FrameStore(settings.folder("frames")),
        left_out=[item for item in everything if item.id not in kept],
        archives=VideoArchives(
            (path if path.is_dir() else path.parent).absolute(), settings.folder("unpacked")
        ),
    )


def describe_missing_footage(item: Item[Any]) -> str:
    path = item.footage.path
    return f"{path} (id {item.id}): {path.name} is missing. Add it, or {describe_drop(item.id)}."


def describe_drop(name: str) -> str:
    """Return the instruction for excluding the episode or span `name`."""
    return (
        f"exclude it with --option {shlex.quote(f'dropped={name}')} "
        f"(in a track, add {name!r} to scoring.options.dropped)"
    )


def parse_options(benchmark: Benchmark[Any, Any], options: Mapping[str, Any]) -> Options:
    parsed: Options = parse_settings(benchmark.options, options, "scoring options")
    return parsed


def short_digest(parts: Iterable[object]) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(ascii(part).encode())
    return digest.hexdigest()[:12]


def _check_gold_is_whole(items: Sequence[Item[Any]]) -> None:
    lacking = [f"id {item.id!r} has no answers" for item in items if item.gold is None]
    if 0 < len(lacking) < len(items):
        raise InputError("Only some questions have gold. Give it for all, or for none:", lacking)
