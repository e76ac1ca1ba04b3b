"""Tells a stream's windows what became of each prediction.

Each model has a set of windows, and so has each of its segments. Scored rows wait in a router
until `flush`, which every call into a join ends with.
"""

cimport cython
from libc.math cimport NAN, fmax, isnan
from libc.stdint cimport uint64_t
from libc.string cimport memset

from ..input.rows cimport get_row, is_ignored
from ..state.accumulator cimport SHORT_RUN, RowCounter
from ..state.histogram cimport score_key
from ..state.losses cimport probability_of
from .predictions cimport HINTS, Predictions
from .routing cimport borrow, give_back
from .slices cimport Slices
from .timeline cimport Timeline

MOST_TAGS = MAX_TAGS
MODEL_CELLS, SEGMENT_CELLS = 256, 64  # of their predictions


@cython.final
cdef class WindowSet(Recipient):
    """`by_count` has the count windows, and `by_time` the slices of each timeline in turn."""

    def __init__(self):
        self.by_count, self.by_time = [], []

    cdef int add(self, const Row* row) except -1:
        for window in self.by_count:
            (<RowCounter>window).add(row)
        for window in self.by_time:
            (<RowCounter>window).add(row)
        return 0

    cdef int add_run(self, Rows rows, Py_ssize_t start, Py_ssize_t stop) except -1:
        cdef Py_ssize_t end
        for window in self.by_count:
            (<RowCounter>window).add_run(rows, start, stop)
        while start < stop:
            end = min(stop, start + SHORT_RUN)
            for window in self.by_time:
                (<RowCounter>window).add_run(rows, start, end)
            start = end
        return 0

    cdef int relabel(self, const Row* row, double truth) except -1:
        for window in self.by_count + self.by_time:
            (<RowCounter>window).relabel(row, truth)
        return 0

    cdef int wait(self, double ts, int pending, int expired) except -1:
        for window in self.by_time:
            (<Slices>window).wait(ts, pending, expired)
        return 0


cdef class StreamWindows:
    """`models` maps each name to its number, and `values[tag]` each segment's name to its code.
    `by_model[model][1 + tag][code]` is a set of windows, or None before its first row.

    A subclass decides what is new: it has `add_model`, `add_value` and `add_set`.
    """

    def __init__(self, Kernel pattern):
        self.pattern = pattern
        self.timelines, self.tags, self.values, self.by_model = [], [], [], []
        self.models = {}
        self.is_binary, self.has_entries = pattern.task == "binary", pattern.task == "multiclass"

    cdef WindowSet at(self, int model, int tag, int code):
        cdef list sets = <list>(<list>self.by_model[model])[tag + 1]
        if code < len(sets) and sets[code] is not None:
            return <WindowSet>sets[code]
        return self.add_set(model, tag, code)

    cdef int sets_at(self, const Place* place, void** sets) except -1:
        """Lists those of a model and of its segments, and returns how many there are."""
        cdef int tag, count = 0
        cdef WindowSet found
        for tag in range(-1, len(self.tags)):
            if tag < 0 or place.segments[tag]:
                found = self.at(place.model, tag, place.segments[tag] if tag >= 0 else 0)
                sets[count] = <void*>found
                count += 1
        return count

    cdef int segment_code(self, int tag, str value) except -1:
        code = (<dict>self.values[tag]).get(value)
        if code is not None:
            return code
        if self.pooled[tag]:
            return self.pooled[tag]
        code = self.add_value(tag, value)
        if value not in <dict>self.values[tag]:
            self.pooled[tag] = code
        return code

    def reopen(self):
        """Has `add_value` asked again, of tags whose new values it was pooling."""
        cdef int tag
        for tag in range(MAX_TAGS):
            self.pooled[tag] = 0

    cdef Prediction prediction_of(self, const Row* row) noexcept:
        """Without a value its key is its decision, which is under that of any value."""
        cdef double value = row.score if self.is_binary else NAN if self.has_entries else row.pred
        cdef int i, decision = self.is_binary and row.pred != 0
        for i in range(row.entry_count):
            value = fmax(value, row.entries[i].score)
        cdef uint64_t key = decision if isnan(value) else score_key(value)
        if self.pattern._encoder.logits:
            value = probability_of(value, True)
        return Prediction(key, value, row.weight, row.truth, decision)

    cdef object class_of(self, const Row* row):
        codebook = self.pattern._encoder.codebook if self.admission is None else self.admission.names
        return codebook.labels[<int>row.pred]

    cdef int made(self, const Row* row, const Place* place) except -1:
        """A new prediction, with its label if that is known."""
        if not self.keeps_predictions:
            return 0
        cdef void* sets[MAX_TAGS + 1]
        cdef Prediction prediction = self.prediction_of(row)
        cdef Predictions found
        cdef int i
        label = self.class_of(row) if self.has_entries else None
        for i in range(self.sets_at(place, sets)):
            for slices in (<WindowSet>sets[i]).by_time:
                if (found := (<Slices>slices).predictions_at(row.ts)) is not None:
                    found.add(&prediction, label)
                    if not (i or isnan(row.truth) or row.backfilled):
                        found.time_label(prediction.value, row.truth, row.weight, 0)
        return 0

    cdef int labelled(self, const Row* row, const Place* place, double truth, double delay) except -1:
        """Its label changes from the row's to `truth`, whether or not it is scored yet. Any of the
        three may be NaN."""
        cdef Prediction prediction = self.prediction_of(row)
        cdef Predictions found
        for slices in self.at(place.model, -1, 0).by_time:
            if (found := (<Slices>slices).predictions_at(row.ts)) is not None:
                found.relabel(&prediction, truth)
                if not isnan(delay + truth):
                    found.time_label(prediction.value, truth, row.weight, delay)
        return 0

    cdef int predicted(self, const Row* row, const Place* place) except -1:
        """It waits for its label."""
        return self.wait(row.ts, place, 1, 0)

    cdef int scored(self, Row* row, const Place* place, bint waited) except -1:
        """Gives the row its serial number too, and classes for its names."""
        cdef void* sets[MAX_TAGS + 1]
        cdef int i, count = self.sets_at(place, sets)
        row.serial = self.serial
        self.serial += 1
        if is_ignored(row.truth):
            return self.wait(row.ts, place, -1, 0) if waited else 0
        if self.admission is not None:
            self.admission.translate(row)
        if self.router is None:
            self.router = borrow()
        self.router.push(row, count)
        for i in range(count):
            self.router.address(<WindowSet>sets[i])
            if waited:
                (<WindowSet>sets[i]).wait(row.ts, -1, 0)
        return 0

    cdef int all_scored(self, Rows rows, Py_ssize_t start, const Row* like, const Place* place) except -1:
        """The rows from `start` on, which came with their labels, and have that row's time."""
        cdef void* sets[MAX_TAGS + 1]
        cdef double* times = rows.new_column()
        cdef int64_t* serials = <int64_t*>rows.new_column()
        cdef Py_ssize_t at
        for at in range(start, rows.count):
            times[at], serials[at] = like.ts, self.serial + at - start
        rows.ts, rows.serial = times, serials
        if like.backfilled:
            rows.backfilled = <char*>memset(rows.new_column(), True, rows.count)
        if self.keeps_predictions:
            self.all_made(rows, start, like, place)
        if self.admission is not None:
            self.admission.translate_all(rows, start)
        self.serial += rows.count - start
        self.flush()
        for at in range(self.sets_at(place, sets)):
            (<WindowSet>sets[at]).add_run(rows, start, rows.count)
        return 0

    cdef int all_made(self, Rows rows, Py_ssize_t start, const Row* like, const Place* place) except -1:
        cdef void* sets[MAX_TAGS + 1]
        cdef Predictions batch = Predictions(MODEL_CELLS, self.is_binary), found
        cdef Prediction prediction
        cdef Py_ssize_t at
        cdef Row row
        cdef uint16_t[HINTS] hints
        memset(hints, 0, sizeof(hints))
        for at in range(start, rows.count):
            get_row(rows, at, &row)
            prediction = self.prediction_of(&row)
            batch.add(&prediction, self.class_of(&row) if self.has_entries else None, hints)
        if not like.backfilled:
            batch.time_all()
        for at in range(self.sets_at(place, sets)):
            for slices in (<WindowSet>sets[at]).by_time:
                if (found := (<Slices>slices).predictions_at(like.ts)) is not None:
                    found.absorb(batch)
        return 0

    cdef int corrected(self, Row* row, const Place* place, double truth) except -1:
        cdef void* sets[MAX_TAGS + 1]
        cdef int i
        if is_ignored(row.truth):
            row.truth = truth
            return 0 if isnan(truth) else self.scored(row, place, waited=False)
        truth = NAN if is_ignored(truth) else truth
        self.flush()
        if self.admission is not None:
            self.admission.translate(row)
            truth = truth if isnan(truth) else self.admission.label(truth, self.serial)
        for i in range(self.sets_at(place, sets)):
            (<WindowSet>sets[i]).relabel(row, truth)
        return 0

    cdef int withdrawn(self, Row* row, const Place* place) except -1:
        """It has lost its label, and is next to be `predicted` again."""
        return self.corrected(row, place, NAN)

    cdef int expired(self, const Row* row, const Place* place) except -1:
        """It has stopped waiting, with no label."""
        return self.wait(row.ts, place, -1, 1)

    cdef int wait(self, double ts, const Place* place, int pending, int expired) except -1:
        cdef void* sets[MAX_TAGS + 1]
        cdef int i
        for i in range(self.sets_at(place, sets)):
            (<WindowSet>sets[i]).wait(ts, pending, expired)
        return 0

    cdef int hold(self, double ts, int change) except -1:
        for timeline in self.timelines:
            (<Timeline>timeline).hold(ts, change)
        return 0

    cpdef flush(self):
        cdef Router router = self.router
        self.router = None
        if router is not None:
            give_back(router)

    cdef int advance(self, double now, double patience, double complete) except -1:
        cdef Py_ssize_t at
        self.flush()
        for at in range(len(self.timelines)):
            if (<Timeline>self.timelines[at]).advance(now, patience, complete):
                for tags in self.by_model:
                    for sets in <list>tags:
                        for each in <list>sets:
                            if each is not None:
                                (<Slices>(<WindowSet>each).by_time[at])._slide()
        return 0
