from .columns cimport Value


cdef double latest
cdef double seconds(str field, Value value) except? -1
