from libc.stdint cimport int64_t, uint64_t


cdef extern from "histogram.h" nogil:
    ctypedef struct Bin:
        uint64_t key
        bint split
        double low
        double high
        int64_t rows[2]

    ctypedef struct Weight:
        double sum
        double rest

    ctypedef struct Piece:
        double low
        double high
        Weight weight[2]

    ctypedef struct Pieces:
        Piece* at
        int count

    ctypedef struct Histogram:
        Bin* bins
        Weight (*weights)[2]
        int count
        int limit
        int shift
        bint blurred
        int64_t rows[2]
        Pieces pieces

    uint64_t score_key(double score)
    void score_keys(const double* scores, uint64_t* keys, int n)
    void weight_add(Weight*, double)
    double weight_value(Weight)
    Weight bin_weight(const Histogram*, int index, int positive)
    Piece piece_between(double low, double high, Weight negative, Weight positive)
    int pieces_append(Pieces*, Piece)
    int pieces_sort(Pieces*)
    int bin_of_piece(const Histogram*, const Piece*)
    void count_in_totals(Histogram*, int positive, int64_t rows, Weight weight)
    void histogram_gauge(Histogram*)
    void histogram_clear(Histogram*)
    int histogram_start_weights(Histogram*)
    int histogram_open_bin(Histogram*, uint64_t key)
    int histogram_detail(Histogram*, Pieces* out)
    int histogram_add(Histogram*, double score, int positive, double weight)
    int histogram_add_block(
        Histogram*, const double* scores, const double* truth, const double* weights, int n, int positives, bint cold
    )
    bint histogram_holds(const Histogram*, double score, int positive)
    int histogram_remove(Histogram*, double score, int positive, double weight)
    int histogram_merge(Histogram*, Histogram* other)
    int histogram_lower_limit(Histogram*, int limit)
    int histogram_scale(Histogram*, double factor)
    size_t histogram_size(const Histogram*)


cdef double[:, ::1] read_bins(Histogram* histogram, const double* extra=*, double[:, ::1] room=*)
cdef tuple dump_histogram(Histogram* histogram)
cdef int load_histogram(Histogram* histogram, state) except -1
