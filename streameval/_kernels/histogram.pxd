from libc.stdint cimport int64_t, uint64_t


cdef extern from "histogram.h" nogil:
    ctypedef struct Bin:
        uint64_t key
        double low
        double high
        int64_t rows[2]

    ctypedef struct Weight:
        double sum
        double rest

    ctypedef struct Histogram:
        Bin* bins
        Weight (*weights)[2]
        int count
        int limit
        int shift
        bint blurred

    uint64_t score_key(double score)
    void weight_add(Weight*, double)
    Weight bin_weight(const Histogram*, int index, int positive)
    void histogram_clear(Histogram*)
    int histogram_start_weights(Histogram*)
    int histogram_open_bin(Histogram*, uint64_t key)
    int histogram_tidy(Histogram*, int shift)
    int histogram_add(Histogram*, uint64_t key, double score, int positive, double weight)
    int histogram_add_block(
        Histogram*, const double* scores, const double* truth, const double* weights, int n
    )
    bint histogram_holds(const Histogram*, double score, int positive)
    int histogram_remove(Histogram*, double score, int positive, double weight)
    int histogram_merge(Histogram*, const Histogram* other)
    int histogram_scale(Histogram*, double factor)
    size_t histogram_size(const Histogram*)


cdef object read_bins(Histogram* histogram)
cdef tuple count_rows(Histogram* histogram)
cdef tuple dump_histogram(Histogram* histogram)
cdef int load_histogram(Histogram* histogram, state) except -1
