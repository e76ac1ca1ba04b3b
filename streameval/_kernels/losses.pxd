from libc.stdint cimport int64_t

from .sums cimport Term


cdef extern from "losses.h" nogil:
    double surprise(double p)
    double binary_log_loss(double truth, double p)
    double binary_brier(double truth, double p)
    void binary_losses(const double* truth, const double* scores, double* log_loss, double* brier, int n)
    void count_positives(const double* truth, const double* pred, int64_t* counts, int n)
    void decide(const double* scores, double threshold, double* pred, Py_ssize_t n)
    Term fourth_power_term(double x)
    int regression_terms(
        const double* truth, const double* pred,
        double* error, double* absolute, double* relative, double* fourth, int n,
    )
