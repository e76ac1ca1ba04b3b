"""Metrics of a regressor."""

from streameval._kernels.input.encoders import RegressionEncoder
from streameval._kernels.state import intervals
from streameval._kernels.state.intervals import Interval
from streameval._kernels.state.regression import RegressionKernel, Total
from streameval.accumulators import formulas
from streameval.accumulators.base import Accumulator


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

    def _intervals(self) -> dict[str, Interval]:
        rows = intervals.effective_rows(self._weight(), self._weight(squared=True))
        weight, error, absolute, squared, fourth = self._exact(
            Total.ERROR, Total.ABSOLUTE, Total.ERROR_SQUARED, Total.ERROR_FOURTH
        )

        def variation(total: int, squares: int) -> float:
            return formulas.ratio(formulas.spread(weight, total, squares), total**2) if total else 0

        mse = variation(squared, fourth)
        variance = formulas.ratio(formulas.spread(weight, error, squared), weight**2)
        return {
            "mae": intervals.positive_mean(self.mae, variation(absolute, squared), rows),
            "mse": intervals.positive_mean(self.mse, mse, rows),
            "rmse": intervals.positive_mean(self.rmse, mse / 4, rows),
            "bias": intervals.mean(self.bias, variance, rows),
        }
