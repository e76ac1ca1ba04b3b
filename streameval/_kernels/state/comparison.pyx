"""Two models on the same rows: an accumulator each, and the running difference in their loss.

The loss has to be bounded. Two are kept, as it is not known beforehand whether every row will have
probabilities: Brier, and the outcome (0/1, or for regression whose error was smaller). Each
difference is the challenger's loss less the champion's, and lies in [-1, 1].
"""

from libc.math cimport NAN, fabs, isnan

from ..input.codebook cimport MAX_CLASSES
from ..input.columns cimport Column, Value, check_aligned, column, column_or_constant, value_of
from ..input.encoders cimport Encoder
from .losses cimport MOST_IN_ALL, binary_brier, is_probability, probability_of
from ..input.rows cimport Entry

from collections.abc import Mapping

import numpy as np

from ..input.encoders import BinaryEncoder
from ..input.errors import Refused, bad


cdef inline void extend(Sequence* sequence, double difference, int64_t rows) noexcept:
    cdef double surprise = difference - (sequence.total / rows if rows else 0)
    sequence.total += difference
    sequence.variation += surprise * surprise


cdef inline void amend(Sequence* sequence, double change) noexcept:
    sequence.total += change
    sequence.variation += change * change


cdef class ComparisonKernel:
    def __init__(self, Kernel pattern not None):
        if self._champion is not None:
            raise TypeError("a comparison is set up once")
        self._champion, self._challenger = pattern._spawn(), pattern._spawn()
        self.is_regression = pattern._encoder.codebook is None
        self.is_binary = isinstance(pattern._encoder, BinaryEncoder)

    cdef double outcome(self, const Row* champion, const Row* challenger, double truth) noexcept:
        cdef double ours = fabs(challenger.pred - truth), theirs = fabs(champion.pred - truth)
        if self.is_regression:
            return <int>(ours > theirs) - <int>(ours < theirs)
        return <int>(ours != 0) - <int>(theirs != 0)

    cdef double brier(self, const Row* row, double truth) noexcept:
        """In [0, 1], or NaN unless the row's scores are probabilities. Over several classes it is
        half the usual sum, which makes it the binary score when they are two."""
        cdef double total = 0, squares = 0, own = 0, score
        cdef bint logits = self._champion._encoder.logits
        cdef int i
        if self.is_binary:
            if isnan(row.score) or not (logits or is_probability(row.score)):
                return NAN
            return binary_brier(truth, row.score, logits)
        for i in range(row.entry_count):
            if not (logits or is_probability(row.entries[i].score)):
                return NAN
            score = probability_of(row.entries[i].score, logits)
            total += score
            squares += score * score
            own = score if row.entries[i].code == truth else own
        return min((squares - 2 * own + 1) / 2, 1.0) if row.entry_count and total <= MOST_IN_ALL else NAN

    cdef int add(self, const Row* champion, const Row* challenger) except -1:
        """The two have one truth. The champion's weight is that of the difference."""
        cdef double weight = champion.weight, truth = champion.truth
        self._champion.add(champion)
        self._challenger.add(challenger)
        if not weight:
            return 0
        cdef double brier = self.brier(challenger, truth) - self.brier(champion, truth)
        if isnan(brier):
            self._improper += 1
        else:
            extend(&self._by_brier, weight * brier, self._rows)
        extend(&self._by_outcome, weight * self.outcome(champion, challenger, truth), self._rows)
        self._rows += 1
        self._weight += weight
        self._heaviest = max(self._heaviest, weight)
        return 0

    cdef int relabel(self, const Row* champion, const Row* challenger, double truth) except -1:
        cdef double earlier = champion.truth
        self._champion.relabel(champion, truth)
        self._challenger.relabel(challenger, truth)
        cdef bint stays = not isnan(truth)
        cdef double change = self.brier(challenger, truth) - self.brier(champion, truth) if stays else 0
        change -= self.brier(challenger, earlier) - self.brier(champion, earlier)
        if not isnan(change):
            amend(&self._by_brier, champion.weight * change)
        elif champion.weight and not stays:
            self._improper -= 1
        change = self.outcome(champion, challenger, truth) if stays else 0
        amend(&self._by_outcome, champion.weight * (change - self.outcome(champion, challenger, earlier)))
        if champion.weight and not stays:
            self._rows -= 1
            self._weight = max(self._weight - champion.weight, 0.0) if self._rows else 0
        return 0

    def update(self, y_true, champion, challenger, weight=1.0):
        """Counts one row. A float (in a binary task) or class probabilities are a model's
        `y_score`, and anything else its `y_pred`. Bad input raises ValueError and changes nothing."""
        cdef Entry[2][MAX_CLASSES] entries
        cdef Row[2] rows
        with self._champion._encoder.lock:
            rows[0].truth = rows[1].truth = self._champion._encoder.label("y_true", value_of(y_true))
            encode(self, "champion", value_of(champion), False, value_of(weight), &rows[0], entries[0])
            encode(self, "challenger", value_of(challenger), False, value_of(weight), &rows[1], entries[1])
            self.add(&rows[0], &rows[1])

    def update_many(self, y_true, champion, challenger, weight=1.0):
        """Counts columns of rows, in order. One bad row refuses them all."""
        cdef Entry[2][MAX_CLASSES] entries
        cdef Row[2] rows
        if y_true is None:
            raise bad("y_true", None, "expected a column of values")
        check_aligned({"y_true": y_true, "champion": champion, "challenger": challenger, "weight": weight})
        cdef Column truths = column("y_true", y_true, -1, not self.is_regression)
        cdef Column first = column("y_score", champion, truths.count)
        cdef Column second = column("y_score", challenger, truths.count)
        cdef Column weights = column_or_constant("weight", weight, truths.count)
        cdef Py_ssize_t at = 0
        with self._champion._encoder.lock:
            for counting in (False, True):
                for at in range(truths.count):
                    try:
                        rows[0].truth = rows[1].truth = self._champion._encoder.label("y_true", truths.at(at))
                        encode(self, "champion", first.at(at), first.floats, weights.at(at), &rows[0], entries[0])
                        encode(self, "challenger", second.at(at), second.floats, weights.at(at), &rows[1], entries[1])
                    except Refused as refused:
                        raise refused.in_row(at) from None
                    if counting:
                        self.add(&rows[0], &rows[1])


cdef int encode(
    ComparisonKernel comparison, str side, Value given, bint is_float, Value weight, Row* row, Entry* entries
) except -1:
    cdef Encoder encoder = comparison._champion._encoder
    cdef bint several = given.vector != NULL
    if given.item != NULL:
        is_float = isinstance(<object>given.item, (float, np.floating))
        several = not is_float and isinstance(<object>given.item, (dict, list, tuple, np.ndarray, Mapping))
    try:
        if several or is_float and comparison.is_binary:
            return encoder.prediction(value_of(None), weight, given, row, entries)
        return encoder.prediction(given, weight, value_of(None), row, entries)
    except Refused as refused:
        raise Refused(f"{side}: {refused}", refused.reason) from None
