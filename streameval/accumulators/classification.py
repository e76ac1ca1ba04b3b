"""The metrics that a confusion matrix of any size has."""

from typing import TYPE_CHECKING

from streameval.accumulators import formulas


class ConfusionMetrics:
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
