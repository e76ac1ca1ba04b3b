"""Which of two models is better, by a test that may be read after every row."""

import math
from collections.abc import Iterable
from typing import Any, cast

from streameval._kernels.state.comparison import ComparisonKernel
from streameval._kernels.state.intervals import Interval
from streameval.accumulators import sequences, upgrade
from streameval.accumulators.base import Accumulator
from streameval.accumulators.tasks import accumulator_for
from streameval.accumulators.verdicts import Judgement, Loss, Verdict, check_loss, judge

_COUNTS = "_improper", "_changes", "_late", "_waiting", "_early"


class Comparison(ComparisonKernel):
    """A challenger against a champion, on rows that both have predicted.

    Give it the rows in the order that they were predicted, not that in which their labels came.

    >>> c = Comparison("binary")
    >>> for y in [0, 1] * 100:
    ...     c.update(y, champion=0.5, challenger=0.9 if y else 0.1)
    >>> c.verdict, c.loss, round(c.difference, 2)
    ('better', 'brier', -0.24)
    """

    _loss: Loss | None = None

    def __init__(
        self,
        task: str,
        threshold: float | None = None,
        classes: Iterable[object] | None = None,
        *,
        logits: bool = False,
        loss: str | None = None,
    ) -> None:
        super().__init__(accumulator_for(task, threshold, classes, logits))
        self._loss = check_loss(task, loss)

    @classmethod
    def _like(cls, pattern: Accumulator, loss: Loss | None = None) -> "Comparison":
        """One that shares the pattern's encoder, and so takes the same rows."""
        comparison = cls.__new__(cls)
        ComparisonKernel.__init__(comparison, pattern)
        comparison._loss = loss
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

    def _judged(self) -> Judgement:
        with self._champion._encoder.lock:
            return judge(self, self._loss)

    @property
    def loss(self) -> Loss:
        """Unless it was given: Brier if the models give probabilities, else 0/1; or MAE."""
        return self._judged().loss

    @property
    def difference(self) -> float:
        """The challenger's mean loss less the champion's: under 0, the challenger leads."""
        return self._judged().difference

    @property
    def interval(self) -> Interval:
        """Holds the true mean difference at every reading, in about 95% of comparisons."""
        return self._judged().interval

    @property
    def verdict(self) -> Verdict:
        """What the challenger is."""
        return self._judged().verdict

    @property
    def reason(self) -> str:
        """The verdict's, in one sentence."""
        return self._judged().reason

    @property
    def left_out(self) -> int:
        """The rows that lack the loss, or count for less than their extreme weight."""
        return self._judged().left_out

    def __getstate__(self) -> tuple[Accumulator, Accumulator, dict[str, Any]]:
        codebook, last = self._champion._encoder.codebook, self._last_truth
        numbers = {
            "counts": [getattr(self, name) for name in _COUNTS],
            "last_label": codebook.labels[int(last)] if codebook and last >= 0 else None,
            "differences": [each.dump() for each in self._differences],
        }
        return self.champion, self.challenger, numbers

    def __setstate__(self, state: tuple[Accumulator, Accumulator, dict[str, Any]]) -> None:
        champion, challenger, numbers = state
        if "_by_brier" in numbers:
            numbers = upgrade.comparison_from_version_1(numbers, champion.task)
        self._champion._absorb(champion)
        self._challenger._absorb(challenger)
        for name, count in zip(_COUNTS, numbers["counts"], strict=True):
            setattr(self, name, count)
        codebook, last = self._champion._encoder.codebook, numbers["last_label"]
        if codebook and last is not None and (code := codebook.find(last)) is not None:
            self._last_truth = code
        for each, stored in zip(self._differences, numbers["differences"], strict=True):
            each.load(stored)

    def _absorb(self, other: "Comparison") -> None:
        """Adds the rows of another, which have no place in the order of its own."""
        self._champion._absorb(other._champion)
        self._challenger._absorb(other._challenger)
        for name in _COUNTS:
            setattr(self, name, getattr(self, name) + getattr(other, name))
        for ours, theirs in zip(self._differences, other._differences, strict=True):
            if (mean := sequences.of_all(theirs)).rows:
                ours.loose_rows += mean.rows
                ours.loose_weight += mean.weight
                ours.loose_total += mean.value * mean.weight
                ours.loose_spread = math.hypot(ours.loose_spread, mean.error * mean.weight)
                ours.heaviest = max(ours.heaviest, theirs.heaviest)

    def __reduce__(self) -> tuple[Any, ...]:
        pattern = cast(Accumulator, self._champion)._blank()
        return type(self)._like, (pattern, self._loss), self.__getstate__()

    def __repr__(self) -> str:
        verdict, _, loss, difference, (low, high), _ = self._judged()
        return (
            f"<Comparison n={self.n:,} verdict={verdict} {loss} "
            f"difference={difference:.4g} ({low:.4g} to {high:.4g})>"
        )
