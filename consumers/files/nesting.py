"""Takes a column of objects or arrays apart, be it JSON or of Arrow's own types.

A column of JSON holds each value as it was written, so that no value decides another's type.
"""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from operator import attrgetter
from typing import Any, NamedTuple

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .arrays import (
    TEXT,
    Indices,
    array,
    count,
    distinct,
    equals,
    given,
    matches,
    only,
    split_lines,
    take,
    texts,
)

Key = tuple[str, int] | int
"""A member's name and how many of that name come before it, or the place of an item."""
Seen = dict[Key, None]
"""The members that a column has had so far, and the place of each longest array's last item."""

JSON = pa.json_(TEXT)
DECODER = json.JSONDecoder(
    object_pairs_hook=tuple, parse_float=str.encode, parse_int=str.encode, parse_constant=str.encode
)
"""It gives an object as a tuple of pairs, and a number as its bytes."""

_ENCODER = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), default=str)
_write_lines = msgspec.json.Encoder().encode_lines
_ABSENT = msgspec.Raw(b"null")
_NAN = b"-0.000E-0000000"
"""Stands in for the NaN that Python writes and msgspec refuses, both in a string and outside."""
_UNREAD = ValueError, msgspec.DecodeError, RecursionError
_MAY_HOLD_ONE = r'(?s)\[\s*([\[{"].*|[^,]*)'


class Nested(NamedTuple):
    get: Callable[[Any], Any]
    """The column of a `Key`."""
    members: Sequence[tuple[str, int]] = ()
    lengths: Any = 0
    """Of each row's array."""
    others: Sequence[int] = ()
    """The rows of JSON that are no objects."""
    repeating: Sequence[int] = ()
    """Those that have a name twice."""


def as_json(column: Any) -> Any:
    """Of text that is JSON, or of objects or arrays."""
    if pa.types.is_nested(column.type):
        column = texts([_ENCODER.encode(value).encode() for value in column.to_pylist()])
    return pa.ExtensionArray.from_storage(JSON, only(column, ~equals(column, "null")))


def starts_with(column: Any, characters: str) -> Any:
    """Of a column of JSON."""
    return np.any([array(pc.starts_with(column.storage, each)) for each in characters], axis=0)


def plain(column: Any) -> Any:
    """Without the types that are only other ways to store text or numbers."""
    if isinstance(column.type, pa.JsonType):
        return as_json(pc.ascii_trim_whitespace(column.storage.cast(TEXT)))
    if isinstance(column.type, pa.BaseExtensionType) and column.type != pa.uuid():
        return plain(column.storage)
    if pa.types.is_dictionary(column.type):
        return plain(column.dictionary).take(column.indices)
    return (
        column.cast(TEXT) if column.type in (pa.string(), pa.string_view(), pa.null()) else column
    )


def unwrapped(column: Any) -> Any:
    """An array of one item as that item, twice over: a model's output has the shape (1, 1)."""
    for _ in range(2):
        if _is_list(column) and (alone := nested(column, {}).lengths == 1).any():
            if (alone == given(column)).all():
                column = nested(column, {}).get(0)
                continue
            column = as_json(column)
        if column.type != JSON or not starts_with(column, "[").any():
            break
        parts = nested(only(column, matches(column.storage, _MAY_HOLD_ONE)), {})
        both = pa.concat_arrays([column, parts.get(0)])
        column = take(both, np.arange(len(column)) + len(column) * (parts.lengths == 1))
    return column


def nested(column: Any, seen: Seen) -> Nested:
    """Adds what it finds to ``seen``."""
    if column.type == JSON:
        rows = column.storage.cast(pa.large_binary()).to_pylist()
        return of_json(b"".join((row or b"{}").replace(b"\n", b" ") + b"\n" for row in rows), seen)
    nothing = pa.nulls(len(column), TEXT)
    if pa.types.is_map(column.type):
        return _noted(_of_map(column), seen)
    if _is_list(column):
        items, lengths = plain(column.flatten()), array(pc.list_value_length(column), 0)
        starts = lengths.cumsum(dtype=np.int64) - lengths

        def item(at: Key) -> Any:
            return take(items, starts + at, at < lengths) if isinstance(at, int) else nothing

        return _noted(Nested(item, (), lengths), seen)
    members: dict[Any, Any] = {}
    if pa.types.is_struct(column.type):
        members = dict(zip(numbered(column.type.names), column.flatten(), strict=True))

    def member(key: Key) -> Any:
        first = key if isinstance(key, int) else (key[0], 0)
        return plain(members.get(key, members.get(first, nothing)))

    return _noted(Nested(member, list(members)), seen)


def of_json(lines: bytes, seen: Seen) -> Nested:
    """Of a row on each line. msgspec takes the objects whose names have been seen before, and is
    ten times as quick as Python's json, which takes the rest."""
    if not seen:
        _noted(_of_any_json(dict(enumerate(lines.split(b"\n", 100)[:-1])), 100), seen)
    # Another thread may add to `seen` meanwhile.
    names = tuple(key[0] for key in list(seen) if isinstance(key, tuple) and not key[1])
    if len(names) * (size := count(lines, b"\n")) > len(lines):
        names = ()  # Room for each in every row would take too much memory.
    with suppress(*_UNREAD):
        return _of_objects(lines, size, names)
    rows = dict(enumerate(lines.split(b"\n")[:-1]))
    with suppress(*_UNREAD):
        odd = dict(_undecoded(rows, _decoder(names)))
        even = b"\n".join([*(rows | dict.fromkeys(odd, b"{}")).values(), b""])
        most = _of_objects(even, size, names)
        rest = _noted(_of_any_json(odd, size), seen)
        return rest._replace(
            get=lambda key: as_json(pc.coalesce(rest.get(key).storage, most.get(key).storage)),
            members=list(dict.fromkeys([*most.members, *rest.members])),
        )
    return _noted(_of_any_json(rows, size), seen)


def numbered(names: Sequence[str]) -> list[tuple[str, int]]:
    times: dict[str, int] = {}
    keys = []
    for name in names:
        times[name] = nth = times.get(name, -1) + 1
        keys.append((name, nth))
    return keys


def _noted(parts: Nested, seen: Seen) -> Nested:
    seen |= dict.fromkeys(parts.members)
    if longest := int(np.max(parts.lengths, initial=0)):
        seen[longest - 1] = None
    return parts


def _is_list(column: Any) -> bool:
    return pa.types.is_nested(column.type) and hasattr(column.type, "value_type")


def _spread(values: Any, rows: Any, places: Indices, size: int) -> Any:
    """A column of so many rows, of which these have the values at those places."""
    at = np.full(size, -1)
    at[rows] = places
    return take(values, at, at >= 0)


def _of_map(column: Any) -> Nested:
    pairs = column.cast(pa.list_(column.type.field(0)))
    keys, values = map(plain, pairs.flatten().flatten())
    owners = np.repeat(np.arange(len(column)), array(pc.list_value_length(pairs), 0))
    names, which = distinct(keys.cast(TEXT))
    runs = np.split(np.argsort(which, kind="stable"), np.bincount(which).cumsum())
    places = dict(zip(numbered(names[:-1]), runs, strict=False))

    def get(key: Any) -> Any:
        at = places.get(key, which[:0])
        return _spread(values, owners[at], at, len(column))

    return Nested(get, list(places))


def _of_objects(lines: bytes, rows: int, names: tuple[str, ...]) -> Nested:
    """Raises unless each line is an object of only these names, with none twice."""
    if not lines.isascii():
        lines.decode()  # msgspec checks the UTF-8 only of what it decodes.
    objects = _decoder(names).decode_lines(lines.replace(b"NaN", _NAN) if b"N" in lines else lines)
    again = _write_lines(objects)
    if not len(objects) == rows == count(again, b"\n") or count(again, b'"') != count(lines, b'"'):
        raise ValueError("msgspec has passed over a line's end, or a name that comes twice")
    getters = {name: attrgetter(f"_{at}") for at, name in enumerate(names)}

    def get(key: Key) -> Any:
        getter = None if isinstance(key, int) else getters.get(key[0])
        values = _write_lines(map(getter, objects) if getter else [None] * rows)
        return as_json(split_lines(values.replace(_NAN, b"NaN") if b"E" in values else values))

    return Nested(get, numbered(names))


@lru_cache(16)
def _decoder(names: tuple[str, ...]) -> msgspec.json.Decoder[Any]:
    rename = {f"_{at}": name for at, name in enumerate(names)}
    fields = [(field, msgspec.Raw, _ABSENT) for field in rename]
    options: dict[str, Any] = {"omit_defaults": True, "forbid_unknown_fields": True, "gc": False}
    return msgspec.json.Decoder(msgspec.defstruct("Row", fields, rename=rename, **options))


def _undecoded(rows: dict[int, bytes], decoder: Any) -> Iterator[tuple[int, bytes]]:
    for row, data in rows.items():
        try:
            decoder.decode(data)
        except _UNREAD:
            yield row, data


def _of_any_json(rows: dict[int, bytes], size: int) -> Nested:
    members: dict[tuple[str, int], dict[int, Any]] = defaultdict(dict)
    arrays, others, lengths = {}, [], np.zeros(size, np.int64)
    for row, data in rows.items():
        try:
            value = DECODER.decode(data.decode())
        except (ValueError, RecursionError):
            value = None
        if isinstance(value, tuple):
            for key, (_, member) in zip(numbered([x for x, _ in value]), value, strict=True):
                members[key][row] = member
            continue
        others.append(row)
        if isinstance(value, list):
            arrays[row], lengths[row] = value, len(value)

    def get(key: Key) -> Any:
        """Where a row has a name only once, that stands for the others of its name too."""
        if isinstance(key, int):
            found = {row: items[key] for row, items in arrays.items() if key < len(items)}
        else:
            found = members.get((key[0], 0), {}) | members.get(key, {})
        values = texts(list(map(_written, found.values())))
        return as_json(_spread(values, list(found), np.arange(len(found)), size))

    repeating = [row for (_, nth), found in members.items() if nth == 1 for row in found]
    return Nested(get, list(members), lengths, others, repeating)


def _written(value: Any) -> bytes:
    """What `DECODER` gave, as JSON again."""
    if isinstance(value, bytes):
        return value
    if isinstance(value, tuple):
        return b"{%b}" % b",".join(b":".join(map(_written, pair)) for pair in value)
    if isinstance(value, list):
        return b"[%b]" % b",".join(map(_written, value))
    return _ENCODER.encode(value).encode(errors="backslashreplace")
