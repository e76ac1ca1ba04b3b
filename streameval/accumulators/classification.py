"""The metrics of a confusion matrix, for the classes that hold one."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from streameval.accumulators import formulas


class ConfusionMetrics:
    """Those of a matrix of any size."""

    if TYPE_CHECKING:

        def _margins(self) -> tuple[formulas.Margin, formulas.Margin, formulas.Margin]: ...

    @property
    def accuracy(self) -> float:
        return formulas.accuracy(*self._margins())

    @property
    def balanced_accuracy(self) -> float:
        return formulas.balanced_accuracy(*self._margins())

    @property
    def baseline_accuracy(self) -> float:
        return formulas.baseline_accuracy(*self._margins())

    @property
    def mcc(self) -> float:
        return formulas.mcc(*self._margins())

    @property
    def kappa(self) -> float:
        return formulas.kappa(*self._margins())


class BinaryConfusion(ConfusionMetrics):
    """Those of a matrix of two classes."""

    if TYPE_CHECKING:

        def _counts(self) -> tuple[int, int, int, int]: ...

        def _weights(self, squared: bool = False) -> list[float]: ...

    def _margins(self) -> tuple[formulas.Margin, formulas.Margin, formulas.Margin]:
        return formulas.binary_margins(*self._counts())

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
