"""ProactivEval as a Benchmark."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from proactiveval.benchmarks.base import Grade, Item, Metric, Values, ratio
from proactiveval.benchmarks.dialogue import clean_reply_text
from proactiveval.benchmarks.predictions import read_predictions
from proactiveval.benchmarks.proactiveval.dataset import Gold, load_items
from proactiveval.benchmarks.proactiveval.grading import PaucOptions, grade_episode
from proactiveval.benchmarks.proactiveval.unread_files import find_unread_files
from proactiveval.judges.request import Verdicts
from proactiveval.media.footage import Sampling
from proactiveval.media.frames import Frames
from proactiveval.sandbox_runner.transcript import Transcript


class ProactivEval:
    name = "proactiveval"
    title = "ProactivEval"
    explanation = (
        "A viewer asks a question as a video starts. The system watches frame by frame, and "
        "decides for itself when to speak. Each right answer has a span of time in which it is "
        "due. A system scores by giving that answer early in its span, without repeating itself."
    )
    columns = (
        Metric(
            "pauc",
            "PAUC",
            "How early and how fully the replies give the right answer. A judge rates the replies "
            "so far each time the system speaks in a span; PAUC is the area under that curve, "
            "averaged over spans. Silence earns 25 out of 100.",
        ),
        Metric(
            "duplicate",
            "Duplicate",
            "Of the replies after the first in a span, the share that say nothing new, averaged "
            "over the spans with a reply.",
            higher_is_better=False,
        ),
    )
    options = PaucOptions
    interval = 0.5
    real_time = False
    rules_version = 2

    def load(self, path: Path) -> list[Item[Gold]]:
        return load_items(path)

    def find_unread_files(self, path: Path, items: Sequence[Item[Gold]]) -> list[str]:
        return find_unread_files(path, items)

    def sampling(self, item: Item[Gold], interval: float, long_side: int) -> Sampling:
        return Sampling(interval, first=interval, long_side=long_side)

    def read_predictions(self, path: Path, items: Sequence[Item[Gold]]) -> Iterable[Transcript]:
        return read_predictions(path, items)

    def spoken(self, text: str) -> str:
        return clean_reply_text(text)

    async def grade(
        self,
        item: Item[Gold],
        transcript: Transcript,
        options: PaucOptions,
        verdicts: Verdicts,
        frames: Frames | None,
    ) -> Grade:
        return await grade_episode(item, transcript, options, verdicts)

    def metrics(self, sums: Mapping[str, Values], options: PaucOptions) -> dict[str, Values]:
        pauc = ratio(sums["pauc"], sums["spans"])
        duplicate = ratio(sums["ratios"], sums["answered"], otherwise=0.0)
        score = options.pauc_weight * pauc + options.duplicate_weight * (1 - duplicate)
        return {"score": score, "pauc": pauc, "duplicate": duplicate}
