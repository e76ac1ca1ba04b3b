"""Reads a stream's events, singly or as columns, and passes the good ones to its join.

An event is checked whole before any of it is kept, so a refused one leaves no model, segment,
class or id behind.
"""

cimport cython
from libc.math cimport INFINITY, NAN, fabs
from libc.stdint cimport uint8_t
from libc.string cimport memset

from ..windows.runs cimport COUNTED, MADE, WAITS, Place
from ..windows.stream cimport StreamWindows
from ..input.codebook cimport MAX_CLASSES
from ..input.columns cimport Column, Value, check_aligned, column, column_or_constant, is_absent, object_of, value_of
from ..input.encoders cimport Encoder
from ..input.fields cimport check_name, read_id, read_plain_id
from .checks cimport incomplete, is_true, too_early
from .ids cimport Digest, index_prefetch
from .join cimport DUPLICATE, IGNORED, PREDICTED, Join, Times
from .records cimport NOWHERE, Link
from .tags cimport Tags
from .thresholds cimport Threshold, Thresholds
from ..input.rows cimport Entry, Row, is_ignored
from ..input.times cimport seconds

from ..input.errors import Refused, bad, shown
from .checks import FARTHEST_AHEAD

cdef double farthest_ahead = FARTHEST_AHEAD

# A prediction that comes so many seconds after its time is a backfill.
cdef double BACKFILL = 3600


cdef struct Fields:
    Value stream
    Value model
    Value id
    Value ts
    Value y_true
    Value y_pred
    Value y_score
    Value weight
    Value retract
    Value retire


cdef enum:
    AHEAD = 16


cdef struct Digests:
    # Those of the next rows' ids, where `ready`.
    Digest of[AHEAD]
    bint ready[AHEAD]


cdef struct Varying:
    void* column
    Value* field


@cython.final
cdef class Reader:
    cdef Join join
    cdef StreamWindows windows
    cdef Encoder encoder
    cdef str stream, default_model
    cdef dict retired
    cdef Tags tags
    cdef Thresholds thresholds
    cdef object on_retire
    cdef object model         # of the event being read, as it was given; the next four are its
    cdef str name
    cdef int number           # -1 if it is new
    cdef bint is_retired
    cdef Threshold threshold  # None until it is needed
    cdef bint was_known       # the last id, and so most likely the next, may have had a record
    cdef bint timeless
    cdef public double skew

    def __init__(self, Join join, str default_model, bint timeless=False, on_retire=None):
        """A `timeless` one has no clock, so a row has its own time or none, and needs no id to be
        pending for good. A time that is about `skew` from now is from a clock that is so far out."""
        self.timeless, self.on_retire, self.thresholds = timeless, on_retire, join.windows.thresholds
        self.join = join
        self.windows = join.windows
        self.encoder = join.records.encoder
        self.stream, self.retired = join.stream, join.windows.retired
        self.default_model = default_model
        self.tags = Tags(self.windows)

    def read_events(self, events):
        """Counts the good events, and returns the place and the refusal of each of the others."""
        try:
            return self.each_event(events)
        finally:
            self.finish()

    def read_columns(self, columns, Py_ssize_t count, uint8_t[::1] outcomes=None, const double[:] positions=None):
        """The same, for an event whose fields are columns. It fills in any `outcomes`. A timeless
        one takes each event to arrive at its place in `positions`."""
        if count < 0 or (outcomes is not None and len(outcomes) != count) or (positions is not None and len(positions) != count):
            raise ValueError("count is negative, or not that of the rows")
        try:
            return self.each_row(columns, count, outcomes, positions)
        finally:
            self.finish()

    cdef finish(self):
        self.model = None
        self.tags.reset()
        self.windows.tell_all_holds()
        self.join.expect_review()

    cdef list each_event(self, events):
        cdef list refused = []
        cdef Py_ssize_t at, classes
        cdef Fields fields
        for at, event in enumerate(events):
            if type(event) is dict:
                raise TypeError(f"event {at} is a dict: a batch holds `streameval.monitor.Event`s")
            # These locals keep alive what `fields` borrows.
            stream, model, id, ts = event.stream, event.model, event.id, event.ts
            y_true, y_pred, y_score, weight = event.y_true, event.y_pred, event.y_score, event.weight
            retract, retire = event.retract, event.retire
            fields = Fields(
                value_of(stream), value_of(model), value_of(id), value_of(ts), value_of(y_true),
                value_of(y_pred), value_of(y_score), value_of(weight), value_of(retract), value_of(retire),
            )
            classes = self.class_count()
            try:
                self.tags.read(event.tags)
                self.read(&fields, NULL)
            except Refused as refusal:
                refused.append(self.undo(at, refusal, classes))
        return refused

    cdef list each_row(self, columns, Py_ssize_t count, uint8_t[::1] outcomes, const double[:] positions):
        check_aligned({name: getattr(columns, name) for name in columns.__struct_fields__})
        cdef bint has_classes = self.encoder.codebook is not None
        cdef Column ids = column("id", columns.id, count, True), each
        cdef list given = [  # in the order of `Fields`
            column_or_constant("stream", columns.stream, count),
            column_or_constant("model", columns.model, count),
            ids,
            column_or_constant("ts", columns.ts, count),
            column("y_true", columns.y_true, count, has_classes),
            column("y_pred", columns.y_pred, count, has_classes),
            column("y_score", columns.y_score, count),
            column_or_constant("weight", columns.weight, count),
            column_or_constant("retract", columns.retract, count),
            column_or_constant("retire", columns.retire, count),
        ]
        self.tags.use_columns(columns.tags, count)

        cdef Fields fields
        cdef Varying[10] varying
        cdef Digests digests
        cdef int i, outcome, changing = 0
        cdef list refused = []
        cdef Py_ssize_t at, classes = 0
        for i, each in enumerate(given):
            if each.count < 0:
                (<Value*>&fields)[i] = each.at(0)
            else:
                varying[changing] = Varying(<void*>each, <Value*>&fields + i)
                changing += 1
        memset(&digests, 0, sizeof(digests))
        for at in range(1 - AHEAD, 0):
            self.look_ahead(ids, at, &digests)
        at = 0
        while at < count:
            try:
                while at < count:
                    if ids.count >= 0:
                        self.look_ahead(ids, at, &digests)
                    if positions is not None:
                        self.join.times.now = positions[at]
                    for i in range(changing):
                        varying[i].field[0] = (<Column>varying[i].column).at(at)
                    classes = self.class_count()
                    self.tags.read_row(at)
                    outcome = self.read(&fields, &digests.of[at & (AHEAD - 1)] if digests.ready[at & (AHEAD - 1)] else NULL)
                    if outcomes is not None:
                        outcomes[at] = outcome
                    at += 1
            except Refused as refusal:
                refused.append(self.undo(at, refusal, classes))
                at += 1
        return refused

    cdef void look_ahead(self, Column ids, Py_ssize_t at, Digests* digests) noexcept:
        """An id's slot in the index, and then its record, are each a miss in every cache. Asked
        for some rows before they are needed, the misses overlap."""
        cdef int i = at - 1 & (AHEAD - 1)
        if at + AHEAD - 1 < ids.count:
            digests.ready[i] = read_plain_id(ids.at(at + AHEAD - 1), &digests.of[i])
            if digests.ready[i]:
                index_prefetch(&self.join.records.index, digests.of[i])
        i = (at + AHEAD // 2) & (AHEAD - 1)
        if self.was_known and 0 <= at + AHEAD // 2 < ids.count and digests.ready[i]:
            self.join.records.prefetch(digests.of[i])

    cdef inline Py_ssize_t class_count(self) noexcept:
        return len(self.encoder.codebook.labels) if self.encoder.codebook is not None else 0

    cdef tuple undo(self, Py_ssize_t at, refusal, Py_ssize_t classes):
        if self.class_count() > classes:
            self.encoder.codebook.drop_latest(classes)
        return at, refusal.reason, str(refusal)

    cdef int look_up(self, model) except -1:
        self.name = check_name("model", model)
        self.model, self.number, self.threshold = model, self.windows.models.get(self.name, -1), None
        self.is_retired = self.name in self.retired
        return 0

    cdef bint repeats(self, Link latest, const Row* row, bint decided) except -1:
        """A prediction that comes again may have been `decided` by an earlier threshold."""
        cdef Row then = row[0]
        cdef Threshold earlier
        try:
            return self.join.repeats(latest, row, self.number)
        except Refused:
            for earlier in self.thresholds.used.get(self.name, ()) if decided else ():
                then.pred = earlier.encoder.decision(row)
                if then.pred != row.pred:
                    return self.join.repeats(latest, &then, self.number)
            raise

    cdef inline bint is_backfill(self, double ts) noexcept:
        """What a pause has just held up is not."""
        cdef Times* times = &self.join.times
        return times.now - ts > BACKFILL + times.paused * (times.now - times.resumed < BACKFILL)

    cdef int read(self, const Fields* fields, const Digest* known_digest) except -1:
        """Returns the event's outcome."""
        cdef bint has_id = not is_absent(fields.id), has_label = not is_absent(fields.y_true)
        cdef bint has_prediction = not (is_absent(fields.y_pred) and is_absent(fields.y_score))
        cdef bint decided = has_prediction and self.thresholds is not None and is_absent(fields.y_pred)
        cdef Entry[MAX_CLASSES] entries
        cdef Row row
        cdef Place place
        cdef Digest digest
        cdef Link latest = NOWHERE
        cdef int outcome
        cdef double sent = NAN

        if not is_absent(fields.stream):
            stream = object_of(fields.stream)
            if stream is not self.stream and (not isinstance(stream, str) or stream != self.stream):
                raise bad("stream", stream, f"this monitor holds the stream {self.stream!r}")
        model = self.default_model if is_absent(fields.model) else object_of(fields.model)
        if model is not self.model:
            self.look_up(model)
        if not is_absent(fields.retire) and self.on_retire is not None and is_true(
            "retire", fields.retire, not (has_id or has_label or has_prediction), "it goes with no `id`, label or prediction"
        ):
            self.model = None
            self.on_retire(self.name)
            return 0
        row.truth, row.backfilled = NAN, False
        if not is_absent(fields.ts):
            sent = seconds("ts", fields.ts)
        if self.timeless:
            row.ts = sent
        else:
            if self.skew and fabs(sent - self.skew - self.join.times.now) < min(fabs(self.skew) / 2, BACKFILL):
                sent -= self.skew
            if sent > self.join.times.now + farthest_ahead:
                raise too_early(fields.ts, sent, self.join.times.now)
            row.ts = sent if sent < self.join.times.now else self.join.times.now
            row.backfilled = has_prediction and self.is_backfill(row.ts)
        if has_label and self.encoder.ignore is not None and self.encoder.ignores(fields.y_true):
            row.truth = INFINITY
        elif has_label:
            row.truth = self.encoder.label("y_true", fields.y_true)
            if self.windows.admission is not None:
                self.windows.admission.check_label(row.truth)
        if not is_absent(fields.retract) and is_true(
            "retract", fields.retract, has_id and not (has_label or has_prediction),
            "a retraction has an `id`, and no label or prediction",
        ):
            has_label = True
        if decided and self.threshold is None:
            self.threshold = self.thresholds.current(self.name)
        if has_prediction:
            (self.threshold.encoder if decided else self.encoder).prediction(
                fields.y_pred, Value(NULL, 1) if is_absent(fields.weight) else fields.weight,
                fields.y_score, &row, entries,
            )
        if not (has_prediction and (has_label or self.timeless) or has_id and (has_label or has_prediction)):
            raise incomplete(has_label, has_prediction)
        if has_id:
            if known_digest != NULL:
                digest = known_digest[0]
            else:
                read_id(fields.id, &digest)
            latest = self.join.records.find(digest)
            self.was_known = latest != NOWHERE or has_label
        if has_prediction and latest and self.number >= 0:
            try:
                has_prediction = not self.repeats(latest, &row, decided)
            except Refused as refusal:
                advice = "" if self.timeless else "; ids must not be reused within label_timeout"
                raise Refused(f"id is {shown(object_of(fields.id))}: {refusal}{advice}", refusal.reason) from None
        if has_prediction and (self.number < 0 or self.is_retired):
            self.number, self.is_retired = self.windows.add_model(self.name), False
        place.model = self.number

        # From here on the event counts.
        if has_label:
            self.join.times.last_label = self.join.times.now
        if has_prediction:
            self.join.note_prediction(&row)
            if decided:
                self.thresholds.note(self.name, self.threshold, row.ts)
            self.tags.put_segments(&place)
        if has_id:
            outcome = self.join.take(digest, latest, &row, &place if has_prediction else NULL, has_label, sent)
            self.join.counters.duplicates += outcome == DUPLICATE
            return outcome
        self.join.counters.labels += has_label
        self.join.counters.pending += not has_label
        self.join.counters.ignored += is_ignored(row.truth)
        self.windows.tell(&row, &place, MADE | (COUNTED if has_label else WAITS))
        return IGNORED if is_ignored(row.truth) else PREDICTED
