# What a multiclass accumulator holds for one class.

from cpython.mem cimport PyMem_RawFree
from libc.stdint cimport int64_t
from libc.string cimport memmove, memset

from .histogram cimport Histogram, dump_histogram, histogram_clear, histogram_merge, histogram_scale, histogram_size
from ..input.rows cimport reallocate
from .sums cimport Count, allocated, count_clear, count_merge, count_scale, count_size, dump_count


cdef struct Cell:
    int pred
    Count count


cdef struct Class:
    int64_t mentions     # as a row's truth, its prediction or a key of its scores
    Cell* cells          # this class's row of the confusion matrix, in order of `pred`
    int cell_count
    Count scored         # its rows that have scores
    Histogram histogram


cdef inline int cell_place(const Class* truth, int pred) noexcept nogil:
    """Where the cell for `pred` is, or belongs."""
    if pred < truth.cell_count and truth.cells[pred].pred == pred:
        return pred
    cdef int low = 0, high = truth.cell_count, middle
    while low < high:
        middle = (low + high) // 2
        if truth.cells[middle].pred < pred:
            low = middle + 1
        else:
            high = middle
    return low


cdef inline Count* cell_of(Class* truth, int pred) except NULL nogil:
    cdef int at = cell_place(truth, pred), count = truth.cell_count
    if at == count or truth.cells[at].pred != pred:
        truth.cells = <Cell*>reallocate(truth.cells, (count + 1) * sizeof(Cell))
        memmove(truth.cells + at + 1, truth.cells + at, (count - at) * sizeof(Cell))
        memset(truth.cells + at, 0, sizeof(Cell))
        truth.cells[at].pred = pred
        truth.cell_count += 1
    return &truth.cells[at].count


cdef inline void class_clear(Class* state) noexcept:
    cdef int i
    for i in range(state.cell_count):
        count_clear(&state.cells[i].count)
    PyMem_RawFree(state.cells)
    state.cells, state.cell_count = NULL, 0
    count_clear(&state.scored)
    histogram_clear(&state.histogram)


cdef inline int class_merge(Class* state, Class* other, dict codes) except -1:
    """`codes` maps the other's classes to this one's."""
    cdef int i
    state.mentions += other.mentions
    for i in range(other.cell_count):
        if other.cells[i].count.rows:
            allocated(count_merge(cell_of(state, codes[other.cells[i].pred]), &other.cells[i].count))
    allocated(count_merge(&state.scored, &other.scored))
    return allocated(histogram_merge(&state.histogram, &other.histogram))


cdef inline int class_scale(Class* state, double factor) except -1:
    cdef int i
    for i in range(state.cell_count):
        allocated(count_scale(&state.cells[i].count, factor))
    allocated(count_scale(&state.scored, factor))
    return allocated(histogram_scale(&state.histogram, factor))


cdef inline size_t class_size(Class* state) noexcept:
    cdef size_t size = sizeof(Class) + count_size(&state.scored) + histogram_size(&state.histogram)
    cdef int i
    for i in range(state.cell_count):
        size += sizeof(Cell) + count_size(&state.cells[i].count)
    return size


cdef inline tuple dump_class(Class* state, label, dict place):
    """`place` has that of each code among the classes."""
    cdef int i
    cdef list cells = []
    for i in range(state.cell_count):
        if state.cells[i].count.rows:
            cells.append((place[state.cells[i].pred], dump_count(&state.cells[i].count)))
    return label, state.mentions, sorted(cells), dump_count(&state.scored), dump_histogram(&state.histogram)
