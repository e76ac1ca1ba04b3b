"""An interval for a mean difference in loss, which may be read after every row.

It is an asymptotic confidence sequence (Waudby-Smith and others, arXiv 2103.06476): a normal
interval whose multiplier grows slowly with the rows, from 3 at a few thousand to 4.6 at a billion.
The variance is that between blocks of neighbouring rows. So rows may be related, as long as the
relation is short beside a block, and a loss need only have a finite variance.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streameval._kernels.state.differences import BLOCK_ROWS, BLOCKS_KEPT, Differences

_ALPHA = 0.05
_TUNED_ROWS = 250
"""The sequence is narrowest at about ten times so many."""
_CAP = 30
"""None of the three heaviest rows weighs more than so many of the fourth."""


class Mean(NamedTuple):
    rows: int
    value: float
    error: float
    """Its standard error."""
    skew: float = 0.0
    """How far one of the rare blocks that skew it would move it."""
    freedom: float = 0.0
    weight: float = 0.0
    heaviest: float = 0.0

    def interval(self, z: float, unseen: float = 0.0) -> tuple[float, float]:
        """``unseen`` is a difference that may be possible although no row has had it yet."""
        exponent = z * z / max(self.freedom - 0.5, 1e-9)
        if exponent > 20:
            return -math.inf, math.inf
        student = math.sqrt(self.freedom * math.expm1(exponent))
        half = student * math.hypot(self.error, unseen * self.heaviest / self.weight)
        lean = self.skew * z * z / 3
        return self.value - half + min(lean, 0), self.value + half + max(lean, 0)


def multiplier(rows: int) -> float:
    spread = max(rows, 1) / _TUNED_ROWS
    return math.sqrt((1 + 1 / spread) * math.log((1 + spread) / _ALPHA**2))


def capped(differences: Differences) -> int:
    """How many rows count for less than their weight."""
    return sum(weight > _cap(differences) for weight, _ in differences.heavy_rows())


def _cap(differences: Differences) -> float:
    return _CAP * differences.heaviest or math.inf


def of_all(differences: Differences) -> Mean:
    levels, cap = differences.levels(), _cap(differences)
    heavy = [(min(weight, cap), each) for weight, each in differences.heavy_rows()]
    rows = differences.rows + differences.loose_rows + len(heavy)
    weight, total = levels[-1].sum(axis=0).tolist()
    weight += differences.loose_weight + sum(each for each, _ in heavy)
    total += differences.loose_total + sum(map(math.prod, heavy))
    if rows <= 0 or not weight > 0:
        return Mean(0, math.nan, math.nan)
    value = total / weight
    spread, skew, blocks = _scatter(levels[-1], differences.rows, BLOCK_ROWS << len(levels) - 1)
    spread = math.hypot(spread, differences.loose_spread, *(w * (x - value) for w, x in heavy))
    blocks = min(blocks + max(differences.loose_rows, 0) / BLOCK_ROWS, BLOCKS_KEPT)
    heaviest = differences.heaviest
    return Mean(rows, value, spread / weight, skew / weight, blocks - 1, weight, heaviest)


def of_latest(differences: Differences) -> Iterator[Mean]:
    """Over the last 640 rows or so, then twice as many, and so on."""
    for level, blocks in enumerate(differences.levels()[:-1]):
        size = BLOCK_ROWS << level
        rows = (BLOCKS_KEPT - 1) * size + differences.rows % size
        weight, total = blocks.sum(axis=0).tolist()
        spread, skew, count = _scatter(blocks, rows, size)
        shares = total / weight, spread / weight, skew / weight
        yield Mean(rows, *shares, count - 1, weight, differences.heaviest)


def _scatter(blocks: NDArray[np.float64], rows: int, size: int) -> tuple[float, float, float]:
    """The standard deviation of the blocks' total, its third moment over its second, and the
    number of blocks."""
    (weights, totals), count = blocks.T, rows / size
    if count <= 1:
        return 0.0, 0.0, count
    with np.errstate(all="ignore"):
        residuals = totals - weights * (totals.sum() / weights.sum())
        largest = float(abs(residuals).max())
        residuals /= largest or 1
    second, third = (float((residuals**power).sum()) for power in (2, 3))
    # A burst as long as the shortest block, cut in two by its edge, hides a third of its variance.
    variance = second * count / (count - 1) * (1 + BLOCK_ROWS / 2 / size)
    return largest * math.sqrt(variance), largest * third / (second or 1), count
