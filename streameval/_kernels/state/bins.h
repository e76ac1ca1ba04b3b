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
} Keyed;

/* A merge sort that takes the first `sorted` items as they are. `spare` holds n items. */
COLD void sort_keyed(Keyed *items, Keyed *spare, int n, int sorted) {
    if (n <= 1 || sorted >= n) return;
    if (n <= 8) {
        /* Counting those that go before each takes no branch. */
        for (int i = 0; i < n; i++) {
            int place = 0;
            for (int j = 0; j < n; j++) place += (items[j].key < items[i].key) | ((items[j].key == items[i].key) & (j < i));
            spare[place] = items[i];
        }
        for (int i = 0; i < n; i++) items[i] = spare[i];
        return;
    }
    int middle = Py_MAX(sorted, n / 2);
    sort_keyed(items, spare, middle, sorted);
    sort_keyed(items + middle, spare, n - middle, 0);
    if (items[middle - 1].key <= items[middle].key) return;
    memcpy(spare, items, middle * sizeof *items);
    int a = 0, b = middle, out = 0;
    while (a < middle && b < n) {
        int later = items[b].key < spare[a].key;
        items[out++] = *(later ? items + b : spare + a);
        b += later;
        a += !later;
    }
    memcpy(items + out, spare + a, (middle - a) * sizeof *items);
}
