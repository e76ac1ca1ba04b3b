"""Column messages: their length, a selection of their rows, and raw arrays on the wire."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from msgspec.structs import replace

from streameval.monitor import MAX_TAGS, Event
from streameval.values import Array, rows_by_name

RAW_DTYPES = {
    name: np.dtype(name).newbyteorder("<")
    for name in (
        *("bool", "float32", "float64"),
        *("int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"),
    )
}
_RAW_NAMES = {(dtype.kind, dtype.itemsize): name for name, dtype in RAW_DTYPES.items()}
_COLUMNS = list, np.ndarray, Array
SHARED_FIELDS = ("stream", "model", "ts", "weight", "tags", "retract", "retire")
"""The fields that may hold one value for all rows; for ``tags``, each tag may."""
KEYED_FIELDS = {"y_score": 1000, "tags": MAX_TAGS}
"""The fields that may hold a column for each class or tag, and for how many."""


def count_rows(columns: Event) -> int:
    """Return the length that all the columns share, or raise ``ValueError``."""
    lengths = {}
    for field, name, value in _leaves(columns):
        if isinstance(value, _COLUMNS):
            lengths[name] = len(value)
        elif field not in SHARED_FIELDS or name == "tags":
            raise ValueError(f"{name} must be a column, got {type(value).__name__}")
    if not lengths:
        raise ValueError("there is no column of any known field")
    (first, count), *others = lengths.items()
    for name, length in others:
        if length != count:
            raise ValueError(f"unequal lengths: {first} has {count} rows and {name} has {length}")
    return count


def count_values(columns: Event) -> int:
    """Return the entries of all the columns, with each number of a matrix as one."""
    return sum(
        value.size if isinstance(value, np.ndarray) else len(value)
        for _, _, value in _leaves(columns)
        if isinstance(value, _COLUMNS)
    )


def select(columns: Event, rows: slice | list[int]) -> Event:
    """Return the same columns cut down to ``rows``."""

    def cut(column: Any) -> Any:
        if isinstance(column, list):
            return column[rows] if isinstance(rows, slice) else [column[row] for row in rows]
        return column[rows] if isinstance(column, np.ndarray | Array) else column

    return _transform(columns, cut)


def scores_by_row(columns: Event) -> Event:
    """Return the same, with a dict of scores for each row if there is a column for each class."""
    scores = columns.y_score
    if not (isinstance(scores, dict) and scores):
        return columns
    return replace(columns, y_score=rows_by_name("y_score", scores))


def pack(columns: Event) -> Event:
    """Put each array, which must have one of ``RAW_DTYPES``, in its form on the wire."""
    return _transform(columns, _pack_array)


def unpack(columns: Event) -> Event:
    """Turn each raw array into a numpy array over the same bytes, or raise ``ValueError``."""
    return _transform(columns, _unpack_array)


def _is_raw(value: Any) -> bool:
    # No class or tag holds bytes, so one that is named "data" is not mistaken for an array.
    return isinstance(value, dict) and isinstance(value.get("data"), bytes)


def _is_keyed(field: str, value: Any) -> bool:
    if field not in KEYED_FIELDS or not isinstance(value, dict) or _is_raw(value):
        return False
    if len(value) > (most := KEYED_FIELDS[field]):
        raise ValueError(f"{field} has {len(value):,} entries, over the limit of {most:,}")
    return True


def _leaves(columns: Event) -> Iterator[tuple[str, str, Any]]:
    """Yield the field, a name fit for a message, and the value of each column present."""
    for field in Event.__struct_fields__:
        value = getattr(columns, field)
        if _is_keyed(field, value):
            for key, column in value.items():
                yield field, f"{field}[{key!r}]", column
        elif value is not None:
            yield field, field, value


def _transform(columns: Event, change: Callable[[Any], Any]) -> Event:
    changed = Event()
    for field in Event.__struct_fields__:
        value = getattr(columns, field)
        if _is_keyed(field, value):
            setattr(changed, field, {key: change(column) for key, column in value.items()})
        elif value is not None:
            setattr(changed, field, change(value))
    return changed


def _pack_array(column: Any) -> Any:
    if not isinstance(column, np.ndarray):
        return column
    dtype = _RAW_NAMES[column.dtype.kind, column.itemsize]
    raw = {"dtype": dtype, "data": np.ascontiguousarray(column, RAW_DTYPES[dtype]).data}
    return raw if column.ndim == 1 else {**raw, "width": column.shape[1]}


def _unpack_array(column: Any) -> Any:
    if not _is_raw(column):
        return column
    name, data, width = column.get("dtype"), column["data"], column.get("width")
    if not isinstance(name, str) or name not in RAW_DTYPES:
        raise ValueError(f"a raw array's dtype must be one of {', '.join(RAW_DTYPES)}")
    if width is not None and (type(width) is not int or not 0 < width < 1 << 31):
        raise ValueError("a raw array's width must be a positive 32-bit integer")
    if len(data) % (RAW_DTYPES[name].itemsize * (width or 1)):
        raise ValueError(f"{len(data)} bytes are not a whole number of rows of {name}")
    # numpy takes the bytes of a bool array on trust, and a 2 there is neither true nor false.
    array = (
        np.frombuffer(data, np.uint8) != 0
        if name == "bool"
        else np.frombuffer(data, RAW_DTYPES[name])
    )
    return array if width is None else array.reshape(-1, width)
