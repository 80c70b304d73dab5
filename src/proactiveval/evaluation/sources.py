"""Turns what a user names as a dataset into local files: a path, a zip or an hf:// URI.

The site's server never calls this module, so no request can make it download anything.
"""

import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from proactiveval.errors import InputError
from proactiveval.evaluation.task import Task
from proactiveval.evaluation.zipped import unpacked
from proactiveval.progress import Progress
from proactiveval.settings import Settings

if TYPE_CHECKING:
    from proactiveval.evaluation.hub import HubDataset

DatasetSource = str | os.PathLike[str]

_FOOTAGE_SUFFIXES = "mp4 m4v mov mkv webm avi ts png jpg jpeg webp bmp mp3 wav zip tar tar.*"
FOOTAGE_PATTERNS = [
    f"*.{suffix}" for suffix in f"{_FOOTAGE_SUFFIXES} {_FOOTAGE_SUFFIXES.upper()}".split()
]


def is_hub_uri(source: DatasetSource) -> bool:
    return isinstance(source, str) and source.startswith("hf://")


def parse_hub_uri(uri: str) -> "HubDataset":
    from proactiveval.evaluation.hub import HubDataset  # The Hub client is slow to import.

    return HubDataset(uri)


def fetch_dataset(source: DatasetSource, settings: Settings, progress: Progress) -> Path:
    """Return the directory or gold file of `source`, with all of its files."""
    path = parse_hub_uri(str(source)).download(progress) if is_hub_uri(source) else Path(source)
    return _unpack_if_zip(path, settings, progress, with_footage=True)


def fetch_task(
    source: DatasetSource,
    load: Callable[[Path], Task],
    settings: Settings,
    progress: Progress,
    *,
    with_footage: bool,
) -> Task:
    """Call `load` on the local files of `source`, fetching no footage that the task does not use.

    Without `with_footage`, footage is fetched only if the judge has to see it.
    """

    def needs_footage(task: Task) -> bool:
        return with_footage or any(item.judge_sees_frames for item in task.items)

    hub = parse_hub_uri(str(source)) if is_hub_uri(source) else None
    if hub and not hub.is_archive:
        path = hub.download(progress, FOOTAGE_PATTERNS)
        if not needs_footage(task := load(path)):
            return task
        hub.download_directories(_list_footage_directories(task), progress)
        return load(path)
    path = hub.download(progress) if hub else Path(source)
    local_path = _unpack_if_zip(path, settings, progress, with_footage)
    task = load(local_path)
    if local_path != path and not with_footage and needs_footage(task):
        return load(_unpack_if_zip(path, settings, progress, with_footage=True))
    return task


def _unpack_if_zip(path: Path, settings: Settings, progress: Progress, with_footage: bool) -> Path:
    if not path.exists():
        raise InputError(f"There is no data set at {path}. Check the path.")
    if path.suffix.lower() != ".zip" or not path.is_file():
        return path
    skip_patterns = () if with_footage else FOOTAGE_PATTERNS
    return unpacked(path, settings.folder("unpacked"), progress, skip_patterns)


def _list_footage_directories(task: Task) -> set[Path]:
    """Return the closest existing directory above each item's footage, usually its subset's."""
    return {
        next(directory for directory in item.footage.path.parents if directory.is_dir())
        for item in task.items
    }
