"""Tells a stream's windows what became of each prediction.

Each model has a set of windows, and so has each of its segments. What they are told waits in a
router until `flush`, which comes before anything reads or changes a set.
"""

from cpython.list cimport PyList_GET_ITEM, PyList_GET_SIZE
from cpython.ref cimport PyObject
from libc.math cimport NAN, isnan

from ..input.rows cimport is_ignored
from ..state.accumulator cimport RowCounter
from .predictions cimport Prediction, prediction_of
from .runs cimport COUNTED, LABELLED, MADE
from .sets cimport WindowSet
from .slices cimport Slice, Slices
from .timeline cimport Timeline

MOST_TAGS = MAX_TAGS


cdef class StreamWindows:
    """`models` maps each name to its number, and `values[tag]` each segment's name to its code.

    A subclass decides what is new: it has `add_model`, `add_value` and `add_set`.
    """

    def __init__(self, Kernel pattern):
        self.pattern, self.router = pattern, Router(pattern._encoder.has_entries)
        self.timelines, self.tags, self.values, self.sets = [], [], [], []
        self.models = {}

    @property
    def by_model(self):
        """`by_model[model][1 + tag][code]` is a set of windows, or None before its first row."""
        self.flush()
        return self.sets

    cdef int sets_at(self, const Place* place, void** sets) except -1:
        """Lists those of a model and of its segments, and returns how many there are."""
        cdef int tag, code, count = 0
        cdef PyObject* by_code
        for tag in range(-1, len(self.tags)):
            code = place.segments[tag] if tag >= 0 else 0
            if code or tag < 0:
                by_code = PyList_GET_ITEM(<object>PyList_GET_ITEM(self.sets, place.model), tag + 1)
                if code >= PyList_GET_SIZE(<object>by_code) or <object>PyList_GET_ITEM(<object>by_code, code) is None:
                    self.add_set(place.model, tag, code)
                sets[count] = PyList_GET_ITEM(<object>by_code, code)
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

    cdef int tell(self, Row* row, const Place* place, int what, double delay=NAN) except -1:
        """A row that is `COUNTED` gets its serial number, and classes for its names. In a new
        multiclass prediction, `score` becomes the highest of them, and its note the name decided on."""
        cdef void* sets[MAX_TAGS + 1]
        cdef int i, count = self.sets_at(place, sets)
        cdef double note = 0 if what & MADE and not row.backfilled else delay
        if not self.keeps_predictions:
            what &= ~(MADE | LABELLED)
        if what & MADE and self.pattern._encoder.has_entries:
            note, row.score = row.pred, row.entries[0].score if row.entry_count else NAN
            for i in range(row.entry_count):
                row.score = max(row.score, row.entries[i].score)
        if what & COUNTED:
            row.serial = self.serial
            self.serial += 1
            if is_ignored(row.truth):
                what &= ~COUNTED
            elif self.admission is not None:
                self.admission.translate(row)
        if self.router.is_full(row, count):
            self.flush()
            self.router.grow()
        if row.ts != self.last_ts or not self.router.row_count:
            # No timeline's place falls as time rises, so their sum changes when any of them does.
            self.last_ts, self.last_moment = row.ts, 0
            for timeline in self.timelines:
                self.last_moment += (<Timeline>timeline).place(row.ts)
        return self.router.push(row, what, note, self.last_moment, sets, count)

    cdef int labelled(self, Row* row, const Place* place, double truth, double delay) except -1:
        """A binary prediction's label changes from the row's to `truth`, whether or not it is scored
        yet. Any of the three may be NaN."""
        cdef double earlier = row.truth
        row.truth = truth
        if isnan(earlier):
            return self.tell(row, place, LABELLED, delay)
        cdef Prediction prediction = prediction_of(row, delay, self.pattern._encoder)
        cdef Slices slices
        cdef Slice found
        for slices in (<WindowSet>self.by_model[place.model][0][0]).by_time:
            if slices._cells and (found := slices.slice_at(slices._timeline.fine.index(row.ts), row.ts)) is not None:
                slices.predictions_of(found).relabel(&prediction, earlier)
        return 0

    cdef int corrected(self, Row* row, const Place* place, double truth) except -1:
        """A scored row has another label, or with NaN none."""
        cdef void* sets[MAX_TAGS + 1]
        cdef int i
        if is_ignored(row.truth):
            row.truth = truth
            return 0 if isnan(truth) else self.tell(row, place, COUNTED)
        truth = NAN if is_ignored(truth) else truth
        self.flush()
        if self.admission is not None:
            self.admission.translate(row)
            truth = truth if isnan(truth) else self.admission.label(truth, self.serial)
        for i in range(self.sets_at(place, sets)):
            for window in (<WindowSet>sets[i]).by_count + (<WindowSet>sets[i]).by_time:
                (<RowCounter>window).relabel(row, truth)
        return 0

    cdef int hold(self, double ts, int change) except -1:
        for timeline in self.timelines:
            if (<Timeline>timeline).settles:
                (<Timeline>timeline).hold(ts, change)
        return 0

    cpdef flush(self):
        if self.router.row_count:
            codebook = self.pattern._encoder.codebook if self.admission is None else self.admission.names
            self.router.deliver(codebook.labels if self.pattern._encoder.has_entries else None)

    cdef int advance(self, double now, double patience, double complete) except -1:
        cdef Py_ssize_t at
        for at in range(len(self.timelines)):
            if (<Timeline>self.timelines[at]).advance(now, patience, complete):
                for tags in self.by_model:
                    for sets in <list>tags:
                        for each in <list>sets:
                            if each is not None:
                                (<Slices>(<WindowSet>each).by_time[at])._slide()
        return 0
