cimport cython
from cpython.object cimport Py_TYPE
from cpython.ref cimport PyObject
from cpython.tuple cimport PyTuple_GET_ITEM
from libc.math cimport NAN
from libc.stdint cimport int64_t
from libc.string cimport strcmp


cdef struct Value:
    # One field of one row, small enough to pass in registers: an object, or a number for which none
    # was made. A row of a matrix or of text is its `Column`, with the row as the number.
    PyObject* item  # borrowed; NULL for a number
    double number


cdef inline bint is_null(object item) noexcept:
    """As in arrays.py. Most types are told from pandas' two by one letter."""
    cdef const char* name = Py_TYPE(item).tp_name
    return item is None or name[0] == b"N" and (not strcmp(name, b"NAType") or not strcmp(name, b"NaTType"))


cdef inline Value value_of(object item) noexcept:
    if is_null(item):
        return Value(<PyObject*>None, NAN)
    return Value(<PyObject*>item, NAN)


cdef inline bint is_absent(Value value) noexcept:
    return value.item == <PyObject*>None


cdef object object_of(Value value)


@cython.final
cdef class Column:
    cdef readonly Py_ssize_t count   # -1 for one value that stands for every row
    cdef const double* numbers       # or NULL
    cdef const unsigned char* nulls  # beside the numbers; NULL if none is missing
    cdef const int64_t* codes        # each row's place among the items, or NULL if that is its own
    cdef const char* text            # or NULL; the codes are then where each row starts in it
    cdef Py_ssize_t width            # -1 unless the numbers are a matrix
    cdef bint floats                 # the array was of floats, not of integers or booleans
    cdef double[2] range             # bounds on its numbers, if they are whole and its own copy; else NaN
    cdef void* memory                # its own, for the numbers or the codes
    cdef object array, mask
    cdef tuple items
    cdef tuple names
    cdef object constant
    cdef object places               # of its rows in the caller's column; None if it has them all

    cdef inline Value at(self, Py_ssize_t row) noexcept:
        if self.nulls != NULL and self.nulls[row]:
            return Value(<PyObject*>None, NAN)
        if self.numbers != NULL and self.width < 0:
            return Value(NULL, self.numbers[row])
        if self.numbers != NULL or self.text != NULL:
            return Value(<PyObject*>self, row)
        if self.count < 0:
            return Value(<PyObject*>self.constant, NAN)
        return Value(PyTuple_GET_ITEM(self.items, row if self.codes == NULL else self.codes[row]), NAN)

    cdef Column only(self, places)
    cdef object refusal(self, refused, Py_ssize_t row)
    cdef char _take_numbers(self, values) except -1
    cdef int _take_codes(self, str field, codes, int64_t most) except -1
    cdef int _take(self, str field, array, bint identifies) except -1
    cdef int _take_nulls(self, nulls) except -1
    cdef int _read_by_class(self, str field, dict columns) except -1


cdef inline bint is_in_column(Value value) noexcept:
    return value.item != NULL and type(<object>value.item) is Column


cdef inline const char* text_of(Value value, Py_ssize_t* size) noexcept:
    """Of an id that `is_in_column`."""
    cdef const int64_t* start = (<Column>value.item).codes + <Py_ssize_t>value.number
    size[0] = start[1] - start[0]
    return (<Column>value.item).text + start[0]


cpdef Column constant(value)
cpdef Column column(str field, values, Py_ssize_t count=*, bint identifies=*)
cpdef Column column_or_constant(str field, values, Py_ssize_t count)
cdef bint is_bare(values) noexcept
cdef int check_aligned(dict columns) except -1
