from .codebook cimport Codebook
from .columns cimport Value
from .rows cimport Entry


cdef int read_class_scores(Codebook codebook, Value y_score, Entry* entries, bint logits) except -1
cdef void entries_to_log_odds(Entry* entries, int count) noexcept nogil
