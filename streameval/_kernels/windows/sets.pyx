"""The windows of one model or segment, and how they take a run of rows."""

cimport cython
from libc.math cimport isnan
from libc.stdint cimport int64_t

from ..input.rows cimport ENTRY_BITS, Row
from ..state.accumulator cimport Kernel
from .predictions cimport Predictions, add_predictions, counts_by_name
from .runs cimport COUNTED, EXPIRED, LABELLED, MADE, WAITED, WAITS
from .slices cimport Slice, Slices

cdef extern from *:
    void __builtin_prefetch(const void*)

cdef enum:
    # Rows are counted once and then merged, where they are so many, and so many for each bin.
    WORTH_MERGING = 256
    ROWS_A_BIN = 8


@cython.final
cdef class WindowSet:
    """`by_count` has the count windows, and `by_time` the slices of each timeline in turn."""

    def __init__(self):
        self.by_count, self.by_time = [], []

    cdef int take(self, const Run* run, Rows columns, list names) except -1:
        """Into all but the count windows. `columns` has room for so many rows as are `GATHERED`."""
        cdef list accumulators = [], predictions = []
        cdef Slices slices
        cdef Slice found
        for slices in self.by_time:
            if (found := slices.slice_at(slices._timeline.fine.index(run.ts), run.ts)) is None:
                continue
            found.pending += run.count * (<int>(run.what & WAITS != 0) - <int>(run.what & WAITED != 0))
            found.expired += run.count * (run.what & EXPIRED != 0)
            if run.what & COUNTED:
                slices.list_recent(accumulators)
            if slices._cells and (run.what & MADE or (run.what & LABELLED and slices._follows_labels)):
                predictions.append(slices.predictions_of(found))
        if predictions and names is not None:
            counts = counts_by_name(run, names)
            for each in predictions:
                (<Predictions>each).count_classes(counts)
        cdef list merged = take_merged(accumulators, run.count) if run.count >= WORTH_MERGING else []
        cdef Kernel shared = sharing(merged, run, columns) if merged else None
        if merged:
            accumulators.append(shared)
        cdef int start = 0
        cdef bint is_timed = len(predictions) and (<Predictions>predictions[0]).width > 2
        cdef double* delays = <double*>columns.truth + 5 * GATHERED if is_timed else NULL
        while start < run.count and (accumulators or predictions):
            gather(run, start, columns, delays)
            if predictions:
                add_predictions(predictions, columns, delays, run.what & MADE, slices._encoder)
            for each in accumulators:
                (<Kernel>each).add_run(columns, 0, columns.count)
            start += columns.count
        for each in merged:
            (<Kernel>each)._absorb(shared)
        return 0


cdef list take_merged(list accumulators, int rows):
    """Removes those for which the rows are better counted once and merged."""
    cdef list merged = [each for each in accumulators if rows >= ROWS_A_BIN * (<Kernel>each).bins_each()]
    if len(merged) < 2:
        return []
    accumulators[:] = [each for each in accumulators if rows < ROWS_A_BIN * (<Kernel>each).bins_each()]
    return merged


cdef Kernel sharing(list merged, const Run* run, Rows columns):
    """An empty accumulator that is as fine as any of them."""
    cdef Kernel each, finest = merged[0]
    for each in merged:
        finest = each if each.bins_each() > finest.bins_each() else finest
    cdef Kernel shared = finest._spawn()
    gather(run, run.count - 1, columns, NULL)
    shared.add_run(columns, 0, 0)  # It makes room for such rows.
    shared.begin_as_fine_as(finest, True)
    for each in merged:
        shared.begin_as_fine_as(each, False)
    return shared


cdef void gather(const Run* run, int start, Rows columns, double* notes) noexcept:
    """Puts the next rows in columns, which lie one after another from `truth` on, and their notes
    in `notes`, unless that is NULL."""
    cdef double* out = <double*>columns.truth
    cdef int64_t* extents = <int64_t*>out + 4 * GATHERED
    cdef const int* places = run.places + start
    cdef int at, scored = 0, weighted = 0, count = min(run.count - start, GATHERED)
    cdef const Row* row
    for at in range(count):
        __builtin_prefetch(&run.rows[places[min(at + 24, count - 1)]].pred)
        row = run.rows + places[at]
        out[at], out[GATHERED + at], out[2 * GATHERED + at], out[3 * GATHERED + at] = row.truth, row.pred, row.score, row.weight
        scored |= not isnan(row.score)
        weighted |= row.weight != 1
    for at in range(count if columns.entries != NULL else 0):
        row = run.rows + places[at]
        extents[at] = (row.entries - columns.entries) << ENTRY_BITS | row.entry_count
    for at in range(count if notes != NULL else 0):
        notes[at] = run.notes[places[at]]
    columns.count, columns.pred, columns.extents = count, out + GATHERED, extents if columns.entries != NULL else NULL
    columns.score = out + 2 * GATHERED if scored else NULL
    columns.weight = out + 3 * GATHERED if weighted else NULL
