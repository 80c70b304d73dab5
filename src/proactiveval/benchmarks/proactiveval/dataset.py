"""Reads ProactiveVideoQA gold with its videos, and the track's frame folders."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from pydantic import BaseModel, model_validator

from proactiveval.benchmarks.base import Item
from proactiveval.benchmarks.files import Identifier, Problems, Role, Seconds, Text
from proactiveval.benchmarks.folders import Locator, find_files
from proactiveval.benchmarks.inputs import QUESTION_FILE
from proactiveval.errors import InputError
from proactiveval.media.footage import Footage, FrameFolder, Video
from proactiveval.sandbox_runner.episode import Turn

GOLD_FILE = "anno.json"
ONLY_SUBSET = "all"

logger = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Span:
    start: float
    end: float
    text: str


Gold = tuple[Span, ...]


class Utterance(BaseModel):
    role: Role = "user"
    content: Text
    time: Seconds = 0.0


class Answer(BaseModel):
    content: Text
    reply_timespan: tuple[Seconds, Seconds]

    @model_validator(mode="after")
    def _makes_sense(self) -> Self:
        start, end = self.reply_timespan
        if end < start:
            raise ValueError(f"reply_timespan ends at {end:g}, before its start at {start:g}")
        if not self.content.strip():
            raise ValueError("content is empty")
        return self


class GoldRecord(BaseModel):
    question_id: Identifier
    video: Text | None = None
    duration: Seconds | None = None
    source: Identifier | None = None
    conversation: list[Utterance]
    answer: list[Answer] | None = None


class QuestionRecord(BaseModel):
    question_id: Identifier
    question: Text
    conversation: list[Utterance] | None = None
    source: Identifier | None = None


def load_items(path: Path) -> list[Item[Gold]]:
    """`path` is a gold file, or a folder with gold files or frame folders anywhere below it."""
    root = path if path.is_dir() else path.parent
    problems = Problems(f"The data set {path.name} cannot be used:")
    if path.is_dir():
        found = find_files(root, lambda name: name in (GOLD_FILE, QUESTION_FILE))
    else:
        found = [path]
    question_files = [file for file in found if file.name.lower() == QUESTION_FILE]
    gold_files = [file for file in found if file.name.lower() != QUESTION_FILE]
    folders = _unique(_frame_folders(question_files, root, problems), problems)
    if gold_files:
        items = _unique(_gold_items(gold_files, root, folders, problems), problems)
    else:
        items = folders
    problems.raise_if_any()
    if not items:
        raise InputError(
            f"{path.name} holds no questions. A ProactivEval data set has an {GOLD_FILE} with "
            f"videos/ beside it, or a folder of frames with a {QUESTION_FILE} for each question. "
            "For another benchmark's files, name that benchmark."
        )
    if skipped_ids := sorted(folders.keys() - items.keys()):
        logger.warning(
            "%d question(s) have frames but no record in %s, and are not played. The first is %r.",
            len(skipped_ids),
            GOLD_FILE,
            skipped_ids[0],
        )
    return list(items.values())


def _unique(found: Iterator[tuple[str, Item[Gold]]], problems: Problems) -> dict[str, Item[Gold]]:
    def checked() -> Iterator[tuple[str, Item[Gold]]]:
        for where, item in found:
            if not item.turns:
                problems.add(where, "there is no question: the user says nothing")
            yield where, item

    return problems.unique(checked())


def _frame_folders(
    files: list[Path], root: Path, problems: Problems
) -> Iterator[tuple[str, Item[Gold]]]:
    for file in files:
        name = str(file.relative_to(root))
        for where, record in problems.records(QuestionRecord, file, "question_id", name):
            turns = _turns(record.conversation or [Utterance(content=record.question)])
            footage = FrameFolder(file.parent)
            yield (
                where,
                Item(record.question_id, ONLY_SUBSET, footage, turns, None, None, record.source),
            )


def _gold_items(
    files: list[Path], root: Path, folders: dict[str, Item[Gold]], problems: Problems
) -> Iterator[tuple[str, Item[Gold]]]:
    for file, subset in zip(files, _subset_names(files, root), strict=True):
        videos = Locator(file.parent)
        name = str(file.relative_to(root))
        for where, record in problems.records(GoldRecord, file, "question_id", name):
            try:
                footage = _footage(record, videos, folders.get(record.question_id))
            except ValueError as error:
                problems.add(where, f"video is wrong: {error}")
                continue
            spans = tuple(Span(*a.reply_timespan, a.content.strip()) for a in record.answer or ())
            # Frame folders are one per question, so only the video's name ties them together.
            framed = isinstance(footage, FrameFolder) and record.video
            item = Item(
                id=record.question_id,
                subset=subset,
                footage=footage,
                turns=_turns(record.conversation),
                gold=None if record.answer is None else spans,
                duration=max(record.duration, *(s.end for s in spans), 0)
                if record.duration
                else None,
                source=record.source or (f"{subset}/{record.video}" if framed else None),
                spans=tuple((span.start, span.end) for span in spans),
            )
            yield where, item


def _subset_names(files: list[Path], root: Path) -> list[str]:
    """Each gold file's folder, less the leading and trailing folders that all of them share."""
    if len(files) == 1:
        return [ONLY_SUBSET]
    paths = [file.parent.relative_to(root).parts for file in files]
    while all(len(parts) > 1 for parts in paths) and len({parts[0] for parts in paths}) == 1:
        paths = [parts[1:] for parts in paths]
    while all(len(parts) > 1 for parts in paths) and len({parts[-1] for parts in paths}) == 1:
        paths = [parts[:-1] for parts in paths]
    return ["/".join(parts) or "main" for parts in paths]


def _footage(record: GoldRecord, videos: Locator, framed: Item[Gold] | None) -> Footage:
    if framed is not None:
        return framed.footage
    return Video(videos.locate(record.video or record.question_id, ("videos", "")))


def _turns(conversation: list[Utterance]) -> tuple[Turn, ...]:
    # An assistant's turn in the gold may be the answer itself, so it is never played.
    asked = (u for u in conversation if u.role == "user")
    turns = (Turn(u.time, u.content) for u in asked if u.content.strip())
    return tuple(sorted(turns, key=lambda turn: turn.time))
