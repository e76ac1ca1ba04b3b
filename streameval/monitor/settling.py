"""Learns how long a stream's labels take, and so when a prediction without one is overdue.

A wait that is too short reads a window before its slower labels are in, and gives wrong numbers.
One that is too long only gives them later. So wherever the delays are in doubt, it errs long.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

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


class Decided(NamedTuple):
    name: int
    code: int | None
    """Its class, if it is one."""
    share: float


class Settling(msgspec.Struct, array_like=True):
    """Times are on the join's clock."""

    wait: float = math.inf
    falls_at: float = math.inf
    faded_at: float = math.inf

    def review(self, delays: Delays, decided: Sequence[Decided], clock: float) -> None:
        """``decided`` has the classes that are not rare among the decisions."""
        wanted = max(_wait(delays, decided), SHORTEST)
        if wanted >= self.wait or clock >= self.falls_at:
            self.wait, self.falls_at = wanted, math.inf
        else:
            self.falls_at = min(self.falls_at, clock + _FALL_SECONDS)
        if clock > self.faded_at + SHORTEST:
            kept = 0.5 ** ((clock - self.faded_at) / max(_LEAST_HALF_LIFE, 4 * self.wait))
            delays.use(delays.labels * kept, delays.decisions * kept, delays.answered * kept)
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


def _labels_of(decided: Decided, seen: Floats) -> float:
    return float(seen[decided.code]) if decided.code is not None and decided.code < len(seen) else 0


def awaited(delays: Delays, decided: Sequence[Decided]) -> list[int]:
    """The names that are often decided and have hardly been a label, so that theirs may be the
    labels that are missing. Not so if nearly all are, or if such a name's rows get other labels
    about as often as the rest do: then it is just a wrong answer."""
    seen, total = delays.labels.sum(axis=1), delays.decisions.sum()
    if seen.sum() < _FEW_LABELS or corrected(delays).sum() <= 0.2 * total:
        return []
    # A model of a rare class is wrong most of the time, and still its few hits matter.
    enough = 0.98 if len(seen) <= 2 else 2 / 3
    names = []
    for each in decided:
        answered, decisions = delays.answered[each.name], delays.decisions[each.name]
        usual = (delays.answered.sum() - answered) / max(total - decisions, 1)
        is_wrong = answered >= 100 and answered >= (enough * usual or 1) * decisions
        if _labels_of(each, seen) < min(_FEW_LABELS, each.share * seen.sum() / 2) and not is_wrong:
            names.append(each.name)
    return names


def _wait(delays: Delays, decided: Sequence[Decided]) -> float:
    seen, counts = delays.labels.sum(axis=1), corrected(delays)
    if seen.sum() < _FEW_LABELS:
        return math.inf
    labelled = counts.sum() / max(delays.decisions.sum(), 1)
    matter = (seen >= _FEW_LABELS) & (seen >= RARE * seen.sum())
    matter[[each.code for each in decided if _labels_of(each, seen)]] = True
    if awaited(delays, decided) or not matter.any():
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
