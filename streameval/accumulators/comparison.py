"""Which of two models is better, by a test that may be read after every row.

The interval is an empirical-Bernstein confidence sequence for the mean difference in loss, as in
Choe and Ramdas, "Comparing Sequential Forecasters" (arXiv 2110.00115). For differences in [-1, 1]
whose sum is S away from its expectation, with variation V, and for any bet λ under 1/2,
exp(λS - ψ(λ)V) has at most a 2.5% chance of ever reaching 40. Nor has an average of these over
many bets, and the S at which that average is 40 is the interval's half-width.
"""

import math
from collections.abc import Iterable
from typing import Any, Literal, cast

import numpy as np

from streameval._kernels.state.comparison import ComparisonKernel
from streameval._kernels.state.intervals import UNDEFINED, Interval
from streameval.accumulators.base import Accumulator
from streameval.accumulators.tasks import accumulator_for

Verdict = Literal["better", "worse", "undecided"]
Loss = Literal["brier", "zero_one", "smaller_error"]

# Bold bets decide early, and cautious ones keep the interval narrow over billions of rows.
_PLACES = np.arange(48)
_BETS = 0.45 * 2.0 ** (-_PLACES / 2)
_PSI = (-np.log1p(-2 * _BETS) - 2 * _BETS) / 4
_LOG_SHARES = np.log(6 / ((_PLACES + 6) * (_PLACES + 7)))
_LOG_ODDS = math.log(40)


def boundary(variation: float) -> float:
    """How far the sum of the differences may stray, given their variation."""
    offsets = _LOG_SHARES - _PSI * variation - _LOG_ODDS
    # One bet alone reaching the odds is too far. Newton's steps on this convex curve stay too
    # far as they close in, so stopping early is safe.
    distance = float((-offsets / _BETS).min())
    for _ in range(4):
        terms = np.exp(_BETS * distance + offsets)
        distance -= math.log(terms.sum()) * terms.sum() / (terms * _BETS).sum()
    return float(distance)


class Comparison(ComparisonKernel):
    """A challenger against a champion, on rows that both have predicted.

    Give it the rows in the order that they were predicted, not that in which their labels came.

    >>> c = Comparison("binary")
    >>> for y in [0, 1] * 100:
    ...     c.update(y, champion=0.5, challenger=0.9 if y else 0.1)
    >>> c.verdict, c.loss, round(c.difference, 2)
    ('better', 'brier', -0.24)
    """

    def __init__(
        self,
        task: str,
        threshold: float | None = None,
        classes: Iterable[object] | None = None,
        *,
        logits: bool = False,
    ) -> None:
        super().__init__(accumulator_for(task, threshold, classes, logits))

    @classmethod
    def _like(cls, pattern: Accumulator) -> "Comparison":
        """One that shares the pattern's encoder, and so takes the same rows."""
        comparison = cls.__new__(cls)
        ComparisonKernel.__init__(comparison, pattern)
        return comparison

    @property
    def n(self) -> int:
        return self._champion.n

    @property
    def champion(self) -> Accumulator:
        """The champion's metrics on these rows."""
        return cast(Accumulator, self._champion).copy()

    @property
    def challenger(self) -> Accumulator:
        return cast(Accumulator, self._challenger).copy()

    @property
    def loss(self) -> Loss:
        """Brier while both models have given probabilities for every row, and otherwise 0/1.
        For regression, the model with the larger error loses the row."""
        if cast(Accumulator, self._champion).task == "regression":
            return "smaller_error"
        return "zero_one" if self._improper else "brier"

    @property
    def _sequence(self) -> dict[str, float]:
        return self._by_brier if self.loss == "brier" else self._by_outcome

    @property
    def difference(self) -> float:
        """The challenger's mean loss less the champion's: under 0, the challenger leads."""
        return self._sequence["total"] / self._weight if self._rows else math.nan

    @property
    def interval(self) -> Interval:
        """Holds the true mean difference at every reading, in 95% of comparisons or more."""
        if not self._rows:
            return UNDEFINED
        unit = self._heaviest
        half = boundary(self._sequence["variation"] / unit / unit) * unit / self._weight
        # Each row that came out of order stands for one still missing, perhaps all on one side.
        half += min(self._late, self._waiting) / self.n
        return max(self.difference - half, -1.0), min(self.difference + half, 1.0)

    @property
    def verdict(self) -> Verdict:
        """What the challenger is."""
        low, high = self.interval
        return "better" if high < 0 else "worse" if low > 0 else "undecided"

    _NUMBERS = (
        *("_by_brier", "_by_outcome", "_weight", "_heaviest"),
        *("_rows", "_improper", "_late", "_waiting"),
    )

    def __getstate__(self) -> tuple[Accumulator, Accumulator, dict[str, Any]]:
        numbers = {name: getattr(self, name) for name in self._NUMBERS}
        return self.champion, self.challenger, numbers

    def __setstate__(self, state: tuple[Accumulator, Accumulator, dict[str, Any]]) -> None:
        champion, challenger, numbers = state
        self._champion._absorb(champion)
        self._challenger._absorb(challenger)
        for name in self._NUMBERS:
            setattr(self, name, numbers[name])

    def _absorb(self, other: "Comparison") -> None:
        """Adds the rows of another, as if they had come after its own."""
        self._champion._absorb(other._champion)
        self._challenger._absorb(other._challenger)
        for name in self._NUMBERS:
            ours, theirs = getattr(self, name), getattr(other, name)
            if isinstance(ours, dict):
                setattr(self, name, {key: ours[key] + theirs[key] for key in ours})
            else:
                setattr(self, name, max(ours, theirs) if name == "_heaviest" else ours + theirs)

    def __reduce__(self) -> tuple[Any, ...]:
        pattern = cast(Accumulator, self._champion)._blank()
        return type(self)._like, (pattern,), self.__getstate__()

    def __repr__(self) -> str:
        low, high = self.interval
        return (
            f"<Comparison n={self.n:,} verdict={self.verdict} {self.loss} "
            f"difference={self.difference:.4g} ({low:.4g} to {high:.4g})>"
        )
