"""Turns a caller's values, numpy's and data frames' included, into MessagePack."""

from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from typing import Any, NamedTuple

import msgspec
import numpy as np

from streameval.monitor import Event
from streameval.values import (
    bad,
    by_name,
    check_aligned,
    is_null,
    is_one_value,
    kinds_of,
    read_array,
    rounding_of,
    unix_seconds,
)

from .columns import KEYED_FIELDS, pack, select
from .wire import MAX_MESSAGE_BYTES, MAX_MESSAGE_VALUES

_ARRAY_HEADER_BYTES = 5

BATCH_BYTES = MAX_MESSAGE_VALUES - _ARRAY_HEADER_BYTES
"""As large as cannot hold too many values: beside a busy thread, each send waits for the GIL."""
MAX_EVENT_BYTES = MAX_MESSAGE_BYTES - _ARRAY_HEADER_BYTES
"""What is left of a message after the header of its array."""

_BATCH_ROWS = 1 << 15
_NUMPY_SCALARS: dict[type, type] = {
    np.dtype(code).type: plain
    for codes, plain in (
        ("?", bool),
        (np.typecodes["AllInteger"], int),
        (np.typecodes["Float"], float),
    )
    for code in codes
}
"""Several times faster than a scalar's own ``item``."""


class Encoded(NamedTuple):
    payload: bytes
    rows: int


class UnsendableError(Exception):
    """One event cannot be put in a message."""


class _Unsendable:
    """Stands for a value, and fails the encoding of its event."""

    def __init__(self, cause: Exception) -> None:
        self.cause = cause


def _plain(value: Any) -> Any:
    """Stand in for a value that msgspec does not know, as it knows no subclass of a scalar."""
    if (convert := _NUMPY_SCALARS.get(type(value))) is not None:
        return convert(value)
    if isinstance(value, float):
        return float(value)
    if isinstance(value, np.datetime64):
        return unix_seconds(value)
    if isinstance(value, _Unsendable):
        raise value.cause
    if isinstance(value, np.generic | np.ndarray):
        if value.dtype.kind in "mM":  # As a list these are bare counts of their unit.
            raise TypeError(f"cannot send a value of type {value.dtype}")
        return value.tolist()
    if is_null(value):
        return None
    if isinstance(value, datetime):
        return (value if value.tzinfo else value.replace(tzinfo=UTC)).timestamp()
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, int):
        return int(value)
    if hasattr(value, "items"):  # A mapping, or a pandas Series labelled by class.
        return dict(value.items())
    if hasattr(value, "detach"):  # A tensor, which numpy may not be able to read.
        return value.tolist()
    if hasattr(value, "__array__"):
        return _plain(np.asarray(value))
    raise TypeError(f"cannot send a value of type {type(value).__name__}")


encode = msgspec.msgpack.Encoder(enc_hook=_plain, decimal_format="number").encode


def array_header(count: int) -> bytes:
    """What goes before ``count`` encoded events to make a MessagePack array of them."""
    return b"\xdd" + count.to_bytes(4)


def encode_carefully(message: Event | dict[str, Event]) -> bytes:
    """Encode, or raise ``UnsendableError`` whatever the caller's objects raise."""
    try:
        payload = encode(message)
    except Exception as error:
        raise UnsendableError(str(error) or type(error).__name__) from error
    if len(payload) > MAX_EVENT_BYTES:
        raise UnsendableError(f"{len(payload):,} bytes are over the limit for a message")
    return payload


def sendable_id(value: Any) -> Any:
    """MessagePack's integers end at 64 bits, and an id means the same as text. Its floats have no
    type by which the service could tell that they were rounded, so such an id cannot be sent."""
    if why := rounding_of(value):
        return _Unsendable(bad("id", value, why))
    return str(value) if isinstance(value, int) and 63 < value.bit_length() < 1024 else value


def as_columns(fields: Event, defaults: Event) -> Event:
    """Return lists and raw-ready arrays for the caller's columns, with gaps filled by defaults."""
    given = msgspec.structs.asdict(fields)
    check_aligned(given)
    columns = Event()
    for name, value in given.items():
        default = getattr(defaults, name)
        if name in KEYED_FIELDS and isinstance(value := by_name(name, value), Mapping):
            value = {key: _as_column(name, column) for key, column in value.items()}
        else:
            value = default if is_null(value) else _as_column(name, value)
        if default is not None and isinstance(value, list):
            value = [default if each is None else each for each in value]
        setattr(columns, name, value)
    return columns


def _as_column(field: str, value: Any) -> Any:
    if is_one_value(value):
        return value
    array = read_array(field, value)
    if array.is_whole:
        dtype = array.values.dtype
        if dtype.kind != "f" or dtype.itemsize in (4, 8):
            return array.values
        if field != "id":
            return array.values.astype(np.float64)
    items = array.tolist(typed=field == "id")
    if field == "id" and not kinds_of(items) <= {str, type(None)}:
        return list(map(sendable_id, items))
    return items


def encode_columns(columns: Event, rows: int) -> Iterator[Encoded | UnsendableError]:
    """Yield column messages of a batch's size, and an error for each row that fits in none."""
    return _encode_rows(columns, range(rows), _BATCH_ROWS)


def _encode_rows(columns: Event, rows: range, size: int) -> Iterator[Encoded | UnsendableError]:
    """A part that turns out too large shows how to cut up the rest."""
    while rows:
        part = rows[:size]
        try:
            some = select(columns, slice(part.start, part.stop))
            payload = encode_carefully({"columns": pack(some)})
        except UnsendableError as error:
            yield from _encode_rows(columns, part, len(part) // 2) if part[1:] else [error]
        else:
            if part[1:] and len(payload) > BATCH_BYTES:
                size = max(int(0.95 * len(part) * BATCH_BYTES / len(payload)), 1)
                continue
            yield Encoded(payload, len(part))
        rows = rows[len(part) :]
