"""A Pod's standard streams, over a WebSocket whose messages each begin with a stream's number.

The client's own reader and writer block, and keep all that they have read.
"""

import json
import select
import socket
import ssl
from contextlib import suppress
from time import monotonic

from websockets.frames import Frame, Opcode
from websockets.protocol import Protocol, Side, State

from proactiveval.sandbox_runner.sandbox import Output

STDIN, STDOUT, STDERR, OUTCOME = range(4)
CHUNK = 64 * 1024
SECONDS_BETWEEN_PINGS = 15
"""Proxies drop a quiet connection, and a model can take minutes to load."""
_NOT_YET = (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError)


class Streams:
    def __init__(self, connection: socket.socket) -> None:
        self._socket = connection
        self._socket.setblocking(False)
        self._poll = select.poll()
        self._wire = Protocol(Side.CLIENT, state=State.OPEN)
        self._unsent = b""
        self._sent_at = monotonic()
        self._stream: int | None = None
        self._outcome = b""
        self._input_closed = False
        self.ended = False

    @property
    def broken(self) -> bool:
        """It ended, and the node did not say that the container's output had."""
        with suppress(ValueError):
            return self.ended and json.loads(self._outcome).get("status") != "Success"
        return self.ended

    def write(self, data: memoryview) -> int:
        taken = 0
        while self._flush() and taken < len(data) and self._wire.state is State.OPEN:
            piece = data[taken : taken + CHUNK]
            self._wire.send_binary(bytes([STDIN]) + piece)
            taken += len(piece)
        return taken

    def read(self, timeout: float, writing: bool) -> Output:
        quiet = monotonic() - self._sent_at > SECONDS_BETWEEN_PINGS
        if quiet and not self._unsent and self._wire.state is State.OPEN:
            self._wire.send_ping(b"")
        self._flush()
        if not self._receive():
            room = (writing or self._unsent) and not self._input_closed
            self._poll.register(self._socket, select.POLLIN | (select.POLLOUT if room else 0))
            self._poll.poll(timeout * 1000)
            self._receive()
        pieces: dict[int | None, bytes] = {}
        for frame in self._wire.events_received():
            assert isinstance(frame, Frame)
            data = bytes(frame.data)
            if frame.opcode is Opcode.BINARY:
                self._stream = None
            elif frame.opcode is not Opcode.CONT:
                continue
            if self._stream is None and data:
                self._stream, data = data[0], data[1:]
            pieces[self._stream] = pieces.get(self._stream, b"") + data
        self._outcome += pieces.get(OUTCOME, b"")
        self.ended |= self._wire.state is not State.OPEN
        return pieces.get(STDOUT, b""), pieces.get(STDERR, b"")

    def close(self) -> None:
        self._socket.close()

    def _receive(self) -> bool:
        try:
            data = self._socket.recv(CHUNK)
        except _NOT_YET:
            return False
        except OSError:
            data = b""
        if data:
            self._wire.receive_data(data)
        else:
            self.ended = True
        return True

    def _flush(self) -> bool:
        """Says whether all was sent."""
        self._unsent += b"".join(self._wire.data_to_send())
        while self._unsent and not self._input_closed:
            try:
                self._unsent = self._unsent[self._socket.send(self._unsent) :]
                self._sent_at = monotonic()
            except _NOT_YET:
                return False
            except OSError:
                self._input_closed = True
        return not self._input_closed
