"""The windows of one model or segment, and how they take a run of rows."""

cimport cython

from ..input.rows cimport GATHERED
from ..state.accumulator cimport Kernel
from .predictions cimport Predictions, add_predictions, counts_by_name
from .runs cimport COUNTED, EXPIRED, LABELLED, MADE, WAITED, WAITS
from .slices cimport Slice, Slices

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
        """Into all but the count windows. `columns` is for gathering them in."""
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
        cdef int i, start = 0
        cdef double[GATHERED] delays
        cdef bint is_timed = len(predictions) and (<Predictions>predictions[0]).width > 2
        while start < run.count and (accumulators or predictions):
            columns.gather(run.rows, run.places + start, min(run.count - start, GATHERED))
            for i in range(columns.count if is_timed else 0):
                delays[i] = run.notes[run.places[start + i]]
            if predictions:
                add_predictions(predictions, columns, &delays[0] if is_timed else NULL, run.what & MADE, slices._encoder)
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
    columns.gather(run.rows, run.places, 1)
    shared.add_run(columns, 0, 0)  # It makes room for such rows.
    shared.begin_as_fine_as(finest, True)
    for each in merged:
        shared.begin_as_fine_as(each, False)
    return shared
