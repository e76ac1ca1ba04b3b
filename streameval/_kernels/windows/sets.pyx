"""The windows of one model or segment, and how they take a run of rows."""

cimport cython
from libc.math cimport isnan
from libc.stdint cimport int64_t

from ..input.rows cimport ENTRY_BITS, Row
from ..state.accumulator cimport FEWEST_IN_BLOCK, Kernel
from .predictions cimport add_predictions
from .runs cimport COUNTED, EXPIRED, LABELLED, MADE, WAITED, WAITS
from .slices cimport Slice, Slices

cdef enum:
    # Rows are counted once and then merged, where they are so many, and so many for each bin.
    WORTH_MERGING = 256
    ROWS_A_BIN = 4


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
        if predictions:
            add_predictions(predictions, run, slices._encoder, names)
        return count_rows(accumulators, run, columns) if accumulators else 0


cdef int count_rows(list accumulators, const Run* run, Rows columns) except -1:
    cdef Kernel each, shared = None
    cdef list merged = []
    cdef int i, start = 0
    if run.count < FEWEST_IN_BLOCK:
        for each in accumulators:
            for i in range(run.count):
                each.add(run.rows + run.places[i])
        return 0
    for each in accumulators if run.count >= WORTH_MERGING else ():
        if run.count >= ROWS_A_BIN * each.bins_each():
            merged.append(each)
            shared = each if shared is None or each.bins_each() > shared.bins_each() else shared
    if len(merged) > 1:
        shared = shared._spawn()
        accumulators = [each for each in accumulators if run.count < ROWS_A_BIN * each.bins_each()] + [shared]
    while start < run.count:
        gather(run, start, columns)
        for each in accumulators:
            each.add_run(columns, 0, columns.count)
        start += columns.count
    for each in merged if len(merged) > 1 else ():
        each._absorb(shared)
    return 0


cdef void gather(const Run* run, int start, Rows columns) noexcept:
    """Puts the next rows in columns, which lie one after another from `truth` on."""
    cdef double* out = <double*>columns.truth
    cdef int64_t* extents = <int64_t*>out + 4 * GATHERED
    cdef bint scored = False, weighted = False
    cdef const Row* row
    cdef int at
    columns.count = min(run.count - start, GATHERED)
    for at in range(columns.count):
        row = run.rows + run.places[start + at]
        out[at], out[GATHERED + at], out[2 * GATHERED + at], out[3 * GATHERED + at] = row.truth, row.pred, row.score, row.weight
        extents[at] = (row.entries - columns.entries) << ENTRY_BITS | row.entry_count
        scored |= not isnan(row.score)
        weighted |= row.weight != 1
    columns.pred, columns.extents = out + GATHERED, extents
    columns.score = out + 2 * GATHERED if scored else NULL
    columns.weight = out + 3 * GATHERED if weighted else NULL
