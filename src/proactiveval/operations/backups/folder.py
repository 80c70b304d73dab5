"""The layout of a backup folder.

TIME.snapshot.gz    JSON lines: a header, batches of rows, the digests, an end
blobs/AREA/sha256/  each blob once, however many snapshots name it
"""

import gzip
import os
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic_core import from_json, to_json

from proactiveval.competition.dataset_files import for_each_file
from proactiveval.competition.site import Area
from proactiveval.errors import InputError
from proactiveval.progress import Progress
from proactiveval.storage.blobs import BlobStore, appearing_whole, hex_of
from proactiveval.storage.blobs_disk import DiskStore

SUFFIX = ".snapshot.gz"

Line = dict[str, Any]
Blob = tuple[Area, str]


@dataclass
class Summary:
    snapshot: str
    rows: int = 0
    blobs: int = 0
    copied_bytes: int = 0
    lost: list[str] = field(default_factory=list)
    """Blobs that the site had already lost or damaged, and those that a restore skipped."""


def blobs_in(folder: Path, area: Area) -> BlobStore:
    return DiskStore(folder / "blobs" / area)


def copy_of(folder: Path, area: Area, digest: str) -> Path:
    return folder / "blobs" / area / "sha256" / hex_of(digest)


def find_snapshot(path: Path) -> Path:
    """That file, or the newest in that folder."""
    found = path if path.is_file() else max(path.glob(f"*{SUFFIX}"), default=None)
    if found is None:
        raise InputError(f"{path} holds no backup. Name the folder that `backup` wrote to.")
    return found


@contextmanager
def writing_snapshot(path: Path) -> Iterator[Callable[[Line], object]]:
    with appearing_whole(path) as unfinished, unfinished.open("wb") as file:
        unfinished.chmod(0o600)
        with gzip.open(file, "wb", compresslevel=1) as lines:
            yield lambda line: lines.write(to_json(line) + b"\n")
        file.flush()
        os.fsync(file.fileno())


def read_snapshot(path: Path) -> Iterator[Line]:
    """Damage shows at the latest when the last line has been taken."""
    try:
        with gzip.open(path) as lines:
            line: Any = None
            for line in map(from_json, lines):
                if not isinstance(line, dict):
                    break
                yield line
            if line != {"end": True}:
                raise ValueError("it has no end")
    except (gzip.BadGzipFile, zlib.error, EOFError, ValueError) as error:
        raise InputError(
            f"{path} is damaged or is no snapshot ({error}). Name an earlier *{SUFFIX} file."
        ) from None


def copy_each(
    copy: Callable[[Area, str], int | None], blobs: list[Blob], progress: Progress
) -> dict[Blob, int | None]:
    """What `copy` gave for each: the bytes that it copied, or None if it could not."""
    sizes = for_each_file(lambda blob: copy(*blob), blobs, "Copying blobs", progress)
    return dict(zip(blobs, sizes, strict=True))
