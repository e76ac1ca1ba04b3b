"""Between Arrow and numpy. Arrow's own conversions import pandas, which takes too long."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from streameval.values import read_array

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]
Indices = NDArray[np.int64]

TEXT = pa.large_string()
"""The type of every column of text."""

_ODD = np.uint64(0x9E3779B97F4A7C15)
_LOW_BYTES = np.array([(1 << 8 * size) - 1 for size in range(9)], np.uint64)


def array(column: Any, absent: float = False) -> NDArray[Any]:
    """An Arrow column of numbers or booleans, with a stand-in for each missing one."""
    read = read_array("a column", column)
    return np.full(len(read), absent) if isinstance(read.values, list) else read.filled(absent)


def given(column: Any) -> Mask:
    return array(column.is_valid()) if column.null_count else np.ones(len(column), bool)


def take(column: Any, at: Indices, kept: Mask | None = None) -> Any:
    """The values at these places, and a missing one for each that is not ``kept``."""
    bits = None if kept is None else pa.py_buffer(np.packbits(kept, bitorder="little"))
    return column.take(pa.Array.from_buffers(pa.int64(), len(at), [bits, pa.py_buffer(at)]))


def only(column: Any, kept: Mask) -> Any:
    return column if kept.all() else take(column, np.arange(len(kept)), kept)


def texts(items: Sequence[Any]) -> Any:
    """Of bytes in UTF-8."""
    starts = np.zeros(len(items) + 1, np.int64)
    np.fromiter(map(len, items), np.int64, len(items)).cumsum(out=starts[1:])
    return pa.LargeStringArray.from_buffers(
        len(items), *map(pa.py_buffer, (starts, b"".join(items)))
    )


def split_lines(data: bytes) -> Any:
    starts = np.append(0, np.flatnonzero(np.frombuffer(data, np.uint8) == ord("\n")) + 1)
    lines = pa.LargeStringArray.from_buffers(len(starts) - 1, *map(pa.py_buffer, (starts, data)))
    return pc.ascii_rtrim(lines, "\n")


def count(data: bytes, byte: bytes) -> int:
    """Several times as quick as ``bytes.count``."""
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord(byte)))


def sizes(column: Any) -> Indices:
    """In bytes, and 0 for a missing text."""
    return array(pc.binary_length(column), 0)


def equals(column: Any, text: str) -> Mask:
    return array(pc.equal(column, texts([text.encode()])[0]))


def matches(column: Any, pattern: str) -> Mask:
    return array(pc.match_substring_regex(column, f"^(?:{pattern})$"))


def holds(column: Any, characters: bytes) -> bool:
    """Whether any text has one of these ASCII characters."""
    data = _layout(column)[1]
    return any(each in data for each in characters)


def distinct(column: Any) -> tuple[list[Any], Indices]:
    """A column's values in order of appearance and then None, and each row's place among them."""
    encoded = column.dictionary_encode()
    values = [*encoded.dictionary.to_pylist(), None]
    return values, array(encoded.indices, len(values) - 1).astype(np.int64)


def each_as_number(column: Any, read: Callable[[Any], float]) -> Floats:
    """Reads each distinct value once. A missing one is NaN."""
    values, which = distinct(column)
    return np.array([*map(read, values[:-1]), np.nan])[which]


def each_as_text(column: Any, read: Callable[[Any], str]) -> Any:
    values, which = distinct(column)
    read_once = texts([read(value).encode(errors="backslashreplace") for value in values[:-1]])
    return take(read_once, which, which < len(read_once))


def hashes(column: Any) -> NDArray[np.uint64]:
    """Of texts, eight bytes at a time. The highest bits are the best mixed."""
    starts, data = _layout(column)
    words = np.ndarray(len(data) + 1, np.uint64, data + bytes(8), strides=[1])
    lengths = sizes(column)
    mixed, rows = lengths.astype(np.uint64), np.arange(len(column))
    for offset in range(0, lengths.max(initial=0), 8):
        at = slice(None) if lengths.min() > offset else (rows := rows[lengths[rows] > offset])
        word = words[starts[at] + offset] & _LOW_BYTES[np.minimum(lengths[at] - offset, 8)]
        mixed[at] = (mixed[at] ^ mixed[at] >> 29 ^ word) * _ODD
    return (mixed ^ mixed >> 29) * _ODD


def _layout(column: Any) -> tuple[Indices, bytes]:
    """Where each text starts, in the bytes of all."""
    _, offsets, data = column.buffers()
    starts = np.frombuffer(offsets, np.int64, len(column) + 1, 8 * column.offset)
    return starts[:-1] - starts[0], bytes(memoryview(data or b"")[starts[0] : starts[-1]])
