"""The metrics of a classifier's decisions. Each names a formula, and what to apply it to.

>>> f1 = MacroF1()
>>> for y_true, y_pred in [(0, 0), (1, 1), (2, 1)]:
...     f1.update(y_true, y_pred)
>>> f1
MacroF1: 55.56%
"""

import math
from collections.abc import Callable
from typing import Any, ClassVar

from river.metrics import base

from streameval.accumulators import formulas
from streameval.river._kernels.confusion import CheckedLabels
from streameval.river._kernels.values import plain
from streameval.river.metrics.matrix import BinaryMetric, MatrixMetric, MultiClassMetric


def defined(value: float) -> float:
    """river's hosts compare, add and multiply values, so an undefined one reads as 0."""
    return value if value == value else 0.0


class _Rate:
    """``_rate`` takes one class's tn, fp, fn and tp, and then ``_options``."""

    _rate: ClassVar[Callable[..., float]]
    _options: tuple[int, ...] = ()


class _Precision(_Rate):
    _rate = staticmethod(formulas.precision)


class _Recall(_Rate):
    _rate = staticmethod(formulas.recall)


class _Jaccard(_Rate):
    _rate = staticmethod(formulas.jaccard)


class _FBeta(_Rate):
    _rate = staticmethod(formulas.fbeta)

    @property
    def beta(self) -> float:
        return self._beta

    @beta.setter
    def beta(self, beta: float) -> None:
        self._options = formulas.beta_weights(beta)
        self._beta = beta


class _Positive(_Rate, BinaryMetric):
    def get(self) -> float:
        return self._matrix.rate(self._rate, self._options, self.pos_val)


class _Micro(_Rate, MultiClassMetric):
    def get(self) -> float:
        return self._matrix.pooled_rate(self._rate, self._options)


class _Macro(_Rate, MultiClassMetric):
    def get(self) -> float:
        return defined(formulas.mean(self._matrix.rates(self._rate, self._options)))


class _Weighted(_Rate, MultiClassMetric):
    def get(self) -> float:
        return self._matrix.weighted_rate(self._rate, self._options)


class Precision(_Precision, _Positive):
    """The share of the decisions for ``pos_val`` that were right."""


class MacroPrecision(_Precision, _Macro):
    """The mean of the classes' precisions."""


class MicroPrecision(_Precision, _Micro):
    """Precision over all rows together, which is accuracy."""


class WeightedPrecision(_Precision, _Weighted):
    """The mean of the classes' precisions, each weighted by its rows."""


class Recall(_Recall, _Positive):
    """The share of the rows of ``pos_val`` that were found."""


class MacroRecall(_Recall, _Macro):
    """The mean of the classes' recalls."""


class MicroRecall(_Recall, MicroPrecision):
    """Recall over all rows together, which is accuracy."""


class WeightedRecall(_Recall, _Micro):
    """The mean of the classes' recalls, each weighted by its rows, which is accuracy."""


class Accuracy(MultiClassMetric):
    """The share of rows decided rightly."""

    def get(self) -> float:
        hits, total = self._matrix.hits_and_total()
        return formulas.ratio(hits, total) if total else 0.0


class Specificity(_Positive):
    """The share of the rows of other classes that were not taken for ``pos_val``."""

    _rate = staticmethod(formulas.specificity)


class Jaccard(_Jaccard, _Positive):
    """The overlap of the rows of ``pos_val`` with the decisions for it."""


class MacroJaccard(_Jaccard, _Macro):
    """The mean of the classes' Jaccard indices."""


class MicroJaccard(_Jaccard, _Micro):
    """The Jaccard index over all rows together."""


class WeightedJaccard(_Jaccard, _Weighted):
    """The mean of the classes' Jaccard indices, each weighted by its rows."""


class FBeta(_FBeta, _Positive):
    """The F-score that weighs recall ``beta`` times as much as precision."""

    def __init__(self, beta: float, cm: Any = None, pos_val: Any = True) -> None:
        super().__init__(cm, pos_val)
        self.beta = beta

    @property
    def precision(self) -> Precision:
        return Precision(self.cm, self.pos_val)

    @property
    def recall(self) -> Recall:
        return Recall(self.cm, self.pos_val)


class _AveragedFBeta(_FBeta, MultiClassMetric):
    def __init__(self, beta: float, cm: Any = None) -> None:
        super().__init__(cm)
        self.beta = beta


class MacroFBeta(_AveragedFBeta, _Macro):
    """The mean of the classes' F-scores."""


class MicroFBeta(_AveragedFBeta, _Micro):
    """The F-score over all rows together, which is accuracy."""

    @property
    def precision(self) -> MicroPrecision:
        return MicroPrecision(self.cm)

    @property
    def recall(self) -> MicroRecall:
        return MicroRecall(self.cm)


class WeightedFBeta(_AveragedFBeta, _Weighted):
    """The mean of the classes' F-scores, each weighted by its rows."""


class F1(FBeta):
    """The harmonic mean of precision and recall."""

    def __init__(self, cm: Any = None, pos_val: Any = True) -> None:
        super().__init__(1.0, cm, pos_val)


class _AveragedF1(_AveragedFBeta):
    def __init__(self, cm: Any = None) -> None:
        super().__init__(1.0, cm)


class MacroF1(_AveragedF1, MacroFBeta):
    """The mean of the classes' F1."""


class MicroF1(_AveragedF1, MicroFBeta):
    """F1 over all rows together, which is accuracy."""


class WeightedF1(_AveragedF1, WeightedFBeta):
    """The mean of the classes' F1, each weighted by its rows."""


class BalancedAccuracy(MultiClassMetric):
    """The mean recall of the classes that have rows."""

    def get(self) -> float:
        return defined(formulas.balanced_accuracy(*self._matrix.margins()))


class CohenKappa(MultiClassMetric):
    """Agreement beyond chance."""

    def get(self) -> float:
        return defined(formulas.kappa(*self._matrix.margins()))


class GeometricMean(_Recall, MultiClassMetric):
    """The geometric mean of the classes' recalls."""

    def get(self) -> float:
        recalls = self._matrix.rates(self._rate, self._options)
        if not (recalls and all(recalls)):
            return 0.0
        return math.exp(formulas.mean([math.log(recall) for recall in recalls]))


class MCC(CheckedLabels, MatrixMetric, base.BinaryMetric):
    """The Matthews correlation over all classes, or of ``pos_val`` against the rest if given."""

    _fmt = ""

    def __init__(self, cm: Any = None, pos_val: Any = True) -> None:
        MatrixMetric.__init__(self, cm)
        self.pos_val = plain(pos_val)

    def get(self) -> float:
        matrix = self._matrix
        if self.pos_val is True and not matrix.is_binary():
            return defined(formulas.mcc(*matrix.margins()))
        if self.pos_val is True:
            return defined(_binary_mcc(*matrix.counts(True)))
        return matrix.rate(_binary_mcc, (), self.pos_val)


def _binary_mcc(tn: int, fp: int, fn: int, tp: int) -> float:
    """`formulas.mcc` to the bit, in half the time."""
    covariance = tp * tn - fp * fn
    variances = (tp + fp) * (tp + fn) * (tn + fp) * (tn + fn)
    size = math.sqrt(formulas.ratio(covariance * covariance, variances))
    return -size if covariance < 0 else size
