"""A column of a batch, as arrays.py has read it, for the kernels to take one row at a time."""

cimport cython
from cpython.buffer cimport PyBUF_RECORDS_RO, PyBUF_SIMPLE, PyBuffer_IsContiguous, PyBuffer_Release, PyObject_GetBuffer
from cpython.mem cimport PyMem_RawFree
from libc.string cimport memcpy

from ..state.sums cimport all_within
from .rows cimport reallocate

from collections.abc import Mapping

import numpy as np

from . import arrays
from .arrays import Array, by_name, is_one_value, read_array, rows_by_name
from .errors import Refused, bad
from .classes import MAX_NAME_BYTES, largest_whole

cdef extern from "widening.h":
    bint widen(char format, const void* values, double* out, Py_ssize_t n, double* range)

# Larger integers, such as ids, may change on becoming doubles.
cdef double WHOLE = 2.0**53 - 1

cdef object array_type = Array, ndarray = np.ndarray, ascontiguousarray = np.ascontiguousarray


cdef const void* address_of(array) except NULL:
    """Of a contiguous array's data, for as long as the array is held."""
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_SIMPLE)
    cdef const void* address = view.buf
    PyBuffer_Release(&view)
    return address


cdef object object_of(Value value):
    """The value as the caller would recognise it in a message."""
    cdef Py_ssize_t size
    cdef const char* text
    if is_in_column(value):
        if (<Column>value.item).text == NULL:
            return []
        text = text_of(value, &size)
        return text[:size].decode()
    if value.item != NULL:
        return <object>value.item
    cdef object number = value.number
    return int(number) if number.is_integer() and abs(number) < 2**53 else number


cdef Column blank():
    cdef Column out = Column.__new__(Column)
    out.count = out.width = -1
    out.range[0] = out.range[1] = NAN
    return out


@cython.final
@cython.no_gc
@cython.freelist(8)
cdef class Column:
    def __dealloc__(self):
        PyMem_RawFree(self.memory)

    cdef Column only(self, places):
        """The rows at these places, of a column that holds no ids."""
        if self.count < 0:
            return self
        cdef const int64_t[::1] kept = places
        cdef const char* source = <const char*>self.codes if self.numbers == NULL else <const char*>self.numbers
        cdef Py_ssize_t at, size = 8 * max(self.width, 1)
        cdef Column out = blank()
        out.count, out.places = len(places), places
        out.width, out.floats, out.names, out.items = self.width, self.floats, self.names, self.items
        if source == NULL or not out.count:
            out.items = tuple([self.items[at] for at in kept])
            return out
        out.memory = reallocate(NULL, out.count * size)
        for at in range(out.count):
            memcpy(<char*>out.memory + at * size, source + kept[at] * size, size)
        if self.numbers != NULL:
            out.numbers = <const double*>out.memory
        else:
            out.codes = <const int64_t*>out.memory
        out._take_nulls(None if self.mask is None else self.mask[places])
        return out

    cdef object refusal(self, refused, Py_ssize_t row):
        """With the row as the caller counts it."""
        return refused.in_row(row if self.places is None else int(self.places[row]))

    cdef char _take_numbers(self, values) except -1:
        """Returns the array's format, or 0 unless it is of a usual type, contiguous and not empty."""
        cdef Py_buffer view
        try:
            PyObject_GetBuffer(values, &view, PyBUF_RECORDS_RO)
        except ValueError:  # A type that buffers have no format for.
            return 0
        cdef const char* spelling = view.format + (view.format[0] == b"<")
        cdef char format = spelling[0]
        cdef Py_ssize_t size = view.len // max(view.itemsize, 1)
        cdef bint is_usual = (
            size and 1 <= view.ndim <= 2 and not spelling[1] and <size_t>view.buf % view.itemsize == 0
            and PyBuffer_IsContiguous(&view, b"C")
        )
        if is_usual:
            self.count, self.width = view.shape[0], view.shape[1] if view.ndim == 2 else -1
            self.array, self.numbers, self.floats = values, <const double*>view.buf, format in b"df"
        PyBuffer_Release(&view)
        if is_usual and format != b"d":
            self.memory = reallocate(self.memory, size * sizeof(double))
            is_usual = widen(format, self.numbers, <double*>self.memory, size, self.range)
            self.numbers = <const double*>self.memory
        return format if is_usual else 0

    cdef int _take_codes(self, str field, codes, int64_t most) except -1:
        """Copies them, as no index is checked again."""
        codes = np.require(codes, np.int64, "CA")
        cdef const int64_t* given = <const int64_t*>address_of(codes)
        cdef Py_ssize_t at, count = len(codes)
        cdef int64_t* copy = <int64_t*>reallocate(NULL, count * sizeof(int64_t))
        cdef int64_t code, signs = 0
        self.memory, self.codes = copy, copy
        for at in range(count):
            copy[at] = code = given[at]
            signs |= code | (most - code)
        if signs < 0:
            raise Refused(f"{field} has a code or a text that lies outside its column", f"bad_{field}")
        return 0

    cdef int _take(self, str field, array, bint identifies) except -1:
        values = array.values
        self.count = len(array)
        if array.text is not None:
            lengths = np.diff(values) if array.nulls is None else np.diff(values)[~array.nulls]
            if not (len(lengths) and 0 < lengths.min() and lengths.max() <= MAX_NAME_BYTES):
                return self._take(field, Array(array.tolist()), identifies)
            self.array, self.text = array.text, <const char*>address_of(array.text)
            self._take_codes(field, values, len(array.text))
            return self._take_nulls(array.nulls)
        if type(values) is list or not self.count:
            # Copied, as the caller's list might change while its items are borrowed.
            self.items = tuple(values)
            return 0
        if array.labels is not None:
            self.items = (*array.labels, None)
            return self._take_codes(field, array.filled(len(array.labels)), len(array.labels))
        if not (self._take_numbers(values) or self._take_numbers(np.array(values, float, order="C"))):
            raise Refused(f"{field} has shape {values.shape}: expected one column", f"bad_{field}")
        kind = values.dtype.kind
        self.floats = kind == "f"
        cdef double most = 0
        if kind in "iu" and values.itemsize == 8 and not self.range[0] >= 0 <= WHOLE - self.range[1]:
            most = WHOLE
        elif kind == "f" and values.itemsize < 8 and identifies:
            most = largest_whole(values.dtype)
        # As doubles these would lose their value, or the type by which they are to be judged.
        if (most and not all_within(self.numbers, values.size, -most, most)) or (kind == "b" and shuns_booleans(field)):
            self.items, self.numbers = tuple(array.tolist(typed=kind == "f")), NULL
            self.width, self.floats, self.range[0] = -1, False, NAN
            return 0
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


cdef inline bint shuns_booleans(str field) except -1:
    return field in ("tags", "id", "ts")


cpdef Column constant(value):
    """A column that has one value in every row; None makes an absent column."""
    cdef Column out = blank()
    out.constant = None if is_null(value) else value
    return out


cdef Column ABSENT = constant(None)


cpdef Column column(str field, values, Py_ssize_t count=-1, bint identifies=False):
    """Reads a column, which has `count` rows unless that is -1. It `identifies` if its numbers are
    ids or classes, which rounding would confuse."""
    if values is None:
        return ABSENT
    cdef Column out = blank()
    # A plain array of numbers needs no reading, and small batches would notice the call.
    cdef char format = out._take_numbers(values) if type(values) is ndarray else 0
    if not (
        format and out.width < 0
        and (not identifies or format == b"d" if out.floats else -WHOLE <= out.range[0] and out.range[1] <= WHOLE)
        and not (format == b"?" and shuns_booleans(field))
    ):
        out = out if format and out.width > 1 and out.floats and field == "y_score" else _read(field, values, identifies)
    _check_length(field, out.count, count)
    return out


cdef Column _read(str field, values, bint identifies):
    cdef Column out = blank()
    if field == "y_score":
        values = by_name(field, values)
    if field == "y_score" and type(values) is not ndarray and isinstance(values, Mapping):
        out._read_by_class(field, dict(values))
    else:
        out._take(field, read_array(field, values), identifies)
    return out


cdef int _check_length(str field, Py_ssize_t length, Py_ssize_t count) except -1:
    if count >= 0 and length != count:
        raise Refused(f"{field} has length {length:,}, and the other columns {count:,}", "unequal_lengths")
    return 0


cpdef Column column_or_constant(str field, values, Py_ssize_t count):
    if values is None or type(values) in (float, str) or is_one_value(values):
        return constant(values)
    return column(field, values, count)


cdef bint is_bare(values) noexcept:
    """Whether it is of a type that can have no index or heading."""
    cdef type kind = type(values)
    return values is None or kind is ndarray or kind is float or kind is list or kind is array_type


cdef int check_aligned(dict columns) except -1:
    for values in columns.values():
        if not is_bare(values):
            arrays.check_aligned(columns)
            break
    return 0
