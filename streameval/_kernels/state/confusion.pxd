# A confusion matrix of any size: three counts for each class, and one for each kind of mistake.

from cpython.mem cimport PyMem_RawFree
from libc.stdint cimport int64_t, uint32_t
from libc.string cimport memset

from ..input.rows cimport reallocate
from .sums cimport BLOCK, Count, allocated, count_add, count_clear, count_holds, count_merge

cdef extern from "cells.h" nogil:
    uint32_t cell_key(uint32_t truth, uint32_t pred)
    uint32_t truth_of(uint32_t key)
    uint32_t pred_of(uint32_t key)
    uint32_t cell_home(uint32_t key)
    void cell_keys(const double* truths, const double* preds, uint32_t* keys, uint32_t* homes, int n)

cdef enum:
    # A class's rows that were decided rightly, its other rows, and other classes' that were taken for it.
    HITS, MISSED, MISTAKEN, SIDES


cdef struct Class:
    Count sizes[SIDES]
    int64_t named  # by so many rows' scores


cdef struct Cell:
    uint32_t key    # 0 in an empty slot
    uint32_t fresh  # rows of weight 1 that are in no count until `confusion_settle`
    Count count     # of a mistake


cdef struct Confusion:
    Class* classes  # by code
    int room
    Cell* cells     # an open hash table
    uint32_t size, count
    int64_t fresh
    bint has_no_cells


cdef inline void* extended(void* block, size_t size, size_t to) except NULL nogil:
    """With zeros."""
    block = reallocate(block, to)
    memset(<char*>block + size, 0, to - size)
    return block


cdef inline int64_t mentions(const Class* each) noexcept nogil:
    """As a row's truth, its prediction or a key of its scores."""
    return each.named + 2 * each.sizes[HITS].rows + each.sizes[MISSED].rows + each.sizes[MISTAKEN].rows


cdef inline Cell* slot_of(const Confusion* matrix, uint32_t key) noexcept nogil:
    """The cell, or the empty slot where it belongs."""
    cdef uint32_t at = cell_home(key)
    while matrix.cells[at & (matrix.size - 1)].key not in (key, 0):
        at += 1
    return matrix.cells + (at & (matrix.size - 1))


cdef inline Cell* open_cell(Confusion* matrix, uint32_t key) except NULL nogil:
    cdef Cell* old = matrix.cells
    cdef uint32_t at, size = matrix.size, larger = 2 * size or 8
    if (2 if size > 4096 else 4) * matrix.count >= size and size <= <uint32_t>(matrix.room * matrix.room):
        matrix.cells = <Cell*>extended(NULL, 0, larger * sizeof(Cell))
        matrix.size, matrix.count = larger, 0
        for at in range(size):
            if old[at].count.rows or old[at].fresh:
                slot_of(matrix, old[at].key)[0] = old[at]
                matrix.count += 1
        PyMem_RawFree(old)
    cdef Cell* cell = slot_of(matrix, key)
    cell.key = key
    matrix.count += 1
    return cell


cdef inline Cell* cell_of(Confusion* matrix, uint32_t key) except NULL nogil:
    cdef Cell* cell = slot_of(matrix, key) if matrix.size else NULL
    return cell if cell != NULL and cell.key else open_cell(matrix, key)


cdef inline int confusion_add(Confusion* matrix, int truth, int pred, double weight) except -1 nogil:
    """A negative weight takes a row back."""
    if truth == pred:
        return allocated(count_add(&matrix.classes[truth].sizes[HITS], weight))
    allocated(count_add(&matrix.classes[truth].sizes[MISSED], weight))
    allocated(count_add(&matrix.classes[pred].sizes[MISTAKEN], weight))
    return 0 if matrix.has_no_cells else allocated(count_add(&cell_of(matrix, cell_key(truth, pred)).count, weight))


cdef inline int confusion_add_block(Confusion* matrix, const double* truths, const double* preds, int n) except -1 nogil:
    """Rows of weight 1, at one increment each. It has cells."""
    cdef uint32_t[BLOCK] keys, homes
    cdef Cell* cell
    cdef int i
    if matrix.fresh >= 1 << 30:
        confusion_settle(matrix)
    matrix.fresh += n
    cell_keys(truths, preds, keys, homes, n)
    cell_of(matrix, keys[0])
    cdef Cell* cells = matrix.cells
    cdef uint32_t mask = matrix.size - 1
    for i in range(n):
        cell = cells + (homes[i] & mask)
        if cell.key != keys[i]:
            cell = cell_of(matrix, keys[i])
            cells, mask = matrix.cells, matrix.size - 1
        cell.fresh += 1
    return 0


cdef inline void confusion_settle(Confusion* matrix) noexcept nogil:
    """Comes before anything but an addition."""
    cdef Cell* cell
    cdef uint32_t at, truth, pred, wrong
    for at in range(matrix.size if matrix.fresh else 0):
        cell = matrix.cells + at
        truth, pred = truth_of(cell.key), pred_of(cell.key)
        wrong = cell.fresh * (truth != pred)
        matrix.classes[truth].sizes[HITS].rows += cell.fresh - wrong
        matrix.classes[truth].sizes[MISSED].rows += wrong
        matrix.classes[pred].sizes[MISTAKEN].rows += wrong
        cell.count.rows, cell.fresh = cell.count.rows + wrong, 0
    matrix.fresh = 0


cdef inline bint confusion_holds(Confusion* matrix, int truth, int pred, double weight) except -1:
    if truth == pred:
        return count_holds(&matrix.classes[truth].sizes[HITS], weight)
    if matrix.has_no_cells:
        return count_holds(&matrix.classes[truth].sizes[MISSED], weight) and count_holds(&matrix.classes[pred].sizes[MISTAKEN], weight)
    return matrix.size and count_holds(&slot_of(matrix, cell_key(truth, pred)).count, weight)


cdef inline int confusion_merge(Confusion* matrix, Confusion* other, const int* codes) except -1:
    """`codes` has this one's for each of the other's classes that is in use."""
    cdef uint32_t at, key
    cdef int code, side
    for code in range(other.room):
        if mentions(other.classes + code):
            matrix.classes[codes[code]].named += other.classes[code].named
            for side in range(SIDES):
                allocated(count_merge(&matrix.classes[codes[code]].sizes[side], &other.classes[code].sizes[side]))
    for at in range(0 if matrix.has_no_cells else other.size):
        if other.cells[at].count.rows:
            key = other.cells[at].key
            allocated(count_merge(&cell_of(matrix, cell_key(codes[truth_of(key)], codes[pred_of(key)])).count, &other.cells[at].count))
    return 0


cdef inline Py_ssize_t confusion_counts(const Confusion* matrix) noexcept:
    return SIDES * matrix.room + matrix.size


cdef inline Count* confusion_count(Confusion* matrix, Py_ssize_t at) noexcept:
    """Each in turn, of so many as `confusion_counts` says."""
    if at < SIDES * matrix.room:
        return &matrix.classes[at // SIDES].sizes[at % SIDES]
    return &matrix.cells[at - SIDES * matrix.room].count


cdef inline void drop_cells(Confusion* matrix) noexcept:
    cdef uint32_t at
    confusion_settle(matrix)
    for at in range(matrix.size):
        count_clear(&matrix.cells[at].count)
    PyMem_RawFree(matrix.cells)
    matrix.cells, matrix.size, matrix.count, matrix.has_no_cells = NULL, 0, 0, True


cdef inline void confusion_clear(Confusion* matrix) noexcept:
    cdef Py_ssize_t at
    drop_cells(matrix)
    for at in range(confusion_counts(matrix)):
        count_clear(confusion_count(matrix, at))
    PyMem_RawFree(matrix.classes)
    memset(matrix, 0, sizeof(Confusion))
