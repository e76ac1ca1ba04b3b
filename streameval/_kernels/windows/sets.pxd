cimport cython

from ..input.rows cimport Rows
from .runs cimport Run


@cython.final
cdef class WindowSet:
    cdef public list by_count, by_time

    cdef int take(self, const Run* run, Rows columns, list names) except -1
