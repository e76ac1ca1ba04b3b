from cpython.float cimport PyFloat_AS_DOUBLE
from cpython.long cimport PyLong_AsLongAndOverflow
from libc.math cimport floor


cpdef plain(value)
cpdef plain_label(y_true)
cdef int require_comparable(str field, label, pos_val) except -1
cdef bint is_comparable(label, pos_val) except -1
cdef int require_one(str field, label) except -1
cdef double other_real(str field, item) except? -1


cdef inline bint is_number(value) noexcept:
    return (type(value) is float) | (type(value) is bool) | (type(value) is int)


cdef inline bint is_plain(value) noexcept:
    return is_number(value) | (type(value) is str) | (value is None)


cdef inline double real(str field, item) except? -1:
    """A number of any size, or NaN."""
    if type(item) is float:
        return PyFloat_AS_DOUBLE(item)
    return <bint>(item is True) if type(item) is bool else other_real(field, item)


cdef inline int require_class(str field, label) except -1:
    return 0 if is_plain(label) else require_one(field, label)


cdef inline bint is_positive(str field, label, pos_val) except -1:
    """For the usual labels it does not branch on the value, which a processor cannot predict."""
    cdef double number
    cdef int overflow
    if pos_val is True:
        if type(label) is bool:
            return label is True
        if type(label) is int:
            return PyLong_AsLongAndOverflow(label, &overflow) == 1
        if type(label) is float:
            number = PyFloat_AS_DOUBLE(label)
            if number - floor(number) == 0:
                return number == 1
    if type(label) is not type(pos_val) or type(label) is float or not is_plain(label):
        require_comparable(field, label, pos_val)
    return label == pos_val
