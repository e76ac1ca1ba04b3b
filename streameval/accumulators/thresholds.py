"""What deciding at another threshold would give, read off a histogram's bins."""

import math
from collections.abc import Sequence
from numbers import Real

import numpy as np
from numpy.typing import NDArray

from streameval._kernels.input.encoders import float32_twin
from streameval._kernels.input.errors import shown
from streameval.accumulators import formulas
from streameval.accumulators.catalogue import METRICS
from streameval.accumulators.classification import BinaryConfusion

Floats = NDArray[np.float64]


class OperatingPoint(BinaryConfusion):
    """The confusion, and its metrics, of deciding positive where ``y_score >= threshold``."""

    def __init__(self, threshold: float, weights: Sequence[float]) -> None:
        self.threshold = float(threshold)
        self._cells = [float(weight) for weight in weights]

    def _weights(self, squared: bool = False) -> list[float]:
        return self._cells

    def _counts(self) -> tuple[int, int, int, int]:
        ratios = [weight.as_integer_ratio() for weight in self._cells]
        unit = max(below for _, below in ratios)
        tn, fp, fn, tp = (above * (unit // below) for above, below in ratios)
        return tn, fp, fn, tp

    def summary(self) -> dict[str, float]:
        """Every metric of the confusion, by name."""
        names = [metric.name for metric in METRICS["binary"]]
        return {name: getattr(self, name) for name in names if hasattr(BinaryConfusion, name)}

    def __repr__(self) -> str:
        return (
            f"<OperatingPoint threshold={self.threshold:.6g} precision={self.precision:.4g} "
            f"recall={self.recall:.4g} fpr={self.fpr:.4g}>"
        )


def apart(bins: Floats) -> Floats:
    """Joins the bins that overlap, as a threshold inside a bin has no exact counts."""
    reach = np.maximum.accumulate(bins[1])
    if (clear := bins[0, 1:] > reach[:-1]).all():
        return bins
    starts = np.flatnonzero(np.concatenate([[True], clear]))
    lows, highs = np.minimum.reduceat(bins[0], starts), np.maximum.reduceat(bins[1], starts)
    return np.vstack([lows, highs, np.add.reduceat(bins[2:], starts, axis=1)])


def cuts(bins: Floats) -> tuple[Floats, Floats, Floats]:
    """Every threshold that the bins can answer for, falling, with the negative and the positive
    weight at or above each. The first is just above every score."""
    bins = apart(bins)
    above_all = _just_above(bins[1, -1]) if bins.size else math.inf
    false, true = (np.concatenate([[0.0], side[::-1].cumsum()]) for side in bins[2:])
    return np.concatenate([[above_all], bins[0, ::-1]]), false, true


def at_threshold(bins: Floats, threshold: float) -> OperatingPoint:
    threshold, bins = _number("threshold", threshold, -math.inf, math.inf), apart(bins)
    if (twin := float32_twin(threshold)) in bins[:2]:
        threshold = twin
    first = int(bins[1].searchsorted(threshold))
    if first < bins.shape[1] and bins[0, first] < threshold:
        # Rows on both sides of it share a bin, so it moves to the nearer edge.
        low, high = bins[:2, first]
        if threshold - low <= high - threshold:
            threshold = low
        else:
            first += 1
            threshold = bins[0, first : first + 1].min(initial=_just_above(high))
    (tn, fn), (fp, tp) = bins[2:, :first].sum(axis=1), bins[2:, first:].sum(axis=1)
    return OperatingPoint(threshold, (tn, fp, fn, tp))


def _just_above(score: float) -> float:
    """Above it in float32 too, if it may be one, since that is how numpy would compare them."""
    if abs(score) < 1e38 and float(single := np.float32(score)) == score:
        return float(np.nextafter(single, np.float32(math.inf)))
    return math.nextafter(score, math.inf)


def best_threshold(
    bins: Floats,
    beta: float | None = None,
    cost_fp: float | None = None,
    cost_fn: float | None = None,
    min_recall: float | None = None,
    min_precision: float | None = None,
) -> OperatingPoint:
    if (cost_fp is None) != (cost_fn is None):
        raise ValueError("give cost_fp and cost_fn together")
    if beta is not None and cost_fp is not None:
        raise ValueError("give beta or the costs, not both")
    if cost_fp == cost_fn == 0:
        raise ValueError("cost_fp and cost_fn are both 0, so every threshold is as good")
    thresholds, fp, tp = cuts(bins)
    negatives, positives = fp[-1], tp[-1]
    if not (negatives and positives):
        raise ValueError("a best threshold needs scored rows of both classes")
    recall = tp / positives
    precision = np.divide(tp, tp + fp, out=np.full_like(tp, -1), where=tp + fp > 0)

    if beta is not None:
        on_recall, on_precision = formulas.beta_weights(beta)
        share = on_recall / (on_recall + on_precision)
        decided = share * positives + (1 - share) * (tp + fp)
        merit = np.divide(tp, decided, out=np.zeros_like(tp), where=decided > 0)
    elif cost_fp is not None:
        saved = _number("cost_fn", cost_fn, 0, 1e100) * tp
        merit = saved - _number("cost_fp", cost_fp, 0, 1e100) * fp
    elif min_precision is not None:
        merit = recall
    elif min_recall is not None:
        merit = precision
    else:
        merit = recall - fp / negatives

    allowed = np.ones(len(merit), bool)
    if min_recall is not None:
        allowed &= recall >= _number("min_recall", min_recall, 0, 1)
    if min_precision is not None:
        reachable = precision[allowed].max()
        allowed &= precision >= _number("min_precision", min_precision, 0, 1)
        if not allowed.any():
            raise ValueError(
                f"no threshold reaches min_precision {min_precision}: the most is {reachable:.4g}"
            )
    # Rounding must not decide between equals, of which the highest threshold is taken.
    best = merit[allowed].max()
    chosen = np.argmax(allowed & (merit >= best - 4e-16 * np.abs(merit).max()))
    return at_threshold(bins, thresholds[chosen])


def _number(name: str, value: object, least: float, most: float) -> float:
    if not isinstance(value, Real) or not least <= float(value) <= most:
        span = f" from {least:g} to {most:g}" if math.isfinite(most) else ""
        raise ValueError(f"{name} is {shown(value)}: expected a number{span}")
    return float(value)
