/* A histogram of scores by class that finds its own scale.
 *
 * A score's float bits give an integer key that sorts as the score does and is spaced like its
 * logit, so that 0.999999 is as far from 0.99999 as 0.000001 is from 0.00001. A bin is the scores
 * that share `key >> shift`. Only occupied bins are stored, and `shift` is the least that leaves
 * at most `limit` of them; it therefore depends on the set of scores and not on their order.
 * With 4,096 distinct scores or fewer the shift is 0 and each has a bin to itself.
 */
#pragma once

#include "platform.h"

typedef struct {
    uint64_t key;
    double low, high;  /* the least and greatest score seen */
    int64_t rows[2];   /* negative, positive; a bin whose rows were all taken back is dead */
} Bin;

/* `rest` gathers what `sum` rounds away, so a huge weight can leave without taking others along. */
typedef struct {
    double sum, rest;
} Weight;

typedef struct {
    Bin *bins;
    Weight (*weights)[2];  /* beside the bins; NULL while every weight has been 1 */
    uint16_t *slots;       /* an open hash table of 1 + a bin's index, at most a quarter full */
    int count, capacity, limit, shift, slot_bits;
    int sorted;            /* the bins before this index are in order */
    int dead;              /* a bin may be dead */
    int blurred;           /* a row was taken back, and a fresh histogram might be finer */
} Histogram;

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

static inline void histogram_clear(Histogram *h) {
    PyMem_RawFree(h->bins);
    PyMem_RawFree(h->weights);
    PyMem_RawFree(h->slots);
    *h = (Histogram){.limit = h->limit};
}

HOT void weight_add(Weight *weight, double x) {
    double sum = weight->sum + x, part = sum - weight->sum;
    weight->rest += (weight->sum - (sum - part)) + (x - part);
    weight->sum = sum;
}

HOT Weight bin_weight(const Histogram *h, int index, int positive) {
    return h->weights ? h->weights[index][positive] : (Weight){h->bins[index].rows[positive], 0};
}

/* The slot that holds `key`, or the empty one where it belongs. */
HOT uint16_t *histogram_slot(const Histogram *h, uint64_t key) {
    uint32_t at = (key * 0x9e3779b97f4a7c15ULL) >> (64 - h->slot_bits);
    while (h->slots[at] && RARELY(h->bins[h->slots[at] - 1].key != key))
        at = (at + 1) & ((1u << h->slot_bits) - 1);
    return h->slots + at;
}

COLD void histogram_index(Histogram *h) {
    memset(h->slots, 0, sizeof *h->slots << h->slot_bits);
    for (int i = 0; i < h->count; i++) *histogram_slot(h, h->bins[i].key) = i + 1;
}

COLD int histogram_reserve(Histogram *h, int wanted) {
    if (wanted <= h->capacity) return 0;
    int capacity = Py_MAX(8, h->capacity), slot_bits = 0;
    while (capacity < wanted) capacity *= 2;
    while (1 << slot_bits < 4 * Py_MIN(capacity, h->limit)) slot_bits++;
    if (capacity >= h->limit) capacity = h->limit + 1;
    void *grown = PyMem_RawRealloc(h->bins, capacity * sizeof *h->bins);
    if (!grown) return -1;
    h->bins = grown;
    if (h->weights) {
        if (!(grown = PyMem_RawRealloc(h->weights, capacity * sizeof *h->weights))) return -1;
        h->weights = grown;
    }
    if (!(grown = PyMem_RawRealloc(h->slots, sizeof *h->slots << slot_bits))) return -1;
    h->slots = grown;
    h->capacity = capacity;
    h->slot_bits = slot_bits;
    histogram_index(h);
    return 0;
}

COLD int histogram_start_weights(Histogram *h) {
    TRY(histogram_reserve(h, 1));
    Weight (*weights)[2] = PyMem_RawMalloc(h->capacity * sizeof *weights);
    if (!weights) return -1;
    for (int i = 0; i < h->count; i++)
        for (int side = 0; side < 2; side++) weights[i][side] = bin_weight(h, i, side);
    h->weights = weights;
    return 0;
}

/* Adds bin `from` of `source` to bin `to` of `h`. */
HOT void bin_absorb(Histogram *h, int to, const Histogram *source, int from) {
    Bin *bin = h->bins + to;
    Bin other = source->bins[from];
    for (int side = 0; side < 2; side++) {
        if (h->weights) {
            Weight weight = bin_weight(source, from, side);
            weight_add(&h->weights[to][side], weight.sum);
            h->weights[to][side].rest += weight.rest;
        }
        bin->rows[side] += other.rows[side];
    }
    bin->low = Py_MIN(bin->low, other.low);
    bin->high = Py_MAX(bin->high, other.high);
}

typedef struct {
    uint64_t key;
    int index;
} Place;

/* A merge sort that takes the first `sorted` places as they are. `spare` holds n places. */
COLD void sort_places(Place *places, Place *spare, int n, int sorted) {
    if (n <= 1 || sorted >= n) return;
    int middle = Py_MAX(sorted, n / 2);
    sort_places(places, spare, middle, sorted);
    sort_places(places + middle, spare, n - middle, 0);
    memcpy(spare, places, middle * sizeof *places);
    int a = 0, b = middle, out = 0;
    while (a < middle && b < n) {
        int later = places[b].key < spare[a].key;
        places[out++] = *(later ? places + b : spare + a);
        b += later;
        a += !later;
    }
    memcpy(places + out, spare + a, (middle - a) * sizeof *places);
}

/* Puts the bins in order, without the dead ones, and raises the shift to at least `shift` and as
 * far as the limit asks. */
COLD int histogram_tidy(Histogram *h, int shift) {
    if (!h->count) h->shift = Py_MAX(h->shift, shift);
    if (h->sorted == h->count && !h->dead && shift <= h->shift && h->count <= h->limit) return 0;
    Histogram old = *h;
    Place *places = PyMem_RawMalloc((2 * h->count + 1) * sizeof *places);
    h->bins = PyMem_RawMalloc(h->capacity * sizeof *h->bins);
    h->weights = old.weights ? PyMem_RawMalloc(h->capacity * sizeof *h->weights) : NULL;
    int failed = !places || !h->bins || (old.weights && !h->weights);
    if (failed) {
        Histogram unfinished = *h;
        *h = old;
        old = unfinished;
    } else {
        int live = 0, sorted = 0;
        for (int i = 0; i < old.count; i++) {
            if (old.bins[i].rows[0] | old.bins[i].rows[1]) places[live++] = (Place){old.bins[i].key, i};
            if (i < old.sorted) sorted = live;
        }
        sort_places(places, places + live, live, sorted);

        /* Neighbours fall into one bin once the highest bit in which they differ is shifted out. */
        int joined_by[64] = {0}, raise = 0;
        for (int i = 1; i < live; i++) joined_by[63 - __builtin_clzll(places[i].key ^ places[i - 1].key)]++;
        for (int bins = live; bins > h->limit || h->shift + raise < shift;) bins -= joined_by[raise++];

        h->count = 0;
        for (int i = 0; i < live; i++) {
            int from = places[i].index;
            uint64_t key = places[i].key >> raise;
            if (h->count && h->bins[h->count - 1].key == key) {
                bin_absorb(h, h->count - 1, &old, from);
                continue;
            }
            if (h->weights) memcpy(h->weights + h->count, old.weights + from, sizeof *h->weights);
            h->bins[h->count] = old.bins[from];
            h->bins[h->count++].key = key;
        }
        h->shift += raise;
        h->sorted = h->count;
        h->dead = 0;
        histogram_index(h);
    }
    PyMem_RawFree(places);
    PyMem_RawFree(old.bins);
    PyMem_RawFree(old.weights);
    return -failed;
}

COLD int histogram_open_bin(Histogram *h, uint64_t key) {
    TRY(histogram_reserve(h, h->count + 1));
    if (h->sorted == h->count && (!h->count || h->bins[h->count - 1].key < key)) h->sorted++;
    h->bins[h->count] = (Bin){key, INFINITY, -INFINITY, {0, 0}};
    if (h->weights) memset(h->weights + h->count, 0, sizeof *h->weights);
    *histogram_slot(h, key) = h->count + 1;
    return h->count++;
}

/* The index of the bin for a shifted key, opened if need be. One bin past the limit may be open. */
HOT int histogram_bin(Histogram *h, uint64_t key) {
    int slot = h->slots ? *histogram_slot(h, key) : 0;
    return RARELY(!slot) ? histogram_open_bin(h, key) : slot - 1;
}

HOT void bin_count(Bin *bin, double score, int positive) {
    score += 0.0;  /* -0.0 becomes 0.0 */
    bin->low = score < bin->low ? score : bin->low;
    bin->high = score > bin->high ? score : bin->high;
    bin->rows[positive]++;
}

/* `key` is score_key(score), and `weight` is over 0. */
HOT int histogram_add(Histogram *h, uint64_t key, double score, int positive, double weight) {
    if (RARELY(weight != 1.0 && !h->weights)) TRY(histogram_start_weights(h));
    int index = histogram_bin(h, key >> h->shift);
    TRY(index);
    bin_count(h->bins + index, score, positive);
    if (h->weights) weight_add(&h->weights[index][positive], weight);
    return RARELY(h->count > h->limit) ? histogram_tidy(h, 0) : 0;
}

VECTORISED void score_keys(const double *restrict scores, uint64_t *restrict keys, int n) {
    for (int i = 0; i < n; i++) keys[i] = score_key(scores[i]);
}

/* At most BLOCK rows; `truth` is 0 or 1, and `weights` is NULL if all are 1. */
COLD int histogram_add_block(Histogram *h, const double *scores, const double *truth,
                             const double *weights, int n) {
    uint64_t keys[BLOCK];
    score_keys(scores, keys, n);
    for (int i = 0; i < n; i++) {
        /* A row that finds its bin changes nothing else, so a copy can stay in registers. */
        const Histogram fixed = *h;
        for (; i < n && !weights && !fixed.weights && fixed.slots; i++) {
            int slot = *histogram_slot(&fixed, keys[i] >> fixed.shift);
            if (RARELY(!slot)) break;
            bin_count(fixed.bins + slot - 1, scores[i], bits_of(truth[i]) >> 52 & 1);
        }
        if (i < n) TRY(histogram_add(h, keys[i], scores[i], truth[i] != 0, weights ? weights[i] : 1.0));
    }
    return 0;
}

/* Whether a row of this score and class may be in the histogram. */
static inline int histogram_holds(const Histogram *h, double score, int positive) {
    int slot = h->slots ? *histogram_slot(h, score_key(score) >> h->shift) : 0;
    if (!slot) return 0;
    const Bin *bin = h->bins + slot - 1;
    return bin->rows[positive] && bin->low <= score && score <= bin->high;
}

/* Takes back a row that histogram_holds. */
static inline int histogram_remove(Histogram *h, double score, int positive, double weight) {
    if (weight != 1.0 && !h->weights) TRY(histogram_start_weights(h));
    int index = *histogram_slot(h, score_key(score) >> h->shift) - 1;
    Bin *bin = h->bins + index;
    h->blurred |= h->shift || bin->low != bin->high;
    bin->rows[positive]--;
    if (h->weights) {
        if (bin->rows[positive]) weight_add(&h->weights[index][positive], -weight);
        else h->weights[index][positive] = (Weight){0, 0};
    }
    if (!(bin->rows[0] | bin->rows[1])) {
        *bin = (Bin){bin->key, INFINITY, -INFINITY, {0, 0}};
        h->dead = 1;
    }
    return 0;
}

/* `other` may be `h` itself. */
COLD int histogram_merge(Histogram *h, const Histogram *other) {
    if (!other->count) return 0;
    if (other->weights && !h->weights) TRY(histogram_start_weights(h));
    if (other->shift > h->shift) TRY(histogram_tidy(h, other->shift));
    TRY(histogram_reserve(h, Py_MIN(other->count, h->limit)));
    h->blurred |= other->blurred;
    for (int i = 0; i < other->count; i++) {
        if (!(other->bins[i].rows[0] | other->bins[i].rows[1])) continue;
        int index = histogram_bin(h, other->bins[i].key >> (h->shift - other->shift));
        TRY(index);
        bin_absorb(h, index, other, i);
        if (h->count > h->limit) TRY(histogram_tidy(h, 0));
    }
    return 0;
}

COLD int histogram_scale(Histogram *h, double factor) {
    if (h->count && !h->weights) TRY(histogram_start_weights(h));
    for (int i = 0; i < h->count; i++)
        for (int side = 0; side < 2; side++) {
            h->weights[i][side].sum *= factor;
            h->weights[i][side].rest *= factor;
        }
    return 0;
}

static inline size_t histogram_size(const Histogram *h) {
    size_t bin = sizeof *h->bins + (h->weights ? sizeof *h->weights : 0);
    return h->capacity * bin + (h->slots ? sizeof *h->slots << h->slot_bits : 0);
}
