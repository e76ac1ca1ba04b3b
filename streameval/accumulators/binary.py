"""Metrics of a two-class classifier."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from streameval._kernels.binary import BinaryKernel
from streameval._kernels.encoders import BinaryEncoder
from streameval._kernels.labels import Label
from streameval._kernels.ranking import Ranking, rank
from streameval.accumulators import formulas
from streameval.accumulators.base import Accumulator
from streameval.accumulators.classification import ConfusionMetrics


class BinaryMetrics(Accumulator, ConfusionMetrics, BinaryKernel):
    """Every binary metric from one update a row.

    Labels are booleans or 0/1, unless ``classes=(negative, positive)`` names them. A row without
    ``y_pred`` is decided positive if ``y_score >= threshold``.

    >>> m = BinaryMetrics()
    >>> m.update_many([0, 0, 1, 1], y_score=[0.1, 0.6, 0.4, 0.9])
    >>> m.update(1, y_score=0.8)
    >>> m.n, m.accuracy, round(m.auc, 4), m.auc_error
    (5, 0.6, 0.8333, 0.0)
    """

    task = "binary"
    _encoder: BinaryEncoder

    def __init__(self, threshold: float = 0.5, classes: Iterable[object] | None = None) -> None:
        super().__init__(BinaryEncoder(threshold, classes))

    def _margins(self) -> tuple[formulas.Margin, formulas.Margin, formulas.Margin]:
        return formulas.binary_margins(*self._counts())

    @property
    def threshold(self) -> float:
        return self._encoder.threshold

    @property
    def classes(self) -> list[Label]:
        return self._encoder.codebook.in_order(())[1]

    @property
    def confusion_matrix(self) -> NDArray[np.float64]:
        """Weights by true class (rows) and decision (columns): ``[[tn, fp], [fn, tp]]``."""
        return np.array(self._weights()).reshape(2, 2)

    @property
    def tn(self) -> float:
        return self._weights()[0]

    @property
    def fp(self) -> float:
        return self._weights()[1]

    @property
    def fn(self) -> float:
        return self._weights()[2]

    @property
    def tp(self) -> float:
        return self._weights()[3]

    @property
    def precision(self) -> float:
        return formulas.precision(*self._counts())

    @property
    def recall(self) -> float:
        return formulas.recall(*self._counts())

    @property
    def specificity(self) -> float:
        return formulas.specificity(*self._counts())

    @property
    def npv(self) -> float:
        return formulas.npv(*self._counts())

    @property
    def fpr(self) -> float:
        return formulas.fpr(*self._counts())

    @property
    def fnr(self) -> float:
        return formulas.fnr(*self._counts())

    @property
    def f1(self) -> float:
        return formulas.f1(*self._counts())

    def fbeta(self, beta: float) -> float:
        """The F-score that weighs recall ``beta`` times as much as precision."""
        return formulas.fbeta(*self._counts(), *formulas.beta_weights(beta))

    @property
    def jaccard(self) -> float:
        return formulas.jaccard(*self._counts())

    @property
    def prevalence(self) -> float:
        return formulas.prevalence(*self._counts())

    @property
    def auc(self) -> float:
        return self._once(_ranking).auc

    @property
    def auc_error(self) -> float:
        """The exact AUC always lies within ``auc ± auc_error``."""
        return self._once(_ranking).auc_error

    @property
    def average_precision(self) -> float:
        return self._once(_ranking).average_precision

    @property
    def ks(self) -> float:
        return self._once(_ranking).ks

    @property
    def log_loss(self) -> float:
        return self._log_loss()

    @property
    def brier(self) -> float:
        return self._brier()


def _ranking(metrics: BinaryMetrics) -> Ranking:
    return rank(metrics._bins())
