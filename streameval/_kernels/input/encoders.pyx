"""Checks a caller's values and turns them into rows, one encoder for each task.

Nothing is counted until its encoder has passed it, which is why a refused call changes nothing.
"""

cimport cython
from libc.math cimport NAN, fabs, isnan
from libc.stdint cimport int64_t

from .class_scores cimport entries_to_log_odds, read_class_scores
from .codebook cimport MAX_CLASSES
from .columns cimport is_absent, object_of, value_of
from ..state.losses cimport all_probabilities, decide, sigmoid, sigmoids
from .numbers cimport LARGEST, is_plain, number, weight_from
from .rows cimport ENTRY_BITS, new_rows
from ..state.sums cimport all_within

from collections.abc import Mapping

import numpy as np

from .arrays import from_tensor
from .classes import canonical
from .errors import Refused, bad, shown
from .options import check_ignore, check_logits, check_top_k


cdef inline bint _is_vector(Column values) noexcept:
    return values.numbers != NULL and values.width < 0 and values.nulls == NULL


cdef inline bint _is_absent(Column values) noexcept:
    return values.count < 0 and values.constant is None


cdef inline bint _is_one(Column values) except -1:
    return values.count < 0 and type(values.constant) is float and values.constant == 1


cdef inline bint _is_finite(Column values) noexcept:
    return _is_vector(values) and all_within(values.numbers, values.count, -LARGEST, LARGEST)


cdef inline bint _is_known(Codebook classes, item, double* out) noexcept:
    """Encodes a label that is a plain number and, if there are classes, one of them already."""
    if not is_plain(item, out):
        return False
    if classes is not None:
        out[0] = classes.code_of_number(out[0])
    return classes is None or out[0] >= 0


cdef Py_ssize_t known_codes(Codebook classes, const double* numbers, double* codes, Py_ssize_t at, Py_ssize_t stop) noexcept:
    """Encodes numbers from `at` on, and returns the place of the first that is not known."""
    cdef int code
    while at < stop and (code := classes.code_of_number(numbers[at])) >= 0:
        codes[at] = code
        at += 1
    return at


cdef class Encoder:
    def __cinit__(self):
        self.lock = Lock()

    cdef bint ignores(self, Value label) except -1:
        given = label.number if label.item == NULL else object_of(label)
        if type(given) is int or type(given) is float:
            return given == self.ignore
        given = from_tensor("y_true", given)
        return canonical(given[()] if type(given) is np.ndarray else given) == self.ignore

    cdef double label(self, str field, Value value) except? -1:
        """Encodes a `y_true` or `y_pred`."""
        cdef double code
        if value.item == NULL:
            code = self.codebook.code_of_number(value.number)
        elif not _is_known(self.codebook, <object>value.item, &code):
            code = -1
        return code if code >= 0 else self.codebook.code(field, object_of(value))

    def encode_label(self, str field, value):
        return self.label(field, value_of(value))

    cdef int scores(self, Value y_score, Row* row, Entry* entries) except -1:
        raise NotImplementedError

    cdef double decision(self, const Row* row) except? -1:
        """The `y_pred` that a row's scores imply."""
        raise NotImplementedError

    cdef const double* codes(self, str field, Column labels, Rows rows) except? NULL:
        """A column of labels, encoded. NULL if one is bad, so that it is found again with its row."""
        cdef Codebook classes = self.codebook
        if _is_vector(labels) and (_is_finite(labels) if classes is None else classes.are_codes(labels.range[0], labels.range[1])):
            return labels.numbers
        cdef double* codes = rows.new_column()
        cdef double* known
        cdef const double* numbers = labels.numbers if _is_vector(labels) and classes is not None else NULL
        cdef Py_ssize_t at = 0
        try:
            if labels.codes == NULL:
                while (at := at if numbers == NULL else known_codes(classes, numbers, codes, at, rows.count)) < rows.count:
                    codes[at] = self.label(field, labels.at(at))
                    at += 1
                return codes
            known = <double*>rows.allocate(len(labels.items) * sizeof(double))
            for at in range(len(labels.items)):
                known[at] = NAN
            for at in range(rows.count):
                if isnan(known[labels.codes[at]]):
                    known[labels.codes[at]] = self.label(field, labels.at(at))
                codes[at] = known[labels.codes[at]]
            return codes
        except Refused:
            return NULL

    cdef bint share(self, Column y_true, Column y_pred, Column y_score, Rows rows) except -1:
        """Fills `rows` a column at a time, with the caller's own arrays where they will do. False
        if they have to go one at a time, or one is bad."""
        if not _is_absent(y_score):
            return False
        rows.truth = self.codes("y_true", y_true, rows)
        rows.pred = <const double*>NULL if rows.truth == NULL else self.codes("y_pred", y_pred, rows)
        return rows.pred != NULL

    cdef int prediction(
        self, Value y_pred, Value weight, Value y_score, Row* row, Entry* entries
    ) except -1:
        """Fills all of a row but its truth and time. `entries` has room for MAX_CLASSES."""
        row.score = NAN
        row.entries = NULL
        row.entry_count = 0
        if not is_absent(y_score):
            self.scores(y_score, row, entries)
        if not is_absent(y_pred):
            row.pred = self.label("y_pred", y_pred)
        elif isnan(row.score):
            raise bad("y_pred", None, "a row needs a prediction")
        else:
            row.pred = self.decision(row)
        row.weight = weight_from("weight", weight)
        return 0

    cdef int row(self, y_true, y_pred, weight, y_score, Row* row, Entry* entries) except -1:
        if _is_known(self.codebook, y_true, &row.truth) and is_plain(weight, &row.weight) and row.weight >= 0:
            row.score, row.entry_count = NAN, 0
            if y_score is None:
                if _is_known(self.codebook, y_pred, &row.pred):
                    return 0
            elif y_pred is None and self.is_binary and is_plain(y_score, &row.score):
                row.pred = self.decision(row)
                return 0
        row.truth = self.label("y_true", value_of(y_true))
        return self.prediction(value_of(y_pred), value_of(weight), value_of(y_score), row, entries)

    cdef bint is_label(self, double encoded) noexcept:
        """Whether `label` could have returned this."""
        if self.codebook is None:
            return fabs(encoded) <= LARGEST
        return (
            0 <= encoded < len(self.codebook.labels)
            and encoded == <int>encoded
            and self.codebook.labels[<int>encoded] is not None
        )

    cdef bint could_make(self, const Row* row) noexcept:
        """Whether a row read from stored state is one that this encoder would have passed."""
        cdef int i
        for i in range(row.entry_count):
            if not (self.is_label(row.entries[i].code) and fabs(row.entries[i].score) <= LARGEST):
                return False
        return (
            self.is_label(row.truth) and self.is_label(row.pred)
            and 0 <= row.weight <= LARGEST and not fabs(row.score) > LARGEST
        )

    cdef Rows rows(self, Column y_true, Column y_pred, Column weight, Column y_score):
        cdef Rows rows = new_rows(y_true.count, (y_true, y_pred, weight, y_score))
        if (
            _is_one(weight) or _is_vector(weight) and all_within(weight.numbers, rows.count, 0, LARGEST)
        ) and self.share(y_true, y_pred, y_score, rows):
            rows.weight = weight.numbers
        else:
            self.fill(y_true, y_pred, weight, y_score, rows)
        return rows

    cdef int fill(self, Column y_true, Column y_pred, Column weight, Column y_score, Rows rows) except -1:
        """Reads them one at a time."""
        cdef double* truths = rows.new_column()
        cdef double* preds = rows.new_column()
        cdef double* scores = NULL if _is_absent(y_score) else rows.new_column()
        cdef double* weights = NULL if _is_one(weight) else rows.new_column()
        cdef int64_t* extents = <int64_t*>rows.new_column() if scores != NULL and self.has_entries else NULL
        cdef Py_ssize_t at = 0, used = 0
        cdef Row row
        rows.room_for_entries(0, MAX_CLASSES + (rows.count * max(y_score.width, 0) if self.has_entries else 0))
        try:
            for at in range(rows.count):
                truths[at] = self.label("y_true", y_true.at(at))
                self.prediction(y_pred.at(at), weight.at(at), y_score.at(at), &row, rows.room_for_entries(used, MAX_CLASSES))
                preds[at] = row.pred
                if scores != NULL:
                    scores[at] = row.score
                if weights != NULL:
                    weights[at] = row.weight
                if extents != NULL:
                    extents[at] = used << ENTRY_BITS | row.entry_count
                    used += row.entry_count
        except Refused as refused:
            raise y_true.refusal(refused, at) from None
        rows.truth, rows.pred, rows.score, rows.weight, rows.extents = truths, preds, scores, weights, extents
        return 0


@cython.final
cdef class RegressionEncoder(Encoder):
    @property
    def settings(self):
        return {}

    cdef double label(self, str field, Value value) except? -1:
        return number(field, value)

    cdef int scores(self, Value y_score, Row* row, Entry* entries) except -1:
        raise bad("y_score", object_of(y_score), "regression takes its prediction as `y_pred`")


cpdef double float32_twin(double threshold):
    """The score that reaches the threshold only as a float32 does, or NaN if there is none.

    float32(0.7) is 0.699999988079071, and numpy holds that it is at least 0.7. A score loses its
    type in a list or a message, so it is known by that very value. One short enough to have been
    written as it is, such as 0.5 under a threshold of 0.5000000001, is taken at its word.
    """
    cdef double twin = <float>threshold if fabs(threshold) < 1e38 else threshold
    return twin if twin < threshold and float(f"{twin:.9g}") != twin else NAN


@cython.final
cdef class BinaryEncoder(Encoder):
    cdef readonly double threshold
    cdef double twin

    def __init__(self, threshold, classes, logits, ignore=None):
        self.threshold = number("threshold", value_of(threshold))
        self.logits, self.ignore = check_logits(logits), check_ignore(ignore)
        if self.logits and not 0 < self.threshold <= 1:
            raise ValueError(f"threshold is {shown(threshold)}: with logits it is still a probability, in (0, 1]")
        self.twin = NAN if self.logits else float32_twin(self.threshold)
        if classes is None:
            self.codebook = Codebook(
                (0, 1), "labels are booleans or 0/1, unless you give classes=(negative, positive)"
            )
        else:
            self.codebook = Codebook(classes)
        if len(self.codebook.labels) != 2:
            raise ValueError("classes of a binary task are two: (negative, positive)")
        self.is_binary = True

    @property
    def settings(self):
        declared = None if self.codebook.advice else self.codebook.declared
        return {"threshold": self.threshold + 0.0, "classes": declared, "logits": self.logits, "ignore": self.ignore}

    cdef int scores(self, Value y_score, Row* row, Entry* entries) except -1:
        cdef int i
        if y_score.item == NULL or isinstance(<object>y_score.item, float) or not _has_several(<object>y_score.item):
            row.score = number("y_score", y_score)
            return 0
        given = object_of(y_score)
        if (len(given) == 1 if isinstance(given, (list, tuple)) else getattr(given, "shape", None) == (1,)):
            if not hasattr(given, "to_dict"):  # A Series names its class.
                row.score = number("y_score", value_of(given[0]))
                return 0
        cdef int count = read_class_scores(self.codebook, y_score, entries, self.logits)
        if count == 1 and entries[0].code == 0 and not self.logits:
            row.score = 1 - entries[0].score
            return 0
        # The log-odds of two logits are their difference.
        row.score = 0
        for i in range(count):
            if entries[i].code == 1:
                row.score += entries[i].score
            elif self.logits:
                row.score -= entries[i].score
        row.score = max(min(row.score, LARGEST), -LARGEST)
        return 0

    cdef double decision(self, const Row* row) except? -1:
        cdef double score = sigmoid(row.score) if self.logits else row.score
        return (score >= self.threshold) | (score == self.twin)

    cdef bint share(self, Column y_true, Column y_pred, Column y_score, Rows rows) except -1:
        if _is_absent(y_score):
            return Encoder.share(self, y_true, y_pred, y_score, rows)
        rows.score = y_score.numbers if _is_finite(y_score) else self.scores_of_pairs(y_score, rows)
        rows.truth = <const double*>NULL if rows.score == NULL else self.codes("y_true", y_true, rows)
        if rows.truth == NULL:
            return False
        if not _is_absent(y_pred):
            rows.pred = self.codes("y_pred", y_pred, rows)
            return rows.pred != NULL
        cdef double* decisions = rows.new_column()
        if self.logits:
            sigmoids(rows.score, decisions, rows.count)
        decide(<const double*>decisions if self.logits else rows.score, self.threshold, self.twin, decisions, rows.count)
        rows.pred = decisions
        return True

    cdef const double* scores_of_pairs(self, Column matrix, Rows rows) except? NULL:
        """As `scores` gives them, for a good matrix with a column for each class; else NULL."""
        cdef const double* pairs = matrix.numbers
        if matrix.width != 2 or not (
            all_within(pairs, 2 * rows.count, -LARGEST / 2, LARGEST / 2) if self.logits
            else all_probabilities(pairs, rows.count)
        ):
            return NULL
        cdef int positive = 1 if matrix.names is None else self.codebook.codes_of(matrix.names)[1]
        cdef double* scores = rows.new_column()
        cdef Py_ssize_t at
        for at in range(rows.count):
            scores[at] = pairs[2 * at + positive] - (pairs[2 * at + 1 - positive] if self.logits else 0)
        return scores


cdef bint _has_several(item) except -1:
    return isinstance(item, (dict, list, tuple, Column)) or not isinstance(item, (int, np.generic)) and (
        isinstance(item, Mapping) or getattr(item, "ndim", 0) > 0
    )


@cython.final
cdef class MulticlassEncoder(Encoder):
    def __init__(self, classes, logits, ignore=None, top_k=None):
        self.codebook = Codebook(classes)
        self.finds_classes, self.has_entries = classes is None, True
        self.logits, self.ignore = check_logits(logits), check_ignore(ignore)
        self.top_k = check_top_k(top_k, len(self.codebook.labels) or MAX_CLASSES)
        self.no_chance = -LARGEST if self.logits else 0

    @property
    def settings(self):
        settings = {"classes": self.codebook.declared, "logits": self.logits, "ignore": self.ignore}
        return settings | {"top_k": self.top_k} if self.top_k else settings  # a stream has none

    cdef int scores(self, Value y_score, Row* row, Entry* entries) except -1:
        row.entry_count = read_class_scores(self.codebook, y_score, entries, self.logits)
        if self.logits:
            entries_to_log_odds(entries, row.entry_count)
        row.entries = entries
        row.score = 0
        return 0

    cdef double decision(self, const Row* row) except? -1:
        cdef double highest = row.entries[0].score
        cdef int i, best = -1
        for i in range(1, row.entry_count):
            highest = max(highest, row.entries[i].score)
        for i in range(row.entry_count):
            if row.entries[i].score == highest and (best < 0 or self.codebook.precedes(row.entries[i].code, best)):
                best = row.entries[i].code
        return best
