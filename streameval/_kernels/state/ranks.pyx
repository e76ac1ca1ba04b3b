"""The exact AUC of rows that come and go, cheap enough to read after each.

Each class's scores are kept sorted, beside the number of pairs that the positive wins, a tie being
half. A score that comes or goes changes that number by its rank in the other class: among the
negatives 0.1, 0.4 and 0.8, a positive of 0.4 wins 1.5.
"""

cimport cython
from cpython.mem cimport PyMem_RawFree
from libc.math cimport NAN, isnan
from libc.string cimport memcpy, memmove

from ..input.rows cimport reallocate

cdef enum:
    BLOCK = 128


cdef inline Py_ssize_t search(const double* ordered, Py_ssize_t count, double x, bint or_equal) noexcept:
    """How many are below `x`."""
    cdef Py_ssize_t start = 0, half
    cdef bint passed
    while count:
        half = count >> 1
        passed = ordered[start + half] <= x if or_equal else ordered[start + half] < x
        start += (count - half) & -<Py_ssize_t>passed
        count = half
    return start


@cython.final
cdef class Sorted:
    """Scores in order, in short blocks, so that a change moves few of them."""

    def __cinit__(self):
        self.open_block(0)

    def __dealloc__(self):
        for block in self.blocks[:self.count]:
            PyMem_RawFree(block)
        PyMem_RawFree(self.blocks)
        PyMem_RawFree(self.bounds)
        PyMem_RawFree(self.sizes)

    cdef int open_block(self, Py_ssize_t at) except -1:
        if self.count == self.room:
            self.blocks = <double**>reallocate(self.blocks, (2 * self.room + 1) * sizeof(double*))
            self.bounds = <double*>reallocate(self.bounds, (2 * self.room + 1) * sizeof(double))
            self.sizes = <int*>reallocate(self.sizes, (2 * self.room + 1) * sizeof(int))
            self.room = 2 * self.room + 1
        cdef double* block = <double*>reallocate(NULL, BLOCK * sizeof(double))
        move_blocks(self, at, at + 1)
        self.blocks[at], self.sizes[at] = block, 0
        return 0

    cdef int insert(self, double score) except -1:
        cdef Py_ssize_t at = search(self.bounds, self.count - 1, score, False)
        if self.sizes[at] == BLOCK:
            self.open_block(at)
            memcpy(self.blocks[at], self.blocks[at + 1], BLOCK // 2 * sizeof(double))
            memcpy(self.blocks[at + 1], self.blocks[at + 1] + BLOCK // 2, BLOCK // 2 * sizeof(double))
            self.sizes[at] = self.sizes[at + 1] = BLOCK // 2
            self.bounds[at] = self.blocks[at][BLOCK // 2 - 1]
            at += score > self.bounds[at]
        cdef double* block = self.blocks[at]
        cdef Py_ssize_t place = search(block, self.sizes[at], score, True)
        memmove(block + place + 1, block + place, (self.sizes[at] - place) * sizeof(double))
        block[place] = score
        self.sizes[at] += 1
        self.total += 1
        return 0

    cdef void remove(self, double score) noexcept:
        """One that it has."""
        cdef Py_ssize_t place, at = search(self.bounds, self.count - 1, score, False)
        while (place := search(self.blocks[at], self.sizes[at], score, False)) == self.sizes[at]:
            at += 1
        self.sizes[at] -= 1
        self.total -= 1
        memmove(self.blocks[at] + place, self.blocks[at] + place + 1, (self.sizes[at] - place) * sizeof(double))
        # Joining two that are nearly empty keeps the blocks few, and none empty among equal scores.
        at = max(min(at, self.count - 2), 0)
        if at + 1 < self.count and (self.sizes[at] + self.sizes[at + 1] <= BLOCK // 2 or not self.sizes[at] * self.sizes[at + 1]):
            memcpy(self.blocks[at] + self.sizes[at], self.blocks[at + 1], self.sizes[at + 1] * sizeof(double))
            self.sizes[at] += self.sizes[at + 1]
            self.bounds[at] = self.bounds[at + 1]
            PyMem_RawFree(self.blocks[at + 1])
            move_blocks(self, at + 2, at + 1)

    cdef int64_t below(self, double score, bint or_equal, bint* may_tie) noexcept:
        cdef Py_ssize_t i, at = search(self.bounds, self.count - 1, score, or_equal)
        cdef Py_ssize_t place = search(self.blocks[at], self.sizes[at], score, or_equal)
        cdef int64_t earlier = 0
        for i in range(at):
            earlier += self.sizes[i]
        may_tie[0] = place == self.sizes[at] or self.blocks[at][place] == score
        return earlier + place


cdef void move_blocks(Sorted scores, Py_ssize_t start, Py_ssize_t to) noexcept:
    """All from `start` on."""
    memmove(scores.blocks + to, scores.blocks + start, (scores.count - start) * sizeof(double*))
    memmove(scores.bounds + to, scores.bounds + start, (scores.count - start) * sizeof(double))
    memmove(scores.sizes + to, scores.sizes + start, (scores.count - start) * sizeof(int))
    scores.count += to - start


@cython.final
cdef class Ranks:
    def __cinit__(self):
        self.negatives, self.positives = Sorted(), Sorted()

    cdef int count(self, const Row* row, int step) except -1:
        """Adds a row, or with a `step` of -1 takes it back."""
        if isnan(row.score) or row.weight != 1:
            self.weighted += step * (row.weight != 0 and not isnan(row.score))
            return 0
        cdef bint positive = row.truth != 0, may_tie
        cdef void** sides = [<void*>self.negatives, <void*>self.positives]
        cdef Sorted own = <Sorted>sides[positive], others = <Sorted>sides[1 - positive]
        cdef int64_t rank = others.below(row.score, False, &may_tie)
        rank += others.below(row.score, True, &may_tie) if may_tie else rank
        self.half_wins += step * (rank if positive else 2 * others.total - rank)
        if step > 0:
            return own.insert(row.score)
        own.remove(row.score)
        return 0

    cdef double auc(self) noexcept:
        cdef double pairs = <double>self.negatives.total * self.positives.total
        return self.half_wins / (2 * pairs) if pairs else NAN

    cdef double average_precision(self) noexcept:
        cdef Sorted negatives = self.negatives, positives = self.positives
        cdef Py_ssize_t at, block = 0, place = 0
        cdef int64_t true = 0, false = negatives.total, left = positives.total
        cdef double total = 0, last = NAN
        for at in range(positives.count):
            for score in positives.blocks[at][:positives.sizes[at]]:
                true, last = true if score == last else left, score
                while false and (place == negatives.sizes[block] or negatives.blocks[block][place] < score):
                    if place == negatives.sizes[block]:
                        block, place = block + 1, 0
                    else:
                        place, false = place + 1, false - 1
                total += <double>true / (true + false)
                left -= 1
        return total / positives.total if positives.total else NAN
