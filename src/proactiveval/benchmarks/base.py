"""What the runner, the queue and the pages need from a benchmark."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, Literal, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, PositiveInt, field_validator

from proactiveval.errors import Failure, InputError
from proactiveval.judges.request import Verdicts
from proactiveval.media.footage import Footage, Sampling
from proactiveval.media.frames import Frames
from proactiveval.sandbox_runner.episode import Turn
from proactiveval.sandbox_runner.transcript import Reply, Transcript

Values = NDArray[np.float64]
INSTANT = 0.001
"""Reply times are whole milliseconds, so `t - INSTANT` is the last time before t."""


class Options(BaseModel):
    """How transcripts are scored. Each benchmark adds its weights and prompts."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    reply_characters: PositiveInt = Field(4000, description="A longer reply is cut.")
    dropped: tuple[str, ...] = Field(
        (), description="Episodes ('ID') and spans ('ID, span 2') that count for no one."
    )

    @field_validator("dropped", mode="before")
    @classmethod
    def _one_name_a_line(cls, names: object) -> object:
        return list(filter(None, names.splitlines())) if isinstance(names, str) else names

    def prompts(self) -> list[str]:
        """Every text that instructs the judge, so that a score can name their version."""
        return []


class WholeEpisodeOptions(Options):
    """For a benchmark that grades an episode as one piece."""

    dropped: tuple[str, ...] = Field((), description="Ids of episodes that count for no one.")

    @field_validator("dropped")
    @classmethod
    def _names_no_span(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        if any(", span " in name for name in names):
            raise ValueError("this benchmark grades whole episodes, so give an id and no span")
        return names


GoldT = TypeVar("GoldT")
OptionsT = TypeVar("OptionsT", bound=Options)


@dataclass(frozen=True, slots=True)
class Item(Generic[GoldT]):
    """One episode of a data set. Only its turns and its footage's frames reach the system."""

    id: str
    subset: str
    footage: Footage
    turns: tuple[Turn, ...]
    gold: GoldT | None
    """Plain frozen data, whose repr goes into the data set's version. None if unpublished."""
    duration: float | None = None
    """The length that the data set states; replies well past it are refused."""
    source: str | None = None
    """Names the original footage. Items with one source never share a sandbox."""
    judge_sees_frames: bool = False
    """Only then is `grade` sure to get the frames. The local judge cannot grade such an item."""
    spans: tuple[tuple[float, float], ...] = ()
    """Each target's start and end in `span_name` order, to be checked against the footage."""


@dataclass(frozen=True, slots=True)
class Mark:
    """What one reply earned towards one target, and why."""

    time: float
    text: str
    label: str
    value: float
    """From 0 to 1."""
    reason: str = ""
    duplicate: bool = False
    duplicate_reason: str = ""


@dataclass(frozen=True, slots=True)
class Target:
    """A time at which the system should have spoken, and how it did there."""

    start: float
    end: float
    text: str
    earned: float
    """From 0 to 1."""
    marks: tuple[Mark, ...] = ()
    """A reply with no mark in any target counts as outside every span."""
    curve: tuple[tuple[float, float], ...] = ()
    """Steps of (seconds after `start`, height from 0 to 1), whose mean height is `earned`."""


@dataclass(frozen=True, slots=True)
class Grade:
    sums: Mapping[str, float]
    """Figures that add up over episodes; a name left out is 0. The metrics follow from them.

    Keep the names few: each is stored for every video.
    """
    targets: tuple[Target, ...]
    """The same ones, in the same order, for every system: the viewer shows two side by side."""
    lost: float
    """Points lost, to sort episodes by."""
    failed: Failure | None = None
    notes: tuple[str, ...] = ()
    """Sentences on what the targets alone do not explain of the episode's score."""


@dataclass(frozen=True, slots=True)
class Metric:
    name: str
    label: str
    explanation: str
    higher_is_better: bool = True
    headline: bool = True
    """A column of the board; other metrics are shown on request."""
    unit: Literal["share", "seconds"] = "share"
    """A share runs from 0 to 1, and is shown in points out of 100."""
    caveat: bool = False
    """Above 0 it qualifies the score, so its explanation stands beside that."""

    def shown(self, value: float) -> str:
        return f"{value:.1f} s" if self.unit == "seconds" else f"{value * 100:.2f}"


class Benchmark(Protocol[GoldT, OptionsT]):
    """A benchmark's files, schedule and scoring.

    It may also define the integer `rules_version`, which defaults to 1. Increment it with every
    change that can alter a score, so that a leaderboard never mixes old and new rules.
    """

    name: str
    title: str
    explanation: str
    """The task, in a few plain sentences for a visitor."""
    options: type[OptionsT]
    interval: float
    real_time: bool

    @property
    def columns(self) -> Sequence[Metric]: ...

    def load(self, path: Path) -> list[Item[GoldT]]:
        """Reads a data set's folder or gold file. One InputError lists every problem.

        It reads no footage, so that `score` works without it.
        """
        ...

    def sampling(self, item: Item[GoldT], interval: float, long_side: int) -> Sampling: ...

    def read_predictions(self, path: Path, items: Sequence[Item[GoldT]]) -> Iterable[Transcript]:
        """Usually `predictions.read_predictions`; a benchmark may add its authors' format."""
        ...

    def spoken(self, text: str) -> str:
        """A reply less its markup and outer white space; empty if it means silence.

        `dialogue.clean_reply_text` implements the silence tokens of the built-in benchmarks.
        Stored replies are cleaned again when they are scored, so this must be idempotent.
        """
        ...

    async def grade(
        self,
        item: Item[GoldT],
        transcript: Transcript,
        options: OptionsT,
        verdicts: Verdicts,
        frames: Frames | None,
    ) -> Grade:
        """Replies come sorted, as spoken and never empty. A failure earns the worst grade.

        The local judge answers only requests for Coverage and Repetition.
        """
        ...

    def metrics(self, sums: Mapping[str, Values], options: OptionsT) -> dict[str, Values]:
        """`score` and each column, element by element; NaN where the sums hold no such episode.

        There is an element for each subset or resample. `sums` gives zeros for a name that no
        grade used.
        """
        ...


def get_rules_version(benchmark: Benchmark[Any, Any]) -> int:
    return int(getattr(benchmark, "rules_version", 1))


def span_name(item_id: str, index: int) -> str:
    """Names a target in a judge request's `about` and in `Options.dropped`."""
    return f"{item_id}, span {index + 1}"


def ratio(total: Values, count: Values, otherwise: float = np.nan) -> Values:
    return np.where(count > 0, total / np.where(count > 0, count, 1), otherwise)


def mean_of_present(parts: Iterable[Values]) -> Values:
    """The mean of the parts that are not NaN, element by element."""
    stacked = np.stack(list(parts))
    present = ~np.isnan(stacked)
    return ratio(np.where(present, stacked, 0).sum(axis=0), present.sum(axis=0))


def check_judge(items: Iterable[Item[GoldT]], practice: bool) -> None:
    """Refuses, before anything is played, a practice judge that would have to look at frames."""
    if practice and (item := next((i for i in items if i.judge_sees_frames), None)):
        raise InputError(
            f"Episode {item.id!r} is graded from its frames, which the local judge cannot see. "
            "Choose the judge gemini or openai:MODEL."
        )


def replies_between(replies: Sequence[Reply], start: float, end: float) -> Sequence[Reply]:
    """Of sorted replies, those with start <= time <= end."""
    first = bisect_left(replies, start, key=lambda reply: reply.time)
    return replies[first : bisect_right(replies, end, key=lambda reply: reply.time)]
