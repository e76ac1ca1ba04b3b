"""Holds a stream's rows back until they are read, and sorts them by where they are going.

Rows that are spread over fifty segments and many minutes would each visit cold memory in a dozen
accumulators. Held back, those for one segment and one slice of time arrive together: their
accumulators are looked up once, and the vector loops can take them.
"""

cimport cython
from libc.stdint cimport uint64_t
from libc.string cimport memcpy, memset

from ..input.rows cimport new_rows
from .count cimport CountWindow
from .runs cimport COUNTED, MADE, Run

cdef enum:
    # Its room follows the traffic, up to 19 MB, and 17 more for class scores.
    FEWEST_ROWS = 256
    MOST_ROWS = 131072


cdef struct Listing:
    int next, first_kept  # among the places
    void* windows


cdef WindowSet set_at(owner, list sets, int model, int tag, int code):
    """Among the `sets` of a `StreamWindows`, which makes one that is new."""
    cdef list by_code = <list>(<list>sets[model])[tag + 1]
    return <WindowSet>by_code[code] if code < len(by_code) and by_code[code] is not None else owner.add_set(model, tag, code)


@cython.final
cdef class Router:
    def __init__(self, bint has_entries):
        self.has_entries = has_entries

    cdef int resize(self, int room) except -1:
        """While it is empty."""
        cdef Rows memory = new_rows(0, None)
        self.room, self.memory = 0, None
        self.entry_room = 8 * room * self.has_entries
        self.rows, self.notes = <Row*>memory.allocate(room * sizeof(Row)), <double*>memory.allocate(room * sizeof(double))
        self.links, self.places = <Link*>memory.allocate(4 * room * sizeof(Link)), <int*>memory.allocate(4 * room * sizeof(int))
        self.routes = <Route*>memset(memory.allocate(room // 2 * sizeof(Route)), 0, room // 2 * sizeof(Route))
        self.used = <int*>memory.allocate(room // 4 * sizeof(int))
        self.entries = <Entry*>memory.allocate(self.entry_room * sizeof(Entry))
        self.room, self.memory = room, memory
        return 0

    cdef int grow(self) except -1:
        """After it was full, and has delivered."""
        return self.resize(min(max(8 * self.room, FEWEST_ROWS), MOST_ROWS)) if self.room < MOST_ROWS else 0

    cdef int release(self) except -1:
        """Gives its room back, if it is empty."""
        return self.resize(FEWEST_ROWS) if self.room > FEWEST_ROWS and not self.link_count else 0

    cdef bint lacks_a_set(self, list sets) except -1:
        """Whether it holds the first row of a model or segment."""
        cdef int64_t key
        cdef list by_code
        while self.with_sets < self.route_count:
            key = self.routes[self.used[self.with_sets]].key
            by_code = <list>(<list>sets[(key >> 32) - 1])[key >> 24 & 255]
            if key >> 8 & 0xffff >= len(by_code) or by_code[key >> 8 & 0xffff] is None:
                return True
            self.with_sets += 1
        return False

    cdef int push(self, const Row* row, int what, double note, int64_t moment, const Place* place, int tags) except -1:
        """Holds a copy of a row, for which it is not full. Times that share a `moment` share every slice."""
        cdef Row* held = self.rows + self.row_count
        cdef Link* link = self.links + self.link_count
        cdef Route* route
        cdef int64_t key
        cdef uint64_t at, mask = self.room // 2 - 1
        cdef int tag
        held.truth, held.pred, held.score, held.weight = row.truth, row.pred, row.score, row.weight
        held.ts, held.serial, held.backfilled, self.notes[self.row_count] = row.ts, row.serial, row.backfilled, note
        held.entries, held.entry_count = self.entries + self.entry_count, row.entry_count
        if row.entry_count:
            memcpy(<Entry*>held.entries, row.entries, row.entry_count * sizeof(Entry))
            self.entry_count += row.entry_count
        self.any_backfilled |= row.backfilled
        for tag in range(-1, tags):
            if tag >= 0 and not place.segments[tag]:
                continue
            key = <int64_t>(place.model + 1) << 32 | (tag + 1) << 24 | (place.segments[tag] if tag >= 0 else 0) << 8 | what
            at = (<uint64_t>key + <uint64_t>moment * 0xd6e8feb86659fd93ULL) * 0x9e3779b97f4a7c15ULL >> 44
            while (route := self.routes + (at & mask)).key ^ key | route.moment ^ moment:
                if not route.key:
                    route[0] = Route(key, moment, row.ts, 0, self.route_count)
                    self.used[self.route_count] = at & mask
                    self.route_count += 1
                    break
                at += 1
            route.count += 1
            route.ts = max(route.ts, row.ts)
            link.row, link.route = self.row_count, route.number
            link += 1
        self.link_count = link - self.links
        self.row_count += 1
        return 0

    cdef int deliver(self, owner, list sets, list names) except -1:
        cdef list by_route = []
        cdef Route* route
        cdef Run run
        cdef int* places
        cdef int i, turn
        cdef bint is_idle = 64 * max(self.row_count, self.entry_count // 8, self.route_count * 4) < self.room
        self.row_count = 0  # First, as making a set flushes.
        try:
            for i in range(self.route_count):
                route = self.routes + self.used[i]
                by_route.append(set_at(owner, sets, (route.key >> 32) - 1, (route.key >> 24 & 255) - 1, route.key >> 8 & 0xffff))
            self.sort(by_route)
            # A label looks for the cell of its prediction, so those go first.
            for turn in range(2):
                places = self.places
                for i in range(self.route_count):
                    route = self.routes + self.used[i]
                    if (route.key & MADE == 0) == turn:
                        run = Run(route.key & 255, route.count, route.ts, places, self.rows, self.notes)
                        (<WindowSet>by_route[i]).take(&run, self.memory, names)
                    places += route.count
        finally:
            for i in range(self.route_count):
                self.routes[self.used[i]].key = 0
            self.entry_count = self.link_count = self.route_count = self.with_sets = self.any_backfilled = 0
        return self.resize(self.room // 8) if is_idle and self.room >= 8 * FEWEST_ROWS else 0

    cdef int sort(self, list by_route) except -1:
        """Lists each route's rows in `places`. Count windows take theirs now, in order of arrival, but
        for those that later ones of the same route would push out."""
        cdef Rows memory = new_rows(0, None)
        cdef Listing* listings = <Listing*>memory.allocate(self.route_count * sizeof(Listing))
        cdef Listing* listing
        cdef CountWindow window
        cdef Route* route
        cdef int i, start = 0
        cdef Py_ssize_t longest
        for i in range(self.route_count):
            route, longest = self.routes + self.used[i], 0
            for window in (<WindowSet>by_route[i]).by_count if route.key & COUNTED else []:
                longest = route.count if self.any_backfilled else max(longest, min(window.window_size, route.count))
                window._newest = window._newest if self.any_backfilled else max(window._newest, route.ts)
            listings[i] = Listing(start, start + route.count - longest, <void*>(<WindowSet>by_route[i]).by_count)
            start += route.count
        for link in self.links[:self.link_count]:
            listing = listings + link.route
            self.places[listing.next] = link.row
            listing.next += 1
            if listing.next > listing.first_kept:
                for each in <list>listing.windows:
                    (<CountWindow>each).add(self.rows + link.row)
        return 0
