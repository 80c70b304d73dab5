"""Sorts an image's layers into those that the team holds, and new ones that wait to be sent."""

import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from tempfile import TemporaryFile
from typing import IO

import zstandard

from proactiveval.client.blob_upload import Piece
from proactiveval.client.connection import Connection
from proactiveval.client.sources import Archive
from proactiveval.images.archive import read_archive
from proactiveval.images.compression import Compression
from proactiveval.images.scan import Scan, Scanned
from proactiveval.images.tar import Entry
from proactiveval.images.views import HeldLayer, HeldLayers, TargetTrack
from proactiveval.progress import Progress
from proactiveval.settings import Settings
from proactiveval.storage.blobs import CHUNK, DIGEST

READING = "Reading the image (MB)"


@dataclass(frozen=True)
class NewLayer:
    blob: Scanned
    file: IO[bytes]
    offset: int

    @property
    def compression(self) -> Compression:
        """As it is sent."""
        is_plain = self.blob.compression == Compression.NONE
        return Compression.ZSTD if is_plain else self.blob.compression

    @property
    def key(self) -> str:
        """With the same key, `pieces` gives the same bytes, so an upload can resume."""
        return f"{self.blob.digest} {zstandard.ZSTD_VERSION}"

    def pieces(self) -> Iterator[Piece]:
        packer = zstandard.ZstdCompressor(
            level=1, threads=min(os.cpu_count() or 1, 4)
        ).compressobj()
        packs = self.compression != self.blob.compression
        self.file.seek(self.offset)
        for done in range(0, self.blob.size, CHUNK):
            data = self.file.read(min(CHUNK, self.blob.size - done))
            yield packer.compress(data) if packs else data, done + len(data)
        if packs:
            yield packer.flush(), self.blob.size


class Layers:
    """`held` and `new` are by diff id. The new ones can be read for as long as `files` is open."""

    def __init__(self, connection: Connection, target: TargetTrack, files: ExitStack) -> None:
        self.held: dict[str, HeldLayer] = {}
        self.new: dict[str, NewLayer] = {}
        self.limit = target.image_size
        self._asked: set[str] = set()
        self._connection = connection
        self._path = f"/tracks/{target.track}/layers"
        self._files = files

    def look_up(self, diff_ids: Iterable[str]) -> None:
        if unknown := set(diff_ids) - self._asked:
            answer = self._connection.api("POST", self._path, json={"diff_ids": sorted(unknown)})
            self.held |= HeldLayers.model_validate(answer).layers
            self._asked |= unknown

    def has(self, diff_ids: Iterable[str]) -> bool:
        return all(key in self.held or key in self.new for key in diff_ids)

    def read(self, archive: Archive, architecture: str, progress: Progress) -> bytes:
        """Checks the archive's image as the site will, and returns its config."""
        take = partial(self._take, archive.plain_file)
        return read_archive(_watched(archive, progress), take, architecture, self.limit).config

    def spool(self, chunks: Iterable[bytes]) -> Scanned:
        """For a layer that cannot be read a second time."""
        with ExitStack() as unless_new:
            # A file without a name vanishes with this process. /tmp is often too small.
            file = unless_new.enter_context(TemporaryFile(dir=Settings().folder("client")))
            scan = Scan(self.limit)
            for chunk in chunks:
                scan.feed(chunk)
                file.write(chunk)
            if self._add(NewLayer(blob := scan.result(), file, 0)):
                self._files.push(unless_new.pop_all())
        return blob

    def _take(self, plain_file: IO[bytes] | None, entry: Entry, chunks: Iterator[bytes]) -> Scanned:
        if known := self._held_by_name(entry):
            return known
        if plain_file is None:
            return self.spool(chunks)
        scan = Scan(self.limit)
        for chunk in chunks:
            scan.feed(chunk)
        self._add(NewLayer(blob := scan.result(), plain_file, entry.offset))
        return blob

    def _held_by_name(self, entry: Entry) -> Scanned | None:
        """Docker 25 and later name a layer by its digest, so one that is held needs no scan."""
        named = entry.name.removeprefix("blobs/").replace("/", ":")
        if not DIGEST.fullmatch(named):
            return None
        for diff_id, held in self.held.items():
            if held.digest == named:
                return Scanned(named, held.size, held.compression, diff_id, held.unpacked_size)
        self.look_up([named])
        if named in self.held:
            return Scanned(named, entry.size, Compression.NONE, named, entry.size)
        return None

    def _add(self, layer: NewLayer) -> bool:
        """Returns whether it is new."""
        diff_id = layer.blob.diff_id
        if diff_id is None:
            return False
        self.look_up([diff_id])
        return diff_id not in self.held and self.new.setdefault(diff_id, layer) is layer


def _watched(archive: Archive, progress: Progress) -> Iterator[bytes]:
    read = 0
    progress(READING, 0, archive.size)
    for chunk in archive.chunks:
        yield chunk
        read += len(chunk)
        progress(READING, min(read, archive.size or read), archive.size)
