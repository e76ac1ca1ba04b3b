"""Whether a window's predictions are unlike those of the windows before it.

Tests of significance flag every large window, and fixed limits every small one. This limit is the
sum of two parts: four times what is usual for the stream, which allows for its seasons, and what
chance gives a window of this size once in a hundred.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streameval._kernels.input.classes import OTHER
from streameval._kernels.windows.predictions import Predictions, divergence, pooled, tables
from streameval.monitor.snapshot import Distribution, Drift
from streameval.windows.calendar import DAY, WEEK

Floats = NDArray[np.float64]

POOL_WINDOWS = 168
FEWEST_WINDOWS = 4
FEWEST_ROWS = 30
_LEAST_LIMIT = 0.01
_MOST_LIMIT = 0.35
"""A score that has become constant passes it, however unsteady the stream."""
_MOST_CLASSES = 20


class _Usual(NamedTuple):
    """The pool's shares of some bins, and how far its windows' lie from them beyond chance."""

    shares: Floats
    freedom: int
    spread: float
    rows: float

    @classmethod
    def of(cls, counts: Floats) -> "_Usual":
        sizes, totals = counts.sum(axis=1), counts.sum(axis=0)
        shares, freedom = totals / totals.sum(), max(int((totals > 0).sum()) - 1, 1)
        excess = np.array([divergence(each, shares) for each in counts]) - freedom / 8 / sizes
        # Each window is itself in the pool. A past fault must not blind it to the next.
        excess = np.minimum(excess, 3 * abs(np.sort(excess)[len(excess) * 4 // 5]))
        spread = float(excess.mean()) * (len(counts) / (len(counts) - 1)) ** 2
        return cls(shares, freedom, spread, float(totals.sum()))

    def judge(self, counts: Floats, rows: int, caution: float, z: float = 2.326) -> Drift:
        # Wilson and Hilferty's point of chi-squared, by default for 99%.
        scale = 2 / 9 / self.freedom
        chance = self.freedom * (1 - scale + z * math.sqrt(scale)) ** 3 / 8
        # Where nearly all fall in one bin, even losing all the rest is a small divergence.
        least = _LEAST_LIMIT * min(10 * (1 - float(self.shares.max())), 1)
        limit = min(caution * max(least, 4 * self.spread), _MOST_LIMIT)
        limit += chance * (1 / rows + 1 / self.rows)
        return Drift(divergence(counts, self.shares), limit)


class Pool:
    """The predictions of up to 168 past windows, each ``length`` seconds long."""

    def __init__(self, windows: Sequence[Predictions], length: float) -> None:
        pool = pooled(windows, windows[0].limit)
        self._starts, self._edges = _deciles(pool)
        self._values = _Usual.of(tables(list(windows), self._starts, 1)[..., 0])
        self._classes = commonest(pool.decided, _MOST_CLASSES)
        if self._classes:
            self._decisions = _Usual.of(np.array([self._by_class(each) for each in windows]))
        elif pool.positives:
            self._decisions = _Usual.of(np.array([_by_decision(each) for each in windows]))
        self._is_binary = bool(pool.positives)
        # A pool that has not yet seen a whole day, or a whole week, does not know their seasons.
        seen, most = len(windows) * length, POOL_WINDOWS * length
        self._caution = 1.0 + 4 * (seen < DAY <= most) + 2 * (seen < WEEK <= most)

    @classmethod
    def of(cls, windows: Sequence[Predictions], length: float) -> "Pool | None":
        """None if they are too few."""
        windows = [each for each in windows[-POOL_WINDOWS:] if each.n]
        enough = len(windows) >= FEWEST_WINDOWS and sum(x.n for x in windows) >= 10 * FEWEST_ROWS
        return cls(windows, length) if enough else None

    def judge(self, window: Predictions, steady: bool) -> Drift:
        """Of a multiclass window's two comparisons, the one that is nearer its limit. A binary
        one's decisions count only if they have drifted under a ``steady`` threshold."""
        found = [self._values.judge(self._by_value(window), window.n, self._caution)]
        if self._classes:
            found.append(self._decisions.judge(self._by_class(window), window.n, self._caution))
        elif self._is_binary and steady and found[0].value <= found[0].limit:
            of_decisions = self._decisions.judge(_by_decision(window), window.n, self._caution, 3.7)
            found += [of_decisions] * (of_decisions.value > of_decisions.limit)
        return max(found, key=lambda drift: drift.value / drift.limit)

    def distribution(self, window: Predictions) -> Distribution:
        if self._classes:
            shares = self._by_class(window) / window.n, self._decisions.shares
            return Distribution([*self._classes, OTHER], *(each.tolist() for each in shares))
        # The two outer bins, which the pool has nothing in, join their neighbours.
        shares = self._by_value(window) / window.n, self._values.shares
        starts = [0, *range(2, len(self._starts) - 1)]
        return Distribution(self._edges, *(np.add.reduceat(x, starts).tolist() for x in shares))

    def _by_value(self, window: Predictions) -> Floats:
        return tables([window], self._starts, 1).ravel()

    def _by_class(self, window: Predictions) -> Floats:
        decided = window.decided
        counts = [decided.get(label, 0) for label in self._classes]
        return np.array([*counts, window.n - sum(counts)], float)


def commonest(counts: dict[Any, int], most: int) -> list[Any]:
    by_name = sorted(counts, key=str)
    return sorted(by_name, key=counts.__getitem__, reverse=True)[:most]


def _by_decision(window: Predictions) -> Floats:
    return np.array([window.n - window.positives, window.positives], float)


def _deciles(pool: Predictions) -> tuple[NDArray[np.uint64], list[float | None]]:
    """The first key of each bin, with one bin more on either side of all the pool's values, and
    the least value of each of the others. A value that fills a decile has a bin to itself."""
    starts, (counts, least) = pool.starts(), pool.table().T[:2]
    ends = counts.cumsum() / counts.sum()
    cuts = np.r_[0, ends.searchsorted(np.arange(1, 10) / 10 - 1e-9) + 1]
    cuts = np.unique(np.r_[cuts, np.flatnonzero(counts > counts.sum() / 10)])
    cuts = cuts[cuts < len(starts)]
    beyond = starts[-1] + np.uint64(1 << pool.shift)
    edges = [None if math.isnan(value) else value for value in least[cuts].tolist()]
    return np.array([0, *starts[cuts], beyond], np.uint64), edges
