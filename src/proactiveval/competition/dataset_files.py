"""A data set's files: which ones count, and what they may be called."""

import os
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import TypeVar

from proactiveval.benchmarks.folders import VIDEO_ARCHIVE, VIDEO_DIRECTORY, find_files
from proactiveval.competition.dataset_check import DatasetFolder
from proactiveval.errors import InputError, TooLarge
from proactiveval.evaluation.video_archives import unpack_videos
from proactiveval.evaluation.zipped import unpack
from proactiveval.progress import Progress, unwatched
from proactiveval.storage.blobs import digest_of_file

MAX_FILES = 500_000
MAX_BYTES = 500 * 1024**3
MAX_DEPTH = 16
FILES_AT_ONCE = 8
FILES_PER_BATCH = 1000
T = TypeVar("T")
R = TypeVar("R")


def list_files(folder: Path) -> dict[str, Path]:
    """Each file by its path within the data set, less clutter and any lone top folders."""
    found = [path for path in find_files(folder, lambda _: True) if path.is_file()]
    if not found:
        raise InputError("The data set holds no files.")
    check_amount(len(found), sum(path.stat().st_size for path in found))
    top = os.path.commonpath({path.parent for path in found})
    return {path.relative_to(top).as_posix(): path for path in found}


def list_dataset_files(
    data: DatasetFolder, cache_directory: Path, progress: Progress = unwatched
) -> dict[str, Path]:
    """Like `list_files`, but list each `videos.zip` as the directory `videos/` that it contains.

    The zipped and the unzipped layout therefore have one version. If the gold needs no archive,
    because its videos were extracted beside it, archives are ordinary files.
    """
    files = list_files(data.path)
    archive_names = [name for name in files if PurePosixPath(name).name == VIDEO_ARCHIVE]
    if not archive_names or _has_all_footage(data):
        return files
    for archive_name in archive_names:
        directory = unpack_videos(files.pop(archive_name), cache_directory, progress)
        prefix = PurePosixPath(archive_name).with_name(VIDEO_DIRECTORY)
        for path in find_files(directory, lambda _: True):
            files.setdefault(f"{prefix}/{path.relative_to(directory).as_posix()}", path)
        check_amount(len(files), sum(path.stat().st_size for path in files.values()))
    return files


def _has_all_footage(data: DatasetFolder) -> bool:
    try:
        return all(os.path.lexists(item.footage.path) for item in data.whole().items)
    except InputError:  # `check_dataset` reports it, together with the problems of the videos.
        return False


def digests_of(files: Mapping[str, Path], progress: Progress = unwatched) -> dict[str, str]:
    digests = for_each_file(digest_of_file, list(files.values()), "Reading files", progress)
    return dict(zip(files, digests, strict=True))


def for_each_file(
    work: Callable[[T], R], files: Sequence[T], stage: str, progress: Progress
) -> list[R]:
    """Several at once, in batches: a future for every frame would take gigabytes."""
    results: list[R] = []
    with ThreadPoolExecutor(FILES_AT_ONCE) as pool:
        for start in range(0, len(files), FILES_PER_BATCH):
            for result in pool.map(work, files[start : start + FILES_PER_BATCH]):
                results.append(result)
                progress(stage, len(results), len(files))
    return results


def check_amount(count: int, size: int) -> None:
    if count > MAX_FILES:
        raise TooLarge(f"A data set may have {MAX_FILES:,} files. Send videos in place of frames.")
    if size > MAX_BYTES:
        raise TooLarge(f"A data set may hold {MAX_BYTES >> 30} GiB. Leave out what is not played.")


def check_paths(paths: Collection[str]) -> None:
    """Refuses any path that could not be made, exactly so, inside a folder."""
    problems = [f"{path[:200]!r} {fault}" for path in paths if (fault := _path_fault(path))]
    if not problems:
        folders = {path.rpartition("/")[0] for path in paths}
        folders |= {str(above) for folder in folders for above in PurePosixPath(folder).parents}
        problems = [f"{path!r} is both a file and a folder" for path in paths if path in folders]
    if problems:
        raise InputError("Some files cannot be part of a data set. Rename them:", problems)


def _path_fault(path: str) -> str | None:
    parts = path.split("/")
    if {"", ".", ".."} & set(parts):
        return "does not lie inside the data set"
    if len(parts) > MAX_DEPTH:
        return f"lies more than {MAX_DEPTH} folders deep"
    if any(character < " " or "\ud800" <= character <= "\udfff" for character in path):
        return "has a character that no name may hold"
    if len(path.encode()) > 2000 or any(len(part.encode()) > 255 for part in parts):
        return "has too long a name"
    return None


@contextmanager
def as_folder(path: Path, scratch: Path, progress: Progress = unwatched) -> Iterator[Path]:
    """A data set's folder, or its zip unpacked under `scratch` until the block ends."""
    if path.is_dir():
        yield path
        return
    with TemporaryDirectory(dir=scratch) as folder:
        unpack(path, Path(folder), progress)
        yield Path(folder)
