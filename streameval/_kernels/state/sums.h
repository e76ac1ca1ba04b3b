/* Exact running sums.
 *
 * A double is an integer times a power of two, and so is a product of doubles. A Sum adds such
 * terms into one long fixed-point integer, so nothing is rounded until it is read, and the order
 * of the terms cannot matter. 1e16 + 1 - 1e16 is 0 in doubles, and 1 here.
 *
 * The integer is held in limbs of 32 bits, each in a signed 64-bit word. The spare bits absorb
 * a thousand additions before carries have to be passed up, and only the span of limbs that the
 * terms have touched is allocated. A zeroed Sum is a valid, empty one.
 */
#pragma once

#include "platform.h"

typedef struct {
    int64_t *limbs;
    int32_t low;    /* limbs[i] counts units of 2^(32 (low + i)) */
    uint16_t count;
    uint16_t room;  /* additions left before a limb could overflow */
} Sum;

/* mantissa × 2^exponent, with |mantissa| <= 2^53 */
typedef struct {
    int64_t mantissa;
    int exponent;
} Term;

#define LIMB_MASK 0xffffffffLL

HOT Term term_of(double x) {
    uint64_t bits = bits_of(x);
    int biased = (bits >> 52) & 0x7ff;
    int64_t magnitude = (bits & ((1ULL << 52) - 1)) | ((uint64_t)(biased != 0) << 52);
    int64_t sign = (int64_t)bits >> 63;
    return (Term){(magnitude ^ sign) - sign, biased + (biased == 0) - 1075};
}

static inline void sum_clear(Sum *sum) {
    PyMem_RawFree(sum->limbs);
    *sum = (Sum){0};
}

/* Widens the span to hold the limbs from `low` up to, but not including, `high`. */
COLD int sum_cover(Sum *sum, int low, int high) {
    if (sum->count) {
        if (low >= sum->low && high <= sum->low + sum->count) return 0;
        low = Py_MIN(low, sum->low);
        high = Py_MAX(high, sum->low + sum->count);
    }
    int64_t *limbs = PyMem_RawCalloc(high - low, sizeof *limbs);
    if (!limbs) return -1;
    if (sum->count) memcpy(limbs + (sum->low - low), sum->limbs, sum->count * sizeof *limbs);
    PyMem_RawFree(sum->limbs);
    sum->limbs = limbs;
    sum->low = low;
    sum->count = high - low;
    return 0;
}

/* Passes carries up, leaving every limb in [0, 2^32) but the top one, which holds the sign. */
COLD int sum_carry(Sum *sum) {
    for (int i = 0; i < sum->count; i++) {
        int64_t limb = sum->limbs[i];
        if (i == sum->count - 1) {
            if (limb == (int32_t)limb) break;
            TRY(sum_cover(sum, sum->low, sum->low + sum->count + 1));
        }
        sum->limbs[i] = limb & LIMB_MASK;
        sum->limbs[i + 1] += limb >> 32;
    }
    sum->room = 1000;
    return 0;
}

HOT int sum_add_term(Sum *sum, Term term) {
    if (!term.mantissa) return 0;
    int limb = term.exponent >> 5, shift = term.exponent & 31;
    if (RARELY(limb < sum->low || limb + 2 > sum->low + sum->count))
        TRY(sum_cover(sum, limb, limb + 3));
    if (RARELY(!sum->room)) TRY(sum_carry(sum));
    sum->room--;
    int64_t *at = sum->limbs + (limb - sum->low);
    at[0] += ((uint64_t)term.mantissa << shift) & LIMB_MASK;
    at[1] += term.mantissa >> (32 - shift);
    return 0;
}

HOT int sum_add_integer(Sum *sum, int64_t value, int exponent) {
    TRY(sum_add_term(sum, (Term){value & LIMB_MASK, exponent}));
    return sum_add_term(sum, (Term){value >> 32, exponent + 32});
}

HOT void term_multiply(Term a, Term b, Term *low, Term *high) {
    __int128 product = (__int128)a.mantissa * b.mantissa;
    *low = (Term){(int64_t)(product & ((1LL << 53) - 1)), a.exponent + b.exponent};
    *high = (Term){(int64_t)(product >> 53), a.exponent + b.exponent + 53};
}

/* Adds weight × term. A negative weight takes back what the positive one added. */
HOT int sum_add_weighted(Sum *sum, Term term, double weight) {
    if (weight == 1.0) return sum_add_term(sum, term);
    if (weight == -1.0) return sum_add_term(sum, (Term){-term.mantissa, term.exponent});
    Term low, high;
    term_multiply(term, term_of(weight), &low, &high);
    TRY(sum_add_term(sum, low));
    return sum_add_term(sum, high);
}

HOT int sum_add(Sum *sum, double x, double weight) {
    return sum_add_weighted(sum, term_of(x), weight);
}

HOT int sum_add_square(Sum *sum, double x, double weight) {
    Term low, high;
    term_multiply(term_of(x), term_of(x), &low, &high);
    TRY(sum_add_weighted(sum, low, weight));
    return sum_add_weighted(sum, high, weight);
}

/* `other` may be `sum` itself. */
COLD int sum_merge(Sum *sum, Sum *other) {
    if (!other->count) return 0;
    TRY(sum_carry(other));
    TRY(sum_cover(sum, other->low, other->low + other->count));
    for (int i = 0; i < other->count; i++) sum->limbs[other->low - sum->low + i] += other->limbs[i];
    return sum_carry(sum);
}

/* Multiplies exactly. */
COLD int sum_scale(Sum *sum, double factor) {
    Sum scaled = {0};
    int status = sum_carry(sum);
    for (int i = 0; i < sum->count; i++)
        status |= sum_add_weighted(&scaled, (Term){sum->limbs[i], 32 * (sum->low + i)}, factor);
    sum_clear(sum);
    *sum = scaled;
    return status;
}

/* Adds `sign` × a × b, exactly. `sum` is neither of them. */
COLD int sum_add_product(Sum *sum, Sum *a, Sum *b, int sign) {
    if (!a->count || !b->count) return 0;
    TRY(sum_carry(a));
    TRY(sum_carry(b));
    int low = a->low + b->low;
    TRY(sum_cover(sum, low, low + a->count + b->count + 1));
    int64_t *at = sum->limbs + (low - sum->low);
    for (int i = 0; i < a->count; i++)
        for (int j = 0; j < b->count; j++) {
            __int128 product = (__int128)(sign * a->limbs[i]) * b->limbs[j];
            at[i + j] += (int64_t)(product & LIMB_MASK);
            at[i + j + 1] += (int64_t)(product >> 32);
        }
    return sum_carry(sum);
}

/* The leading `width` bits of a sum's magnitude, the last one set if anything was cut off. They
 * depend on the value alone, not on how it is spread over limbs. */
typedef struct {
    unsigned __int128 bits;
    int exponent, negative;
} Leading;

COLD int sum_leading(Sum *sum, int width, Leading *out) {
    TRY(sum_carry(sum));
    int i = sum->count, cut = 0;
    __int128 top = 0;
    const __int128 enough = (__int128)1 << 94;
    while (i > 0 && top < enough && top > -enough) top = top * (1LL << 32) + sum->limbs[--i];
    for (int rest = 0; rest < i; rest++) cut |= sum->limbs[rest] != 0;
    top |= cut;
    *out = (Leading){top < 0 ? -top : top, 32 * (sum->low + i), top < 0};
    if (!top) return 0;
    uint64_t upper = out->bits >> 64;
    int extra = (upper ? 128 - __builtin_clzll(upper) : 64 - __builtin_clzll(out->bits)) - width;
    if (extra > 0) out->bits = out->bits >> extra | (out->bits << (128 - extra) != 0);
    else out->bits <<= -extra;
    out->exponent += extra;
    return 0;
}

/* -1, 0 or 1; or -2 when out of memory. */
COLD int sum_sign(Sum *sum) {
    if (sum_carry(sum) < 0) return -2;
    for (int i = sum->count - 1; i >= 0; i--)
        if (sum->limbs[i]) return sum->limbs[i] < 0 ? -1 : 1;
    return 0;
}

COLD int sum_value(Sum *sum, double *out) {
    Leading top;
    TRY(sum_leading(sum, 62, &top));
    *out = ldexp(top.negative ? -(int64_t)top.bits : (int64_t)top.bits, top.exponent);
    return 0;
}

/* above / below, or its square root; NaN if `below` is 0. Neither has to fit in a double. */
COLD int sum_ratio(Sum *above, Sum *below, int root, double *out) {
    Leading a, b;
    TRY(sum_leading(above, 92, &a));
    TRY(sum_leading(below, 64, &b));
    if (!b.bits) {
        *out = NAN;
        return 0;
    }
    unsigned __int128 wide = a.bits << 34;
    int64_t quotient = wide / (uint64_t)b.bits;
    quotient |= quotient * b.bits != wide;
    double ratio = a.negative == b.negative ? quotient : -quotient;
    int exponent = a.exponent - 34 - b.exponent;
    *out = root ? ldexp(sqrt(ratio * (1 + (exponent & 1))), exponent >> 1) : ldexp(ratio, exponent);
    return 0;
}

/* Rows with their total weight and total squared weight. Both totals are kept as their excess
 * over the row count, so a row of weight 1 costs one increment and no memory. */
typedef struct {
    int64_t rows;
    Sum *excesses;  /* of the weights and of their squares; NULL while every weight has been 1 */
} Count;

static inline void count_clear(Count *count) {
    for (int i = 0; count->excesses && i < 2; i++) sum_clear(count->excesses + i);
    PyMem_RawFree(count->excesses);
    *count = (Count){0};
}

HOT int count_start_weights(Count *count) {
    return count->excesses || (count->excesses = PyMem_RawCalloc(2, sizeof(Sum))) ? 0 : -1;
}

COLD int count_add_excess(Count *count, double weight) {
    double sign = weight > 0 ? 1.0 : -1.0;
    TRY(count_start_weights(count));
    TRY(sum_add(count->excesses, weight, 1.0));
    TRY(sum_add_square(count->excesses + 1, weight, sign));
    return sum_add(count->excesses, -1.0, sign) | sum_add(count->excesses + 1, -1.0, sign);
}

/* Adds a row, or takes one back if `weight` is negative. `weight` is never 0. */
HOT int count_add(Count *count, double weight) {
    if (RARELY(fabs(weight) != 1.0)) TRY(count_add_excess(count, weight));
    if (weight > 0) count->rows++;
    else if (!--count->rows) count_clear(count);
    return 0;
}

HOT int count_merge(Count *count, Count *other) {
    count->rows += other->rows;
    if (!other->excesses) return 0;
    TRY(count_start_weights(count));
    return sum_merge(count->excesses, other->excesses) | sum_merge(count->excesses + 1, other->excesses + 1);
}

/* Adds the count's total weight, or with `squared` its total squared weight, to `sum`. */
COLD int count_total(Count *count, int squared, Sum *sum) {
    TRY(sum_add_integer(sum, count->rows, 0));
    return count->excesses ? sum_merge(sum, count->excesses + squared) : 0;
}

/* Multiplies every row's weight. */
COLD int count_scale(Count *count, double factor) {
    if (count->rows) TRY(count_start_weights(count));
    for (int i = 0; count->rows && i < 2; i++) {
        TRY(sum_add_integer(count->excesses + i, count->rows, 0));
        for (int power = 0; power <= i; power++) TRY(sum_scale(count->excesses + i, factor));
        TRY(sum_add_integer(count->excesses + i, -count->rows, 0));
    }
    return 0;
}
