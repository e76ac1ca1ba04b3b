"""Metrics of a regressor."""

from streameval._kernels.encoders import RegressionEncoder
from streameval._kernels.regression import RegressionKernel, Total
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
        weight, y, yy, ee = self._exact(Total.TARGET, Total.TARGET_SQUARED, Total.ERROR_SQUARED)
        return formulas.share_explained(weight * ee, formulas.spread(weight, y, yy))

    @property
    def explained_variance(self) -> float:
        weight, y, yy, e, ee = self._exact(
            Total.TARGET, Total.TARGET_SQUARED, Total.ERROR, Total.ERROR_SQUARED
        )
        return formulas.share_explained(
            formulas.spread(weight, e, ee), formulas.spread(weight, y, yy)
        )
