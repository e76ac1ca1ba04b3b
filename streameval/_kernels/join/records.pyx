"""The remembered ids: a record for each prediction, and for each label that came before any.

Records lie in order of arrival, in a list of chunks. An index of 11 to 21 bytes an id leads to its
latest record, and each record to the one before. Every record of an id has that id's label.
"""

cimport cython
from cpython.mem cimport PyMem_RawFree
from libc.stdint cimport uint16_t
from libc.string cimport memcpy

from ..input.numbers cimport LARGEST
from ..input.rows cimport ENTRY_BITS, size_of
from ..state.sums cimport allocated
from .chunks cimport BACKFILLED, GONE, MATCHED, OVERDUE, SCORED, UNMATCHED, WAITING, survival
from .ids cimport *

from operator import attrgetter
from secrets import randbits

from ..state.multiclass import FEW_CLASSES

cdef int few_classes = FEW_CLASSES


cdef inline int surplus_of(Records records, const Record* record) noexcept:
    """Many class scores count as more ids, since six take as much memory as one does."""
    cdef int scores = size_of(<int64_t>record.value) if records.has_entries else 0
    return scores // 6 if scores > few_classes else 0


@cython.final
cdef class Records:
    def __cinit__(self, Encoder encoder, int tags):
        self.encoder, self.loose = encoder, []
        self.has_classes = encoder.codebook is not None
        self.has_entries = encoder.has_entries
        self.chunks, self.free_slots = [None], []
        self.make_room_for(tags)
        self.index.salt = randbits(64) | 1
        allocated(index_resize(&self.index, 16))

    def __dealloc__(self):
        PyMem_RawFree(self.index.slots)

    def make_room_for(self, int tags):
        """So many segment tags, which are no fewer than before."""
        self.tags, self.stride = tags, sizeof(Record) + (tags + 1) // 4 * 8
        for chunk in self:
            if chunk.stride != self.stride:
                chunk.widen(self.stride)

    cdef uint64_t* slot_of(self, Digest digest) noexcept:
        """The id's slot in the index, or an empty one."""
        cdef uint32_t hash = index_hash(&self.index, digest)
        cdef size_t at = index_home(&self.index, hash)
        cdef const Record* record
        while self.index.slots[at]:
            if self.index.slots[at] >> 32 == hash:
                record = self.at(<Link>self.index.slots[at])
                if record.digest.a == digest.a and record.digest.b == digest.b:
                    break
            at = index_next(&self.index, at)
        return self.index.slots + at

    cdef void prefetch(self, Digest digest) noexcept:
        """Asks for what is most likely the id's record."""
        cdef uint32_t hash = index_hash(&self.index, digest)
        cdef size_t at = index_home(&self.index, hash)
        while self.index.slots[at] and self.index.slots[at] >> 32 != hash:
            at = index_next(&self.index, at)
        cdef Link link = <Link>self.index.slots[at]
        cdef Label* labels
        if link:
            __builtin_prefetch(self.at(link))
            __builtin_prefetch(&self.at(link).segments)
            labels = (<Chunk>self.chunks[link >> CHUNK_BITS]).labels
            __builtin_prefetch(labels + (link & (CHUNK_RECORDS - 1)) if labels != NULL else NULL)

    cdef Link find(self, Digest digest) noexcept:
        """The id's latest record."""
        return <Link>self.slot_of(digest)[0]

    cdef Link find_prediction(self, Link latest, int model) noexcept:
        cdef const Record* record
        while latest:
            record = self.at(latest)
            if record.model == model and record.state in (WAITING, SCORED):
                break
            latest = record.previous
        return latest

    cdef bint has_waiting(self, Link latest) noexcept:
        while latest and self.at(latest).state != WAITING:
            latest = self.at(latest).previous
        return latest != NOWHERE

    cdef Cursor start(self) noexcept:
        return Cursor(self.first, 0)

    cdef Link next(self, Cursor* cursor) noexcept:
        """Moves a cursor on to a record that has not gone, if there is one, and returns that.
        Adding 1 to its offset passes the record."""
        cdef Chunk chunk
        if not cursor.slot:
            cursor[0] = self.start()
        while cursor.slot:
            chunk = <Chunk>self.chunks[cursor.slot]
            while cursor.offset < chunk.count:
                if chunk.at(cursor.offset).state != GONE:
                    return cursor.slot << CHUNK_BITS | cursor.offset
                cursor.offset += 1
            if not chunk.after:
                break
            cursor[0] = Cursor(chunk.after, 0)
        return NOWHERE

    cdef void read(self, Link link, Row* row, Entry* entries, Place* place, bint as_sent=False) noexcept:
        """Unpacks a prediction and its label; its class scores too, unless `entries` is NULL. One
        that has outlived thinning also weighs for those that did not, unless it is read `as_sent`."""
        cdef Chunk chunk = self.chunk_of(link)
        cdef const Record* record = self.at(link)
        cdef const uint16_t* segments = &record.segments[0]
        cdef Label label = self.label_at(link)
        cdef int i
        place.model = record.model
        for i in range(self.tags):
            place.segments[i] = segments[i]
        row.ts, row.truth, row.serial = record.ts, label.truth, label.serial
        row.weight = chunk.weights[link & (CHUNK_RECORDS - 1)] if chunk.weights != NULL else 1
        if record.level and not as_sent:
            row.weight = min(row.weight / survival(record.level), LARGEST)
        row.backfilled = (record.flags & BACKFILLED) != 0
        row.pred = record.decision if self.has_classes else record.value
        row.score = record.value if self.has_classes else NAN
        row.entries, row.entry_count = entries, 0
        if self.has_entries:
            row.entry_count = size_of(<int64_t>record.value)
            row.score = 0 if row.entry_count else NAN
            for i in range(row.entry_count if entries != NULL else 0):
                entries[i] = chunk.entries[(<int64_t>record.value >> ENTRY_BITS) + i]

    cdef Link add(self, Digest digest, Link latest, double arrival, const Row* row, const Place* place) except 0:
        """A new record, which is next to be given its state. `row` is NULL for a label alone."""
        if not self.last or (<Chunk>self.chunks[self.last]).count == CHUNK_RECORDS:
            self.append(Chunk(self.next_number, self.stride))
        cdef Chunk chunk = <Chunk>self.chunks[self.last]
        cdef Record* record = chunk.push()
        cdef uint16_t* segments = record.segments
        cdef Link link = self.last << CHUNK_BITS | chunk.count - 1
        cdef int i
        record.digest, record.arrival = digest, arrival
        self.link_up(link, latest)
        if row == NULL:
            return link
        record.ts, record.model, record.flags = row.ts, place.model, BACKFILLED * row.backfilled
        for i in range(self.tags):
            segments[i] = place.segments[i]
        record.value = row.score if self.has_classes else row.pred
        if self.has_classes:
            record.decision = <uint16_t>row.pred
        if self.has_entries:
            record.value = chunk.put_entries(row.entries, row.entry_count)
            self.surplus += surplus_of(self, record)
        if row.weight != 1:
            chunk.put_weight(chunk.count - 1, row.weight)
        return link

    cdef int link_up(self, Link link, Link latest) except -1:
        """Makes a record the latest of its id."""
        cdef Record* record = <Record*>self.at(link)
        cdef uint64_t* slot
        record.previous = latest
        if not latest:
            return allocated(index_insert(&self.index, record.digest, link))
        slot = self.slot_of(record.digest)
        slot[0] = slot[0] >> 32 << 32 | link
        return 0

    cdef int set_state(self, Link link, State state) except -1:
        cdef Record* record = self.to_change(link)
        cdef Chunk chunk = self.chunk_of(link)
        chunk.in_state[record.state] -= 1
        chunk.in_state[<int>state] += 1
        self.in_state[record.state] -= 1
        self.in_state[<int>state] += 1
        if record.flags & OVERDUE:
            self.overdue += <int>(state == WAITING) - <int>(record.state == WAITING)
        record.state = state
        return 0

    cdef int mark_overdue(self, Link link) except -1:
        self.to_change(link).flags |= OVERDUE
        self.overdue += self.at(link).state == WAITING
        return 0

    cdef int redirect(self, Link link, Link to) except -1:
        """Has whatever leads to a record lead to another, or with none, end before it."""
        cdef uint64_t* slot = self.slot_of(self.at(link).digest)
        cdef Link later = <Link>slot[0]
        if later != link:
            while self.at(later).previous != link:
                later = self.at(later).previous
            self.to_change(later).previous = to
        elif to:
            slot[0] = slot[0] >> 32 << 32 | to
        else:
            allocated(index_remove(&self.index, slot))
        return 0

    cdef int remove(self, Link link) except -1:
        """Its id goes with the last of its records."""
        cdef Chunk chunk = self.chunk_of(link)
        self.redirect(link, self.at(link).previous)
        self.set_state(link, GONE)
        self.surplus -= surplus_of(self, self.at(link))
        self.to_change(link).flags = 0  # They depend on how often time was moved on.
        if not chunk.loose:
            chunk.loose = True
            self.loose.append(chunk)
        return self.drop_if_empty(chunk)

    cdef int pack(self) except -1:
        """Gives back the memory of chunks that have lost a quarter of their records."""
        cdef Chunk chunk, before
        cdef int kept
        for chunk in sorted(self.loose, key=attrgetter("number")):
            chunk.loose, kept = False, chunk.count - chunk.in_state[<int>GONE]
            if chunk.slot and chunk.after and 4 * kept <= 3 * chunk.count:
                before = self.chunks[chunk.before]
                joins = before is not None and kept + before.count - before.in_state[<int>GONE] <= CHUNK_RECORDS // 2
                self.rebuild([before, chunk] if joins else [chunk])
        self.loose = []
        return 0

    cdef int rebuild(self, list old) except -1:
        """Moves the records of neighbouring chunks into a new one in their place."""
        cdef Chunk chunk = old[0], new = Chunk(chunk.number, self.stride)
        cdef Record* record
        cdef int offset, i
        new.copy_buffers(sum([(<Chunk>each).count - (<Chunk>each).in_state[<int>GONE] for each in old]))
        self.enter(new)
        new.before, new.after = chunk.before, (<Chunk>old[len(old) - 1]).after
        for chunk in old:
            for i in range(CURSORS):
                if self.cursors[i].slot == chunk.slot:
                    passed = [chunk.at(offset).state != GONE for offset in range(self.cursors[i].offset)]
                    self.cursors[i] = Cursor(new.slot, new.count + sum(passed))
            for offset in range(chunk.count):
                if offset + 8 < chunk.count:
                    index_prefetch(&self.index, chunk.at(offset + 8).digest)
                if chunk.at(offset).state == GONE:
                    continue
                record = <Record*>memcpy(new.push(), chunk.at(offset), self.stride)
                new.in_state[<int>GONE] -= 1
                new.in_state[record.state] += 1
                if chunk.labels != NULL:
                    new.label_to_change(new.count - 1)[0] = chunk.labels[offset]
                if chunk.weights != NULL:
                    new.put_weight(new.count - 1, chunk.weights[offset])
                if self.has_entries:
                    i = size_of(<int64_t>record.value)
                    record.value = new.put_entries(chunk.entries + (<int64_t>record.value >> ENTRY_BITS), i)
                self.redirect(chunk.slot << CHUNK_BITS | offset, new.slot << CHUNK_BITS | new.count - 1)
        (<Chunk>self.chunks[new.after]).before = new.slot
        if new.before:
            (<Chunk>self.chunks[new.before]).after = new.slot
        else:
            self.first = new.slot
        for chunk in old:
            self.leave(chunk)
        return 0

    cdef int enter(self, Chunk chunk) except -1:
        if self.free_slots:
            chunk.slot = self.free_slots.pop()
            self.chunks[chunk.slot] = chunk
        else:
            chunk.slot = len(self.chunks)
            self.chunks.append(chunk)
        return 0

    cdef int leave(self, Chunk chunk) except -1:
        self.chunks[chunk.slot] = None
        self.free_slots.append(chunk.slot)
        chunk.slot = 0
        if chunk.loose:
            self.loose.remove(chunk)
        return 0

    cdef int append(self, Chunk chunk) except -1:
        self.enter(chunk)
        if self.last:
            (<Chunk>self.chunks[self.last]).after = chunk.slot
        chunk.before, self.last, self.first = self.last, chunk.slot, self.first or chunk.slot
        self.next_number = max(self.next_number, chunk.number + 1)
        return self.drop_if_empty(<Chunk>self.chunks[chunk.before]) if chunk.before else 0

    cdef int drop_if_empty(self, Chunk chunk) except -1:
        """The last chunk stays, to be filled."""
        cdef int i
        if chunk.in_state[<int>GONE] < chunk.count or not chunk.after:
            return 0
        (<Chunk>self.chunks[chunk.after]).before = chunk.before
        if chunk.before:
            (<Chunk>self.chunks[chunk.before]).after = chunk.after
        else:
            self.first = chunk.after
        for i in range(CURSORS):
            if self.cursors[i].slot == chunk.slot:
                self.cursors[i] = Cursor(chunk.after, 0)
        return self.leave(chunk)

    def load(self, Chunk chunk):
        """Takes the next stored chunk. Links are not read from it, but made again."""
        cdef int offset
        self.append(chunk)
        for offset in range(chunk.count):
            if offset + 8 < chunk.count:
                index_prefetch(&self.index, chunk.at(offset + 8).digest)
            if chunk.at(offset).state != GONE:
                self.link_up(chunk.slot << CHUNK_BITS | offset, self.find(chunk.at(offset).digest))
                self.in_state[chunk.at(offset).state] += 1
                self.surplus += surplus_of(self, chunk.at(offset))
                self.overdue += chunk.at(offset).state == WAITING and (chunk.at(offset).flags & OVERDUE) != 0

    def census(self):
        """About how many ids are scored, labels alone, waiting and overdue. It counts records, and
        takes every kind of id to have as many, and as large a surplus."""
        counts = [
            self.in_state[<int>SCORED] + self.in_state[<int>MATCHED] * (not self.in_state[<int>WAITING]),
            self.in_state[<int>UNMATCHED], self.in_state[<int>WAITING] - self.overdue, self.overdue,
        ]
        per_record = (self.index.count + self.surplus - counts[1]) / <double>max(sum(counts) - counts[1], 1)
        return counts[0] * per_record, counts[1], counts[2] * per_record, counts[3] * per_record

    @property
    def thinned_to(self):
        """Where each of the two passes that thin has got to, as a chunk's number and an offset."""
        return tuple([
            ((<Chunk>self.chunks[self.cursors[i].slot]).number, self.cursors[i].offset) if self.cursors[i].slot else None
            for i in (THIN, THIN_OVERDUE)
        ])

    def thin_from(self, bint only_overdue, place):
        """Sets one of those, with None to the oldest record."""
        cdef Chunk chunk
        cdef Cursor* cursor = &self.cursors[THIN_OVERDUE if only_overdue else THIN]
        cursor[0] = Cursor(0, 0)
        for chunk in self if place else ():
            if chunk.number == place[0]:
                cursor[0] = Cursor(chunk.slot, max(min(place[1], chunk.count), 0))

    def __iter__(self):
        """The chunks, in order."""
        cdef int slot = self.first
        cdef list chunks = []
        while slot:
            chunks.append(self.chunks[slot])
            slot = (<Chunk>self.chunks[slot]).after
        return iter(chunks)

    def __len__(self):
        """The number of ids."""
        return self.index.count

    def __sizeof__(self):
        return sum([chunk.__sizeof__() for chunk in self]) + self.index.size * sizeof(uint64_t)
