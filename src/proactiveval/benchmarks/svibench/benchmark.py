"""SVI-Bench as a Benchmark."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from proactiveval.benchmarks.base import Grade, Item, Metric, Values, ratio
from proactiveval.benchmarks.dialogue import clean_reply_text
from proactiveval.benchmarks.predictions import read_predictions
from proactiveval.benchmarks.svibench.dataset import find_unread_files, load_items
from proactiveval.benchmarks.svibench.gold import Gold
from proactiveval.benchmarks.svibench.grading import SviOptions, grade_episode
from proactiveval.judges.request import Verdicts
from proactiveval.media.footage import Sampling
from proactiveval.media.frames import Frames
from proactiveval.metrics.svi import DIMENSIONS
from proactiveval.sandbox_runner.transcript import Transcript

QUESTION_SECONDS = 180
"""A reply's time is its arrival, which can be this long after a question on the last frame."""
MEANINGS = {
    "D1": "Speaking at each event, once and not early.",
    "D2": "Keeping quiet when nothing is due.",
    "D3": "How soon replies arrive, by the wall clock.",
    "D4": "Whether replies give the key information.",
    "D5": "Recalling what came earlier, and seeing handed-over work through.",
}


class SviBench:
    name = "svibench"
    title = "SVI-Bench"
    explanation = (
        "The video plays in real time while a viewer makes requests, and a system that is still "
        "thinking misses frames. Each item is graded 1, 0.5 or 0 on those of five dimensions that "
        "apply. The lower of D1 and D2 is kept, and averaged with the others."
    )
    columns = (
        Metric("without_d3", "Without D3", "The score without latency, which hardware affects."),
        *(
            Metric(
                name.lower(),
                name,
                f"{DIMENSIONS[name].capitalize()}. {meaning} The mean over items where it applies.",
            )
            for name, meaning in MEANINGS.items()
        ),
        Metric(
            "svi_style",
            "SVI-style",
            "The share of items graded by rule from timed events, and not by the authors' "
            "five-stage judge. Such a score cannot be compared with published ones.",
            higher_is_better=False,
            headline=False,
            caveat=True,
        ),
    )
    options = SviOptions
    interval = 1.0
    real_time = True
    rules_version = 2

    def load(self, path: Path) -> list[Item[Gold]]:
        return load_items(path)

    def load_named_files(self, path: Path) -> list[Item[Gold]]:
        return load_items(path, named_files_only=True)

    def find_unread_files(self, path: Path, items: Sequence[Item[Gold]]) -> list[str]:
        return find_unread_files(path)

    def sampling(self, item: Item[Gold], interval: float, long_side: int) -> Sampling:
        return Sampling(interval, first=0, long_side=long_side)

    def read_predictions(self, path: Path, items: Sequence[Item[Gold]]) -> Iterable[Transcript]:
        return read_predictions(path, items, seconds_past_the_end=QUESTION_SECONDS)

    def spoken(self, text: str) -> str:
        return clean_reply_text(text)

    async def grade(
        self,
        item: Item[Gold],
        transcript: Transcript,
        options: SviOptions,
        verdicts: Verdicts,
        frames: Frames | None,
    ) -> Grade:
        return await grade_episode(item, transcript, options, verdicts, frames)

    def metrics(self, sums: Mapping[str, Values], options: SviOptions) -> dict[str, Values]:
        names = ("score", "without_d3", *map(str.lower, DIMENSIONS))
        means = {name: ratio(sums[name], sums[f"{name} items"]) for name in names}
        return {**means, "svi_style": ratio(sums["svi_style"], sums["score items"])}
