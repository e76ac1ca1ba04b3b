/* What a row adds to the sums of a regression accumulator, one row or a block at a time. The two
 * give the same bits. */
#pragma once

#include "error_bins.h"

/* In the order of `Total` in regression.pyx. */
enum {
    TARGET, TARGET_SQUARED, ERROR, ERROR_SQUARED, ERROR_FOURTH, ABSOLUTE, RELATIVE,
    TARGET_SIZE, TARGET_CUBED, TARGET_FOURTH, RELATIVE_SQUARED, ERROR_BY_TARGET, TOTALS
};

/* The bits kept of a term that only sets the width of an interval, as short terms are quicker to
 * sum. The target's powers keep all 53, which their mean's powers will mostly cancel. */
#define SHORT 32

HOT double cut(double x, int bits) { return double_of(bits_of(x) & -(1LL << (53 - bits))); }

/* A rounded product, with the exponent set aside so that it cannot overflow. */
HOT Term term_times(Term a, Term b, int bits) {
    Term term = term_of(cut((double)a.mantissa * (double)b.mantissa, bits));
    return (Term){term.mantissa, term.exponent + a.exponent + b.exponent};
}

/* Its error as a share of its target, or 0 if that is 0. */
HOT double relative_error(double truth, double error) {
    double share = fabs(error / truth);
    return truth != 0 ? share : 0.0;
}

/* Adds a row, or takes it back if `weight` is negative. `relative` is finite. */
HOT int add_terms_of_row(Sum *sums, double truth, double error, double relative, double weight) {
    Term target = term_of(truth), size = term_of(fabs(truth)), absolute = term_of(fabs(error));
    Term share = term_of(relative), square = term_times(size, size, 53);
    Term error_square = term_times(absolute, absolute, 53);
    return sum_add_weighted(sums + TARGET, target, weight)
         | sum_add_square(sums + TARGET_SQUARED, truth, weight)
         | sum_add(sums + ERROR, error, weight)
         | sum_add_square(sums + ERROR_SQUARED, error, weight)
         | sum_add_weighted(sums + ERROR_FOURTH, term_times(error_square, error_square, SHORT), weight)
         | sum_add_weighted(sums + ABSOLUTE, absolute, weight)
         | sum_add_weighted(sums + RELATIVE, share, weight)
         | sum_add_weighted(sums + TARGET_SIZE, size, weight)
         | sum_add_weighted(sums + TARGET_CUBED, term_times(square, target, 53), weight)
         | sum_add_weighted(sums + TARGET_FOURTH, term_times(square, square, 53), weight)
         | sum_add_weighted(sums + RELATIVE_SQUARED, term_times(share, share, SHORT), weight)
         | sum_add_weighted(sums + ERROR_BY_TARGET, term_times(absolute, size, SHORT), weight);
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
    Terms target = measured(truth, n), error = measured(e, n);
    if (!are_tame(target) || !are_tame(error)) return 0;
    Terms share = measured(shares, n), factors = measured(weights, weights ? n : 0);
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
    ADD(ERROR_FOURTH, cut((e[i] * e[i]) * (e[i] * e[i]), SHORT), product(error_square, error_square, SHORT, NULL));
    ADD(ABSOLUTE, fabs(e[i]), error);
    ADD(TARGET_SIZE, fabs(truth[i]), target);
    ADD(TARGET_CUBED, (truth[i] * truth[i]) * truth[i], product(square, target, 53, NULL));
    ADD(TARGET_FOURTH, (truth[i] * truth[i]) * (truth[i] * truth[i]), product(square, square, 53, NULL));
    ADD(RELATIVE_SQUARED, cut(shares[i] * shares[i], SHORT), product(share, share, SHORT, NULL));
    ADD(ERROR_BY_TARGET, cut(fabs(e[i] * truth[i]), SHORT), product(error, target, SHORT, NULL));
#undef ADD
    TRY(bins_add_block(bins, error, weights));
    return 1;
}
