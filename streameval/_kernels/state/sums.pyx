"""Reading the exact sums of sums.h from Python, and their stored form."""

from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from libc.math cimport isfinite

# No sum of accepted rows reaches past 2**±(32 × this); stored state that does is damaged.
cdef int FARTHEST_LIMB = 256


cdef double weight_of(Count* count, bint squared=False) except? -1:
    """A count's total weight, rounded once."""
    cdef Sum total = Sum(NULL, 0, 0, 0)
    cdef double value
    if count.excesses == NULL:
        return count.rows
    try:
        allocated(count_total(count, squared, &total))
        allocated(sum_value(&total, &value))
    finally:
        sum_clear(&total)
    return value


cdef bint count_holds(Count* count, double weight) except -1:
    """Whether a row of this weight may be among the count's."""
    if count.rows == 0:
        return False
    if count.rows == 1:
        return weight_of(count) == weight
    if count.excesses != NULL:
        return weight_of(count) >= weight
    return weight == 1


cdef double mean_of(Sum* total, Count* over, bint root=False) except? -1:
    """A sum over a count's weight, or the square root of that; NaN without rows."""
    cdef int64_t[2] limbs = [over.rows & 0xffffffffLL, over.rows >> 32]
    cdef Sum weight = Sum(&limbs[0], 0, 2, 0)
    cdef double value
    if over.excesses == NULL:
        allocated(sum_ratio(total, &weight, root, &value))
        return value
    weight = Sum(NULL, 0, 0, 0)
    try:
        allocated(count_total(over, False, &weight))
        allocated(sum_ratio(total, &weight, root, &value))
    finally:
        sum_clear(&weight)
    return value


cdef object sum_integer(Sum* total, int low):
    """The sum as a whole number of units of 2**(32 × low)."""
    if not total.count:
        return 0
    allocated(sum_carry(total))
    cdef int i, skipped = 4 * (total.low - low)
    cdef bytes data = PyBytes_FromStringAndSize(NULL, skipped + 4 * total.count)
    cdef unsigned char* out = <unsigned char*>PyBytes_AS_STRING(data)
    for i in range(skipped):
        out[i] = 0
    for i in range(4 * total.count):
        out[skipped + i] = total.limbs[i >> 2] >> 8 * (i & 3)
    if total.limbs[total.count - 1] < 0:
        return int.from_bytes(data, "little", signed=True)
    return int.from_bytes(data, "little")


cdef object count_integer(Count* count, int low):
    """A count's weight as `sum_integer` gives it; `low` is at most 0."""
    cdef object rows = count.rows
    if low:
        rows <<= -32 * low
    return rows + sum_integer(count.excesses, low) if count.excesses != NULL else rows


def dot(a, b):
    """The sum of the products of two equally long sequences of exact integers."""
    total = 0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


cdef int require(bint condition, str what) except -1:
    if not condition:
        raise ValueError(f"damaged state: {what}")
    return 0


cdef tuple dump_sum(Sum* total):
    """An odd integer, as little-endian bytes, and its power of two: one spelling for a value."""
    value = sum_integer(total, total.low)
    if not value:
        return b"", 0
    zeros = (value & -value).bit_length() - 1
    value >>= zeros
    return value.to_bytes(value.bit_length() // 8 + 1, "little", signed=True), 32 * total.low + zeros


cdef int load_sum(Sum* total, state) except -1:
    """Fills an empty sum."""
    data, exponent = state
    require(abs(exponent) + 8 * len(data) < 64 * FARTHEST_LIMB, "a sum is out of range")
    value = int.from_bytes(data, "little", signed=True) << (exponent & 31)
    if not value:
        return 0
    cdef int i, low = exponent >> 5, count = value.bit_length() // 32 + 1
    require(-FARTHEST_LIMB < low and low + count < FARTHEST_LIMB, "a sum is out of range")
    allocated(sum_cover(total, low, low + count))
    for i in range(count - 1):
        total.limbs[i] = value & 0xffffffff
        value >>= 32
    total.limbs[count - 1] = value
    return 0


cdef tuple dump_count(Count* count):
    if count.excesses == NULL:
        return count.rows, (b"", 0), (b"", 0)
    return count.rows, dump_sum(count.excesses), dump_sum(count.excesses + 1)


cdef int load_count(Count* count, state) except -1:
    rows, excess, square_excess = state
    require(0 <= rows < 2**62, "a count is out of range")
    count.rows = rows
    if excess[0] or square_excess[0]:
        allocated(count_start_weights(count))
        load_sum(count.excesses, excess)
        load_sum(count.excesses + 1, square_excess)
    cdef double weight = weight_of(count)
    require(isfinite(weight) and weight >= 0 and (rows or not weight), "a weight is out of range")
    return 0
