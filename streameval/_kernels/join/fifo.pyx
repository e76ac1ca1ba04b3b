"""Fixed-size records that leave in the order they came, each known by its serial number.

They are held in chunks of 2,048, so memory follows the number of records with no copying. A
checkpoint takes the changed chunks themselves and writes them at leisure: the next edit of such
a chunk works on a copy. So a pointer from `read` does not outlast an `edit`.
"""

cimport cython
from cpython.bytearray cimport PyByteArray_AS_STRING

from ..state.sums cimport require

import numpy as np


@cython.final
cdef class Chunk:
    def __cinit__(self, bytearray memory):
        self.memory = memory
        self.data = PyByteArray_AS_STRING(memory)


@cython.final
cdef class Fifo:
    def __cinit__(self, int stride):
        self.stride = stride
        self.chunks = []

    cdef char* edit(self, int64_t serial) except NULL:
        cdef Py_ssize_t at = (serial >> CHUNK_BITS) - (self.head >> CHUNK_BITS)
        if (<Chunk>self.chunks[at]).saved:
            self.chunks[at] = Chunk(bytearray((<Chunk>self.chunks[at]).memory))
        return <char*>self.read(serial)

    cdef char* push(self) except NULL:
        """A new record of zeros, whose serial number is the `tail` before the call."""
        if (self.tail >> CHUNK_BITS) - (self.head >> CHUNK_BITS) == len(self.chunks):
            self.chunks.append(Chunk(bytearray(CHUNK_RECORDS * self.stride)))
        cdef char* record = self.edit(self.tail)
        self.tail += 1
        return record

    cdef int pop(self) except -1:
        self.head += 1
        if not self.head & (CHUNK_RECORDS - 1):
            del self.chunks[0]
        return 0

    def save(self, bint everything):
        """Each chunk by its number: its bytes, or None if they are as they were last saved."""
        cdef Chunk chunk
        cdef dict chunks = {}
        for number, chunk in enumerate(self.chunks, self.head >> CHUNK_BITS):
            chunks[number] = chunk.memory if everything or not chunk.saved else None
            chunk.saved = True
        return chunks

    def load(self, head, tail, stride, chunk_at):
        """Fills an empty queue from `chunk_at(number)`. Shorter records are padded with zeros."""
        # Serial numbers are also held in doubles.
        require(0 <= head <= tail < 2**53 and tail - head < 2**32, "its ids are out of range")
        require(0 < stride <= self.stride, "its ids are out of range")
        cdef Chunk chunk
        for number in range(head >> CHUNK_BITS, (tail + CHUNK_RECORDS - 1) >> CHUNK_BITS):
            stored = np.frombuffer(chunk_at(number), np.uint8)
            require(len(stored) == CHUNK_RECORDS * stride, "its ids are cut short")
            chunk = Chunk(bytearray(CHUNK_RECORDS * self.stride))
            records = np.frombuffer(chunk.memory, np.uint8).reshape(-1, self.stride)
            records[:, :stride] = stored.reshape(-1, stride)
            # `push` hands out the records past the tail as they are.
            require(not records[tail - (number << CHUNK_BITS):].any(), "its ids run past their end")
            chunk.saved = stride == self.stride
            self.chunks.append(chunk)
        self.head, self.tail = head, tail

    def __sizeof__(self):
        return len(self.chunks) * CHUNK_RECORDS * self.stride
