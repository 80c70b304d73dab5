"""The body of a request that may run to gigabytes."""

import socket

from flask import request
from gunicorn.http.body import LengthReader
from werkzeug.exceptions import ClientDisconnected


class LargeBody:
    """For a view that counts the bytes itself, and reads nothing else of the request's body.

    Between them, gunicorn and `request.stream` copy each byte seven times.
    """

    def __init__(self) -> None:
        ends_by_itself = "wsgi.input_terminated" in request.environ
        self._stream = request.input_stream if ends_by_itself else request.stream
        self._reader = getattr(self._stream, "reader", None)

    def read(self, size: int, /) -> bytes:
        try:
            if isinstance(self._reader, LengthReader):
                return _straight_from_the_socket(self._reader, size)
            return self._stream.read(size)
        except OSError as error:
            raise ClientDisconnected from error


def _straight_from_the_socket(reader: LengthReader, size: int) -> bytes:
    size = min(size, reader.length)
    early: bytes = reader.unreader.take_buffered()
    reader.unreader.unread(early[size:])
    chunk = early[:size] or reader.unreader.sock.recv(size, socket.MSG_WAITALL) if size else b""
    reader.length -= len(chunk)
    return chunk
