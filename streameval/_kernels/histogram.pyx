"""Reading the score histogram of histogram.h from Python, and its stored form."""

from libc.math cimport fabs

from .sums cimport allocated, require

import numpy as np


cdef object read_bins(Histogram* histogram):
    """A column for each bin, in order: lowest score, highest score, negative and positive weight."""
    allocated(histogram_tidy(histogram, 0))
    table = np.empty((4, histogram.count))
    cdef double[:, ::1] out = table
    cdef Weight weight
    cdef int i, side
    for i in range(histogram.count):
        out[0, i] = histogram.bins[i].low
        out[1, i] = histogram.bins[i].high
        for side in range(2):
            weight = bin_weight(histogram, i, side)
            out[2 + side, i] = max(weight.sum + weight.rest, 0.0)
    return table


cdef tuple count_rows(Histogram* histogram):
    """How many negative and positive rows it holds."""
    cdef int64_t negative = 0, positive = 0
    cdef int i
    for i in range(histogram.count):
        negative += histogram.bins[i].rows[0]
        positive += histogram.bins[i].rows[1]
    return negative, positive


cdef tuple dump_histogram(Histogram* histogram):
    """The shift, then for each bin its two edges, two counts and, unless all weights are 1, the
    two parts of each of its two weights."""
    allocated(histogram_tidy(histogram, 0))
    cdef int i, side, count = histogram.count
    cdef bint weighted = False
    cdef Weight weight, stored
    cdef double[:, ::1] edges = np.empty((count, 2))
    cdef int64_t[:, ::1] rows = np.empty((count, 2), np.int64)
    cdef double[:, ::1] weights = np.empty((count, 4))
    for i in range(count):
        edges[i, 0] = histogram.bins[i].low
        edges[i, 1] = histogram.bins[i].high
        for side in range(2):
            rows[i, side] = histogram.bins[i].rows[side]
            # How a weight is split between its parts depends on the order of its rows.
            weight = bin_weight(histogram, i, side)
            stored = Weight(weight.sum, 0)
            weight_add(&stored, weight.rest)
            weights[i, 2 * side] = stored.sum
            weights[i, 2 * side + 1] = stored.rest
            weighted |= stored.sum != rows[i, side] or stored.rest != 0
    return (
        histogram.shift if count else 0,
        np.asarray(edges.base, "<f8").tobytes(),
        np.asarray(rows.base, "<i8").tobytes(),
        np.asarray(weights.base, "<f8").tobytes() if weighted else b"",
    )


cdef int load_histogram(Histogram* histogram, state) except -1:
    """Fills an empty histogram."""
    shift, edge_data, row_data, weight_data = state
    cdef Py_ssize_t i, side, count = len(edge_data) // 16
    require(0 <= shift < 64 and count <= histogram.limit, "a histogram is out of range")
    require(
        len(edge_data) == len(row_data) == 16 * count and len(weight_data) in (0, 32 * count),
        "a histogram is cut short",
    )
    cdef const double[::1] edges = np.frombuffer(edge_data, "<f8").astype(float)
    cdef const int64_t[::1] rows = np.frombuffer(row_data, "<i8").astype(np.int64)
    cdef const double[::1] weights = np.frombuffer(weight_data, "<f8").astype(float)
    cdef uint64_t key
    cdef int64_t total = 0
    cdef double low, high
    cdef Weight weight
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
                weight = Weight(weights[4 * i + 2 * side], weights[4 * i + 2 * side + 1])
                require(fabs(weight.sum) + fabs(weight.rest) < 1e120, "a weight is out of range")
                histogram.weights[i][side] = weight
    return 0
