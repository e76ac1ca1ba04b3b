"""Up to 2,048 records, in order of arrival.

What many records lack lies beside them in buffers that are made when first needed: labels, weights
and class scores. So a prediction that waits for its label takes 56 bytes.

A checkpoint takes the buffers themselves, and writes them at leisure. The next change then works
on copies, so no pointer into a chunk outlasts a change to it.
"""

cimport cython
from cpython.bytearray cimport PyByteArray_AS_STRING
from libc.math cimport NAN
from libc.string cimport memcpy

from ..input.rows cimport ENTRY_BITS

from msgspec.msgpack import encode

cdef enum:
    RECORDS, LABELS, WEIGHTS, ENTRIES

cdef Label NO_LABEL = Label(NAN, NAN, 0)
cdef double ONE = 1
# What fills each buffer until it is used.
cdef tuple BLANKS = (b"", (<char*>&NO_LABEL)[:sizeof(Label)], (<char*>&ONE)[:sizeof(double)])

MOST_RECORDS = CHUNK_RECORDS


@cython.final
cdef class Saved:
    cdef list buffers

    def __bytes__(self):
        return encode(self.buffers)


@cython.final
cdef class Chunk:
    def __init__(self, int64_t number, int stride, buffers=(b"", b"", b"", b"")):
        """The `buffers` are those that `save` gave, and have been checked."""
        cdef int offset
        self.number, self.stride = number, stride
        self.buffers = [bytearray(each) for each in buffers]
        self.count = self.room = len(buffers[RECORDS]) // stride
        self.entry_count = len(buffers[ENTRIES]) // sizeof(Entry)
        self.saved = self.count > 0
        self.point()
        for offset in range(self.count):
            self.in_state[self.at(offset).state] += 1

    cdef void point(self) noexcept:
        cdef char* starts[4]
        cdef int i
        for i in range(4):
            starts[i] = PyByteArray_AS_STRING(self.buffers[i]) if len(<bytearray>self.buffers[i]) else NULL
        self.records, self.labels = starts[RECORDS], <Label*>starts[LABELS]
        self.weights, self.entries = <double*>starts[WEIGHTS], <Entry*>starts[ENTRIES]

    def used(self):
        """The part of each buffer that is in use."""
        sizes = self.stride, sizeof(Label), sizeof(double)
        ends = [self.count * size for size in sizes] + [self.entry_count * sizeof(Entry)]
        return [memoryview(buffer)[:end] for buffer, end in zip(self.buffers, ends)]

    cdef int copy_buffers(self, int room) except -1:
        blanks = bytes(self.stride), BLANKS[LABELS], BLANKS[WEIGHTS], b""
        self.buffers = [
            bytearray().join([used, blank * (room - self.count)] if used or at == RECORDS else [])
            for at, (used, blank) in enumerate(zip(self.used(), blanks))
        ]
        self.room, self.saved = room, False
        self.point()
        return 0

    def widen(self, int stride):
        """Makes each record longer, by zeros."""
        cdef bytearray wider = bytearray(self.room * stride)
        cdef char* start = PyByteArray_AS_STRING(wider)
        cdef int offset
        for offset in range(self.count):
            memcpy(start + offset * stride, self.at(offset), self.stride)
        others = [bytearray(each) if self.saved else each for each in self.buffers[LABELS:]]
        self.buffers, self.stride, self.saved = [wider, *others], stride, False
        self.point()

    cdef Record* push(self) except NULL:
        """A new record of zeros, in a chunk that is not full."""
        if self.saved or self.count == self.room:
            self.copy_buffers(CHUNK_RECORDS)
        self.count += 1
        self.in_state[<int>GONE] += 1
        return self.at(self.count - 1)

    cdef Label* label_to_change(self, int offset) except NULL:
        self.own()
        if self.labels == NULL:
            self.buffers[LABELS] = bytearray(BLANKS[LABELS]) * self.room
            self.point()
        return self.labels + offset

    cdef int put_weight(self, int offset, double weight) except -1:
        if self.weights == NULL:
            self.buffers[WEIGHTS] = bytearray(BLANKS[WEIGHTS]) * self.room
            self.point()
        self.weights[offset] = weight
        return 0

    cdef double put_entries(self, const Entry* entries, int count) except -1:
        """Keeps the latest record's class scores. Returns their extent."""
        cdef Py_ssize_t start = self.entry_count, needed = (start + count) * sizeof(Entry), i
        cdef bytearray grown
        if needed > len(<bytearray>self.buffers[ENTRIES]):
            # Towards the size that a full chunk of such records needs.
            grown = bytearray(max(min(4 * needed, needed * self.room // self.count), needed + needed // 8))
            if start:
                memcpy(PyByteArray_AS_STRING(grown), self.entries, start * sizeof(Entry))
            self.buffers[ENTRIES] = grown
            self.point()
        for i in range(count):
            self.entries[start + i].score, self.entries[start + i].code = entries[i].score, entries[i].code
        self.entry_count += count
        return start << ENTRY_BITS | count

    def save(self, bint everything):
        """What `bytes` turns into its part of a checkpoint, or None if that is as it was."""
        if self.saved and not everything:
            return None
        cdef Saved saved = Saved.__new__(Saved)
        saved.buffers, self.saved = self.used(), True
        return saved

    def __sizeof__(self):
        return sum([len(buffer) for buffer in self.buffers])
