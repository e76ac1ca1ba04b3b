"""Two models on the same rows: an accumulator each, and the challenger's loss less the champion's.

Every loss of the task is kept, so that any may be chosen later: 0/1, Brier and log loss, or for
regression the absolute and the squared error.
"""

from cpython.bytes cimport PyBytes_FromStringAndSize
from libc.math cimport NAN, fabs, isnan

from ..input.codebook cimport MAX_CLASSES
from ..input.columns cimport Column, Value, check_aligned, column, column_or_constant, is_in_column, value_of
from ..input.encoders cimport Encoder
from .differences cimport Differences
from .losses cimport MOST_IN_ALL, binary_brier, binary_log_loss, is_probability, probability_of, surprise
from ..input.rows cimport Entry

from collections.abc import Mapping

import numpy as np

from ..input.arrays import from_tensor
from ..input.errors import Refused, bad

PAIR_WIDTH = sizeof(Pair) // sizeof(double)


cdef class ComparisonKernel:
    """`_improper` counts the rows whose scores were no probabilities, and `_changes` those whose
    label was not that of the row before. While `_unordered` is set, pairs go there, for their owner
    to sort by position and give to `_extend`."""

    def __init__(self, Kernel pattern not None):
        if self._champion is not None:
            raise TypeError("a comparison is set up once")
        self._champion, self._challenger = pattern._spawn(), pattern._spawn()
        self.is_regression = pattern._encoder.codebook is None
        self.is_binary = pattern._encoder.is_binary
        self._differences = tuple([Differences() for _ in range(LOSSES - self.is_regression)])
        self._last_truth = NAN

    cdef void losses(self, const Row* row, double truth, double* losses) noexcept:
        """Over several classes Brier is half the usual sum, as it then is the binary one for two."""
        cdef double total = 0, squares = 0, own = 0, score
        cdef bint logits = self._champion._encoder.logits
        cdef int i
        losses[0], losses[1], losses[2] = row.pred != truth, NAN, NAN
        if self.is_regression:
            losses[0], losses[1] = fabs(row.pred - truth), (row.pred - truth) * (row.pred - truth)
        elif self.is_binary:
            if not isnan(row.score) and (logits or is_probability(row.score)):
                losses[1] = binary_brier(truth, row.score, logits)
                losses[2] = binary_log_loss(truth, row.score, logits)
        elif row.entry_count:
            for i in range(row.entry_count):
                if not (logits or is_probability(row.entries[i].score)):
                    return
                score = probability_of(row.entries[i].score, logits)
                total += score
                squares += score * score
                own = score if row.entries[i].code == truth else own
            if total <= MOST_IN_ALL:
                losses[1], losses[2] = min((squares - 2 * own + 1) / 2, 1.0), surprise(own)

    cdef Pair pair_of(self, const Row* champion, const Row* challenger, double truth) noexcept:
        """The champion's weight is that of the difference."""
        cdef Pair pair
        cdef double[LOSSES] theirs
        cdef int i
        pair.truth, pair.weight = truth, champion.weight
        self.losses(challenger, truth, pair.differences)
        self.losses(champion, truth, theirs)
        for i in range(LOSSES):
            pair.differences[i] = NAN if isnan(truth) else pair.differences[i] - theirs[i]
        return pair

    cdef int add(self, const Row* champion, const Row* challenger, double position=0) except -1:
        """The two have one truth."""
        self._champion.add(champion)
        self._challenger.add(challenger)
        if not champion.weight:
            return 0
        cdef Pair pair = self.pair_of(champion, challenger, champion.truth)
        self._improper += is_improper(&pair, champion, challenger)
        if self._unordered is None:
            return self.extend(&pair)
        pair.position = position
        self._unordered += PyBytes_FromStringAndSize(<char*>&pair, sizeof(Pair))
        return 0

    cdef int extend(self, const Pair* pair) except -1:
        cdef int i
        if not self.is_regression:
            self._changes += pair.truth != self._last_truth and not isnan(self._last_truth)
            self._last_truth = pair.truth
        for i in range(len(self._differences)):
            if not isnan(pair.differences[i]):
                (<Differences>self._differences[i]).add(pair.weight, pair.differences[i])
        return 0

    def _extend(self, const double[:, ::1] pairs):
        if pairs.shape[1] != PAIR_WIDTH:
            raise ValueError("these are not pairs")
        cdef Py_ssize_t at
        for at in range(pairs.shape[0]):
            self.extend(<const Pair*>&pairs[at, 0])

    cdef int relabel(self, const Row* champion, const Row* challenger, double truth) except -1:
        self._champion.relabel(champion, truth)
        self._challenger.relabel(challenger, truth)
        if not champion.weight:
            return 0
        cdef Pair before = self.pair_of(champion, challenger, champion.truth)
        cdef Pair after = self.pair_of(champion, challenger, truth)
        cdef Differences each
        cdef int i
        self._improper -= isnan(truth) and is_improper(&before, champion, challenger)
        for i, each in enumerate(self._differences):
            # A loss that began later than the row was counted may have none to change.
            if not isnan(before.differences[i]) and each.rows + each.loose_rows + each.heavy_count:
                each.amend(before.weight, before.differences[i], after.differences[i])
        return 0

    def update(self, y_true, champion, challenger, weight=1.0):
        """Counts one row. A float (in a binary task) or class probabilities are a model's
        `y_score`, and anything else its `y_pred`. Bad input raises ValueError and changes nothing."""
        cdef Entry[2][MAX_CLASSES] entries
        cdef Row[2] rows
        champion, challenger = unwrapped("champion", champion), unwrapped("challenger", challenger)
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


cdef object unwrapped(str side, given):
    """A tensor as the number or the array that it holds."""
    if type(given) is float:
        return given
    given = from_tensor(side, given)
    return given[()] if type(given) is np.ndarray else given


cdef inline bint is_improper(const Pair* pair, const Row* champion, const Row* challenger) noexcept:
    return isnan(pair.differences[1]) and not (isnan(champion.score) or isnan(challenger.score))


cdef int encode(
    ComparisonKernel comparison, str side, Value given, bint is_float, Value weight, Row* row, Entry* entries
) except -1:
    cdef Encoder encoder = comparison._champion._encoder
    cdef bint several = is_in_column(given)
    if given.item != NULL and not several:
        is_float = isinstance(<object>given.item, (float, np.floating))
        several = not is_float and isinstance(<object>given.item, (dict, list, tuple, np.ndarray, Mapping))
    try:
        if several or is_float and comparison.is_binary:
            return encoder.prediction(value_of(None), weight, given, row, entries)
        return encoder.prediction(given, weight, value_of(None), row, entries)
    except Refused as refused:
        raise Refused(f"{side}: {refused}", refused.reason) from None
