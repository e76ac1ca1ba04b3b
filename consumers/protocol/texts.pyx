"""Reads a MessagePack array of short texts without making an object of each."""

from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memcpy

import numpy as np

cdef enum:
    SLACK = 48  # Most texts are copied in one move of this size.


def read_texts(const uint8_t[::1] packed not None):
    """Where each starts and the last ends, their bytes, and which are nil, if any is. None unless
    it is a long array of nothing else."""
    cdef Py_ssize_t size = packed.shape[0], row, length, end = 0, count = 0, at = 1
    if size < 64 or packed[0] not in (0xdc, 0xdd):
        return None
    for _ in range(2 << (packed[0] & 1)):
        count, at = count << 8 | packed[at], at + 1
    if count > size or not (0xa0 <= packed[at] <= 0xc0 or packed[at] == 0xd9):
        return None
    cdef int64_t[::1] starts = np.empty(count + 1, np.int64)
    cdef uint8_t[::1] text = np.empty(size + SLACK, np.uint8), nulls = np.zeros(count, np.uint8)
    cdef bint any_null = False
    for row in range(count):
        starts[row] = end
        if at < size and packed[at] & 0xe0 == 0xa0:
            length, at = packed[at] & 31, at + 1
        elif at + 1 < size and packed[at] == 0xd9:
            length, at = packed[at + 1], at + 2
        elif at < size and packed[at] == 0xc0:
            length, at, nulls[row], any_null = 0, at + 1, True, True
        else:
            return None
        if length <= SLACK <= size - at:
            memcpy(&text[end], &packed[at], SLACK)
        elif length <= size - at:
            memcpy(&text[end], &packed[0] + at, length)
        else:
            return None
        at, end = at + length, end + length
    starts[count] = end
    return starts.base, memoryview(text.base[:end]), nulls.base.view(bool) if any_null else None
