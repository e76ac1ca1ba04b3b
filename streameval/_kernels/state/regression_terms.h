/* What a row adds to the sums of a regression accumulator, one row or a block at a time. The two
 * give the same bits. */
#pragma once

#include "error_bins.h"

/* In the order of `Total` in regression.pyx. */
enum {
    TARGET, TARGET_SQUARED, ERROR, ERROR_SQUARED, ERROR_FOURTH, ABSOLUTE, RELATIVE,
    TARGET_SIZE, TARGET_CUBED, TARGET_FOURTH, RELATIVE_SQUARED, ERROR_BY_TARGET, WEIGHED_SQUARED, TOTALS
};

/* The bits kept of a term that only sets the width of an interval, as short terms are quicker to
 * sum. The target's powers keep all 53, which their mean's powers will mostly cancel. */
#define SHORT 32

HOT double cut(double x, int bits) { return double_of(bits_of(x) & -(1LL << (53 - bits))); }

HOT double short_square(double x) { return cut(x * x, SHORT); }

HOT double fourth(double x) { return (x * x) * (x * x); }

/* An error as a share of its target, or 0 if that is 0. */
HOT double relative_error(double truth, double error) {
    double share = fabs(error / truth);
    return truth != 0 ? share : 0.0;
}

/* x as a double from 2^-200 to 2^200 in size, or 0, times the power of two in `exponent`. */
HOT double tamed(double x, int *exponent) {
    *exponent = 0;
    if (RARELY(fabs(x) > 0x1p200 || (fabs(x) < 0x1p-200 && x != 0))) return frexp(x, exponent);
    return x;
}

HOT int sum_add_scaled(Sum *sum, double x, int exponent, double weight) {
    Term term = term_of(x);
    return sum_add_weighted(sum, (Term){term.mantissa, term.exponent + exponent}, weight);
}

/* Adds a row, or takes it back if `weight` is negative. `relative` is finite. */
HOT int add_terms_of_row(Sum *sums, double truth, double error, double relative, double weight) {
    int ty, te, tr, tw;
    double y = tamed(truth, &ty), e = tamed(error, &te), r = tamed(relative, &tr), w = tamed(weight, &tw);
    return sum_add(sums + TARGET, truth, weight)
         | sum_add_square(sums + TARGET_SQUARED, truth, weight)
         | sum_add(sums + ERROR, error, weight)
         | sum_add_square(sums + ERROR_SQUARED, error, weight)
         | sum_add_scaled(sums + ERROR_FOURTH, cut(fourth(e), SHORT), 4 * te, weight)
         | sum_add(sums + ABSOLUTE, fabs(error), weight)
         | sum_add(sums + RELATIVE, relative, weight)
         | sum_add(sums + TARGET_SIZE, fabs(truth), weight)
         | sum_add_scaled(sums + TARGET_CUBED, y * y * y, 3 * ty, weight)
         | sum_add_scaled(sums + TARGET_FOURTH, fourth(y), 4 * ty, weight)
         | sum_add_scaled(sums + RELATIVE_SQUARED, short_square(r), 2 * tr, weight)
         | sum_add_scaled(sums + ERROR_BY_TARGET, cut(fabs(e * y), SHORT), te + ty, weight)
         | sum_add_scaled(sums + WEIGHED_SQUARED, short_square(w * e), 2 * (tw + te), weight < 0 ? -1 : 1);
}

/* Whether a fourth power, and a ratio's square, are normal doubles. */
HOT int are_tame(Terms terms) { return terms.top <= 200 && terms.low >= -200; }

/* Adds n rows, and counts in `zeros` the targets of 0. `weights` is NULL if all are 1. Returns 1;
 * or 0 with nothing added, if a value is too large or small; or -1. */
VECTORISED int add_terms_of_block(Sum *sums, ErrorBins *bins, const double *restrict truth,
                                  const double *restrict pred, const double *weights, int n, int *zeros) {
    double e[BLOCK] ALIGNED, shares[BLOCK] ALIGNED, made[BLOCK] ALIGNED;
    int64_t zero_targets = 0;
    for (int i = 0; i < n; i++) {
        e[i] = pred[i] - truth[i];
        shares[i] = relative_error(truth[i], e[i]);
        zero_targets += truth[i] == 0 ? 1LL : 0;
    }
    Terms target = measured(truth, n), error = measured(e, n), factors = measured(weights, weights ? n : 0);
    if (!are_tame(target) || !are_tame(error) || !are_tame(factors)) return 0;
    Terms share = measured(shares, n), weighed = product(error, factors, 53, NULL);
    Terms square = product(target, target, 53, NULL), error_square = product(error, error, 53, NULL);
    const Terms *weight = weights ? &factors : NULL;
    *zeros = zero_targets;
    TRY(sum_add_column(sums + TARGET, target, weight));
    TRY(sum_add_squares(sums + TARGET_SQUARED, target, weight));
    TRY(sum_add_column(sums + ERROR, error, weight));
    TRY(sum_add_squares(sums + ERROR_SQUARED, error, weight));
    TRY(sum_add_column(sums + RELATIVE, share, weight));

#define ADD(total, term, bounds) do { \
        for (int i = 0; i < n; i++) made[i] = term; \
        Terms column = bounds; \
        column.at = made; \
        TRY(sum_add_column(sums + total, column, weight)); \
    } while (0)
    ADD(ERROR_FOURTH, cut(fourth(e[i]), SHORT), product(error_square, error_square, SHORT, NULL));
    ADD(ABSOLUTE, fabs(e[i]), error);
    ADD(TARGET_SIZE, fabs(truth[i]), target);
    ADD(TARGET_CUBED, truth[i] * truth[i] * truth[i], product(square, target, 53, NULL));
    ADD(TARGET_FOURTH, fourth(truth[i]), product(square, square, 53, NULL));
    ADD(RELATIVE_SQUARED, short_square(shares[i]), product(share, share, SHORT, NULL));
    ADD(ERROR_BY_TARGET, cut(fabs(e[i] * truth[i]), SHORT), product(error, target, SHORT, NULL));
    weight = NULL;
    if (weights) ADD(WEIGHED_SQUARED, short_square(weights[i] * e[i]), product(weighed, weighed, SHORT, NULL));
    else ADD(WEIGHED_SQUARED, short_square(e[i]), product(error, error, SHORT, NULL));
#undef ADD
    TRY(bins_add_block(bins, error, weights));
    return 1;
}
