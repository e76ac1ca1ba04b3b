"""Metrics for each group and period of a DataFrame that is all there."""

import math
from collections.abc import Iterable
from functools import partial
from typing import Any

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F
from pyspark.sql import types as T

from streameval.accumulators import METRICS
from streameval.monitor import DEFAULT_NAME, Duration, listed, parse_duration
from streameval.values import LATEST

from . import events as E
from .folding import TALLY, Problem, Tally, check, fold, merge
from .messages import opened

_COUNTERS = ("unlabelled", "duplicates", "corrected", "unmatched_labels")


def evaluate(
    df: DataFrame,
    task: str,
    *,
    by: Iterable[str] = (),
    every: Duration | None = None,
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
        every: The length of a period. Periods count from the Unix epoch, in UTC.
        labels: Labels to join to ``df``, with the columns ``id``, ``y_true`` and optionally ``ts``.
        threshold: As for the accumulator.
        classes: As for the accumulator.
        logits: As for the accumulator.

    Raises:
        ValueError: A setting is bad, or a column is missing. Bad rows are counted instead.
    """
    problem = Problem.of(task, threshold, classes, logits)
    if not E.are_frames(df, labels, streaming=False):
        raise ValueError("evaluate takes Spark DataFrames, from read: give a stream to monitor")
    by = list(map(str, listed("by", by)))
    df, labels = opened(df, labels, problem, by)
    names, keys = _groups(df, by, task)
    joined = E.has(df, "id")
    if joined and "y_true" in map(str.lower, names):
        raise ValueError("by cannot hold y_true where labels are joined by id")
    if every is not None:
        E.require(df, "with every, the DataFrame", "ts")
    rows = E.read(df, labels, task, keys, timed=joined or every is not None)
    predicts = E.predicts(rows)
    seconds = None if every is None else parse_duration(every, "every")
    if seconds is not None:
        rows = E.refuse(rows, predicts & rows.ts.isNull(), "ts", "it is missing, so has no period")
        dated = predicts & (F.abs("ts") <= LATEST)
        rows = rows.withColumn("period", F.when(dated, F.floor(F.col("ts") / seconds)))
    if joined:
        by_stream = all(E.has(side, "stream") for side in (df, labels) if side is not None)
        known = rows.where(rows.id.isNotNull())
        rows = _join(check(known, problem), by_stream).unionByName(rows.where(rows.id.isNull()))
    waiting = F.when(predicts & F.col("y_true").isNull(), "unlabelled")
    rows = rows.withColumn("fate", F.coalesce("fate", waiting))
    tallies = fold(rows, [*keys, *(["period"] if seconds else [])], problem)
    return _results(tallies, names, seconds, task, problem.empty().to_bytes())


def roll_up(
    results: DataFrame, *, by: Iterable[str] = (), every: Duration | None = None
) -> DataFrame:
    """Merges rows that `evaluate` gave into fewer groups or longer periods, reading no event."""
    tasks = [t for t, metrics in METRICS.items() if {m.name for m in metrics} <= {*results.columns}]
    if not tasks:
        raise ValueError("roll_up takes what evaluate returned, with all of its metrics")
    E.require(results, "results", *(field.name for field in _fields(tasks[0])))
    names, keys = _groups(results, by, tasks[0])
    seconds = None if every is None else parse_duration(every, "every")
    if seconds is not None:
        E.require(results, "with every, results", "start", "end")
        start, end = (F.unix_micros(name) for name in ("start", "end"))
        first, last = (F.floor(time / round(seconds * 1e6)) for time in (start, end - 1))
        straddles = F.raise_error(F.lit("every must be a multiple of the results' own period"))
        keys["period"] = F.when(first != last, straddles).otherwise(first)
    counters = F.create_map(*(part for name in _COUNTERS for part in (F.lit(name), F.col(name))))
    counts = F.map_concat(counters, F.col("reasons")).alias("counts")
    groups = (value.alias(key) for key, value in keys.items())
    tallies = results.select(*groups, "state", counts, "causes")
    return _results(tallies, names, seconds, tasks[0], None)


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


def _join(events: DataFrame, by_stream: bool) -> DataFrame:
    """Each prediction once, with the label that stands, and a row for each thing to be counted.

    Every window is within an id, so the rows are shuffled once.
    """
    columns = events.columns
    stream, model = (F.coalesce(name, F.lit(DEFAULT_NAME)) for name in ("stream", "model"))
    one_id = [F.col("id"), *([stream] if by_stream else [])]
    good, label = F.col("fate").isNull(), F.col("y_true")
    events = events.repartition("id").withColumns(
        {"predicts": good & E.predicts(events), "digest": E.prediction_digest(events)}
    )

    # The keys break ties, so that the result does not depend on the order of the rows.
    ties = [name for name in columns if name.startswith("key")]
    own = Window.partitionBy(*one_id, model, "predicts").orderBy(
        F.asc_nulls_last("ts"), "digest", *ties
    )
    conflict = F.col("predicts") & (F.col("digest") != F.first("digest").over(own))
    why = "this model has made a different prediction for the id"
    events = events.withColumns(
        {
            "first": F.col("predicts") & (F.row_number().over(own) == 1),
            "fate": F.when(conflict, "id_conflict").otherwise(F.col("fate")),
            "cause": F.when(conflict, why).otherwise(F.col("cause")),
        }
    )

    labelled, first, whole = good & label.isNotNull(), F.col("first"), Window.partitionBy(*one_id)
    dated = F.struct(F.coalesce("ts", F.lit(math.inf)).alias("ts"), label)
    alike = Window.partitionBy(*one_id, labelled, label).orderBy(first.desc())
    events = events.withColumns(
        {
            "standing": F.max(F.when(labelled, dated)).over(whole)["y_true"],
            "matched": F.max(first).over(whole),
            "new_label": labelled & (F.row_number().over(alike) == 1),
        }
    )

    new_label, stands = F.col("new_label"), label == F.col("standing")
    events = E.with_fates(
        events,
        F.col("fate"),
        F.when(first, E.SCORED),
        F.when(good & ~first & ~new_label, "duplicates"),
        F.when(new_label & ~stands, "corrected"),
        F.when(new_label & stands & ~F.col("matched"), "unmatched_labels"),
    )
    resolved = {"fate": F.nullif("fate", F.lit(E.SCORED)), "y_true": F.col("standing")}
    return events.withColumns(resolved).select(*columns)


def _fields(task: str) -> list[T.StructField]:
    state, counts, causes = TALLY
    return [
        T.StructField("n", T.LongType()),
        *(T.StructField(metric.name, T.DoubleType()) for metric in METRICS[task]),
        *(T.StructField(name, T.LongType()) for name in (*_COUNTERS, "rejected")),
        T.StructField("reasons", counts.dataType),
        causes,
        state,
    ]


def _results(
    tallies: DataFrame, names: list[str], seconds: float | None, task: str, empty: bytes | None
) -> DataFrame:
    fields = _fields(task)
    merged = merge(tallies, tallies.columns[: -len(TALLY)], partial(_read, empty), fields)
    keys = [F.col(f"key{at}").alias(name) for at, name in enumerate(names)]
    if seconds is not None:
        for name, period in (("start", F.col("period")), ("end", F.col("period") + 1)):
            keys.append(F.timestamp_micros(period * round(seconds * 1e6)).alias(name))
    return merged.select(*keys, *(field.name for field in fields))


def _read(empty: bytes | None, tally: Tally) -> dict[str, Any]:
    tally.merge({"state": empty, "counts": {}, "causes": {}})
    if (rows := tally.rows) is None:
        raise ValueError("a row of the results has no state")
    reasons = {reason: tally.counts[reason] for reason in sorted(tally.causes)}
    return {
        "n": rows.n,
        **{name: None if math.isnan(value) else value for name, value in rows.summary().items()},
        **{name: tally.counts[name] for name in _COUNTERS},
        "rejected": sum(reasons.values()),
        "reasons": reasons,
        "causes": tally.causes,
        "state": rows.to_bytes(),
    }
