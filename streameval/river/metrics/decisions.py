"""The metrics of a classifier's decisions. Most name a rate, and what to take it of.

>>> f1 = MacroF1()
>>> for y_true, y_pred in [(0, 0), (1, 1), (2, 1)]:
...     f1.update(y_true, y_pred)
>>> f1
MacroF1: 55.56%
"""

import statistics
from typing import Any

from river.metrics import base

from streameval.accumulators import formulas
from streameval.river._kernels.labels import Correlation, Kappa, Mean, Micro, Weighing
from streameval.river._kernels.values import plain
from streameval.river.metrics.matrix import BinaryMetric, MatrixMetric, MultiClassMetric


# ``_terms`` has what a rate divides by: so many times the weight of a class's rows, of the
# decisions for it, and of its hits.
class _Precision:
    _terms = (0.0, 1.0, 0.0)


class _Recall:
    _terms = (1.0, 0.0, 0.0)


class _Jaccard:
    _terms = (1.0, 1.0, -1.0)


class _FBeta:
    @property
    def beta(self) -> float:
        return self._beta

    @beta.setter
    def beta(self, beta: float) -> None:
        on_recall, on_precision = formulas.beta_weights(beta)
        unit = 1 << max(on_recall, on_precision).bit_length() - 1  # It divides without rounding.
        self._beta, self._terms = beta, (on_recall / unit, on_precision / unit, 0.0)


class _Micro(Micro, MultiClassMetric):
    pass


class _Macro(Mean, MultiClassMetric):
    _weighing = Weighing.ALIKE


class _Weighted(Mean, MultiClassMetric):
    _weighing = Weighing.BY_ROWS


class Precision(_Precision, BinaryMetric):
    """The share of the decisions for ``pos_val`` that were right."""


class MacroPrecision(_Precision, _Macro):
    """The mean of the classes' precisions."""


class MicroPrecision(_Precision, _Micro):
    """Precision over all rows together, which is accuracy."""


class WeightedPrecision(_Precision, _Weighted):
    """The mean of the classes' precisions, each weighted by its rows."""


class Recall(_Recall, BinaryMetric):
    """The share of the rows of ``pos_val`` that were found."""


class MacroRecall(_Recall, _Macro):
    """The mean of the classes' recalls."""


class MicroRecall(_Recall, MicroPrecision):
    """Recall over all rows together, which is accuracy."""


class WeightedRecall(_Recall, _Micro):
    """The mean of the classes' recalls, each weighted by its rows, which is accuracy."""


class Accuracy(_Recall, _Micro):
    """The share of rows decided rightly."""


class Specificity(BinaryMetric):
    """The share of the rows of other classes that were not taken for ``pos_val``."""

    def get(self) -> float:
        tn, fp, _, _ = self._matrix.counts_of_positive(self.pos_val)
        return tn / (tn + fp) if tn else 0.0


class Jaccard(_Jaccard, BinaryMetric):
    """The overlap of the rows of ``pos_val`` with the decisions for it."""


class MacroJaccard(_Jaccard, _Macro):
    """The mean of the classes' Jaccard indices."""


class MicroJaccard(_Jaccard, _Micro):
    """The Jaccard index over all rows together."""


class WeightedJaccard(_Jaccard, _Weighted):
    """The mean of the classes' Jaccard indices, each weighted by its rows."""


class FBeta(_FBeta, BinaryMetric):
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


class MacroFBeta(_Macro, _AveragedFBeta):
    """The mean of the classes' F-scores."""


class MicroFBeta(_Micro, _AveragedFBeta):
    """The F-score over all rows together, which is accuracy."""

    @property
    def precision(self) -> MicroPrecision:
        return MicroPrecision(self.cm)

    @property
    def recall(self) -> MicroRecall:
        return MicroRecall(self.cm)


class WeightedFBeta(_Weighted, _AveragedFBeta):
    """The mean of the classes' F-scores, each weighted by its rows."""


class F1(FBeta):
    """The harmonic mean of precision and recall."""

    def __init__(self, cm: Any = None, pos_val: Any = True) -> None:
        super().__init__(1.0, cm, pos_val)


class _AveragedF1(_AveragedFBeta):
    def __init__(self, cm: Any = None) -> None:
        super().__init__(1.0, cm)


class MacroF1(MacroFBeta, _AveragedF1):
    """The mean of the classes' F1."""


class MicroF1(MicroFBeta, _AveragedF1):
    """F1 over all rows together, which is accuracy."""


class WeightedF1(WeightedFBeta, _AveragedF1):
    """The mean of the classes' F1, each weighted by its rows."""


class BalancedAccuracy(_Recall, Mean, MultiClassMetric):
    """The mean recall of the classes that have rows."""

    _weighing = Weighing.ALIKE_WITH_ROWS


class CohenKappa(Kappa, MultiClassMetric):
    """Agreement beyond chance."""


class GeometricMean(_Recall, MultiClassMetric):
    """The geometric mean of the classes' recalls."""

    def get(self) -> float:
        recalls = self._rates()
        return statistics.geometric_mean(recalls) if recalls and all(recalls) else 0.0


class MCC(Correlation, MatrixMetric, base.BinaryMetric):
    """The Matthews correlation over all classes, or of ``pos_val`` against the rest if given."""

    _fmt = ""

    def __init__(self, cm: Any = None, pos_val: Any = True) -> None:
        MatrixMetric.__init__(self, cm)
        self.pos_val = plain(pos_val)
