from cpython.long cimport PyLong_AsLongLongAndOverflow
from cpython.object cimport Py_TYPE, PyObject, PyTypeObject
from libc.math cimport fabs
from libc.stdint cimport int32_t, int64_t

from .columns cimport Value


cdef extern from *:
    """
    /* Squares of such values, times such weights, still fit a double. */
    #define LARGEST 1e100
    """
    const double LARGEST


cdef struct Known:
    PyObject* zero
    PyObject* one
    PyTypeObject* float64
    PyTypeObject* float32
    PyTypeObject* int64
    PyTypeObject* int32
    PyTypeObject* boolean


cdef Known known
cdef double any_number(str field, Value value) except? -1
cdef int refuse_weight(str field, Value value) except -1


cdef inline bint is_plain(object item, double* out) noexcept:
    """Reads a number that is in range and of a usual type, Python's or numpy's, as nearly every
    value of a single row is. numpy's scalars hold their value where a float does."""
    cdef PyObject* given = <PyObject*>item
    cdef PyTypeObject* kind = Py_TYPE(item)
    cdef const void* held = given + 1
    cdef int overflow = 0
    # No branch on which of the two a label is, as the processor could not predict it.
    cdef int is_one = (given == known.one) | (item is True)
    if type(item) is float or kind == known.float64:
        out[0] = (<const double*>held)[0]
    elif is_one | (given == known.zero) | (item is False):
        out[0] = is_one
    elif type(item) is int:
        out[0] = PyLong_AsLongLongAndOverflow(item, &overflow)
    elif kind == known.float32:
        out[0] = (<const float*>held)[0]
    elif kind == known.int64:
        out[0] = (<const int64_t*>held)[0]
    elif kind == known.int32:
        out[0] = (<const int32_t*>held)[0]
    elif kind == known.boolean:
        out[0] = (<const char*>held)[0] != 0
    else:
        return False
    return fabs(out[0]) <= LARGEST and not overflow


cdef inline double number(str field, Value value) except? -1:
    cdef double x = value.number
    if fabs(x) <= LARGEST if value.item == NULL else is_plain(<object>value.item, &x):
        return x
    return any_number(field, value)


cdef inline double weight_from(str field, Value value) except? -1:
    cdef double weight = number(field, value)
    return weight if weight >= 0 else refuse_weight(field, value)
