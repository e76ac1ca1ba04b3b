"""The metrics of how well scores rank the rows. ``y_pred`` is the score of ``pos_val``, or a dict.

>>> auc = ROCAUC()
>>> for y_true, score in [(0, 0.001), (0, 0.002), (1, 0.003), (1, 0.004)]:
...     auc.update(y_true, score)
>>> auc
ROCAUC: 100.00%
"""

from functools import partial
from typing import Any, ClassVar

from river.base import AnomalyDetector, AnomalyFilter, Classifier
from river.metrics import base

from streameval.accumulators import BinaryMetrics
from streameval.river._kernels.auc import Auc, Scores
from streameval.river._kernels.ranks import RankedWindow
from streameval.river._kernels.values import plain
from streameval.river.metrics.losses import AccumulatorMetric
from streameval.river.metrics.protocol import Metric, check_window_size
from streameval.river.wrapper import last_step


class _Ranking(Metric, base.BinaryMetric):
    def works_with(self, model: Any) -> bool:
        scores = isinstance(last_step(model), Classifier | AnomalyDetector)
        return scores or isinstance(model, AnomalyFilter)

    @property
    def requires_labels(self) -> bool:
        return False


class BinnedMetric(Scores, AccumulatorMetric, _Ranking):
    _name: ClassVar[str]

    def __init__(self, pos_val: Any = True) -> None:
        super().__init__()
        self.pos_val = plain(pos_val)

    def _start(self) -> None:
        rows = BinaryMetrics()
        self._attach(rows, partial(getattr, rows, self._name), 1, 0)


class ROCAUC(Auc, BinnedMetric):
    """The chance that a positive outscores a negative. It needs no ``n_thresholds``.

    With ``decimals``, each score is first rounded to so many places, as by `round`.
    """

    _name = "auc"

    def __init__(
        self, n_thresholds: int | None = None, pos_val: Any = True, *, decimals: int | None = None
    ) -> None:
        super().__init__(pos_val)
        self.n_thresholds = n_thresholds
        self.decimals = decimals

    @property
    def error(self) -> float:
        """The exact AUC always lies within ``get() ± error``."""
        return self._error()


class AveragePrecision(BinnedMetric):
    """Precision averaged over every step in recall."""

    _name = "average_precision"


class _Recent(RankedWindow, _Ranking):
    def __init__(self, window_size: int = 1000, pos_val: Any = True) -> None:
        self._attach(check_window_size(window_size))
        self.pos_val = plain(pos_val)

    @property
    def works_with_weights(self) -> bool:
        return False

    def __getstate__(self) -> Any:
        return vars(self), self.window_size, self.pos_val, self._dump()

    def __setstate__(self, state: Any) -> None:
        attributes, window_size, pos_val, rows = state
        _Recent.__init__(self, window_size, pos_val)
        vars(self).update(attributes)
        self._add_state(rows)


class RollingROCAUC(_Recent):
    """The exact AUC of the last ``window_size`` rows."""

    def get(self) -> float:
        return self._auc()


class RollingPRAUC(_Recent):
    """The exact average precision of the last ``window_size`` rows."""

    def get(self) -> float:
        return self._average_precision()
