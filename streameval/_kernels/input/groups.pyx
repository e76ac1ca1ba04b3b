"""Sorts rows by their group, by counting."""

cimport cython
from libc.stdint cimport int64_t

import numpy as np


@cython.boundscheck(True)
def sort_by_code(const int64_t[::1] codes):
    """Where each row goes, in its order among those of its code; and for each code that is in use,
    one of its rows and where they all end."""
    sizes = np.bincount(codes)
    ends = sizes.cumsum()
    cdef int64_t[::1] next_place = ends - sizes, members = np.empty_like(sizes)
    cdef int64_t[::1] places = np.empty(codes.shape[0], np.int64)
    cdef Py_ssize_t row
    cdef int64_t code
    for row in range(codes.shape[0]):
        code = codes[row]
        places[row], members[code] = next_place[code], row
        next_place[code] += 1
    return places.base, members.base[sizes > 0], ends[sizes > 0]
