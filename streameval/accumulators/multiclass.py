"""Metrics of a classifier with any number of classes."""

import math
from collections.abc import Iterable, Sequence
from operator import add
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from streameval._kernels.input.classes import Label, canonical
from streameval._kernels.input.codebook import MOST_CLASSES
from streameval._kernels.input.encoders import MulticlassEncoder
from streameval._kernels.input.errors import shown
from streameval._kernels.state import intervals
from streameval._kernels.state.intervals import Interval
from streameval._kernels.state.multiclass import FEW_CLASSES, MulticlassKernel
from streameval._kernels.state.ranking import Ranking
from streameval.accumulators import formulas
from streameval.accumulators.base import Accumulator
from streameval.accumulators.classification import ConfusionMetrics
from streameval.accumulators.curves import ScoreCurves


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
        return list(self._classes()[1])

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
            classes = self.classes
            return dict(zip(classes, self._of_classes(range(len(classes))), strict=True))

    def _of_classes(self, places: Sequence[int]) -> list[dict[str, float]]:
        rates, rankings = self._once(_rates), self._rankings()
        supports = self._sizes()[0, :2].sum(axis=0).tolist()
        return [
            {
                "support": supports[at],
                **{name: values[at] for name, values in rates.items()},
                "auc": rankings[at].auc,
                "auc_error": rankings[at].auc_error,
            }
            for at in places
        ]

    def _margins(self) -> tuple[formulas.Margin, formulas.Margin, formulas.Margin]:
        return self._once(MulticlassKernel._margins)

    def _sizes(self) -> NDArray[np.float64]:
        return self._once(MulticlassKernel._sizes)

    def _rankings(self) -> list[Ranking]:
        return self._once(MulticlassKernel._rank)[0]

    def _macro(self, rate: str) -> float:
        return self._once(_averages)[rate][0]

    def _weighted(self, rate: str) -> float:
        return self._once(_averages)[rate][1]

    @property
    def precision_macro(self) -> float:
        return self._macro("precision")

    @property
    def precision_micro(self) -> float:
        return self.accuracy

    @property
    def precision_weighted(self) -> float:
        return self._weighted("precision")

    @property
    def recall_macro(self) -> float:
        return self._macro("recall")

    @property
    def recall_micro(self) -> float:
        return self.accuracy

    @property
    def recall_weighted(self) -> float:
        return self._weighted("recall")

    @property
    def f1_macro(self) -> float:
        return self._macro("f1")

    @property
    def f1_micro(self) -> float:
        return self.accuracy

    @property
    def f1_weighted(self) -> float:
        return self._weighted("f1")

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
        sizes = self._sizes()
        has_cells = sizes.shape[2] <= FEW_CLASSES and not self._lean
        table = intervals.Table(sizes, self._weights(squared=True) if has_cells else None)
        accuracy = intervals.rate(*sizes[:, :2].sum(axis=2).ravel().tolist())
        totals = table.total, table.total_squared
        weight, square = max(zip(*sizes[:, :2].sum(axis=1).tolist(), strict=True), default=(0, 0))
        baseline = intervals.largest_share(weight, square, *totals, sizes.shape[2])
        mcc, kappa = table.agreements(self.mcc, self.kappa)
        auc_macro, auc_weighted = table.auc_averages(self._rankings())
        (hits, weight), (hits2, weight2) = self._top(), self._top(squared=True)
        top = intervals.rate(hits, weight - hits, hits2, weight2 - hits2)
        rows = intervals.effective_rows(*totals, weight)
        return {
            **({"top_k_accuracy": top} if self.top_k else {}),
            "accuracy": accuracy,
            "balanced_accuracy": table.mean_rate(self.balanced_accuracy, 1),
            "mcc": mcc,
            "kappa": kappa,
            "baseline_accuracy": baseline,
            "precision_macro": table.mean_rate(self.precision_macro, 2),
            "precision_micro": accuracy,
            "precision_weighted": table.f_average(self.precision_weighted, 0, weighted=True),
            "recall_macro": table.mean_rate(self.recall_macro, 1),
            "recall_micro": accuracy,
            "recall_weighted": accuracy,
            "f1_macro": table.f_average(self.f1_macro, 0.5, weighted=False),
            "f1_micro": accuracy,
            "f1_weighted": table.f_average(self.f1_weighted, 0.5, weighted=True),
            "auc_macro": auc_macro,
            "auc_weighted": auc_weighted,
            "log_loss": intervals.positive_mean(self.log_loss, self._loss_variation(weight), rows),
        }

    def _loss_variation(self, scored: float) -> float:
        """The variance of the rows' log losses, over their squared mean."""
        if self._lean:
            # Without histograms, all the loss is put on the wrong answers, which errs wide.
            return 2 / max(1 - self.accuracy, 1 / max(self.n, 1)) - 1
        _, total, squares = self._once(MulticlassKernel._rank)
        return scored / total * (squares / total) - 1 if total else 0.0


def _rates(metrics: MulticlassMetrics) -> dict[str, list[float]]:
    """Each class's against the rest."""
    hits, actual, predicted = metrics._margins()
    return {
        "precision": list(map(formulas.ratio, hits, predicted)),
        "recall": list(map(formulas.ratio, hits, actual)),
        "f1": list(map(formulas.ratio, map(add, hits, hits), map(add, actual, predicted))),
    }


def _averages(metrics: MulticlassMetrics) -> dict[str, tuple[float, float]]:
    """The plain and the weighted mean of each rate, with 0 for an undefined one. They are over the
    classes that some row is or was decided to be, which are those with an F1."""
    rates = metrics._once(_rates)
    table = np.array(list(rates.values()))
    shares = formulas.shares_of(metrics._margins()[1])
    present, total, table = np.count_nonzero(table[-1] >= 0), math.fsum(shares), np.fmax(table, 0)
    return {
        name: (
            formulas.ratio(math.fsum(plain), int(present)),
            formulas.ratio(math.fsum(weighted), total),
        )
        for name, plain, weighted in zip(
            rates, table.tolist(), (table * shares).tolist(), strict=True
        )
    }


def _average_auc(metrics: MulticlassMetrics) -> _AverageAuc:
    defined = [ranking for ranking in metrics._rankings() if ranking.auc >= 0]
    values = [ranking.auc for ranking in defined]
    errors = [ranking.auc_error for ranking in defined]
    weights = [ranking.positives for ranking in defined]
    error = max(formulas.mean(errors), formulas.weighted_mean(errors, weights))
    return _AverageAuc(formulas.mean(values), formulas.weighted_mean(values, weights), error)
