"""Sends one blob to the registry, and goes on from wherever an earlier try stopped."""

import hashlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial

from proactiveval.client.connection import Connection, Refused, Unreachable
from proactiveval.errors import PlatformFault
from proactiveval.settings import Settings

REQUEST_BYTES = 32 << 20
RESTARTS = 3

Piece = tuple[bytes, int]
"""Bytes to send, and how many bytes of their source are done with them."""


class _StartAgain(Exception):
    """The registry has lost the upload, or holds other bytes than ours."""


@dataclass
class BlobSender:
    connection: Connection
    repository: str
    sent: int = 0
    """Bytes of content that have gone out, repeats included."""

    def send(
        self, key: str, pieces: Callable[[], Iterable[Piece]], advanced: Callable[[int], None]
    ) -> tuple[str, int]:
        """Returns the digest and size. `pieces` gives the same bytes for a `key` every time."""
        name = hashlib.sha256(f"{self.connection.url} {self.repository} {key}".encode()).hexdigest()
        note = Settings().folder("client") / f"{name}.upload"
        for _ in range(RESTARTS):
            location = note.read_text("utf-8") if note.exists() else ""
            is_new = not location
            if is_new:
                started = self.connection.request("POST", f"/v2/{self.repository}/blobs/uploads/")
                note.write_text(location := started.headers["Location"], "utf-8")
            try:
                offset = 0 if is_new else self.connection.patiently(partial(self._offset, location))
                blob = self._send_to(location, offset, pieces(), advanced)
            except (Refused, _StartAgain) as error:
                if isinstance(error, Refused) and not _is_lost(error):
                    raise
                blob = None
            note.unlink(missing_ok=True)
            if blob:
                return blob
        raise PlatformFault(
            "The site keeps losing the upload. Check that no other `submit` of this image is "
            "running, and try again."
        )

    def _send_to(
        self, location: str, offset: int, pieces: Iterable[Piece], advanced: Callable[[int], None]
    ) -> tuple[str, int]:
        sha256, size = hashlib.sha256(), 0
        for batch in _batches(pieces):
            start = size
            for data, _ in batch:
                sha256.update(data)
                size += len(data)
            while offset < size:
                offset = self._patch(location, batch, start, offset, advanced)
            advanced(batch[-1][1])
            batch.clear()
        digest = f"sha256:{sha256.hexdigest()}"
        try:
            self.connection.request("PUT", location, params={"digest": digest})
        except Refused as error:
            # The first answer may have been lost, after the upload had ended well.
            if error.status != 404:
                raise
            self.connection.request("HEAD", f"/v2/{self.repository}/blobs/{digest}")
        return digest, size

    def _patch(
        self,
        location: str,
        batch: list[Piece],
        start: int,
        known: int,
        advanced: Callable[[int], None],
    ) -> int:
        """Sends what the registry lacks of a batch. Returns once its offset has moved on."""
        end = start + sum(len(data) for data, _ in batch)
        offset: int | None = known

        def body(skipped: int) -> Iterator[bytes]:
            for data, done in batch:
                if skipped < len(data):
                    yield data[skipped:]
                    self.sent += len(data) - skipped
                    advanced(done)
                skipped = max(skipped - len(data), 0)

        def attempt() -> int:
            nonlocal offset
            at, offset = self._offset(location) if offset is None else offset, None
            if at < start:
                raise _StartAgain
            if at != known:
                return at
            headers = {
                "Content-Type": "application/octet-stream",
                "Content-Length": str(end - at),
                "Content-Range": f"{at}-{end - 1}",
            }
            try:
                done = self.connection.once(
                    "PATCH", location, headers=headers, content=body(at - start)
                )
            except Refused as error:
                if error.status == 416:
                    raise Unreachable("An earlier request was still arriving") from error
                raise
            return int(done.headers["Upload-Offset"])

        return self.connection.patiently(attempt)

    def _offset(self, location: str) -> int:
        return int(self.connection.once("GET", location).headers["Upload-Offset"])


def _is_lost(error: Refused) -> bool:
    return error.status == 404 or error.code == "DIGEST_INVALID"


def _batches(pieces: Iterable[Piece]) -> Iterator[list[Piece]]:
    """A request's worth at a time: small enough for proxies, and to keep for another try.

    Every batch but the last has exactly REQUEST_BYTES, a multiple of the site's S3 part size, so
    that S3 can copy each part.
    """
    batch: list[Piece] = []
    size = 0
    for data, done in pieces:
        while len(data) > (free_bytes := REQUEST_BYTES - size):
            batch.append((data[:free_bytes], done))
            yield batch
            batch, size, data = [], 0, data[free_bytes:]
        batch.append((data, done))
        size += len(data)
    if batch:
        yield batch
