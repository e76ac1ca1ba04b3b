"""A column of a batch, whatever container it came in, read one row at a time."""

cimport cython
from cpython.buffer cimport PyBUF_SIMPLE, PyBuffer_Release, PyObject_GetBuffer

from .sums cimport all_within

from collections.abc import Mapping

import numpy as np

from .errors import Refused, bad

# Larger integers, such as ids, may change on becoming doubles.
cdef double WHOLE = 2.0**53 - 1

cdef object ndarray = np.ndarray, ascontiguousarray = np.ascontiguousarray, FLOAT64 = np.dtype(float)


cdef const void* address_of(array) except NULL:
    """Of a contiguous array's data, for as long as the array is held."""
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_SIMPLE)
    cdef const void* address = view.buf
    PyBuffer_Release(&view)
    return address


cdef object object_of(Value value):
    """The value as the caller would recognise it in a message."""
    if value.item != NULL:
        return <object>value.item
    if value.vector != NULL:
        return []
    cdef object number = value.number
    return int(number) if number.is_integer() and abs(number) < 2**53 else number


@cython.final
cdef class Column:
    cdef int _read_array(self, str field, array) except -1:
        if array.ndim == 2 and array.shape[1] == 1 and self.names is None:
            array = array[:, 0]
        if array.ndim != 1 and not (array.ndim == 2 and field == "y_score"):
            if array.ndim == 2 and field == "y_pred":
                raise bad(field, array, "it has several columns; did you mean `y_score=`?")
            raise Refused(f"{field} has shape {array.shape}: expected one column", f"bad_{field}")
        self.count = len(array)
        kind = array.dtype.kind
        if (type(array) is not ndarray and np.ma.is_masked(array)) or (kind == "b" and field in ("tags", "id", "ts")):
            self.items = tuple(array.tolist())
            return 0
        if kind == "M" and field == "ts":
            array = unix_seconds(array)
        elif kind in "mM":
            raise Refused(f"{field} is a column of {array.dtype}", f"bad_{field}")
        elif kind not in "biuf" or not array.size:
            self.items = tuple(array.tolist())
            return 0
        self.floats = kind == "f"
        doubles = ascontiguousarray(array, FLOAT64)
        if not doubles.flags.aligned:
            doubles = doubles.copy()
        cdef const double* numbers = <const double*>address_of(doubles)
        if kind in "iu" and array.itemsize == 8 and not all_within(numbers, array.size, -WHOLE, WHOLE):
            self.items = tuple(array.tolist())
            return 0
        self.array, self.numbers = doubles, numbers
        if array.ndim == 2:
            self.width = array.shape[1]
        return 0

    cdef int _read_by_class(self, str field, dict columns) except -1:
        """Reads ``{class: column}``."""
        cdef list parts = []
        for values in columns.values():
            parts.append(_plain_column(field, values, parts[0].count if parts else -1))
        if not parts:
            raise bad(field, columns, "it names no class")
        self.names = tuple(columns)
        if all([(<Column>part).numbers != NULL and (<Column>part).width < 0 for part in parts]):
            return self._read_array(field, np.column_stack([(<Column>part).array for part in parts]))
        self.count = parts[0].count
        self.items = tuple([
            dict(zip(self.names, [object_of((<Column>part).at(row)) for part in parts]))
            for row in range(self.count)
        ])
        return 0


cpdef Column constant(value):
    """A column that has one value in every row; None makes an absent column."""
    cdef Column out = Column.__new__(Column)
    out.count = out.width = -1
    out.constant = value
    return out


cdef Column ABSENT = constant(None)


cpdef Column column(str field, values, Py_ssize_t count=-1):
    """Reads a list, array, series or iterable, which has `count` rows unless that is -1."""
    if values is None:
        return ABSENT
    if field != "y_score" or type(values) is list:
        return _plain_column(field, values, count)
    values = by_name(field, values)
    if type(values) is ndarray or not isinstance(values, Mapping):
        return _plain_column(field, values, count)
    cdef Column out = Column.__new__(Column)
    out.width = -1
    out._read_by_class(field, dict(values))
    return _of_length(field, out, count)


cdef Column _plain_column(str field, values, Py_ssize_t count):
    cdef Column out = Column.__new__(Column)
    out.width = -1
    if type(values) is not list and type(values) is not ndarray:
        if _is_one_value(values) or isinstance(values, (Mapping, set, frozenset)):
            raise bad(field, values, "expected a column of values")
        if hasattr(values, "__array__"):
            values = _array_or_items(values)
    if isinstance(values, ndarray):
        out._read_array(field, values)
    else:
        # Copied, as the caller's list might change while its items are borrowed.
        out.items = tuple(values)
        out.count = len(out.items)
    return _of_length(field, out, count)


cdef Column _of_length(str field, Column values, Py_ssize_t count):
    if count >= 0 and values.count != count:
        raise Refused(
            f"{field} has length {values.count:,}, and the other columns {count:,}", "unequal_lengths"
        )
    return values


cdef object _array_or_items(series):
    """A series as an array, or as a list where an array would show its nulls as NaN."""
    array = np.asanyarray(series)
    items = getattr(series, "to_pylist", None) or getattr(series, "to_list", None)
    if items is None or not (array.dtype.kind == "O" or array.dtype.kind == "f" and np.isnan(array).any()):
        return array
    return [None if is_null(item) else item for item in items()]


cpdef Column column_or_constant(str field, values, Py_ssize_t count):
    return constant(values) if _is_one_value(values) else column(field, values, count)


cdef bint _is_one_value(value) except -1:
    return (
        isinstance(value, (float, str, bytes, bytearray))
        or not (hasattr(value, "__iter__") or hasattr(value, "__array__"))
        or getattr(value, "ndim", 1) == 0
    )


cpdef bint is_null(value) except -1:
    """None, or one of pandas' two ways to write it."""
    return value is None or type(value).__name__ in ("NAType", "NaTType")


cpdef unix_seconds(times):
    """Of a numpy datetime, or an array of them."""
    return (times.astype("datetime64[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "s")


def by_name(str field, values):
    """The columns of a data frame or of a column of structs, as a dict; anything else as it is."""
    if getattr(getattr(values, "dtype", None), "fields", None):
        names = getattr(values.dtype, "names", None)
        if not names:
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
