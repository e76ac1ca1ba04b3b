from libc.stdint cimport int32_t, int64_t, uint16_t


cdef extern from "blocks.h" nogil:
    enum: BLOCK

    ctypedef struct Sum:
        int64_t* limbs
        int32_t low
        uint16_t count
        uint16_t room

    ctypedef struct Term:
        pass

    ctypedef struct Tally:
        int64_t rows
        Sum excess
        Sum square_excess

    void sum_clear(Sum*)
    int sum_cover(Sum*, int low, int high)
    int sum_carry(Sum*)
    int sum_add(Sum*, double x, double weight)
    int sum_add_weighted(Sum*, Term, double weight)
    int sum_add_square(Sum*, double x, double weight)
    int sum_add_block(Sum*, const double* terms, const double* weights, int n)
    int sum_add_block_with_squares(Sum*, Sum* squares, const double* terms, const double* weights, int n)
    int sum_add_product(Sum*, Sum* a, Sum* b, int sign)
    int sum_merge(Sum*, Sum* other)
    int sum_scale(Sum*, double factor)
    int sum_sign(Sum*)
    int sum_value(Sum*, double* out)
    int sum_ratio(Sum* above, Sum* below, bint root, double* out)

    void tally_clear(Tally*)
    int tally_add(Tally*, double weight)
    int tally_add_block(Tally*, const double* weights, int n)
    int tally_merge(Tally*, Tally* other)
    int tally_scale(Tally*, double factor)
    int tally_total(Tally*, bint squared, Sum* out)

    bint all_within(const double*, Py_ssize_t n, double least, double most)
    bint all_zero_or_one(const double*, Py_ssize_t n)


cdef inline int allocated(int status) except -1 nogil:
    """Turns the C kernels' -1 into an exception."""
    if status < 0:
        with gil:
            raise MemoryError
    return status


cdef inline size_t sum_size(Sum* total) noexcept:
    return total.count * sizeof(int64_t)


cdef inline size_t tally_size(Tally* tally) noexcept:
    return sum_size(&tally.excess) + sum_size(&tally.square_excess)


cdef double weight_of(Tally* tally, bint squared=*) except? -1
cdef bint tally_holds(Tally* tally, double weight) except -1
cdef double mean_of(Sum* total, Tally* over, bint root=*) except? -1
cdef object sum_integer(Sum* total, int low)
cdef object tally_integer(Tally* tally, int low)
cdef int lowest_limb(Sum* total, int low) noexcept

cdef tuple dump_sum(Sum* total)
cdef int load_sum(Sum* total, state) except -1
cdef tuple dump_tally(Tally* tally)
cdef int load_tally(Tally* tally, state) except -1
cdef int require(bint condition, str what) except -1
