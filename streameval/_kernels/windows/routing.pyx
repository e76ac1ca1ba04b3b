"""Holds a stream's rows back until they are read, and sorts them by where they are going.

Rows that are spread over fifty segments and many minutes would each visit cold memory in a dozen
accumulators. Held back, those for one segment and one slice of time arrive together: their
accumulators are looked up once, and the vector loops can take them.
"""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport uint64_t
from libc.string cimport memcpy, memset

from ..input.rows cimport new_rows
from .count cimport CountWindow
from .runs cimport COUNTED, MADE, Run
from .sets cimport GATHERED, WindowSet

cdef enum:
    # Its room follows the traffic, up to 19 MB, and 17 more for class scores.
    FEWEST_ROWS = 256
    MOST_ROWS = 131072


@cython.final
cdef class Router:
    def __init__(self, bint has_entries):
        self.has_entries, self.sets = has_entries, []

    cdef int resize(self, int room) except -1:
        """While it is empty."""
        cdef Rows memory = new_rows(0, None)
        self.room, self.memory = 0, None
        self.entry_room = 8 * room * self.has_entries
        self.rows, self.notes = <Row*>memory.allocate(room * sizeof(Row)), <double*>memory.allocate(room * sizeof(double))
        self.links, self.places = <Link*>memory.allocate(4 * room * sizeof(Link)), <int*>memory.allocate(4 * room * sizeof(int))
        self.routes = <Route*>memset(memory.allocate(room // 2 * sizeof(Route)), 0, room // 2 * sizeof(Route))
        self.used = <int*>memory.allocate(room // 4 * sizeof(int))
        memory.entries = self.entries = <Entry*>memory.allocate(self.entry_room * sizeof(Entry))
        memory.truth = <double*>memory.allocate(5 * GATHERED * sizeof(double))
        self.room, self.memory = room, memory
        return 0

    cdef int grow(self) except -1:
        """After it was full, and has delivered."""
        return self.resize(min(max(8 * self.room, FEWEST_ROWS), MOST_ROWS)) if self.room < MOST_ROWS else 0

    cdef int push(self, const Row* row, int what, double note, int64_t moment, void** sets, int count) except -1:
        """Holds a copy of a row, for which it is not full. Times that share a `moment` share every slice."""
        cdef Row* held = self.rows + self.row_count
        cdef Route* route
        cdef uint64_t at
        cdef int i
        held[0], self.notes[self.row_count] = row[0], note
        held.entries = self.entries + self.entry_count
        if row.entry_count:
            memcpy(self.entries + self.entry_count, row.entries, row.entry_count * sizeof(Entry))
            self.entry_count += row.entry_count
        self.any_backfilled |= row.backfilled
        for i in range(count):
            at = (<uint64_t>sets[i] + (<uint64_t>moment * 64 + what) * 0xd6e8feb86659fd93ULL) * 0x9e3779b97f4a7c15ULL >> 40
            while True:
                route = self.routes + (at & (self.room // 2 - 1))
                if route.set == NULL:
                    self.sets.append(<WindowSet>sets[i])
                    route[0] = Route(sets[i], moment, row.ts, what, 0, 0)
                    self.used[self.route_count] = route - self.routes
                    self.route_count += 1
                if (route.set == sets[i]) & (route.moment == moment) & (route.what == what):
                    break
                at += 1
            route.count += 1
            self.links[self.link_count + i] = Link(self.row_count, route - self.routes)
        self.link_count += count
        self.row_count += 1
        return 0

    cdef int deliver(self, list names) except -1:
        cdef Route* route
        cdef Run run
        cdef int i, made
        cdef bint is_idle = 64 * max(self.row_count, self.entry_count // 8, self.route_count * 4) < self.room
        try:
            self.sort()
            # A label looks for the cell of its prediction, so those go first.
            for made in (MADE, 0):
                for i in range(self.route_count):
                    route = self.routes + self.used[i]
                    if route.what & MADE == made:
                        run = Run(route.what, route.count, route.ts, self.places + route.end - route.count, self.rows, self.notes)
                        (<WindowSet>route.set).take(&run, self.memory, names)
        finally:
            for i in range(self.route_count):
                self.routes[self.used[i]].set = NULL
            self.row_count = self.entry_count = self.link_count = self.route_count = self.any_backfilled = 0
            self.sets = []
        return self.resize(self.room // 8) if is_idle and self.room >= 8 * FEWEST_ROWS else 0

    cdef int sort(self) except -1:
        """Lists each route's rows in `places`. Count windows take theirs now, in order of arrival,
        but for those that later ones would push out."""
        cdef WindowSet windows
        cdef CountWindow window
        cdef Route* route
        cdef const Row* row
        cdef int i, start = 0
        for windows in self.sets:
            windows.due, windows.longest, windows.newest = 0, 0, -INFINITY
            for window in windows.by_count:
                windows.longest = MOST_ROWS if self.any_backfilled else max(windows.longest, window.window_size)
        for i in range(self.route_count):
            route = self.routes + self.used[i]
            route.end, start = start, start + route.count
            (<WindowSet>route.set).due += route.count * (route.what & COUNTED != 0)
        for link in self.links[:self.link_count]:
            route, row = self.routes + link.route, self.rows + link.row
            self.places[route.end] = link.row
            route.end += 1
            if route.what & COUNTED:
                (<WindowSet>route.set).due -= 1
                if (<WindowSet>route.set).due >= (<WindowSet>route.set).longest:
                    (<WindowSet>route.set).newest = max((<WindowSet>route.set).newest, row.ts)
                    continue
                for window in (<WindowSet>route.set).by_count:
                    window.add(row)
        for windows in self.sets:
            for window in windows.by_count:
                window._newest = max(window._newest, windows.newest)
        return 0
