"""Learns all that we need to know of a blob in the one pass in which it arrives."""

import hashlib
from dataclasses import dataclass

from proactiveval.errors import InputError, TooLarge
from proactiveval.images.compression import MAGIC_LENGTH, Compression, Unpacker, compression_of
from proactiveval.images.formats import too_large
from proactiveval.images.tar import BLOCK, HARD_LINK, Entry, TarReader, leaves_root
from proactiveval.storage.blobs import CHUNK

MOST_FILES = 2_000_000


@dataclass(frozen=True)
class Scanned:
    digest: str
    size: int
    compression: Compression = Compression.NONE
    diff_id: str | None = None
    """The digest of its unpacked bytes, if it can serve as a layer."""
    unpacked_size: int = 0
    problem: str = ""
    """Why it cannot serve as a layer."""


class Scan:
    """Raises TooLarge as soon as the blob, packed or unpacked, is past `limit`."""

    def __init__(self, limit: int) -> None:
        self.size = 0
        self._limit = limit
        self._digest = hashlib.sha256()
        self._start = b""
        self._compression = Compression.NONE
        self._unpacker: Unpacker | None = None
        self._diff_id = hashlib.sha256()
        self._unpacked_size = 0
        self._unpacked_start = b""
        self._tar = TarReader(with_data=False)
        self._problem = ""

    def feed(self, chunk: bytes) -> None:
        self.size += len(chunk)
        self._check_size(self.size)
        self._digest.update(chunk)
        if self._problem:
            return
        try:
            if self._unpacker is None:
                chunk = self._start = self._start + chunk
                if len(chunk) < MAGIC_LENGTH:
                    return
                self._compression, self._start = compression_of(chunk), b""
                self._unpacker = Unpacker(self._compression, self._inspect)
            self._unpacker.feed(chunk)
        except TooLarge:
            raise
        except InputError as error:
            # Not every blob is meant as a layer, so only a manifest can make this an error.
            self._problem = str(error)

    def memory(self) -> int:
        return self._unpacker.memory() if self._unpacker else CHUNK

    def result(self) -> Scanned:
        digest = f"sha256:{self._digest.hexdigest()}"
        is_cut = self._start or self._tar.is_cut or (self._unpacker and self._unpacker.is_cut)
        if self._problem or is_cut:
            return Scanned(digest, self.size, problem=self._problem or "it is cut short")
        is_plain = self._compression == Compression.NONE
        diff_id = digest if is_plain else f"sha256:{self._diff_id.hexdigest()}"
        return Scanned(digest, self.size, self._compression, diff_id, self._unpacked_size)

    def _inspect(self, data: bytes) -> None:
        self._unpacked_size += len(data)
        self._check_size(self._unpacked_size)
        if self._compression != Compression.NONE:
            self._diff_id.update(data)
        if len(self._unpacked_start) < BLOCK:
            self._unpacked_start += data[:BLOCK]
            # An engine would unpack it once more, to bytes that nobody has checked.
            if compression_of(self._unpacked_start) != Compression.NONE:
                raise InputError("it is compressed twice")
        for entry in self._tar.feed(data):
            assert isinstance(entry, Entry)
            for path in (entry.name, entry.link if entry.kind == HARD_LINK else ""):
                if ".." in path and leaves_root(path):
                    raise InputError(f"its path {path[:200]!r} leaves the image")
        if self._tar.entries > MOST_FILES:
            raise TooLarge(
                f"A layer holds more than {MOST_FILES:,} files. Leave data sets and caches out "
                "of the image."
            )

    def _check_size(self, size: int) -> None:
        if size > self._limit:
            raise too_large(self._limit)
