"""Sorts the rows of one call by where they are going, so that each place takes its own at once.

Ten thousand rows spread over fifty segments would each visit cold memory, one at a time. Held
back, they reach each segment as columns of two hundred, which the vector loops can take. Every
addressee gets its rows in the order that they came.
"""

cimport cython
from cpython.mem cimport PyMem_RawFree
from libc.math cimport isnan
from libc.stdint cimport int64_t
from libc.string cimport memcpy

from .rows cimport reallocate
from .sinks cimport FEWEST_IN_BLOCK

cdef enum:
    # With these it holds a few megabytes at most.
    MOST_LINKS = 65536
    MOST_ENTRIES = 262144


cdef class Addressee(Sink):
    pass


cdef inline void* with_room(void* block, Py_ssize_t* room, Py_ssize_t wanted, size_t size) except NULL:
    if wanted <= room[0]:
        return block
    block = reallocate(block, (2 * wanted + 8) * size)
    room[0] = 2 * wanted + 8
    return block


@cython.final
cdef class Backlog:
    def __cinit__(self):
        self.addressees = []

    def __dealloc__(self):
        self.release()

    cdef void release(self) noexcept:
        PyMem_RawFree(self.held)
        PyMem_RawFree(self.links)
        PyMem_RawFree(self.entries)
        self.held, self.links, self.entries = NULL, NULL, NULL
        self.row_room = self.link_room = self.entry_room = 0

    cdef int push(self, const Row* row) except -1:
        """Holds a copy of the row, which is to be addressed next."""
        if self.link_count >= MOST_LINKS or self.entry_count >= MOST_ENTRIES:
            self.deliver()
        self.held = <Held*>with_room(self.held, &self.row_room, self.row_count + 1, sizeof(Held))
        self.held[self.row_count].row = row[0]
        self.held[self.row_count].first_entry = self.entry_count
        if row.entry_count:
            self.entries = <Entry*>with_room(
                self.entries, &self.entry_room, self.entry_count + row.entry_count, sizeof(Entry)
            )
            memcpy(self.entries + self.entry_count, row.entries, row.entry_count * sizeof(Entry))
            self.entry_count += row.entry_count
        self.row_count += 1
        return 0

    cdef int address(self, Addressee addressee) except -1:
        """Marks the latest row for one more addressee."""
        self.links = <Link*>with_room(self.links, &self.link_room, self.link_count + 1, sizeof(Link))
        self.links[self.link_count].row = self.row_count - 1
        if addressee.due:
            self.links[addressee.last].next = self.link_count
        else:
            self.addressees.append(addressee)
            addressee.first = self.link_count
        addressee.last = self.link_count
        addressee.due += 1
        self.link_count += 1
        return 0

    cdef int deliver(self) except -1:
        cdef Addressee addressee
        cdef int link
        try:
            for addressee in self.addressees:
                if addressee.due >= FEWEST_IN_BLOCK:
                    addressee.add_run(self.columns_for(addressee), 0, addressee.due)
                    continue
                link = addressee.first
                for _ in range(addressee.due):
                    addressee.add(self.row_of(link))
                    link = self.links[link].next
        finally:
            while self.addressees:
                (<Addressee>self.addressees.pop()).due = 0
            self.row_count = self.link_count = self.entry_count = 0
        return 0

    cdef int flush(self) except -1:
        """Delivers every row, and gives back the memory of a large call."""
        if self.row_count:
            self.deliver()
        if self.link_room + self.entry_room > 4096:
            self.release()
        return 0

    cdef Row* row_of(self, int link) noexcept:
        cdef Held* held = self.held + self.links[link].row
        held.row.entries = self.entries + held.first_entry if held.row.entry_count else NULL
        return &held.row

    cdef Rows columns_for(self, Addressee addressee):
        cdef Rows rows = Rows(addressee.due)
        cdef double* truth = rows.new_column()
        cdef double* pred = rows.new_column()
        cdef double* score = rows.new_column()
        cdef double* weight = rows.new_column()
        cdef double* ts = rows.new_column()
        cdef int64_t* serial = <int64_t*>rows.new_column()
        cdef bint scored = False, weighted = False
        cdef int at, link = addressee.first
        cdef Row* row
        for at in range(addressee.due):
            row, link = self.row_of(link), self.links[link].next
            truth[at], pred[at], score[at] = row.truth, row.pred, row.score
            weight[at], ts[at], serial[at] = row.weight, row.ts, row.serial
            scored |= not isnan(row.score)
            weighted |= row.weight != 1
            if self.entry_count:
                rows.put_entries(at, row)
        rows.truth, rows.pred, rows.ts, rows.serial = truth, pred, ts, serial
        rows.score = score if scored else NULL
        rows.weight = weight if weighted else NULL
        return rows
