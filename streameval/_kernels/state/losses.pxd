from libc.stdint cimport int64_t


cdef extern from "losses.h" nogil:
    const double SLIP, MOST_IN_ALL

    double surprise(double p)
    double sigmoid(double logit)
    void sigmoids(const double* logits, double* out, Py_ssize_t n)
    bint is_probability(double p)
    bint all_probabilities(const double* pairs, Py_ssize_t rows)
    void to_log_odds(double* scores, double* spare, int n, double largest)
    double probability_of(double score, bint logits)
    double binary_log_loss(double truth, double score, bint logits)
    double binary_brier(double truth, double score, bint logits)
    void binary_losses(
        const double* truth, const double* scores, bint logits, double* log_loss, double* brier, int n
    )
    void count_positives(const double* truth, const double* pred, int64_t* counts, int n)
    void decide(const double* scores, double threshold, double twin, double* pred, Py_ssize_t n)
