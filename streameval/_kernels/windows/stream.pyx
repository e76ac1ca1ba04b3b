"""Tells a stream's windows what became of each prediction.

Each model has a set of windows, and so has each of its segments. What they are told waits in a
router until `flush`, which comes before anything reads or changes a set.
"""

from libc.math cimport NAN, isnan

from ..input.rows cimport is_ignored
from ..state.accumulator cimport RowCounter
from .grids cimport long_ago
from .routing cimport set_at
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
        self.models, self.era = {}, 1

    @property
    def by_model(self):
        """`by_model[model][1 + tag][code]` is a set of windows, or None before its first row."""
        self.flush()
        return self.sets

    cdef int sets_at(self, const Place* place, void** sets) except -1:
        """Lists those of a model and of its segments, and returns how many there are."""
        cdef int tag, count = 0
        for tag in range(-1, len(self.tags)):
            if tag < 0 or place.segments[tag]:
                found = set_at(self, self.sets, place.model, tag, place.segments[tag] if tag >= 0 else 0)
                sets[count] = <void*>found
                count += 1
        return count

    cdef Moment* moment_of(self, double ts) except NULL:
        """No index or place falls as time rises, so their sums change when any of them does."""
        cdef Moment* moment = &self.moments[<int64_t>(ts * (1 / 60.0)) & (MOMENTS - 1) if ts > 0 else 0]
        if (moment.era == self.era) & (moment.low <= ts) & (ts <= moment.high):
            return moment
        cdef int64_t fine = 0, place = 0
        for timeline in self.timelines:
            fine += max((<Timeline>timeline).fine.index(ts), long_ago)
        if moment.era == self.era and moment.fine == fine and not isnan(ts):
            moment.low, moment.high = min(moment.low, ts), max(moment.high, ts)
            return moment
        self.tell_holds(moment)
        for timeline in self.timelines:
            place += (<Timeline>timeline).place(ts)
        moment[0] = Moment(ts, ts, fine, place, 0 if isnan(ts) else self.era, 0, moment.listed)
        return moment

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
        cdef int i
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
        if self.router.is_full(row):
            self.flush()
            self.router.grow()
        return self.router.push(row, what, note, self.moment_of(row.ts).place, place, len(self.tags))

    cdef int labelled(self, Row* row, const Place* place, double truth, double delay) except -1:
        """A binary prediction's label changes from the row's to `truth`, whether or not it is scored
        yet. Any of the three may be NaN."""
        cdef double earlier = row.truth
        row.truth = truth
        if isnan(earlier):
            return self.tell(row, place, LABELLED, delay)
        cdef Slices slices
        cdef Slice found
        for slices in (<WindowSet>self.by_model[place.model][0][0]).by_time:
            if slices._follows_labels and (found := slices.slice_at(slices._timeline.fine.index(row.ts), row.ts)) is not None:
                slices.predictions_of(found).change_label(row, earlier, delay, self.pattern._encoder)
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
        cdef Moment* moment = self.moment_of(ts)
        moment.held += change
        if not moment.listed:
            self.holding[self.holding_count], moment.listed = moment - self.moments, True
            self.holding_count += 1
        return 0

    cdef int tell_holds(self, Moment* moment) except -1:
        for timeline in self.timelines if moment.held else ():
            if (<Timeline>timeline).settles:
                (<Timeline>timeline).hold(moment.low, moment.held)
        moment.held = 0
        return 0

    cdef int tell_all_holds(self) except -1:
        while self.holding_count:
            self.holding_count -= 1
            self.moments[self.holding[self.holding_count]].listed = False
            self.tell_holds(&self.moments[self.holding[self.holding_count]])
        return 0

    cpdef flush(self):
        self.tell_all_holds()
        self.era += 1
        if self.router.row_count:
            codebook = self.pattern._encoder.codebook if self.admission is None else self.admission.names
            self.router.deliver(self, self.sets, codebook.labels if self.pattern._encoder.has_entries else None)

    def rest(self):
        """A stream that has had no row since it was last read keeps no room for any."""
        self.router.release()

    cdef int advance(self, double now, double patience, double complete) except -1:
        cdef Py_ssize_t at
        # A set that was made after time had moved on would find its first rows too old.
        if self.router.lacks_a_set(self.sets):
            self.flush()
        self.tell_all_holds()
        for at in range(len(self.timelines)):
            if (<Timeline>self.timelines[at]).advance(now, patience, complete):
                for tags in self.by_model:
                    for sets in <list>tags:
                        for each in <list>sets:
                            if each is not None:
                                (<Slices>(<WindowSet>each).by_time[at])._slide()
        return 0
