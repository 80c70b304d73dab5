"""A container's standard streams, over the engine's attach socket."""

import select
import socket
import ssl
import struct

import docker

from proactiveval.errors import PlatformFault
from proactiveval.sandbox_runner.sandbox import Output

CHUNK = 64 * 1024
HEADER = struct.Struct(">BxxxI")
STDOUT = 1
_NOT_YET = (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError)


class Demultiplexer:
    """Undoes the engine's framing: a stream number and a length ahead of each piece."""

    def __init__(self) -> None:
        self._held = b""

    def feed(self, data: bytes) -> Output:
        data, position = self._held + data, 0
        output: list[bytes] = []
        errors: list[bytes] = []
        while len(data) - position >= HEADER.size:
            stream, size = HEADER.unpack_from(data, position)
            end = position + HEADER.size + size
            if end > len(data):
                break
            (output if stream == STDOUT else errors).append(data[end - size : end])
            position = end
        self._held = data[position:]
        return b"".join(output), b"".join(errors)


class Attachment:
    def __init__(self, client: docker.DockerClient, container: str) -> None:
        streams = {"stdin": 1, "stdout": 1, "stderr": 1, "stream": 1}
        self._stream = client.api.attach_socket(container, streams)
        connection = getattr(self._stream, "_sock", self._stream)
        if not isinstance(connection, socket.socket):
            raise PlatformFault(
                "A sandbox needs the Docker engine at a unix:// or tcp:// address. Run "
                "proactiveval on the engine's machine, or change DOCKER_HOST."
            )
        self._socket = connection
        self._socket.setblocking(False)
        self._poll = select.poll()
        self._pieces = Demultiplexer()
        self._input_closed = False

    def write(self, data: memoryview) -> int:
        try:
            return self._socket.send(data)
        except _NOT_YET:
            return 0
        except OSError:
            self._input_closed = True
            return 0

    def read(self, timeout: float, writing: bool) -> Output | None:
        room = select.POLLOUT if writing and not self._input_closed else 0
        self._poll.register(self._socket, select.POLLIN | room)
        self._poll.poll(timeout * 1000)
        try:
            data = self._socket.recv(CHUNK)
        except _NOT_YET:
            return b"", b""
        except OSError:
            return None
        return self._pieces.feed(data) if data else None

    def close(self) -> None:
        # The response would otherwise close the stream again when it is collected, and complain.
        self._stream._response.close()
        self._stream.close()
        self._socket.close()
