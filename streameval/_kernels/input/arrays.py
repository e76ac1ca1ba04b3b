"""The one reader of columns: lists, numpy, pandas, polars, Arrow and tensors, as typed arrays.

It knows containers, and how each marks a missing value. Whether a value is a good label, score or
id is for the engine to judge. No library is imported here unless a column of its kind is at hand.
"""

import sys
from collections.abc import Callable, Iterator, Mapping, Set
from functools import lru_cache
from itertools import combinations
from typing import Any, cast

import msgspec
import numpy as np
from numpy.typing import NDArray

from streameval._kernels.input.errors import Refused, bad
from streameval._kernels.input.lists import kinds_of, numbers_of
from streameval._kernels.input.texts import coded, listed
from streameval._kernels.libraries import require

Mask = NDArray[np.bool_]

_PANDAS_NULLS = ("NAType", "NaTType")


class Array(msgspec.Struct, gc=False):
    """A column, or for ``y_score`` a matrix with a row for each of its entries."""

    values: Any
    """An array of numbers or booleans, or else a list, in which None is missing."""
    nulls: Mask | None = None
    """The rows of an array that are missing, whatever it holds there. None if none is."""
    labels: list[Any] | None = None
    """What each code stands for, if ``values`` are codes."""
    text: memoryview | None = None
    """UTF-8, if ``values`` are where each row's text starts in it, and then where the last ends."""

    def __len__(self) -> int:
        return len(self.values) - (self.text is not None)

    @property
    def is_whole(self) -> bool:
        """Whether it is an array of numbers, none of them missing."""
        others = self.nulls, self.labels, self.text
        return all(each is None for each in others) and isinstance(self.values, np.ndarray)

    @property
    def is_plain(self) -> bool:
        """The same, and no matrix."""
        return self.is_whole and self.values.ndim == 1

    def tolist(self, *, typed: bool = False) -> list[Any]:
        """The values, with None for a missing one. If ``typed``, numbers keep their numpy type."""
        if isinstance(self.values, list):
            return self.values
        items: list[Any]
        if self.labels is not None:
            named: list[Any] = np.fromiter([*self.labels, None], object)[self.filled(-1)].tolist()
            return named
        if self.text is not None:
            items = listed(self.values, self.text)
        else:
            items = list(self.values) if typed else self.values.tolist()
        for row in () if self.nulls is None else np.flatnonzero(self.nulls).tolist():
            items[row] = None
        return items

    def __getitem__(self, rows: Any) -> "Array":
        """Some of its rows, by a slice or a list of their places."""
        if isinstance(self.values, list) or self.text is not None:
            items = self.tolist()
            return Array(items[rows] if isinstance(rows, slice) else [items[row] for row in rows])
        return Array(
            self.values[rows], None if self.nulls is None else self.nulls[rows], self.labels
        )

    def filled(self, missing: float) -> NDArray[Any]:
        """An array of one column, with a stand-in for each missing value."""
        values: NDArray[Any] = self.values
        return values if self.nulls is None else np.where(self.nulls, missing, values)


def from_text(field: str, starts: NDArray[Any], text: memoryview, nulls: Mask | None) -> Array:
    """Text other than ids becomes codes, so that each value is made an object once."""
    if field == "id":
        return Array(starts, nulls, text=text)
    codes, labels = coded(starts, text, nulls)
    return Array(codes, nulls, labels)


def is_null(value: object) -> bool:
    """None, or one of pandas' two ways to write it."""
    return value is None or type(value).__name__ in _PANDAS_NULLS


def is_one_value(value: object) -> bool:
    return (
        isinstance(value, float | str | bytes | bytearray)
        or not (hasattr(value, "__iter__") or hasattr(value, "__array__") or type(value) is Array)
        or getattr(value, "ndim", 1) == 0
    )


def unix_seconds(times: Any) -> Any:
    """Of a numpy datetime, or an array of them."""
    return (times.astype("datetime64[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "s")


def from_tensor(field: str, value: Any) -> Any:
    """A tensor as a numpy array, from any device; anything else as it is."""
    if not hasattr(type(value), "detach"):
        return value
    try:
        tensor = value.detach().cpu()
        # numpy has no bfloat16 or float8, and a float32 holds each of them exactly.
        narrow = "bfloat16" in (kind := str(tensor.dtype)) or "float8" in kind
        return (tensor.float() if narrow else tensor).numpy()
    except (RuntimeError, TypeError) as error:
        why = str(error).partition("\n")[0]
        raise Refused(f"{field} is a tensor that cannot be read: {why}", f"bad_{field}") from error


def read_array(field: str, column: Any) -> Array:
    """Raises `Refused` if it is no column, or of a type that the field cannot have."""
    if type(column) is list:
        return _from_items(column)
    if isinstance(column, np.ndarray):
        return _from_numpy(field, column)
    if isinstance(column, Array):
        return column
    if is_one_value(column) or isinstance(column, Mapping | Set):
        raise bad(field, column, "expected a column of values")
    return _reader_of(cast(type, type(column)))(field, column)


@lru_cache
def _reader_of(kind: type) -> Callable[[str, Any], Array]:
    """Asked once for each type, as a library may take long to say that it lacks an attribute."""
    if _is_pandas(kind, "Series", "Index"):
        return lambda field, column: _from_pandas(field, column.array)
    if hasattr(kind, "_from_sequence"):
        return _from_pandas
    is_arrow = hasattr(kind, "__arrow_c_stream__") or hasattr(kind, "__arrow_c_array__")
    if is_arrow and not hasattr(kind, "columns"):
        return _from_arrow_like
    if hasattr(kind, "detach"):
        return lambda field, column: _from_numpy(field, from_tensor(field, column))
    if hasattr(kind, "columns") or hasattr(kind, "__array__"):
        return lambda field, column: _from_numpy(field, np.asarray(column))
    return lambda field, column: _from_items(list(column))


def _from_arrow_like(field: str, column: Any) -> Array:
    # polars would hand Arrow the addresses of objects, and integers that Arrow has no type for.
    if type(getattr(column, "dtype", None)).__name__ in ("Object", "Int128", "UInt128"):
        return _from_items(column.to_list())
    return _from_arrow(field, column)


def by_name(field: str, values: Any) -> Any:
    """The columns of a data frame or of a column of structs, as a dict; anything else as it is."""
    if getattr(getattr(values, "dtype", None), "fields", None):
        if not (names := getattr(values.dtype, "names", None)):
            values = values.struct.unnest()
            names = values.columns
    elif hasattr(type(values), "columns"):
        names = list(getattr(values, "column_names", None) or values.columns)
        if len(set(names)) < len(names):
            raise Refused(f"{field} names a column twice", f"bad_{field}")
        if len(names) == 1 and field == "y_score":
            return values[names[0]]  # one score a row, whatever its column is called
    else:
        return values
    return {name: values[name] for name in names}


def rows_by_name(field: str, columns: Mapping[Any, Any]) -> list[dict[Any, Any]]:
    """``{name: column}`` as a dict for each row. The columns are of one length."""
    lists = [read_array(field, column).tolist() for column in columns.values()]
    return [dict(zip(columns, row, strict=True)) for row in zip(*lists, strict=True)]


def check_aligned(columns: Mapping[str, object]) -> None:
    """Rows pair by position, while pandas pairs them by index. Where two columns have one index
    in two orders, either could be meant."""
    if "pandas" not in sys.modules:
        return
    distinct: dict[str, Any] = {}
    for name, index in _indexes(columns):
        if not any(map(index.equals, distinct.values())):
            distinct[name] = index
    for (first, a), (second, b) in combinations(distinct.items(), 2):
        if len(a) == len(b) and a.nlevels == b.nlevels and a.isin(b).all() and b.isin(a).all():
            raise Refused(
                f"{first} and {second} have the same index in different orders: to pair rows by "
                "index, `reindex` one like the other; to pair them by position, give `to_numpy()`",
                "bad_columns",
            )


def _indexes(columns: Mapping[Any, Any], within: str = "") -> Iterator[tuple[str, Any]]:
    for key, column in columns.items():
        name = f"{within}[{key!r}]" if within else key
        if _is_pandas(cast(type, type(column)), "Series", "DataFrame"):
            yield name, column.index
        elif isinstance(column, dict) and not within:
            yield from _indexes(column, name)


@lru_cache
def _is_pandas(kind: type, *names: str) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and issubclass(kind, tuple(getattr(pandas, name) for name in names))


def _from_items(items: list[Any]) -> Array:
    kinds = kinds_of(items)
    if len(kinds) == 1 and kinds <= {float, int, bool}:
        try:
            return Array(numbers_of(items, *kinds))
        except OverflowError:
            return Array(items)
    if any(kind.__name__ in _PANDAS_NULLS for kind in kinds):
        return _from_items([None if is_null(item) else item for item in items])
    # Among text, NaN is how pandas writes a missing value. Among numbers it is a number gone wrong.
    if kinds - {type(None)} == {str, float}:
        texts = [None if item != item else item for item in items]
        return Array(items if float in map(type, texts) else texts)
    return Array(items)


def _from_numpy(field: str, array: Any, nulls: Mask | None = None) -> Array:
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1 and not (array.ndim == 2 and array.shape[1] and field == "y_score"):
        if array.ndim == 2 and field == "y_pred":
            raise bad(field, array, "it has several columns; did you mean `y_score=`?")
        raise Refused(f"{field} has shape {array.shape}: expected one column", f"bad_{field}")
    kind = array.dtype.kind
    if kind == "m" or (kind == "M" and field != "ts"):
        raise Refused(
            f"{field} is a column of {array.dtype}: turn it into numbers, in one unit for all",
            f"bad_{field}",
        )
    if type(array) is not np.ndarray and np.ma.is_masked(array):
        if array.ndim == 2 or kind not in "biufM":
            return _from_items(array.tolist())
        nulls = np.ma.getmaskarray(array)
    array = np.asarray(array)
    if kind == "M":
        nulls = np.isnat(array) if nulls is None else nulls | np.isnat(array)
        array = unix_seconds(array)
    elif kind not in "biuf":
        return _from_items(array.tolist())
    return Array(array, _if_any(nulls))


def _from_pandas(field: str, array: Any, encode: bool = True) -> Array:
    """``array`` is what a Series holds."""
    dtype = array.dtype
    if hasattr(dtype, "categories"):
        labels = dtype.categories.array
        codes = Array(array.codes, _if_any(array.codes < 0))
        return _coded(codes, len(labels), lambda used: _from_pandas(field, labels[used], False))
    if getattr(dtype, "storage", None) == "pyarrow":
        return _from_arrow(field, array.__arrow_array__(), encode)
    if dtype.kind in "mM":
        return _from_numpy(field, np.asarray(array, dtype.base if hasattr(dtype, "tz") else None))
    if hasattr(dtype, "na_value") and hasattr(array, "_mask"):
        return _from_numpy(field, array.to_numpy(dtype.numpy_dtype, na_value=0), array.isna())
    if hasattr(dtype, "storage"):
        return Array(array.to_numpy(object, na_value=None).tolist())
    return _from_numpy(field, np.asarray(array))


def _from_arrow(field: str, column: Any, encode: bool = True) -> Array:
    """Through its buffers, as Arrow's own conversions import pandas, which takes too long. Unless
    it is to ``encode``, text comes as a list."""
    require("a column of polars or Arrow", "pyarrow")
    import pyarrow as pa

    if not isinstance(column, pa.Array):
        column = pa.chunked_array(column if hasattr(column, "__arrow_c_stream__") else [column])
        if pa.types.is_dictionary(column.type) and column.num_chunks > 1:
            return _concatenated([_from_arrow(field, chunk) for chunk in column.chunks])
        column = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    kind, types = column.type, pa.types
    if column.null_count == len(column):
        return Array([None] * len(column))
    if kind in (pa.string(), pa.large_string(), pa.string_view()):
        texts = _from_arrow_text(field if encode else "id", column)
        return texts if encode else Array(texts.tolist())
    if types.is_dictionary(kind):
        # Arrow has no `take` for views of text.
        labels = column.dictionary
        labels = labels.cast(pa.large_string()) if labels.type == pa.string_view() else labels
        codes = _from_arrow(field, column.indices)
        return _coded(codes, len(labels), lambda used: _from_arrow(field, labels.take(used), False))
    if types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind):
        return _from_arrow_lists(field, column)
    if types.is_boolean(kind):
        return Array(_bits(column, 1), _arrow_nulls(column))
    if types.is_timestamp(kind) or types.is_duration(kind):
        dtype = f"{'M' if types.is_timestamp(kind) else 'm'}8[{kind.unit}]"
    elif types.is_date(kind):
        return _from_arrow(field, column.cast(pa.timestamp("s")))
    elif types.is_integer(kind) or types.is_floating(kind):
        dtype = np.dtype(kind.to_pandas_dtype()).str
    else:
        return _from_items(column.to_pylist(maps_as_pydicts="lossy"))
    values = np.frombuffer(column.buffers()[1], dtype, column.offset + len(column))
    return _from_numpy(field, values[column.offset :], _arrow_nulls(column))


def _from_arrow_text(field: str, column: Any) -> Array:
    if str(column.type) == "string_view":
        column = column.cast("large_string")
    _, starts, data = column.buffers()
    width = "i8" if str(column.type) == "large_string" else "i4"
    starts = np.frombuffer(starts, width, column.offset + len(column) + 1)[column.offset :]
    text = memoryview(data or b"\0").cast("B")
    return from_text(field, starts, text, _arrow_nulls(column))


def _from_arrow_lists(field: str, column: Any) -> Array:
    """Lists of numbers that are all of one length are a matrix."""
    import pyarrow.compute as pc

    items, widths = read_array(field, column.flatten()), pc.list_value_length(column).unique()
    if field == "y_score" and len(widths) == 1 and len(items) and items.is_plain:
        return _from_numpy(field, items.values.reshape(len(column), -1))
    return Array(column.to_pylist())


def _bits(column: Any, buffer: int) -> Mask:
    packed = np.frombuffer(column.buffers()[buffer], np.uint8)[column.offset // 8 :]
    start = column.offset % 8
    return np.unpackbits(packed, count=start + len(column), bitorder="little")[start:].view(bool)


def _arrow_nulls(column: Any) -> Mask | None:
    return ~_bits(column, 0) if column.null_count else None


def _coded(codes: Array, size: int, take: Callable[[NDArray[np.int64]], Array]) -> Array:
    """Of codes into a dictionary of ``size`` values, from which ``take`` reads some."""
    if not size:
        return Array([None] * len(codes))
    used, places = np.arange(size), codes.filled(0).astype(np.int64, copy=False)
    if size > len(codes):  # A slice of a column keeps the whole column's dictionary.
        used, places = np.unique(places, return_inverse=True)
    labels, nulls = take(used), codes.nulls
    if isinstance(labels.values, list):
        return Array(places, nulls, labels.values)
    # Numbers are quicker to take as they are than through codes.
    if labels.nulls is not None:
        nulls = labels.nulls[places] if nulls is None else nulls | labels.nulls[places]
    return Array(labels.values[places], _if_any(nulls))


def _concatenated(parts: list[Array]) -> Array:
    """Of the chunks of a dictionary column, each of which has a dictionary of its own."""
    if not all(part.labels for part in parts):
        return _from_items([item for part in parts for item in part.tolist(typed=True)])
    labels: list[Any] = []
    codes = []
    for part in parts:
        codes.append(part.filled(-1 - len(labels)) + len(labels))
        labels += part.labels or ()
    joined = np.concatenate(codes)
    return Array(joined, _if_any(joined < 0), labels)


def _if_any(nulls: Mask | None) -> Mask | None:
    return nulls if nulls is not None and nulls.any() else None
