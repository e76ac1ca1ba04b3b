"""Reading the score histogram of histogram.h from Python, and its stored form."""

from cpython.mem cimport PyMem_RawFree
from libc.math cimport fabs
from libc.string cimport memset

from .sums cimport allocated, require

import numpy as np


cdef object read_pieces(Histogram* histogram):
    """A row for each piece that stands in for a split bin: its two edges, and the two parts of
    each of its two weights."""
    cdef Pieces pieces
    cdef double[:, ::1] out
    cdef int i
    memset(&pieces, 0, sizeof(pieces))
    try:
        allocated(histogram_detail(histogram, &pieces))
        if not pieces.count:
            return NO_PIECES
        out = table = np.empty((pieces.count, 6))
        for i in range(pieces.count):
            out[i, 0], out[i, 1] = pieces.at[i].low, pieces.at[i].high
            write_weights(pieces.at[i].weight[0], pieces.at[i].weight[1], &out[i, 2])
        return table
    finally:
        PyMem_RawFree(pieces.at)


cdef object NO_PIECES = np.empty((0, 6))


cdef void write_weights(Weight negative, Weight positive, double* out) noexcept:
    """In one form, as how a weight is split between its parts depends on the order of its rows."""
    cdef Weight* stored = <Weight*>out
    stored[0], stored[1] = Weight(negative.sum, 0), Weight(positive.sum, 0)
    weight_add(stored, negative.rest)
    weight_add(stored + 1, positive.rest)


cdef double[:, ::1] read_bins(Histogram* histogram, const double* extra=NULL, double[:, ::1] room=None):
    """A column for each bin: lowest score, highest score, negative and positive weight. They are
    in order of the first, and may overlap. They may be put in `room`, and else are a whole array.

    `extra` is a score that the histogram leaves out, and then for each class the total weight with
    the rows of that score, or 0 if it has none. Those get a bin too.
    """
    pieces = read_pieces(histogram)
    cdef bint in_pieces = pieces is not NO_PIECES
    cdef int i, side, count = extra != NULL
    cdef double[:, ::1] out = room
    if room is None or room.shape[1] < count + histogram.count:
        out = np.empty((4, count + histogram.count))
    for i in range(histogram.count):
        if not (in_pieces and histogram.bins[i].split):
            out[0, count], out[1, count] = histogram.bins[i].low, histogram.bins[i].high
            for side in range(2):
                out[2 + side, count] = max(weight_value(bin_weight(histogram, i, side)), 0.0)
            count += 1
    out = out[:, :count]
    if in_pieces:
        out = np.ascontiguousarray(np.concatenate([np.asarray(out), pieces[:, [0, 1, 2, 4]].T], axis=1))
    if extra != NULL:
        out[0, 0], out[1, 0], out[2, 0], out[3, 0] = extra[0], extra[0], 0, 0
        for side in range(2):
            out[2 + side, 0] = max(extra[1 + side] - total_of(&out[2 + side, 0], out.shape[1]), 0.0)
    if in_pieces or (count > 1 and out[0, 0] > out[0, 1]):
        table = np.asarray(out)
        out = np.ascontiguousarray(table.take(table[0].argsort(kind="stable"), axis=1))
    return out


cdef double total_of(const double* weights, Py_ssize_t count) noexcept:
    cdef Weight total = Weight(0, 0)
    for weight in weights[:count]:
        weight_add(&total, weight)
    return weight_value(total)


cdef tuple dump_histogram(Histogram* histogram):
    """The shift; for each bin its two edges, two counts and, unless all weights are 1, the two
    parts of each of its two weights; and the pieces."""
    pieces = read_pieces(histogram)
    if not histogram.count:
        return 0, b"", b"", b"", b""
    cdef int i, side, count = histogram.count
    cdef bint weighted = False
    cdef double[:, ::1] edges = np.empty((count, 2))
    cdef int64_t[:, ::1] rows = np.empty((count, 2), np.int64)
    cdef double[:, ::1] weights = np.empty((count, 4))
    for i in range(count):
        edges[i, 0] = histogram.bins[i].low
        edges[i, 1] = histogram.bins[i].high
        write_weights(bin_weight(histogram, i, 0), bin_weight(histogram, i, 1), &weights[i, 0])
        for side in range(2):
            rows[i, side] = histogram.bins[i].rows[side]
            weighted |= weights[i, 2 * side] != rows[i, side] or weights[i, 2 * side + 1] != 0
    return (
        histogram.shift,
        np.asarray(edges.base, "<f8").tobytes(),
        np.asarray(rows.base, "<i8").tobytes(),
        np.asarray(weights.base, "<f8").tobytes() if weighted else b"",
        pieces.tobytes(),
    )


cdef Weight checked_weight(const double* parts) except *:
    require(fabs(parts[0]) + fabs(parts[1]) < 1e120, "a weight is out of range")
    return Weight(parts[0], parts[1])


cdef int load_histogram(Histogram* histogram, state) except -1:
    """Fills an empty histogram."""
    shift, edge_data, row_data, weight_data, piece_data = state
    cdef Py_ssize_t i, side, count = len(edge_data) // 16
    require(0 <= shift < 64 and count <= histogram.limit, "a histogram is out of range")
    require(
        len(edge_data) == len(row_data) == 16 * count and len(weight_data) in (0, 32 * count),
        "a histogram is cut short",
    )
    if not (count or piece_data):
        return 0
    cdef const double[::1] edges = np.frombuffer(edge_data, "<f8").astype(float)
    cdef const int64_t[::1] rows = np.frombuffer(row_data, "<i8").astype(np.int64)
    cdef const double[::1] weights = np.frombuffer(weight_data, "<f8").astype(float)
    cdef uint64_t key
    cdef int64_t total = 0
    cdef double low, high
    histogram.shift = shift
    if weight_data:
        allocated(histogram_start_weights(histogram))
    for i in range(count):
        low, high = edges[2 * i], edges[2 * i + 1]
        key = score_key(low) >> histogram.shift
        require(
            -1e100 <= low <= high <= 1e100
            and key == score_key(high) >> histogram.shift
            and (i == 0 or key > histogram.bins[i - 1].key)
            and (rows[2 * i] or rows[2 * i + 1]),
            "a histogram's bins are out of order",
        )
        allocated(histogram_open_bin(histogram, key))
        histogram.bins[i].low = low
        histogram.bins[i].high = high
        for side in range(2):
            require(0 <= rows[2 * i + side] < (1LL << 62) - total, "a count is out of range")
            total += rows[2 * i + side]
            histogram.bins[i].rows[side] = rows[2 * i + side]
            if weight_data:
                histogram.weights[i][side] = checked_weight(&weights[4 * i + 2 * side])
            count_in_totals(histogram, side, rows[2 * i + side], bin_weight(histogram, i, side))
    histogram_gauge(histogram)
    return load_pieces(histogram, piece_data) if piece_data else 0


cdef int load_pieces(Histogram* histogram, data) except -1:
    require(len(data) % 48 == 0 and len(data) <= 48 * (4 * histogram.limit + 64), "a histogram is cut short")
    cdef const double[:, ::1] stored = np.frombuffer(data, "<f8").astype(float).reshape(-1, 6)
    cdef Piece piece
    cdef int i, index
    for i in range(stored.shape[0]):
        piece = piece_between(stored[i, 0], stored[i, 1], checked_weight(&stored[i, 2]), checked_weight(&stored[i, 4]))
        index = bin_of_piece(histogram, &piece)
        require(
            index >= 0 and -1e100 <= piece.low <= piece.high <= 1e100
            and score_key(piece.low) >> histogram.shift == score_key(piece.high) >> histogram.shift
            and min(weight_value(piece.weight[0]), weight_value(piece.weight[1])) >= 0,
            "a histogram's pieces are not those of its bins",
        )
        histogram.bins[index].split = True
        allocated(pieces_append(&histogram.pieces, piece))
    return allocated(pieces_sort(&histogram.pieces))
