"""Reads a multipart form part by part. Werkzeug's parser would first copy every file to disk."""

from collections.abc import Iterator
from typing import NamedTuple

from flask import request
from werkzeug.exceptions import BadRequest
from werkzeug.sansio.multipart import Data, Epilogue, Event, Field, File, MultipartDecoder, NeedData

from proactiveval.platform.guards import BODY_LIMIT

READ_BYTES = 256 << 10


class Part(NamedTuple):
    name: str
    filename: str | None
    chunks: Iterator[bytes]
    """They can be read until the next part is asked for."""


def parts() -> Iterator[Part]:
    events = _events()

    def chunks() -> Iterator[bytes]:
        while isinstance(event := next(events), Data):
            yield event.data
            if not event.more_data:
                return

    for event in events:
        if isinstance(event, Field | File):
            yield Part(event.name, event.filename if isinstance(event, File) else None, chunks())


def _events() -> Iterator[Event]:
    try:
        boundary = request.mimetype_params.get("boundary", "").encode("ascii")
        decoder = MultipartDecoder(boundary, BODY_LIMIT, max_parts=request.max_form_parts)
        while not isinstance(event := decoder.next_event(), Epilogue):
            if isinstance(event, NeedData):
                decoder.receive_data(request.stream.read(READ_BYTES) or None)
            else:
                yield event
    except ValueError:
        raise BadRequest("The multipart form is cut short or damaged. Send it again.") from None
