from .codebook cimport Codebook
from .columns cimport Column, Value
from .lock cimport Lock
from .rows cimport Entry, Row, Rows


cdef class Encoder:
    cdef readonly Codebook codebook
    cdef readonly Lock lock  # of every accumulator and window that shares this encoder
    cdef readonly bint is_binary, has_entries
    cdef bint finds_classes    # and so may give a code that no row uses to another class
    cdef readonly bint logits  # a row's scores are log-odds, each of a class against the rest
    cdef double no_chance      # the score of a class that a row leaves out
    cdef readonly object ignore  # the label of the rows to leave out, or None
    cdef readonly int top_k      # or 0

    cdef bint ignores(self, Value label) except -1
    cdef double label(self, str field, Value value) except? -1
    cdef int scores(self, Value y_score, Row* row, Entry* entries) except -1
    cdef double decision(self, const Row* row) except? -1
    cdef const double* codes(self, str field, Column labels, Rows rows) except? NULL
    cdef bint share(self, Column y_true, Column y_pred, Column y_score, Rows rows) except -1

    cdef int prediction(
        self, Value y_pred, Value weight, Value y_score, Row* row, Entry* entries
    ) except -1
    cdef int row(self, y_true, y_pred, weight, y_score, Row* row, Entry* entries) except -1
    cdef bint is_label(self, double encoded) noexcept
    cdef bint could_make(self, const Row* row) noexcept
    cdef Rows rows(self, Column y_true, Column y_pred, Column weight, Column y_score)
    cdef int fill(self, Column y_true, Column y_pred, Column weight, Column y_score, Rows rows) except -1
