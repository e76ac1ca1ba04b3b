"""What runs on the executors: folding rows into subtotals, and merging those."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from msgspec.structs import replace
from pyspark.sql import DataFrame
from pyspark.sql import types as T
from pyspark.sql.pandas.types import to_arrow_type

from streameval.accumulators import Accumulator, from_bytes
from streameval.monitor import Event, Monitor, Settings
from streameval.values import Refused

from .events import VALUES

SUBTOTAL = [
    T.StructField("state", T.BinaryType()),
    T.StructField("counts", T.MapType(T.StringType(), T.LongType())),
    T.StructField("causes", T.MapType(T.StringType(), T.StringType())),
]
"""A group's scored rows, how many others met each fate, and an example of each refusal."""

Cells = dict[str, Any]
Stage = Callable[[Iterator[pa.Table]], Iterator[pa.Table]]

_CHUNK_BYTES = 32 << 20
"""Rows are taken this many at a time, so that memory is bounded whatever the partition."""


def fold(rows: DataFrame, keys: Sequence[str], settings: Settings, *stages: Stage) -> DataFrame:
    """Subtotals, several for each value of ``keys``, of the rows that come out of ``stages``.

    No row is shuffled, and every column of ``rows`` is sent to Python.
    """

    def fold_partition(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        tables = chunks(batches)
        for stage in stages:
            tables = stage(tables)
        for table in filter(len, tables):
            for own in groups(table, [*keys, "fate"]):
                yield from _row(own, keys, _subtotal(settings, own), SUBTOTAL).to_batches()

    return rows.mapInArrow(fold_partition, nullable([*(rows.schema[k] for k in keys), *SUBTOTAL]))


def merge(
    subtotals: DataFrame,
    read: Callable[[Accumulator, Cells, pa.Table], Cells] = lambda *_: {},
    fields: Sequence[T.StructField] = SUBTOTAL,
) -> DataFrame:
    """One row for each group. ``read`` is for ``fields`` beyond those of a subtotal."""
    keys = subtotals.columns[: -len(SUBTOTAL)]

    def merge_group(group: pa.Table) -> pa.Table:
        first, *others = group.drop_columns(keys).to_pylist(maps_as_pydicts="lossy")
        rows, counts, causes = from_bytes(first["state"]), Counter(first["counts"]), first["causes"]
        for other in others:
            rows.merge(from_bytes(other["state"]))
            counts.update(other["counts"])
            causes.update(other["causes"])
        cells = {"state": rows.to_bytes(), "counts": counts, "causes": causes}
        return _row(group, keys, cells | read(rows, cells, group), fields)

    schema = nullable([*(subtotals.schema[key] for key in keys), *fields])
    return subtotals.groupBy(*keys).applyInArrow(merge_group, schema)


def judge(settings: Settings) -> Monitor:
    """A monitor to try events on."""
    return Monitor.of(replace(settings, windows=("all",), segments=()))


def values(rows: pa.Table) -> dict[str, Any]:
    return {name: rows[name] for name in VALUES if name in rows.column_names}


def with_columns(rows: pa.Table, **columns: Any) -> pa.Table:
    """A list takes the type of the column that it replaces."""
    for name, column in columns.items():
        typed = pa.array(column, rows[name].type) if isinstance(column, list) else column
        rows = rows.set_column(rows.column_names.index(name), name, typed)
    return rows


def chunks(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.Table]:
    held, size = [], 0
    for batch in filter(len, batches):
        held.append(batch)
        size += batch.nbytes
        if size >= _CHUNK_BYTES:
            yield pa.Table.from_batches(held)
            held, size = [], 0
    if held:
        yield pa.Table.from_batches(held)


def groups(rows: pa.Table, keys: list[str]) -> Iterator[pa.Table]:
    """Each keeps its rows in their order, as Arrow does without threads."""
    varying = [key for key in keys if rows[key].null_count < len(rows)]
    if not varying:
        yield rows
        return
    numbered = rows.select(varying).append_column("row", pa.array(np.arange(len(rows))))
    places = numbered.group_by(varying, use_threads=False).aggregate([("row", "list")])["row_list"]
    rows = rows.combine_chunks()
    for own in places:
        yield rows.take(own.values)


def arrow_type(kind: T.DataType, like: pa.DataType) -> pa.DataType:
    """Spark wants text and bytes back with offsets as wide as those it sent, as in ``like``."""
    large = pa.types.is_large_string(like) or pa.types.is_large_binary(like)
    return to_arrow_type(kind, prefers_large_types=large)


def nullable(fields: Iterable[T.StructField]) -> T.StructType:
    return T.StructType([T.StructField(field.name, field.dataType) for field in fields])


def _subtotal(settings: Settings, rows: pa.Table) -> Cells:
    """Of rows that share a fate."""
    scored, counts, causes = settings.accumulator(), Counter[str](), {}
    if (fate := rows["fate"][0].as_py()) is not None:
        counts[fate], cause = len(rows), rows["cause"][0].as_py()
        causes = {} if cause is None else {fate: cause}
    else:
        try:
            scored.update_many(**values(rows))
        except Refused:
            good, event = np.ones(len(rows), bool), Event(**values(rows))
            for row, reason, words in judge(settings).observe_columns(event, len(rows), now=0):
                good[row], causes[reason] = False, words
                counts[reason] += 1
            if good.any():
                scored.update_many(**values(rows.filter(good)))
    return {"state": scored.to_bytes(), "counts": counts, "causes": causes}


def _row(
    group: pa.Table, keys: Sequence[str], cells: Cells, fields: Sequence[T.StructField]
) -> pa.Table:
    like = group["fate" if "fate" in group.column_names else "state"].type
    own = {f.name: pa.array([cells[f.name]], arrow_type(f.dataType, like)) for f in fields}
    return pa.table({key: group[key][:1] for key in keys} | own)
