"""What the argument of `submit` names: an image in Docker, an archive or a prediction file."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from proactiveval.errors import InputError
from proactiveval.images.compression import Compression, Damaged, compression_of
from proactiveval.storage.blobs import chunks_of

ARCHIVE_SUFFIXES = {".tar", ".tgz", ".tzst"}
FILE_SUFFIXES = ARCHIVE_SUFFIXES | {".gz", ".zst", ".jsonl", ".json", ".csv", ".xlsx", ".zip"}
STANDARD_INPUT = "-"


@dataclass(frozen=True)
class Archive:
    chunks: Iterator[bytes]
    size: int = 0
    """Roughly, for showing progress, or 0 if it is not known."""
    plain_file: BinaryIO | None = None
    """The archive itself, if its layers can be read from it again in place."""


def is_predictions(what: str) -> bool:
    path = Path(what)
    if not path.is_file():
        if path.suffix.lower() in FILE_SUFFIXES:
            raise InputError(f"There is no file {what}. Check its name and folder.")
        return False
    with path.open("rb") as file:
        start = file.read(512)
    if start[257:262] == b"ustar" or ARCHIVE_SUFFIXES & set(path.suffixes):
        return False
    if path.with_suffix("").suffix.lower() in (".json", ".jsonl"):
        return True  # Such as predictions.jsonl.gz, which is not a compressed image archive.
    try:
        return compression_of(start) == Compression.NONE
    except Damaged:  # A zip of predictions, or a file type that the site names in its error.
        return True


def is_archive(what: str) -> bool:
    """Of what is not a prediction file. Anything else names an image in Docker."""
    return what == STANDARD_INPUT or Path(what).is_file()


@contextmanager
def open_archive(what: str) -> Iterator[Archive]:
    if what == STANDARD_INPUT:
        yield Archive(chunks_of(sys.stdin.buffer))
    else:
        with Path(what).open("rb") as file:
            size = Path(what).stat().st_size
            yield Archive(chunks_of(file), size, file if _is_plain(file) else None)


def _is_plain(file: BinaryIO) -> bool:
    start = file.read(512)
    file.seek(0)
    return start[257:262] == b"ustar" and compression_of(start) == Compression.NONE
