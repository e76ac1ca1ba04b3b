"""Metrics of a two-class classifier."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from streameval._kernels.input.classes import Label
from streameval._kernels.input.encoders import BinaryEncoder
from streameval._kernels.state import intervals
from streameval._kernels.state.binary import BinaryKernel
from streameval._kernels.state.intervals import Interval
from streameval._kernels.state.ranking import Ranking, as_probabilities, loss_variations, rank
from streameval.accumulators.base import Accumulator
from streameval.accumulators.classification import BinaryConfusion
from streameval.accumulators.curves import ScoreCurves


class BinaryMetrics(Accumulator, BinaryConfusion, ScoreCurves, BinaryKernel):
    """Every binary metric from one update a row.

    Labels are booleans or 0/1, unless ``classes=(negative, positive)`` names them. A row without
    ``y_pred`` is decided positive if ``y_score >= threshold``. With ``logits``, a score goes
    through a sigmoid first, and a pair of them through a softmax. Rows with the label ``ignore``
    are left out.

    >>> m = BinaryMetrics()
    >>> m.update_many([0, 0, 1, 1], y_score=[0.1, 0.6, 0.4, 0.9])
    >>> m.update(1, y_score=0.8)
    >>> m.n, m.accuracy, round(m.auc, 4), m.auc_error
    (5, 0.6, 0.8333, 0.0)
    """

    task = "binary"
    _encoder: BinaryEncoder

    def __init__(
        self,
        threshold: float = 0.5,
        classes: Iterable[object] | None = None,
        *,
        logits: bool = False,
        ignore: object = None,
    ) -> None:
        super().__init__(BinaryEncoder(threshold, classes, logits, ignore))

    @property
    def threshold(self) -> float:
        return self._encoder.threshold

    @property
    def classes(self) -> list[Label]:
        return self._encoder.codebook.in_order(())[1]

    def _ranking(self) -> Ranking:
        return self._once(_rank)

    @property
    def auc(self) -> float:
        return self._ranking().auc

    @property
    def auc_error(self) -> float:
        """The exact AUC always lies within ``auc ± auc_error``."""
        return self._ranking().auc_error

    @property
    def average_precision(self) -> float:
        return self._ranking().average_precision

    @property
    def average_precision_error(self) -> float:
        """The exact value always lies within ``average_precision ± average_precision_error``."""
        return self._ranking().average_precision_error

    @property
    def ks(self) -> float:
        return self._ranking().ks

    @property
    def log_loss(self) -> float:
        return self._log_loss()

    @property
    def brier(self) -> float:
        return self._brier()

    @property
    def ece(self) -> float:
        """The expected calibration error over ten ranges; see `calibration_curve`."""
        return self.calibration_curve().ece

    def _scores_of(self, label: object) -> NDArray[np.float64]:
        if label is not None:
            raise ValueError(
                f"a binary accumulator's curves are of its positive class, and take no label; "
                f"got {label!r}"
            )
        return self._bins()

    def _intervals(self) -> dict[str, Interval]:
        tn, fp, fn, tp = self._weights()
        tn2, fp2, fn2, tp2 = self._weights(squared=True)
        recall, specificity = intervals.rate(tp, fn, tp2, fn2), intervals.rate(tn, fp, tn2, fp2)
        jaccard = intervals.rate(tp, fp + fn, tp2, fp2 + fn2)

        # The rows that have scores are taken to be weighted as evenly as all the rows are.
        bins = self._bins()
        ranking = self._once(_rank, bins)
        negatives = intervals.effective_rows(tn + fp, tn2 + fp2, ranking.negatives)
        positives = intervals.effective_rows(tp + fn, tp2 + fn2, ranking.positives)
        scored = intervals.effective_rows(
            tn + fp + fn + tp, tn2 + fp2 + fn2 + tp2, ranking.negatives + ranking.positives
        )
        log_loss, brier = loss_variations(as_probabilities(bins) if self.logits else bins)
        brier_low, brier_high = intervals.positive_mean(self.brier, brier, scored)
        sizes = np.array([tn, tp, fp, fn, fn, fp, tn2, tp2, fp2, fn2, fn2, fp2]).reshape(2, 3, 2)
        table = intervals.Table(sizes, np.array([[tn2, fp2], [fn2, tp2]]))
        mcc, kappa = table.agreements(self.mcc, self.kappa)
        prevalence = intervals.rate(tp + fn, tn + fp, tp2 + fn2, tn2 + fp2)
        return {
            "accuracy": intervals.rate(tp + tn, fp + fn, tp2 + tn2, fp2 + fn2),
            "balanced_accuracy": table.mean_rate(self.balanced_accuracy, 1),
            "precision": intervals.rate(tp, fp, tp2, fp2),
            "recall": recall,
            "specificity": specificity,
            "npv": intervals.rate(tn, fn, tn2, fn2),
            "fpr": intervals.complement(specificity),
            "fnr": intervals.complement(recall),
            "f1": intervals.f1_from_jaccard(jaccard),
            "jaccard": jaccard,
            "mcc": mcc,
            "kappa": kappa,
            "prevalence": prevalence,
            "baseline_accuracy": prevalence
            if tp + fn > tn + fp
            else intervals.complement(prevalence),
            "auc": intervals.auc(ranking, negatives, positives),
            "average_precision": intervals.average_precision(ranking, negatives, positives),
            "ks": intervals.ks(ranking, negatives, positives),
            "log_loss": intervals.positive_mean(self.log_loss, log_loss, scored),
            "brier": (brier_low, min(brier_high, 1.0)),
        }


def _rank(metrics: BinaryMetrics, bins: NDArray[np.float64] | None = None) -> Ranking:
    return rank(metrics._bins() if bins is None else bins)
