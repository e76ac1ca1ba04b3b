"""Checks a caller's values and turns them into rows, one encoder for each task.

Nothing is counted until its encoder has passed it, which is why a refused call changes nothing.
"""

cimport cython
from cpython.float cimport PyFloat_AS_DOUBLE
from libc.math cimport NAN, fabs, isnan
from libc.string cimport memset

from .codebook cimport MAX_CLASSES
from .columns cimport is_absent, object_of, value_of
from .losses cimport decide
from .sums cimport all_within, all_zero_or_one

from collections.abc import Mapping
from decimal import Decimal
from numbers import Real

import numpy as np

from .errors import Refused, bad

# Squares of such values, times such weights, still fit a double.
cdef double LARGEST = 1e100

cdef tuple NUMBER_TYPES = (np.floating, np.integer, np.bool_, Real, Decimal)


cdef double _other_number(str field, item) except? -1:
    if isinstance(item, NUMBER_TYPES) or (
        getattr(item, "shape", None) == () and not np.ma.is_masked(item)
        and np.asarray(item).dtype.kind in "biuf"
    ):
        try:
            return float(item)
        except (OverflowError, TypeError, ValueError):
            return NAN
    raise bad(field, item, "expected a number")


cdef inline double _number(str field, Value value) except? -1:
    cdef double x = value.number
    if value.item != NULL:
        if isinstance(<object>value.item, float):
            x = PyFloat_AS_DOUBLE(<object>value.item)
        elif type(<object>value.item) is int and -1e300 < <object>value.item < 1e300:
            x = <object>value.item
        else:
            x = _other_number(field, <object>value.item)
    if not fabs(x) <= LARGEST:
        raise bad(field, object_of(value), "expected a finite number of size at most 1e100")
    return x


cdef double number(str field, Value value) except? -1:
    return _number(field, value)


cdef double weight_from(str field, Value value) except? -1:
    cdef double weight = _number(field, value)
    if weight < 0:
        raise bad(field, object_of(value), "a weight cannot be negative")
    return weight


cdef inline bint _is_vector(Column values) noexcept:
    return values.numbers != NULL and values.width < 0


cdef inline bint _is_absent(Column values) noexcept:
    return values.count < 0 and values.constant is None


cdef inline bint _is_one(Column values) except -1:
    return values.count < 0 and type(values.constant) is float and values.constant == 1


cdef inline bint _is_finite(Column values) noexcept:
    return _is_vector(values) and all_within(values.numbers, values.count, -LARGEST, LARGEST)


cdef class Encoder:
    def __cinit__(self):
        self.guard = Guard()

    cdef double label(self, str field, Value value) except? -1:
        """Encodes a `y_true` or `y_pred`."""
        if value.item == NULL:
            return self.codebook.code_of_number(field, value.number)
        return self.codebook.code(field, <object>value.item)

    cdef int scores(self, Value y_score, Row* row, Entry* entries) except -1:
        raise NotImplementedError

    cdef double decision(self, const Row* row) except? -1:
        """The `y_pred` that a row's scores imply."""
        raise NotImplementedError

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
            raise refused.in_row(at) from None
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
        return _number(field, value)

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


cdef int _class_scores(Codebook codebook, Value y_score, Entry* entries) except -1:
    """Reads ``{class: score}`` or a row of scores, and returns how many there are."""
    cdef Py_ssize_t i, count = y_score.length
    cdef tuple names = None, items = None
    cdef unsigned char[MAX_CLASSES] seen
    if y_score.vector != NULL:
        names = <tuple>y_score.names
    else:
        given = object_of(y_score)
        if type(given) is dict or isinstance(given, Mapping) or hasattr(given, "to_dict"):
            names = tuple(given.keys())
            items = tuple(given.values() if isinstance(given, Mapping) else given)
        elif isinstance(given, (list, tuple)):
            items = tuple(given)
        elif getattr(given, "ndim", None) == 1:
            items = tuple(given.tolist())
        else:
            raise bad("y_score", given, "expected {class: probability} or a row of probabilities")
        count = len(items)

    if names is None and codebook.declared is None:
        raise bad("y_score", object_of(y_score), "give `classes` to say which score is whose")
    if names is None and count != len(codebook.declared):
        raise Refused(
            f"y_score has {count:,} scores for {len(codebook.declared):,} classes", "bad_y_score"
        )
    if not 0 < count <= MAX_CLASSES:
        raise Refused(f"y_score names {count:,} classes: give 1 to {MAX_CLASSES:,}", "bad_y_score")
    if names is not None:
        memset(seen, 0, sizeof(seen))
    cdef Entry* entry = entries
    for i in range(count):
        if items is None:
            entry.score = _number("y_score", Value(NULL, y_score.vector[i], NULL, 0, NULL))
        elif items[i] is None and names is not None:
            continue  # how a column of structs says that a row leaves a class out
        else:
            entry.score = _number("y_score", value_of(items[i]))
        entry.code = i
        if names is not None:
            entry.code = codebook.code("y_score", names[i])
            if seen[entry.code]:
                raise bad("y_score", names[i], "the row names this class twice")
            seen[entry.code] = True
        entry += 1
    if entry == entries:
        raise bad("y_score", None, "no class in the row has a score")
    return entry - entries


@cython.final
cdef class BinaryEncoder(Encoder):
    cdef readonly double threshold
    cdef bint zero_one  # the classes are their own codes

    def __init__(self, threshold, classes):
        self.threshold = _number("threshold", value_of(threshold))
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
        return {"threshold": self.threshold + 0.0, "classes": declared}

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
            row.score = _number("y_score", y_score)
            return 0
        row.score = 0
        for i in range(_class_scores(self.codebook, y_score, entries)):
            if entries[i].code == 1:
                row.score = entries[i].score
        return 0

    cdef double decision(self, const Row* row) except? -1:
        return row.score >= self.threshold

    cdef bint share(self, Column y_true, Column y_pred, Column y_score, Rows rows) except -1:
        cdef double* decisions
        if not (self.zero_one and _is_vector(y_true) and all_zero_or_one(y_true.numbers, rows.count)):
            return False
        if not (_is_absent(y_score) or _is_finite(y_score)):
            return False
        if _is_vector(y_pred) and all_zero_or_one(y_pred.numbers, rows.count):
            rows.pred = y_pred.numbers
        elif _is_absent(y_pred) and not _is_absent(y_score):
            rows.pred = decisions = rows.new_column()
            decide(y_score.numbers, self.threshold, decisions, rows.count)
        else:
            return False
        rows.truth, rows.score = y_true.numbers, y_score.numbers
        return True


cdef object ZERO = 0, ONE = 1


cdef bint _has_several(item) except -1:
    return isinstance(item, (dict, list, tuple)) or not isinstance(item, (int, np.generic)) and (
        isinstance(item, Mapping) or getattr(item, "ndim", 0) > 0
    )


@cython.final
cdef class MulticlassEncoder(Encoder):
    def __init__(self, classes):
        self.codebook = Codebook(classes)

    @property
    def settings(self):
        return {"classes": self.codebook.declared}

    cdef int scores(self, Value y_score, Row* row, Entry* entries) except -1:
        row.entry_count = _class_scores(self.codebook, y_score, entries)
        row.entries = entries
        row.score = 0
        return 0

    cdef bint share(self, Column y_true, Column y_pred, Column y_score, Rows rows) except -1:
        cdef Py_ssize_t width = y_score.width
        cdef bint is_matrix = (
            y_score.numbers != NULL and y_score.names is None and self.codebook.declared is not None
            and width == len(self.codebook.declared)
            and all_within(y_score.numbers, rows.count * width, -LARGEST, LARGEST)
        )
        if not (is_matrix or _is_absent(y_score)):
            return False
        if not (_is_vector(y_true) and (_is_vector(y_pred) or is_matrix and _is_absent(y_pred))):
            return False
        cdef double* truths = rows.new_column()
        cdef double* preds = rows.new_column()
        if is_matrix:
            rows.put_matrix(y_score.numbers, width, preds)
        try:
            self.codebook.codes_of_numbers("y_true", y_true.numbers, truths, rows.count)
            if _is_vector(y_pred):
                self.codebook.codes_of_numbers("y_pred", y_pred.numbers, preds, rows.count)
        except Refused:
            return False  # to be found again, with its row
        rows.truth, rows.pred = truths, preds
        return True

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
