/* Exact sums of a block of terms at a time, in loops that the compiler vectorises.
 *
 * Adding 1.5 × 2^52 to a smaller number rounds it to a whole one, and leaves that whole number in
 * the low bits of the result. Scaled, the same step peels a layer of 52 bits off every term as
 * integers, which add without error; what is left of each term is exact, and is peeled in turn.
 * 2.75 peels to 3 and -0.25. A block takes as many layers as its terms span, and the totals are
 * those that sums.h gives one term at a time.
 */
#pragma once

#include "sums.h"

#define ALIGNED __attribute__((aligned(32)))
#define LAYER 52
#define LAYERS_AT_ONCE 3

/* At most BLOCK terms. All but zeros are from 2^low to 2^top in size, and multiples of 2^unit. */
typedef struct {
    const double *at;
    int n, top, low, unit;
} Terms;

VECTORISED Terms measured(const double *values, int n) {
    /* The exponent is in a double's high half, and halves compare in one step. Taking 1 off first
     * makes a zero all ones, so that it is neither the largest signed nor the least unsigned. */
    typedef uint64_t Words __attribute__((vector_size(32), aligned(8), may_alias));
    typedef int32_t Halves __attribute__((vector_size(32)));
    int32_t most[8] = {-1, -1, -1, -1, -1, -1, -1, -1}, top = -1;
    uint32_t least[8] = {-1, -1, -1, -1, -1, -1, -1, -1}, low = -1;
    Words set = {0};
    Py_ssize_t i = 0;
    for (; i + 4 <= n; i += 4) {
        Words sizes = *(const Words *)(values + i) & INT64_MAX;
        Halves ranks = (Halves)(sizes - 1);
        set |= sizes;
#pragma GCC unroll 1
        for (int half = 0; half < 8; half++) {
            most[half] = Py_MAX(most[half], ranks[half]);
            least[half] = Py_MIN(least[half], (uint32_t)ranks[half]);
        }
    }
    uint64_t bits = set[0] | set[1] | set[2] | set[3] | 1ULL << 52;
    for (; i < n; i++) {
        int32_t rank = (bits_of(fabs(values[i])) - 1) >> 32;
        top = Py_MAX(top, rank), low = Py_MIN(low, (uint32_t)rank), bits |= bits_of(values[i]);
    }
    for (int half = 1; half < 8; half += 2) top = Py_MAX(top, most[half]), low = Py_MIN(low, least[half]);
    if (top < 0) return (Terms){values, n, 0, 0, 0};
    int biased = low >> 20, unit = Py_MAX(biased, 1) - 1075 + __builtin_ctzll(bits);
    return (Terms){values, n, (top >> 20) - 1022, biased ? biased - 1023 : unit, unit};
}

/* Whether terms can be peeled, and had room for every bit of the products that made them. */
HOT int fit(Terms terms) { return terms.top < 900 && terms.unit >= -1074; }

HOT uint64_t rounder(int unit) { return (uint64_t)(unit + 1075) << 52 | 1ULL << 51; }

/* Adds layers to `sum`, down to that of 2^unit, and leaves the rest in `left` unless that is NULL. */
HOT int peel(Sum *sum, const double *restrict terms, double *restrict left, int n, int unit, int layers) {
    uint64_t totals[LAYERS_AT_ONCE] = {0};
#pragma GCC unroll 2
    for (int i = 0; i < n; i++) {
        double rest = terms[i];
#pragma GCC unroll 4
        for (int layer = layers - 1; layer >= 0; layer--) {
            double offset = double_of(rounder(unit + LAYER * layer)), rounded = rest + offset;
            totals[layer] += bits_of(rounded);
            rest -= rounded - offset;
        }
        if (left) left[i] = rest;
    }
#pragma GCC unroll 4
    for (int layer = 0; layer < layers; layer++, unit += LAYER)
        TRY(sum_add_integer(sum, totals[layer] - n * rounder(unit), unit));
    return 0;
}

/* Adds terms that `fit`. */
VECTORISED int sum_add_terms(Sum *sum, Terms terms) {
    double left[2][BLOCK] ALIGNED;
    int layers = (terms.top - terms.unit + LAYER) / LAYER;
    for (int turn = 0; layers > LAYERS_AT_ONCE; turn ^= 1) {
        layers -= LAYERS_AT_ONCE;
        TRY(peel(sum, terms.at, left[turn], terms.n, terms.unit + LAYER * layers, LAYERS_AT_ONCE));
        terms.at = left[turn];
    }
    if (layers == 3) return peel(sum, terms.at, NULL, terms.n, terms.unit, 3);
    if (layers == 2) return peel(sum, terms.at, NULL, terms.n, terms.unit, 2);
    return layers == 1 ? peel(sum, terms.at, NULL, terms.n, terms.unit, 1) : 0;
}

/* The bounds of a × b, once that is rounded to so many bits and put in `at`. */
HOT Terms product(Terms a, Terms b, int bits, const double *at) {
    int low = a.low + b.low;
    return (Terms){at, a.n, a.top + b.top, low, Py_MAX(a.unit + b.unit, low + 1 - bits)};
}

/* The same for what rounding to a double takes off a product. */
HOT Terms shortfall(Terms a, Terms b, const double *at) {
    return (Terms){at, a.n, a.top + b.top - 54, a.unit + b.unit, a.unit + b.unit};
}

/* high + low = a × b exactly, if both `fit`. */
VECTORISED void multiply(const double *a, const double *b, double *restrict high, double *restrict low, int n) {
    for (int i = 0; i < n; i++) {
        high[i] = a[i] * b[i];
        low[i] = __builtin_fma(a[i], b[i], -high[i]);
    }
}

/* Adds the terms times their weights, which are NULL if all are 1. */
COLD int sum_add_column(Sum *sum, Terms terms, const Terms *weights) {
    double high[BLOCK] ALIGNED, low[BLOCK] ALIGNED;
    if (!weights && fit(terms)) return sum_add_terms(sum, terms);
    if (weights && fit(product(terms, *weights, 53, high)) && fit(shortfall(terms, *weights, low))) {
        multiply(terms.at, weights->at, high, low, terms.n);
        TRY(sum_add_terms(sum, product(terms, *weights, 53, high)));
        return sum_add_terms(sum, shortfall(terms, *weights, low));
    }
    for (int i = 0; i < terms.n; i++) TRY(sum_add(sum, terms.at[i], weights ? weights->at[i] : 1.0));
    return 0;
}

/* The same for their exact squares. */
COLD int sum_add_squares(Sum *sum, Terms terms, const Terms *weights) {
    double high[BLOCK] ALIGNED, low[BLOCK] ALIGNED;
    if (fit(product(terms, terms, 53, high)) && fit(shortfall(terms, terms, low))) {
        multiply(terms.at, terms.at, high, low, terms.n);
        TRY(sum_add_column(sum, product(terms, terms, 53, high), weights));
        return sum_add_column(sum, shortfall(terms, terms, low), weights);
    }
    for (int i = 0; i < terms.n; i++) TRY(sum_add_square(sum, terms.at[i], weights ? weights->at[i] : 1.0));
    return 0;
}

/* Adds weights[i] × terms[i]; `weights` is NULL if all are 1. */
COLD int sum_add_block(Sum *sum, const double *terms, const double *weights, int n) {
    Terms factors = measured(weights, weights ? n : 0);
    return sum_add_column(sum, measured(terms, n), weights ? &factors : NULL);
}

/* Adds a block of rows, none of weight 0. */
COLD int count_add_block(Count *count, const double *weights, int n) {
    count->rows += n;
    if (!weights || !n) return 0;
    Terms terms = measured(weights, n);
    TRY(count_start_weights(count));
    TRY(sum_add_column(count->excesses, terms, NULL));
    TRY(sum_add_squares(count->excesses + 1, terms, NULL));
    return sum_add_integer(count->excesses, -n, 0) | sum_add_integer(count->excesses + 1, -n, 0);
}

/* Whether every value lies in [least, most]; NaN does not. */
VECTORISED int all_within(const double *values, Py_ssize_t n, double least, double most) {
    int64_t inside = 0;
    for (Py_ssize_t i = 0; i < n; i++) inside += (values[i] >= least) & (values[i] <= most);
    return inside == n;
}
