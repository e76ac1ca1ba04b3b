from libc.stdint cimport int16_t, uint16_t

from .sums cimport Sum


cdef extern from "regression_terms.h" nogil:
    enum: TOTALS

    ctypedef uint16_t Digits[64]

    ctypedef struct Octave:
        Digits* digits
        int16_t id, low, count

    ctypedef struct ErrorBins:
        Octave* octaves
        int count
        double factor

    double relative_error(double truth, double error)
    int add_terms_of_row(Sum* sums, double truth, double error, double relative, double weight)
    int add_terms_of_block(
        Sum* sums, ErrorBins*, const double* truth, const double* pred, const double* weights, int n, int* zeros
    )
    void bins_clear(ErrorBins*)
    int bins_settle(ErrorBins*)
    int bins_add(ErrorBins*, double error, double weight)
    int bins_add_digits(ErrorBins*, int id, int digit, const char* digits)
    int bins_hold(ErrorBins*, double error, double weight)
    int bins_merge(ErrorBins*, ErrorBins* other)
    void bins_quantiles(const ErrorBins*, double* shares, int n)
