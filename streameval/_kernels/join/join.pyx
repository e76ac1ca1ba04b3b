"""Brings predictions and labels together by id, in either order, and feeds the boards.

An id's first arrival starts its timeout. A prediction waits until its id has a label, and is then
scored; a changed label rewrites the rows that were. Waiting is measured on a clock that stops
while the service is down: `now` less `downtime`.
"""

cimport cython
from libc.math cimport INFINITY, NAN, fabs, isnan
from libc.stdint cimport INT64_MAX, uint16_t, uint32_t

from ..input.codebook cimport MAX_CLASSES
from ..input.columns cimport value_of
from ..input.encoders cimport Encoder
from .pairing cimport CORRECTED, GIVEN_UP, LATE, PASSED_OVER, SETTLED
from .records cimport GONE, SCORED, WAITING, Id, Prediction, set_state, state_of
from ..input.rows cimport Entry
from ..state.sums cimport require
from ..input.times cimport latest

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
                if join.records.ids.head < join.records.ids.tail:
                    arrival = join.records.id_at(join.records.ids.head).arrival + join.downtime
                    if oldest is None or arrival < earliest or (arrival == earliest and join.stream < oldest.stream):
                        oldest, earliest = join, arrival
            oldest.release_oldest(early=True)
            if oldest is not asking:
                oldest.boards.flush()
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
    def __init__(
        self, str stream, Boards boards, IdBudget budget, double label_timeout, double settle_after,
        default_label,
    ):
        cdef Encoder encoder = boards.pattern._encoder
        self.stream = stream
        self.boards = boards
        self.budget = budget
        self.records = Records(encoder, len(boards.tags))
        self.label_timeout = label_timeout
        self.scores_at_timeout = default_label is not None
        self.settle_after = label_timeout if self.scores_at_timeout else settle_after
        self.default_truth = NAN
        if self.scores_at_timeout:
            self.default_truth = encoder.label("default_label", value_of(default_label))
        self.now = self.resumed = -INFINITY

    cpdef advance(self, double now):
        """Moves time on to `now`, never back."""
        cdef Records records = self.records
        self.now = max(self.now, now)
        cdef double clock = self.now - self.downtime
        while (
            records.ids.head < records.ids.tail
            and clock - records.id_at(records.ids.head).arrival >= self.label_timeout
        ):
            self.release_oldest(early=False)

        # The ids from `young` on have been known for less than `settle_after`.
        self.young = max(self.young, records.ids.head)
        while self.young < records.ids.tail and clock - records.id_at(self.young).arrival >= self.settle_after:
            self.counters.orphan_labels += not records.id_at(self.young).count
            self.young += 1

        self.settle(INFINITY)
        cdef bint catching_up = self.now - self.resumed < self.settle_after
        self.boards.advance(self.now, INFINITY if catching_up else 2 * self.settle_after)

    cdef int settle(self, double before) except -1:
        """Moves `unsettled` past the predictions that are scored, or were overdue by now and
        `before` that time. The waiting ones from there on are those that hold their steps open."""
        cdef Records records = self.records
        cdef const Prediction* prediction
        cdef double clock = self.now - self.downtime
        cdef bint waits
        cdef int64_t id
        self.unsettled = max(self.unsettled, records.predictions.head)
        while self.unsettled < records.predictions.tail:
            prediction = records.prediction_at(self.unsettled)
            waits = state_of(prediction) == WAITING
            if waits:
                if clock - prediction.since < self.settle_after or prediction.since + self.settle_after >= before:
                    break
                self.boards.hold(prediction.ts, -1)
            if self.pairing is not None and state_of(prediction) != GONE:
                id = records.ids.serial_of(prediction.owner)
                if id < records.ids.tail:
                    self.pairing.feed(
                        id, self.unsettled, self.unsettled + 1, PASSED_OVER if waits else SETTLED,
                        records.id_at(id).truth,
                    )
            self.unsettled += 1
        return 0

    cdef bint repeats(self, int64_t id, const Row* row, int model) except -1:
        """Whether the model has made this prediction for the id already. If it made a different
        one, the event is refused."""
        cdef int64_t serial = self.records.find_prediction(id, model)
        cdef Entry[MAX_CLASSES] entries
        cdef Row earlier
        cdef Place place
        if serial < 0:
            return False
        self.records.read(serial, &earlier, entries, &place)
        if not same_prediction(row, &earlier):
            raise Refused(
                "this model has made a different prediction for the id; ids must not be reused "
                "within label_timeout",
                "id_conflict",
            )
        return True

    cdef int64_t remember(self, Digest digest) except -1:
        self.budget.make_room(self)
        if not self.records.ids.tail:
            self.budget.joins.append(self)
        self.budget.used += 1
        return self.records.add_id(digest, self.now - self.downtime)

    cdef bint label(self, int64_t id, double truth, double ts) except -1:
        """False if the id had this label already. `ts` is as it was sent, even if that is ahead,
        or a label that came again would undo its correction; NaN makes it the latest."""
        cdef Id* record = <Id*>self.records.ids.edit(id)
        cdef double earlier = record.truth
        if isnan(ts):
            ts = self.now if isnan(earlier) else max(self.now, record.label_ts)
        if truth == earlier:
            # It stands against any label between its two times, in whatever order they come.
            record.label_ts = max(record.label_ts, ts)
            return False
        if isnan(earlier):
            self.counters.labels += 1
        else:
            self.counters.corrected += 1
            if ts < record.label_ts:
                return True
        record.truth, record.label_ts = truth, ts
        if self.scores_at_timeout:
            return True

        cdef Entry[MAX_CLASSES] entries
        cdef Row row
        cdef Place place
        cdef const Prediction* prediction
        cdef int64_t serial
        cdef uint32_t link = record.latest
        cdef bint late = False
        for _ in range(record.count):
            serial = self.records.predictions.serial_of(link)
            prediction = self.records.prediction_at(serial)
            link = prediction.previous
            if state_of(prediction) == WAITING:
                late |= serial < self.unsettled
                self.stop_waiting(serial, truth)
            elif state_of(prediction) == SCORED:
                self.records.read(serial, &row, entries, &place)
                row.truth, row.serial = earlier, <int64_t>prediction.since
                self.boards.relabel(&row, &place, truth)
        self.counters.late_labels += late
        if self.pairing is not None:
            self.pairing.feed(id, 0, self.unsettled, LATE if isnan(earlier) else CORRECTED, truth, earlier)
        return True

    cdef int predict(self, int64_t id, Row* row, const Place* place) except -1:
        cdef int64_t serial = self.records.add_prediction(id, row, place)
        cdef Prediction* prediction = <Prediction*>self.records.predictions.edit(serial)
        row.truth = self.records.id_at(id).truth
        if isnan(row.truth) or self.scores_at_timeout:
            set_state(prediction, WAITING)
            prediction.since = self.now - self.downtime
            self.counters.pending += 1
            self.boards.wait(row.ts, place, 1, 0)
            return self.boards.hold(row.ts, 1)
        self.boards.add(row, place)
        set_state(prediction, SCORED)
        prediction.since = row.serial
        return 0

    cdef int stop_waiting(self, int64_t serial, double truth) except -1:
        """Scores a waiting prediction, or gives it up if `truth` is NaN."""
        cdef Prediction* prediction = <Prediction*>self.records.predictions.edit(serial)
        cdef Entry[MAX_CLASSES] entries
        cdef Row row
        cdef Place place
        self.records.read(serial, &row, entries, &place)
        self.counters.pending -= 1
        self.boards.wait(row.ts, &place, -1, isnan(truth) != 0)
        if serial >= self.unsettled:
            self.boards.hold(row.ts, -1)
        if isnan(truth):
            set_state(prediction, GONE)
            return 0
        row.truth = truth
        self.boards.add(&row, &place)
        set_state(prediction, SCORED)
        prediction.since = row.serial
        return 0

    cdef int release_oldest(self, bint early) except -1:
        """Lets the oldest id go: `early` for want of room, or else at its timeout."""
        cdef int64_t id = self.records.ids.head
        cdef Id record = self.records.id_at(id)[0]
        cdef bint labelled = not isnan(record.truth)
        cdef double truth = record.truth if labelled else self.default_truth
        cdef bint scored = labelled and record.count and not self.scores_at_timeout
        cdef uint32_t link = record.latest
        cdef int64_t serial, waiting = 0
        if self.pairing is not None:
            # What settled first is fed first, however far one call moves the time.
            self.settle(record.arrival + self.label_timeout)
            if isnan(truth):
                self.pairing.feed(id, 0, self.unsettled, GIVEN_UP, truth)
        for _ in range(0 if scored else record.count):
            serial = self.records.predictions.serial_of(link)
            link = self.records.prediction_at(serial).previous
            if state_of(self.records.prediction_at(serial)) == WAITING:
                self.stop_waiting(serial, truth)
                waiting += 1
        if self.scores_at_timeout and not labelled:
            self.counters.defaulted += waiting
        if self.pairing is not None:
            self.pairing.feed(id, self.unsettled, INT64_MAX, SETTLED, truth)
        if early:
            self.counters.forgotten += scored
            self.counters.evicted += not scored
            self.counters.evicted_unsettled += not scored and id >= self.young
        elif not record.count:
            self.counters.unmatched_labels += 1
            self.counters.orphan_labels += id >= self.young
        elif not self.scores_at_timeout:
            self.counters.expired += waiting
        self.budget.used -= 1
        return self.records.drop_oldest()

    def resume(self, double now):
        """Takes the time since it last ran off every wait."""
        if now > self.now > -INFINITY:
            self.downtime += now - self.now
            self.resumed = now
        self.advance(now)

    def recount(self, double now, forgotten_models, forgotten_tags):
        """Takes up records that were just loaded, as of `now`: checks them, and counts those that
        wait into the boards. Predictions of `forgotten_models` go, as do `forgotten_tags`."""
        cdef Records records = self.records
        cdef Encoder encoder = self.boards.pattern._encoder
        cdef Entry[MAX_CLASSES] entries
        cdef Row row
        cdef Place place
        cdef int64_t serial, id
        cdef int tag
        cdef const Prediction* prediction
        cdef bint forgetting = forgotten_models or forgotten_tags
        cdef bint waits
        records.reindex()
        require(self.unsettled <= records.predictions.tail, "its predictions are out of range")
        for id in range(records.ids.head, records.ids.tail):
            row.truth = records.id_at(id).truth
            require(isnan(row.truth) or encoder.is_label(row.truth), "a label is not valid")
            require(fabs(records.id_at(id).arrival) < 1e12, "a time is not valid")
        self.counters.pending = 0
        for serial in range(records.predictions.head, records.predictions.tail):
            if forgetting:
                _forget(<Prediction*>records.predictions.edit(serial), forgotten_models, forgotten_tags)
            prediction = records.prediction_at(serial)
            if state_of(prediction) == GONE:
                continue
            id = records.ids.serial_of(prediction.owner)
            if id >= records.ids.tail:
                require(state_of(prediction) == SCORED, "a prediction has lost its id")
                continue
            records.read(serial, &row, entries, &place)
            row.truth = row.pred
            waits = self.scores_at_timeout or isnan(records.id_at(id).truth)
            require(
                encoder.could_make(&row) and fabs(row.ts) <= latest and self.boards.has_place(&place)
                and state_of(prediction) == (WAITING if waits else SCORED)
                and (fabs(prediction.since) < 1e12 if waits else 0 <= prediction.since < self.boards.serial),
                "a prediction is not valid",
            )
            if waits:
                self.counters.pending += 1
                self.boards.wait(row.ts, &place, 1, 0)
                if serial >= self.unsettled:
                    self.boards.hold(row.ts, 1)
        if records.ids.tail:
            self.budget.joins.append(self)
        self.budget.used += len(records)
        if now > -INFINITY:
            self.advance(now)


cdef int _forget(Prediction* prediction, models, tags) except -1:
    cdef uint16_t* segments = prediction.segments
    if prediction.model in models:
        set_state(prediction, GONE)
    for tag in tags:
        segments[<int>tag] = 0
    return 0
