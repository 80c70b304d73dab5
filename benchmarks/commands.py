"""Times a `proactiveval` command or a Python call, each in a process of its own."""

import json
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from typing import Any

from benchmarks.report import Interface


@dataclass(frozen=True)
class Timed:
    seconds: float
    megabytes: float
    output: str

    @property
    def json(self) -> Any:
        return json.loads(self.output)


def timed(*arguments: object, environment: Mapping[str, str] | None = None) -> Timed:
    command = [sys.executable, "-m", "proactiveval", *map(str, arguments)]
    with tempfile.TemporaryFile("w+") as output:
        started = time.perf_counter()
        process = subprocess.Popen(
            command, stdout=output, env={**os.environ, **(environment or {})}
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, command)
        output.seek(0)
        return Timed(seconds, usage.ru_maxrss / 1024, output.read())


def timed_call(function: Callable[..., Any], *arguments: object) -> tuple[float, Any]:
    """Seconds and result. No call warms the next one's caches, or adds to a command's memory."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as process:
        return process.submit(_stopwatch, function, *arguments).result()


def seconds_for(function: Callable[..., Any], *arguments: object) -> float:
    """In this process."""
    return _stopwatch(function, *arguments)[0]


def _stopwatch(function: Callable[..., Any], *arguments: object) -> tuple[float, Any]:
    started = time.perf_counter()
    result = function(*arguments)
    return time.perf_counter() - started, result


def by_interface(pairs: Iterable[tuple[float, float]]) -> dict[Interface, Sequence[float]]:
    """From the command's seconds and Python's at each size."""
    command, python = zip(*pairs, strict=True)
    return {"Command": command, "Python": python}
