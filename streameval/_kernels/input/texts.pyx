"""A column of text as Arrow holds it: UTF-8, and where each row starts in that and the last ends."""

cimport cython
from cpython.mem cimport PyMem_RawFree
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memcmp, memcpy, memset

from .rows cimport reallocate

from secrets import randbits

import numpy as np

cdef extern from *:
    """
    static inline uint64_t mixed(uint64_t a, uint64_t b) {
        unsigned __int128 product = (unsigned __int128)a * b;
        return (uint64_t)product ^ (uint64_t)(product >> 64);
    }
    """
    uint64_t mixed(uint64_t a, uint64_t b) noexcept

ctypedef fused Offset:
    int32_t
    int64_t

cdef struct Text:
    uint64_t head[2]  # its first 16 bytes, with zeros past its end
    int64_t size
    const uint8_t* at

# Random, so that chosen texts cannot crowd one stretch of slots.
cdef uint64_t[2] SALT = [randbits(64), randbits(64)]
cdef bytes MASKS = b"\xff" * 16 + b"\0" * 16


cdef inline Text text_at(const uint8_t* at, int64_t size, const uint8_t* end, const char* masks) noexcept:
    """With no branch on a short text's size, which the processor could not predict."""
    cdef Text text
    cdef uint64_t[2] mask, padded
    if end - at >= 16:
        memcpy(text.head, at, 16)
    else:
        memset(padded, 0, 16)
        memcpy(padded, at, size)
        text.head[0], text.head[1] = padded[0], padded[1]
    memcpy(mask, masks + 16 - min(size, 16), 16)
    text.head[0] &= mask[0]
    text.head[1] &= mask[1]
    text.size, text.at = size, at
    return text


@cython.final
cdef class Dictionary:
    """An open hash table. A slot holds 1 more than a text's code, and few slots are taken."""

    cdef int32_t* slots
    cdef Text* texts
    cdef size_t size, count, room

    def __dealloc__(self):
        PyMem_RawFree(self.slots)
        PyMem_RawFree(self.texts)

    cdef inline int32_t* slot_of(self, Text text) noexcept:
        cdef uint64_t word, hash = mixed(text.head[0] ^ SALT[0], text.head[1] ^ SALT[1]) + text.size
        cdef int64_t at = 16
        cdef const Text* held
        while at < text.size:
            memcpy(&word, text.at + min(at, text.size - 8), 8)
            hash = mixed(hash ^ SALT[0], word ^ SALT[1])
            at += 8
        while self.slots[hash & (self.size - 1)]:
            held = self.texts + self.slots[hash & (self.size - 1)] - 1
            if not (held.head[0] ^ text.head[0] | held.head[1] ^ text.head[1] | held.size ^ text.size):
                if text.size <= 16 or not memcmp(held.at, text.at, text.size):
                    break
            hash += 1
        return self.slots + (hash & (self.size - 1))

    cdef int grow(self) except -1:
        cdef size_t code
        self.room = 4 * self.room or 64
        self.size = self.room * (16 if self.room < 4096 else 2)
        self.texts = <Text*>reallocate(self.texts, self.room * sizeof(Text))
        self.slots = <int32_t*>memset(reallocate(self.slots, 4 * self.size), 0, 4 * self.size)
        for code in range(self.count):
            self.slot_of(self.texts[code])[0] = code + 1
        return 0

    cdef int32_t add(self, Text text) except -1:
        if self.count == self.room:
            self.grow()
        self.texts[self.count] = text
        self.count += 1
        self.slot_of(text)[0] = self.count
        return self.count


cdef inline int check(int64_t start, int64_t stop, int64_t size) except -1:
    if not 0 <= start <= stop <= size:
        raise ValueError("a text lies outside its column")
    return 0


def coded(const Offset[::1] starts, const uint8_t[::1] data, const uint8_t[::1] nulls):
    """A code for each row, and the text that each code stands for. A missing row has the code 0."""
    cdef int64_t[::1] codes = np.empty(starts.shape[0] - 1, np.int64)
    cdef Dictionary known = Dictionary()
    cdef const uint8_t* first = &data[0]
    cdef const char* masks = MASKS
    cdef bint has_nulls = nulls is not None
    cdef int64_t start, stop
    cdef Py_ssize_t row
    cdef Text text
    known.grow()
    for row in range(codes.shape[0]):
        if has_nulls and nulls[row]:
            codes[row] = 0
            continue
        start, stop = starts[row], starts[row + 1]
        check(start, stop, data.shape[0])
        text = text_at(first + start, stop - start, first + data.shape[0], masks)
        codes[row] = (known.slot_of(text)[0] or known.add(text)) - 1
    return codes.base, [text.at[:text.size].decode() for text in known.texts[:known.count]]


def listed(const Offset[::1] starts, const uint8_t[::1] data):
    cdef list texts = []
    cdef int64_t start, stop
    cdef Py_ssize_t row
    for row in range(starts.shape[0] - 1):
        start, stop = starts[row], starts[row + 1]
        check(start, stop, data.shape[0])
        texts.append((&data[0])[start:stop].decode())
    return texts
