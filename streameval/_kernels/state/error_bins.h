/* The weight of the rows at each size of error, for quantiles.
 *
 * An error is rounded to 7 significant bits, which moves it by 1/128 at most, and leaves a whole
 * number up to 128 as it is. So each octave has 64 bins, which never change, and only the octaves
 * that have had a row take memory.
 *
 * A weight is rounded to 24 bits, and a bin adds those exactly, as digits of base 2^16. Order cannot
 * matter, a row can be taken back, and a bin of under 65,536 unweighted rows takes two bytes.
 * A zeroed ErrorBins is a valid, empty one.
 */
#pragma once

#include "blocks.h"

#define OCTAVES 2049
#define BINS_IN_OCTAVE 64
#define WEIGHT_BITS 24

typedef uint16_t Digits[BINS_IN_OCTAVE];

typedef struct {
    Digits *digits;  /* digits[i] counts units of 2^(16 (low + i)) */
    int16_t id, low, count;
} Octave;

typedef struct {
    Octave *octaves;  /* by rising id */
    int count;
    double factor;    /* unless 0, every weight is still to be multiplied by this */
} ErrorBins;

/* The octave's id, then the bin. Scaling makes the least error a normal double. */
HOT unsigned key_of(double error) { return (bits_of(fabs(error * 0x1p64)) + (1ULL << 45)) >> 46; }

HOT double size_of(int key) { return double_of((uint64_t)key << 46) * 0x1p-64; }

static inline void bins_clear(ErrorBins *bins) {
    for (int i = 0; i < bins->count; i++) PyMem_RawFree(bins->octaves[i].digits);
    PyMem_RawFree(bins->octaves);
    *bins = (ErrorBins){0};
}

/* Where the octave is, or would go. */
HOT int place_of(const ErrorBins *bins, int id) {
    /* Most errors are in the top octaves, among which there is seldom a gap. */
    int at = bins->count ? bins->count - 1 - (bins->octaves[bins->count - 1].id - id) : 0;
    if (at >= 0 && at < bins->count && bins->octaves[at].id == id) return at;
    int low = 0, high = bins->count;
    while (low < high) {
        at = (low + high) / 2;
        if (bins->octaves[at].id < id) low = at + 1;
        else high = at;
    }
    return low;
}

/* Made if need be; NULL when out of memory. */
HOT Octave *octave_of(ErrorBins *bins, int id) {
    int at = place_of(bins, id);
    if (RARELY(at == bins->count || bins->octaves[at].id != id)) {
        Octave *octaves = PyMem_RawRealloc(bins->octaves, (bins->count + 1) * sizeof *octaves);
        if (!octaves) return NULL;
        memmove(octaves + at + 1, octaves + at, (bins->count++ - at) * sizeof *octaves);
        octaves[at] = (Octave){NULL, id, 0, 0};
        bins->octaves = octaves;
    }
    return bins->octaves + at;
}

/* Makes room for the digits from `low` up to, but not including, `high`. */
COLD int octave_cover(Octave *octave, int low, int high) {
    if (octave->count) {
        low = Py_MIN(low, octave->low), high = Py_MAX(high, octave->low + octave->count);
        if (high - low == octave->count) return 0;
    }
    Digits *digits = PyMem_RawCalloc(high - low, sizeof *digits);
    if (!digits) return -1;
    if (octave->count) memcpy(digits + (octave->low - low), octave->digits, octave->count * sizeof *digits);
    PyMem_RawFree(octave->digits);
    *octave = (Octave){digits, octave->id, low, high - low};
    return 0;
}

/* The size of a weight that is not 0, rounded, as a whole number of the unit of the digit `exponent`. */
HOT Term digits_of(double weight) {
    if (fabs(weight) == 1) return (Term){1, 0};
    Term term = term_of(fabs(weight));
    int extra = Py_MAX(64 - __builtin_clzll(term.mantissa) - WEIGHT_BITS, 0);
    int64_t rounded = (term.mantissa + (1LL << extra >> 1)) >> extra;
    int zeros = __builtin_ctzll(rounded), exponent = term.exponent + extra + zeros;
    return (Term){rounded >> zeros << (exponent & 15), exponent >> 4};
}

/* A negative amount has to be there to take. */
HOT int bins_add_amount(ErrorBins *bins, unsigned key, int64_t amount, int digit) {
    Octave *octave = octave_of(bins, key / BINS_IN_OCTAVE);
    if (!octave) return -1;
    unsigned bin = key % BINS_IN_OCTAVE;
    if (digit >= octave->low && digit + 3 <= octave->low + octave->count) {
        /* As many digits as a weight can have, with no branch to guess. */
        Digits *at = octave->digits + (digit - octave->low);
#pragma GCC unroll 3
        for (int i = 0; i < 3; i++, digit++, amount >>= 16) at[i][bin] = amount += at[i][bin];
    }
    for (; amount; digit++, amount >>= 16) {
        if (RARELY((unsigned)(digit - octave->low) >= (unsigned)octave->count)) {
            if (amount < 0 && digit >= octave->low) break;
            TRY(octave_cover(octave, digit, digit + 1));
        }
        uint16_t *at = octave->digits[digit - octave->low] + bin;
        *at = amount += *at;
    }
    return 0;
}

/* Applies the factor. A fading window is scaled for each reading, and a quantile has no need of that. */
COLD int bins_settle(ErrorBins *bins) {
    if (!bins->factor) return 0;
    ErrorBins scaled = {0};
    Term factor = digits_of(bins->factor);
    int status = 0;
    for (Octave *octave = bins->octaves; octave != bins->octaves + bins->count; octave++)
        for (int i = 0; i < octave->count; i++)
            for (int bin = 0; bin < BINS_IN_OCTAVE; bin++)
                if (octave->digits[i][bin])
                    status |= bins_add_amount(&scaled, octave->id * BINS_IN_OCTAVE + bin,
                                              octave->digits[i][bin] * factor.mantissa,
                                              octave->low + i + factor.exponent);
    bins_clear(bins);
    *bins = scaled;
    return status;
}

/* Adds a row, or takes back one that it holds if `weight` is negative. */
HOT int bins_add(ErrorBins *bins, double error, double weight) {
    if (RARELY(bins->factor)) TRY(bins_settle(bins));
    if (RARELY(!weight)) return 0;
    Term amount = digits_of(weight);
    return bins_add_amount(bins, key_of(error), weight < 0 ? -amount.mantissa : amount.mantissa, amount.exponent);
}

/* Where an octave counts rows of weight 1, if it has begun to. */
HOT uint16_t *units_of(const Octave *octave) {
    return octave->low <= 0 && octave->low + octave->count > 0 ? octave->digits[-octave->low] : NULL;
}

/* `weights` is NULL if all are 1. The errors' `low` and `top` are their own. */
VECTORISED int bins_add_block(ErrorBins *bins, Terms errors, const double *weights) {
    if (weights) {
        for (int i = 0; i < errors.n; i++) TRY(bins_add(bins, errors.at[i], fabs(weights[i])));
        return 0;
    }
    TRY(bins_settle(bins));
    unsigned keys[BLOCK];
    for (int i = 0; i < errors.n; i++) keys[i] = key_of(errors.at[i]);
    uint16_t *units[OCTAVES];
    units[0] = NULL;
    memset(units + key_of(ldexp(1, errors.low)) / BINS_IN_OCTAVE, 0, (errors.top - errors.low + 1) * sizeof *units);
    for (int i = 0; i < bins->count; i++) units[bins->octaves[i].id] = units_of(bins->octaves + i);
    for (int i = 0; i < errors.n; i++) {
        unsigned id = keys[i] / BINS_IN_OCTAVE, bin = keys[i] % BINS_IN_OCTAVE;
        if (RARELY(!units[id] || units[id][bin] == UINT16_MAX)) {
            TRY(bins_add_amount(bins, keys[i], 1, 0));
            units[id] = units_of(bins->octaves + place_of(bins, id));
        } else units[id][bin]++;
    }
    return 0;
}

/* Whether the error's bin has this much weight, which is over 0; or -1. */
COLD int bins_hold(ErrorBins *bins, double error, double weight) {
    TRY(bins_settle(bins));
    int key = key_of(error), at = place_of(bins, key / BINS_IN_OCTAVE);
    if (at == bins->count || bins->octaves[at].id != key / BINS_IN_OCTAVE) return 0;
    const Octave *octave = bins->octaves + at;
    Term amount = digits_of(weight);
    int64_t balance = -amount.mantissa;
    for (int i = amount.exponent - octave->low; i < octave->count; i++)
        balance = (balance + (i < 0 ? 0 : octave->digits[i][key % BINS_IN_OCTAVE])) >> 16;
    return balance >= 0;
}

/* Adds to one digit of every bin of an octave. */
COLD int bins_add_digits(ErrorBins *bins, int id, int digit, const void *digits) {
    Digits carries;
    memcpy(carries, digits, sizeof carries);
    for (;; digit++) {
        uint16_t any = 0;
        for (int bin = 0; bin < BINS_IN_OCTAVE; bin++) any |= carries[bin];
        if (!any) return 0;
        Octave *octave = octave_of(bins, id);
        if (!octave || octave_cover(octave, digit, digit + 1) < 0) return -1;
        uint16_t *at = octave->digits[digit - octave->low];
        for (int bin = 0; bin < BINS_IN_OCTAVE; bin++) {
            at[bin] += carries[bin];
            carries[bin] = at[bin] < carries[bin];
        }
    }
}

/* `other` may be `bins` itself, so the higher digits go before anything is carried into them. */
COLD int bins_merge(ErrorBins *bins, ErrorBins *other) {
    TRY(bins_settle(bins) | bins_settle(other));
    for (Octave *from = other->octaves; from != other->octaves + other->count; from++) {
        Octave *to = octave_of(bins, from->id);
        if (!to || (from->count && octave_cover(to, from->low, from->low + from->count) < 0)) return -1;
        for (int i = from->count - 1; i >= 0; i--) TRY(bins_add_digits(bins, from->id, from->low + i, from->digits[i]));
    }
    return 0;
}

/* The weight of some of an octave's bins, times 2^400 so that the least has all its bits. */
HOT double weight_between(const Octave *octave, int first, int stop) {
    double weight = 0;
    for (int i = 0; i < octave->count; i++) {
        uint32_t total = 0;
        for (int bin = first; bin < stop; bin++) total += octave->digits[i][bin];
        int exponent = 16 * (octave->low + i) + 400;
        if (exponent > -1023) weight += total * double_of((uint64_t)(Py_MIN(exponent, 980) + 1023) << 52);
    }
    return weight;
}

/* The least error at which the weight so far reaches `goal`, or else the largest. `weights` are
 * those of the octaves, and are not all 0. */
COLD double size_reaching(const ErrorBins *bins, const double *weights, double goal) {
    int octave = 0, found = 0;
    double so_far = 0, before = 0;
    for (int i = 0; i < bins->count && (so_far < goal || !so_far); i++)
        if (weights[i]) octave = i, before = so_far, so_far += weights[i];
    so_far = before;
    for (int bin = 0; bin < BINS_IN_OCTAVE && (so_far < goal || !so_far); bin++) {
        double weight = weight_between(bins->octaves + octave, bin, bin + 1);
        if (weight) found = bin, so_far += weight;
    }
    return size_of(bins->octaves[octave].id * BINS_IN_OCTAVE + found);
}

/* Turns shares from 0 to 1 into their quantiles, or NaN without rows. One that falls between two
 * rows, as nearly as the rounded weights can tell, is halfway between their errors. */
COLD void bins_quantiles(const ErrorBins *bins, double *shares, int n) {
    double weights[OCTAVES], total = 0;
    for (int i = 0; i < bins->count; i++) total += weights[i] = weight_between(bins->octaves + i, 0, BINS_IN_OCTAVE);
    for (int i = 0; i < n; i++) {
        double q = shares[i], goal = q < 1 ? q * total : INFINITY;
        double slack = ldexp(q * (1 - q), 1 - WEIGHT_BITS) * total;
        shares[i] = total ? (size_reaching(bins, weights, goal - slack) + size_reaching(bins, weights, goal + slack)) / 2 : NAN;
    }
}
