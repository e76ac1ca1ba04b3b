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

    ctypedef struct Count:
        int64_t rows
        Sum* excesses

    void sum_clear(Sum*)
    int sum_cover(Sum*, int low, int high)
    int sum_carry(Sum*)
    int sum_add(Sum*, double x, double weight)
    int sum_add_weighted(Sum*, Term, double weight)
    int sum_add_square(Sum*, double x, double weight)
    int sum_add_block(Sum*, const double* terms, const double* weights, int n)
    int sum_add_product(Sum*, Sum* a, Sum* b, int sign)
    int sum_merge(Sum*, Sum* other)
    int sum_scale(Sum*, double factor)
    int sum_sign(Sum*)
    int sum_value(Sum*, double* out)
    int sum_ratio(Sum* above, Sum* below, bint root, double* out)

    void count_clear(Count*)
    int count_start_weights(Count*)
    int count_add(Count*, double weight)
    int count_add_block(Count*, const double* weights, int n)
    int count_merge(Count*, Count* other)
    int count_scale(Count*, double factor)
    int count_total(Count*, bint squared, Sum* out)

    bint all_within(const double*, Py_ssize_t n, double least, double most)


cdef inline int allocated(int status) except -1 nogil:
    """Turns the C kernels' -1 into an exception."""
    if status < 0:
        with gil:
            raise MemoryError
    return status


cdef inline size_t sum_size(Sum* total) noexcept:
    return total.count * sizeof(int64_t)


cdef inline size_t count_size(Count* count) noexcept:
    return 0 if count.excesses == NULL else 2 * sizeof(Sum) + sum_size(count.excesses) + sum_size(count.excesses + 1)


cdef inline int lowest_limb(Sum* total, int low) noexcept:
    """The lower of `low` and the sum's last limb: a scale at which both are whole. For a count,
    give its `excesses`."""
    return min(low, total.low) if total != NULL and total.count else low


cdef double weight_of(Count* count, bint squared=*) except? -1
cdef bint count_holds(Count* count, double weight) except -1
cdef double mean_of(Sum* total, Count* over, bint root=*) except? -1
cdef object sum_integer(Sum* total, int low)
cdef object count_integer(Count* count, int low)

cdef tuple dump_sum(Sum* total)
cdef int load_sum(Sum* total, state) except -1
cdef tuple dump_count(Count* count)
cdef int load_count(Count* count, state) except -1
cdef int require(bint condition, str what) except -1
