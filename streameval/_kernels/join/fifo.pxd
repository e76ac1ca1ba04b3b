from libc.stdint cimport int64_t, uint32_t

cdef enum:
    CHUNK_BITS = 11
    CHUNK_RECORDS = 2048


cdef class Chunk:
    cdef bytearray memory
    cdef char* data
    cdef bint saved


cdef class Fifo:
    cdef readonly int64_t head, tail
    cdef readonly int stride
    cdef list chunks

    cdef inline const char* read(self, int64_t serial) noexcept:
        return (<Chunk>self.chunks[(serial >> CHUNK_BITS) - (self.head >> CHUNK_BITS)]).data + (
            serial & (CHUNK_RECORDS - 1)
        ) * self.stride

    cdef inline int64_t serial_of(self, uint32_t link) noexcept:
        """A link is the low 32 bits of a serial number, which name one record among those held."""
        return self.head + <uint32_t>(link - <uint32_t>self.head)

    cdef char* edit(self, int64_t serial) except NULL
    cdef char* push(self) except NULL
    cdef int pop(self) except -1
