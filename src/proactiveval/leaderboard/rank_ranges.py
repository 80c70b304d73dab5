"""The best and the worst rank that the data allow each system.

A system is placed below another only if the interval of their difference excludes zero.
"""

import numpy as np
from numpy.typing import NDArray

from proactiveval.benchmarks.base import Values
from proactiveval.leaderboard.bootstrap import ROUNDING_NOISE, Spread, margin

ROWS_AT_ONCE = 256
PRODUCT_ERROR = 1e-4
"""Above the relative error of a sum of a thousand 32-bit products."""


class RankRanges:
    """Takes descending scores and their spreads. A system keeps its place in them as its slot."""

    def __init__(self, scores: Values, spread: Spread) -> None:
        count = len(scores)
        self._scores, self._spread = scores, spread
        self._above, self._below = np.zeros(count, np.int64), np.zeros(count, np.int64)
        # What all systems share, such as easy and hard videos, cancels in every difference.
        radius = margin(spread - spread.sum(axis=0) / max(count, 1)) * (1 + PRODUCT_ERROR)
        self._squares = np.einsum("ij,ij->i", spread, spread)
        for start in range(0, count, ROWS_AT_ONCE):
            rows = slice(start, min(start + ROWS_AT_ONCE, count))
            # No margin exceeds the sum of two radii, so rows from `end` on need no closer look.
            floor = (scores[rows] - radius[rows]).min() - ROUNDING_NOISE
            end = int(np.flatnonzero(scores + radius >= floor)[-1]) + 1
            near = slice(start, end)
            clear = self._apart(rows, near) & (scores[rows, None] > scores[near])
            self._below[rows] += clear.sum(axis=1) + count - end
            self._above[near] += clear.sum(axis=0)
            self._above[end:] += len(clear)

    def by_slot(self) -> NDArray[np.int64]:
        return np.stack([1 + self._above, len(self._scores) - self._below], axis=1)

    def put(self, slot: int, score: float, spread: Spread) -> None:
        """Replaces a system or, in the slot after the last, adds one."""
        if slot < len(self._scores):
            self._count(slot, -1)
        else:
            self._spread = np.vstack([self._spread, spread])
            self._scores, self._squares, self._above, self._below = (
                np.pad(each, (0, 1))
                for each in (self._scores, self._squares, self._above, self._below)
            )
        self._scores[slot], self._spread[slot], self._squares[slot] = score, spread, spread @ spread
        self._count(slot, 1)

    def _count(self, slot: int, weight: int) -> None:
        [apart] = self._apart(slice(slot, slot + 1), slice(None))
        ahead = apart & (self._scores > self._scores[slot])
        behind = apart & ~ahead
        self._below += weight * ahead
        self._above += weight * behind
        self._above[slot], self._below[slot] = ahead.sum(), behind.sum()

    def _apart(self, rows: slice, columns: slice) -> NDArray[np.bool_]:
        """Whether the interval of each pair's difference excludes zero."""
        ours, theirs = self._spread[rows], self._spread[columns]
        lead = np.abs(self._scores[rows, None] - self._scores[columns]).astype(np.float32)
        squares = self._squares[rows, None] + self._squares[columns]
        # For one row, waiting for the matrix library's threads on a busy server takes longest.
        products = np.einsum("ik,jk->ij", ours, theirs) if len(ours) == 1 else ours @ theirs.T
        excess = np.square(lead) - squares + 2 * products
        differs = lead > ROUNDING_NOISE
        apart: NDArray[np.bool_] = differs & (excess > 0)
        # The product's last digits depend on the matrices' shapes, and a verdict must not.
        doubtful = differs & (np.abs(excess) <= PRODUCT_ERROR * squares)
        for row in np.flatnonzero(doubtful.any(axis=1)):
            close = np.flatnonzero(doubtful[row])
            gaps = theirs[close].astype(np.float64) - ours[row]
            apart[row, close] = lead[row, close] > margin(gaps)
        return apart
