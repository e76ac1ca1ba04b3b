"""The streaming plan: drop repeats, join labels, and give a row for each thing to be counted.

The watermark is on the time of arrival, as the service's timeout is, so an old ``ts`` makes no
row late. Ids are kept from repeating for twice the timeout, and halves match within it: two
labels that both pass are too far apart to match one prediction, so no row is doubled.

Every count travels as rows of the micro-batch, and so is stored with it, exactly once.
"""

from collections.abc import Sequence

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from streameval._kernels.join.events import FARTHEST_AHEAD
from streameval.monitor import DEFAULT_NAME

from . import events as E
from .folding import Problem, check
from .totals import Settings

_WAITS = "waits"


def tag_columns(settings: Settings) -> list[str]:
    return [f"tag{at}" for at in range(len(settings.segments))]


def counted_rows(df: DataFrame, labels: DataFrame | None, settings: Settings) -> DataFrame:
    """A stream of rows whose fates are those that `Totals` adds up."""
    problem, events = settings.problem, _read(df, labels, settings)
    kept = ["model", "ts", *tag_columns(settings), *(v for v in E.VALUES if v in events.columns)]
    good = F.col("fate").isNull()
    whole = good & F.col("id").isNull() if settings.joined else good
    arrivals = E.with_fates(
        check(events, problem),
        F.col("fate"),
        F.when(good & ~whole, "sent"),
        *(F.when(whole, fate) for fate in ("complete", "predicted", E.SCORED)),
    ).select(*kept, "fate", "cause", (F.unix_micros("arrival") / 1e6).alias("arrival"))
    if settings.joined:
        joined = _join(events.where(events.id.isNotNull()), problem, settings.label_timeout, kept)
        arrivals = arrivals.unionByName(joined, allowMissingColumns=True)
    return arrivals.withColumn("fate", F.nullif("fate", F.lit(E.SCORED)))


def _read(df: DataFrame, labels: DataFrame | None, settings: Settings) -> DataFrame:
    E.require(df, "for segments, the DataFrame", *settings.segments)
    tags = dict(zip(tag_columns(settings), settings.segments, strict=True))
    more = {column: F.nullif(E.text(df, tag), F.lit("")) for column, tag in tags.items()}
    if not settings.joined:
        more |= E.names(df)
    events = E.read(df, labels, settings.problem.task, more, timed=True)
    # In a stream this is the micro-batch's time, which Spark logs and gives again on a replay.
    events = events.withColumn("arrival", F.current_timestamp())
    now, stream = F.unix_micros("arrival") / 1e6, settings.stream
    ahead = F.col("ts") > now + FARTHEST_AHEAD
    events = E.refuse(events, ahead, "ts", f"it is over {FARTHEST_AHEAD} s ahead of now")
    events = E.refuse(events, events.stream != stream, "stream", f"this query holds {stream!r}")
    for column, field in {"model": "model", **dict.fromkeys(tags, "tags")}.items():
        events = E.refuse_unless_name(events, column, field)
    return events.withColumns(
        {"ts": F.least(F.col("ts"), now), "model": F.coalesce("model", F.lit(DEFAULT_NAME))}
    )


def _join(events: DataFrame, problem: Problem, timeout: float, kept: Sequence[str]) -> DataFrame:
    span = f"{round(timeout * 1000)} milliseconds"
    fate, predicts = F.col("fate"), E.predicts(events)
    predictions, labels = (
        check(events.where(half), problem).where(fate.isNull())
        for half in (predicts, events.y_true.isNotNull())
    )

    left = _first(predictions, ["id", "model"], E.prediction_digest(events), span)
    first = F.col("version").isNull()
    left = E.with_fates(
        left,
        F.when(~first, "distinct_prediction"),
        *(F.when(first, name) for name in ("predicted", _WAITS)),
    ).select("id", "arrival", "fate", *(name for name in kept if name != "y_true"))

    labels = labels.select("id", "arrival", "y_true", (~predicts).alias("alone"))
    right = E.with_fates(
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
        F.when((fate == _WAITS) & (label_fate == _WAITS), E.SCORED)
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
