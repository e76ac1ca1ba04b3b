"""Metrics of a regressor."""

import math
from numbers import Real

from streameval._kernels.input.encoders import RegressionEncoder
from streameval._kernels.input.errors import shown
from streameval._kernels.state import intervals
from streameval._kernels.state.intervals import Interval
from streameval._kernels.state.regression import RegressionKernel, Total
from streameval.accumulators import formulas
from streameval.accumulators.base import Accumulator

_QUANTILES = {"median_ae": 0.5, "p90_ae": 0.9, "p99_ae": 0.99}
_HEAVY_TAIL = 8.0
"""Stands for a variation that the state cannot give: that of the squares of Student's t with 5
degrees of freedom. A normal variable's is 2."""


class RegressionMetrics(Accumulator, RegressionKernel):
    """Every regression metric from one update a row.

    >>> m = RegressionMetrics()
    >>> m.update_many([1e12 + 1, 1e12 + 2, 1e12 + 3], [1e12 + 1, 1e12 + 2, 1e12 + 4])
    >>> m.r2
    0.5
    """

    task = "regression"

    def __init__(self) -> None:
        super().__init__(RegressionEncoder())

    @property
    def mae(self) -> float:
        return self._mean(Total.ABSOLUTE)

    @property
    def mse(self) -> float:
        return self._mean(Total.ERROR_SQUARED)

    @property
    def rmse(self) -> float:
        return self._mean(Total.ERROR_SQUARED, root=True)

    @property
    def bias(self) -> float:
        return self._mean(Total.ERROR)

    @property
    def mape(self) -> float:
        return self._mean(Total.RELATIVE)

    @property
    def r2(self) -> float:
        return self._explained()

    @property
    def explained_variance(self) -> float:
        return self._explained(forgive_bias=True)

    @property
    def wape(self) -> float:
        return math.nan if self._older_rows else self._wape()

    @property
    def median_ae(self) -> float:
        return self.error_quantile(0.5)

    @property
    def p90_ae(self) -> float:
        return self.error_quantile(0.9)

    @property
    def p99_ae(self) -> float:
        return self.error_quantile(0.99)

    def error_quantile(self, q: float) -> float:
        """The absolute error that a share ``q`` of the rows' weight stays within, to 1%."""
        if not (isinstance(q, Real) and 0 <= q <= 1):
            raise ValueError(f"q is {shown(q)}: expected a number from 0 to 1")
        return math.nan if self._older_rows else self._quantile(q)

    def _of_newer_rows(self) -> tuple[dict[str, float], dict[str, Interval]]:
        """What rows of format version 1 cannot give, and its intervals, from the other rows."""
        values = {name: self._quantile(q) for name, q in _QUANTILES.items()}
        return values | {"wape": self._wape()}, self._newer_intervals(self._exact())

    def _newer_intervals(self, exact: list[int]) -> dict[str, Interval]:
        *sums, weight, _ = exact
        rows, tail_rows = self._worth(intervals.effective_rows(*self._weights()), sums)
        error, size = sums[Total.ABSOLUTE], sums[Total.TARGET_SIZE]
        # The squares of each error's share of the errors, less its target's share of the targets.
        gaps = (
            sums[Total.ERROR_SQUARED] * size**2
            - 2 * sums[Total.ERROR_BY_TARGET] * error * size
            + sums[Total.TARGET_SQUARED] * error**2
        )
        together = formulas.ratio(weight * gaps, (error * size) ** 2) if error else 0
        return {"wape": intervals.ratio_of_means(self._wape(), 0, 0, rows, together)} | {
            name: intervals.quantile(self._quantile, q, tail_rows if q > 0.5 else rows)
            for name, q in _QUANTILES.items()
        }

    def _worth(self, rows: float, sums: list[int]) -> tuple[float, float]:
        """Kish's number of rows flatters where the heavier rows have the larger errors, as when
        sales weigh what they earn. These allow for that: in a mean error, and in the tail."""
        weight, squared_weight = self._weights()
        typical = formulas.ratio(sums[Total.WEIGHED_SQUARED], sums[Total.ERROR_SQUARED])
        lean = max(1.0, formulas.ratio(typical * weight, squared_weight))
        return max(rows / lean, min(rows, 2)), max(rows / lean / lean, min(rows, 2))

    def _intervals(self) -> dict[str, Interval]:
        whole, exact = self._whole(), self._exact()
        *newer, newer_weight, nonzero = exact
        *sums, weight, _ = exact if whole is self else whole._exact()
        rows, tail_rows = self._worth(intervals.effective_rows(*whole._weights()), newer)
        nonzero_rows = intervals.effective_rows(*whole._weights(nonzero=True))
        errors = _variation(weight, sums[Total.ABSOLUTE], sums[Total.ERROR_SQUARED])
        squares = _variation(weight, sums[Total.ERROR_SQUARED], sums[Total.ERROR_FOURTH])
        shares = _variation(nonzero, newer[Total.RELATIVE], newer[Total.RELATIVE_SQUARED])
        targets = _variation_of_squared_deviations(newer_weight, newer)
        of_newer = self._newer_intervals(exact)
        if self._older_rows:
            shares, targets = max(_HEAVY_TAIL, shares), max(_HEAVY_TAIL, targets)
            of_newer = dict.fromkeys(of_newer, intervals.UNDEFINED)
        spread = formulas.spread(weight, sums[Total.ERROR], sums[Total.ERROR_SQUARED])
        # There is no sum of cubes to take the bias out with, so this errs high.
        biased = formulas.ratio(weight * sums[Total.ERROR_SQUARED], spread) if spread else 1
        deviations = min(max(squares, _HEAVY_TAIL), squares * biased * biased)

        def explained(value: float, variation: float) -> Interval:
            low, high = intervals.ratio_of_means(1 - value, variation, targets, tail_rows)
            return min(1 - high, value), max(1 - low, value)

        low, high = intervals.ratio_of_means(1, squares, 0, tail_rows)
        return of_newer | {
            "mae": intervals.ratio_of_means(self.mae, errors, 0, math.sqrt(rows * tail_rows)),
            "mse": (self.mse * low, self.mse * high),
            "rmse": (self.rmse * math.sqrt(low), self.rmse * math.sqrt(high)),
            "r2": explained(self.r2, squares),
            "explained_variance": explained(self.explained_variance, deviations),
            "bias": intervals.mean(self.bias, formulas.ratio(spread, weight**2), rows),
            "mape": intervals.ratio_of_means(self.mape, shares, 0, nonzero_rows),
        }


def _variation(weight: int, total: int, squares: int) -> float:
    """The variance of some terms, over their squared mean."""
    return formulas.ratio(formulas.spread(weight, total, squares), total**2) if total else 0


def _variation_of_squared_deviations(weight: int, sums: list[int]) -> float:
    """The targets' kurtosis less 1. Their third and fourth powers are rounded, so it cannot be told
    for targets that differ only from their fourth digit on."""
    total, squares = sums[Total.TARGET], sums[Total.TARGET_SQUARED]
    fourths, spread = sums[Total.TARGET_FOURTH] * weight**3, formulas.spread(weight, total, squares)
    if spread**2 << 48 <= fourths:
        return _HEAVY_TAIL
    cubes = sums[Total.TARGET_CUBED] * weight**2
    central = fourths - 4 * cubes * total + 6 * squares * weight * total**2 - 3 * total**4
    return formulas.ratio(central, spread**2) - 1
