"""Reads a DataFrame's columns as the fields of events, whatever their types."""

import math
from collections.abc import Mapping

from pyspark.ml.functions import vector_to_array
from pyspark.ml.linalg import VectorUDT
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from streameval.values import LATEST, MAX_NAME_BYTES, canonical, to_seconds

PREDICTION = ("y_pred", "y_score")
VALUES = ("y_true", *PREDICTION, "weight")
REJECTION = {"_rejected": "fate", "_rejected_because": "cause"}
"""The columns in which a row says that it was refused before it had types, and what they become."""


def read(
    df: DataFrame, labels: DataFrame | None, task: str, more: Mapping[str, Column], *, timed: bool
) -> DataFrame:
    """Both inputs as one table of events, with the columns ``more`` from ``df``.

    ``fate`` says what becomes of a row, and is null for one that is still to be scored.
    ``cause`` is null unless the row is refused, and then ``fate`` is the reason.
    ``retract`` is there if either input has it, and is true or null.
    """
    if not any(has(df, name) for name in PREDICTION):
        raise ValueError(f"the DataFrame needs a column y_pred or y_score, and has {df.columns}")
    if labels is None:
        require(df, "without labels=, the DataFrame", "y_true")
    else:
        require(df, "with labels=, the DataFrame", "id")
        require(labels, "labels", "id", "y_true")
    others = (value.alias(name) for name, value in more.items())
    events = df.select(*_fields(df, VALUES, task, timed), *others)
    if labels is not None:
        late = labels.select(*_fields(labels, ("y_true",), task, timed))
        kinds = {
            side.schema["y_true"].dataType for side in (events, late) if "y_true" in side.columns
        }
        if len(kinds) > 1 and not all(isinstance(kind, T.NumericType) for kind in kinds):
            # A class is the same class when spelled as text.
            events, late = (s.withColumn("y_true", text(s, "y_true")) for s in (events, late))
        elif len(kinds) > 1 and T.FloatType() in kinds:
            # Outside ANSI mode, Spark would round the other's integers to float32.
            late = late.withColumn("y_true", F.col("y_true").cast("double"))
        events = events.unionByName(late, allowMissingColumns=True)
    if "weight" in events.columns:
        events = events.withColumn("weight", F.coalesce("weight", F.lit(1.0)))
    if "id" in events.columns:
        events = refuse_unless_name(events, "id", "id")
    if timed:
        why = "expected a timestamp, ISO 8601 text, or Unix seconds (not milliseconds) as a number"
        events = refuse(events, F.abs("ts") > LATEST, "ts", why)  # NaN is Spark's largest number
    return _with_retractions_checked(events) if "retract" in events.columns else events


def has(df: DataFrame, name: str) -> bool:
    """As in Spark, the case of a column's name does not matter."""
    return name.lower() in map(str.lower, df.columns)


def column(df: DataFrame, name: str) -> tuple[Column, T.DataType]:
    """A column that it `has`, and its type. A dot in the name is only a dot."""
    alike = [field for field in df.schema if field.name.lower() == name.lower()]
    if len(alike) > 1:
        raise ValueError(f"the DataFrame has {len(alike)} columns named {name!r}: keep one")
    return F.col("`" + alike[0].name.replace("`", "``") + "`"), alike[0].dataType


def require(df: DataFrame, what: str, *columns: str) -> None:
    for name in columns:
        if not has(df, name):
            raise ValueError(f"{what} needs a column {name!r}, and has {df.columns}")


def are_frames(*inputs: DataFrame | None, streaming: bool) -> bool:
    """Whether each one given is a Spark DataFrame, and a stream or not as asked."""
    return all(getattr(df, "isStreaming", None) is streaming for df in inputs if df is not None)


def refuse(events: DataFrame, bad: Column, field: str, why: str) -> DataFrame:
    """Marks the rows where ``bad`` is true. A row keeps the first reason that it was given."""
    marks = {"fate": f"bad_{field}", "cause": f"{field} is refused: {why}"}
    return events.withColumns({c: F.coalesce(c, F.when(bad, mark)) for c, mark in marks.items()})


def refuse_unless_name(events: DataFrame, name: str, field: str) -> DataFrame:
    bad = ~F.octet_length(name).between(1, MAX_NAME_BYTES)
    return refuse(events, bad, field, f"expected an integer or 1 to {MAX_NAME_BYTES} bytes of text")


def predicts(events: DataFrame) -> Column:
    return F.coalesce(
        *(F.when(F.col(name).isNotNull(), True) for name in PREDICTION if name in events.columns),
        F.lit(False),
    )


def prediction_digest(events: DataFrame) -> Column:
    """Equal for two rows that make the same prediction with the same weight."""
    parts = [
        F.array_sort(F.map_entries(field.name)).alias(field.name)
        if isinstance(field.dataType, T.MapType)
        else F.col(field.name)
        for field in events.schema
        if field.name in VALUES[1:]
    ]
    return F.xxhash64(*parts, *(part.isNull() for part in parts))


def text(df: DataFrame, name: str, *, fractions: bool = True) -> Column:
    """``7``, ``7.0`` and ``"7"`` as one text. Without ``fractions``, such a number is empty."""
    value, kind = column(df, name)
    if isinstance(kind, T.BinaryType) or not isinstance(kind, T.AtomicType | T.NullType):
        raise ValueError(f"{name} has the type {kind.simpleString()}: expected text or a number")
    if not isinstance(kind, T.FractionalType):
        return value.cast("string")
    whole = value.try_cast("decimal(38,0)")
    # From these on a float may be another number, rounded.
    largest = {T.FloatType(): 2.0**24, T.DoubleType(): 2.0**53}.get(kind, math.inf)
    return F.when((whole == value) & (F.abs(value) < largest), whole.cast("string")).when(
        value.isNotNull(), F.when(~F.isnan(value), value.cast("string")) if fractions else ""
    )


def class_text(label: object) -> str | None:
    """One text for all the spellings of a class; None for what is no class."""
    name = canonical(label)
    return None if name is None else str(name)


def names(df: DataFrame) -> dict[str, Column]:
    absent = F.lit(None).cast("string")
    return {name: text(df, name) if has(df, name) else absent for name in ("model", "stream")}


def _with_retractions_checked(events: DataFrame) -> DataFrame:
    retract = F.col("retract")
    events = refuse(events, ~retract.isin(0, 1), "retract", "expected true or false")
    no_id = F.col("id").isNull() if "id" in events.columns else F.lit(True)
    bad = (retract == 1) & (no_id | predicts(events) | F.col("y_true").isNotNull())
    events = refuse(events, bad, "retract", "a retraction has an `id`, and no label or prediction")
    return events.withColumn("retract", F.when(retract == 1, True))


def _fields(df: DataFrame, values: tuple[str, ...], task: str, timed: bool) -> list[Column]:
    fields = {name: _value(df, name, task) for name in values if has(df, name)}
    if has(df, "retract"):
        fields["retract"] = _value(df, "retract", task).cast("double")
    for given, name in REJECTION.items():
        fields[name] = F.col(given) if has(df, given) else F.lit(None).cast("string")
    if has(df, "id"):
        _, kind = column(df, "id")
        # The text of a time depends on the session's zone, and that of an interval on its unit.
        if isinstance(kind, T.DatetimeType | T.AnsiIntervalType) and kind != T.DateType():
            raise ValueError(f"id has the type {kind.simpleString()}: expected text or a number")
        fields["id"] = text(df, "id", fractions=False)
        fields |= names(df)
    if timed:
        fields["ts"] = _seconds(df) if has(df, "ts") else F.lit(None).cast("double")
    return [value.alias(name) for name, value in fields.items()]


def _value(df: DataFrame, name: str, task: str) -> Column:
    value, kind = column(df, name)
    is_class = name in ("y_true", "y_pred") and task != "regression"
    is_long = isinstance(kind, T.DecimalType) and kind.scale == 0 and kind.precision > 15
    if is_class and is_long and task == "multiclass":
        return value.cast("string")  # A double would make one class of two long codes.
    if isinstance(kind, T.DecimalType | T.NullType):
        return value.cast("double")
    if isinstance(kind, T.NumericType):
        return value
    if name != "weight" and isinstance(kind, T.BooleanType):
        return value.cast("int")  # So that true repeats a 1 from the other input.
    if name == "y_score" and isinstance(kind, VectorUDT):
        return F.when(value.isNotNull(), vector_to_array(value))  # A null would fail the job.
    if name == "y_score":
        parts = _score_types(kind)
        fits = bool(parts) and all(isinstance(part, T.NumericType | T.NullType) for part in parts)
    else:
        fits = is_class and isinstance(kind, T.StringType)
    if not fits:
        wanted = "a boolean" if name == "retract" else "a number"
        raise ValueError(f"{name} has the type {kind.simpleString()}: cast it to {wanted}")
    return value


def _score_types(kind: T.DataType) -> list[T.DataType]:
    if isinstance(kind, T.StructType):
        return [field.dataType for field in kind]
    if isinstance(kind, T.MapType):
        return [kind.valueType]
    return [kind.elementType] if isinstance(kind, T.ArrayType) else []


def _seconds(df: DataFrame) -> Column:
    """Unix seconds, by no route that passes through the session's time zone."""
    ts, kind = column(df, "ts")
    if isinstance(kind, T.TimestampType):
        return F.unix_micros(ts) / 1e6
    if isinstance(kind, T.TimestampNTZType):
        since = ts - F.expr("TIMESTAMP_NTZ '1970-01-01 00:00:00'")
        return since.cast("decimal(20,6)").cast("double")
    if isinstance(kind, T.DateType):
        return F.unix_date(ts) * 86400.0
    if isinstance(kind, T.StringType):
        return F.udf(_parse_time, "double", useArrow=True)(ts)
    if isinstance(kind, T.NumericType | T.NullType):
        return ts.cast("double")
    raise ValueError(f"ts has the type {kind.simpleString()}: expected a time, a number or text")


def _parse_time(given: str | None) -> float | None:
    try:
        return None if given is None else to_seconds("ts", given)
    except ValueError:
        return math.inf
