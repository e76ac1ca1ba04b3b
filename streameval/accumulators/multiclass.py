"""Metrics of a classifier with any number of classes."""

import math
from collections.abc import Callable, Iterable
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from streameval._kernels.input.classes import Label, canonical
from streameval._kernels.input.codebook import MOST_CLASSES
from streameval._kernels.input.encoders import MulticlassEncoder
from streameval._kernels.input.errors import shown
from streameval._kernels.state import intervals
from streameval._kernels.state.intervals import Interval
from streameval._kernels.state.multiclass import MulticlassKernel
from streameval._kernels.state.ranking import Ranking, positive_losses, rank
from streameval.accumulators import formulas
from streameval.accumulators.base import Accumulator
from streameval.accumulators.classification import ConfusionMetrics
from streameval.accumulators.curves import ScoreCurves

_Rate = Callable[[int, int, int, int], float]


class _AverageAuc(NamedTuple):
    macro: float
    weighted: float
    error: float


class MulticlassMetrics(Accumulator, ConfusionMetrics, ScoreCurves, MulticlassKernel):
    """Every multiclass metric from one update a row.

    Classes are found as they come, unless ``classes`` lists them. ``y_score`` is
    ``{class: probability}``, or a row in the order of ``classes``. With ``logits``, each row goes
    through a softmax first. Rows with the label ``ignore`` are left out.

    >>> m = MulticlassMetrics()
    >>> m.update("cat", y_score={"cat": 0.7, "dog": 0.3})
    >>> m.update("owl", y_score={"dog": 0.6, "owl": 0.4})
    >>> m.classes, m.accuracy, m.auc_macro
    (['cat', 'dog', 'owl'], 0.5, 1.0)
    """

    task = "multiclass"

    def __init__(
        self,
        classes: Iterable[object] | None = None,
        *,
        logits: bool = False,
        ignore: object = None,
        top_k: int | None = None,
    ) -> None:
        super().__init__(MulticlassEncoder(classes, logits, ignore, top_k))

    @property
    def top_k(self) -> int | None:
        return self._encoder.top_k or None

    @property
    def top_k_accuracy(self) -> float:
        """The share of the scored rows whose label is among their ``top_k`` likeliest classes."""
        hits, scored = self._top()
        return hits / scored if scored and self.top_k else math.nan

    def summary(self) -> dict[str, float]:
        with self._encoder.lock:
            return super().summary() | (
                {"top_k_accuracy": self.top_k_accuracy} if self.top_k else {}
            )

    @property
    def classes(self) -> list[Label]:
        return self._classes()[1]

    @property
    def confusion_matrix(self) -> NDArray[np.float64]:
        """Weights by true class (rows) and decision (columns), in the order of ``classes``."""
        with self._encoder.lock:
            return self._weights()

    def merge(self, other: Self) -> None:
        if isinstance(other, MulticlassMetrics):
            ours, theirs = ({*map(canonical, each.classes)} for each in (self, other))
            # A stream's own may already have more, as it never refuses a wrong answer.
            if len(ours | theirs) > max(MOST_CLASSES, len(ours), len(theirs)):
                raise ValueError(f"cannot merge: together they have over {MOST_CLASSES:,} classes")
        super().merge(other)

    def per_class(self) -> dict[Label, dict[str, float]]:
        """Each class against the rest. ``support`` is the weight of its rows."""
        with self._encoder.lock:
            supports = self._weights().sum(axis=1).tolist()
            return {
                label: {
                    "support": support,
                    "precision": formulas.precision(*counts),
                    "recall": formulas.recall(*counts),
                    "f1": formulas.f1(*counts),
                    "auc": ranking.auc,
                    "auc_error": ranking.auc_error,
                }
                for label, support, counts, ranking in zip(
                    self.classes,
                    supports,
                    formulas.one_vs_rest(*self._margins()),
                    self._rankings(),
                    strict=True,
                )
            }

    def _margins(self) -> tuple[formulas.Margin, formulas.Margin, formulas.Margin]:
        return self._once(MulticlassKernel._margins)

    def _rankings(self) -> list[Ranking]:
        return [ranking for ranking, _ in self._once(_read_bins)]

    def _macro(self, rate: _Rate) -> float:
        return formulas.mean([_or_zero(rate(*counts)) for counts in self._once(_present)])

    def _weighted(self, rate: _Rate) -> float:
        present = self._once(_present)
        rates = [_or_zero(rate(*counts)) for counts in present]
        return formulas.weighted_mean(rates, [counts.tp + counts.fn for counts in present])

    def _micro(self, rate: _Rate) -> float:
        present = self._once(_present)
        return rate(*map(sum, zip(*present, strict=True))) if present else math.nan

    @property
    def precision_macro(self) -> float:
        return self._macro(formulas.precision)

    @property
    def precision_micro(self) -> float:
        return self._micro(formulas.precision)

    @property
    def precision_weighted(self) -> float:
        return self._weighted(formulas.precision)

    @property
    def recall_macro(self) -> float:
        return self._macro(formulas.recall)

    @property
    def recall_micro(self) -> float:
        return self._micro(formulas.recall)

    @property
    def recall_weighted(self) -> float:
        return self._weighted(formulas.recall)

    @property
    def f1_macro(self) -> float:
        return self._macro(formulas.f1)

    @property
    def f1_micro(self) -> float:
        return self._micro(formulas.f1)

    @property
    def f1_weighted(self) -> float:
        return self._weighted(formulas.f1)

    @property
    def auc_macro(self) -> float:
        return self._once(_average_auc).macro

    @property
    def auc_weighted(self) -> float:
        return self._once(_average_auc).weighted

    @property
    def auc_error(self) -> float:
        """Bounds the error of both ``auc_macro`` and ``auc_weighted``."""
        return self._once(_average_auc).error

    @property
    def log_loss(self) -> float:
        return self._log_loss()

    def _scores_of(self, label: object) -> NDArray[np.float64]:
        with self._encoder.lock:
            code = self._encoder.codebook.find(label)
            if code is None or code not in self._classes()[0]:
                raise ValueError(
                    f"label is {shown(label)}: give one of `classes`, to set against the rest"
                )
            return self._bins(code)

    def _intervals(self) -> dict[str, Interval]:
        cells, squares = self._weights(), self._weights(squared=True)
        wrong = ~np.eye(len(cells), dtype=bool)

        def rates(axis: int) -> NDArray[np.float64]:
            """For each class, its hits and misses, and then their squared weights."""
            parts = [(x.diagonal(), x.sum(axis=axis, where=wrong)) for x in (cells, squares)]
            return np.array([*parts[0], *parts[1]]).T

        recalls, table = rates(1), intervals.Table(cells, squares)
        accuracy = intervals.rate(*recalls.sum(axis=0))
        sizes = recalls[:, ::2] + recalls[:, 1::2]
        (weight, square), (total, total_square) = max(sizes.tolist(), default=(0, 0)), sizes.sum(0)
        baseline = intervals.largest_share(weight, square, total, total_square, len(cells))
        mcc, kappa = table.agreements(self.mcc, self.kappa)
        auc_macro, auc_weighted = intervals.auc_averages(self._rankings(), cells, squares)
        scored = None if self._unranked else sum(each.positives for each in self._rankings())
        rows = intervals.effective_rows(total, total_square, scored)
        (hits, weight), (hits2, weight2) = self._top(), self._top(squared=True)
        top = intervals.rate(hits, weight - hits, hits2, weight2 - hits2)
        return {
            **({"top_k_accuracy": top} if self.top_k else {}),
            "accuracy": accuracy,
            "balanced_accuracy": intervals.mean_of_rates(self.balanced_accuracy, recalls.tolist()),
            "mcc": mcc,
            "kappa": kappa,
            "baseline_accuracy": baseline,
            "precision_macro": intervals.mean_of_rates(self.precision_macro, rates(0).tolist()),
            "precision_micro": accuracy,
            "precision_weighted": table.f_average(self.precision_weighted, 0, weighted=True),
            "recall_macro": intervals.mean_of_rates(self.recall_macro, recalls.tolist()),
            "recall_micro": accuracy,
            "recall_weighted": accuracy,
            "f1_macro": table.f_average(self.f1_macro, 0.5, weighted=False),
            "f1_micro": accuracy,
            "f1_weighted": table.f_average(self.f1_weighted, 0.5, weighted=True),
            "auc_macro": auc_macro,
            "auc_weighted": auc_weighted,
            "log_loss": intervals.positive_mean(self.log_loss, self._loss_variation(scored), rows),
        }

    def _loss_variation(self, scored: float | None) -> float:
        """The variance of the rows' log losses, over their squared mean."""
        if scored is None:
            # Without histograms, all the loss is put on the wrong answers, which errs wide.
            return 2 / max(1 - self.accuracy, 1 / max(self.n, 1)) - 1
        total, squares = np.sum([(0, 0), *(each[1] for each in self._once(_read_bins))], axis=0)
        return float(scored / total * (squares / total) - 1) if total else 0.0


def _present(metrics: MulticlassMetrics) -> list[formulas.Counts]:
    """The classes that some row is or was decided to be."""
    return [c for c in formulas.one_vs_rest(*metrics._margins()) if c.tp or c.fp or c.fn]


def _read_bins(metrics: MulticlassMetrics) -> list[tuple[Ranking, tuple[float, float]]]:
    each = map(metrics._bins, metrics._classes()[0])
    return [(rank(bins), positive_losses(bins, metrics.logits)) for bins in each]


def _average_auc(metrics: MulticlassMetrics) -> _AverageAuc:
    defined = [ranking for ranking in metrics._rankings() if not math.isnan(ranking.auc)]
    values = [ranking.auc for ranking in defined]
    errors = [ranking.auc_error for ranking in defined]
    weights = [ranking.positives for ranking in defined]
    error = max(formulas.mean(errors), formulas.weighted_mean(errors, weights))
    return _AverageAuc(formulas.mean(values), formulas.weighted_mean(values, weights), error)


def _or_zero(rate: float) -> float:
    return 0.0 if math.isnan(rate) else rate
