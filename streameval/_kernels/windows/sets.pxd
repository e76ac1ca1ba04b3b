cimport cython

from ..input.rows cimport Rows
from .runs cimport Run

cdef enum:
    GATHERED = 2048
    COLUMNS = 6


@cython.final
cdef class WindowSet:
    cdef public list by_count, by_time

    cdef int take(self, const Run* run, Rows columns, list names) except -1
