"""Brings predictions and labels together by id, in either order, and tells the windows.

An id's first arrival starts its timeout. A prediction waits until its id has a label, and is then
scored; a changed label rewrites the rows that were. Waiting is measured on a clock that stops
while the service is down: `now` less `downtime`.
"""

cimport cython
from libc.math cimport INFINITY, NAN, fmax, isnan

from ..input.codebook cimport MAX_CLASSES
from ..input.rows cimport Entry
from .chunks cimport MATCHED, OVERDUE, SCORED, UNMATCHED, WAITING, Label, Record
from .records cimport OLDEST, YOUNG

from ..input.errors import Refused, shown


@cython.final
cdef class IdBudget:
    """A limit on remembered ids that several monitors can share, as their `max_ids`."""

    def __init__(self, max_ids):
        if type(max_ids) is not int or not 1 <= max_ids <= 10**9:
            raise ValueError(f"max_ids is {shown(max_ids)}: expected a count from 1 to 1,000,000,000")
        self.max_ids = max_ids
        self.joins = []

    cdef int make_room(self, Join asking) except -1:
        cdef Join join, oldest
        cdef Link link
        cdef double arrival, earliest = 0
        if self.used < self.max_ids:
            return 0
        # Ids that have timed out go first, whether or not their stream has been read lately.
        for join in self.joins:
            if join.now < asking.now:
                join.advance(asking.now)
        while self.used >= self.max_ids:
            oldest = None
            for join in self.joins:
                link = join.records.next(&join.records.cursors[OLDEST])
                if link:
                    arrival = join.records.at(link).arrival + join.downtime
                    if oldest is None or arrival < earliest or (arrival == earliest and join.stream < oldest.stream):
                        oldest, earliest = join, arrival
            oldest.release_oldest(early=True)
            if oldest is not asking:
                oldest.windows.flush()
        return 0


cdef bint same_prediction(const Row* a, const Row* b) noexcept:
    """Time and tags are left out, as a sender that retries may stamp them anew."""
    cdef int i, j
    if a.pred != b.pred or a.weight != b.weight or a.entry_count != b.entry_count:
        return False
    for i in range(a.entry_count):
        j = i  # two rows nearly always list their classes in one order
        while b.entries[j].code != a.entries[i].code:
            j = (j + 1) % b.entry_count
            if j == i:
                return False
        if b.entries[j].score != a.entries[i].score:
            return False
    return a.score == b.score or (isnan(a.score) and isnan(b.score))


@cython.final
cdef class Join:
    """With a `default_truth`, every prediction is scored when its id goes, and not before."""

    def __init__(self, str stream, StreamWindows windows, Records records):
        self.stream, self.windows, self.records = stream, windows, records
        self.label_timeout = self.settle_after = INFINITY
        self.default_truth = NAN
        self.now = self.resumed = -INFINITY

    def use_budget(self, IdBudget budget):
        """Counts its ids against this one from now on, or against none."""
        if self.budget is not None:
            self.budget.used -= len(self.records)
            if self in self.budget.joins:
                self.budget.joins.remove(self)
        self.budget = budget
        if budget is not None and len(self.records):
            budget.used += len(self.records)
            budget.joins.append(self)

    cpdef advance(self, double now):
        """Moves time on to `now`, never back."""
        cdef Records records = self.records
        self.now = max(self.now, now)
        cdef Link oldest = records.next(&records.cursors[OLDEST])
        while oldest and self.clock() - records.at(oldest).arrival >= self.label_timeout:
            self.release_oldest(early=False)
            oldest = records.next(&records.cursors[OLDEST])
        self.settle(INFINITY)
        self.slide()

    cpdef slide(self):
        """Brings the windows up to its time."""
        cdef bint catching_up = self.now - self.resumed < self.settle_after
        self.windows.advance(self.now, INFINITY if catching_up else 2 * self.settle_after)

    def resume(self, double now):
        """Takes the time since it last ran off every wait."""
        if now > self.now > -INFINITY:
            self.downtime += now - self.now
            self.resumed = now
        self.advance(now)

    cdef int settle(self, double before) except -1:
        """Marks the records that were overdue by now and `before` that time, and compares the
        predictions that no longer wait for a label in time."""
        cdef Records records = self.records
        cdef Link link = records.next(&records.cursors[YOUNG])
        cdef const Record* record
        while link:
            record = records.at(link)
            if not record.flags & OVERDUE:
                if self.clock() - record.arrival < self.settle_after or record.arrival + self.settle_after >= before:
                    break
                if record.state == WAITING:
                    self.windows.hold(record.ts, -1)
                self.counters.orphan_labels += record.state == UNMATCHED
                records.to_change(link).flags |= OVERDUE
            records.cursors[YOUNG].offset += 1
            link = records.next(&records.cursors[YOUNG])
        return 0 if self.pairing is None else self.pairing.take_turns(records)

    cdef bint repeats(self, Link latest, const Row* row, int model) except -1:
        """Whether the model has made this prediction for the id already. If it made a different
        one, the event is refused."""
        cdef Link link = self.records.find_prediction(latest, model)
        cdef Entry[MAX_CLASSES] entries
        cdef Row earlier
        cdef Place place
        if not link:
            return False
        self.records.read(link, &earlier, entries, &place)
        if not same_prediction(row, &earlier):
            raise Refused("this model has made a different prediction for the id", "id_conflict")
        return True

    cdef int take(self, Digest digest, Link latest, Row* row, const Place* place, double sent) except -1:
        """Counts a checked event of the id whose `latest` record that is, and returns its outcome.
        It has a label unless its truth is NaN, and a new prediction unless `place` is NULL."""
        cdef Records records = self.records
        cdef int outcome = DUPLICATE
        cdef Label label = Label(NAN, NAN, 0)
        if latest:
            if not isnan(row.truth):
                outcome = self.label(latest, row.truth, sent)
            if place == NULL:
                return outcome
            label = records.label_at(latest)
            if records.at(latest).state == UNMATCHED:
                records.set_state(latest, MATCHED)
        else:
            if self.budget is not None:
                self.budget.make_room(self)
                if not len(records) and self not in self.budget.joins:
                    self.budget.joins.append(self)
                self.budget.used += 1
            if not isnan(row.truth):
                label = Label(row.truth, sent, 0)
                self.counters.labels += 1

        cdef Link link = records.add(digest, latest, self.clock(), NULL if place == NULL else row, place)
        if place == NULL:
            records.set_state(link, UNMATCHED)
        elif isnan(label.truth) or not isnan(self.default_truth):
            records.set_state(link, WAITING)
            self.counters.pending += 1
            self.windows.predicted(row, place)
            self.windows.hold(row.ts, 1)
        else:
            records.set_state(link, SCORED)
            row.truth = label.truth
            self.windows.scored(row, place, waited=False)
            label.serial = row.serial
        if not isnan(label.truth):
            records.label_to_change(link)[0] = label
        return outcome & ~DUPLICATE | RECORDED | (0 if place == NULL else PREDICTED)

    cdef int label(self, Link latest, double truth, double ts) except -1:
        """Gives an id a label, unless it has one with a later time. `ts` is as it was sent, even if
        that is ahead, or a label that came again would undo its correction."""
        cdef Records records = self.records
        cdef Label earlier = records.label_at(latest)
        cdef bint first = isnan(earlier.truth), changes = truth != earlier.truth, late = False
        cdef Entry[MAX_CLASSES] entries
        cdef Row row
        cdef Place place
        cdef Link link = latest
        cdef Label* label
        if ts < earlier.ts:
            self.counters.superseded += changes
            return SUPERSEDED if changes else DUPLICATE
        self.counters.labels += first
        self.counters.corrected += changes and not first
        # A label that comes again stands against any between its two times.
        ts = ts if changes else fmax(ts, earlier.ts)
        while link:
            if changes and records.at(link).state == SCORED:
                records.read(link, &row, entries, &place)
                self.windows.corrected(&row, &place, truth)
            label = records.label_to_change(link)
            label.truth, label.ts = truth, ts
            if records.at(link).state == WAITING and isnan(self.default_truth):
                late |= records.at(link).flags & OVERDUE
                self.stop_waiting(link, truth)
            link = records.at(link).previous
        self.counters.late_labels += late
        if changes and self.pairing is not None and isnan(self.default_truth):
            self.pairing.relabel(records, latest, earlier.truth, truth)
        return DUPLICATE if not changes else 0 if first else CORRECTED

    cdef int stop_waiting(self, Link link, double truth) except -1:
        """Scores a waiting prediction, or gives it up if `truth` is NaN."""
        cdef Entry[MAX_CLASSES] entries
        cdef Row row
        cdef Place place
        self.records.read(link, &row, entries, &place)
        self.counters.pending -= 1
        if not self.records.at(link).flags & OVERDUE:
            self.windows.hold(row.ts, -1)
        if isnan(truth):
            return self.windows.expired(&row, &place)
        row.truth = truth
        self.windows.scored(&row, &place, waited=True)
        self.records.set_state(link, SCORED)
        self.records.label_to_change(link).serial = row.serial
        return 0

    cdef int release_oldest(self, bint early) except -1:
        """Lets the oldest id go: `early` for want of room, or else at its timeout."""
        cdef Records records = self.records
        cdef Link oldest = records.next(&records.cursors[OLDEST])
        if self.pairing is not None:
            # What settled first is compared first, however far one call moves the time.
            self.settle(records.at(oldest).arrival + self.label_timeout)
        cdef Record first = records.at(oldest)[0]
        cdef Link latest = records.find(first.digest), link = latest
        cdef double label = records.label_at(latest).truth
        cdef double truth = self.default_truth if isnan(label) else label
        cdef bint scored = not isnan(label) and first.state != UNMATCHED and isnan(self.default_truth)
        cdef int64_t waiting = 0
        while link:
            if records.at(link).state == WAITING:
                self.stop_waiting(link, truth)
                waiting += 1
            link = records.at(link).previous
        if self.pairing is not None:
            self.pairing.release(records, latest, truth)
        while latest:
            link, latest = latest, records.at(latest).previous
            records.remove(link)
        if self.budget is not None:
            self.budget.used -= 1

        if isnan(label) and not isnan(truth):
            self.counters.defaulted += waiting
        if early:
            self.counters.forgotten += scored
            self.counters.evicted += not scored
            self.counters.evicted_unsettled += not (scored or first.flags & OVERDUE)
        elif first.state == UNMATCHED:
            self.counters.unmatched_labels += 1
            self.counters.orphan_labels += not first.flags & OVERDUE
        elif isnan(truth):
            self.counters.expired += waiting
        return 0
