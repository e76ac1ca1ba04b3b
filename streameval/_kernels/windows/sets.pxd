cimport cython

from ..input.rows cimport Rows
from .runs cimport Run

cdef enum:
    GATHERED = 2048


@cython.final
cdef class WindowSet:
    cdef public list by_count, by_time
    cdef Py_ssize_t due, longest  # for the router
    cdef double newest

    cdef int take(self, const Run* run, Rows columns, list names) except -1
