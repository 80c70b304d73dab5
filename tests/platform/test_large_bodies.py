"""A large body is read behind gunicorn's back, which must leave its connection in order."""

import random
import socket
import threading
from contextlib import contextmanager

import pytest
from flask import Flask
from gunicorn.config import Config
from gunicorn.http.parser import RequestParser

from proactiveval.platform.bodies import LargeBody

DATA = random.Random(0).randbytes(300_000)
NEXT_REQUEST = b"GET /next HTTP/1.1\r\nHost: site\r\n\r\n"


def put(header, body):
    return f"PUT /layer HTTP/1.1\r\nHost: site\r\n{header}\r\n\r\n".encode() + body


@contextmanager
def requests_in(sent):
    client, server = socket.socketpair()

    def send():
        with client:
            client.sendall(sent)

    threading.Thread(target=send).start()
    with server:
        yield RequestParser(Config(), server, ("127.0.0.1", 1))


def body_of(request, size):
    environ = {"wsgi.input": request.body, "wsgi.input_terminated": True}
    with Flask(__name__).test_request_context(environ_overrides=environ):
        body = LargeBody()
        return b"".join(iter(lambda: body.read(size), b""))


@pytest.mark.parametrize("size", [1000, 1 << 20])
@pytest.mark.parametrize("data", [b"", DATA[:10], DATA], ids=["empty", "small", "large"])
def test_the_next_request_on_the_connection_is_whole(data, size):
    with requests_in(put(f"Content-Length: {len(data)}", data) + NEXT_REQUEST) as requests:
        assert body_of(next(requests), size) == data
        assert next(requests).path == "/next"


def test_a_chunked_body_comes_without_its_framing():
    chunked = b"%x\r\n%b\r\n0\r\n\r\n" % (len(DATA), DATA)

    with requests_in(put("Transfer-Encoding: chunked", chunked) + NEXT_REQUEST) as requests:
        assert body_of(next(requests), 1 << 20) == DATA
        assert next(requests).path == "/next"


def test_a_body_that_is_cut_short_ends_with_what_arrived():
    with requests_in(put(f"Content-Length: {2 * len(DATA)}", DATA)) as requests:
        assert body_of(next(requests), 1 << 20) == DATA
        assert next(requests, None) is None
