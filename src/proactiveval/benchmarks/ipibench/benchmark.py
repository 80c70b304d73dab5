"""IPIBench as a Benchmark."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from proactiveval.benchmarks.base import Grade, Item, Metric, Values, mean_of_present, ratio
from proactiveval.benchmarks.dialogue import clean_reply_text
from proactiveval.benchmarks.ipibench.dataset import load_items
from proactiveval.benchmarks.ipibench.gold import GROUPS, SUBTYPES, Gold, Task
from proactiveval.benchmarks.ipibench.grading import IpiOptions, category, grade_episode
from proactiveval.benchmarks.ipibench.results import rows_of
from proactiveval.benchmarks.predictions import read_predictions
from proactiveval.judges.request import Verdicts
from proactiveval.media.footage import Sampling
from proactiveval.media.frames import Frames
from proactiveval.metrics.triggers import Timing
from proactiveval.sandbox_runner.transcript import Transcript

GROUP_COLUMNS = {
    "monitoring": ("Monitoring", "timing, understanding and repeated triggers"),
    "management": ("Task management", "cancelled, changed and concurrent tasks"),
    "interleaved": ("Interleaved", "questions before, during and after a task"),
}
ERRORS = {
    Timing.EARLY: "whose first trigger came 1 to 4 s early",
    Timing.LATE: "whose first trigger came 1 to 4 s late",
    Timing.MISSED: "with no trigger within 4 s",
}
RULES = ("strict", "published")


class IpiBench:
    name = "ipibench"
    title = "IPIBench"
    explanation = (
        "A viewer asks to be alerted to something, and may add, change or cancel that request, or "
        "ask a question, while the video plays. The system alerts by replying with <attention>, "
        "within a second of the event, and answers each question at once."
    )
    columns = (
        Metric(
            "strict",
            "Strict",
            "The share of items that are right in every part, with no false alarm and with short "
            "answers that match as whole words and do not hedge. It is the mean of the three "
            "groups of tasks.",
        ),
        Metric(
            "published",
            "Published",
            "The share of items that are right by the authors' rules, which look only within 4 s "
            "of each event, and accept any answer that holds the reference or is part of it.",
        ),
        *(
            Metric(
                f"{name}_{rules}",
                f"{label} ({rules})",
                f"The mean of three tasks, by the {rules} rules: {tasks}.",
                headline=False,
            )
            for rules in RULES
            for name, (label, tasks) in GROUP_COLUMNS.items()
        ),
        *(
            Metric(
                error.value,
                error.capitalize(),
                f"The share of all events {meaning}.",
                higher_is_better=False,
                headline=False,
            )
            for error, meaning in ERRORS.items()
        ),
        Metric(
            "polled",
            "Polled only",
            "The share of items read from the authors' result files. These record nothing outside "
            "the windows, so false alarms go unseen and Strict is an upper bound.",
            higher_is_better=False,
            headline=False,
            caveat=True,
        ),
    )
    options = IpiOptions
    interval = 1.0
    real_time = False
    rules_version = 2

    def load(self, path: Path) -> list[Item[Gold]]:
        return load_items(path)

    def load_named_files(self, path: Path) -> list[Item[Gold]]:
        return load_items(path, named_files_only=True)

    def sampling(self, item: Item[Gold], interval: float, long_side: int) -> Sampling:
        return Sampling(interval, first=0, long_side=long_side)

    def read_predictions(self, path: Path, items: Sequence[Item[Gold]]) -> Iterable[Transcript]:
        rows = partial(rows_of, {item.id: item for item in items})
        # Our own output folder also holds JSON files that are no results.
        endings = (".jsonl",) if (path / "predictions.jsonl").exists() else (".json", ".jsonl")
        return read_predictions(path, items, rows=rows, endings=endings)

    def spoken(self, text: str) -> str:
        return clean_reply_text(text)

    async def grade(
        self,
        item: Item[Gold],
        transcript: Transcript,
        options: IpiOptions,
        verdicts: Verdicts,
        frames: Frames | None,
    ) -> Grade:
        assert item.gold is not None
        return grade_episode(item.gold, item.turns, transcript, options)

    def metrics(self, sums: Mapping[str, Values], options: IpiOptions) -> dict[str, Values]:
        figures: dict[str, Values] = {}
        for rules in RULES:
            groups = {
                f"{name}_{rules}": mean_of_present(_mean(sums, task, rules) for task in tasks)
                for name, tasks in zip(GROUP_COLUMNS, GROUPS.values(), strict=True)
            }
            figures |= {rules: mean_of_present(groups.values()), **groups}
        events = sums[Timing.HIT] + sum(sums[error] for error in ERRORS)
        figures |= {error.value: ratio(sums[error], events) for error in ERRORS}
        items = np.sum([sums[f"{n} items"] for task in Task for n in _categories(task)], axis=0)
        polled = ratio(sums["polled"], items)
        return {"score": figures[options.rank_by], **figures, "polled": polled}


def _categories(task: Task) -> list[str]:
    return [category(task, subtype) for subtype in SUBTYPES.get(task, ("",))]


def _mean(sums: Mapping[str, Values], task: Task, rules: str) -> Values:
    names = _categories(task)
    return mean_of_present(ratio(sums[f"{name} {rules}"], sums[f"{name} items"]) for name in names)
