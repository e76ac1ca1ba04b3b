"""Reads a column of the service's messages, such as Kafka's ``value``, as a table of events.

Spark's own JSON parser makes null of whatever does not fit its schema, and a null is an absent
field. So the service's decoder reads each message, and the engine judges each event, before its
values are given the types of columns.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
from msgspec.structs import astuple, replace
from pyspark.sql import DataFrame
from pyspark.sql import types as T

from streameval.monitor import Event, Settings, check_name
from streameval.values import LATEST, Refused, to_seconds

from ..protocol.decoding import Columns, read
from ..protocol.wire import Rejection
from ..reporting import printable
from . import events as E
from .folding import arrow_type, judge

_EVENTS_A_BATCH = 1 << 14
_NAMES = ("stream", "model")


def opened(
    df: DataFrame, labels: DataFrame | None, settings: Settings, tags: Iterable[str]
) -> tuple[DataFrame, DataFrame | None]:
    """Both inputs as events. If ``df`` holds messages, it gets a column for each of ``tags``."""
    return _events(df, settings, tags), None if labels is None else _events(labels, settings, ())


def _events(df: DataFrame, settings: Settings, tags: Iterable[str]) -> DataFrame:
    if not E.has(df, "value") or any(E.has(df, name) for name in ("y_true", *E.PREDICTION)):
        return df
    value, kind = E.column(df, "value")
    if not isinstance(kind, T.StringType | T.BinaryType):
        return df
    text, number = T.StringType(), T.DoubleType()
    label = number if settings.task == "regression" else text
    fields = {
        **dict.fromkeys((*_NAMES, "id", *E.REJECTION), text),
        **{"ts": number, "weight": number, "y_true": label, "y_pred": label},
        "retract": T.BooleanType(),
        "y_score": T.MapType(text, number) if settings.task == "multiclass" else number,
    }
    own = [tag for tag in tags if tag.lower() not in fields]
    fields |= dict.fromkeys(own, text)
    schema = T.StructType([T.StructField(name, kind) for name, kind in fields.items()])
    messages = df.select(value.cast("binary").alias("value"))
    return messages.mapInArrow(partial(_open, settings, own, schema), schema)


def _open(
    settings: Settings, tags: list[str], schema: T.StructType, batches: Iterable[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        like = batch["value"].type
        layout = pa.schema({field.name: arrow_type(field.dataType, like) for field in schema})
        entries = _entries([payload or b"" for payload in batch["value"].to_pylist()])
        while some := list(islice(entries, _EVENTS_A_BATCH)):
            yield pa.RecordBatch.from_pylist(list(_rows(settings, tags, some)), layout)


def _entries(payloads: list[bytes]) -> Iterator[Event | Rejection]:
    for part in read(payloads):
        if isinstance(part, Rejection):
            yield part
        else:
            yield from _events_of(part) if isinstance(part, Columns) else part


def _events_of(columns: Columns) -> Iterator[Event]:
    def cell(column: Any, row: int) -> Any:
        if isinstance(column, dict):
            return {name: cell(each, row) for name, each in column.items()}
        if isinstance(column, np.ndarray):
            return column[row].squeeze().tolist()
        return column[row] if isinstance(column, list) else column

    fields = astuple(columns.fields)
    return (Event(*(cell(column, row) for column in fields)) for row in range(columns.rows))


def _rows(
    settings: Settings, tags: Sequence[str], entries: list[Event | Rejection]
) -> Iterator[dict[str, Any]]:
    events = [entry for entry in entries if not isinstance(entry, Rejection)]
    yield from (_rejected(e.reason, e.text) for e in entries if isinstance(e, Rejection))
    # The query decides on what is no fault of one event: its stream, model, time, or a repeated id.
    unnamed = [replace(event, stream=None, model=None, retire=None) for event in events]
    refusals = judge(settings).observe_many(unnamed, now=LATEST)
    refused = {each.row: each for each in refusals if each.reason != "id_conflict"}
    label = _number if settings.task == "regression" else E.class_text
    for at, event in enumerate(events):
        try:
            for field in _NAMES:
                if (name := getattr(event, field)) is not None:
                    check_name(field, name)
        except Refused as refusal:
            yield _rejected(refusal.reason, str(refusal))
            continue
        if at in refused:
            yield _rejected(refused[at].reason, refused[at].text)
            continue
        yield {tag: _text((event.tags or {}).get(tag)) for tag in tags} | {
            "stream": event.stream,
            "model": event.model,
            "id": _text(event.id),
            "ts": None if event.ts is None else to_seconds("ts", event.ts),
            "y_true": label(event.y_true),
            "y_pred": label(event.y_pred),
            "y_score": _scores(settings, event.y_score),
            "weight": _number(event.weight),
            "retract": event.retract == 1,
        }


def _rejected(reason: str, text: str) -> dict[str, Any]:
    return dict(zip(E.REJECTION, (reason, printable(text)), strict=True))


def _number(value: Any) -> float | None:
    """Null for a value that no judge looked at, such as the weight of a label."""
    return float(value) if isinstance(value, int | float) and abs(value) <= 1e300 else None


def _text(value: Any) -> str | None:
    """An id or a tag's value, as the engine spells it."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float) and value.is_integer() and abs(value) <= 2**53:
        return str(int(value))
    return None if value in (None, "") or value != value else str(value)


def _scores(settings: Settings, given: Any) -> Any:
    """A map of classes, or for a binary task one score."""
    if isinstance(given, list) and len(given) == 1:
        given = given[0]
    if not isinstance(given, list | dict):
        return _number(given)
    classes = settings.classes or (0, 1)
    if isinstance(given, list):
        given = dict(zip(classes, given, strict=True))
    scores = {E.class_text(name): float(p) for name, p in given.items() if p is not None}
    if settings.task == "multiclass":
        return scores
    negative, positive = (scores.get(E.class_text(label), 0.0) for label in classes)
    return positive - negative if settings.logits else positive
