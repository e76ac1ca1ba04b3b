# The confusion matrix of labels that are small integers.

from libc.stdint cimport int64_t
from libc.string cimport memset

cdef enum:
    FEW = 32


cdef inline int64_t count_pairs(const int64_t* truths, const int64_t* preds, Py_ssize_t n, int64_t[FEW][FEW] counts) noexcept nogil:
    """Returns the bits that any label has. The counts are right only if those are under `FEW`."""
    cdef int64_t truth, pred, bits = 0
    cdef Py_ssize_t at
    memset(counts, 0, FEW * FEW * sizeof(int64_t))
    for at in range(n):
        truth, pred = truths[at], preds[at]
        bits |= truth | pred
        counts[truth & (FEW - 1)][pred & (FEW - 1)] += 1
    return bits
