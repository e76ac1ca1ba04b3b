"""Brings predictions and labels together by id, in either order, and tells the windows.

An id's first arrival starts its timeout. A prediction waits until its id has a label, and is then
scored; a changed label rewrites the rows that were. Waiting is measured on a clock that stops
while the service is down: `now` less `downtime`.
"""

cimport cython
from libc.math cimport INFINITY, NAN, floor, fmax, isnan

from ..input.codebook cimport MAX_CLASSES
from ..input.rows cimport Entry, is_ignored
from ..windows.runs cimport COUNTED, EXPIRED, LABELLED, MADE, WAITED, WAITS
from .chunks cimport MATCHED, OVERDUE, SCORED, TIMED, UNMATCHED, WAITING, Label, Record, survival
from .records cimport OLDEST, YOUNG

from ..input.errors import Refused


cdef enum:
    REVIEW_SECONDS = 60
    # Pauses that are closer than this count as one, for the events that they held up.
    CATCHING_UP = 3600
    # After so long, backfills are how a stream's predictions come.
    HABIT = 20 * 3600


cdef class Budget:
    """A limit on the ids of several joins. A subclass has `make_room(now)`."""

    def __cinit__(self):
        self.joins = []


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
    """With a `default_truth`, every prediction is scored when its id goes, and not before.

    `on_review(clock)` is called at the first whole minute after any event, and returns when to call
    it again in any case. So what it decides does not depend on how often time is moved on.
    """

    def __init__(self, str stream, StreamWindows windows, Records records):
        self.stream, self.windows, self.records, self.delays = stream, windows, records, Delays()
        self.label_timeout = self.settle_after = INFINITY
        self.default_truth = NAN
        self.times = Times(-INFINITY, 0, -INFINITY, 0, INFINITY, -INFINITY, -INFINITY, -INFINITY, 0, INFINITY)

    @property
    def now(self):
        return self.times.now

    @property
    def waited(self):
        """The time on its clock."""
        return self.clock()

    def use_budget(self, Budget budget):
        """Counts its ids against this one from now on, or against none."""
        if self.budget is not None:
            self.budget.used -= self.charged
            if self in self.budget.joins:
                self.budget.joins.remove(self)
        self.budget, self.charged = budget, 0
        self.charge()
        if self.charged:
            budget.joins.append(self)

    def expect_review(self):
        self.times.review = min(self.times.review, (floor(self.clock() / REVIEW_SECONDS) + 1) * REVIEW_SECONDS)

    cpdef advance(self, double now):
        """Moves time on to `now`, never back."""
        while self.times.review <= now - self.times.downtime:
            self.move_to(self.times.review + self.times.downtime)
            self.times.review = INFINITY if self.on_review is None else self.on_review(self.times.review)
        self.move_to(now)

    cdef int move_to(self, double now) except -1:
        cdef Records records = self.records
        self.times.now = max(self.times.now, now)
        cdef Link oldest = records.next(&records.cursors[OLDEST])
        while oldest and self.clock() - records.at(oldest).arrival >= self.label_timeout:
            self.time_out(oldest)
            oldest = records.next(&records.cursors[OLDEST])
        self.settle(INFINITY)
        self.slide()
        return 0

    cpdef slide(self):
        """Brings the windows up to its time. Where predictions come in late batches, no time after
        the newest settles until the next batch is well overdue."""
        cdef Times* times = &self.times
        cdef double patience = INFINITY if times.now - times.resumed < self.settle_after else 2 * self.settle_after
        cdef double complete = max(times.now - 2 * times.lateness, times.newest) if times.lateness else INFINITY
        self.windows.advance(times.now, patience + 2 * times.lateness, complete)

    cdef void note_prediction(self, const Row* row) noexcept:
        cdef Times* times = &self.times
        self.counters.predictions += 1
        self.counters.backfilled += row.backfilled
        times.last_prediction = times.now
        if not row.backfilled:
            times.late_since = INFINITY
        if row.ts > times.newest:
            times.lateness = max(times.lateness - (row.ts - times.newest) / 8, (times.now - row.ts) * row.backfilled)
            times.newest = row.ts
            if row.backfilled:
                times.late_since = min(times.late_since, times.now)

    def resume(self, double now):
        """Takes the time since it last ran off every wait."""
        cdef Times* times = &self.times
        if now > times.now > -INFINITY:
            times.paused = now - times.now + times.paused * (times.now - times.resumed < CATCHING_UP)
            times.downtime += now - times.now
            times.now = times.resumed = now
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
                    if self.pairing is not None:
                        self.pairing.stop_expecting(records, link)
                self.counters.orphan_labels += record.state == UNMATCHED
                records.mark_overdue(link)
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
        self.records.read(link, &earlier, entries, &place, as_sent=True)
        if not same_prediction(row, &earlier):
            raise Refused("this model has made a different prediction for the id", "id_conflict")
        return True

    cdef int take(self, Digest digest, Link latest, Row* row, const Place* place, bint labels, double sent) except -1:
        """Counts a checked event of the id whose `latest` record that is, and returns its outcome.
        It has a new prediction unless `place` is NULL. If it `labels`, a truth of NaN retracts."""
        cdef Records records = self.records
        cdef int outcome = DUPLICATE
        cdef Label label = Label(NAN, NAN, 0)
        if latest:
            if labels:
                outcome = self.label(latest, row.truth, sent)
            if place == NULL:
                return outcome
            label = records.label_at(latest)
            if records.at(latest).state == UNMATCHED:
                records.set_state(latest, MATCHED)
        else:
            if self.budget is not None:
                if self.budget.used >= self.budget.max_ids:
                    self.budget.make_room(self.times.now)
                if not self.charged and self not in self.budget.joins:
                    self.budget.joins.append(self)
            if labels:
                label = Label(row.truth, sent, 0)
                self.counters.labels += not isnan(row.truth)

        cdef Link link = records.add(digest, latest, self.clock(), NULL if place == NULL else row, place)
        if (row.backfilled and self.times.now < self.times.late_since + HABIT) or not isnan(label.truth):
            records.to_change(link).flags |= TIMED
        elif place != NULL:
            self.delays.predicted(<int>row.pred if records.has_classes else 0, self.clock())
        self.charge()
        row.truth = label.truth
        if place == NULL:
            records.set_state(link, UNMATCHED)
        elif isnan(label.truth) or not isnan(self.default_truth):
            self.wait(link, row, place, MADE)
        else:
            records.set_state(link, SCORED)
            self.counters.ignored += is_ignored(row.truth)
            self.windows.tell(row, place, MADE | COUNTED)
            label.serial = row.serial
        if not (isnan(label.truth) and isnan(label.ts)):
            records.label_to_change(link)[0] = label
        return outcome & ~DUPLICATE | RECORDED | (0 if place == NULL else PREDICTED)

    cdef int label(self, Link latest, double truth, double ts) except -1:
        """Gives an id a label, or with NaN takes it back, unless what stands has a later time.
        `ts` is as it was sent, even if that is ahead, or a label that came again would undo its
        correction."""
        cdef Records records = self.records
        cdef Label earlier = records.label_at(latest)
        cdef bint first = isnan(earlier.truth), retracts = isnan(truth), late = False
        cdef bint changes = truth != earlier.truth and not (first and retracts)
        cdef Entry[MAX_CLASSES] entries
        cdef Row row
        cdef Place place
        cdef Link link = latest
        cdef Label* label
        cdef bint scores
        cdef double delay
        cdef int state
        if ts < earlier.ts:
            self.counters.superseded += changes
            return SUPERSEDED if changes else DUPLICATE
        if changes:
            self.counters.labels += first
            self.counters.retracted += retracts
            self.counters.corrected += not (first or retracts)
        else:
            # A label that comes again stands against any between its two times.
            ts = fmax(ts, earlier.ts)
        while link:
            state = records.at(link).state
            scores = state == WAITING and not retracts and isnan(self.default_truth)
            delay = NAN if records.at(link).flags & TIMED else self.times.now - records.at(link).ts
            if changes and state in (WAITING, SCORED) and not scores:
                self.note_label(link, truth, delay)
            if changes and state == SCORED:
                records.read(link, &row, entries, &place)
                self.windows.corrected(&row, &place, truth)
                self.counters.ignored += is_ignored(truth)
                records.label_to_change(link).serial = row.serial  # new, if it was ignored
                if retracts:
                    self.wait(link, &row, &place, 0)
            label = records.label_to_change(link)
            label.truth, label.ts = truth, ts
            if state == WAITING and not retracts:
                self.time_label(link, truth)
            if scores:
                late |= records.at(link).flags & OVERDUE
                self.stop_waiting(link, truth, LABELLED * self.windows.pattern._encoder.is_binary, delay)
            link = records.at(link).previous
        self.counters.late_labels += late
        if changes and self.pairing is not None and isnan(self.default_truth):
            self.pairing.relabel(records, latest, earlier.truth, truth)
        return DUPLICATE if not changes else 0 if first else CORRECTED

    cdef int note_label(self, Link link, double truth, double delay) except -1:
        """Comes before the label changes."""
        cdef Row row
        cdef Place place
        if self.windows.pattern._encoder.is_binary and self.windows.keeps_predictions:
            self.records.read(link, &row, NULL, &place)
            self.windows.labelled(&row, &place, truth, delay)
        return 0

    cdef int time_label(self, Link link, double truth) except -1:
        cdef Record* record = self.records.to_change(link)
        if record.flags & TIMED or is_ignored(truth):
            return 0
        record.flags |= TIMED
        if self.windows.admission is not None:
            truth = self.windows.admission.label(truth, self.windows.serial)
        cdef double weight = 1 / survival(record.level) if record.level else 1
        if not self.records.has_classes:
            return self.delays.labelled(0, 0, record.arrival, self.clock(), weight)
        return self.delays.labelled(<int>truth, record.decision, record.arrival, self.clock(), weight)

    cdef int wait(self, Link link, Row* row, const Place* place, int what) except -1:
        self.records.set_state(link, WAITING)
        self.counters.pending += 1
        if not self.records.at(link).flags & OVERDUE:
            self.windows.hold(row.ts, 1)
        return self.windows.tell(row, place, WAITS | what)

    cdef int stop_waiting(self, Link link, double truth, int what=0, double delay=NAN) except -1:
        """Scores a waiting prediction, or gives it up if `truth` is NaN."""
        cdef Entry[MAX_CLASSES] entries
        cdef Row row
        cdef Place place
        self.records.read(link, &row, entries, &place)
        self.counters.pending -= 1
        if not self.records.at(link).flags & OVERDUE:
            self.windows.hold(row.ts, -1)
        if isnan(truth):
            return self.windows.tell(&row, &place, WAITED | EXPIRED)
        row.truth = truth
        self.counters.ignored += is_ignored(truth)
        self.windows.tell(&row, &place, WAITED | COUNTED | what, delay)
        self.records.set_state(link, SCORED)
        self.records.label_to_change(link).serial = row.serial
        return 0

    cdef int time_out(self, Link oldest) except -1:
        cdef Records records = self.records
        if self.pairing is not None:
            # What settled first is compared first, however far one call moves the time.
            self.settle(records.at(oldest).arrival + self.label_timeout)
        cdef Record first = records.at(oldest)[0]
        cdef Link latest = records.find(first.digest), link = latest
        cdef double label = records.label_at(latest).truth
        cdef double truth = self.default_truth if isnan(label) else label
        while link:
            if records.at(link).state == WAITING:
                if isnan(label) and not isnan(truth):
                    self.note_label(link, truth, NAN if records.at(link).flags & TIMED else self.label_timeout)
                self.stop_waiting(link, truth)
                self.counters.expired += isnan(truth) != 0
                self.counters.defaulted += isnan(label) and not isnan(truth)
            link = records.at(link).previous
        if self.pairing is not None:
            self.pairing.release(records, latest, truth)
        if first.state == UNMATCHED:
            self.counters.unmatched_labels += 1
            self.counters.orphan_labels += not first.flags & OVERDUE
        return self.remove_id(latest)

    cdef int remove_id(self, Link latest) except -1:
        cdef Link link
        while latest:
            link, latest = latest, self.records.at(latest).previous
            self.records.remove(link)
        self.charge()
        return 0
