"""Sorts the scored rows of one call by where they are going, so that each place takes its own at once.

Ten thousand rows spread over fifty segments would each visit cold memory, one at a time. Held
back, they reach each segment as columns of two hundred, which the vector loops can take. Every
recipient gets its rows in the order that they came.
"""

cimport cython
from cpython.mem cimport PyMem_RawFree
from libc.math cimport isnan
from libc.stdint cimport int64_t
from libc.string cimport memcpy

from ..input.rows cimport reallocate
from ..state.accumulator cimport FEWEST_IN_BLOCK

cdef enum:
    # 9 MB in all, of which a call touches only what it fills.
    MOST_LINKS = 65536
    MOST_ENTRIES = 262144


cdef class Recipient(RowCounter):
    pass


@cython.final
cdef class Router:
    def __cinit__(self):
        self.recipients = []
        self.held = <Held*>reallocate(NULL, MOST_LINKS * sizeof(Held))
        self.links = <Link*>reallocate(NULL, MOST_LINKS * sizeof(Link))
        self.entries = <Entry*>reallocate(NULL, MOST_ENTRIES * sizeof(Entry))

    def __dealloc__(self):
        PyMem_RawFree(self.held)
        PyMem_RawFree(self.links)
        PyMem_RawFree(self.entries)

    cdef int push(self, const Row* row, int recipients) except -1:
        """Holds a copy of the row, which is next to be addressed once or more, up to that many times."""
        if self.link_count + recipients > MOST_LINKS or self.entry_count + row.entry_count > MOST_ENTRIES:
            self.deliver()
        self.held[self.row_count].row = row[0]
        self.held[self.row_count].first_entry = self.entry_count
        if row.entry_count:
            memcpy(self.entries + self.entry_count, row.entries, row.entry_count * sizeof(Entry))
            self.entry_count += row.entry_count
        self.row_count += 1
        return 0

    cdef int address(self, Recipient recipient) except -1:
        """Marks the latest row for one more recipient."""
        self.links[self.link_count].row = self.row_count - 1
        if recipient.due:
            self.links[recipient.last].next = self.link_count
        else:
            self.recipients.append(recipient)
            recipient.first = self.link_count
        recipient.last = self.link_count
        recipient.due += 1
        self.link_count += 1
        return 0

    cdef int deliver(self) except -1:
        cdef Recipient recipient
        cdef int link
        try:
            for recipient in self.recipients:
                if recipient.due >= FEWEST_IN_BLOCK:
                    recipient.add_run(self.columns_for(recipient), 0, recipient.due)
                    continue
                link = recipient.first
                for _ in range(recipient.due):
                    recipient.add(self.row_of(link))
                    link = self.links[link].next
        finally:
            while self.recipients:
                (<Recipient>self.recipients.pop()).due = 0
            self.row_count = self.link_count = self.entry_count = 0
        return 0

    cdef Row* row_of(self, int link) noexcept:
        cdef Held* held = self.held + self.links[link].row
        held.row.entries = self.entries + held.first_entry if held.row.entry_count else NULL
        return &held.row

    cdef Rows columns_for(self, Recipient recipient):
        cdef Rows rows = Rows(recipient.due)
        cdef double* truth = rows.new_column()
        cdef double* pred = rows.new_column()
        cdef double* score = rows.new_column()
        cdef double* weight = rows.new_column()
        cdef double* ts = rows.new_column()
        cdef int64_t* serial = <int64_t*>rows.new_column()
        cdef char* backfilled = <char*>rows.new_column()
        cdef bint scored = False, weighted = False, any_backfilled = False
        cdef int at, link = recipient.first
        cdef Row* row
        for at in range(recipient.due):
            row, link = self.row_of(link), self.links[link].next
            truth[at], pred[at], score[at] = row.truth, row.pred, row.score
            weight[at], ts[at], serial[at] = row.weight, row.ts, row.serial
            backfilled[at] = row.backfilled
            any_backfilled |= row.backfilled
            scored |= not isnan(row.score)
            weighted |= row.weight != 1
            if self.entry_count:
                rows.put_entries(at, row)
        rows.truth, rows.pred, rows.ts, rows.serial = truth, pred, ts, serial
        rows.score = score if scored else NULL
        rows.weight = weight if weighted else NULL
        rows.backfilled = backfilled if any_backfilled else NULL
        return rows


# One is kept between calls, for any monitor to use. Buffers that came and went with each call
# would leave holes among the records that are allocated meanwhile.
cdef list spare = [Router()]


cdef Router borrow():
    return <Router>spare.pop() if spare else Router()


cdef int give_back(Router router) except -1:
    """Delivers its rows first."""
    router.deliver()
    if not spare:
        spare.append(router)
    return 0
