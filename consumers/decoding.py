"""Reads messages, in JSON or MessagePack, as events and columns.

A typed decoder reads a good message in one call, but gives up on all of it at the first flaw.
Only then does a slower reader go through the message, so that the flaw costs one event.
"""

import json
import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Annotated, Any, NamedTuple

import msgspec

from streameval.monitor.events import Event

from .columns import count_rows, unpack
from .wire import MAX_MESSAGE_BYTES, MAX_MESSAGE_EVENTS, Rejection


class Columns(NamedTuple):
    """A column message whose columns all have ``rows`` entries."""

    fields: Event
    rows: int


Part = list[Event] | Columns | Rejection


class _Message(Event, gc=False):
    columns: Event | None = None


class _LoneEvent(Event, gc=False):
    """Fails to decode from a column message, where ``Event`` would skip the unknown field."""

    columns: None = None


class _Skipped(msgspec.Struct, gc=False):
    """Any object, in 16 bytes."""


_AT_MOST = msgspec.Meta(max_length=MAX_MESSAGE_EVENTS)
_json_event = msgspec.json.Decoder(_LoneEvent).decode
_json_message = msgspec.json.Decoder(_Message | Annotated[list[Event], _AT_MOST]).decode
_json_outline = msgspec.json.Decoder(
    list[_Skipped | list[msgspec.Raw] | int | float | str | bool | None]
).decode
_msgpack_event = msgspec.msgpack.Decoder(_LoneEvent).decode
_msgpack_message = msgspec.msgpack.Decoder(_Message | Annotated[list[Event], _AT_MOST]).decode
_msgpack_entries = msgspec.msgpack.Decoder(list[msgspec.Raw]).decode

UNREADABLE = (ValueError, RecursionError)
"""What decoding can raise; the errors of msgspec and of json are both kinds of ValueError."""

_MSGPACK_ARRAYS = frozenset([*range(0x90, 0xA0), 0xDC, 0xDD])
_MSGPACK_STARTS = _MSGPACK_ARRAYS | {*range(0x80, 0x90), 0xDE, 0xDF}
_TOO_MANY = f"a message may hold at most {MAX_MESSAGE_EVENTS:,} events"


def read(payloads: Sequence[bytes]) -> Iterator[Part]:
    """Yield what the messages hold, in order. Never raises for what is in them."""
    if len(payloads) > 1 and max(map(len, payloads)) <= MAX_MESSAGE_BYTES:
        # One event a message, all in one format, is read with no Python run for each.
        decode = _msgpack_event if _is_msgpack(payloads[0]) else _json_event
        try:
            events: list[Event] = list(map(decode, payloads))
        except UNREADABLE:
            pass
        else:
            yield events
            return
    for payload in payloads:
        yield from _read_message(payload)


def _is_msgpack(payload: bytes) -> bool:
    return bool(payload) and payload[0] in _MSGPACK_STARTS


def _read_message(payload: bytes) -> Iterator[Part]:
    if len(payload) > MAX_MESSAGE_BYTES:
        text = f"a message of {len(payload):,} bytes is over the limit of {MAX_MESSAGE_BYTES:,}"
        yield Rejection("too_large", 1, text)
        return
    packed = _is_msgpack(payload)
    if len(payload) > MAX_MESSAGE_EVENTS and _has_too_many_entries(payload):
        yield Rejection("too_large", 1, _TOO_MANY)
        return
    try:
        message = _msgpack_message(payload) if packed else _json_message(payload)
    except UNREADABLE as error:
        yield from _salvage_msgpack(payload, error) if packed else _salvage_json(payload)
    else:
        yield message if isinstance(message, list) else _open(message)


def _has_too_many_entries(payload: bytes) -> bool:
    """Count an array's entries without building them, as an event is far larger than ``{}``."""
    if payload[0] == 0xDD:
        return int.from_bytes(payload[1:5]) > MAX_MESSAGE_EVENTS
    if not _is_msgpack(payload) and payload.count(b",") >= MAX_MESSAGE_EVENTS:
        countable = payload.replace(b"NaN", b"0").replace(b"Infinity", b"0")
        with suppress(*UNREADABLE):
            return len(_json_outline(countable)) > MAX_MESSAGE_EVENTS
    return False


def _open(message: _Message) -> Part:
    fields = message.columns
    if fields is None:
        return [message]
    for name in Event.__struct_fields__:
        if getattr(fields, name) is None:
            setattr(fields, name, getattr(message, name))
    try:
        fields = unpack(fields)
        rows = count_rows(fields)
    except ValueError as error:
        return Rejection("bad_columns", 1, str(error))
    return (
        Columns(fields, rows)
        if rows <= MAX_MESSAGE_EVENTS
        else Rejection("too_large", 1, _TOO_MANY)
    )


def _salvage_msgpack(payload: bytes, error: Exception) -> Iterator[Part]:
    entries = None
    if payload[0] in _MSGPACK_ARRAYS:
        with suppress(*UNREADABLE):
            entries = _msgpack_entries(payload)
    if entries is None:
        yield _unreadable("a MessagePack message", error)
        return
    for entry in entries:
        try:
            yield [msgspec.msgpack.decode(entry, type=Event)]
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
    elif len(value) > MAX_MESSAGE_EVENTS:
        yield Rejection("too_large", 1, _TOO_MANY)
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
    cause = "it is nested too deeply" if isinstance(error, RecursionError) else error
    return Rejection("unreadable", 1, f"cannot read {what}: {cause}")
