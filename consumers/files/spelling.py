"""Reads a column as text or numbers, however people have spelled them.

Among numbers, NaN is a missing value, and infinity one that cannot be read. Arrow reads a column
that is spelled as programs do, and otherwise each distinct value is read here.
"""

import json
import math
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .arrays import (
    TEXT,
    Floats,
    Mask,
    array,
    each_as_number,
    each_as_text,
    given,
    holds,
    matches,
    only,
    sizes,
    split_lines,
    take,
)
from .nesting import JSON, as_json, starts_with
from .sources import Column, Source

MISSING = ("na", "n/a", "#n/a", "null", "none", "\\n")
"""How programs write that there is no label."""
AMBIGUOUS_NUMBER = r"[-+−]?[1-9]\d{0,2}[.,]\d{3}"

_GROUPS = {".": "[, \u00a0\u202f'\u2019]", ",": "[. \u00a0\u202f'\u2019]"}
_NUMBERS = {
    mark: rf"[-+−]?((\d+|[1-9]\d{{0,2}}({group}\d{{3}})+)([{mark}]\d*)?|[{mark}]\d+)([eE][-+]?\d+)?"
    for mark, group in _GROUPS.items()
}
ANY_NUMBER = "|".join(_NUMBERS.values())
_ARRAY_OF_ONE = re.compile(r" *\[\[?([^][,]+)\]?\] *")
_JSON_FLOAT = re.compile(r"-?(\d+[.eE].*|Infinity)|NaN")


class Style(NamedTuple):
    """What the user has said of how the files are written."""

    decimal: str | None = None
    time_format: str | None = None
    encoding: str | None = None


def text(column: Any) -> Any:
    """Missing for nothing. A whole number has one spelling, whatever type holds it."""
    kind = column.type
    if kind == JSON:
        is_plain = starts_with(column, '"') | array(pc.ascii_is_decimal(column.storage), True)
        if is_plain.all() and not holds(column.storage, b"\\"):
            column = pc.ascii_trim(column.storage, '"')
        else:
            column = each_as_text(column.storage, _json_text)
    elif is_float(column):
        column = column.cast(TEXT).cast(pa.float64()) if pa.types.is_decimal(kind) else column
        whole = cast(column := column.cast(pa.float64()), pa.int64())
        is_exact = whole is not None and (abs(array(column, 0)) <= 2**53).all()
        column = whole if is_exact else each_as_text(column, _float_text)
    elif pa.types.is_timestamp(kind):
        column = column.cast(pa.timestamp("us"), safe=False).cast(TEXT)
        column = pc.replace_substring_regex(column, r"\.?0{1,6}$", "")
        column = pc.replace_substring_regex(column, r".$", r"\0+00") if kind.tz else column
    elif kind in (pa.uuid(), pa.binary(16)):
        column = only(_uuids(getattr(column, "storage", column)), given(column))
    elif "binary" in str(kind) and not pa.types.is_nested(kind) and cast(column, TEXT) is None:
        column = each_as_text(column, partial(bytes.decode, errors="backslashreplace"))
    elif pa.types.is_nested(kind):
        column = as_json(column).storage
    column = column.cast(TEXT)
    return only(column, (sizes(column) > 0) | ~given(column))


def is_float(column: Any) -> bool:
    kind = column.type
    return bool(pa.types.is_floating(kind) or (pa.types.is_decimal(kind) and kind.scale))


def is_missing(texts: Any) -> Mask:
    found = sizes(texts) <= max(map(len, MISSING))
    short = take(texts, np.flatnonzero(found))
    found[found] = matches(short, "(?i)" + "|".join(map(re.escape, MISSING)))
    return found


def numbers(column: Any, mark: str | None = None) -> Floats:
    """``mark`` is the decimal mark of cells that people have typed, whose digits may be grouped."""
    read = None
    if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
        read = column.cast(pa.float64(), safe=False)
    elif column.type == JSON:
        read = cast(column.storage, pa.float64())
    if read is None:
        column = text(column)
        if mark != ",":
            read = cast(column, pa.float64())
        elif not holds(column, b"."):
            read = cast(pc.replace_substring(column, ",", "."), pa.float64())
    if read is None:
        return each_as_number(column, partial(number, mark=mark))
    values = array(read, np.nan)
    return np.where(np.isnan(values) & given(read), np.inf, values)


def number(spelled: str, mark: str | None) -> float:
    # Programs write an array with a decimal point, so [0,5] is two numbers in any file.
    if alone := _ARRAY_OF_ONE.fullmatch(spelled):
        spelled, mark = alone[1], None
    if mark and not re.fullmatch(_NUMBERS[mark], spelled):
        return math.inf
    if mark:
        spelled = re.sub(_GROUPS[mark], "", spelled).replace(",", ".").replace("−", "-")
    with suppress(ValueError):
        return math.inf if math.isnan(value := float(spelled)) else value
    return math.inf


def cast(column: Any, kind: Any) -> Any:
    """None unless Arrow can read every value. It is slow to fail, so a few are tried first."""
    with suppress(pa.ArrowInvalid):
        column[:64].cast(kind)
        return column.cast(kind)
    return None


def decimal_mark(source: Source, columns: list[Column]) -> str | None:
    """That of the file's first number that can have only one."""
    for cells in texts_in(source, columns):
        votes = [matches(x, ANY_NUMBER) & matches(x, ".*[.,].*") for x in cells]
        votes = [vote & ~matches(x, AMBIGUOUS_NUMBER) for vote, x in zip(votes, cells, strict=True)]
        for row, at in np.argwhere(np.transpose(votes))[:1]:
            return "." if re.fullmatch(_NUMBERS["."], cells[at][row].as_py()) else ","
    return None


def texts_in(source: Source, columns: Iterable[Column]) -> Iterator[list[Any]]:
    """For what only the whole file can tell: these columns, a batch at a time."""
    for batch in source.batches(columns):
        yield [text(batch.get(column)) for column in columns]


def first_match(source: Source, column: Column, pattern: str) -> str | None:
    for [cells] in texts_in(source, [column]):
        if (found := matches(cells, pattern)).any():
            return str(cells[found.argmax()].as_py())
    return None


def _uuids(column: Any) -> Any:
    raw = column.buffers()[1].slice(16 * column.offset, 16 * len(column))
    digits = np.frombuffer(memoryview(raw).hex().encode(), np.uint8).reshape(-1, 32)
    return split_lines(np.insert(digits, [8, 12, 16, 20, 32], list(b"----\n"), axis=1).tobytes())


def _json_text(written: str) -> str:
    with suppress(ValueError):
        if written.startswith('"'):
            return str(json.loads(written))
        if _JSON_FLOAT.fullmatch(written):
            return _float_text(float(written))
    return written


def _float_text(value: float) -> str:
    return str(int(value) if value.is_integer() and abs(value) <= 2**53 else value)
