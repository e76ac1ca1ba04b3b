cimport cython

from ..input.columns cimport Column
from ..windows.runs cimport MAX_TAGS, Place
from ..windows.stream cimport StreamWindows


@cython.final
cdef class Tags:
    cdef StreamWindows windows
    cdef dict places   # of the segment tags
    cdef void* values[MAX_TAGS]  # by place, the `Segment` of the event being read, or NULL
    cdef list held     # keeps those that are no column's
    cdef list columns
    cdef Column rows   # or None: a column of {tag: value}

    cdef int reset(self) except -1
    cdef int read(self, tags) except -1
    cdef int use_columns(self, tags, Py_ssize_t count) except -1
    cdef int read_row(self, Py_ssize_t at) except -1
    cdef int put_segments(self, Place* place) except -1
