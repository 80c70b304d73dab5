"""Gold files that are recognized by their contents, because their names are not the usual ones."""

import logging
from collections import Counter
from collections.abc import Callable, Container, Hashable, Iterable, Mapping
from pathlib import Path
from typing import TypeVar

from proactiveval.benchmarks.base import Item

T = TypeVar("T")

logger = logging.getLogger(__name__)


def select_new_records(
    records: Iterable[tuple[str, T]], known_keys: Container[Hashable], key: Callable[[T], Hashable]
) -> list[tuple[str, T]]:
    """Return the (location, record) pairs whose `key` is not in `known_keys`.

    Such a file may be a backup or a report that repeats the gold, so a known key is not an error.
    The skipped records are reported once for each file.
    """
    new_records = []
    skipped_counts: Counter[str] = Counter()
    for location, record in records:
        if key(record) in known_keys:
            skipped_counts[location.partition(", ")[0]] += 1
        else:
            new_records.append((location, record))
    for name, count in skipped_counts.items():
        logger.warning("Skipped %d record(s) in %s: the main gold file has their ids.", count, name)
    return new_records


def read_gold_files(
    files: Mapping[str, Path],
    read_items: Callable[[Path, str], Iterable[tuple[str, Item[T]]]],
    is_main_file: Callable[[Path], bool],
    named_files_only: bool,
) -> list[tuple[str, Item[T]]]:
    """Return the (location, item) pairs of the main files, then the other files' new ones.

    Another episode under a known id is returned, so that the caller rejects the repeated id.
    """

    def get_key(item: Item[T]) -> Hashable:
        return item.id, item.subset, item.footage, item.turns, item.duration

    main_items: list[tuple[str, Item[T]]] = []
    additional_items: list[tuple[str, Item[T]]] = []
    for name, file in files.items():
        if is_main_file(file):
            main_items += read_items(file, name)
        elif named_files_only:
            log_unnamed_file(name)
        else:
            additional_items += read_items(file, name)
    known_keys = {get_key(item) for _, item in main_items}
    return main_items + select_new_records(additional_items, known_keys, get_key)


def log_unnamed_file(name: str) -> None:
    logger.warning(
        "Skipped %s: ProactivEval 0.1 imported this dataset without it. To use it in a new phase, "
        "give it the standard file name and import the dataset again.",
        name,
    )
