"""Prediction files: one JSON line per episode, the same for every benchmark."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field, field_validator

from proactiveval.benchmarks.base import Item
from proactiveval.benchmarks.files import (
    Identifier,
    Problems,
    Seconds,
    Text,
    as_role,
    peek_field_names,
)
from proactiveval.benchmarks.folders import named_files
from proactiveval.errors import Failure, InputError
from proactiveval.sandbox_runner.transcript import Reply, Transcript

# Other runners show a frame every 2 s, so their last reply can lie that far past the end.
SECONDS_PAST_THE_END = 2.0
SUGGESTED_IDS = 5
LARGEST_COUNT = 10**9


@dataclass(slots=True)
class PredictedReply:
    time: Seconds
    content: Text | None
    to_turn: bool = False


class PredictionRow(BaseModel):
    question_id: Identifier
    model_response_list: list[PredictedReply]
    failed: Failure | None = None
    detail: Text = ""
    steps: int = Field(0, ge=0, le=LARGEST_COUNT)
    step_seconds: float = Field(0.0, ge=0, le=LARGEST_COUNT)
    cut_replies: int = Field(0, ge=0, le=LARGEST_COUNT)
    skipped_frames: int = Field(0, ge=0, le=LARGEST_COUNT)

    @field_validator("model_response_list", mode="before")
    @classmethod
    def _only_replies(cls, turns: Any) -> Any:
        return [t for t in turns if not _is_prompt(t)] if isinstance(turns, list) else turns

    def transcript(self) -> Transcript:
        replies = (Reply(r.time, r.content or "", r.to_turn) for r in self.model_response_list)
        rest = self.model_dump(exclude={"question_id", "model_response_list"})
        return Transcript(self.question_id, tuple(replies), **rest)


def _is_prompt(turn: Any) -> bool:
    return isinstance(turn, dict) and "role" in turn and as_role(turn["role"]) in ("user", "system")


def prediction_row(transcript: Transcript) -> dict[str, Any]:
    """The transcript as a line of a prediction file, less the fields that say nothing."""
    extras = PredictionRow.model_fields.keys() - {"question_id", "model_response_list"}
    return {
        "question_id": transcript.episode_id,
        "model_response_list": [
            {
                "time": reply.time,
                "content": reply.text,
                **({"to_turn": True} if reply.to_turn else {}),
            }
            for reply in transcript.replies
        ],
        **{name: value for name in sorted(extras) if (value := getattr(transcript, name))},
    }


Rows = Callable[[Path, str, Problems], Iterator[tuple[str, PredictionRow]]]
"""Takes a file and its name in messages, and gives each good row after its place."""


def prediction_rows(
    file: Path, name: str, problems: Problems
) -> Iterator[tuple[str, PredictionRow]]:
    return problems.records(PredictionRow, file, "question_id", name)


def read_predictions(
    path: Path,
    items: Sequence[Item[Any]],
    *,
    rows: Rows = prediction_rows,
    endings: tuple[str, ...] = (".jsonl",),
    seconds_past_the_end: float = SECONDS_PAST_THE_END,
) -> Iterator[Transcript]:
    """Reads a file, or a folder's files with those `endings` and its other JSON prediction files.

    One InputError names every bad line, once the good ones have been given.
    """
    by_id = {item.id: item for item in items}
    problems = Problems(f"The predictions in {path.name} cannot be scored:")
    first_seen: dict[str, str] = {}
    unknown = 0
    files = {
        name: file
        for name, file in named_files(path, lambda n: n.endswith((*endings, ".json"))).items()
        if file == path
        or name.lower().endswith(endings)
        or "model_response_list" in peek_field_names(file)
    }
    for where, row in (found for name in files for found in rows(files[name], name, problems)):
        if row.question_id in first_seen:
            problems.add(where, f"this id already stands at {first_seen[row.question_id]}")
        elif row.question_id not in by_id:
            unknown += 1
            near = get_close_matches(row.question_id, by_id, 1) if unknown <= SUGGESTED_IDS else []
            hint = f"; the nearest is {near[0]!r}" if near else ""
            problems.add(where, f"the data set has no such question{hint}")
        else:
            first_seen[row.question_id] = where.partition(", id ")[0]
            if late := _past_the_end(row, by_id[row.question_id], seconds_past_the_end):
                problems.add(where, late)
            yield row.transcript()
    problems.raise_if_any()
    if not first_seen:
        raise InputError(f"{path.name} holds no predictions. Write one JSON line per question.")


def _past_the_end(row: PredictionRow, item: Item[Any], allowed: float) -> str | None:
    # Our runner, which counts steps, plays the real video whatever length the gold states.
    if item.duration is None or row.steps:
        return None
    last = max((reply.time for reply in row.model_response_list), default=0.0)
    if last <= item.duration + allowed:
        return None
    return (
        f"a reply at {last:g} s lies past the video's end; "
        "times are seconds from its start, not frame numbers or milliseconds"
    )
