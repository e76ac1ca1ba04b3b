from cpython.float cimport PyFloat_AS_DOUBLE
from libc.math cimport fabs

from .columns cimport Value


cdef extern from *:
    """
    /* Squares of such values, times such weights, still fit a double. */
    #define LARGEST 1e100
    """
    const double LARGEST


cdef double any_number(str field, Value value) except? -1
cdef double weight_from(str field, Value value) except? -1


cdef inline double number(str field, Value value) except? -1:
    cdef double x = value.number
    if value.item != NULL and type(<object>value.item) is float:
        x = PyFloat_AS_DOUBLE(<object>value.item)
    return x if fabs(x) <= LARGEST else any_number(field, value)
