"""The join's records as numpy sees them, to check and change those that were stored."""

from collections.abc import Collection, Sequence
from enum import IntEnum
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from streameval._kernels.input.codebook import MOST_CLASSES
from streameval._kernels.input.encoders import Encoder
from streameval._kernels.input.times import LATEST
from streameval._kernels.join.chunks import MOST_RECORDS, Chunk
from streameval._kernels.join.records import Records
from streameval.monitor.windows import Windows

# As in chunks.pxd.
State = IntEnum("State", "GONE WAITING SCORED UNMATCHED MATCHED", start=0)
OVERDUE, PAIRED, UNCOMPARED, TIMED = 1, 2, 4, 16
ENTRY_BITS = 10
LABEL = np.dtype([("truth", "f8"), ("ts", "f8"), ("serial", "i8")])
ENTRY = np.dtype([("score", "f8"), ("code", "i4")], align=True)
_FIELDS = [
    *(("digest", "V16"), ("arrival", "f8"), ("ts", "f8"), ("value", "f8"), ("previous", "u4")),
    *(("model", "u2"), ("decision", "u2"), ("state", "u1"), ("flags", "u1"), ("level", "u2")),
]
_LARGEST = 1e100


def record_type(tags: int) -> np.dtype[Any]:
    return np.dtype([*_FIELDS, ("segments", "u2", 2 + (tags + 1) // 4 * 4)])


class Table(NamedTuple):
    """One chunk's buffers. Each but the first may be empty."""

    records: NDArray[Any]
    labels: NDArray[Any]
    weights: NDArray[Any]
    entries: NDArray[Any]

    @classmethod
    def of(cls, buffers: Sequence[Any], tags: int) -> Self:
        kinds = record_type(tags), LABEL, np.dtype(float), ENTRY
        if any(len(data) % kind.itemsize for data, kind in zip(buffers, kinds, strict=True)):
            raise ValueError("damaged state: its records are cut short")
        return cls(*map(np.frombuffer, buffers, kinds))

    @property
    def truths(self) -> NDArray[Any]:
        return self.labels["truth"] if len(self.labels) else np.full(len(self.records), np.nan)

    def changed(self, tags: int, models: Collection[int], places: Collection[int]) -> Self:
        """With room for so many tags, and without these models or the tags at these places."""
        if not (models or places) and self.records.dtype == record_type(tags):
            return self
        records = np.zeros(len(self.records), record_type(tags))
        for name, _ in _FIELDS:
            records[name] = self.records[name]
        records["segments"][:, : self.records["segments"].shape[1]] = self.records["segments"]
        records["segments"][:, list(places)] = 0
        # Its id keeps its label and its time of arrival.
        records["state"][_predicts(records) & np.isin(records["model"], list(models))] = (
            State.MATCHED
        )
        return self._replace(records=records)

    def checked(
        self, number: int, windows: Windows, encoder: Encoder, scores_at_timeout: bool
    ) -> Chunk:
        """As a chunk, unless it holds what the kernels could not have made and would trust."""
        count = len(self.records)
        if not (0 < count <= MOST_RECORDS and {len(self.labels), len(self.weights)} <= {0, count}):
            raise ValueError("damaged state: its records are cut short")
        state, truths, made = self.records["state"], self.truths, _predicts(self.records)
        predictions, codebook = self.records[made], encoder.codebook
        codes = [at for at, x in enumerate(codebook.labels) if x is not None] if codebook else None

        def are_labels(values: NDArray[Any]) -> bool:
            return bool(
                (abs(values) <= _LARGEST if codes is None else np.isin(values, codes)).all()
            )

        scored, waiting = state == State.SCORED, state == State.WAITING
        values, labelled = (
            predictions["value"],
            scored | ((state != State.GONE) & ~np.isnan(truths)),
        )
        if encoder.ignore is not None:
            labelled &= truths != np.inf
        if windows.pattern.task == "multiclass":
            ends = values // 2**ENTRY_BITS + values % 2**ENTRY_BITS
            are_values = (values >= 0) & (ends <= len(self.entries))
            are_values &= values % 2**ENTRY_BITS <= MOST_CLASSES
        else:
            are_values = ~(abs(values) > _LARGEST) if codebook else abs(values) <= _LARGEST
        if not (
            state.max() < len(State)
            and (abs(self.records["arrival"]) < 1e12).all()
            and are_labels(truths[labelled])
            and not (scored if scores_at_timeout else waiting & ~np.isnan(truths)).any()
            and (not scored.any() or self.labels["serial"][scored].max() < windows.serial)
            and (abs(predictions["ts"]) <= LATEST).all()
            and np.isin(predictions["model"], list(windows.models.values())).all()
            and all(
                np.isin(predictions["segments"][:, tag], [0, *names.values()]).all()
                for tag, names in enumerate(windows.values)
            )
            and are_values.all()
            and are_labels(predictions["decision"])
            and ((self.weights >= 0) & (self.weights <= _LARGEST)).all()
            and are_labels(self.entries["code"])
            and (abs(self.entries["score"]) <= _LARGEST).all()
        ):
            raise ValueError("damaged state: a prediction or label is not valid")
        return Chunk(number, self.records.itemsize, [each.view(np.uint8).data for each in self])


def outcomes(records: Records) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    """Each record's label unless that is ignored, and whether it is a label alone."""
    tables = [Table.of(chunk.used(), records.tags) for chunk in records]
    truths = np.concatenate([np.zeros(0), *(table.truths for table in tables)])
    states = np.concatenate([np.zeros(0, "u1"), *(table.records["state"] for table in tables)])
    return np.where(truths == np.inf, np.nan, truths), states == State.UNMATCHED


def names_in(records: Records) -> set[float | None]:
    """The codes that its labels, decisions and class scores have."""
    used: set[float | None] = set()
    for chunk in records:
        table = Table.of(chunk.used(), records.tags)
        used.update(
            np.unique(np.r_[table.truths, table.records["decision"], table.entries["code"]])
        )
    return used


def _predicts(records: NDArray[Any]) -> NDArray[np.bool_]:
    return np.asarray((records["state"] == State.WAITING) | (records["state"] == State.SCORED))
