"""Folds one micro-batch on the executors, into a subtotal for each model, segment and step."""

from collections.abc import Iterable
from typing import Any

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from streameval.monitor import OTHER, STEPS, JoinedMonitor

from .events import VALUES
from .folding import fold, merge
from .stream_join import tag_columns


def subtotals(rows: DataFrame, monitor: JoinedMonitor, now: float) -> list[dict[str, Any]]:
    """The argument of `QueryTotals.plus`. Its length depends on the settings, not on the rows."""
    settings, fate = monitor.settings, F.col("fate")
    # The other fates are counted for the stream alone.
    placed = fate.isNull() | fate.isin("predicted", "expired")
    rows.persist()
    try:
        new = rows.where(fate == "predicted")
        model = _pooled(new, "model", monitor.models, settings.max_models)
        segments = [F.struct(*(F.lit(None).cast("string").alias(n) for n in ("tag", "value")))]
        for tag, column in zip(settings.segments, tag_columns(settings), strict=True):
            value = _pooled(new, column, monitor.values_of(tag), settings.max_segments)
            segment = F.struct(F.lit(tag).alias("tag"), value.alias("value"))
            segments.append(F.when(placed & F.col(column).isNotNull(), segment))
        keys = {"model": F.when(placed, model), "arrival": F.when(~placed, F.col("arrival"))}
        for at, span in enumerate(monitor.spans):
            step, last = (F.floor(time * STEPS / span) for time in (F.col("ts"), F.lit(now)))
            keys[f"time{at}"] = F.when(placed & (step > last - STEPS), (step + 0.5) * span / STEPS)
        spread = rows.withColumns(keys).select(
            *keys,
            F.inline(F.array_compact(F.array(*segments))),
            *(name for name in ("fate", "cause", *VALUES) if name in rows.columns),
        )
        merged = merge(fold(spread, [*keys, "tag", "value"], settings))
        return [row.asDict() for row in merged.collect()]
    finally:
        rows.unpersist()


def _pooled(rows: DataFrame, column: str, seen: Iterable[str], most: int) -> Column:
    """The column, with `OTHER` for the values after the first ``most``.

    Once any value is pooled no other is let in, so a label finds its prediction's place.
    """
    value, known = F.col(column), {*seen, OTHER}
    if room := most + 1 - len(known):
        unknown = rows.where(~value.isin(*known)).select(column)
        known |= {row[0] for row in unknown.distinct().orderBy(column).take(room)}
    return F.when(value.isin(*known), value).otherwise(OTHER)
