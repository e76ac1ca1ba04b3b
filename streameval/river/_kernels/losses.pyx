"""What each error and loss makes of a row, for a regression kernel."""

from libc.math cimport NAN, fabs, log1p

from streameval._kernels.input.columns cimport value_of
from streameval._kernels.input.numbers cimport LARGEST, number
from streameval._kernels.input.rows cimport Row
from streameval._kernels.state.losses cimport binary_log_loss, is_probability, surprise
from .values cimport is_comparable, is_number, real, require_class
from .views cimport DIVERGED, USABLE, ClassScores, NumberView, read_scores

from streameval._kernels.input.errors import bad

cdef object ZERO = 0, ONE = 1


cdef class Errors(NumberView):
    cdef int encode(self, y_true, y_pred, Row* row) except -1:
        row.truth = real("y_true", y_true) if is_number(y_true) else NAN
        if not fabs(row.truth) <= LARGEST:
            row.truth = number("y_true", value_of(y_true))
        row.pred = real("y_pred", y_pred)
        return USABLE if fabs(row.pred) <= LARGEST else DIVERGED


cdef class LogErrors(Errors):
    cdef int encode(self, y_true, y_pred, Row* row) except -1:
        if Errors.encode(self, y_true, y_pred, row) == DIVERGED:
            return DIVERGED
        if row.truth <= -1 or row.pred <= -1:
            field, value = ("y_true", y_true) if row.truth <= -1 else ("y_pred", y_pred)
            raise bad(field, value, "a logarithmic error needs values over -1")
        row.truth, row.pred = log1p(row.truth), log1p(row.pred)
        return USABLE


# The next three put a row's loss in `pred` and leave `truth` at 0, so that a regression kernel's
# mean absolute error is their mean loss.


cdef class SymmetricErrors(Errors):
    cdef int encode(self, y_true, y_pred, Row* row) except -1:
        cdef int kind = Errors.encode(self, y_true, y_pred, row)
        cdef double size = fabs(row.truth) + fabs(row.pred)
        row.truth, row.pred = 0, 2 * fabs(row.pred - row.truth) / size if size else 0
        return kind


cdef class Surprises(NumberView):
    cdef int encode(self, y_true, y_pred, Row* row) except -1:
        if not isinstance(y_pred, dict):
            raise bad("y_pred", y_pred, "expected {class: probability}")
        cdef ClassScores read
        read_labelled(y_pred, y_true, &read)
        row.pred = surprise(read.own)
        return USABLE if read.proper else DIVERGED


cdef class BinarySurprises(NumberView):
    cdef int encode(self, y_true, y_pred, Row* row) except -1:
        cdef ClassScores read
        if not isinstance(y_pred, dict):
            read.own = real("y_pred", y_pred)
            read.proper = is_probability(read.own)
            row.pred = binary_log_loss(is_true(y_true), read.own, False)
        else:
            scores = read_labelled(y_pred, y_true, &read)
            if read.named or not scores.keys() <= {False, True} or is_third_class(y_true):
                row.pred = surprise(read.own)
            else:
                row.pred = binary_log_loss(is_true(y_true), scores.get(True, 0.0), False)
        return USABLE if read.proper else DIVERGED


cdef bint is_third_class(y_true) except -1:
    return is_comparable(y_true, True) and y_true not in (1, 0, -1)


cdef inline bint is_true(y_true) except -1:
    if (type(y_true) is bool) | (y_true is ZERO) | (y_true is ONE):
        return (y_true is True) | (y_true is ONE)
    require_class("y_true", y_true)
    if y_true not in (1, 0, -1):
        why = "LogLoss has no pos_val, so give y_pred as {class: probability}, with this class"
        raise bad("y_true", y_true, why)
    return y_true == 1


cdef inline dict read_labelled(dict scores, y_true, ClassScores* out):
    require_class("y_true", y_true)
    scores = read_scores(scores, y_true, out)
    if not out.named and y_true != y_true:
        raise bad("y_true", y_true, "not a class")
    return scores
