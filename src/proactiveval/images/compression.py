"""gzip and zstd, undone a bounded piece at a time."""

from collections.abc import Callable, Iterable, Iterator
from enum import StrEnum
from io import BufferedReader, RawIOBase
from itertools import chain
from typing import Any

import zstandard
from isal import igzip, isal_zlib

from proactiveval.errors import InputError
from proactiveval.storage.blobs import CHUNK, chunks_of

MAGIC_LENGTH = 6
ARCHIVE_WINDOW = 128 << 20
LAYER_WINDOW = 32 << 20
_GZIP_FORMAT = 31
_ERRORS: Any = (EOFError, igzip.BadGzipFile, isal_zlib.error, zstandard.ZstdError)


class Compression(StrEnum):
    NONE = "none"
    GZIP = "gzip"
    ZSTD = "zstd"


class Damaged(InputError):
    """Compressed data cannot be read."""


def compression_of(start: bytes) -> Compression:
    if start.startswith(b"\x1f\x8b\x08"):
        return Compression.GZIP
    if start.startswith(b"\x28\xb5\x2f\xfd") or _is_skippable_frame(start):
        return Compression.ZSTD
    for magic, name in ((b"BZh", "bzip2"), (b"\xfd7zXZ\0", "xz"), (b"PK\3\4", "zip")):
        if start.startswith(magic):
            raise Damaged(f"it is compressed with {name}, and only gzip and zstd are read")
    return Compression.NONE


def unpacked(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """For a reader that can wait for more. Checks the trailer once it is read to its end."""
    chunks = iter(chunks)
    start = b""
    while len(start) < MAGIC_LENGTH and (more := next(chunks, None)) is not None:
        start += more
    chunks = chain([start], chunks)
    try:
        match compression_of(start):
            case Compression.NONE:
                yield from chunks
            case Compression.GZIP:
                yield from chunks_of(igzip.open(BufferedReader(_Stream(chunks))))
            case Compression.ZSTD:
                zstd = zstandard.ZstdDecompressor(max_window_size=ARCHIVE_WINDOW)
                reader = zstd.stream_reader(_Stream(chunks), read_across_frames=True)
                yield from chunks_of(reader)
    except _ERRORS as error:
        raise Damaged(f"its compressed data is cut short or damaged ({error})") from error


class Unpacker:
    """For bytes that come in several requests: hands `sink` what each chunk unpacks to."""

    def __init__(self, compression: Compression, sink: Callable[[bytes], None]) -> None:
        self._compression = compression
        self._sink = sink
        self._gzip = isal_zlib.decompressobj(_GZIP_FORMAT)
        if compression == Compression.ZSTD:
            zstd = zstandard.ZstdDecompressor(max_window_size=LAYER_WINDOW)
            self._zstd = zstd.stream_writer(_Sink(sink), write_size=CHUNK)
        self._frames = _ZstdFrames()

    def memory(self) -> int:
        """The bytes that it holds between chunks, roughly."""
        return CHUNK + (self._zstd.memory_size() if self._compression == Compression.ZSTD else 0)

    @property
    def is_cut(self) -> bool:
        """Whether the data so far stops inside a gzip member or a zstd frame."""
        return not self._gzip.eof if self._compression == Compression.GZIP else self._frames.is_cut

    def feed(self, chunk: bytes) -> None:
        try:
            match self._compression:
                case Compression.NONE:
                    self._sink(chunk)
                case Compression.GZIP:
                    self._inflate(chunk)
                case Compression.ZSTD:
                    self._zstd.write(chunk)
                    self._frames.feed(chunk)
        except _ERRORS as error:
            raise Damaged(f"its compressed data is damaged ({error})") from error

    def _inflate(self, chunk: bytes) -> None:
        more = False
        while chunk or (more and not self._gzip.eof):
            if self._gzip.eof:
                self._gzip = isal_zlib.decompressobj(_GZIP_FORMAT)
            piece = self._gzip.decompress(chunk, 2 * CHUNK)
            self._sink(piece)
            more = len(piece) == 2 * CHUNK
            chunk = self._gzip.unused_data if self._gzip.eof else self._gzip.unconsumed_tail


class _ZstdFrames:
    """Steps from header to header (RFC 8878), as the decompressor does not tell where it is."""

    def __init__(self) -> None:
        self._unread = b""
        self._to_skip = 0
        self._in_frame = False
        self._checksum_size = 0

    @property
    def is_cut(self) -> bool:
        return bool(self._in_frame or self._to_skip or self._unread)

    def feed(self, chunk: bytes) -> None:
        data, at = self._unread + chunk, self._to_skip
        while at + (size := 3 if self._in_frame else 8) <= len(data):
            at += self._length(data[at : at + size])
        self._unread, self._to_skip = data[at:], max(at - len(data), 0)

    def _length(self, header: bytes) -> int:
        if self._in_frame:
            block = int.from_bytes(header, "little")
            is_last, is_one_byte_repeated = block & 1, block >> 1 & 3 == 1
            self._in_frame = not is_last
            return 3 + (1 if is_one_byte_repeated else block >> 3) + is_last * self._checksum_size
        if _is_skippable_frame(header):
            return 8 + int.from_bytes(header[4:], "little")
        self._in_frame, self._checksum_size = True, 4 if header[4] & 0b100 else 0
        return zstandard.frame_header_size(header)


def _is_skippable_frame(start: bytes) -> bool:
    return start[1:4] == b"\x2a\x4d\x18" and start[0] >> 4 == 5


class _Sink:
    def __init__(self, sink: Callable[[bytes], None]) -> None:
        self._sink = sink

    def write(self, data: bytes) -> int:
        self._sink(data)
        return len(data)


class _Stream(RawIOBase):
    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks = filter(None, chunks)
        self._left = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        left = self._left or memoryview(next(self._chunks, b""))
        size = min(len(buffer), len(left))
        buffer[:size], self._left = left[:size], left[size:]
        return size
