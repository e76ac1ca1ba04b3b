cimport cython
from libc.math cimport exp2
from libc.stdint cimport int64_t, uint8_t, uint16_t, uint32_t

from ..input.rows cimport Entry
from .ids cimport Digest

cdef enum:
    CHUNK_BITS = 11
    CHUNK_RECORDS = 2048

# These layouts are stored as they are, and monitor/records.py has them too.

cdef enum State:
    GONE
    WAITING    # a prediction without a label
    SCORED     # a prediction with one
    UNMATCHED  # a label without a prediction
    MATCHED    # a label that came first, and has one now
    STATES


cdef enum:
    OVERDUE = 1     # it has been known for `settle_after`
    PAIRED = 2      # its turn to be compared has come
    UNCOMPARED = 4  # that was under another champion
    BACKFILLED = 8
    TIMED = 16      # the delay of its label is known, or is not wanted


cdef inline double survival(int level) noexcept:
    """The chance that a prediction outlives thinning to that level."""
    return exp2(-level / 8.0)


cdef struct Record:
    Digest digest
    double arrival        # on the join's clock
    double ts
    double value          # binary: the score; regression: y_pred; multiclass: see `Chunk.put_entries`
    uint32_t previous     # the link to its id's record before it
    uint16_t model
    uint16_t decision     # the class predicted
    uint8_t state
    uint8_t flags
    uint16_t level        # of the hardest thinning that it has outlived
    uint16_t segments[2]  # one for each segment tag; the record is as long as that needs


cdef struct Label:
    double truth    # NaN without one
    double ts
    int64_t serial  # of the row, once it is scored


@cython.final
cdef class Chunk:
    cdef readonly int64_t number
    cdef readonly int count, stride
    cdef int slot, before, after  # its place in the table of chunks, and those of its neighbours
    cdef int in_state[<int>STATES]
    cdef bint saved
    cdef bint loose  # some of its records have gone since it was last looked at for packing
    cdef list buffers
    cdef int room
    cdef Py_ssize_t entry_count
    cdef char* records
    cdef Label* labels    # NULL until it has one
    cdef double* weights  # NULL while all are 1
    cdef Entry* entries

    cdef inline Record* at(self, int offset) noexcept:
        return <Record*>(self.records + offset * self.stride)

    cdef inline int own(self) except -1:
        """Comes before any change."""
        return self.copy_buffers(self.room) if self.saved else 0

    cdef void point(self) noexcept
    cdef int copy_buffers(self, int room) except -1
    cdef Record* push(self) except NULL
    cdef Label* label_to_change(self, int offset) except NULL
    cdef int put_weight(self, int offset, double weight) except -1
    cdef double put_entries(self, const Entry* entries, int count) except -1
