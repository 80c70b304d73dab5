"""P³IBench as a Benchmark."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path

from proactiveval.benchmarks.base import Grade, Item, Metric, Values, mean_of_present, ratio
from proactiveval.benchmarks.dialogue import clean_reply_text
from proactiveval.benchmarks.p3ibench.dataset import TASKS, Gold, find_unread_files, load_items
from proactiveval.benchmarks.p3ibench.grading import FIGURES, PrsOptions, grade_episode, streams_of
from proactiveval.benchmarks.p3ibench.results import rows_of
from proactiveval.benchmarks.predictions import read_predictions
from proactiveval.judges.request import Verdicts
from proactiveval.media.footage import Sampling
from proactiveval.media.frames import Frames
from proactiveval.metrics.prs import normalized
from proactiveval.sandbox_runner.transcript import Transcript

CLOSING_TAG = re.compile(r"</think>|</response>", re.IGNORECASE)
SILENCE = ("", "silence", "no reply", "no response")
LONGEST_SILENCE = 4000
"""A longer reply is normalized only once it is cut: Unicode's sorting of marks is quadratic."""


class P3iBench:
    name = "p3ibench"
    title = "P³IBench"
    explanation = (
        "A viewer gives one instruction as a video starts: to warn of an accident or a crime, to "
        "name an object or an event, or to step in with advice. The system scores by giving the "
        "right reply once, as near as it can to the moment at which it is due."
    )
    columns = (
        Metric(
            "prs_b",
            "PRS-B",
            "Each reply goes to the nearest target, and loses about 5% for each second that it is "
            "early or late. A target earns its best reply, divided by its number of replies.",
        ),
        Metric(
            "prs_u",
            "PRS-U",
            "As PRS-B, but each reply goes to the latest target before it, and an early one earns "
            "nothing.",
        ),
        *(
            Metric(task, task.capitalize(), f"PRS-B on the {task} task.", headline=False)
            for task in TASKS
        ),
        *(
            Metric(
                f"prs_{rule.lower()}_undivided",
                f"PRS-{rule} undivided",
                f"PRS-{rule} with no cost for further replies.",
                headline=False,
            )
            for rule in "BU"
        ),
        Metric(
            "first_reply_latency",
            "First-reply latency",
            "Seconds from a target to the first reply after it, right or wrong, averaged over the "
            "targets that got one before the next.",
            higher_is_better=False,
            headline=False,
            unit="seconds",
        ),
    )
    options = PrsOptions
    interval = 1.0
    real_time = False
    rules_version = 2

    def load(self, path: Path) -> list[Item[Gold]]:
        return load_items(path)

    def load_named_files(self, path: Path) -> list[Item[Gold]]:
        return load_items(path, named_files_only=True)

    def find_unread_files(self, path: Path, items: Sequence[Item[Gold]]) -> list[str]:
        return find_unread_files(path, items)

    def sampling(self, item: Item[Gold], interval: float, long_side: int) -> Sampling:
        return Sampling(interval, first=0, long_side=long_side, closing=item.duration)

    def read_predictions(self, path: Path, items: Sequence[Item[Gold]]) -> Iterable[Transcript]:
        return read_predictions(path, items, rows=partial(rows_of, items))

    def spoken(self, text: str) -> str:
        text = clean_reply_text(CLOSING_TAG.split(text)[-1])
        # Dropping punctuation leaves the brackets of <silence>, which are symbols.
        silent = len(text) <= LONGEST_SILENCE and normalized(text).strip("<>") in SILENCE
        return "" if silent else text

    async def grade(
        self,
        item: Item[Gold],
        transcript: Transcript,
        options: PrsOptions,
        verdicts: Verdicts,
        frames: Frames | None,
    ) -> Grade:
        return await grade_episode(item, transcript, options, verdicts)

    def metrics(self, sums: Mapping[str, Values], options: PrsOptions) -> dict[str, Values]:
        overall = {name: mean_of_present(_tasks(sums, name).values()) for name in FIGURES}
        return {
            "score": overall["prs_b"],
            **overall,
            **_tasks(sums, "prs_b"),
            "first_reply_latency": ratio(sums["latency"], sums["answered"]),
        }


def _tasks(sums: Mapping[str, Values], figure: str) -> dict[str, Values]:
    def of_set(name: str) -> Values:
        return mean_of_present(
            ratio(sums[f"{stream} {figure}"], sums[f"{stream} samples"])
            for stream in streams_of(name)
        )

    return {task: mean_of_present(map(of_set, sets)) for task, sets in TASKS.items()}
