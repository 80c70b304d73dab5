"""Reads P³IBench's seven sets."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator

from proactiveval.benchmarks.additional_files import read_gold_files
from proactiveval.benchmarks.base import Item
from proactiveval.benchmarks.files import (
    Identifier,
    Problems,
    Role,
    Seconds,
    Text,
    peek_field_names,
    place,
    read_records,
)
from proactiveval.benchmarks.folders import Locator, named_files, plain_name
from proactiveval.errors import InputError
from proactiveval.media.footage import Video
from proactiveval.metrics.prs import normalized
from proactiveval.sandbox_runner.episode import Turn

COMPOSITIONAL = "Perception_Event_compositional"
INTERVENTION = "Intervention"
TASKS = {
    "accident": ("Prediction_Accident",),
    "crime": ("Prediction_Crime",),
    "object": ("Perception_Object",),
    "event": ("Perception_Event_atomic", COMPOSITIONAL, "Perception_Event_eventtype"),
    "intervention": (INTERVENTION,),
}
SETS = {plain_name(name): name for names in TASKS.values() for name in names}
BOUNDARIES = ("start", "end")

logger = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Response:
    time: float
    text: str


Gold = tuple[Response, ...]
"""In order of time."""


class Message(BaseModel):
    role: Role = "user"
    time: Seconds = 0.0
    content: Text


class ResponseRecord(BaseModel):
    time: Seconds
    content: Text


class Sample(BaseModel):
    question_id: Identifier
    video: Text
    duration: Seconds
    object: Text | list[Text] | None = None
    source: Identifier | None = None
    conversation: list[Message] | None = None
    response: list[ResponseRecord] | None = None


def _content(message: Any) -> Any:
    return message.get("content", message) if isinstance(message, dict) else message


class SetFile(BaseModel):
    task_prompt: Annotated[Text | None, BeforeValidator(_content)] = None
    videos: list[Any]


def load_items(path: Path, named_files_only: bool = False) -> list[Item[Gold]]:
    """`path` is one set's file, or a folder with such files anywhere below it.

    A sample whose id another set uses too is named SET/ID.
    """
    problems = Problems(f"The data set {path.name} cannot be used as P³IBench:")
    found = read_gold_files(
        _find_gold_files(path),
        lambda file, name: _items(file, name, problems),
        lambda file: _is_named_after_set(file) or file == path,
        named_files_only,
    )
    sets_using = Counter(name for _, name in {(item.subset, item.id) for _, item in found})
    items = problems.unique(
        (where, replace(item, id=f"{item.subset}/{item.id}") if sets_using[item.id] > 1 else item)
        for where, item in found
    )
    problems.raise_if_any()
    if not items:
        raise InputError(
            f"{path.name} holds no samples. A P³IBench data set has a folder for each set, such as "
            "Prediction_Accident/ with Prediction_Accident.json and videos/. "
            "For another benchmark's files, name that benchmark."
        )
    return list(items.values())


def _find_gold_files(path: Path) -> dict[str, Path]:
    """Return the JSON files that are named after a set or contain samples, by relative path."""
    files = named_files(path, lambda name: name.endswith((".json", ".jsonl")))
    if not path.is_dir():
        return files
    gold_files = {name: file for name, file in files.items() if _is_gold_file(file)}
    for name, file in files.items():
        if name not in gold_files and file.suffix.lower() == ".json" and _get_set_name(file):
            logger.warning("Skipped %s: it is not JSON with the field `videos`.", name)
    return gold_files


def find_unread_files(root: Path, items: Sequence[Item[Gold]]) -> list[str]:
    """Describe the sets that have a directory in `root` and no sample among `items`."""
    names = named_files(root, lambda name: True)
    directories = {plain_name(part) for name in names for part in name.split("/")[:-1]}
    present_sets = {SETS[name] for name in directories & SETS.keys()}
    return [
        f"{name}: this set's directory has no JSON file of samples. Add {name}.json, or move the "
        "directory out of the dataset."
        for name in sorted(present_sets - {item.subset for item in items})
    ]


def _is_named_after_set(file: Path) -> bool:
    return file.suffix.lower() == ".json" and plain_name(file.stem) in SETS


def _is_gold_file(file: Path) -> bool:
    if _is_named_after_set(file):
        return True
    fields = peek_field_names(file)
    if "model_response_list" in fields:
        return False
    if _get_set_name(file):
        return "videos" in fields or {"question_id", "video"} <= fields
    return {"task_prompt", "videos"} <= fields


def _get_set_name(file: Path) -> str | None:
    return SETS.get(plain_name(file.stem)) or SETS.get(plain_name(file.parent.name))


def _items(file: Path, name: str, problems: Problems) -> Iterator[tuple[str, Item[Gold]]]:
    subset = _get_set_name(file)
    if subset is None:
        set_names = ", ".join(SETS.values())
        problems.add(name, f"name it after its set, or move it to the set's directory: {set_names}")
        return
    prompt, samples = _read(file, name, problems)
    # A set with no `response` at all is one whose gold is not published.
    has_gold = any("response" in sample.model_fields_set for _, sample in samples)
    videos = Locator(file.parent)
    for where, sample in samples:
        try:
            gold = _gold(sample, subset) if has_gold else None
            item = Item(
                id=sample.question_id,
                subset=subset,
                footage=Video(videos.locate(sample.video, ("videos", "video", ""))),
                turns=_turns(prompt, sample),
                gold=gold,
                duration=sample.duration,
                source=sample.source,
                spans=tuple((response.time, response.time) for response in gold or ()),
            )
        except ValueError as error:
            problems.add(where, str(error))
        else:
            yield where, item


def _read(file: Path, name: str, problems: Problems) -> tuple[str, list[tuple[str, Sample]]]:
    """The task prompt and the samples, which may also stand alone in the file."""
    prompt, records = "", []
    for line, record in read_records(file, name):
        if not isinstance(record, dict) or "videos" not in record:
            records.append((f"{name}, line {line}", record))
        elif whole := problems.parse(SetFile, record, name):
            prompt = whole.task_prompt or ""
            records += [(f"{name}, sample {n}", each) for n, each in enumerate(whole.videos, 1)]
    if not records:
        problems.add(name, "it holds no samples")
    placed = [(place(position, record, "question_id"), record) for position, record in records]
    parsed = [(where, problems.parse(Sample, record, where)) for where, record in placed]
    return prompt, [(where, sample) for where, sample in parsed if sample]


def _turns(prompt: str, sample: Sample) -> tuple[Turn, ...]:
    """The prompt, the object and the instruction are one turn, since each needs the others."""
    # An assistant's turn in the gold may be the answer itself, so it is never played.
    asked = [m for m in sample.conversation or () if m.role != "assistant"]
    asked = sorted((m for m in asked if m.content.strip()), key=lambda message: message.time)
    opening = [message.content for message in asked if message.time == asked[0].time]
    named = ", ".join(sample.object) if isinstance(sample.object, list) else sample.object
    texts = (prompt, f"Object: {named}" if named else "", *opening)
    parts = dict.fromkeys(text.strip() for text in texts)
    if not (text := "\n".join(filter(None, parts))):
        raise ValueError("there is no instruction: give task_prompt or a user's turn")
    return (Turn(0.0, text), *(Turn(m.time, m.content) for m in asked[len(opening) :]))


def _gold(sample: Sample, subset: str) -> Gold:
    responses = []
    for response in sorted(sample.response or (), key=lambda response: response.time):
        text = response.content.strip()
        if not normalized(text):
            raise ValueError(f"the response at {response.time:g} s has no content")
        if subset == COMPOSITIONAL:
            found = [word for word in BOUNDARIES if word in normalized(text).split()]
            if len(found) != 1:
                raise ValueError(f"the response at {response.time:g} s must say start or end")
            text = found[0]
        responses.append(Response(response.time, text))
    return tuple(responses)
