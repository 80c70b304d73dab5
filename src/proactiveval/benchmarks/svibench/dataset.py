"""Joins SVI-Bench's task list, workbook and media index into items."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path, PureWindowsPath
from typing import Annotated, Literal, Self

from pydantic import BaseModel, BeforeValidator, Field, model_validator

from proactiveval.benchmarks.additional_files import log_unnamed_file, select_new_records
from proactiveval.benchmarks.base import INSTANT, Item
from proactiveval.benchmarks.files import Identifier, Problems, Seconds, Text, peek_field_names
from proactiveval.benchmarks.folders import Locator, named_files, plain_name
from proactiveval.benchmarks.svibench.gold import Event, Gold, Rubric, TimedEvents
from proactiveval.benchmarks.svibench.workbook import SHEET, Row, find_misnamed_sheet, read_rows
from proactiveval.errors import InputError
from proactiveval.media.footage import Video
from proactiveval.sandbox_runner.episode import Turn

MEDIA_INDEX = "media_index.jsonl"
TASK_FIELDS = {"id", "category", "queries"}
VIDEO_ENDINGS = (".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi")
SECONDS_TO_REPLY = 10

Dimension = Annotated[
    Literal["D1", "D2", "D3", "D4", "D5"], BeforeValidator(lambda name: str(name).strip().upper())
]


class Query(BaseModel):
    query: Text = Field(min_length=1)
    query_time_s: Seconds


class EventRecord(BaseModel):
    time: Seconds
    end: Seconds | None = None
    content: Text | None = None
    memory: bool = False

    @model_validator(mode="after")
    def _makes_sense(self) -> Self:
        if self.end is not None and self.end < self.time:
            raise ValueError(f"it ends at {self.end:g}, before its time {self.time:g}")
        return self


class TaskRecord(BaseModel):
    id: Identifier
    category: Identifier
    scene: Text | None = None
    local_video_path: Text | None = None
    duration_s: Seconds | None = None
    source: Identifier | None = None
    queries: list[Query] = Field(min_length=1)
    events: list[EventRecord] | None = None
    dimensions: list[Dimension] | None = Field(None, min_length=1)


class MediaRecord(BaseModel):
    id: Identifier
    video: Text


def load_items(path: Path, named_files_only: bool = False) -> list[Item[Gold]]:
    """`path` is a folder, a workbook, or a task list that may have a workbook beside it."""
    root = path if path.is_dir() else path.parent
    problems = Problems(f"The data set {path.name} cannot be used as SVI-Bench:")
    files = named_files(root, lambda _: True)
    books = {name: file for name, file in files.items() if _is_workbook(file)}
    lists = {name: file for name, file in files.items() if _is_task_list(file)}
    if path.is_file():
        beside = {name: file for name, file in books.items() if file.parent == root}
        books, lists = (
            ({path.name: path}, {}) if _is_workbook(path) else (beside, {path.name: path})
        )
    found = [row for name in books for row in read_rows(books[name], name, problems)]
    rows = problems.unique((row.where, row) for row in found if row.selected)
    rejected = {row.id for row in found} - rows.keys()
    tasks = [t for name in lists for t in problems.records(TaskRecord, lists[name], "id", name)]
    if path.is_dir():
        other_tasks: list[tuple[str, TaskRecord]] = []
        for name, file in files.items():
            if name in lists or not _has_task_records(file):
                continue
            if named_files_only:
                log_unnamed_file(name)
            else:
                other_tasks += problems.records(TaskRecord, file, "id", name)
        known_ids = {task.id for _, task in tasks} | {row.id for row in found}
        tasks += select_new_records(other_tasks, known_ids, lambda task: task.id)
    if path.is_dir() or not lists:
        tasks += _tasks_of_rows(rows, {task.id for _, task in tasks}, problems)
    videos = Videos(root, files, problems)
    kept = [(where, task) for where, task in tasks if task.id not in rejected]
    items = problems.unique(_items(kept, rows, videos, problems))
    problems.raise_if_any()
    if not items:
        raise InputError(
            f"{path.name} holds no items. An SVI-Bench data set has a workbook with the sheet "
            f"{SHEET}, a task list named tasks*.jsonl, or both, and the videos. "
            "For another benchmark's files, name that benchmark."
        )
    return list(items.values())


def _is_workbook(file: Path) -> bool:
    return file.suffix.lower() in (".xlsx", ".xlsm") and not file.name.startswith("~$")


def _is_task_list(file: Path) -> bool:
    name = file.name.lower()
    return name.startswith("tasks") and name.endswith((".jsonl", ".json")) and "report" not in name


def _has_task_records(file: Path) -> bool:
    return file.suffix.lower() in (".json", ".jsonl") and peek_field_names(file) >= TASK_FIELDS


def find_unread_files(root: Path) -> list[str]:
    """Describe the workbooks in `root` that may contain items, and that are not read."""
    descriptions = []
    for name, file in named_files(root, lambda _: True).items():
        if file.suffix.lower() in (".xls", ".ods"):
            cause = "this format is not read. Save it as .xlsx"
        elif _is_workbook(file) and (title := find_misnamed_sheet(file, name)):
            cause = f"only the sheet {SHEET} is read. Rename the sheet {title!r}"
        else:
            continue
        descriptions.append(f"{name}: {cause}, or move the file out of the dataset.")
    return descriptions


class Videos:
    """Task lists hold paths of the machine that made them, so a video is also found by name."""

    def __init__(self, root: Path, files: Mapping[str, Path], problems: Problems) -> None:
        self._locator = Locator(root)
        self._by_name: dict[str, list[Path]] = {}
        for file in files.values():
            if file.suffix.lower() in VIDEO_ENDINGS:
                self._by_name.setdefault(plain_name(file.stem), []).append(file)
        self._index = problems.unique(
            record
            for name, file in files.items()
            if file.name.lower() == MEDIA_INDEX
            for record in problems.records(MediaRecord, file, "id", name)
        )

    def find(self, task: TaskRecord) -> Path:
        """Or else where it should have been."""
        indexed = self._index[task.id].video if task.id in self._index else None
        given = [PureWindowsPath(name) for name in (indexed, task.local_video_path) if name]
        for name in given:
            for start in range(len(name.parts)):
                with suppress(ValueError):
                    if (place := self._place("/".join(name.parts[start:]))).is_file():
                        return place
        for stem in [name.stem for name in given] or [task.id, task.scene or task.id]:
            if len(found := self._by_name.get(plain_name(stem), [])) > 1:
                raise ValueError(
                    f"{len(found)} videos are named {stem!r}; give one in {MEDIA_INDEX}"
                )
            if found:
                return found[0]
        return self._place(given[0].name if given else f"{task.id}.mp4")

    def _place(self, name: str) -> Path:
        return self._locator.locate(name, ("videos", ""))


def _tasks_of_rows(
    rows: Mapping[str, Row], listed: set[str], problems: Problems
) -> Iterator[tuple[str, TaskRecord]]:
    for row in (row for row in rows.values() if row.id not in listed):
        try:
            if task := problems.parse(TaskRecord, row.task(), row.where):
                yield row.where, task
        except ValueError as error:
            problems.add(row.where, str(error))


def _items(
    tasks: list[tuple[str, TaskRecord]], rows: Mapping[str, Row], videos: Videos, problems: Problems
) -> Iterator[tuple[str, Item[Gold]]]:
    for where, task in tasks:
        try:
            gold: Gold | None = rows[task.id].rubric() if task.id in rows else None
        except ValueError as error:
            problems.add(rows[task.id].where, str(error))
            continue
        turns = (Turn(query.query_time_s, query.query, own_step=True) for query in task.queries)
        try:
            if task.events is not None:
                gold = _timed(task.events, task.dimensions or (gold.dimensions if gold else None))
            # A rubric's times are prose, so its queries are checked in their place.
            times = [e.time for e in task.events or ()] or [q.query_time_s for q in task.queries]
            item = Item(
                id=task.id,
                subset=task.category,
                footage=Video(videos.find(task)),
                turns=tuple(sorted(turns, key=lambda turn: turn.time)),
                gold=gold,
                duration=task.duration_s,
                source=task.source,
                judge_sees_frames=isinstance(gold, Rubric),
                spans=tuple((time, time) for time in sorted(times)),
            )
        except ValueError as error:
            problems.add(where, str(error))
        else:
            yield where, item


def _timed(records: list[EventRecord], named: Sequence[str] | None) -> TimedEvents:
    """Unless it says otherwise, an event takes replies until the next one, and for 10 s at most."""
    times = sorted({record.time for record in records})
    following = dict(pairwise(times))
    events = []
    for record in sorted(records, key=lambda record: record.time):
        end = min(record.time + SECONDS_TO_REPLY, following.get(record.time, math.inf) - INSTANT)
        end = round(end, 9) if record.end is None else record.end
        events.append(Event(record.time, end, (record.content or "").strip(), record.memory))
    gradable = {
        "D2",
        *(("D1", "D3") if events else ()),
        *(e.dimension for e in events if e.content),
    }
    if lacking := sorted(set(named or ()) - gradable):
        raise ValueError(f"{lacking[0]} applies, and there is no event to grade it by")
    return TimedEvents(tuple(events), tuple(sorted(set(named or gradable))))
