from .columns cimport Value


cdef double latest
cdef double any_time(str field, Value value) except? -1


cdef inline double seconds(str field, Value value) except? -1:
    cdef double ts = <double><object>value.item if value.item != NULL and type(<object>value.item) is float else value.number
    return ts if -latest <= ts <= latest else any_time(field, value)
