"""The streaming plan: drop repeats, join labels, and give a row for each thing to be counted.

The watermark is on the time of arrival, as the service's timeout is, so an old ``ts`` makes no
row late. Ids are kept from repeating for twice the timeout, and halves match within it: two
labels that both pass are too far apart to match one prediction, so no row is doubled.

Every count travels as rows of the micro-batch, and so is stored with it, exactly once.

A checkpoint opens only under the same stateful operators, with the same columns in their state.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial

import numpy as np
import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from streameval.monitor import DEFAULT_NAME, FARTHEST_AHEAD, Event, Settings

from . import events as E
from .folding import chunks, judge, nullable, values, with_columns

_WAITS = "waits"
_SCORED = ""
"""Stands for the null fate in `_with_fates`."""


def tag_columns(settings: Settings) -> list[str]:
    return [f"tag{at}" for at in range(len(settings.segments))]


def counted_rows(
    df: DataFrame, labels: DataFrame | None, stream: str, settings: Settings
) -> DataFrame:
    """A stream of rows whose fates are those that `QueryTotals` adds up."""
    joined, events = E.has(df, "id"), _read(df, labels, stream, settings)
    kept = ["model", "ts", *tag_columns(settings), *(v for v in E.VALUES if v in events.columns)]
    good = F.col("fate").isNull()
    whole = good & F.col("id").isNull() if joined else good
    arrivals = _with_fates(
        _checked(events, settings),
        F.col("fate"),
        F.when(good & ~whole, "sent"),
        *(F.when(whole, fate) for fate in ("complete", "predicted", _SCORED)),
    ).select(*kept, "fate", "cause", (F.unix_micros("arrival") / 1e6).alias("arrival"))
    if joined:
        outcomes = _join(events.where(events.id.isNotNull()), settings, kept)
        arrivals = arrivals.unionByName(outcomes, allowMissingColumns=True)
    return arrivals.withColumn("fate", F.nullif("fate", F.lit(_SCORED)))


def _read(df: DataFrame, labels: DataFrame | None, stream: str, settings: Settings) -> DataFrame:
    E.require(df, "for segments, the DataFrame", *settings.segments)
    tags = dict(zip(tag_columns(settings), settings.segments, strict=True))
    more = {column: F.nullif(E.text(df, tag), F.lit("")) for column, tag in tags.items()}
    if not E.has(df, "id"):
        more |= E.names(df)
    events = E.read(df, labels, settings.task, more, timed=True)
    # In a stream this is the micro-batch's time, which Spark logs and gives again on a replay.
    events = events.withColumn("arrival", F.current_timestamp())
    now = F.unix_micros("arrival") / 1e6
    ahead = F.col("ts") > now + FARTHEST_AHEAD
    events = E.refuse(events, ahead, "ts", f"it is over {FARTHEST_AHEAD} s ahead of now")
    events = E.refuse(events, events.stream != stream, "stream", f"this query holds {stream!r}")
    for column, field in {"model": "model", **dict.fromkeys(tags, "tags")}.items():
        events = E.refuse_unless_name(events, column, field)
    if "retract" in events.columns:
        ignored = F.when(F.col("retract"), "ignored_retractions")
        events = events.withColumn("fate", F.coalesce("fate", ignored)).drop("retract")
    return events.withColumns(
        {"ts": F.least(F.col("ts"), now), "model": F.coalesce("model", F.lit(DEFAULT_NAME))}
    )


def _join(events: DataFrame, settings: Settings, kept: Sequence[str]) -> DataFrame:
    span = f"{round(settings.label_timeout * 1000)} milliseconds"
    fate, predicts = F.col("fate"), E.predicts(events)
    predictions, labels = (
        _checked(events.where(half), settings).where(fate.isNull())
        for half in (predicts, events.y_true.isNotNull())
    )

    left = _first(predictions, ["id", "model"], E.prediction_digest(events), span)
    first = F.col("version").isNull()
    left = _with_fates(
        left,
        F.when(~first, "distinct_prediction"),
        *(F.when(first, name) for name in ("predicted", _WAITS)),
    ).select("id", "arrival", "fate", *(name for name in kept if name != "y_true"))

    labels = labels.select("id", "arrival", "y_true", (~predicts).alias("alone"))
    right = _with_fates(
        _first(labels, ["id"], F.xxhash64("y_true"), span),
        F.when(~first, "distinct_label"),
        F.when(~first & F.col("alone"), "distinct_label_alone"),
        *(F.when(first, name) for name in ("labelled", _WAITS)),
    ).select("y_true", *(F.col(name).alias(f"label_{name}") for name in ("id", "arrival", "fate")))

    # A row that can match nothing by its fate alone comes straight out, and takes no state.
    label_fate, reach = F.col("label_fate"), F.expr(f"INTERVAL {span}")
    matches = (
        (F.col("id") == F.col("label_id"))
        & (fate == _WAITS)
        & (label_fate == _WAITS)
        & (F.col("label_arrival") > F.col("arrival") - reach)
        & (F.col("label_arrival") < F.col("arrival") + reach)
    )
    outcome = (
        F.when((fate == _WAITS) & (label_fate == _WAITS), _SCORED)
        .when(fate == _WAITS, "expired")
        .when(label_fate == _WAITS, "unmatched_labels")
        .otherwise(F.coalesce(fate, label_fate))
    )
    return left.join(right, matches, "full_outer").select(*kept, outcome.alias("fate"))


def _first(halves: DataFrame, keys: list[str], digest: Column, span: str) -> DataFrame:
    """The first row for each key, with a null ``version``, and again the first with each digest.

    The second kind is only counted, to tell a repeat from a contradiction.
    """
    versions = halves.withColumn("version", F.explode(F.array(F.lit(None), digest)))
    return versions.withWatermark("arrival", span).dropDuplicatesWithinWatermark([*keys, "version"])


def _with_fates(rows: DataFrame, *fates: Column) -> DataFrame:
    """Each row once for each of these that is not null."""
    return rows.withColumn("fate", F.explode(F.array_compact(F.array(*fates))))


def _checked(events: DataFrame, settings: Settings) -> DataFrame:
    """Marks bad rows ahead of the join, where one might otherwise displace a good one.

    The join compares classes as it finds them, so those that are text get one spelling.
    """
    return events.mapInArrow(partial(_check, settings), nullable(events.schema))


def _check(settings: Settings, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    for rows in chunks(batches):
        # An id of its own for each row that has one, as repeats are for the join to find.
        lacking = np.asarray(rows["id"].is_null()) if "id" in rows.column_names else None
        ids = None if lacking is None else pa.array(np.arange(len(rows)), mask=lacking)
        if refused := judge(settings).observe_columns(Event(id=ids, **values(rows)), len(rows), 0):
            fates, causes = rows["fate"].to_pylist(), rows["cause"].to_pylist()
            for row, reason, words in refused:
                if fates[row] is None:
                    fates[row], causes[row] = reason, words
            rows = with_columns(rows, fate=fates, cause=causes)
        for name in ("y_true", "y_pred"):
            if name in rows.column_names and rows[name].type == rows["fate"].type:
                coded = rows[name].combine_chunks().dictionary_encode()
                texts = [E.class_text(label) or label for label in coded.dictionary.to_pylist()]
                respelt = pa.array(texts, rows[name].type).take(coded.indices)
                rows = with_columns(rows, **{name: respelt})
        yield from rows.to_batches()
