"""Finds the sample that a prediction is for, when sets use the same question ids."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from proactiveval.benchmarks.base import Item
from proactiveval.benchmarks.files import Problems
from proactiveval.benchmarks.folders import plain_name
from proactiveval.benchmarks.p3ibench.dataset import SETS, Gold
from proactiveval.benchmarks.predictions import PredictionRow, prediction_rows


def rows_of(
    items: Sequence[Item[Gold]], file: Path, name: str, problems: Problems
) -> Iterator[tuple[str, PredictionRow]]:
    """A row names its sample as SET/ID, or as ID if that or the file's name tells the set."""
    meant: dict[str, dict[str, str]] = defaultdict(dict)
    for item in items:
        bare = item.id.removeprefix(f"{item.subset}/")
        meant[bare][item.subset] = meant[f"{item.subset}/{bare}"][item.subset] = item.id
    named = _set_named(file.stem) or SETS.get(plain_name(file.parent.name), "")
    for where, row in prediction_rows(file, name, problems):
        by_set = meant.get(row.question_id, {})
        choices = [by_set[named]] if named in by_set else list(by_set.values())
        if len(choices) > 1:
            advice = f"write {' or '.join(map(repr, choices))}, or name the file after its set"
            problems.add(where, f"several sets use this id; {advice}")
            continue
        row.question_id = choices[0] if choices else row.question_id
        yield where, row


def _set_named(name: str) -> str:
    found = [subset for plain, subset in SETS.items() if plain in plain_name(name)]
    return found[0] if len(found) == 1 else ""
