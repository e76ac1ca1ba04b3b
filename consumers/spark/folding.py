"""What runs on the executors: checking rows, folding them into tallies, and merging those."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import types as T
from pyspark.sql.pandas.types import to_arrow_type

from streameval.accumulators import Accumulator, accumulator_for, from_bytes
from streameval.monitor import Event, Monitor, Refusal
from streameval.values import Refused

from .events import VALUES, class_text

TALLY = [
    T.StructField("state", T.BinaryType()),
    T.StructField("counts", T.MapType(T.StringType(), T.LongType())),
    T.StructField("causes", T.MapType(T.StringType(), T.StringType())),
]

_CHUNK_BYTES = 32 << 20
"""Rows are grouped this many at a time, so that memory is bounded whatever the groups."""


class Problem(NamedTuple):
    """The arguments that an accumulator and a monitor share."""

    task: str
    threshold: float | None
    classes: tuple[Any, ...] | None
    logits: bool = False

    @classmethod
    def of(
        cls, task: str, threshold: float | None, classes: Iterable[object] | None, logits: bool
    ) -> Self:
        settings = accumulator_for(task, threshold, classes, logits)._encoder.settings
        declared = settings.get("classes")
        return cls(task, settings.get("threshold"), declared and tuple(declared), bool(logits))

    def empty(self) -> Accumulator:
        return accumulator_for(*self)

    def judge(self) -> Monitor:
        """A monitor to try events on."""
        return Monitor(windows=["all"], **self._asdict())

    def refusals(self, rows: pa.Table, ids: pa.Array | None = None) -> list[Refusal]:
        """Why the engine would refuse each row that it would, in one pass."""
        return self.judge().observe_columns(Event(id=ids, **_arguments(rows)), len(rows), now=0)


class Tally:
    """The scored rows of one group, and how many others met each fate."""

    def __init__(self) -> None:
        self.rows: Accumulator | None = None
        self.counts: Counter[str] = Counter()
        self.causes: dict[str, str] = {}
        """For each fate that is a refusal, one example in words."""

    def count(self, fate: str, rows: int, cause: str | None) -> None:
        self.counts[fate] += rows
        if cause is not None:
            self.causes.setdefault(fate, cause)

    def merge(self, cells: Mapping[str, Any]) -> None:
        if cells["state"] is not None:
            rows = from_bytes(cells["state"])
            if self.rows is None:
                self.rows = rows
            else:
                self.rows.merge(rows)
        self.counts.update(dict(cells["counts"]))
        self.causes.update(cells["causes"])

    def cells(self) -> dict[str, Any]:
        state = None if self.rows is None else self.rows.to_bytes()
        return {"state": state, "counts": dict(self.counts), "causes": self.causes}


def check(events: DataFrame, problem: Problem) -> DataFrame:
    """Marks bad rows ahead of a join, where one might otherwise displace a good one.

    A join compares classes as it finds them, so those that are text get one spelling.
    """
    return events.mapInArrow(partial(_check, problem), _nullable(events.schema))


def fold(rows: DataFrame, keys: Sequence[str], problem: Problem) -> DataFrame:
    """Tallies, several for each value of ``keys``. No row is shuffled."""
    rows = rows.select(*keys, "fate", "cause", *(name for name in VALUES if name in rows.columns))
    schema = _nullable([*rows.schema.fields[: len(keys)], *TALLY])
    return rows.mapInArrow(partial(_fold, problem, list(keys)), schema)


def merge(
    tallies: DataFrame,
    keys: Sequence[str],
    read: Callable[[Tally], dict[str, Any]] = Tally.cells,
    fields: Sequence[T.StructField] = TALLY,
) -> DataFrame:
    """One row for each value of ``keys``, with the ``fields`` that ``read`` gives."""

    def merge_group(group: pa.Table) -> pa.Table:
        tally = Tally()
        for cells in group.drop_columns(list(keys)).to_pylist():
            tally.merge(cells)
        return _row(group, keys, read(tally), fields)

    schema = _nullable([*(tallies.schema[key] for key in keys), *fields])
    return tallies.groupBy(*keys).applyInArrow(merge_group, schema)


def arrow_type(kind: T.DataType, like: pa.DataType) -> pa.DataType:
    """Spark wants text and bytes back with offsets as wide as those it sent, as in ``like``."""
    large = pa.types.is_large_string(like) or pa.types.is_large_binary(like)
    return to_arrow_type(kind, prefers_large_types=large)


def _check(problem: Problem, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    for rows in _chunks(batches):
        # An id of its own for each row that has one, as repeats are for the join to find.
        lacking = np.asarray(rows["id"].is_null()) if "id" in rows.column_names else None
        ids = None if lacking is None else pa.array(np.arange(len(rows)), mask=lacking)
        if refusals := problem.refusals(rows, ids):
            marks = {name: rows[name].to_pylist() for name in ("fate", "cause")}
            for row, reason, words in refusals:
                if marks["fate"][row] is None:
                    marks["fate"][row], marks["cause"][row] = reason, words
            for name, values in marks.items():
                at = rows.column_names.index(name)
                rows = rows.set_column(at, name, pa.array(values, rows[name].type))
        for at, field in enumerate(rows.schema):
            if field.name in ("y_true", "y_pred") and field.type == rows["fate"].type:
                rows = rows.set_column(at, field, _respelt(rows[at]))
        yield from rows.to_batches()


def _respelt(labels: pa.ChunkedArray) -> pa.Array:
    coded = labels.combine_chunks().dictionary_encode()
    texts = [class_text(label) or label for label in coded.dictionary.to_pylist()]
    return pa.array(texts, labels.type).take(coded.indices)


def _fold(
    problem: Problem, keys: list[str], batches: Iterable[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    for chunk in _chunks(batches):
        for rows in _groups(chunk, [*keys, "fate"]):
            tally = Tally()
            if (fate := rows["fate"][0].as_py()) is None:
                _score(problem, rows, tally)
            else:
                tally.count(fate, len(rows), rows["cause"][0].as_py())
            yield from _row(rows, keys, tally.cells(), TALLY).to_batches()


def _score(problem: Problem, rows: pa.Table, tally: Tally) -> None:
    tally.rows = problem.empty()
    try:
        tally.rows.update_many(**_arguments(rows))
    except Refused:
        good = np.ones(len(rows), bool)
        for row, reason, words in problem.refusals(rows):
            good[row] = False
            tally.count(reason, 1, words)
        if good.any():
            tally.rows.update_many(**_arguments(rows.filter(good)))


def _chunks(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.Table]:
    held, size = [], 0
    for batch in filter(len, batches):
        held.append(batch)
        size += batch.nbytes
        if size >= _CHUNK_BYTES:
            yield pa.Table.from_batches(held)
            held, size = [], 0
    if held:
        yield pa.Table.from_batches(held)


def _groups(rows: pa.Table, keys: list[str]) -> Iterator[pa.Table]:
    varying = [key for key in keys if rows[key].null_count < len(rows)]
    if not varying:
        yield rows
        return
    numbered = rows.select(varying).append_column("row", pa.array(np.arange(len(rows))))
    places = numbered.group_by(varying, use_threads=False).aggregate([("row", "list")])["row_list"]
    rows = rows.combine_chunks()
    for own in places:
        yield rows.take(own.values)


def _arguments(rows: pa.Table) -> dict[str, Any]:
    return {name: rows[name] for name in VALUES if name in rows.column_names}


def _row(
    group: pa.Table, keys: Sequence[str], cells: dict[str, Any], fields: Sequence[T.StructField]
) -> pa.Table:
    like = group["fate" if "fate" in group.column_names else "state"].type
    own = {f.name: pa.array([cells[f.name]], arrow_type(f.dataType, like)) for f in fields}
    return pa.table({key: group[key][:1] for key in keys} | own)


def _nullable(fields: Iterable[T.StructField]) -> T.StructType:
    return T.StructType([T.StructField(field.name, field.dataType) for field in fields])
