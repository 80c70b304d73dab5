"""Results go to standard output; progress and remarks go to standard error."""

import json
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated

import typer

from proactiveval.progress import Progress

if TYPE_CHECKING:
    from rich.console import Console

JsonFlag = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
SECONDS_BETWEEN_LINES = 5


def console(stderr: bool = False) -> "Console":
    """A console that prints text as it is, so that users' text is never read as markup."""
    from rich.console import Console

    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def print_json(result: object) -> None:
    print(json.dumps(result, allow_nan=False), flush=True)


def remark(text: str) -> None:
    typer.echo(text, err=True)


@contextmanager
def progress_bars() -> Iterator[Progress]:
    """A bar per stage on a terminal, and an occasional line anywhere else. 0 is no total."""
    from rich import progress as rich

    terminal = console(stderr=True)
    bars = rich.Progress(
        rich.TextColumn("{task.description}", markup=False),
        rich.BarColumn(),
        rich.MofNCompleteColumn(),
        rich.TimeRemainingColumn(elapsed_when_finished=True),
        console=terminal,
        disable=not terminal.is_terminal,
        redirect_stdout=False,
    )
    tasks: dict[str, rich.TaskID] = {}
    last_line: dict[str, float] = {}
    said: dict[str, str] = {}
    lock = threading.Lock()

    def report(stage: str, done: int, total: int) -> None:
        with lock:
            if stage not in tasks:
                tasks[stage] = bars.add_task(stage, total=None)
            bars.update(tasks[stage], completed=done, total=total or None)
            now = time.monotonic()
            due = stage not in last_line or now - last_line[stage] > SECONDS_BETWEEN_LINES
            line = f"{stage}: {done}/{total or '?'}"
            if bars.disable and (due or 0 < done == total) and line != said.get(stage):
                last_line[stage], said[stage] = now, line
                remark(line)

    with bars:
        yield report
