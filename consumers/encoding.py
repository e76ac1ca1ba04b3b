"""Turns a caller's values, numpy's and data frames' included, into MessagePack."""

from collections.abc import Iterable, Iterator, Mapping, Set
from datetime import UTC, datetime
from typing import Any, NamedTuple

import msgspec
import numpy as np

from streameval._kernels.columns import by_name, is_null, unix_seconds
from streameval.monitor.events import Event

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


def _plain(value: Any) -> Any:
    """Stand in for a value that msgspec does not know, as it knows no subclass of a scalar."""
    if (convert := _NUMPY_SCALARS.get(type(value))) is not None:
        return convert(value)
    if isinstance(value, float):
        return float(value)
    if isinstance(value, np.datetime64):
        return unix_seconds(value)
    if isinstance(value, np.generic | np.ndarray):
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
    if hasattr(value, "__array__"):
        return np.asarray(value).tolist()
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


def wide_id_as_text(value: Any) -> Any:
    """MessagePack's integers end at 64 bits, and an id means the same as text."""
    return str(value) if isinstance(value, int) and 63 < value.bit_length() < 1024 else value


def as_columns(fields: Event, defaults: Event) -> Event:
    """Return lists and raw-ready arrays for the caller's columns, with gaps filled by defaults."""
    columns = Event()
    for name in Event.__struct_fields__:
        value, default = getattr(fields, name), getattr(defaults, name)
        if name in KEYED_FIELDS and isinstance(value := by_name(name, value), Mapping):
            value = {key: _as_column(name, column) for key, column in value.items()}
        else:
            value = default if value is None else _as_column(name, value)
        if default is not None and isinstance(value, list):
            value = [default if each is None else each for each in value]
        setattr(columns, name, value)
    return columns


def _as_column(field: str, value: Any) -> Any:
    if isinstance(value, list | str | bytes | Mapping | Set | np.generic):
        return value
    if not hasattr(value, "__array__"):
        return list(value) if isinstance(value, Iterable) else value
    # numpy would read a null as NaN, and so turn a column of 64-bit ids into floats.
    if hasattr(value, "to_pylist") and getattr(value, "null_count", False):
        return value.to_pylist()
    array = np.asanyarray(value) if np.ma.is_masked(value) else np.asarray(value)
    if array.shape[1:] == (1,):
        array = array[:, 0]
    if array.ndim > (2 if field == "y_score" else 1) or 0 in array.shape[1:]:
        raise ValueError(f"{field} must be a column, got an array of shape {array.shape}")
    if np.ma.is_masked(array):
        return array.tolist()
    if array.dtype.kind == "f":
        if hasattr(value, "to_list") and np.isnan(array).any():
            return value.to_list()
        if array.itemsize not in (4, 8):
            array = array.astype(np.float64)
    elif array.dtype.kind == "M":
        array = unix_seconds(array)
    return array if array.ndim and array.dtype.kind in "biuf" else array.tolist()


def encode_columns(columns: Event, rows: int) -> Iterator[Encoded | UnsendableError]:
    """Yield column messages of a batch's size, and an error for each row that fits in none."""
    for start in range(0, rows, _BATCH_ROWS):
        yield from _encode_rows(columns, start, min(rows, start + _BATCH_ROWS))


def _encode_rows(columns: Event, start: int, stop: int) -> Iterator[Encoded | UnsendableError]:
    rows = stop - start
    some = select(columns, slice(start, stop))
    if rows == 1 and isinstance(some.id, list):
        some.id = [wide_id_as_text(some.id[0])]
    try:
        payload = encode_carefully({"columns": pack(some)})
    except UnsendableError as error:
        if rows == 1:
            yield error
            return
    else:
        if rows == 1 or len(payload) <= BATCH_BYTES:
            yield Encoded(payload, rows)
            return
    yield from _encode_rows(columns, start, start + rows // 2)
    yield from _encode_rows(columns, start + rows // 2, stop)
