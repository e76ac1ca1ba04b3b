cimport cython
from libc.math cimport NAN
from libc.stdint cimport int64_t, uint32_t, uint64_t

from ..input.encoders cimport Encoder
from ..input.rows cimport Entry, Row
from ..windows.runs cimport Place
from .chunks cimport CHUNK_BITS, CHUNK_RECORDS, Chunk, Label, STATES, Record, State
from .ids cimport Digest, Index

# A chunk's slot, and in the low bits a record's offset in it. No chunk has the slot 0.
ctypedef uint32_t Link

cdef enum:
    NOWHERE = 0


cdef struct Cursor:
    int slot
    int offset


cdef enum:
    # Where each pass has got to. Going over a record again changes nothing.
    THIN, THIN_OVERDUE, DROP, OLDEST, YOUNG, TURN, CURSORS


@cython.final
cdef class Records:
    cdef list chunks  # by slot
    cdef list free_slots
    cdef int first, last
    cdef Cursor cursors[CURSORS]
    cdef Index index
    cdef readonly int tags, stride
    cdef public int64_t next_number
    cdef readonly Encoder encoder
    cdef int64_t in_state[<int>STATES]
    cdef int64_t overdue  # of the waiting
    cdef int64_t surplus  # what its ids count for, beyond their number
    cdef list loose
    cdef bint has_classes, has_entries

    cdef inline Chunk chunk_of(self, Link link):
        return <Chunk>self.chunks[link >> CHUNK_BITS]

    cdef inline const Record* at(self, Link link) noexcept:
        return (<Chunk>self.chunks[link >> CHUNK_BITS]).at(link & (CHUNK_RECORDS - 1))

    cdef inline Label label_at(self, Link link) noexcept:
        cdef Label* labels = (<Chunk>self.chunks[link >> CHUNK_BITS]).labels
        return labels[link & (CHUNK_RECORDS - 1)] if labels != NULL else Label(NAN, NAN, 0)

    cdef inline Record* to_change(self, Link link) except NULL:
        (<Chunk>self.chunks[link >> CHUNK_BITS]).own()
        return <Record*>self.at(link)

    cdef inline Label* label_to_change(self, Link link) except NULL:
        return (<Chunk>self.chunks[link >> CHUNK_BITS]).label_to_change(link & (CHUNK_RECORDS - 1))

    cdef uint64_t* slot_of(self, Digest digest) noexcept
    cdef void prefetch(self, Digest digest) noexcept
    cdef Link find(self, Digest digest) noexcept
    cdef Link find_prediction(self, Link latest, int model) noexcept
    cdef bint has_waiting(self, Link latest) noexcept
    cdef Link next(self, Cursor* cursor) noexcept
    cdef Cursor start(self) noexcept
    cdef void read(self, Link link, Row* row, Entry* entries, Place* place, bint as_sent=*) noexcept

    cdef Link add(self, Digest digest, Link latest, double arrival, const Row* row, const Place* place) except 0
    cdef int link_up(self, Link link, Link latest) except -1
    cdef int set_state(self, Link link, State state) except -1
    cdef int mark_overdue(self, Link link) except -1
    cdef int redirect(self, Link link, Link to) except -1
    cdef int remove(self, Link link) except -1
    cdef int enter(self, Chunk chunk) except -1
    cdef int leave(self, Chunk chunk) except -1
    cdef int append(self, Chunk chunk) except -1
    cdef int pack(self) except -1
    cdef int rebuild(self, list old) except -1
    cdef int drop_if_empty(self, Chunk chunk) except -1
