"""Where finished episodes are kept, so that a killed run goes on from them."""

import json
import os
import secrets
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Protocol

from filelock import FileLock, Timeout

from proactiveval.benchmarks.files import Problems
from proactiveval.benchmarks.predictions import PredictionRow, prediction_row
from proactiveval.errors import Conflict
from proactiveval.sandbox_runner.transcript import Transcript

PREDICTIONS = "predictions.jsonl"
RUN = "run.json"


class Journal(Protocol):
    @property
    def seed(self) -> int:
        """Shuffles the episodes, in the same way each time the run goes on."""
        ...

    def finished(self) -> Iterable[Transcript]: ...

    def record(self, transcript: Transcript) -> None:
        """Returns once the transcript would survive a crash."""
        ...


def dump_transcript(transcript: Transcript) -> dict[str, Any]:
    return prediction_row(transcript)


def load_transcript(stored: Mapping[str, Any]) -> Transcript:
    return PredictionRow.model_validate(stored).transcript()


class FileJournal:
    """A journal that is itself a prediction file."""

    def __init__(self, path: Path, seed: int, set_aside: Path | None = None) -> None:
        self.path = path
        self.seed = seed
        self.set_aside = set_aside
        """Where the predictions of a different run went, if the folder held any."""
        with path.open("a+b") as file:
            # A kill in mid-write leaves half a line, whose episode is played again.
            file.seek(0)
            file.truncate(sum(len(line) for line in file if line.endswith(b"\n")))

    def finished(self) -> list[Transcript]:
        problems = Problems(f"{self.path} was changed. Mend it, or delete it to start again:")
        rows = problems.records(PredictionRow, self.path, "question_id")
        transcripts = [row.transcript() for _, row in rows]
        problems.raise_if_any()
        return transcripts

    def record(self, transcript: Transcript) -> None:
        with self.path.open("ab") as file:
            file.write(_line(transcript))
            file.flush()
            os.fsync(file.fileno())

    def forget_failures(self) -> None:
        _replace(self.path, (_line(t) for t in self.finished() if not t.failed))


@contextmanager
def journal_in(folder: Path, played: Mapping[str, str], limits: str) -> Iterator[FileJournal]:
    """The folder's journal: resumed if `played` is what it was, else begun anew.

    Under other `limits`, only the episodes that failed are played again.
    """
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / ".lock").acquire(blocking=False)
    except Timeout:
        raise Conflict(
            f"Another evaluation is writing to {folder}. Choose another folder."
        ) from None
    with lock:
        earlier = _earlier_run(folder / RUN)
        if earlier.get("played") == played:
            journal = FileJournal(folder / PREDICTIONS, earlier["seed"])
            if earlier["limits"] != limits:
                journal.forget_failures()
        else:
            aside = _set_aside(folder)
            journal = FileJournal(folder / PREDICTIONS, secrets.randbits(32), aside)
        run = {"played": dict(played), "limits": limits, "seed": journal.seed}
        _replace(folder / RUN, [json.dumps(run, indent=1).encode()])
        yield journal


def _earlier_run(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (FileNotFoundError, ValueError, TypeError):
        return {}


def _set_aside(folder: Path) -> Path | None:
    """Hours of replay are never overwritten."""
    found = [file for file in (folder / PREDICTIONS, folder / RUN) if file.exists()]
    if not found:
        return None
    aside = folder / f"earlier-{datetime.now(UTC):%Y%m%d-%H%M%S-%f}"
    aside.mkdir()
    for file in found:
        file.rename(aside / file.name)
    return aside


def _line(transcript: Transcript) -> bytes:
    text = json.dumps(prediction_row(transcript), ensure_ascii=False)
    return text.encode(errors="backslashreplace") + b"\n"


def _replace(path: Path, lines: Iterable[bytes]) -> None:
    partial = path.with_name(f".{path.name}.partial")
    with partial.open("wb") as file:
        file.writelines(lines)
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)
