"""The metrics that are read off a regression accumulator: errors, and the mean of a loss.

>>> mae = MAE()
>>> mae.update(3.0, 2.5)
>>> mae.update(1.0, 3.0, w=2)
>>> mae
MAE: 1.5
"""

from functools import partial
from typing import ClassVar

from river.metrics import base

from streameval._kernels.state.regression import Total
from streameval.accumulators import RegressionMetrics
from streameval.river._kernels import views
from streameval.river._kernels.losses import (
    BinarySurprises,
    Errors,
    LogErrors,
    Surprises,
    SymmetricErrors,
)
from streameval.river.metrics.protocol import Metric


class AccumulatorMetric(views.NumberView, Metric):
    """``skipped`` counts the rows without a prediction, and ``diverged`` those with a wild one."""

    def __init__(self) -> None:
        self._start()


class _Mean(AccumulatorMetric):
    _total: ClassVar[Total] = Total.ABSOLUTE
    _root: ClassVar[bool] = False
    _scale: ClassVar[float] = 1

    def _start(self) -> None:
        rows = RegressionMetrics()
        # The accumulator's properties make this same call, but take longer than river's whole get.
        read = partial(rows._mean, int(self._total), self._root)
        self._attach(rows, read, self._scale, views.WORST)

    @property
    def bigger_is_better(self) -> bool:
        return False


base.MeanMetric.register(_Mean)  # type: ignore[type-abstract]


class MAE(Errors, _Mean, base.RegressionMetric):
    """The mean absolute error."""


class MSE(Errors, _Mean, base.RegressionMetric):
    """The mean squared error."""

    _total = Total.ERROR_SQUARED


class RMSE(MSE):
    """The root mean squared error."""

    _root = True


class RMSLE(LogErrors, RMSE):
    """The root mean squared error of ``log(1 + y)``."""


class MAPE(Errors, _Mean, base.RegressionMetric):
    """The mean absolute error in percent of each target, over the targets that are not 0."""

    _total = Total.RELATIVE
    _scale = 100


class SMAPE(SymmetricErrors, _Mean, base.RegressionMetric):
    """The mean absolute error in percent of the mean size of target and prediction."""

    _scale = 100


class R2(Errors, AccumulatorMetric, base.RegressionMetric):
    """The share of the target's variance that the model accounts for."""

    def _start(self) -> None:
        rows = RegressionMetrics()
        self._attach(rows, rows._explained, 1, -views.WORST)

    @property
    def bigger_is_better(self) -> bool:
        return True


class _Surprise(_Mean):
    _fmt = ""

    @property
    def requires_labels(self) -> bool:
        return False


class LogLoss(BinarySurprises, _Surprise, base.BinaryMetric):
    """The mean negative log probability of the true class. A lone number is that of True."""


class CrossEntropy(Surprises, _Surprise, base.MultiClassMetric):
    """The mean negative log probability of the true class, from ``{class: probability}``."""
