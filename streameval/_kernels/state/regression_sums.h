/* The sums of a regression accumulator, for a block of unweighted rows that are alike in size.
 *
 * Doubles add without error while the total is a whole number of units, and at most 2^53 of them.
 * A value within a factor of 2^18 of the block's largest splits into three parts of 23 bits, each
 * a whole number of a unit that the block shares: in decimal, 3.14159 is 3.1 + 0.042 - 0.00041.
 * A product of two parts has 46 bits, so 128 of them add exactly in one lane of a vector, and the
 * six products make up the square. That takes about half the steps of blocks.h, for the same totals.
 */
#pragma once

#include "losses.h"

/* In the order of `Total` in regression.pyx. */
enum { TARGET, TARGET_SQUARED, ERROR, ERROR_SQUARED, ERROR_FOURTH, ABSOLUTE, RELATIVE };

#define LANES 4
#define WIDEST 18
#define NARROW 15
_Static_assert(BLOCK <= 128 * LANES, "a lane has room for 128 terms");

typedef double Lanes __attribute__((vector_size(8 * LANES), aligned(8), may_alias));
typedef int64_t Bits __attribute__((vector_size(8 * LANES)));
typedef int32_t Halves __attribute__((vector_size(8 * LANES)));

#define LANES_AT(values, i) (*(const Lanes *)((values) + (i)))
#define SIZE_OF(lanes) ((Lanes)((Bits)(lanes) & INT64_MAX))

HOT double two_to(int exponent) { return double_of((uint64_t)(exponent + 1023) << 52); }

/* Adding this to a smaller number rounds it to a multiple of 2^unit. */
HOT double rounder(int unit) { return 1.5 * two_to(unit + 52); }

/* Adds lanes that each hold `start` plus a whole number of 2^unit, times 2^doublings. */
HOT int sum_add_lanes(Sum *sum, const Lanes *lanes, double start, int unit, int doublings) {
    Lanes whole = (*lanes - start) * two_to(-unit);
    int64_t total = 0;
    for (int lane = 0; lane < LANES; lane++) total += (int64_t)whole[lane];
    return sum_add_integer(sum, total, unit + doublings);
}

/* Every value is at most 2^top in size, and all but zeros are over 2^low. */
typedef struct {
    int top, low;
} Sizes;

/* The exponent is in a double's high half. Taking 1 off first makes a zero all ones: the least of
 * signed integers and the most of unsigned ones, so that neither extreme is a zero's. */
#define NO_EXTREMES {-1, -1, -1, -1, -1, -1, -1, -1}

HOT void widen(int32_t *restrict most, uint32_t *restrict least, const Lanes *values) {
    Halves ranks = (Halves)((Bits)SIZE_OF(*values) - 1);
#pragma GCC unroll 1
    for (int half = 0; half < 2 * LANES; half++) {
        most[half] = Py_MAX(most[half], ranks[half]);
        least[half] = Py_MIN(least[half], (uint32_t)ranks[half]);
    }
}

HOT Sizes sizes_between(const int32_t *most, const uint32_t *least) {
    int32_t top = -1;
    uint32_t low = -1;
    for (int half = 1; half < 2 * LANES; half += 2) top = Py_MAX(top, most[half]), low = Py_MIN(low, least[half]);
    return top < 0 ? (Sizes){0, 0} : (Sizes){(top >> 20) - 1022, (int)(low >> 20) - 1023};
}

/* Far from 1, a fourth power might not fit a double. */
HOT int are_alike(Sizes sizes) { return sizes.top - sizes.low <= WIDEST && abs(sizes.top) < 200; }

/* Adds the values to `sum`, their squares to `squares`, and their sizes to `sizes` unless NULL. */
HOT int add_moments(const double *values, int n, int top, Sum *sum, Sum *squares, Sum *sizes) {
    const int first = top - 23, second = top - 46, third = top - 70;
    const double to_first = rounder(first), to_second = rounder(second);
    Lanes heads = {0}, tails = {0}, head_sizes = {0}, tail_sizes = {0};
    Lanes aa = {0}, ab = {0}, bb = {0}, ac = {0}, bc = {0}, cc = {0};
    for (Py_ssize_t i = 0; i < n; i += LANES) {
        Lanes x = LANES_AT(values, i), head = (x + to_second) - to_second;
        Lanes a = (x + to_first) - to_first, b = head - a, c = x - head;
        heads += head, tails += c;
        aa += a * a, ab += a * b, bb += b * b, ac += a * c, bc += b * c, cc += c * c;
        if (sizes) {
            Bits sign = (Bits)x & INT64_MIN;
            head_sizes += (Lanes)((Bits)head ^ sign), tail_sizes += (Lanes)((Bits)c ^ sign);
        }
    }
    if (sizes) TRY(sum_add_lanes(sizes, &head_sizes, 0, second, 0) | sum_add_lanes(sizes, &tail_sizes, 0, third, 0));
    return sum_add_lanes(sum, &heads, 0, second, 0) | sum_add_lanes(sum, &tails, 0, third, 0)
         | sum_add_lanes(squares, &aa, 0, 2 * first, 0) | sum_add_lanes(squares, &ab, 0, first + second, 1)
         | sum_add_lanes(squares, &bb, 0, 2 * second, 0) | sum_add_lanes(squares, &ac, 0, first + third, 1)
         | sum_add_lanes(squares, &bc, 0, second + third, 1) | sum_add_lanes(squares, &cc, 0, 2 * third, 0);
}

/* Adds to a total that began as a rounder, and leaves in the term what was rounded off. */
HOT void skim(Lanes *total, Lanes *term) {
    Lanes before = *total;
    *total += *term;
    *term -= *total - before;
}

/* Adds the fourth powers and the relative errors, 44 bits at a time, and counts targets of 0.
 * The powers take a third layer only if the errors are `spread` over more than 2^NARROW. */
HOT int add_derived(const double *truth, const double *pred, const double *errors, int n,
                    Sizes target, Sizes error, int spread, Sum *sums, int *zeros) {
    const int power = 4 * error.top - 44, share = error.top - target.low - 44;
    const Lanes zero = {0};
    Lanes powers = zero + rounder(power), more_powers = zero + rounder(power - 44), last_powers = zero;
    Lanes shares = zero + rounder(share), last_shares = zero;
    Bits minus_zeros = {0};
    for (Py_ssize_t i = 0; i < n; i += LANES) {
        Lanes e = LANES_AT(errors, i), t = LANES_AT(truth, i);
        /* The longest loop has time to fetch the next block. */
        __builtin_prefetch(truth + n + i), __builtin_prefetch(pred + n + i);
        Bits is_zero = t == zero;
        Lanes relative = (Lanes)((Bits)SIZE_OF(e / t) & ~is_zero);
        Lanes fourth = (Lanes)((Bits)((e * e) * (e * e)) & FOURTH_POWER_BITS);
        minus_zeros += is_zero;
        skim(&powers, &fourth);
        if (spread) skim(&more_powers, &fourth);
        last_powers += fourth;
        skim(&shares, &relative), last_shares += relative;
    }
    for (int lane = 0; lane < LANES; lane++) *zeros -= minus_zeros[lane];
    return sum_add_lanes(sums + ERROR_FOURTH, &powers, rounder(power), power, 0)
         | sum_add_lanes(sums + ERROR_FOURTH, &more_powers, rounder(power - 44), power - 44, 0)
         | sum_add_lanes(sums + ERROR_FOURTH, &last_powers, 0, power - (spread ? 88 : 47), 0)
         | sum_add_lanes(sums + RELATIVE, &shares, rounder(share), share, 0)
         | sum_add_lanes(sums + RELATIVE, &last_shares, 0, share - 44, 0);
}

/* Adds n rows, a multiple of LANES, and counts in `zeros` the targets of 0. Returns 1; or 0 with
 * nothing added, if the rows are not alike; or -1. */
FUSED VECTORISED int add_alike_rows(const double *truth, const double *pred, int n, Sum *sums, int *zeros) {
    double errors[BLOCK] __attribute__((aligned(32)));
    int32_t most_target[] = NO_EXTREMES, most_error[] = NO_EXTREMES;
    uint32_t least_target[] = NO_EXTREMES, least_error[] = NO_EXTREMES;
    for (Py_ssize_t i = 0; i < n; i += LANES) {
        Lanes t = LANES_AT(truth, i), e = LANES_AT(pred, i) - t;
        *(Lanes *)(errors + i) = e;
        widen(most_target, least_target, &t);
        widen(most_error, least_error, &e);
    }
    Sizes target = sizes_between(most_target, least_target), error = sizes_between(most_error, least_error);
    if (!are_alike(target) || !are_alike(error)) return 0;
    TRY(add_moments(truth, n, target.top, sums + TARGET, sums + TARGET_SQUARED, NULL));
    TRY(add_moments(errors, n, error.top, sums + ERROR, sums + ERROR_SQUARED, sums + ABSOLUTE));
    if (error.top - error.low > NARROW) TRY(add_derived(truth, pred, errors, n, target, error, 1, sums, zeros));
    else TRY(add_derived(truth, pred, errors, n, target, error, 0, sums, zeros));
    return 1;
}
