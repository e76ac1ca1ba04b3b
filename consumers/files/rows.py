"""A batch of checked events, as columns."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from streameval.values import read_array

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]
Indices = NDArray[np.int64]

NUMBERS = ("ts", "y_true", "y_pred", "y_score", "weight", "retract")
CODES = ("place", "stream", "model")


@dataclass
class Rows:
    """NaN is an absent number. A stream, a model and a class are each a place in a list of `Log`'s.

    ``place`` rises through the files, and so is the order of arrival.
    """

    codes: dict[str, Indices]
    numbers: dict[str, Floats]
    """Those of `NUMBERS` that the file has."""
    texts: dict[str, Any] = field(default_factory=dict)
    """``id``, ``tag0``, ``tag1`` and so on, as Arrow arrays."""
    by_class: Floats | None = None
    """Scores, with a column for each class."""

    def __len__(self) -> int:
        return len(self.codes["place"])

    @property
    def nbytes(self) -> int:
        columns = *self.codes.values(), *self.numbers.values(), *self.texts.values(), self.by_class
        return sum(column.nbytes for column in columns if column is not None)

    def has(self, name: str) -> Mask:
        if name in self.texts:
            return array(self.texts[name].is_valid(), False)
        if name == "by_class" and self.by_class is not None:
            return np.asarray(~np.isnan(self.by_class).all(axis=1))
        if name in self.numbers:
            return ~np.isnan(self.numbers[name])
        return np.zeros(len(self), bool)

    def predicts(self) -> Mask:
        return self.has("y_pred") | self.has("y_score") | self.has("by_class")

    def where(self, kept: Mask) -> "Rows":
        return self if kept.all() else self.take(np.flatnonzero(kept))

    def take(self, at: Indices) -> "Rows":
        return Rows(
            {name: column[at] for name, column in self.codes.items()},
            {name: column[at] for name, column in self.numbers.items()},
            {name: column.take(at) for name, column in self.texts.items()},
            None if self.by_class is None else self.by_class[at],
        )

    def grouped(self, keys: Indices) -> Iterator[tuple[int, "Rows"]]:
        """The rows of each key, in the order that they had."""
        if len(self) and (keys == keys[0]).all():
            yield int(keys[0]), self
        elif len(self):
            # numpy sorts small integers in one pass.
            small = keys.min() >= 0 and keys.max() < 1 << 16
            order = np.argsort(keys.astype(np.uint16) if small else keys, kind="stable")
            for at in np.split(order, np.flatnonzero(np.diff(keys[order])) + 1):
                yield int(keys[at[0]]), self.take(at)

    def without_texts(self) -> "Rows":
        return replace(self, texts={})

    def scores_by_class(self, classes: Sequence[Any]) -> Any:
        """``by_class`` as the engine takes it: a column for each class, or a dict for each row."""
        assert self.by_class is not None
        given = ~np.isnan(self.by_class)
        if (given == given[0]).all():
            return {
                classes[int(at)]: self.by_class[:, at] for at in np.flatnonzero(given[0])
            } or None
        return [
            {classes[int(at)]: row[at].item() for at in np.flatnonzero(has)} or None
            for row, has in zip(self.by_class, given, strict=True)
        ]

    def to_arrow(self) -> Any:
        columns = {name: self.codes[name] for name in CODES} | self.texts
        columns |= {name: pa.array(x, mask=np.isnan(x)) for name, x in self.numbers.items()}
        if self.by_class is not None:
            given = ~np.isnan(self.by_class)
            ends = np.r_[0, given.sum(axis=1).cumsum()]
            columns["classes"] = pa.ListArray.from_arrays(ends, np.nonzero(given)[1])
            columns["scores"] = pa.ListArray.from_arrays(ends, self.by_class[given])
        return pa.table(columns)

    @classmethod
    def from_arrow(cls, batch: Any) -> "Rows":
        names = batch.schema.names
        rows = cls(
            {name: array(batch[name], 0).astype(np.int64) for name in CODES},
            {name: array(batch[name], np.nan) for name in NUMBERS if name in names},
            {name: batch[name] for name in names if name.startswith(("id", "tag"))},
        )
        if len(scores := batch["scores"].flatten()):
            classes = array(batch["classes"].flatten(), 0)
            rows.by_class = matrix(len(rows), owners(batch["scores"]), classes, array(scores, 0))
        return rows


def array(column: Any, absent: float) -> NDArray[Any]:
    """An Arrow column of numbers, with a stand-in for each missing one."""
    read = read_array("a column", column)
    return np.full(len(read), absent) if isinstance(read.values, list) else read.filled(absent)


def lengths(lists: Any) -> Indices:
    return array(lists.value_lengths(), 0)


def owners(lists: Any) -> Indices:
    """The row of each item of a column of lists."""
    return np.repeat(np.arange(len(lists)), lengths(lists))


def matrix(count: int, rows: Indices, classes: Indices, scores: Floats) -> Floats:
    filled = np.full((count, classes.max(initial=0) + 1), np.nan)
    filled[rows, classes] = scores
    return filled


def distinct(column: Any) -> tuple[list[Any], Indices]:
    """A column's values in order of appearance and then None, and each row's place among them."""
    encoded = column.dictionary_encode()
    values = [*encoded.dictionary.to_pylist(), None]
    return values, array(encoded.indices, len(values) - 1)
