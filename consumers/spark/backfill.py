"""Metrics for each group and period of a DataFrame that is all there."""

import math
from collections.abc import Iterable
from functools import partial

import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from streameval.accumulators import METRICS, Accumulator
from streameval.monitor import Calendar, Duration, Settings, listed
from streameval.values import LATEST

from . import events as E
from . import periods
from .folding import SUBTOTAL, Cells, fold, merge
from .messages import opened
from .table_join import in_order, join

_COUNTERS = ("unlabelled", "duplicates", "corrected", "retracted", "unmatched_labels")


def evaluate(
    df: DataFrame,
    task: str,
    *,
    by: Iterable[str] = (),
    every: Duration | None = None,
    timezone: str = "UTC",
    labels: DataFrame | None = None,
    threshold: float | None = None,
    classes: Iterable[object] | None = None,
    logits: bool = False,
) -> DataFrame:
    """A row for each group and period: ``n``, each metric, counts of the rest, and ``state``.

    Args:
        df: Events, with a column for each field that they have; or messages, in ``value``.
        task: ``binary``, ``multiclass`` or ``regression``.
        by: The columns of ``df`` to group by. Without ``model`` among them, models are pooled.
        every: The length of a period: a duration, or months such as ``1mo``.
        timezone: Whose clock cuts the periods. A time without a zone is still UTC.
        labels: Labels to join to ``df``, with the columns ``id`` and ``y_true``, and optionally
            ``ts``, ``stream`` and ``retract``.
        threshold: As for the accumulator.
        classes: As for the accumulator.
        logits: As for the accumulator.

    Raises:
        ValueError: A setting is bad, or a column is missing. Bad rows are counted instead.
    """
    settings = Settings.of(task=task, threshold=threshold, classes=classes, logits=logits)
    calendar = None if every is None else Calendar(every, timezone)
    if not E.are_frames(df, labels, streaming=False):
        raise ValueError("evaluate takes Spark DataFrames, from read: give a stream to monitor")
    by = list(map(str, listed("by", by)))
    df, labels = opened(df, labels, settings, by)
    names, columns = _groups(df, by, task)
    joined = E.has(df, "id")
    if joined and "y_true" in map(str.lower, names):
        raise ValueError("by cannot hold y_true where labels are joined by id")
    if calendar:
        E.require(df, "with every, the DataFrame", "ts")
    rows = E.read(df, labels, task, columns, timed=joined or calendar is not None)
    predicts, keys, stages = E.predicts(rows), list(columns), []
    if calendar:
        rows = E.refuse(rows, predicts & rows.ts.isNull(), "ts", "it is missing, so has no period")
        rows = rows.withColumn("start", F.when(predicts & (F.abs("ts") <= LATEST), F.col("ts")))
        keys.append("start")
        stages.append(partial(periods.cut, calendar))

    whole = rows.where(rows.id.isNull()) if joined else rows
    waiting = F.when(predicts & F.col("y_true").isNull(), "unlabelled")
    whole = whole.withColumn("fate", F.coalesce("fate", waiting))
    subtotals = fold(whole.drop("id", "model", "stream", "ts", "retract"), keys, settings, *stages)
    if joined:
        by_stream = all(E.has(side, "stream") for side in (df, labels) if side is not None)
        halves = in_order(rows.where(rows.id.isNotNull()), keys, by_stream)
        subtotals = subtotals.union(fold(halves, keys, settings, partial(join, settings), *stages))
    return _results(subtotals, names, calendar, task)


def roll_up(
    results: DataFrame,
    *,
    by: Iterable[str] = (),
    every: Duration | None = None,
    timezone: str = "UTC",
) -> DataFrame:
    """Merges rows that `evaluate` gave into fewer groups or longer periods, reading no event."""
    # Stored results lack the metrics and counters that are newer than they are.
    for task, metrics in METRICS.items():
        if sum(metric.name in results.columns for metric in metrics) > len(metrics) / 2:
            names, keys = _groups(results, by, task)
            break
    else:
        raise ValueError("roll_up takes what evaluate returned, with its metrics")
    if not E.has(results, "retracted"):
        results = results.withColumn("retracted", F.lit(0))
    E.require(results, "results", *_COUNTERS, "reasons", "causes", "state")
    if calendar := None if every is None else Calendar(every, timezone):
        E.require(results, "with every, results", "start", "end")
        around = F.udf(partial(periods.around, calendar), "double", useArrow=False)
        keys["start"] = around(F.unix_micros("start"), F.unix_micros("end"))
    counters = F.create_map(*(part for name in _COUNTERS for part in (F.lit(name), F.col(name))))
    counts = F.map_concat(counters, F.col("reasons")).alias("counts")
    groups = (value.alias(key) for key, value in keys.items())
    return _results(results.select(*groups, "state", counts, "causes"), names, calendar, task)


def _groups(df: DataFrame, by: Iterable[str], task: str) -> tuple[list[str], dict[str, Column]]:
    """The names in ``by``, and their columns under names that clash with no other."""
    names, keys = list(dict.fromkeys(map(str, listed("by", by)))), {}
    E.require(df, "for by, the DataFrame", *names)
    for at, name in enumerate(names):
        if name.lower() in {"start", "end", *(field.name for field in _fields(task))}:
            raise ValueError(f"by holds {name!r}, which is a column of the result: rename it")
        keys[f"key{at}"], kind = E.column(df, name)
        if not isinstance(kind, T.AtomicType):
            raise ValueError(f"by holds {name!r}, a {kind.simpleString()}: expected plain values")
    return names, keys


def _fields(task: str) -> list[T.StructField]:
    state, counts, causes = SUBTOTAL
    return [
        T.StructField("n", T.LongType()),
        *(T.StructField(metric.name, T.DoubleType()) for metric in METRICS[task]),
        *(T.StructField(name, T.LongType()) for name in (*_COUNTERS, "rejected")),
        T.StructField("reasons", counts.dataType),
        causes,
        state,
    ]


def _results(
    subtotals: DataFrame, names: list[str], calendar: Calendar | None, task: str
) -> DataFrame:
    fields = _fields(task)
    keys = [F.col(f"key{at}").alias(name) for at, name in enumerate(names)]
    for name in ("start", "end") if calendar else ():
        keys.append(F.timestamp_micros(F.rint(F.col(name) * 1e6).cast("long")).alias(name))
    end = T.StructField("end", T.DoubleType())
    merged = merge(subtotals, partial(_read, calendar), [end, *fields])
    return merged.select(*keys, *(field.name for field in fields))


def _read(calendar: Calendar | None, rows: Accumulator, total: Cells, group: pa.Table) -> Cells:
    start = group["start"][0].as_py() if calendar else None
    reasons = {reason: total["counts"][reason] for reason in sorted(total["causes"])}
    return {
        "end": calendar.bounds(start)[1] if calendar and start is not None else None,
        "n": rows.n,
        **{name: None if math.isnan(value) else value for name, value in rows.summary().items()},
        **{name: total["counts"][name] for name in _COUNTERS},
        "rejected": sum(reasons.values()),
        "reasons": reasons,
    }
