"""Finds IPIBench's gold files and frame folders."""

import logging
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path, PurePosixPath

from proactiveval.benchmarks.additional_files import read_gold_files
from proactiveval.benchmarks.base import Item
from proactiveval.benchmarks.files import Problems, peek_field_names
from proactiveval.benchmarks.folders import Locator, named_files, plain_name
from proactiveval.benchmarks.ipibench.gold import (
    GROUP_OF,
    GROUPS,
    TASKS_BY_NAME,
    Gold,
    Task,
    task_of,
)
from proactiveval.benchmarks.ipibench.records import GoldRecord, gold_of, turns_of
from proactiveval.errors import InputError
from proactiveval.media.footage import FrameFolder

RESULT_FIELDS = {"result", "result_time"}

logger = logging.getLogger(__name__)


def episode_id(task: Task, record_id: str) -> str:
    """The authors' ids are unique only within a task."""
    return f"{task}/{record_id}"


def load_items(path: Path, named_files_only: bool = False) -> list[Item[Gold]]:
    """`path` is one task's gold file, or a folder with such files anywhere below it."""
    problems = Problems(f"The data set {path.name} cannot be used as IPIBench:")
    found = read_gold_files(
        _gold_files(path),
        lambda file, name: _items(file, name, problems),
        lambda file: _is_named_after_task(file) or file == path,
        named_files_only,
    )
    items = problems.unique(found)
    problems.raise_if_any()
    if not items:
        raise InputError(
            f"{path.name} holds no items. An IPIBench data set has files such as "
            "Benchmark/Proactive_Monitoring/Proactive_Timing.json, and frames under Image/. "
            "For another benchmark's files, name that benchmark."
        )
    return list(items.values())


def _gold_files(path: Path) -> dict[str, Path]:
    # Image/ holds a great many files, and Result/ holds files with the gold's names.
    folder = path / "Benchmark" if (path / "Benchmark").is_dir() else path
    files = named_files(folder, lambda name: name.endswith((".json", ".jsonl")))
    if not path.is_dir():
        return files
    nested_files = {n: file for n, file in files.items() if "/benchmark/" in f"/{n.lower()}"}
    if any(map(_is_named_after_task, nested_files.values())):
        files = nested_files
    gold_files = {name: file for name, file in files.items() if _is_gold_file(file)}
    for name, file in files.items():
        if name not in gold_files and plain_name(file.parent.name) in map(plain_name, GROUPS):
            logger.warning("Skipped %s: it is not a JSON list of gold records.", name)
    return gold_files


def _is_named_after_task(file: Path) -> bool:
    return file.suffix.lower() == ".json" and plain_name(file.stem) in TASKS_BY_NAME


def _is_gold_file(file: Path) -> bool:
    """Return whether `file` is named after a task, or has gold records under another name."""
    if _is_named_after_task(file):
        return True
    fields = peek_field_names(file)
    return {"video_st", "question"} <= fields and not fields & RESULT_FIELDS


def _items(file: Path, name: str, problems: Problems) -> Iterator[tuple[str, Item[Gold]]]:
    frames_of = cache(partial(_frames_folder, file))
    for where, record in problems.records(GoldRecord, file, "id", name):
        try:
            task = task_of(file.stem, record.task)
            if record.video_ed < record.video_st:
                raise ValueError("video_ed lies before video_st")
            if "/" in record.id or "\\" in record.id or record.id in (".", ".."):
                raise ValueError("the id must be the name of the item's frame folder")
            item = Item(
                id=episode_id(task, record.id),
                subset=task.value,
                footage=FrameFolder(frames_of(task) / record.id, record.video_st, record.video_ed),
                turns=turns_of(record, task),
                gold=gold_of(record, task),
                duration=record.clock(record.video_ed),
                source=_source(record),
            )
        except ValueError as error:
            problems.add(where, str(error))
        else:
            yield where, item


def _frames_folder(file: Path, task: Task) -> Path:
    above = [folder.parent for folder in file.parents[:2] if folder.name.lower() == "benchmark"]
    return Locator(above[0] if above else file.parent).locate(f"Image/{GROUP_OF[task]}/{task}")


def _source(record: GoldRecord) -> str | None:
    """`data` alone names a video only if it is a file's name, and not a whole collection's."""
    if record.video_name:
        return f"{record.data or ''}/{record.video_name}"
    return record.data if PurePosixPath(record.data or "").suffix[1:2].isalpha() else None
