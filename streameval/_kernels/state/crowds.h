/* Finer bins, called pieces, for the rows of a histogram's crowded bins.
 *
 * A piece is some rows' weight, with their least and greatest score. It cannot be split, as it does
 * not know where between the two its rows lie. So a piece that is full takes no more, and later
 * rows form new pieces inside it. Pieces may therefore overlap, and ranking.pyx allows for that.
 *
 * A piece's cell is the least aligned power-of-two range of keys that holds it. Two cells either
 * nest or are apart, and pieces are joined cell by cell, so they do not creep wider as they merge.
 * A cell is written as twice its middle: keys 4 to 7 are the cell 12, and key 5 alone is 11. Its
 * trailing zeros are then its level, and in order each cell stands between its two halves.
 */
#pragma once

#include "bins.h"

/* As shares of the load that makes a bin of the grid crowded: pieces are joined up to the first,
 * and take rows up to the second. The gap keeps chance from splitting them again at once. */
#define LIGHT_LOAD 0.1875
#define FULL_LOAD 0.25

typedef struct {
    uint64_t cell;
    double low, high;
    Weight weight[2];  /* negative, positive */
    double room;       /* the load that it may yet take, until the next pieces_compact */
} Piece;

typedef struct {
    Piece *at;
    int count, capacity;
    int sorted;  /* those before this index are in order of cell, one to a cell */
} Pieces;

HOT int cell_level(uint64_t cell) { return __builtin_ctzll(cell); }

HOT uint64_t key_cell(uint64_t key) { return 2 * key + 1; }

HOT uint64_t common_cell(uint64_t a, uint64_t b) {
    int level = 63 - __builtin_clzll((a ^ b) | (a & -a) | (b & -b));
    return (a >> level | 1) << level;
}

HOT int cell_holds(uint64_t cell, uint64_t other) { return common_cell(cell, other) == cell; }

HOT Piece piece_between(double low, double high, Weight negative, Weight positive) {
    uint64_t cell = common_cell(key_cell(score_key(low)), key_cell(score_key(high)));
    return (Piece){cell, low, high, {negative, positive}, 0};
}

/* `per_weight` has the load of a unit of each class's weight. */
HOT double load_of(Weight negative, Weight positive, const double *per_weight) {
    return weight_value(negative) * per_weight[0] + weight_value(positive) * per_weight[1];
}

HOT double piece_load(const Piece *piece, const double *per_weight) {
    return load_of(piece->weight[0], piece->weight[1], per_weight);
}

HOT void piece_absorb(Piece *piece, const Piece *other) {
    piece->cell = common_cell(piece->cell, other->cell);
    piece->low = Py_MIN(piece->low, other->low);
    piece->high = Py_MAX(piece->high, other->high);
    for (int side = 0; side < 2; side++) weight_merge(&piece->weight[side], other->weight[side]);
}

/* Finds for each of `lanes` cells the last of n pieces whose cell is not after it, or else the
 * first. Each search waits on memory at every step, so several side by side take little longer. */
#define SEARCHES 8
HOT void pieces_search(const Piece *pieces, int n, const uint64_t *cells, int *found, int lanes) {
    const Piece *at[SEARCHES];
    _Pragma("GCC unroll 8") for (int k = 0; k < lanes; k++) at[k] = pieces;
    for (long half; (half = n / 2); n -= half)
        _Pragma("GCC unroll 8") for (int k = 0; k < lanes; k++) {
            const Piece *further = at[k] + half;
            at[k] = further->cell <= cells[k] ? further : at[k];
        }
    _Pragma("GCC unroll 8") for (int k = 0; k < lanes; k++) found[k] = at[k] - pieces;
}

COLD int pieces_resize(Pieces *pieces, int capacity) {
    Piece *grown = PyMem_RawRealloc(pieces->at, capacity * sizeof *grown);
    if (!grown) return -1;
    pieces->at = grown;
    pieces->capacity = capacity;
    return 0;
}

static inline int pieces_append(Pieces *pieces, Piece piece) {
    if (RARELY(pieces->count == pieces->capacity)) TRY(pieces_resize(pieces, pieces->count + pieces->count / 8 + 16));
    pieces->at[pieces->count++] = piece;
    return 0;
}

/* Adds a row to the piece that holds its cell, if that has room, or else as a piece of its own.
 * `found` is the index that pieces_search gave for the cell. */
HOT int pieces_add(Pieces *pieces, int found, uint64_t cell, double score, int positive, double weight,
                   const double *per_weight) {
    if (pieces->sorted) {
        Piece *piece = pieces->at + found;
        piece += !cell_holds(piece->cell, cell) & (found + 1 < pieces->sorted);
        double load = weight * per_weight[positive];
        if (cell_holds(piece->cell, cell) & (load <= piece->room)) {
            piece->low = score < piece->low ? score : piece->low;
            piece->high = score > piece->high ? score : piece->high;
            piece->room -= load;
            weight_add(&piece->weight[positive], weight);
            return 0;
        }
    }
    Piece single = {cell, score, score, {{0, 0}, {0, 0}}, 0};
    single.weight[positive].sum = weight;
    return pieces_append(pieces, single);
}

/* Fills the empty `out` with the same rows in order, one piece to a cell. */
COLD int pieces_in_order(const Pieces *pieces, Pieces *out) {
    int n = pieces->count;
    Keyed *order = PyMem_RawMalloc((2 * n + 1) * sizeof *order);
    int failed = !order || pieces_resize(out, n) < 0;
    if (!failed) {
        for (int i = 0; i < n; i++) order[i] = (Keyed){pieces->at[i].cell, i};
        sort_keyed(order, order + n, n, pieces->sorted);
        for (int i = 0; i < n; i++) {
            const Piece *piece = pieces->at + order[i].index;
            if (i && order[i - 1].key == piece->cell) piece_absorb(out->at + out->count - 1, piece);
            else out->at[out->count++] = *piece;
        }
        out->sorted = out->count;
    }
    PyMem_RawFree(order);
    return -failed;
}

COLD int pieces_sort(Pieces *pieces) {
    Pieces ordered = {0};
    TRY(pieces_in_order(pieces, &ordered));
    PyMem_RawFree(pieces->at);
    *pieces = ordered;
    return 0;
}

/* Makes one piece of each light cell among at[from, to), and writes the outcome from at[out] on.
 * Returns where that ends. `before[i]` is the load of the pieces before i. */
COLD int join_light_cells(Piece *at, const double *before, int from, int to, int out, int shift) {
    if (from == to) return out;
    uint64_t cell = common_cell(at[from].cell, at[to - 1].cell);
    if (to - from == 1 || (cell_level(cell) <= shift && before[to] - before[from] <= LIGHT_LOAD)) {
        at[out] = at[from];
        for (int i = from + 1; i < to; i++) piece_absorb(at + out, at + i);
        return out + 1;
    }
    int middle;
    pieces_search(at + from, to - from, &cell, &middle, 1);
    middle += from;
    int owned = at[middle].cell == cell;  /* by a piece that spans both halves */
    middle += !owned;
    out = join_light_cells(at, before, from, middle, out, shift);
    if (owned) at[out++] = at[middle++];
    return join_light_cells(at, before, middle, to, out, shift);
}

/* Strays at every distance from a crowd each sit in a light cell beside a heavy one, and can
 * outnumber all other pieces. This joins neighbours whatever their cells. */
COLD int join_light_neighbours(Pieces *pieces, int shift, const double *per_weight) {
    Piece *last = pieces->at;
    for (const Piece *next = last + 1; next < pieces->at + pieces->count; next++) {
        if (cell_level(common_cell(last->cell, next->cell)) <= shift
            && piece_load(last, per_weight) + piece_load(next, per_weight) <= LIGHT_LOAD)
            piece_absorb(last, next);
        else *++last = *next;
    }
    pieces->count = last + 1 - pieces->at;
    pieces->sorted = 0;
    return pieces_sort(pieces);
}

/* Leaves at most `limit` of the pieces, which are in order. None comes to span two bins of a grid
 * with this shift. */
COLD int pieces_compact(Pieces *pieces, int limit, int shift, const double *per_weight) {
    double *before = PyMem_RawMalloc((pieces->count + 1) * sizeof *before);
    if (!before) return -1;
    before[0] = 0;
    for (int i = 0; i < pieces->count; i++) before[i + 1] = before[i] + piece_load(pieces->at + i, per_weight);
    pieces->sorted = pieces->count = join_light_cells(pieces->at, before, 0, pieces->count, 0, shift);
    PyMem_RawFree(before);
    if (pieces->count > limit) TRY(join_light_neighbours(pieces, shift, per_weight));

    /* One with others inside it takes no more, and any other may at most double, in case a crowd
     * is just forming in it. A single score loses nothing by growing. */
    for (int i = 0; i < pieces->count; i++) {
        Piece *piece = pieces->at + i;
        double load = piece_load(piece, per_weight);
        int holds_others = (i && cell_holds(piece->cell, piece[-1].cell))
                        || (i + 1 < pieces->count && cell_holds(piece->cell, piece[1].cell));
        piece->room = !cell_level(piece->cell) ? INFINITY : holds_others ? 0 : Py_MIN(load, FULL_LOAD - load);
    }
    return pieces_resize(pieces, pieces->count);
}

/* Takes a row back. It may be in any piece that spans its score, so its weight comes out of the
 * narrowest first, and each wider one is stretched over those. If the row was really in a wider
 * one, that can then stand for the row that the narrower has lost. */
COLD int pieces_remove(Pieces *pieces, double score, int positive, double weight) {
    Keyed *spanning = PyMem_RawMalloc((2 * pieces->count + 1) * sizeof *spanning);
    if (!spanning) return -1;
    int n = 0;
    for (int i = 0; i < pieces->count; i++)
        if (RARELY((pieces->at[i].low <= score) & (score <= pieces->at[i].high)))
            spanning[n++] = (Keyed){cell_level(pieces->at[i].cell), i};
    sort_keyed(spanning, spanning + n, n, 0);
    Weight owed = {weight, 0};
    double low = score, high = score;
    for (int i = 0; i < n; i++) {
        Piece *piece = pieces->at + spanning[i].index;
        low = piece->low = Py_MIN(piece->low, low);
        high = piece->high = Py_MAX(piece->high, high);
        Weight left = piece->weight[positive];
        weight_merge(&left, weight_times(owed, -1));
        int paid = weight_value(left) > 0;
        piece->weight[positive] = paid ? left : (Weight){0, 0};
        owed = paid ? (Weight){0, 0} : weight_times(left, -1);
    }
    PyMem_RawFree(spanning);
    return 0;
}
