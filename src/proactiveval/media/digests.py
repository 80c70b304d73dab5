"""Digests of footage, remembered for as long as its files stay untouched."""

import hashlib
import os
import stat
import time
from pathlib import Path

from proactiveval.errors import InputError
from proactiveval.media.folder import picture_files
from proactiveval.media.footage import Footage, Video
from proactiveval.media.git_lfs import reject_lfs_pointer

CLOCK_TICK = 0.02
"""Two writes this close together may leave a file with the same change time."""


def digest_of(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()


class Source:
    """The files of some footage, as they were when this was made."""

    def __init__(self, footage: Footage, notes: Path) -> None:
        self._footage = footage
        self._files = self._look()
        self._note = notes / digest_of(self._files)

    def remembered_digest(self) -> str | None:
        try:
            digest = self._note.read_text("utf-8")
        except FileNotFoundError:
            return None
        return digest if len(digest) == 64 else None  # Its writer may be at work, or killed.

    def read_digest(self) -> str:
        """A video's SHA-256, or a digest of a folder's pictures and their names."""
        age = time.time() - max((file[-1] for file in self._files), default=0) / 1e9
        if 0 <= age < CLOCK_TICK:
            time.sleep(CLOCK_TICK - age)
        digests = [(Path(path).name, _hash_file(Path(path))) for path, *_ in self._files]
        digest = digests[0][1] if isinstance(self._footage, Video) else digest_of(digests)
        self.check_unchanged()
        self._note.write_text(digest, "utf-8")
        return digest

    def check_unchanged(self) -> None:
        if self._look() != self._files:
            raise InputError("it changed while it was being read; wait until it is complete")

    def _look(self) -> list[tuple[str, int, int, int, int]]:
        if isinstance(self._footage, Video):
            return [_state(str(self._footage.path), self._footage.path.stat())]
        return [_state(file.path, file.stat()) for file in picture_files(self._footage.path)]


def _state(path: str, status: os.stat_result) -> tuple[str, int, int, int, int]:
    if not stat.S_ISREG(status.st_mode):
        raise InputError(f"{Path(path).name} is not an ordinary file")
    return path, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _hash_file(path: Path) -> str:
    with path.open("rb") as file:
        reject_lfs_pointer(file.peek(), path.name)
        return hashlib.file_digest(file, "sha256").hexdigest()
