"""The confusion matrix, and the base classes of the metrics that are read off one."""

import copy
from collections.abc import Iterable
from typing import Any, NoReturn, Self

from river.metrics import base
from river.utils.pretty import print_table

from streameval.river._kernels.labels import Labels, Positive
from streameval.river._kernels.values import plain
from streameval.river.metrics.protocol import Metric


class _Table(dict[Any, Any]):
    """A reading by class, in which a class without rows has weight 0."""

    def __missing__(self, label: Any) -> Any:
        return self.get(plain(label), 0.0)

    def __setitem__(self, label: Any, value: Any) -> None:
        raise TypeError("a confusion matrix changes only through update, revert and merge")

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (dict(self),)


class _Rows(_Table):
    def __missing__(self, label: Any) -> _Table:
        row: _Table = self.get(plain(label), _Table())
        return row


def in_order(labels: Iterable[Any]) -> list[Any]:
    try:
        return sorted(labels)
    except TypeError:
        return sorted(labels, key=lambda label: (label is None, str(label)))


def shown_weight(weight: float, grouping: str = "") -> str:
    return format(weight, f"{grouping}.0f" if weight.is_integer() else f"{grouping}.12g")


class _OfMatrix(Labels, Metric):
    def _dump(self) -> Any:
        return self._matrix.dump()

    def _add_state(self, state: Any) -> None:
        self._matrix.add_state(*state)


class ConfusionMatrix(_OfMatrix, base.MultiClassMetric):
    """Weights by true class and decision: ``cm[y_true][y_pred]``. A class is any hashable value.

    >>> cm = ConfusionMatrix()
    >>> for y_true, y_pred in ["aa", "ab", "bb", "cb"]:
    ...     cm.update(y_true, y_pred)
    >>> cm["a"]["b"], cm.false_positives("b"), cm.true_negatives("a")
    (1.0, 2.0, 2.0)
    """

    def __init__(self, classes: Iterable[Any] | None = None) -> None:
        """As in river, ``classes`` changes nothing: a class is there while it has a row."""

    def __getitem__(self, label: Any) -> dict[Any, float]:
        label = plain(label)
        return self._matrix.once(("row", label), lambda: _Table(self._matrix.row(label)))

    @property
    def classes(self) -> list[Any]:
        return self._matrix.labels()

    @property
    def n_samples(self) -> int:
        return self._matrix.n

    @property
    def data(self) -> dict[Any, dict[Any, float]]:
        return self._matrix.once("data", lambda: _Rows({c: self[c] for c in self.sum_row}))

    @property
    def sum_row(self) -> dict[Any, float]:
        return self._margin(1)

    @property
    def sum_col(self) -> dict[Any, float]:
        return self._margin(2)

    def _margin(self, which: int) -> dict[Any, float]:
        def table() -> _Table:
            counts = zip(self.classes, self._matrix.margins()[which], strict=True)
            return _Table({label: self._matrix.weight(count) for label, count in counts if count})

        return self._matrix.once(which, table)

    def support(self, label: Any) -> float:
        return self._matrix.weight(sum(self._matrix.counts(label)[2:]))

    def true_negatives(self, label: Any) -> float:
        return self._matrix.weight(self._matrix.counts(label)[0])

    def false_positives(self, label: Any) -> float:
        return self._matrix.weight(self._matrix.counts(label)[1])

    def false_negatives(self, label: Any) -> float:
        return self._matrix.weight(self._matrix.counts(label)[2])

    def true_positives(self, label: Any) -> float:
        return self._matrix.weight(self._matrix.counts(label)[3])

    @property
    def total_weight(self) -> float:
        return self._matrix.weight(sum(self._matrix.hits_and_misses()))

    @property
    def total_true_negatives(self) -> float:
        return self._matrix.weight(sum(self._matrix.counts(label)[0] for label in self.classes))

    @property
    def total_false_positives(self) -> float:
        return self._matrix.weight(self._matrix.hits_and_misses()[1])

    total_false_negatives = total_false_positives

    @property
    def total_true_positives(self) -> float:
        return self._matrix.weight(self._matrix.hits_and_misses()[0])

    @property
    def bigger_is_better(self) -> NoReturn:
        raise NotImplementedError("a confusion matrix is not one number")

    def get(self) -> NoReturn:
        raise NotImplementedError("a confusion matrix is not one number")

    def __repr__(self) -> str:
        classes = in_order(self.classes)
        names = [str(label) for label in classes]
        columns = [[shown_weight(self[true][pred], ",") for true in classes] for pred in classes]
        return print_table(["", *names], [names, *columns]) if classes else ""


class MatrixMetric(_OfMatrix):
    """A metric of ``cm``, which others may share, and which may be river's own."""

    def __init__(self, cm: Any = None) -> None:
        self.cm = ConfusionMatrix() if cm is None else cm

    @property
    def cm(self) -> Any:
        return self._cm

    @cm.setter
    def cm(self, cm: Any) -> None:
        if not hasattr(cm, "sum_row"):
            raise TypeError(f"cm is a {type(cm).__name__}: expected a ConfusionMatrix")
        self._cm = cm
        self._attach(cm._matrix if isinstance(cm, ConfusionMatrix) else cm)

    def _check_merge(self, other: Self) -> None:
        super()._check_merge(other)
        if not (isinstance(self.cm, ConfusionMatrix) and isinstance(other.cm, ConfusionMatrix)):
            raise ValueError("cannot merge a metric whose cm is river's own")

    def clone(
        self, new_params: dict[str, Any] | None = None, include_attributes: bool = False
    ) -> Self:
        twin = super().clone(new_params)
        if include_attributes:
            vars(twin).update(copy.deepcopy(vars(self)) | vars(twin))
            twin.cm = self.cm.clone(include_attributes=True)
        return twin

    def __getstate__(self) -> Any:
        return {**vars(self), **self._settings()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        for name, value in state.items():
            setattr(self, "cm" if name == "_cm" else name, value)


class MultiClassMetric(MatrixMetric, base.MultiClassMetric):
    pass


class BinaryMetric(Positive, MatrixMetric, base.BinaryMetric):
    """A metric of the class ``pos_val`` against the rest."""

    def __init__(self, cm: Any = None, pos_val: Any = True) -> None:
        MatrixMetric.__init__(self, cm)
        self.pos_val = pos_val
