/* What the grid of histogram.h and the finer bins of crowds.h share: keys, weights and a sort.
 *
 * A score's float bits give an integer key, under 2^63, that sorts as the score does and is spaced
 * like its logit, so that 0.999999 is as far from 0.99999 as 0.000001 is from 0.00001.
 */
#pragma once

#include "platform.h"

#define TINY_BITS 0x3e70000000000000ULL  /* 2^-24 */
#define HALF_KEY ((TINY_BITS >> 5) + (0x3fe0000000000000ULL - TINY_BITS))
#define ZERO_KEY (1ULL << 62)

/* The thousand binary orders of magnitude under 2^-24 are squeezed into the room of 32, or
 * a few vanishing scores would take every bin. */
HOT uint64_t magnitude_key(double x) {
    int64_t bits = bits_of(fabs(x));
    return bits < (int64_t)TINY_BITS ? (uint64_t)bits >> 5 : (TINY_BITS >> 5) + (bits - TINY_BITS);
}

HOT uint64_t score_key(double score) {
    int upper = score > 0.5;
    double distance = score - (upper ? 1.0 : 0.0);
    uint64_t away = magnitude_key(distance);
    uint64_t origin = upper ? ZERO_KEY + 2 * HALF_KEY + 1 : ZERO_KEY;
    return origin + (distance < 0 ? ~away : away);
}

VECTORISED void score_keys(const double *restrict scores, uint64_t *restrict keys, int n) {
    for (int i = 0; i < n; i++) keys[i] = score_key(scores[i]);
}

/* `rest` gathers what `sum` rounds away, so a huge weight can leave without taking others along. */
typedef struct {
    double sum, rest;
} Weight;

HOT void weight_add(Weight *weight, double x) {
    double sum = weight->sum + x, part = sum - weight->sum;
    weight->rest += (weight->sum - (sum - part)) + (x - part);
    weight->sum = sum;
}

HOT void weight_merge(Weight *weight, Weight other) {
    weight_add(weight, other.sum);
    weight->rest += other.rest;
}

HOT Weight weight_times(Weight weight, double factor) {
    return (Weight){weight.sum * factor, weight.rest * factor};
}

HOT double weight_value(Weight weight) { return weight.sum + weight.rest; }

typedef struct {
    uint64_t key;
    int index;
    int end;  /* for the sort alone */
} Keyed;

/* Deals the items, in order, into as many even ranges of key, and those of a full range again. */
COLD void deal_keyed(Keyed *items, Keyed *spare, int n) {
    uint64_t least = items[0].key, most = least;
    for (int i = 0; i < n; i++) least = Py_MIN(least, items[i].key), most = Py_MAX(most, items[i].key), spare[i].end = 0;
    if (least == most) return;
    int shift = Py_MAX(__builtin_clzll(n) - __builtin_clzll(most - least), 0);
    shift += (most - least) >> shift >= (uint64_t)n;
    for (int i = 0; i < n; i++) spare[(items[i].key - least) >> shift].end++;
    int fullest = 0;
    for (int i = 0, start = 0; i < n; i++) {
        int size = spare[i].end;
        spare[i].end = start, start += size, fullest = Py_MAX(fullest, size);
    }
    for (int i = 0; i < n; i++) {
        Keyed *to = spare + spare[(items[i].key - least) >> shift].end++;
        to->key = items[i].key, to->index = items[i].index;
    }
    memcpy(items, spare, n * sizeof *items);
    for (int start = 0, end = 1; fullest > 8 && start < n; start = end++) {
        while (end < n && (items[end].key - least) >> shift == (items[start].key - least) >> shift) end++;
        if (end - start > 8) deal_keyed(items + start, spare, end - start);
    }
}

/* A stable sort, which is quickest if the first `sorted` items are in order. `spare` holds n items. */
COLD void sort_keyed(Keyed *items, Keyed *spare, int n, int sorted) {
    if (n - sorted > 8) {
        deal_keyed(items, spare, n);
        sorted = 0;
    }
    for (int i = Py_MAX(sorted, 1); i < n; i++) {
        Keyed item = items[i];
        int at = i;
        for (; at && items[at - 1].key > item.key; at--) items[at] = items[at - 1];
        items[at] = item;
    }
}
