from libc.math cimport NAN

from .columns cimport Value


cdef double latest
cdef double any_time(str field, Value value) except? -1


cdef inline double seconds(str field, Value value) except? -1:
    cdef double ts = value.number if value.item == NULL else <double><object>value.item if type(<object>value.item) is float else NAN
    return ts if -latest <= ts <= latest else any_time(field, value)
