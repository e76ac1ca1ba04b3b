from libc.stdint cimport int64_t

from ..input.codebook cimport Codebook
from ..input.rows cimport Row


cdef class Admission:
    cdef readonly Codebook names, classes
    cdef public dict since
    cdef public set labelled
    cdef short[:, ::1] known

    cdef int code_of(self, int name, bint is_label, int64_t serial) except -2
    cdef int admit(self, int name, bint is_label, int64_t serial) except -2
    cdef int check_label(self, double name) except -1
    cdef double label(self, double name, int64_t serial) except -1
    cdef int translate(self, Row* row) except -1
