"""95% intervals, from a seeded paired bootstrap over videos.

A figure's *spread* is its deviation in each resample, scaled so that the vector's length is the
interval's half-width. Every system is resampled with the same videos, so the spread of a
difference is the difference of the spreads.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from proactiveval.benchmarks.base import Values

# Stored spreads pair with each other only while these two stay as they are.
RESAMPLES = 1000
SEED = 2026

ROUNDING_NOISE = 1e-9

Spread = NDArray[np.float32]
Formula = Callable[[Mapping[str, Values]], Mapping[str, Values]]


def spreads(sums: Mapping[str, Values], formula: Formula) -> dict[str, Spread]:
    """The spread of each figure that `formula` makes of per-video sums. NaN for one video."""
    videos = max((len(values) for values in sums.values()), default=0)
    totals: dict[str, Values] = defaultdict(lambda: np.zeros(RESAMPLES))
    totals.update({name: _weights(videos) @ values for name, values in sums.items()})
    return {name: _spread(draws, videos) for name, draws in formula(totals).items()}


def margin(spread: Spread | Values) -> Values:
    """Half the interval's width, for a spread or for each row of them. Unknown is the widest."""
    length = np.sqrt(np.einsum("...i,...i", spread, spread))
    return np.where(np.isnan(length), 2.0, length).astype(np.float64)


@lru_cache(maxsize=2)
def _weights(videos: int) -> Values:
    """How often each resample draws each video."""
    # Unlike NumPy's newer generators, this one gives the same numbers in every release.
    random = np.random.RandomState(SEED)
    weights = np.empty((RESAMPLES, videos))
    for row in weights:
        row[:] = np.bincount(random.randint(videos, size=videos), minlength=videos)
    return weights


def _spread(draws: Values, videos: int) -> Spread:
    """A resample that lacks the episodes for a figure says nothing about it."""
    known = np.isfinite(draws)
    if videos < 2 or known.sum() < 2:
        return np.full(RESAMPLES, np.nan, np.float32)
    deviations = np.where(known, draws - draws[known].mean(), 0)
    # A plain bootstrap is too sure of itself when videos are few; this is Student's correction.
    scale = _student_quantile(videos - 1) * np.sqrt(videos / (videos - 1) / (known.sum() - 1))
    return np.asarray(deviations * scale, dtype=np.float32)


def _student_quantile(degrees: int) -> float:
    """The 97.5th percentile of Student's t: exact values, then its series in 1 / degrees."""
    if degrees <= 3:
        return (12.706, 4.303, 3.182)[degrees - 1]
    return float(np.polyval([1.589, 2.556, 2.8225, 2.3723, 1.96], 1 / degrees))
