"""Passes over a list of Python's values, which would cost more in Python than counting them does."""

from cpython.object cimport Py_TYPE, PyTypeObject
from libc.stdint cimport int64_t

import numpy as np


def kinds_of(list items):
    cdef PyTypeObject* last = NULL
    cdef set kinds = set()
    for item in items:
        if Py_TYPE(item) != last:
            last = Py_TYPE(item)
            kinds.add(type(item))
    return kinds


def numbers_of(list items, type kind):
    """The array of a list whose items are all floats, all integers or all booleans. OverflowError if
    an integer has over 64 bits."""
    cdef Py_ssize_t at, count = len(items)
    cdef bytearray memory = bytearray(count * (1 if kind is bool else 8))
    cdef char* out = memory
    for at, item in enumerate(items[:count]):
        if kind is float:
            (<double*>out)[at] = item
        elif kind is int:
            (<int64_t*>out)[at] = item
        else:
            out[at] = item is True
    return np.frombuffer(memory, kind)
