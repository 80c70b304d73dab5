"""Prepared frames, and the pack file that holds them: pictures, an index, and a footer."""

import hashlib
import os
import struct
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO, Literal, NamedTuple

from filelock import FileLock

from proactiveval.errors import PlatformFault, Stopped
from proactiveval.media.eviction import Claim

Format = Literal["jpeg", "png"]
BLANK = bytes(16)
"""The fingerprint of a picture that shows nothing."""

_ENTRY = struct.Struct("<dQI?16s")  # time, offset, size, is a PNG, fingerprint
_FINGERPRINT = struct.Struct("16s")
_FOOTER = struct.Struct("<32sdII8s")  # source digest, duration, entries, keyframes, mark
_MARK = b"PEFRAME1"


@dataclass(frozen=True, slots=True)
class Frame:
    data: bytes
    format: Format


class Stored(NamedTuple):
    """Where a picture lies in its pack. Several times may show one picture."""

    offset: int
    size: int
    is_png: bool
    fingerprint: bytes


class FrameReader:
    def __init__(self, file: BinaryIO, entries: bytes) -> None:
        self._file = file
        self._entries = entries
        self._lock = threading.Lock()

    def read(self, index: int) -> Frame:
        entry = Stored(*_ENTRY.unpack_from(self._entries, index * _ENTRY.size)[1:])
        with self._lock:  # Windows has no `os.pread`.
            self._file.seek(entry.offset)
            data = self._file.read(entry.size)
        return Frame(data, "png" if entry.is_png else "jpeg")


@dataclass(frozen=True, slots=True)
class Frames:
    """The frames of one piece of footage under one sampling. Holds no picture."""

    path: Path
    source_digest: str
    duration: float
    times: Sequence[float] = field(repr=False, compare=False)
    claim: Claim | None = field(default=None, repr=False, compare=False)
    """Keeps the pack from being evicted."""

    @property
    def key(self) -> str:
        """A digest of the source's bytes and the settings."""
        return self.path.stem

    def __len__(self) -> int:
        return len(self.times)

    def fingerprints(self) -> list[bytes]:
        """One for each frame that is not blank; equal only for frames with equal pixels.

        A video's other keyframes follow, since two cuts of it may be sampled out of step.
        """
        with self._file() as file:
            index = _read_index(file)
        shown = [row[-1] for row in _ENTRY.iter_unpack(index.entries)]
        keyframes = {digest for (digest,) in _FINGERPRINT.iter_unpack(index.keyframes)}
        return [digest for digest in shown + sorted(keyframes - {*shown}) if digest != BLANK]

    @contextmanager
    def open(self) -> Iterator[FrameReader]:
        with self._file() as file:
            yield FrameReader(file, _read_index(file).entries)

    def _file(self) -> BinaryIO:
        try:
            return self.path.open("rb")
        except OSError as error:
            raise PlatformFault(
                f"Cannot read the prepared frames {self.path} ({error.strerror}). "
                "Run again to prepare them afresh."
            ) from error


class _Index(NamedTuple):
    source_digest: str
    duration: float
    entries: bytes
    keyframes: bytes


def _read_index(file: BinaryIO) -> _Index:
    end = file.seek(-_FOOTER.size, os.SEEK_END)
    digest, duration, entries, keyframes, mark = _FOOTER.unpack(file.read())
    if mark != _MARK:
        raise OSError(f"{file.name} is not a whole pack of frames")
    sizes = entries * _ENTRY.size, keyframes * _FINGERPRINT.size
    file.seek(end - sum(sizes))
    return _Index(digest.hex(), duration, *map(file.read, sizes))


def fingerprint_of(content: bytes) -> bytes:
    return hashlib.sha256(content).digest()[: len(BLANK)]


def load_pack(path: Path) -> Frames | None:
    """The frames at `path`, or None if no whole pack lies there."""
    try:
        with path.open("rb") as file:
            index = _read_index(file)
    except OSError:
        return None
    times = tuple(row[0] for row in _ENTRY.iter_unpack(index.entries))
    return Frames(path, index.source_digest, index.duration, times)


class PackWriter:
    """Takes pictures from any thread, in any order."""

    def __init__(self, file: BinaryIO, stop: threading.Event | None) -> None:
        self._file = file
        self._stop = stop
        self._lock = threading.Lock()

    def add(self, frame: Frame, fingerprint: bytes) -> Stored:
        if self._stop and self._stop.is_set():
            raise Stopped("Preparing frames was stopped.")
        with self._lock:
            offset = self._file.tell()
            self._file.write(frame.data)
        return Stored(offset, len(frame.data), frame.format == "png", fingerprint)

    def clear(self) -> None:
        self._file.seek(0)
        self._file.truncate()


class Shown(NamedTuple):
    """What a pack's index will say."""

    times: Sequence[float]
    pictures: Sequence[Stored]
    duration: float
    keyframes: Sequence[bytes] = ()
    """Fingerprints of a video's keyframes, shown or not."""
    damage: str = ""
    """Describes the damage that was concealed. It is not stored in the pack."""


def write_pack(
    path: Path,
    source_digest: str,
    fill: Callable[[PackWriter], Shown],
    stop: threading.Event | None = None,
) -> Frames:
    """The pack at `path`, made by `fill` unless it is there already. It appears whole or never."""
    part = path.with_suffix(".part")  # One name, so that a killed writer's remains are reused.
    with FileLock(path.with_suffix(".lock")):
        if frames := load_pack(path):
            return frames
        try:
            with part.open("wb") as file:
                times, pictures, duration, keyframes, _ = fill(PackWriter(file, stop))
                for time, picture in zip(times, pictures, strict=True):
                    file.write(_ENTRY.pack(time, *picture))
                file.writelines(keyframes)
                digest = bytes.fromhex(source_digest)
                file.write(_FOOTER.pack(digest, duration, len(times), len(keyframes), _MARK))
                file.flush()
                os.fsync(file.fileno())
            part.replace(path)
        finally:
            part.unlink(missing_ok=True)
    return Frames(path, source_digest, duration, tuple(times))
