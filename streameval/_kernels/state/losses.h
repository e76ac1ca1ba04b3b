/* The terms that a row adds to the sums, for one row and for a block. Each term is written once
 * and used by both, so the two give the same bits. */
#pragma once

#include <float.h>

#include "blocks.h"

/* -ln(p) for p up to 1, within 2 ulp. The C library's log and exp differ in their last bit between
 * systems, and a loop that calls them is not vectorised. With p = m × 2^k and m near 1,
 * ln m = 2 (s + s³/3 + s⁵/5 + …) for s = (m - 1) / (m + 1). */
HOT double negative_log(double p) {
    uint64_t halvings = (bits_of(M_SQRT2) - bits_of(p)) >> 52;
    double m = double_of(bits_of(p) + (halvings << 52));
    double k = double_of(bits_of(0x1p52) + halvings) - 0x1p52;
    double s = (m - 1) / (m + 1), z = s * s, z2 = z * z, z4 = z2 * z2;
    double tail = (1. / 3 + z * (1. / 5)) + z2 * (1. / 7 + z * (1. / 9))
                + z4 * ((1. / 11 + z * (1. / 13)) + z2 * (1. / 15 + z * (1. / 17)) + z4 * (1. / 19));
    return k * M_LN2 - 2 * (s + s * z * tail);
}

/* The same, with p clipped to [ε, 1 - ε]. */
HOT double surprise(double p) {
    p = p > DBL_EPSILON ? p : DBL_EPSILON;
    return negative_log(p < 1 - DBL_EPSILON ? p : 1 - DBL_EPSILON);
}

/* e^x for x up to 0, within 2 ulp, and 0 under -708. It is 2^k e^r for the whole k nearest to
 * x / ln 2, which leaves r small enough for a short series. ln 2 is in two parts, so that k times
 * the first is exact. */
HOT double decay(double x) {
    double bounded = x > -708 ? x : -708, shifted = bounded * M_LOG2E + 0x1.8p52, k = shifted - 0x1.8p52;
    double r = (bounded - k * 0x1.62e42feep-1) - k * 0x1.a39ef35793c76p-33, r2 = r * r, r4 = r2 * r2;
    double tail = (1. / 2 + r * (1. / 6)) + r2 * (1. / 24 + r * (1. / 120))
                + r4 * ((1. / 720 + r * (1. / 5040)) + r2 * (1. / 40320 + r * (1. / 362880))
                        + r4 * ((1. / 3628800 + r * (1. / 39916800))
                                + r2 * (1. / 479001600 + r * (1. / 6227020800))));
    double power = double_of((bits_of(shifted) + 1023) << 52);
    return (1 + (r + r2 * tail)) * (x > -708 ? power : 0.0);
}

HOT double sigmoid(double logit) {
    double odds = decay(-fabs(logit));
    return (logit < 0 ? odds : 1.0) / (1 + odds);
}

VECTORISED void sigmoids(const double *logits, double *out, Py_ssize_t n) {
    for (Py_ssize_t i = 0; i < n; i++) out[i] = sigmoid(logits[i]);
}

/* Rounding can take a probability this far past 0 or 1, and a row of them this far past 1 in all. */
#define SLIP 1e-6
#define MOST_IN_ALL 1.05

HOT int is_probability(double p) { return (p >= -SLIP) & (p <= 1 + SLIP); }

/* Whether each row of a matrix with two columns is of probabilities. */
VECTORISED int all_probabilities(const double *pairs, Py_ssize_t rows) {
    int64_t good = 0;
    for (Py_ssize_t row = 0; row < rows; row++) good += pairs[2 * row] + pairs[2 * row + 1] <= MOST_IN_ALL;
    return good == rows && all_within(pairs, 2 * rows, -SLIP, 1 + SLIP);
}

/* Turns a row of logits into each class's log-odds against the rest: the logit of its softmax.
 * That ranks as the probability does, and still tells rows apart where that rounds to 1.
 *
 * The classes under the top one are measured against the second, so their sum is at least 1, and
 * it is taken in whole units of 2^-52, so their order does not matter. */
VECTORISED void to_log_odds(double *restrict scores, double *restrict spare, int n, double largest) {
    int top = 0;
    for (int i = 1; i < n; i++) top = scores[i] > scores[top] ? i : top;
    double first = scores[top], second = -4 * largest;
    scores[top] = second;
    for (int i = 0; i < n; i++) second = scores[i] > second ? scores[i] : second;
    int64_t units = 0;
    for (int i = 0; i < n; i++) {
        spare[i] = decay(scores[i] - second);
        units += bits_of(1 + spare[i]) - bits_of(1.0);
    }
    double rest = units * 0x1p-52, gap = decay(second - first);
    for (int i = 0; i < n; i++) {
        double odds = (scores[i] - first) - negative_log(1 / (1 + gap * (rest - spare[i])));
        scores[i] = odds > -largest ? odds : -largest;
    }
    scores[top] = Py_MIN((first - second) - negative_log(1 / rest), largest);
}

/* A score is a logit if `logits`, and otherwise a probability. */
HOT double binary_log_loss(double truth, double score, int logits) {
    if (logits) return surprise(sigmoid(truth != 0 ? score : -score));
    return surprise(truth != 0 ? score : 1 - score);
}

HOT double probability_of(double score, int logits) {
    if (logits) return sigmoid(score);
    score = score > 0 ? score : 0.0;
    return score < 1 ? score : 1.0;
}

HOT double binary_brier(double truth, double score, int logits) {
    double miss = truth - probability_of(score, logits);
    return miss * miss;
}

HOT void each_binary_loss(const double *restrict truth, const double *restrict scores, int logits,
                          double *restrict log_loss, double *restrict brier, int n) {
    for (int i = 0; i < n; i++) {
        log_loss[i] = binary_log_loss(truth[i], scores[i], logits);
        brier[i] = binary_brier(truth[i], scores[i], logits);
    }
}

VECTORISED void binary_losses(const double *truth, const double *scores, int logits, double *log_loss,
                              double *brier, int n) {
    if (logits) each_binary_loss(truth, scores, 1, log_loss, brier, n);
    else each_binary_loss(truth, scores, 0, log_loss, brier, n);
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

/* `twin` is the threshold as a float32. `pred` may be `scores`. */
VECTORISED void decide(const double *scores, double threshold, double twin, double *pred, Py_ssize_t n) {
    for (Py_ssize_t i = 0; i < n; i++) pred[i] = (scores[i] >= threshold) | (scores[i] == twin) ? 1.0 : 0.0;
}
