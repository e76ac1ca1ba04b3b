"""Learns how long a stream's labels take, and so when a prediction without one is overdue.

A wait that is too short reads a window before its slower labels are in, and gives wrong numbers.
One that is too long only gives them later. So wherever the delays are in doubt, it errs long.
"""

import math
from collections.abc import Mapping

import msgspec
import numpy as np
from numpy.typing import NDArray

from streameval._kernels.join.delays import EDGES, Delays

Floats = NDArray[np.float64]

SHORTEST = 3600.0
"""Seconds."""
_NEARLY_ALL = 0.995
_FEW_LABELS = 10
RARE = 0.001
_FALL_SECONDS = 900.0
"""A shorter wait is taken up only after this long, by when a batch of labels is all in."""
_LEAST_HALF_LIFE = 7 * 86400.0


class Settling(msgspec.Struct, array_like=True):
    """Times are on the join's clock."""

    wait: float = math.inf
    falls_at: float = math.inf
    faded_at: float = math.inf

    def review(self, delays: Delays, decided: Mapping[int, float], clock: float) -> None:
        """``decided`` has each class's share of the decisions, by its code."""
        wanted = max(_wait(delays, decided), SHORTEST)
        if wanted >= self.wait or clock >= self.falls_at:
            self.wait, self.falls_at = wanted, math.inf
        else:
            self.falls_at = min(self.falls_at, clock + _FALL_SECONDS)
        if clock > self.faded_at + SHORTEST:
            kept = 0.5 ** ((clock - self.faded_at) / max(_LEAST_HALF_LIFE, 4 * self.wait))
            delays.use(delays.labels * kept, delays.decisions * kept)
            delays.longest_gap *= kept
            self.faded_at = clock
        self.faded_at = min(self.faded_at, clock)


def corrected(delays: Delays) -> Floats:
    """Each class's labels by their delay. A young stream has had few predictions that are old
    enough for a long one, so those count for more."""
    age = max(delays.last_label - delays.first, 1e-9)
    return np.asarray(delays.labels / np.maximum(1 - EDGES[:-1] / age, 0.1))


def quantile(counts: Floats, share: float) -> Floats:
    """Of the delays in each row of counts, none of which is empty."""
    totals = counts.cumsum(axis=1)
    wanted, rows = share * totals[:, -1], np.arange(len(counts))
    at = (totals < wanted[:, None]).sum(axis=1)
    beyond = (totals[rows, at] - wanted) / counts[rows, at]
    return np.asarray(EDGES[at + 1] - beyond * np.diff(EDGES)[at])


def _wait(delays: Delays, decided: Mapping[int, float]) -> float:
    seen, counts = delays.labels.sum(axis=1), corrected(delays)
    if seen.sum() < _FEW_LABELS:
        return math.inf
    labelled = counts.sum() / max(delays.decisions.sum(), 1)
    matter = (seen >= _FEW_LABELS) & (seen >= RARE * seen.sum())
    for code, share in decided.items():
        count = seen[code] if 0 <= code < len(seen) else 0
        if count:
            matter[code] = True
        # Its labels may be the ones that are missing, unless nearly all are.
        if count < min(_FEW_LABELS, share * seen.sum() / 2) and labelled > 0.2:
            return math.inf
    if not matter.any():
        return math.inf

    p99, age = quantile(counts[matter], 0.99), delays.last_label - delays.first
    if (age < p99 * (1.5 + 100 / seen[matter])).any():
        wait = max(3 * p99.max(), age + _FALL_SECONDS)  # Later labels may still be to come.
    elif labelled < 0.5:
        wait = 3 * p99.max()
    else:
        wait = EDGES[EDGES.searchsorted(quantile(counts[matter], _NEARLY_ALL).max())]
    # While predictions come and labels do not, it is the labels' sender that is late.
    silence = delays.last_prediction - delays.last_label - delays.longest_gap
    return float(wait + max(silence, 0) * (silence > 0.01 * wait))
