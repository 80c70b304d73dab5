"""Finds subsets that the ProactivEval reader does not load, and that a score would leave out."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Any
from zipfile import BadZipFile, ZipFile

from proactiveval.benchmarks.base import Item
from proactiveval.benchmarks.files import read_records
from proactiveval.benchmarks.folders import VIDEO_ARCHIVE, VIDEO_DIRECTORY, find_files, is_clutter
from proactiveval.benchmarks.inputs import QUESTION_FILE
from proactiveval.benchmarks.proactiveval.dataset import GOLD_FILE
from proactiveval.errors import InputError

GOLD_FIELDS = {"question_id", "conversation", "answer"}
FRAME_SUFFIXES = (".png", ".jpg", ".jpeg", ".webp", ".bmp")


def find_unread_files(root: Path, items: Sequence[Item[Any]]) -> list[str]:
    """Describe what looks like a subset of the dataset in `root` and is not among `items`."""
    files = find_files(root, lambda name: not name.endswith(FRAME_SUFFIXES))
    loaded_ids = {item.id for item in items}
    loaded_directories = {f.parent for f in files if f.name.lower() in (GOLD_FILE, QUESTION_FILE)}
    footage_directories = {parent for item in items for parent in item.footage.path.parents}
    causes: dict[Path, str] = {}
    for file in files:
        suffix = file.suffix.lower()
        if suffix in (".json", ".jsonl") and file.parent not in loaded_directories:
            if _has_other_gold(file, loaded_ids):
                causes[file] = f"only gold named {GOLD_FILE} is read. Rename it"
        elif suffix == ".zip" and _has_unextracted_gold(file):
            causes[file] = f"its {GOLD_FILE} is not read from a nested zip. Extract it"
        elif not suffix and not file.exists():
            causes[file] = "this link is broken. Correct it"
    used_directories = loaded_directories | footage_directories | {file.parent for file in causes}
    for directory in set(_list_video_parents(root, files)) - used_directories:
        causes[directory] = f"it has videos but no {GOLD_FILE}. Add that file"
    return [
        f"{path.relative_to(root).as_posix()}: {cause}, or move it out of the dataset."
        for path, cause in sorted(causes.items())
    ]


def _has_other_gold(file: Path, loaded_ids: set[str]) -> bool:
    """A backup or a result file repeats ids that are loaded, and loses nothing."""
    with suppress(InputError):
        for _, record in read_records(file):
            if not isinstance(record, dict) or not record.keys() >= GOLD_FIELDS:
                return False
            if str(record["question_id"]).strip() not in loaded_ids:
                return True
    return False


def _has_unextracted_gold(file: Path) -> bool:
    with suppress(BadZipFile, OSError, NotImplementedError, UnicodeError), ZipFile(file) as archive:
        return any(
            path.name.lower() == GOLD_FILE
            and not any(map(is_clutter, path.parts))
            and not any(
                (directory / name).exists()
                for directory in (file.parent, file.with_suffix(""))
                for name in (path, PurePosixPath(*path.parts[1:] or path.parts))
            )
            for path in map(PurePosixPath, archive.namelist())
        )
    return False


def _list_video_parents(root: Path, files: list[Path]) -> Iterator[Path]:
    """Yield the directories that contain `videos/` or `videos.zip`."""
    yield from (file.parent for file in files if file.name == VIDEO_ARCHIVE)
    for directory in {file.parent for file in files}:
        parts = directory.relative_to(root).parts
        if VIDEO_DIRECTORY in parts:
            yield root.joinpath(*parts[: parts.index(VIDEO_DIRECTORY)])
