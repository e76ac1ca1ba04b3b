"""One model's loss less another's, row after row, summed in blocks of neighbouring rows.

Rows that come together are often alike, so it is the blocks that show how much a mean varies.
Level k keeps the last 32 blocks of 20 × 2^k rows, each as its weight and its weighted total. The
top level holds every row, and the lower ones the latest.

The three heaviest rows stay out of the blocks, so that a reader can cap their weights. What has no
place in the order (a correction, or another comparison's rows) is `loose`.
"""

cimport cython
from libc.math cimport hypot, isnan

from .sums cimport require

import numpy as np

cdef enum:
    ROWS = 20
    KEPT = 32

BLOCK_ROWS, BLOCKS_KEPT = ROWS, KEPT


@cython.final
cdef class Differences:
    """`rows` are in blocks, and `heaviest` is the largest weight among them."""

    def __cinit__(self):
        self.blocks = np.zeros((1, KEPT, 2))

    cdef int add(self, double weight, double difference) except -1:
        cdef int i
        if self.heavy_count < HEAVY:
            self.heavy[self.heavy_count] = [weight, difference]
            self.heavy_count += 1
            return 0
        for i in range(HEAVY):
            if weight > self.heavy[i][0]:
                weight, self.heavy[i][0] = self.heavy[i][0], weight
                difference, self.heavy[i][1] = self.heavy[i][1], difference
        self.heaviest = max(self.heaviest, weight)
        self.open[0] += weight
        self.open[1] += weight * difference
        self.rows += 1
        return 0 if self.rows % ROWS else self.close_block()

    cdef int close_block(self) except -1:
        cdef int64_t number = self.rows // ROWS
        cdef int level, levels = self.blocks.shape[0]
        for level in range(levels):
            self.blocks[level, (number - 1 >> level) % KEPT, 0] += self.open[0]
            self.blocks[level, (number - 1 >> level) % KEPT, 1] += self.open[1]
        self.open = [0, 0]
        if number >> levels - 1 == KEPT:
            grown = np.pad(self.blocks, [(0, 1), (0, 0), (0, 0)])
            grown[levels, :KEPT // 2] = grown[levels - 1].reshape(-1, 2, 2).sum(axis=1)
            self.blocks = grown
        for level in range(levels):
            if (number >> level) != (number - 1 >> level):
                self.blocks[level, (number >> level) % KEPT, :] = 0
        return 0

    cdef void amend(self, double weight, double earlier, double difference) noexcept:
        """Changes a row's difference, or with NaN takes the row out."""
        cdef bint stays = not isnan(difference)
        cdef int i
        for i in range(self.heavy_count):
            if self.heavy[i][0] == weight and self.heavy[i][1] == earlier:
                self.heavy[i][1] = difference
                if not stays:
                    self.heavy_count -= 1
                    self.heavy[i] = self.heavy[self.heavy_count]
                return
        cdef double change = weight * ((difference if stays else 0) - earlier)
        self.loose_total += change
        self.loose_spread = hypot(self.loose_spread, change)
        if not stays:
            self.loose_weight -= weight
            self.loose_rows -= 1

    def levels(self):
        """A copy of the blocks, with the rows of the open one in their places."""
        levels = np.array(self.blocks)
        at = np.arange(len(levels))
        levels[at, (self.rows // ROWS >> at) % KEPT] += (self.open[0], self.open[1])
        return levels

    def heavy_rows(self):
        """The weight and the difference of each."""
        return [(self.heavy[i][0], self.heavy[i][1]) for i in range(self.heavy_count)]

    def dump(self):
        numbers = [self.heaviest, self.loose_weight, self.loose_total, self.loose_spread, self.open[0], self.open[1]]
        numbers += [number for row in self.heavy_rows() for number in row]
        return [self.rows, self.loose_rows], numbers, bytes(self.blocks)

    def load(self, state):
        (rows, loose_rows), numbers, data = state
        levels = (rows // ROWS // KEPT).bit_length() + 1
        require(
            0 <= rows < 2**62 and -rows <= loose_rows < 2**62 and len(data) == levels * KEPT * 16
            and len(numbers) in range(6, 7 + 2 * HEAVY, 2),
            "a comparison's counts disagree",
        )
        blocks = np.frombuffer(data).reshape(levels, KEPT, 2).copy()
        weights = [numbers[0], numbers[3], *numbers[4::2], blocks[..., 0].min()]
        require(all([weight >= 0 for weight in weights]), "a comparison is out of range")
        self.rows, self.loose_rows, self.blocks = rows, loose_rows, blocks
        self.heaviest, self.loose_weight, self.loose_total, self.loose_spread = numbers[:4]
        self.open, self.heavy_count = numbers[4:6], len(numbers) // 2 - 3
        for i in range(self.heavy_count):
            self.heavy[i] = numbers[6 + 2 * i:8 + 2 * i]
