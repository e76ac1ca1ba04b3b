"""Curves and thresholds of the rows that have scores."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from streameval._kernels.input.encoders import Encoder
from streameval._kernels.state.ranking import PROBABILITY_SLIP, as_probabilities
from streameval.accumulators import thresholds
from streameval.accumulators.thresholds import Floats, OperatingPoint


class RocCurve(NamedTuple):
    fpr: Floats
    tpr: Floats
    thresholds: Floats


class PrCurve(NamedTuple):
    precision: Floats
    recall: Floats
    thresholds: Floats


@dataclass(frozen=True)
class CalibrationCurve:
    """An entry for each range of probability that has rows. It unpacks as its first two fields."""

    prob_true: Floats
    """The share of the range's rows that are positive."""
    prob_pred: Floats
    """Their mean score."""
    weights: Floats
    ece: float
    """The expected calibration error: the weighted mean distance between the first two."""
    ece_error: float
    """The exact ``ece`` is within this of it."""

    def __iter__(self) -> Iterator[Floats]:
        return iter((self.prob_true, self.prob_pred))


def are_probabilities(lowest: float, highest: float) -> bool:
    return lowest >= -PROBABILITY_SLIP and highest <= 1 + PROBABILITY_SLIP


def _share(part: Floats, whole: float) -> Floats:
    return part / whole if whole else np.full_like(part, math.nan)


class ScoreCurves:
    """A multiclass accumulator takes the ``label`` of a class, and sets it against the rest."""

    _encoder: Encoder

    @property
    def logits(self) -> bool:
        return self._encoder.logits

    def _scores_of(self, label: object) -> Floats:
        raise NotImplementedError

    def _bins_of(self, label: object) -> Floats:
        """The histogram's bins, on the scale that thresholds are."""
        bins = self._scores_of(label)
        return as_probabilities(bins) if self.logits else bins

    def roc_curve(self, label: object = None) -> RocCurve:
        """A point for each bin, by falling threshold, after one at infinity."""
        edges, fp, tp = thresholds.cuts(self._bins_of(label))
        edges[0] = math.inf
        return RocCurve(_share(fp, fp[-1]), _share(tp, tp[-1]), edges)

    def pr_curve(self, label: object = None) -> PrCurve:
        """A point for each bin, by rising threshold, and then one of precision 1 and recall 0."""
        edges, fp, tp = thresholds.cuts(self._bins_of(label))
        precision = np.divide(tp, tp + fp, out=np.ones_like(tp), where=tp + fp > 0)
        return PrCurve(precision[::-1], _share(tp, tp[-1])[::-1], edges[:0:-1])

    def calibration_curve(self, label: object = None, *, n_bins: int = 10) -> CalibrationCurve:
        """How often rows are positive in each of ``n_bins`` equal ranges of probability.

        It is empty, and ``ece`` undefined, unless every score is a probability.
        """
        if type(n_bins) is not int or not 1 <= n_bins <= 10_000:
            raise ValueError(f"n_bins is {n_bins!r}: expected a count from 1 to 10,000")
        bins = self._bins_of(label)
        (low, high), (negative, positive) = bins[:2].clip(0, 1), bins[2:]
        weight, middle = negative + positive, (low + high) / 2
        if not (weight.any() and are_probabilities(bins[0].min(), bins[1].max())):
            return CalibrationCurve(np.empty(0), np.empty(0), np.empty(0), math.nan, math.nan)
        range_of = np.linspace(0, 1, n_bins + 1)[1:-1].searchsorted
        ranges = range_of(middle)
        rows, true, scores = (np.bincount(ranges, x) for x in (weight, positive, weight * middle))
        # A row may be half its bin from the middle, and one in the wrong range upsets two.
        doubt = (weight * ((high - low) / 2 + 2 * (range_of(low) != range_of(high)))).sum()
        used = rows > 0
        return CalibrationCurve(
            true[used] / rows[used],
            scores[used] / rows[used],
            rows[used].astype(float),
            float(np.abs(true - scores).sum() / rows.sum()),
            min(float(doubt / rows.sum()), 1.0),
        )

    def at_threshold(self, threshold: float, label: object = None) -> OperatingPoint:
        """The confusion at ``threshold``, or at the nearest bin edge if it falls inside a bin.

        The result's own ``threshold``, applied to the rows, gives exactly its counts.
        """
        return thresholds.at_threshold(self._bins_of(label), threshold)

    def best_threshold(
        self,
        label: object = None,
        *,
        beta: float | None = None,
        cost_fp: float | None = None,
        cost_fn: float | None = None,
        min_recall: float | None = None,
        min_precision: float | None = None,
    ) -> OperatingPoint:
        """The bin edge with the best Youden's J, or F-``beta``, or the least cost of its errors.

        ``min_recall`` and ``min_precision`` limit the choice; with no other aim, the first asks
        for the best precision and the second for the best recall. Raises ValueError if no
        threshold will do, or if a class has no scored rows.
        """
        return thresholds.best_threshold(
            self._bins_of(label), beta, cost_fp, cost_fn, min_recall, min_precision
        )
