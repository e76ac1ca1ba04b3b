/* Exact sums of a block of terms at a time, in loops that the compiler vectorises.
 *
 * Adding 1.5 × 2^52 to a smaller number rounds it to a whole one, and leaves that whole number in
 * the low bits of the result. Scaled to the block's largest term, the same step peels the leading
 * 50 bits off every term as integers, which add without error; what is left of each term is
 * exact, and is peeled in turn. 2.75 peels to 3 and -0.25. The totals are those that sums.h
 * gives one term at a time.
 */
#pragma once

#include "sums.h"

typedef struct {
    int64_t high, low;  /* in units of 2^exponent and 2^(exponent - 51) */
    int exponent, finished;
} Peeled;

VECTORISED Peeled peel(const double *terms, double *left, int n) {
    int32_t top = 0;
    for (int i = 0; i < n; i++) {
        int32_t word = (bits_of(terms[i]) >> 32) & 0x7fffffff;
        top = word > top ? word : top;
    }
    /* The floor keeps both constants normal; smaller terms are left over. */
    int exponent = Py_MAX((top >> 20) - 1022 - 50, -1000);
    double first = ldexp(1.5, exponent + 52), second = ldexp(1.5, exponent + 1);
    uint64_t high = 0, low = 0, any = 0;
    for (int i = 0; i < n; i++) {
        double a = terms[i] + first, rest = terms[i] - (a - first);
        double b = rest + second;
        rest -= b - second;
        high += bits_of(a);
        low += bits_of(b);
        any |= bits_of(rest);
        left[i] = rest;
    }
    return (Peeled){high - n * bits_of(first), low - n * bits_of(second), exponent, !(any << 1)};
}

/* high + low = a × b exactly. False if a product is too small or too large for that. */
VECTORISED int multiply_exactly(const double *restrict a, const double *restrict b,
                                double *restrict high, double *restrict low, int n) {
    int64_t wild = 0;
    for (int i = 0; i < n; i++) {
        high[i] = a[i] * b[i];
        low[i] = __builtin_fma(a[i], b[i], -high[i]);
        double size = fabs(high[i]);
        wild |= (size > 0x1p1000) | ((size < 0x1p-900) & (a[i] != 0) & (b[i] != 0)) ? -1LL : 0;
    }
    return !wild;
}

/* Adds at most BLOCK terms, each under 2^1000 in size. */
COLD int sum_add_terms(Sum *sum, const double *terms, int n) {
    double left[2][BLOCK];
    for (int round = 0; round < 2; round++) {
        Peeled peeled = peel(terms, left[round], n);
        TRY(sum_add_integer(sum, peeled.high, peeled.exponent));
        TRY(sum_add_integer(sum, peeled.low, peeled.exponent - 51));
        if (peeled.finished) return 0;
        terms = left[round];
    }
    for (int i = 0; i < n; i++) TRY(sum_add(sum, terms[i], 1.0));
    return 0;
}

/* Adds weights[i] × terms[i]; `weights` is NULL if all are 1. */
COLD int sum_add_block(Sum *sum, const double *terms, const double *weights, int n) {
    double high[BLOCK], low[BLOCK];
    if (!weights) return sum_add_terms(sum, terms, n);
    if (multiply_exactly(terms, weights, high, low, n)) {
        TRY(sum_add_terms(sum, high, n));
        return sum_add_terms(sum, low, n);
    }
    for (int i = 0; i < n; i++) TRY(sum_add(sum, terms[i], weights[i]));
    return 0;
}

COLD int sum_add_block_squares(Sum *sum, const double *terms, const double *weights, int n) {
    double high[BLOCK], low[BLOCK];
    if (multiply_exactly(terms, terms, high, low, n)) {
        TRY(sum_add_block(sum, high, weights, n));
        return sum_add_block(sum, low, weights, n);
    }
    for (int i = 0; i < n; i++) TRY(sum_add_square(sum, terms[i], weights ? weights[i] : 1.0));
    return 0;
}

/* Adds a block of rows, none of weight 0. */
COLD int tally_add_block(Tally *tally, const double *weights, int n) {
    tally->rows += n;
    if (!weights) return 0;
    TRY(sum_add_block(&tally->excess, weights, NULL, n));
    TRY(sum_add_integer(&tally->excess, -n, 0));
    TRY(sum_add_block_squares(&tally->square_excess, weights, NULL, n));
    return sum_add_integer(&tally->square_excess, -n, 0);
}

/* Whether every value lies in [least, most]; NaN does not. */
VECTORISED int all_within(const double *values, Py_ssize_t n, double least, double most) {
    int64_t outside = 0;
    for (Py_ssize_t i = 0; i < n; i++)
        outside |= (values[i] >= least) & (values[i] <= most) ? 0 : -1LL;
    return !outside;
}

VECTORISED int all_zero_or_one(const double *values, Py_ssize_t n) {
    int64_t other = 0;
    for (Py_ssize_t i = 0; i < n; i++) other |= (values[i] == 0) | (values[i] == 1) ? 0 : -1LL;
    return !other;
}
