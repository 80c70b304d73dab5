"""Runs a person's own command as a local process. It isolates nothing."""

import contextlib
import hashlib
import os
import re
import select
import shlex
import signal
import subprocess
import tempfile
import threading
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

from proactiveval.errors import Failure, InputError, SystemFault
from proactiveval.host import require_posix
from proactiveval.sandbox_runner.limits import Limits
from proactiveval.sandbox_runner.sandbox import SANDBOX_VARIABLE, Autopsy, Output
from proactiveval.sdk import SDK_FILE

CHUNK = 64 * 1024
"""What a pipe holds."""
LARGEST_HASHED_FILE = 64 * 1024**2
IMPORTED = re.compile(rb"\b(?:from|import) +(\w+)")


class ProcessSandbox:
    def __init__(self, command: Sequence[str]) -> None:
        require_posix("Running a command in a sandbox")
        if not command:
            raise InputError("The command is empty. Give one such as 'python3 system.py'.")
        self.command = [str(word) for word in command]

    @cached_property
    def identity(self) -> str:
        """The command, with a digest of the files it names and the Python code beside them."""
        digest = hashlib.sha256()
        for path in sorted(set(self._files())):
            with contextlib.suppress(OSError):
                status = path.stat()
                if status.st_size > LARGEST_HASHED_FILE:
                    digest.update(f"{status.st_size} {status.st_mtime_ns}".encode())
                else:
                    digest.update(hashlib.sha256(path.read_bytes()).digest())
        return f"{shlex.join(self.command)} sha256:{digest.hexdigest()}"

    def _files(self) -> Iterator[Path]:
        for before, word in zip(["", *self.command], self.command, strict=False):
            if before == "-m":
                module = word.replace(".", "/")
                yield Path(f"{module}.py")
                yield from Path(module).rglob("*.py")
            # Unlike Path.is_file, this accepts a word that is too long to be a name.
            elif os.path.isfile(name := word.rpartition("=")[2]):  # noqa: PTH113
                yield Path(name)
                if name.endswith((".py", ".sh")):
                    yield from _python_code(Path(name).parent)

    def launch(self, limits: Limits, stop: threading.Event) -> "ProcessInstance":
        return ProcessInstance(self.command)


class ProcessInstance:
    def __init__(self, command: list[str]) -> None:
        self._scratch = tempfile.TemporaryDirectory(
            prefix="proactiveval-", ignore_cleanup_errors=True
        )
        try:
            self._process = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                bufsize=0,
                env=_environment(self._scratch.name),
                start_new_session=True,
            )
        except OSError as error:
            self._scratch.cleanup()
            raise SystemFault(
                Failure.START_FAILED,
                f"Cannot run {command[0]!r}: {error.strerror}. Check the command.",
            ) from error
        self._pipes = [
            pipe
            for pipe in (self._process.stdin, self._process.stdout, self._process.stderr)
            if pipe is not None
        ]
        self._input, self._output, self._errors = (pipe.fileno() for pipe in self._pipes)
        os.set_blocking(self._input, False)
        self._open = {self._output, self._errors}
        self._input_closed = False
        self._released = False

    def write(self, data: memoryview) -> int:
        try:
            return os.write(self._input, data)
        except BlockingIOError:
            return 0
        except BrokenPipeError:
            self._input_closed = True
            return 0

    def read(self, timeout: float, writing: bool) -> Output | None:
        poll = select.poll()
        for descriptor in self._open:
            poll.register(descriptor, select.POLLIN)
        if writing and not self._input_closed:
            poll.register(self._input, select.POLLOUT)
        events = poll.poll(timeout * 1000)
        # The pipes outlive the system if a child of its own holds them.
        if not events and self._process.poll() is not None and not (events := poll.poll(0)):
            return None
        chunks = {}
        for descriptor in self._open.intersection(descriptor for descriptor, _ in events):
            chunks[descriptor] = os.read(descriptor, CHUNK)
            if not chunks[descriptor]:
                self._open.remove(descriptor)
        return chunks.get(self._output, b""), chunks.get(self._errors, b"")

    def examine(self, ended: bool) -> Autopsy:
        code = self._process.poll()
        return Autopsy(128 - code if code is not None and code < 0 else code)

    def release(self) -> None:
        if not self._released:
            self._released = True
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()

    def close(self) -> Output | None:
        self.release()
        unread = self.read(0, writing=False)
        for pipe in self._pipes:
            pipe.close()
        self._scratch.cleanup()
        return unread


def _python_code(folder: Path) -> Iterator[Path]:
    """The folder's modules, and those of its packages that they import, directly or not."""
    waiting, packages = list(folder.glob("*.py")), set[bytes]()
    while waiting:
        yield (module := waiting.pop())
        with contextlib.suppress(OSError):
            for name in set(IMPORTED.findall(module.read_bytes())) - packages:
                packages.add(name)
                waiting += (folder / name.decode()).rglob("*.py")


def _environment(scratch: str) -> dict[str, str]:
    inherited = {
        name: value for name, value in os.environ.items() if not name.startswith("PROACTIVEVAL_")
    }
    path = filter(None, [inherited.get("PYTHONPATH"), str(SDK_FILE.parent)])
    return inherited | {
        SANDBOX_VARIABLE: "1",
        "PYTHONPATH": os.pathsep.join(path),
        "PYTHONUNBUFFERED": "1",
        "TMPDIR": scratch,
    }
