"""Reads messages, in JSON or MessagePack, as events and columns.

A compiled walk first bounds what a message can cost to build. A typed decoder then reads a good
message in one call, but gives up on all of it at the first flaw. Only then does a slower reader go
through the message, so that the flaw costs one event.
"""

import json
import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import repeat
from typing import Any, NamedTuple

import msgspec

from streameval.monitor import Event
from streameval.values import Array, from_text, read_array

from .columns import count_rows, count_values, unpack
from .sizes import TooLarge, is_msgpack, prune
from .texts import read_texts
from .wire import MAX_MESSAGE_BYTES, MAX_MESSAGE_EVENTS, MAX_MESSAGE_VALUES, Rejection


class Columns(NamedTuple):
    """A column message whose columns all have ``rows`` entries."""

    fields: Event
    rows: int


Part = list[Event] | Columns | Rejection
_NIL = msgspec.Raw(b"\xc0")


class _Message(Event, gc=False):
    columns: Event | None = None


class _PackedColumns(Event, gc=False):
    """Those that may be long runs of text are left as they came."""

    model: msgspec.Raw = _NIL
    id: msgspec.Raw = _NIL
    y_true: msgspec.Raw = _NIL
    y_pred: msgspec.Raw = _NIL
    tags: dict[Any, msgspec.Raw] | list[Any] | str | int | float | bool | None = None


class _PackedMessage(Event, gc=False):
    columns: _PackedColumns | None = None


class _LoneEvent(Event, gc=False):
    """Fails to decode from a column message, where ``Event`` would skip the unknown field."""

    columns: None = None


_json_event = msgspec.json.Decoder(_LoneEvent).decode
_json_message = msgspec.json.Decoder(_Message | list[Event]).decode
_msgpack_event = msgspec.msgpack.Decoder(_LoneEvent).decode
_msgpack_message = msgspec.msgpack.Decoder(_PackedMessage | list[Event]).decode
_msgpack_entries = msgspec.msgpack.Decoder(list[msgspec.Raw]).decode
_msgpack_entry = msgspec.msgpack.Decoder(Event).decode

UNREADABLE = (ValueError, RecursionError)
"""What decoding can raise; the errors of msgspec and of json are both kinds of ValueError."""

_SHORT = 512
"""Bytes that can be neither large nor dangerously deep. Walking them would double their cost."""
_LIMITS = {"bytes": MAX_MESSAGE_BYTES, "events": MAX_MESSAGE_EVENTS, "values": MAX_MESSAGE_VALUES}


def read(payloads: Sequence[bytes]) -> Iterator[Part]:
    """Yield what the messages hold, in order. Never raises for what is in them."""
    if len(payloads) > 1 and (longest := max(map(len, payloads))) <= MAX_MESSAGE_BYTES:
        # One event a message, all in one format, is read with no Python run for each.
        decode = _msgpack_event if is_msgpack(payloads[0]) else _json_event
        pruned = map(prune, payloads, repeat(MAX_MESSAGE_EVENTS), repeat(MAX_MESSAGE_VALUES))
        try:
            events: list[Event] = list(map(decode, pruned if longest > _SHORT else payloads))
        except UNREADABLE:
            pass
        else:
            yield events
            return
    for payload in payloads:
        yield from _read_message(payload)


def _read_message(payload: bytes) -> Iterable[Part]:
    if len(payload) > MAX_MESSAGE_BYTES:
        return [too_large("bytes")]
    packed = is_msgpack(payload)
    try:
        payload = prune(payload, MAX_MESSAGE_EVENTS, MAX_MESSAGE_VALUES)
    except TooLarge as error:
        return [too_large(str(error))]
    except ValueError as error:
        return [_unreadable(f"a {'MessagePack' if packed else 'JSON'} message", error)]
    try:
        message = _unpack_message(payload) if packed else _json_message(payload)
    except UNREADABLE as error:
        return _salvage_msgpack(payload, error) if packed else _salvage_json(payload)
    return [message if isinstance(message, list) else _open(message)]


def _unpack_message(payload: bytes) -> Any:
    message: Any = _msgpack_message(payload)
    if (columns := getattr(message, "columns", None)) is not None:
        for name in ("model", "id", "y_true", "y_pred"):
            setattr(columns, name, _unpack_column(name, getattr(columns, name)))
        if isinstance(columns.tags, dict):
            columns.tags = {tag: _unpack_column("tags", x) for tag, x in columns.tags.items()}
    return message


def _unpack_column(field: str, packed: msgspec.Raw) -> Any:
    """Text stays bytes or becomes codes: an object for each row would cost more than the row."""
    texts = read_texts(packed)
    if texts and (field != "id" or bytes(texts[1]).isascii()):
        return from_text(field, *texts)
    return msgspec.msgpack.decode(packed)


def _open(message: _Message) -> Part:
    fields = message.columns
    if fields is None:
        return [message]
    for name in Event.__struct_fields__:
        column, beside = getattr(fields, name), getattr(message, name)
        if column is None:
            setattr(fields, name, beside)
        elif isinstance(beside, str | int | float) and isinstance(column, list | Array):
            column = read_array(name, column).tolist()
            setattr(fields, name, [beside if each is None else each for each in column])
    try:
        fields = unpack(fields)
        rows = count_rows(fields)
    except ValueError as error:
        return Rejection("bad_columns", 1, str(error))
    if rows > MAX_MESSAGE_EVENTS:
        return too_large("events")
    if count_values(fields) > MAX_MESSAGE_VALUES:
        return too_large("values")
    return Columns(fields, rows)


def _salvage_msgpack(payload: bytes, error: Exception) -> Iterator[Part]:
    try:
        entries = _msgpack_entries(payload)
    except UNREADABLE:
        yield _unreadable("a MessagePack message", error)
        return
    for entry in entries:
        try:
            yield [_msgpack_entry(entry)]
        except UNREADABLE as flaw:
            yield _unreadable("an entry of an array", flaw)


def _salvage_json(payload: bytes) -> Iterator[Part]:
    """Read with the standard library, which takes NaN, so that the monitor refuses that event."""
    try:
        value = json.loads(payload.decode("utf-8-sig", "surrogateescape"), parse_int=_integer)
        message = None if isinstance(value, list) else msgspec.convert(value, _Message)
    except UNREADABLE as error:
        yield _unreadable("a JSON message", error)
        return
    if message is not None:
        yield _open(message)
    else:
        yield from map(_convert_entry, value)


def _convert_entry(entry: Any) -> Part:
    if not isinstance(entry, dict):
        text = f"an entry of an array must be an object, got {type(entry).__name__}"
        return Rejection("unreadable", 1, text)
    return [Event(*map(entry.get, Event.__struct_fields__))]


def _integer(digits: str) -> float:
    # Python may refuse to read more than 640 digits, which would cost the whole message.
    return int(digits) if len(digits) <= 640 else math.inf


def _unreadable(what: str, error: Exception) -> Rejection:
    return Rejection("unreadable", 1, f"cannot read {what}: {error}")


def too_large(unit: str) -> Rejection:
    text = f"a message may hold at most {_LIMITS[unit]:,} {unit}; split it"
    return Rejection("too_large", 1, text)
