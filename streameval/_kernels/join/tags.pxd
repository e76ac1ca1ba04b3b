cimport cython

from ..input.columns cimport Column
from ..windows.stream cimport Place, StreamWindows


@cython.final
cdef class Tags:
    cdef StreamWindows windows
    cdef dict places   # of the segment tags
    cdef list values   # by place, those of the event being read, or None
    cdef list columns
    cdef Column rows   # or None: a column of {tag: value}

    cdef int reset(self) except -1
    cdef int read(self, tags) except -1
    cdef int use_columns(self, tags, Py_ssize_t count) except -1
    cdef int read_row(self, Py_ssize_t at) except -1
    cdef int put_segments(self, Place* place) except -1
