"""A batch of checked events, as columns."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from .arrays import Floats, Indices, Mask, given, take


@dataclass
class Rows:
    """NaN is an absent number. A stream, a model and a class are each a place in a list of `Log`'s.

    ``place`` rises through the files, and so is the order of arrival.
    """

    codes: dict[str, Indices]
    numbers: dict[str, Floats]
    """The other fields that the file has."""
    texts: dict[str, Any] = field(default_factory=dict)
    """``id``, ``tag0``, ``tag1`` and so on, as Arrow arrays."""
    by_class: Floats | None = None
    """Scores, with a column for each class."""
    by_model: Floats | None = None
    """Predictions, with a column for each model, until each is made a row of its own."""

    def __len__(self) -> int:
        return len(self.codes["place"])

    @property
    def nbytes(self) -> int:
        columns = *self.codes.values(), *self.numbers.values(), *self.texts.values(), self.by_class
        return sum(column.nbytes for column in columns if column is not None)

    def has(self, name: str) -> Mask:
        if name in self.texts:
            return given(self.texts[name])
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
            {name: take(column, at) for name, column in self.texts.items()},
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

    def by_stream_and_model(self) -> Iterator[tuple[tuple[int, int], "Rows"]]:
        for key, rows in self.grouped(self.codes["stream"].astype(int) << 16 | self.codes["model"]):
            yield divmod(key, 1 << 16), rows

    def without_texts(self) -> "Rows":
        return replace(self, texts={})

    def scores_by_class(self, classes: Sequence[Any]) -> Any:
        """``by_class`` as the engine takes it: a column for each class, or a dict for each row."""
        assert self.by_class is not None
        scored = ~np.isnan(self.by_class)
        if (scored == scored[0]).all():
            return {
                classes[int(at)]: self.by_class[:, at] for at in np.flatnonzero(scored[0])
            } or None
        return [
            {classes[int(at)]: row[at].item() for at in np.flatnonzero(has)} or None
            for row, has in zip(self.by_class, scored, strict=True)
        ]
