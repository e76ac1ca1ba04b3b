# A histogram of each class's scores, for that class against the rest.

from libc.math cimport INFINITY

from ..input.rows cimport ENTRY_BITS, Entry, Rows, size_of
from .histogram cimport Histogram, histogram_add, histogram_add_block
from .sums cimport BLOCK, Count, allocated

cdef enum:
    # So many rows' scores are read across at a time.
    TILE = 4 * BLOCK


cdef struct Scored:
    Count own  # the class's rows that have scores
    Histogram histogram


cdef inline int add_score(Scored* classes, Entry entry, double truth, double weight, double no_chance) except -1 nogil:
    if entry.score == no_chance:
        return 0
    return allocated(histogram_add(&classes[entry.code].histogram, entry.score, entry.code == truth, weight))


cdef inline int add_column(
    Scored* classes, Rows rows, Py_ssize_t start, int n, int place, double no_chance, bint cold
) except -1 nogil:
    """The score at one place in each row. Those of the first row's class go as a block."""
    cdef double[BLOCK] scores, truths, weights
    cdef int i, code = -1, count = 0, positives = 0
    cdef Entry entry
    cdef double weight
    for i in range(n):
        weight = 1 if rows.weight == NULL else rows.weight[start + i]
        if place < size_of(rows.extents[start + i]) and 0 < weight < INFINITY:
            entry = rows.entries[(rows.extents[start + i] >> ENTRY_BITS) + place]
            code = entry.code if code < 0 else code
            if entry.code != code:
                add_score(classes, entry, rows.truth[start + i], weight, no_chance)
            elif entry.score != no_chance:
                scores[count], truths[count], weights[count] = entry.score, code == rows.truth[start + i], weight
                positives += code == rows.truth[start + i]
                count += 1
    if not count:
        return 0
    return allocated(histogram_add_block(
        &classes[code].histogram, scores, truths, NULL if rows.weight == NULL else &weights[0], count, positives, cold
    ))


cdef inline int add_scores(Scored* classes, Rows rows, Py_ssize_t start, Py_ssize_t stop, double no_chance) except -1 nogil:
    """Rows mostly list their classes in one order, so this fills one histogram at a time, which
    then stays in the cache."""
    cdef Py_ssize_t at, end
    cdef int place, widest
    while start < stop:
        end, widest = min(start + TILE, stop), 0
        for at in range(start, end):
            widest = max(widest, size_of(rows.extents[at]))
        for place in range(widest):
            at = start
            while at < end:
                add_column(classes, rows, at, min(end - at, BLOCK), place, no_chance, widest > 4)
                at += BLOCK
        start = end
    return 0
