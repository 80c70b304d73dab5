"""Python's garbage collector, during work that builds many lasting objects and no cycles."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

ALLOCATIONS_BETWEEN_COLLECTIONS = 100_000


@contextmanager
def collecting_seldom() -> Iterator[None]:
    """At its usual pace it walks through every reply and mark again and again, and frees none."""
    usual = gc.get_threshold()
    if not 0 < usual[0] < ALLOCATIONS_BETWEEN_COLLECTIONS:  # Off, or already slowed by another.
        yield
        return
    gc.set_threshold(ALLOCATIONS_BETWEEN_COLLECTIONS, *usual[1:])
    try:
        yield
    finally:
        gc.set_threshold(*usual)
