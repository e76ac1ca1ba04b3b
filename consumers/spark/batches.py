"""Folds one micro-batch on the executors, into a tally for each model, segment and step."""

from typing import Any

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from streameval._kernels.windows.sets import OTHER
from streameval._kernels.windows.time import STEPS

from .folding import fold, merge
from .joining import tag_columns
from .totals import Totals, step_of


def tally(rows: DataFrame, totals: Totals, now: float) -> list[dict[str, Any]]:
    """The argument of `Totals.plus`. Its length depends on the settings, and not on the rows."""
    settings, fate = totals.settings, F.col("fate")
    tags = dict(zip(settings.segments, tag_columns(settings), strict=True))
    boards = [place for place in totals.cells if not place.period]
    # The other fates are counted for the stream alone.
    placed = fate.isNull() | fate.isin("predicted", "expired")
    rows.persist()
    try:
        new = rows.where(fate == "predicted")
        model = _pooled(new, "model", {board.model for board in boards}, settings.max_models)
        segments = [F.struct(*(F.lit(None).cast("string").alias(n) for n in ("tag", "value")))]
        for tag, column in tags.items():
            known = {str(board.value) for board in boards if board.tag == tag}
            value = _pooled(new, column, known, settings.max_segments)
            segment = F.struct(F.lit(tag).alias("tag"), value.alias("value"))
            segments.append(F.when(placed & F.col(column).isNotNull(), segment))
        keys = {"model": F.when(placed, model), "arrival": F.when(~placed, F.col("arrival"))}
        for at, period in enumerate(settings.periods):
            last = step_of(now, period)
            step = F.floor(F.col("ts") * STEPS / period)
            keys[f"step{at}"] = F.when(placed & (step > last - STEPS), step)
        spread = rows.withColumns(keys).select("*", F.inline(F.array_compact(F.array(*segments))))
        names = [*keys, "tag", "value"]
        merged = merge(fold(spread, names, settings.problem), names)
        return [row.asDict() for row in merged.collect()]
    finally:
        rows.unpersist()


def _pooled(rows: DataFrame, column: str, known: set[str], most: int) -> Column:
    """The column, with `OTHER` for the values after the first ``most``.

    Once any value is pooled no other is let in, so a label finds its prediction's place.
    """
    value = F.col(column)
    if room := most - len(known - {OTHER}):
        unknown = rows.where(value.isNotNull() & ~value.isin(*known, OTHER)).select(column)
        known = known | {row[0] for row in unknown.distinct().orderBy(column).take(room)}
    return F.when(value.isin(*known, OTHER), value).otherwise(OTHER)
