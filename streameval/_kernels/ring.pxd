from libc.stdint cimport int64_t

from .rows cimport Row
from .sinks cimport Kernel, Sink


cdef class Ring(Sink):
    cdef readonly Py_ssize_t window_size
    cdef readonly Kernel _pattern
    cdef Row* rows
    cdef Py_ssize_t count, room, oldest
    cdef Kernel live
    cdef Py_ssize_t unread

    cdef Row* row_at(self, Py_ssize_t age) noexcept
    cpdef Kernel _view(self, bint ranked=*)
