"""Data sets that come as zip files."""

import shutil
import stat
import zlib
from collections.abc import Sequence
from fnmatch import fnmatchcase
from math import ceil
from pathlib import Path, PurePath, PurePosixPath
from typing import TypeVar
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from filelock import FileLock

from proactiveval.benchmarks.folders import is_clutter
from proactiveval.errors import InputError, TooLarge
from proactiveval.media.digests import digest_of
from proactiveval.media.git_lfs import reject_lfs_pointer
from proactiveval.progress import Progress, unwatched

MOST_FILES = 5_000_000
LONGEST_NAME = 255
LONGEST_PATH = 700
# Video and pictures do not pack at all, and gold packs about twentyfold.
LARGEST_GROWTH = 20
SMALL_UNPACKED_SIZE = 1024**3
CHUNK_BYTES = 1024**2

PathT = TypeVar("PathT", bound=PurePath)


def unpacked(
    archive: Path, cache: Path, progress: Progress = unwatched, skip_patterns: Sequence[str] = ()
) -> Path:
    """Return the contents of `archive`, which are unpacked into `cache` only once.

    The directory is named after the archive. A changed archive replaces its previous contents.
    """
    # Revisions in the Hugging Face cache are links to one file, and share its contents here.
    entry = cache / digest_of(archive.resolve(), *skip_patterns)
    status = archive.stat()
    directory = entry / f"{status.st_ino}-{status.st_size}-{status.st_ctime_ns}" / archive.stem
    if directory.exists():
        return directory
    stage = f"Unpacking {archive.absolute().parent.name[:20]}/{archive.name} (MB)"
    progress(stage, 0, 0)  # Another process may hold the lock for minutes.
    with FileLock(f"{entry}.lock"):
        if not directory.exists():
            partial = directory.parent / ".partial"
            # The same contents may be in use under the name of another link.
            for stale_directory in {*entry.glob("*"), partial} - {directory.parent}:
                shutil.rmtree(stale_directory, ignore_errors=True)
            try:
                unpack(archive, partial, progress, stage, skip_patterns)
                partial.rename(directory)
            finally:
                shutil.rmtree(partial, ignore_errors=True)
    return directory


def unpack(
    archive: Path,
    folder: Path,
    progress: Progress = unwatched,
    stage: str = "Unpacking (MB)",
    skip_patterns: Sequence[str] = (),
) -> None:
    """Unpack `archive` into `folder`, without clutter and without a single top directory.

    Members whose paths match one of the glob patterns `skip_patterns` are not written.
    """
    with archive.open("rb") as file:
        reject_lfs_pointer(file.peek(), "The zip file")
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with ZipFile(archive) as zipped:
            members = {
                path: member
                for path, member in _without_top_folder(_members(zipped)).items()
                if not any(fnmatchcase(str(path), pattern) for pattern in skip_patterns)
            }
            _check_size(archive, list(members.values()), folder)
            written_bytes, total_bytes = 0, sum(member.file_size for member in members.values())
            for path, member in members.items():
                target_path = join_member_path(folder, path)
                target_path.parent.mkdir(parents=True, exist_ok=True)
                with zipped.open(member) as source, target_path.open("wb") as target:
                    while chunk := source.read(CHUNK_BYTES):
                        written_bytes += target.write(chunk)
                        progress(stage, ceil(written_bytes / 1e6), ceil(total_bytes / 1e6))
    except (
        BadZipFile,
        zlib.error,
        EOFError,
        RuntimeError,
        FileExistsError,
        NotADirectoryError,
        IsADirectoryError,
        UnicodeError,
    ) as error:
        raise InputError(
            f"The zip file cannot be unpacked ({error}). Download it again, or zip the directory "
            "again with no password."
        ) from error


def join_member_path(directory: PathT, member_path: PurePosixPath) -> PathT:
    """Return `member_path` below `directory`. On Windows, a drive letter would replace it."""
    if any(type(directory)(part).drive for part in member_path.parts):
        raise InputError(
            f"{str(member_path)!r:.100} in the zip file has a drive letter, which leads outside "
            "it. Zip the files with relative paths."
        )
    return directory.joinpath(*member_path.parts)


def _members(zipped: ZipFile) -> dict[PurePosixPath, ZipInfo]:
    members = {}
    for member in zipped.infolist():
        # zipfile would unpack bzip2 and LZMA with no bound on memory.
        if member.compress_type not in (ZIP_STORED, ZIP_DEFLATED):
            raise BadZipFile("it is packed by another method than Deflate")
        if not 0 <= member.header_offset <= zipped.start_dir:
            raise BadZipFile("a file's place lies outside it")
        path = PurePosixPath(_name(member).replace("\\", "/"))
        if path.is_absolute() or ".." in path.parts or stat.S_ISLNK(member.external_attr >> 16):
            raise InputError(
                f"{str(path)!r:.100} in the zip file is a link or leads outside it. "
                "Zip the files themselves."
            )
        if (
            any(len(part.encode()) > LONGEST_NAME for part in path.parts)
            or len(str(path)) > LONGEST_PATH
        ):
            raise InputError(f"{str(path)!r:.100} in the zip file is too long a name. Shorten it.")
        if not member.filename.endswith(("/", "\\")) and not any(map(is_clutter, path.parts)):
            members[path] = member
    return members


def _name(member: ZipInfo) -> str:
    """macOS and Info-ZIP write UTF-8 names without the flag that says so."""
    flagged = member.flag_bits & 0x800
    return member.filename if flagged else member.filename.encode("cp437").decode(errors="replace")


def _check_size(archive: Path, members: list[ZipInfo], folder: Path) -> None:
    size = sum(member.file_size for member in members)
    if len(members) > MOST_FILES:
        raise TooLarge(f"The zip file holds over {MOST_FILES:,} files. Split the data set.")
    if size > max(SMALL_UNPACKED_SIZE, LARGEST_GROWTH * archive.stat().st_size):
        raise TooLarge(
            f"The zip file unpacks to over {LARGEST_GROWTH} times its size, which video never does."
        )
    if size > shutil.disk_usage(folder).free:
        raise TooLarge(
            f"Unpacking needs {size / 1e9:.1f} GB, more than is free. Free some space, or set "
            "PROACTIVEVAL_HOME to a directory on a larger disk."
        )


def _without_top_folder(members: dict[PurePosixPath, ZipInfo]) -> dict[PurePosixPath, ZipInfo]:
    tops = {path.parts[0] if len(path.parts) > 1 else None for path in members}
    if len(tops) != 1 or None in tops:
        return members
    return {PurePosixPath(*path.parts[1:]): member for path, member in members.items()}
