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

/* Two layers peeled off terms that are all under 2^top in size. */
typedef struct {
    int exponent;          /* the layers count units of 2^exponent and 2^(exponent - 51) */
    double first, second;  /* 1.5 × 2^52 of each unit */
    uint64_t high, low;    /* sums of bit patterns, each the constant's own plus a whole number */
    uint64_t left;         /* the bits of all that is left over, or-ed */
} Peeler;

HOT Peeler peeler_under(int top) {
    /* The floor keeps both constants normal; smaller terms are left over. */
    int exponent = Py_MAX(top - 50, -1000);
    uint64_t half = 1ULL << 51;
    return (Peeler){exponent, double_of((uint64_t)(exponent + 1075) << 52 | half),
                    double_of((uint64_t)(exponent + 1024) << 52 | half), 0, 0, 0};
}

/* Returns what is left of the term. */
HOT double peel(Peeler *peeler, double term) {
    double a = term + peeler->first, rest = term - (a - peeler->first);
    double b = rest + peeler->second;
    rest -= b - peeler->second;
    peeler->high += bits_of(a);
    peeler->low += bits_of(b);
    peeler->left |= bits_of(rest);
    return rest;
}

HOT int peeled_all(const Peeler *peeler) { return !(peeler->left << 1); }

HOT int sum_add_peeled(Sum *sum, const Peeler *peeler, int n) {
    TRY(sum_add_integer(sum, peeler->high - n * bits_of(peeler->first), peeler->exponent));
    return sum_add_integer(sum, peeler->low - n * bits_of(peeler->second), peeler->exponent - 51);
}

/* The least power of two that every term is under. */
HOT int top_exponent(const double *terms, int n) {
    /* The high half of a double holds its exponent, and compares as an integer. */
    typedef int32_t __attribute__((may_alias)) Half;
    static const int32_t exponent_bits[8] = {0, 0x7ff00000, 0, 0x7ff00000, 0, 0x7ff00000, 0, 0x7ff00000};
    int32_t lanes[8] = {0}, top = 0;
    int i = 0;
    for (; i + 4 <= n; i += 4) {
#pragma GCC unroll 1
        for (int lane = 0; lane < 8; lane++)
            lanes[lane] = Py_MAX(lanes[lane], ((const Half *)(terms + i))[lane] & exponent_bits[lane]);
    }
    for (; i < n; i++) top = Py_MAX(top, (int32_t)(bits_of(terms[i]) >> 32 & 0x7ff00000));
    for (int lane = 0; lane < 8; lane++) top = Py_MAX(top, lanes[lane]);
    return (top >> 20) - 1022;
}

VECTORISED Peeler peel_block(const double *restrict terms, double *restrict left, int n) {
    Peeler peeler = peeler_under(top_exponent(terms, n));
    for (int i = 0; i < n; i++) left[i] = peel(&peeler, terms[i]);
    return peeler;
}

/* Peels the terms and both halves of their exact squares in one pass. False unless that took all
 * of each, in which case no term was small enough for its square to underflow. */
VECTORISED int peel_with_squares(const double *restrict terms, int n, Peeler *restrict out) {
    int top = top_exponent(terms, n);
    if (top < -300) return 0;
    Peeler plain = peeler_under(top), high = peeler_under(2 * top + 1), low = peeler_under(2 * top - 52);
    for (int i = 0; i < n; i++) {
        double square = terms[i] * terms[i];
        peel(&plain, terms[i]);
        peel(&high, square);
        peel(&low, __builtin_fma(terms[i], terms[i], -square));
    }
    out[0] = plain, out[1] = high, out[2] = low;
    return peeled_all(&plain) && peeled_all(&high) && peeled_all(&low);
}

/* high + low = a × b exactly. False if a product is too small or too large for that. */
VECTORISED int multiply_exactly(const double *restrict a, const double *restrict b,
                                double *restrict high, double *restrict low, int n) {
    int64_t wild = 0;
    for (int i = 0; i < n; i++) {
        high[i] = a[i] * b[i];
        low[i] = __builtin_fma(a[i], b[i], -high[i]);
        double size = fabs(high[i]);
        wild |= ((size > 0x1p1000) | ((size < 0x1p-900) & (a[i] != 0) & (b[i] != 0))) ? -1LL : 0;
    }
    return !wild;
}

/* Adds at most BLOCK terms, each under 2^1000 in size. */
COLD int sum_add_terms(Sum *sum, const double *terms, int n) {
    double left[2][BLOCK];
    for (int round = 0; round < 2; round++) {
        Peeler peeler = peel_block(terms, left[round], n);
        TRY(sum_add_peeled(sum, &peeler, n));
        if (peeled_all(&peeler)) return 0;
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

/* Adds weights[i] × terms[i] to `sum`, and weights[i] × terms[i]² to `squares`. */
COLD int sum_add_block_with_squares(Sum *sum, Sum *squares, const double *terms,
                                    const double *weights, int n) {
    double high[BLOCK], low[BLOCK];
    Peeler peelers[3];
    if (!weights && peel_with_squares(terms, n, peelers)) {
        TRY(sum_add_peeled(sum, peelers, n));
        TRY(sum_add_peeled(squares, peelers + 1, n));
        return sum_add_peeled(squares, peelers + 2, n);
    }
    TRY(sum_add_block(sum, terms, weights, n));
    if (multiply_exactly(terms, terms, high, low, n)) {
        TRY(sum_add_block(squares, high, weights, n));
        return sum_add_block(squares, low, weights, n);
    }
    for (int i = 0; i < n; i++) TRY(sum_add_square(squares, terms[i], weights ? weights[i] : 1.0));
    return 0;
}

/* Adds a block of rows, none of weight 0. */
COLD int count_add_block(Count *count, const double *weights, int n) {
    count->rows += n;
    if (!weights) return 0;
    TRY(sum_add_block_with_squares(&count->excess, &count->square_excess, weights, NULL, n));
    TRY(sum_add_integer(&count->excess, -n, 0));
    return sum_add_integer(&count->square_excess, -n, 0);
}

/* Whether every value lies in [least, most]; NaN does not. */
VECTORISED int all_within(const double *values, Py_ssize_t n, double least, double most) {
    int64_t inside = 0;
    for (Py_ssize_t i = 0; i < n; i++) inside += (values[i] >= least) & (values[i] <= most);
    return inside == n;
}

VECTORISED int all_zero_or_one(const double *values, Py_ssize_t n) {
    int64_t found = 0;
    for (Py_ssize_t i = 0; i < n; i++) found += (values[i] == 0) | (values[i] == 1);
    return found == n;
}
