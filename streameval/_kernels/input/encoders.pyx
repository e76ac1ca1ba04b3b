"""Checks a caller's values and turns them into rows, one encoder for each task.

Nothing is counted until its encoder has passed it, which is why a refused call changes nothing.
"""

cimport cython
from cpython.float cimport PyFloat_AS_DOUBLE
from libc.math cimport NAN, fabs, isnan

from .class_scores cimport entries_to_log_odds, read_class_scores
from .codebook cimport MAX_CLASSES
from .columns cimport is_absent, object_of, value_of
from ..state.losses cimport all_probabilities, decide, sigmoid, sigmoids
from .numbers cimport LARGEST, number, weight_from
from ..state.sums cimport all_within, all_zero_or_one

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


cdef class Encoder:
    def __cinit__(self):
        self.lock = Lock()

    cdef bint ignores(self, Value label) except -1:
        given = label.number if label.item == NULL else <object>label.item
        if type(given) is int or type(given) is float:
            return given == self.ignore
        given = from_tensor("y_true", given)
        return canonical(given[()] if type(given) is np.ndarray else given) == self.ignore

    cdef double label(self, str field, Value value) except? -1:
        """Encodes a `y_true` or `y_pred`."""
        if value.item == NULL:
            return self.codebook.code_of_number(field, value.number)
        return self.codebook.code(field, <object>value.item)

    def encode_label(self, str field, value):
        return self.label(field, value_of(value))

    cdef int scores(self, Value y_score, Row* row, Entry* entries) except -1:
        raise NotImplementedError

    cdef double decision(self, const Row* row) except? -1:
        """The `y_pred` that a row's scores imply."""
        raise NotImplementedError

    cdef const double* codes(self, str field, Column labels, Rows rows) except? NULL:
        """Those of a column of numbers or of a dictionary column, with each class looked up once.
        NULL for any other column, or if a label is bad, so that it is found again with its row."""
        if not (_is_vector(labels) or labels.codes != NULL):
            return NULL
        cdef double* codes = rows.new_column()
        cdef double[::1] known
        cdef Py_ssize_t at
        try:
            if labels.codes == NULL:
                self.codebook.codes_of_numbers(field, labels.numbers, codes, rows.count)
                return codes
            known = np.full(len(labels.items), -1.0)
            for at in range(rows.count):
                if known[labels.codes[at]] < 0:
                    known[labels.codes[at]] = self.label(field, labels.at(at))
                codes[at] = known[labels.codes[at]]
            return codes
        except Refused:
            return NULL

    cdef bint share(self, Column y_true, Column y_pred, Column y_score, Rows rows) except -1:
        """Points `rows` at the caller's arrays, or at their codes, if they are plain and valid."""
        return False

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

    cdef Rows plain_rows(self, Column y_true, Column y_pred, Column weight, Column y_score):
        """The rows of arrays of valid numbers, checked in vector loops; None for any other columns."""
        cdef Rows rows = Rows(y_true.count)
        if not (
            _is_one(weight) or _is_vector(weight) and all_within(weight.numbers, rows.count, 0, LARGEST)
        ) or not self.share(y_true, y_pred, y_score, rows):
            return None
        rows.weight = weight.numbers
        rows.owned += [y_true, y_pred, weight, y_score]
        return rows

    cdef Rows rows(self, Column y_true, Column y_pred, Column weight, Column y_score):
        cdef Rows rows = self.plain_rows(y_true, y_pred, weight, y_score)
        if rows is not None:
            return rows
        rows = Rows(y_true.count)
        cdef double* truths = rows.new_column()
        cdef double* preds = rows.new_column()
        cdef double* scores = NULL if _is_absent(y_score) else rows.new_column()
        cdef double* weights = NULL if _is_one(weight) else rows.new_column()
        cdef bint has_entries = scores != NULL and isinstance(self, MulticlassEncoder)
        cdef Entry[MAX_CLASSES] entries
        cdef Row row
        cdef Py_ssize_t at = 0
        try:
            for at in range(rows.count):
                truths[at] = self.label("y_true", y_true.at(at))
                self.prediction(y_pred.at(at), weight.at(at), y_score.at(at), &row, entries)
                preds[at] = row.pred
                if scores != NULL:
                    scores[at] = row.score
                if weights != NULL:
                    weights[at] = row.weight
                if has_entries:
                    rows.put_entries(at, &row)
        except Refused as refused:
            raise y_true.refusal(refused, at) from None
        rows.truth, rows.pred, rows.score, rows.weight = truths, preds, scores, weights
        return rows


cdef inline bint _is_plain(value, double* out) noexcept:
    """Reads a float that is in range, as nearly every value of a single row is."""
    if type(value) is not float:
        return False
    out[0] = PyFloat_AS_DOUBLE(value)
    return fabs(out[0]) <= LARGEST


@cython.final
cdef class RegressionEncoder(Encoder):
    @property
    def settings(self):
        return {}

    cdef double label(self, str field, Value value) except? -1:
        return number(field, value)

    cdef int row(self, y_true, y_pred, weight, y_score, Row* row, Entry* entries) except -1:
        if (
            _is_plain(y_true, &row.truth) and _is_plain(y_pred, &row.pred) and y_score is None
            and _is_plain(weight, &row.weight) and row.weight >= 0
        ):
            row.score, row.entry_count = NAN, 0
            return 0
        return Encoder.row(self, y_true, y_pred, weight, y_score, row, entries)

    cdef int scores(self, Value y_score, Row* row, Entry* entries) except -1:
        raise bad("y_score", object_of(y_score), "regression takes its prediction as `y_pred`")

    cdef bint share(self, Column y_true, Column y_pred, Column y_score, Rows rows) except -1:
        if not (_is_absent(y_score) and _is_finite(y_true) and _is_finite(y_pred)):
            return False
        rows.truth, rows.pred = y_true.numbers, y_pred.numbers
        return True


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
    cdef bint zero_one  # the classes are their own codes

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
        self.zero_one = self.codebook.labels == [0, 1]

    @property
    def settings(self):
        declared = None if self.codebook.advice else self.codebook.declared
        return {"threshold": self.threshold + 0.0, "classes": declared, "logits": self.logits, "ignore": self.ignore}

    cdef double label(self, str field, Value value) except? -1:
        cdef double x = value.number
        if self.zero_one:
            if value.item != NULL:
                # Small integers are singletons.
                if <object>value.item is ONE or <object>value.item is True:
                    return 1
                if <object>value.item is ZERO or <object>value.item is False:
                    return 0
            elif x == 0 or x == 1:
                return x + 0.0
        return Encoder.label(self, field, value)

    cdef int row(self, y_true, y_pred, weight, y_score, Row* row, Entry* entries) except -1:
        # No branch on the label, which the processor could not predict.
        cdef int positive = (y_true is ONE) | (y_true is True)
        if (
            positive | (y_true is ZERO) | (y_true is False) and self.zero_one and y_pred is None
            and _is_plain(y_score, &row.score) and _is_plain(weight, &row.weight) and row.weight >= 0
        ):
            row.truth, row.pred, row.entry_count = positive, self.decision(row), 0
            return 0
        return Encoder.row(self, y_true, y_pred, weight, y_score, row, entries)

    cdef int scores(self, Value y_score, Row* row, Entry* entries) except -1:
        cdef int i
        if y_score.vector == NULL and (
            y_score.item == NULL or isinstance(<object>y_score.item, float)
            or not _has_several(<object>y_score.item)
        ):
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
        cdef const double* chances = y_score.numbers
        cdef double* decisions
        if not (_is_absent(y_score) or _is_finite(y_score)):
            return False
        rows.truth, rows.score = self.codes("y_true", y_true, rows), y_score.numbers
        if not _is_absent(y_pred):
            rows.pred = self.codes("y_pred", y_pred, rows)
        elif not _is_absent(y_score):
            rows.pred = decisions = rows.new_column()
            if self.logits:
                sigmoids(chances, decisions, rows.count)
                chances = decisions
            decide(chances, self.threshold, self.twin, decisions, rows.count)
        return rows.truth != NULL and rows.pred != NULL

    cdef const double* codes(self, str field, Column labels, Rows rows) except? NULL:
        if self.zero_one and _is_vector(labels) and all_zero_or_one(labels.numbers, rows.count):
            return labels.numbers
        return Encoder.codes(self, field, labels, rows)


cdef object ZERO = 0, ONE = 1


cdef bint _has_several(item) except -1:
    return isinstance(item, (dict, list, tuple)) or not isinstance(item, (int, np.generic)) and (
        isinstance(item, Mapping) or getattr(item, "ndim", 0) > 0
    )


@cython.final
cdef class MulticlassEncoder(Encoder):
    def __init__(self, classes, logits, ignore=None, top_k=None):
        self.codebook = Codebook(classes)
        self.finds_classes = classes is None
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

    cdef bint share(self, Column y_true, Column y_pred, Column y_score, Rows rows) except -1:
        cdef Py_ssize_t width = y_score.width
        cdef bint is_matrix = (
            y_score.numbers != NULL and y_score.names is None and self.codebook.declared is not None
            and width == len(self.codebook.declared)
            and (
                all_within(y_score.numbers, rows.count * width, -LARGEST, LARGEST) if self.logits
                else all_probabilities(y_score.numbers, rows.count, width)
            )
        )
        if not (is_matrix or _is_absent(y_score)):
            return False
        rows.truth = self.codes("y_true", y_true, rows)
        cdef double* likeliest
        cdef Py_ssize_t at
        if is_matrix and rows.truth != NULL:
            rows.pred = likeliest = rows.new_column()
            rows.put_matrix(y_score.numbers, width, likeliest)
            for at in range(rows.count if self.logits else 0):
                entries_to_log_odds(rows.entries + at * width, width)
        if not _is_absent(y_pred):
            rows.pred = self.codes("y_pred", y_pred, rows)
        return rows.truth != NULL and rows.pred != NULL

    cdef double decision(self, const Row* row) except? -1:
        cdef Entry best = row.entries[0], entry
        cdef int i
        for i in range(1, row.entry_count):
            entry = row.entries[i]
            if entry.score > best.score or (
                entry.score == best.score and self.codebook.precedes(entry.code, best.code)
            ):
                best = entry
        return best.code
