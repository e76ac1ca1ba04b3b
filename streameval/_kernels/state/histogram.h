/* A histogram of scores by class that finds its own scale.
 *
 * Every row is counted in a grid, whose bins are the scores that share `key >> shift`. Only
 * occupied bins are stored, and `shift` is the least that leaves at most `limit` of them. The grid
 * therefore depends on the set of rows and not on their order. With 4,096 distinct scores or fewer
 * the shift is 0 and each has a bin to itself.
 *
 * One shift cannot suit two scales: a few thousand scattered scores can push all the others into
 * one bin. So a bin that is about to be crowded is split, which means that from then on its rows
 * are also kept as pieces (crowds.h). Those do depend on the order, and are read only if the grid
 * alone would not serve.
 */
#pragma once

#include "crowds.h"

/* A bin is crowded at a load of 1: with this many times an even share of each class's weight, or
 * twice that of one class's. A few more rows are allowed for chance. */
#define CROWD 16.0
#define CHANCE_ROWS 4.0

/* A crowd that forms late shows long before its bin is full, as one sampled row after another
 * falls there. */
#define SAMPLE_EVERY 8
#define RUSH 4

typedef struct {
    uint64_t key : 63, split : 1;
    double low, high;  /* the least and greatest score seen */
    int64_t rows[2];   /* negative, positive; a bin whose rows were all taken back is dead */
} Bin;

typedef struct {
    Bin *bins;
    Weight (*weights)[2];  /* beside the bins; NULL while every weight has been 1 */
    uint16_t *slots;       /* an open hash table of 1 + a bin's index, at most a quarter full */
    int16_t *room;         /* beside the bins, in the slots' block: see count_plain_rows */
    int count, capacity, limit, shift, slot_bits;
    int sorted;            /* the bins before this index are in order */
    int dead;              /* a bin may be dead */
    int blurred;           /* a row was taken back, and a fresh histogram might be finer */
    int streak;            /* of sampled rows in one bin */
    uint64_t sampled, rushed;  /* the key of the latest such row, and of the latest in a rush */
    int64_t rows[2];       /* of each class */
    Weight total[2];
    double per_weight[2];  /* the load of a unit of weight, as of the last histogram_gauge */
    Pieces pieces;
} Histogram;

static inline void histogram_clear(Histogram *h) {
    PyMem_RawFree(h->bins);
    PyMem_RawFree(h->weights);
    PyMem_RawFree(h->slots);
    PyMem_RawFree(h->pieces.at);
    *h = (Histogram){.limit = h->limit};
}

HOT Weight bin_weight(const Histogram *h, int index, int positive) {
    return h->weights ? h->weights[index][positive] : (Weight){h->bins[index].rows[positive], 0};
}

HOT double bin_load(const Histogram *h, int index) {
    return load_of(bin_weight(h, index, 0), bin_weight(h, index, 1), h->per_weight);
}

/* As rows are added a stale gauge only overstates loads, so it can wait until one seems too high. */
static inline void histogram_gauge(Histogram *h) {
    for (int side = 0; side < 2; side++) {
        double crowd = weight_value(h->total[side]) * (2 * CROWD / h->limit + CHANCE_ROWS / Py_MAX(h->rows[side], 1));
        h->per_weight[side] = 1 / Py_MAX(crowd, 1e-180);
    }
}

HOT uint32_t home_slot(const Histogram *h, uint64_t key) { return (key * 0x9e3779b97f4a7c15ULL) >> (64 - h->slot_bits); }

/* The slot that holds `key`, or the empty one where it belongs. */
HOT uint16_t *histogram_slot(const Histogram *h, uint64_t key) {
    uint32_t at = home_slot(h, key);
    while (h->slots[at] && RARELY(h->bins[h->slots[at] - 1].key != key))
        at = (at + 1) & ((1u << h->slot_bits) - 1);
    return h->slots + at;
}

/* The index of the bin that holds a piece, or -1. */
HOT int bin_of_piece(const Histogram *h, const Piece *piece) {
    return h->slots ? *histogram_slot(h, piece->cell >> 1 >> h->shift) - 1 : -1;
}

/* How many bins past the limit a block of rows may open. Raising the shift for several at once
 * skips the many small steps at the start, each of which would free only a bin or two. */
HOT int overshoot(const Histogram *h) { return Py_MIN(h->limit / 2, BLOCK); }

HOT size_t index_size(int slot_bits, int capacity) { return sizeof(uint16_t) * ((1 << slot_bits) + capacity); }

COLD void histogram_index(Histogram *h) {
    memset(h->slots, 0, index_size(h->slot_bits, h->capacity));
    h->room = (int16_t *)h->slots + (1 << h->slot_bits);
    for (int i = 0; i < h->count; i++) *histogram_slot(h, h->bins[i].key) = i + 1;
}

/* Room for more than one bin past the limit lasts until the next histogram_tidy. */
COLD int histogram_reserve(Histogram *h, int wanted) {
    if (wanted <= h->capacity) return 0;
    int capacity = Py_MAX(8, h->capacity), slot_bits = 0;
    while (capacity < wanted) capacity *= 2;
    if (capacity >= h->limit) capacity = wanted > h->limit + 1 ? h->limit + overshoot(h) : h->limit + 1;
    while (1 << slot_bits < 4 * Py_MIN(capacity, h->limit)) slot_bits++;
    void *grown = PyMem_RawRealloc(h->bins, capacity * sizeof *h->bins);
    if (!grown) return -1;
    h->bins = grown;
    if (h->weights) {
        if (!(grown = PyMem_RawRealloc(h->weights, capacity * sizeof *h->weights))) return -1;
        h->weights = grown;
    }
    if (!(grown = PyMem_RawRealloc(h->slots, index_size(slot_bits, capacity)))) return -1;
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

/* Keeps what bin `index` of `source` holds as a piece of `h`, unless it is in pieces already. */
static inline int keep_as_piece(Histogram *h, const Histogram *source, int index) {
    const Bin *bin = source->bins + index;
    if (bin->split || !(bin->rows[0] | bin->rows[1])) return 0;
    Piece piece = piece_between(bin->low, bin->high, bin_weight(source, index, 0), bin_weight(source, index, 1));
    return pieces_append(&h->pieces, piece);
}

COLD int split_bin(Histogram *h, int index) {
    TRY(keep_as_piece(h, h, index));
    h->bins[index].split = 1;
    h->room[index] = 0;
    return 0;
}

/* Whether a bin needs splitting before it takes that much more load, between those scores. */
HOT int would_crowd(const Histogram *h, int index, double load, double low, double high) {
    const Bin *bin = h->bins + index;
    return (bin_load(h, index) + load > 1) & ((bin->low < high) | (bin->high > low));
}

/* Adds bin `from` of `source` to bin `to` of `h`. The pieces of a split one are the caller's to move. */
HOT int bin_absorb(Histogram *h, int to, const Histogram *source, int from) {
    Bin *bin = h->bins + to;
    Bin other = source->bins[from];
    double load = load_of(bin_weight(source, from, 0), bin_weight(source, from, 1), h->per_weight);
    if (RARELY(bin->split | other.split | would_crowd(h, to, load, other.low, other.high))) {
        TRY(keep_as_piece(h, source, from));
        TRY(split_bin(h, to));
    }
    for (int side = 0; side < 2; side++) {
        if (h->weights) weight_merge(&h->weights[to][side], bin_weight(source, from, side));
        bin->rows[side] += other.rows[side];
    }
    bin->low = Py_MIN(bin->low, other.low);
    bin->high = Py_MAX(bin->high, other.high);
    h->room[to] = 0;
    return 0;
}

/* Puts the bins in order, without the dead ones, and raises the shift to at least `shift` and as
 * far as the limit asks. */
COLD int histogram_tidy(Histogram *h, int shift) {
    if (!h->count) h->shift = Py_MAX(h->shift, shift);
    if (h->sorted == h->count && !h->dead && shift <= h->shift && h->count <= h->limit) return 0;
    Histogram old = *h;
    Keyed *order = PyMem_RawMalloc((2 * h->count + 1) * sizeof *order);
    h->capacity = Py_MIN(h->capacity, h->limit + 1);
    h->bins = PyMem_RawMalloc(h->capacity * sizeof *h->bins);
    h->weights = old.weights ? PyMem_RawMalloc(h->capacity * sizeof *h->weights) : NULL;
    int failed = !order || !h->bins || (old.weights && !h->weights);
    if (failed) {
        Histogram unfinished = *h;
        *h = old;
        old = unfinished;
    } else {
        int live = 0, sorted = 0;
        for (int i = 0; i < old.count; i++) {
            if (old.bins[i].rows[0] | old.bins[i].rows[1]) order[live++] = (Keyed){old.bins[i].key, i};
            if (i < old.sorted) sorted = live;
        }
        sort_keyed(order, order + live, live, sorted);

        /* Neighbours fall into one bin once the highest bit in which they differ is shifted out. */
        int joined_by[64] = {0}, raise = 0;
        for (int i = 1; i < live; i++) joined_by[63 - __builtin_clzll(order[i].key ^ order[i - 1].key)]++;
        for (int bins = live; bins > h->limit || h->shift + raise < shift;) bins -= joined_by[raise++];
        if (raise) histogram_gauge(h);

        h->count = 0;
        for (int i = 0; i < live; i++) {
            int from = order[i].index;
            uint64_t key = order[i].key >> raise;
            if (h->count && h->bins[h->count - 1].key == key) {
                failed |= bin_absorb(h, h->count - 1, &old, from) < 0;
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
    PyMem_RawFree(order);
    PyMem_RawFree(old.bins);
    PyMem_RawFree(old.weights);
    return -failed;
}

/* Drops those of `pieces` whose bin is not split, and any weight that rounding has left to a class
 * whose rows in the bin were all taken back. They are in order, and stay so. */
COLD void keep_live_pieces(const Histogram *h, Pieces *pieces) {
    int kept = 0;
    for (int i = 0; i < pieces->count; i++) {
        Piece piece = pieces->at[i];
        int index = bin_of_piece(h, &piece);
        if (index < 0 || !h->bins[index].split) continue;
        for (int side = 0; side < 2; side++)
            if (!h->bins[index].rows[side]) piece.weight[side] = (Weight){0, 0};
        if (weight_value(piece.weight[0]) > 0 || weight_value(piece.weight[1]) > 0) pieces->at[kept++] = piece;
    }
    pieces->sorted = pieces->count = kept;
}

/* Joins the pieces, and lets go of those whose bin is no longer near to crowded. */
COLD int histogram_compact(Histogram *h) {
    histogram_gauge(h);
    TRY(pieces_sort(&h->pieces));
    for (int i = 0; i < h->pieces.count; i++) {
        int index = bin_of_piece(h, h->pieces.at + i);
        if (index >= 0 && h->bins[index].key != h->rushed >> h->shift && bin_load(h, index) < 0.75)
            h->bins[index].split = 0;
    }
    keep_live_pieces(h, &h->pieces);
    return pieces_compact(&h->pieces, h->limit, h->shift, h->per_weight);
}

/* Ends each change that may add bins or pieces. */
HOT int histogram_settle(Histogram *h) {
    if (RARELY(h->count > h->limit)) TRY(histogram_tidy(h, 0));
    return RARELY(h->pieces.count > h->pieces.sorted + h->pieces.sorted / 2 + 64) ? histogram_compact(h) : 0;
}

COLD int histogram_open_bin(Histogram *h, uint64_t key) {
    TRY(histogram_reserve(h, h->count + 1));
    if (h->sorted == h->count && (!h->count || h->bins[h->count - 1].key < key)) h->sorted++;
    h->bins[h->count] = (Bin){key, 0, INFINITY, -INFINITY, {0, 0}};
    if (h->weights) memset(h->weights + h->count, 0, sizeof *h->weights);
    *histogram_slot(h, key) = h->count + 1;
    return h->count++;
}

/* The index of the bin for a shifted key, opened if need be, even past the limit. */
HOT int histogram_bin(Histogram *h, uint64_t key) {
    int slot = h->slots ? *histogram_slot(h, key) : 0;
    return RARELY(!slot) ? histogram_open_bin(h, key) : slot - 1;
}

HOT void count_in_totals(Histogram *h, int positive, int64_t rows, Weight weight) {
    h->rows[positive] += rows;
    weight_merge(&h->total[positive], weight);
}

/* Splits the bin of a sampled row if there is a rush on it. Sorted rows come in runs too, but
 * each falls past those before it, and so overlaps none. */
static inline int watch_for_rush(Histogram *h, uint64_t key, double score) {
    h->streak = (key ^ h->sampled) >> h->shift ? 1 : Py_MIN(h->streak + 1, RUSH);
    h->sampled = key;
    int index = RARELY(h->streak == RUSH && h->slots) ? *histogram_slot(h, key >> h->shift) - 1 : -1;
    if (index < 0 || !(h->bins[index].low < score && score < h->bins[index].high)) return 0;
    h->rushed = key;
    return split_bin(h, index);
}

/* Adds to the grid a row that is in the totals already. Returns 1 if its bin is split, and it is
 * then still to be added to the pieces. */
HOT int place_row(Histogram *h, uint64_t key, double score, int positive, double weight) {
    if (RARELY(weight != 1.0 && !h->weights)) TRY(histogram_start_weights(h));
    int index = histogram_bin(h, key >> h->shift);
    TRY(index);
    Bin *bin = h->bins + index;
    if (RARELY(h->shift && !bin->split && would_crowd(h, index, weight * h->per_weight[positive], score, score))) {
        histogram_gauge(h);
        if (would_crowd(h, index, weight * h->per_weight[positive], score, score)) TRY(split_bin(h, index));
    }
    int split = bin->split;
    bin->low = score < bin->low ? score : bin->low;
    bin->high = score > bin->high ? score : bin->high;
    bin->rows[positive]++;
    h->room[index] = 0;
    if (h->weights) weight_add(&h->weights[index][positive], weight);
    if (RARELY(h->count >= h->limit + overshoot(h))) TRY(histogram_tidy(h, 0));
    return split;
}

/* `weight` is over 0. */
HOT int histogram_add(Histogram *h, double score, int positive, double weight) {
    uint64_t key = score_key(score), cell = key_cell(key);
    score += 0.0;  /* -0.0 becomes 0.0 */
    count_in_totals(h, positive, 1, (Weight){weight, 0});
    if (RARELY(h->shift && (h->rows[0] + h->rows[1]) % SAMPLE_EVERY == 0)) TRY(watch_for_rush(h, key, score));
    int found, split = place_row(h, key, score, positive, weight);
    TRY(split);
    if (RARELY(split)) {
        pieces_search(h->pieces.at, h->pieces.sorted, &cell, &found, 1);
        TRY(pieces_add(&h->pieces, found, cell, score, positive, weight, h->per_weight));
    }
    return histogram_settle(h);
}

#define ROOM_UNIT 32767  /* a load of 1 */

/* Counts rows of weight 1 from `i` on, for as long as their bin has room, is split or can be opened,
 * and lists those of the second kind in `crowd`. Returns the first row left.
 *
 * Working out a load for every row would slow this loop by a fifth. So a bin's `room` holds some of
 * what it may take, rounded down, and is topped up here when it runs out. A bin of one score needs
 * none for more of that score, and is given none, so that another score is looked at. */
COLD int count_plain_rows(Histogram *h, const uint64_t *keys, const double *scores, const double *truth,
                          int i, int n, int *crowd, int *crowded) {
    const Histogram fixed = *h;  /* only its count changes, so it can stay in registers */
    int cost[2], listed = *crowded, most = Py_MIN(fixed.capacity, fixed.limit + overshoot(h) - 1);
    for (int side = 0; side < 2; side++) cost[side] = 1 + Py_MIN(fixed.per_weight[side], 1.0) * ROOM_UNIT;
    for (; i < n; i++) {
        uint16_t *slot = histogram_slot(&fixed, keys[i] >> fixed.shift);
        if (RARELY(!*slot)) {
            if (h->count >= most) break;
            fixed.bins[h->count] = (Bin){keys[i] >> fixed.shift, 0, INFINITY, -INFINITY, {0, 0}};
            *slot = ++h->count;
        }
        int index = *slot - 1, positive = bits_of(truth[i]) >> 52 & 1;
        Bin *bin = fixed.bins + index;
        double score = scores[i] + 0.0;
        double low = score < bin->low ? score : bin->low, high = score > bin->high ? score : bin->high;
        int room = fixed.room[index] - (cost[positive] & -(low < high));
        if (RARELY(room < 0)) {
            double spare = bin->split ? 0 : 1 - bin_load(&fixed, index) - fixed.per_weight[positive];
            if (spare < 0) break;
            crowd[listed] = i;
            listed += bin->split;
            room = spare * ROOM_UNIT;
        }
        fixed.room[index] = room;
        bin->low = low, bin->high = high;
        bin->rows[positive]++;
    }
    *crowded = listed;
    return i;
}

/* Asks for the rows' slots and then for their bins, so that the misses overlap. */
HOT void prefetch_bins(const Histogram *h, const uint64_t *keys, int n) {
    for (int i = 0; i < n; i++) __builtin_prefetch(h->slots + home_slot(h, keys[i] >> h->shift));
    for (int i = 0; i < n; i++) {
        int index = Py_MAX(h->slots[home_slot(h, keys[i] >> h->shift)], 1) - 1;
        __builtin_prefetch(h->bins + index);
        __builtin_prefetch(h->bins[index].rows + 1);
        __builtin_prefetch(h->room + index);
    }
}

/* At most BLOCK rows, of which `positives` have a `truth` of 1 and the rest of 0. `weights` is NULL
 * if all are 1. One that is `cold` is unlikely to be in any cache. */
COLD int histogram_add_block(Histogram *h, const double *scores, const double *truth,
                             const double *weights, int n, int positives, int cold) {
    uint64_t keys[BLOCK], cells[SEARCHES];
    int crowd[BLOCK], crowded = 0, found[SEARCHES];
    score_keys(scores, keys, n);
    if (cold && h->slots) prefetch_bins(h, keys, n);
    if (weights) {
        Weight totals[2] = {{0, 0}, {0, 0}};
        for (int i = 0; i < n; i++) {
            weight_add(totals, weights[i] * (1 - truth[i]));
            weight_add(totals + 1, weights[i] * truth[i]);
        }
        count_in_totals(h, 0, n - positives, totals[0]);
        count_in_totals(h, 1, positives, totals[1]);
    } else {
        count_in_totals(h, 0, n - positives, (Weight){n - positives, 0});
        count_in_totals(h, 1, positives, (Weight){positives, 0});
    }
    histogram_gauge(h);
    for (int i = 0; h->shift && i < n; i += SAMPLE_EVERY) TRY(watch_for_rush(h, keys[i], scores[i]));
    for (int i = 0; i < n; i++) {
        if (!weights && !h->weights && h->slots) i = count_plain_rows(h, keys, scores, truth, i, n, crowd, &crowded);
        if (i == n) break;
        int split = place_row(h, keys[i], scores[i] + 0.0, truth[i] != 0, weights ? weights[i] : 1.0);
        TRY(split);
        crowd[crowded] = i;
        crowded += split;
    }
    for (int start = 0; start < crowded; start += SEARCHES) {
        for (int k = 0; k < SEARCHES; k++) cells[k] = key_cell(keys[crowd[Py_MIN(start + k, crowded - 1)]]);
        pieces_search(h->pieces.at, h->pieces.sorted, cells, found, SEARCHES);
        for (int k = 0; k < Py_MIN(SEARCHES, crowded - start); k++) {
            int i = crowd[start + k];
            TRY(pieces_add(&h->pieces, found[k], cells[k], scores[i] + 0.0, truth[i] != 0,
                           weights ? weights[i] : 1.0, h->per_weight));
        }
    }
    return histogram_settle(h);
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
    if (bin->split) TRY(pieces_remove(&h->pieces, score, positive, weight));
    h->blurred |= h->shift || bin->low != bin->high;
    bin->rows[positive]--;
    if (h->weights) {
        if (bin->rows[positive]) weight_add(&h->weights[index][positive], -weight);
        else h->weights[index][positive] = (Weight){0, 0};
    }
    if (!(bin->rows[0] | bin->rows[1])) {
        *bin = (Bin){bin->key, 0, INFINITY, -INFINITY, {0, 0}};
        h->room[index] = 0;
        h->dead = 1;
    }
    count_in_totals(h, positive, -1, (Weight){-weight, 0});
    if (!h->rows[positive]) h->total[positive] = (Weight){0, 0};
    if (h->shift) histogram_gauge(h);
    return 0;
}

/* Splits bin `to` ahead of the bins of a finer histogram that will crowd it, from bin `from` on.
 * Returns the first that goes elsewhere. */
HOT int split_ahead(Histogram *h, int to, const Histogram *finer, int from) {
    int end = from;
    double load = 0;
    for (; end < finer->count && finer->bins[end].key >> (h->shift - finer->shift) == h->bins[to].key; end++)
        load += load_of(bin_weight(finer, end, 0), bin_weight(finer, end, 1), h->per_weight);
    if (RARELY(end - from > 1 && bin_load(h, to) + load > 1)) TRY(split_bin(h, to));
    return end;
}

/* `other` may be `h` itself. Its bins may be put in order. */
COLD int histogram_merge(Histogram *h, Histogram *other) {
    if (!other->count) return 0;
    int pieces = other->pieces.count, is_copy = !h->count && h->limit == other->limit;
    if (other->weights && !h->weights) TRY(histogram_start_weights(h));
    for (int side = 0; side < 2; side++) count_in_totals(h, side, other->rows[side], other->total[side]);
    histogram_gauge(h);
    if (other->shift > h->shift) TRY(histogram_tidy(h, other->shift));
    if (other->shift < h->shift) TRY(histogram_tidy(other, 0));
    TRY(histogram_reserve(h, Py_MIN(other->count, h->limit)));
    h->blurred |= other->blurred;
    for (int i = 0, seen = 0; i < other->count; i++) {
        if (!(other->bins[i].rows[0] | other->bins[i].rows[1])) continue;
        int index = histogram_bin(h, other->bins[i].key >> (h->shift - other->shift));
        TRY(index);
        if (i >= seen && other->shift < h->shift) TRY(seen = split_ahead(h, index, other, i));
        TRY(bin_absorb(h, index, other, i));
        if (h->count >= h->limit + overshoot(h)) TRY(histogram_tidy(h, 0));
    }
    for (int i = 0; i < pieces; i++) TRY(pieces_append(&h->pieces, other->pieces.at[i]));
    if (is_copy) h->pieces.sorted = other->pieces.sorted;
    return histogram_settle(h);
}

COLD int histogram_lower_limit(Histogram *h, int limit) {
    if (limit >= h->limit) return 0;
    Histogram old = *h;
    *h = (Histogram){.limit = limit};
    int status = histogram_merge(h, &old);
    histogram_clear(&old);
    return status;
}

COLD int histogram_scale(Histogram *h, double factor) {
    if (h->count && !h->weights) TRY(histogram_start_weights(h));
    for (int side = 0; side < 2; side++) {
        for (int i = 0; i < h->count; i++) h->weights[i][side] = weight_times(h->weights[i][side], factor);
        for (int i = 0; i < h->pieces.count; i++)
            h->pieces.at[i].weight[side] = weight_times(h->pieces.at[i].weight[side], factor);
        h->total[side] = weight_times(h->total[side], factor);
    }
    histogram_gauge(h);
    return 0;
}

/* Whether the grid ranks the rows well enough by itself. That is a fact about the set of rows, so
 * whenever it holds, any order of them reads the same.
 *
 * It goes by the pairs of a negative and a positive that share a bin of several scores, half of
 * which is the bound on AUC. One class may be yet to come, so a class's own pairs count too.
 * Average precision rests on the top scores, so there a smaller crowd matters. The bins are in order. */
COLD int grid_serves(const Histogram *h) {
    double most = Py_MIN(16.0 / h->limit, 0.025), mixed = 0, alike[2] = {0, 0}, above = 0, on_top = 0;
    for (int i = h->count - 1; i >= 0; i--) {
        double positive = h->bins[i].rows[1], both = positive + h->bins[i].rows[0];
        above += both;
        if (!(h->bins[i].low < h->bins[i].high)) continue;
        if (both > positive && positive > CROWD) on_top += positive / h->rows[1] * both / above;
        double pairs = 1;
        for (int side = 0; side < 2; side++) {
            int64_t rows = h->bins[i].rows[side];
            pairs *= rows ? weight_value(bin_weight(h, i, side)) / weight_value(h->total[side]) : 0;
            double share = rows > CROWD ? (rows - CROWD) / h->rows[side] : 0;
            alike[side] += share * share;
        }
        mixed += pairs;
    }
    return mixed <= most && on_top <= 64.0 / h->limit && Py_MAX(alike[0], alike[1]) <= 4 * most;
}

/* Fills the empty `out` with the pieces to read in place of the split bins: none, if the grid
 * serves. Reading changes nothing that a later row could depend on. */
COLD int histogram_detail(Histogram *h, Pieces *out) {
    TRY(histogram_tidy(h, 0));
    if (!h->pieces.count || grid_serves(h)) return 0;
    TRY(pieces_in_order(&h->pieces, out));
    keep_live_pieces(h, out);
    return 0;
}

static inline size_t histogram_size(const Histogram *h) {
    size_t bin = sizeof *h->bins + (h->weights ? sizeof *h->weights : 0);
    size_t slots = h->slots ? index_size(h->slot_bits, h->capacity) : 0;
    return h->capacity * bin + slots + h->pieces.capacity * sizeof(Piece);
}
