/* The terms that a row adds to the sums, for one row and for a block. Each term is written once
 * and used by both, so the two give the same bits. */
#pragma once

#include <float.h>

#include "blocks.h"

/* -ln(p) with p clipped to [ε, 1 - ε], within 2 ulp. The C library's log differs in its last bit
 * between systems, and a loop that calls it is not vectorised. With p = m × 2^k and m near 1,
 * ln m = 2 (s + s³/3 + s⁵/5 + …) for s = (m - 1) / (m + 1). */
HOT double surprise(double p) {
    p = p > DBL_EPSILON ? p : DBL_EPSILON;
    p = p < 1 - DBL_EPSILON ? p : 1 - DBL_EPSILON;
    uint64_t halvings = (bits_of(M_SQRT2) - bits_of(p)) >> 52;
    double m = double_of(bits_of(p) + (halvings << 52));
    double k = double_of(bits_of(0x1p52) + halvings) - 0x1p52;
    double s = (m - 1) / (m + 1), z = s * s, z2 = z * z, z4 = z2 * z2;
    double tail = (1. / 3 + z * (1. / 5)) + z2 * (1. / 7 + z * (1. / 9))
                + z4 * ((1. / 11 + z * (1. / 13)) + z2 * (1. / 15 + z * (1. / 17)) + z4 * (1. / 19));
    return k * M_LN2 - 2 * (s + s * z * tail);
}

HOT double binary_log_loss(double truth, double p) { return surprise(truth != 0 ? p : 1 - p); }

HOT double binary_brier(double truth, double p) { return (truth - p) * (truth - p); }

/* Every score is in [0, 1]. */
VECTORISED void binary_losses(const double *restrict truth, const double *restrict scores,
                              double *restrict log_loss, double *restrict brier, int n) {
    for (int i = 0; i < n; i++) {
        log_loss[i] = binary_log_loss(truth[i], scores[i]);
        brier[i] = binary_brier(truth[i], scores[i]);
    }
}

/* counts = rows that are positive, predicted positive, and both. */
VECTORISED void count_positives(const double *truth, const double *pred, int64_t *counts, int n) {
    int64_t actual = 0, predicted = 0, both = 0;
    for (int i = 0; i < n; i++) {
        /* Of 0.0, -0.0 and 1.0, only the last has bit 52 set. */
        uint64_t t = bits_of(truth[i]) >> 52 & 1, p = bits_of(pred[i]) >> 52 & 1;
        actual += t;
        predicted += p;
        both += t & p;
    }
    counts[0] = actual;
    counts[1] = predicted;
    counts[2] = both;
}

VECTORISED void decide(const double *restrict scores, double threshold, double *restrict pred,
                       Py_ssize_t n) {
    for (Py_ssize_t i = 0; i < n; i++) pred[i] = scores[i] >= threshold ? 1.0 : 0.0;
}

/* To 32 bits. It only sets the width of an interval, and short terms are quicker to sum. */
#define FOURTH_POWER_BITS (-(1LL << 21))

HOT double fourth_power(double x) { return double_of(bits_of((x * x) * (x * x)) & FOURTH_POWER_BITS); }

/* fourth_power, with the exponent set aside so that it cannot overflow. */
HOT Term fourth_power_term(double x) {
    Term term = term_of(x), power = term_of(fourth_power(term.mantissa));
    return (Term){power.mantissa, power.exponent + 4 * term.exponent};
}

/* Fills each row's error and the terms made from it. Returns how many targets are 0, or -1 if some
 * value is so large or small that its terms would not fit a double. */
VECTORISED int regression_terms(const double *restrict truth, const double *restrict pred,
                                double *restrict error, double *restrict absolute,
                                double *restrict relative, double *restrict fourth, int n) {
    int64_t zeros = 0, wild = 0;
    for (int i = 0; i < n; i++) {
        error[i] = pred[i] - truth[i];
        double size = fabs(error[i]), share = size / fabs(truth[i]);
        absolute[i] = size;
        relative[i] = truth[i] != 0 ? share : 0.0;
        fourth[i] = fourth_power(size);
        zeros += truth[i] == 0 ? 1LL : 0;
        wild |= ((size > 0x1p200) | ((size < 0x1p-200) & (size != 0)) | (relative[i] > 0x1p900)) ? -1LL : 0;
    }
    return wild ? -1 : zeros;
}
