"""A column of a batch, as arrays.py has read it, for the kernels to take one row at a time."""

cimport cython
from cpython.buffer cimport PyBUF_SIMPLE, PyBuffer_Release, PyObject_GetBuffer

from ..state.sums cimport all_within

from collections.abc import Mapping

import numpy as np

from . import arrays
from .arrays import Array, by_name, is_one_value, read_array, rows_by_name
from .errors import Refused, bad
from .classes import MAX_NAME_BYTES, largest_whole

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
    if value.text != NULL:
        return value.text[:value.length].decode()
    if value.vector != NULL:
        return []
    cdef object number = value.number
    return int(number) if number.is_integer() and abs(number) < 2**53 else number


@cython.final
cdef class Column:
    cdef Column only(self, places):
        """The rows at these places, of a column that holds no ids."""
        if self.count < 0:
            return self
        cdef Column out = Column.__new__(Column)
        out.count, out.places = len(places), places
        out.width, out.floats, out.names, out.items = self.width, self.floats, self.names, self.items
        if self.array is None or not out.count:
            out.items = tuple([self.items[row] for row in places.tolist()])
            return out
        out.array = self.array.take(places, axis=0)
        if self.numbers != NULL:
            out.numbers = <const double*>address_of(out.array)
        else:
            out.codes = <const int64_t*>address_of(out.array)
        out._take_nulls(None if self.mask is None else self.mask[places])
        return out

    cdef object refusal(self, refused, Py_ssize_t row):
        """With the row as the caller counts it."""
        return refused.in_row(row if self.places is None else int(self.places[row]))

    cdef int _read(self, str field, values, bint identifies) except -1:
        # A plain array of numbers needs no reading, and small batches would notice the call.
        if type(values) is ndarray and values.ndim == 1 and values.dtype.kind in "biuf":
            return self._take(field, Array(values), identifies)
        return self._take(field, read_array(field, values), identifies)

    cdef int _take(self, str field, array, bint identifies) except -1:
        values = array.values
        self.count = len(array)
        if array.text is not None:
            lengths = np.diff(values) if array.nulls is None else np.diff(values)[~array.nulls]
            if not (len(lengths) and 0 < lengths.min() and lengths.max() <= MAX_NAME_BYTES):
                return self._take(field, Array(array.tolist()), identifies)
            self.array, self.items = np.array(values, np.int64), (array.text,)
            if not 0 <= self.array.min() <= self.array.max() <= len(array.text):
                raise Refused(f"{field} has a text that lies outside its column", f"bad_{field}")
            self.codes, self.text = <const int64_t*>address_of(self.array), <const char*>address_of(array.text)
            return self._take_nulls(array.nulls)
        if type(values) is list or not self.count:
            # Copied, as the caller's list might change while its items are borrowed.
            self.items = tuple(values)
            return 0
        if array.labels is not None:
            # A missing value takes the last code. A copy again, as no other index is checked.
            self.items = (*array.labels, None)
            self.array = np.array(array.filled(len(array.labels)), np.int64)
            self.codes = <const int64_t*>address_of(self.array)
            if not 0 <= self.array.min() <= self.array.max() < len(self.items):
                raise Refused(f"{field} has a code that stands for no value", f"bad_{field}")
            return 0
        kind = values.dtype.kind
        doubles = ascontiguousarray(values, FLOAT64)
        if not doubles.flags.aligned:
            doubles = doubles.copy()
        cdef const double* numbers = <const double*>address_of(doubles)
        cdef double most = 0
        if kind in "iu" and values.itemsize == 8:
            most = WHOLE
        elif kind == "f" and values.itemsize < 8 and identifies:
            most = largest_whole(values.dtype)
        # As doubles these would lose their value, or the type by which they are to be judged.
        if (most and not all_within(numbers, values.size, -most, most)) or (
            kind == "b" and field in ("tags", "id", "ts")
        ):
            self.items = tuple(array.tolist(typed=kind == "f"))
            return 0
        self.array, self.numbers, self.floats = doubles, numbers, kind == "f"
        if values.ndim == 2:
            self.width = values.shape[1]
        return self._take_nulls(array.nulls)

    cdef int _take_nulls(self, nulls) except -1:
        if nulls is not None:
            self.mask = ascontiguousarray(nulls)
            self.nulls = <const unsigned char*>address_of(self.mask)
        return 0

    cdef int _read_by_class(self, str field, dict columns) except -1:
        """Reads ``{class: column}``."""
        if not columns:
            raise bad(field, columns, "it names no class")
        read = {name: read_array(field, values) for name, values in columns.items()}
        parts = list(read.values())
        for part in parts:
            _check_length(field, len(part), len(parts[0]))
        if not all([part.is_plain for part in parts]):
            return self._take(field, Array(rows_by_name(field, read)), False)
        self.names = tuple(columns)
        return self._take(field, Array(np.column_stack([part.values for part in parts])), False)


cpdef Column constant(value):
    """A column that has one value in every row; None makes an absent column."""
    cdef Column out = Column.__new__(Column)
    out.count = out.width = -1
    out.constant = None if is_null(value) else value
    return out


cdef Column ABSENT = constant(None)


cpdef Column column(str field, values, Py_ssize_t count=-1, bint identifies=False):
    """Reads a column, which has `count` rows unless that is -1. It `identifies` if its numbers are
    ids or classes, which rounding would confuse."""
    if values is None:
        return ABSENT
    cdef Column out = Column.__new__(Column)
    out.width = -1
    if field == "y_score":
        values = by_name(field, values)
    if field == "y_score" and type(values) is not ndarray and isinstance(values, Mapping):
        out._read_by_class(field, dict(values))
    else:
        out._read(field, values, identifies)
    _check_length(field, out.count, count)
    return out


cdef int _check_length(str field, Py_ssize_t length, Py_ssize_t count) except -1:
    if count >= 0 and length != count:
        raise Refused(f"{field} has length {length:,}, and the other columns {count:,}", "unequal_lengths")
    return 0


cpdef Column column_or_constant(str field, values, Py_ssize_t count):
    return constant(values) if type(values) is float or is_one_value(values) else column(field, values, count)


cdef int check_aligned(dict columns) except -1:
    """Quick for columns that can have no index."""
    for values in columns.values():
        if not (values is None or type(values) in (ndarray, float, list, Array)):
            arrays.check_aligned(columns)
            break
    return 0
