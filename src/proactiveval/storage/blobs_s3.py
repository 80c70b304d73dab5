"""Blobs in an S3 bucket. Credentials and the endpoint come from the usual AWS_ variables.

A partial blob is a marker and a row of pieces, each named by its offset and written only if that
name is free. Committing joins them in a multipart upload whose parts have equal sizes, as
Cloudflare R2 requires. No piece crosses a multiple of PART_BYTES, so most parts are exactly one
piece, which the server copies.
"""

import re
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from datetime import datetime
from functools import cached_property
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO, Any, BinaryIO
from uuid import uuid4

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError
from urllib3.exceptions import HTTPError

from proactiveval.errors import InputError, PlatformFault
from proactiveval.storage.blobs import (
    CHUNK,
    MissingBlob,
    NoSuchPartial,
    WrongOffset,
    appearing_whole,
    chunks_of,
    digest_of,
    hex_of,
    put_through_partial,
)
from proactiveval.storage.multipart import MIN_PART_BYTES, PART_BYTES, PieceSlice, plan_parts

COPIES_AT_ONCE = 4
MARKER = "started"

Listed = dict[str, Any]


class _Bucket:
    def __init__(self, name: str) -> None:
        self.name = name
        config = Config(
            retries={"mode": "standard"},
            max_pool_connections=64,
            read_timeout=300,
            # Several S3-compatible servers reject the CRC trailers that boto3 sends by default.
            # Without them, the request signature covers the SHA-256 of the body.
            request_checksum_calculation="when_required",
            response_checksum_validation="when_required",
        )
        with self.faults():
            self._client = boto3.Session().client("s3", config=config)

    def call(self, operation: str, missing: Exception | None = None, **arguments: Any) -> Any:
        with self.faults(missing):
            return getattr(self._client, operation)(Bucket=self.name, **arguments)

    def listing(self, prefix: str) -> Iterator[Listed]:
        with self.faults():
            pages = self._client.get_paginator("list_objects_v2")
            for page in pages.paginate(Bucket=self.name, Prefix=prefix):
                yield from page.get("Contents", [])

    @contextmanager
    def open(self, key: str, offset: int, missing: Exception, **more: Any) -> Iterator[Any]:
        if offset:
            more["Range"] = f"bytes={offset}-"
        body = self.call("get_object", missing, Key=key, **more)["Body"]
        with self.faults(missing), closing(body):
            yield body

    @contextmanager
    def faults(self, missing: Exception | None = None) -> Iterator[None]:
        try:
            yield
        except (ClientError, BotoCoreError, HTTPError) as error:
            code = error.response["Error"].get("Code") if isinstance(error, ClientError) else None
            if missing and code in ("NoSuchKey", "404"):
                raise missing from None
            if code in ("PreconditionFailed", "ConditionalRequestConflict"):
                raise WrongOffset from None
            raise PlatformFault(
                f"The S3 bucket '{self.name}' failed: {error}. Check PROACTIVEVAL_BLOB_URL, "
                "AWS_ENDPOINT_URL and the AWS credentials."
            ) from error


class S3Store:
    def __init__(self, url: str, area: str) -> None:
        address = re.fullmatch(r"s3://([^/]+)/?(.*?)/?", url.strip())
        if address is None:
            raise InputError("PROACTIVEVAL_BLOB_URL must look like s3://BUCKET/PREFIX.")
        self._bucket = _Bucket(address[1])
        root = f"{address[2]}/{area}".lstrip("/")
        self._blobs, self._partials = f"{root}/sha256/", f"{root}/partial/"
        self._probe = f"{root}/conditional-write-probe"

    def put_file(self, path: Path) -> str:
        with path.open("rb") as file:
            if path.stat().st_size <= PART_BYTES:
                return self.put_bytes(file.read())
            return self.put_chunks(chunks_of(file))

    def put_bytes(self, data: bytes) -> str:
        self._bucket.call("put_object", Key=self._key(digest := digest_of(data)), Body=data)
        return digest

    def put_chunks(self, chunks: Iterable[bytes]) -> str:
        return put_through_partial(self, chunks)

    @contextmanager
    def open(self, digest: str, offset: int = 0) -> Iterator[BinaryIO]:
        with self._bucket.open(self._key(digest), offset, MissingBlob(digest)) as body:
            yield body

    def read(self, digest: str) -> bytes:
        with self.open(digest) as stream:
            return stream.read()

    def fetch(self, digest: str, path: Path) -> None:
        with appearing_whole(path) as new, self.open(digest) as stream, new.open("wb") as file:
            file.writelines(chunks_of(stream))

    def exists(self, digest: str) -> bool:
        try:
            self.size(digest)
        except MissingBlob:
            return False
        return True

    def size(self, digest: str) -> int:
        found = self._bucket.call("head_object", MissingBlob(digest), Key=self._key(digest))
        return int(found["ContentLength"])

    def delete(self, digest: str) -> None:
        self._bucket.call("delete_object", Key=self._key(digest))

    def digests(self) -> Iterator[str]:
        for listed in self._bucket.listing(self._blobs):
            yield f"sha256:{listed['Key'].removeprefix(self._blobs)}"

    def start_partial(self) -> str:
        if not self._refuses_overwrites:
            raise PlatformFault(
                "This S3 server ignores If-None-Match on writes, which uploads rely on. "
                "Update it, or use a server that supports conditional writes."
            )
        name = uuid4().hex
        self._bucket.call("put_object", Key=f"{self._partials}{name}/{MARKER}", Body=b"")
        return name

    def partial(self, name: str) -> "S3Partial":
        if not name.isalnum():
            raise ValueError(f"Not a name: {name!r}")
        return S3Partial(self._bucket, f"{self._partials}{name}/", self._blobs)

    def partials(self) -> dict[str, datetime]:
        listing = sorted(self._bucket.listing(self._partials), key=lambda x: x["LastModified"])
        return {listed["Key"].split("/")[-2]: listed["LastModified"] for listed in listing}

    @cached_property
    def _refuses_overwrites(self) -> bool:
        try:
            for _ in range(2):
                self._bucket.call("put_object", Key=self._probe, Body=b"", IfNoneMatch="*")
        except WrongOffset:
            return True
        return False

    def _key(self, digest: str) -> str:
        return self._blobs + hex_of(digest)


class S3Partial:
    def __init__(self, bucket: _Bucket, prefix: str, blobs: str) -> None:
        self._bucket = bucket
        self._prefix = prefix
        self._blobs = blobs

    def size(self) -> int:
        return sum(piece["Size"] for piece in self._pieces())

    def append(self, offset: int, chunks: Iterable[bytes]) -> None:
        if offset != self.size():
            raise WrongOffset
        with SpooledTemporaryFile(CHUNK) as piece:
            for chunk in chunks:
                remaining = memoryview(chunk)
                while len(remaining) >= (free := PART_BYTES - offset % PART_BYTES - piece.tell()):
                    piece.write(remaining[:free])
                    offset += self._put(offset, piece)
                    remaining = remaining[free:]
                piece.write(remaining)
            self._put(offset, piece)

    def chunks(self, offset: int = 0) -> Iterator[bytes]:
        return self._read(self._pieces(), offset)

    def commit(self, digest: str, size: int) -> None:
        pieces, key = self._pieces(), self._blobs + hex_of(digest)
        if size != sum(piece["Size"] for piece in pieces):
            raise WrongOffset
        if size < MIN_PART_BYTES:
            self._bucket.call("put_object", Key=key, Body=b"".join(self._read(pieces)))
        else:
            self._join(key, pieces)
        self.discard()

    def discard(self) -> None:
        self._bucket.call("delete_object", Key=self._prefix + MARKER)
        keys = [listed["Key"] for listed in self._bucket.listing(self._prefix)]
        with ThreadPoolExecutor(4 * COPIES_AT_ONCE) as pool:
            list(pool.map(lambda key: self._bucket.call("delete_object", Key=key), keys))

    def _pieces(self) -> list[Listed]:
        listing = list(self._bucket.listing(self._prefix))
        self._require_marker()
        return [listed for listed in listing if not listed["Key"].endswith(MARKER)]

    def _require_marker(self) -> None:
        """Verify that no piece was replaced so far: `discard` deletes the marker first."""
        self._bucket.call("head_object", NoSuchPartial(), Key=self._prefix + MARKER)

    def _put(self, offset: int, piece: IO[bytes]) -> int:
        if size := piece.tell():
            piece.seek(0)
            key = f"{self._prefix}{offset:016}"
            self._bucket.call("put_object", Key=key, Body=piece, IfNoneMatch="*")
            piece.seek(0)
            piece.truncate()
        return size

    def _read(self, pieces: list[Listed], offset: int = 0) -> Iterator[bytes]:
        for piece in pieces:
            if offset < piece["Size"]:
                with self._bucket.open(
                    piece["Key"], offset, NoSuchPartial(), IfMatch=piece["ETag"]
                ) as body:
                    yield from chunks_of(body)
            offset = max(offset - piece["Size"], 0)

    def _read_range(self, piece: Listed, span: range) -> bytes:
        byte_range = f"bytes={span.start}-{span.stop - 1}"
        with self._bucket.open(piece["Key"], 0, NoSuchPartial(), Range=byte_range) as body:
            data: bytes = body.read()
        return data

    def _join(self, key: str, pieces: list[Listed]) -> None:
        call, plan = self._bucket.call, plan_parts([piece["Size"] for piece in pieces])
        upload = {"Key": key, "UploadId": call("create_multipart_upload", Key=key)["UploadId"]}

        def add_part(part_number: int, slices: list[PieceSlice]) -> dict[str, Any]:
            part: dict[str, Any] = upload | {"PartNumber": part_number}
            first = pieces[slices[0].piece_index]
            if len(slices) == 1 and len(slices[0].span) == first["Size"]:
                part["CopySource"] = {"Bucket": self._bucket.name, "Key": first["Key"]}
                added = call("upload_part_copy", NoSuchPartial(), **part)["CopyPartResult"]
            else:
                body = b"".join(self._read_range(pieces[index], span) for index, span in slices)
                added = call("upload_part", Body=body, **part)
            return {"PartNumber": part_number, "ETag": added["ETag"]}

        try:
            with ThreadPoolExecutor(COPIES_AT_ONCE) as pool:
                parts = list(pool.map(add_part, range(1, len(plan) + 1), plan))
            # R2 has no conditional UploadPartCopy, so the sources are verified afterwards.
            self._require_marker()
            call("complete_multipart_upload", MultipartUpload={"Parts": parts}, **upload)
        except BaseException:
            call("abort_multipart_upload", **upload)
            raise
