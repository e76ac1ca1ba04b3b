# The mean losses of the rows that have scores, shared by both kinds of classification.

from libc.math cimport NAN
from libc.stdint cimport int64_t

from .sums cimport (
    Sum, Count, allocated, dump_sum, dump_count, load_sum, load_count, mean_of, require, sum_clear,
    sum_merge, sum_scale, sum_size, count_clear, count_merge, count_scale, count_size,
)


cdef struct Losses:
    Count scored       # rows with a score and a weight over 0
    int64_t improper   # of those, rows with a score that is no probability; they add to no sum
    Sum log_loss
    Sum brier
    Count top          # with `top_k`: the scored rows whose label is among that many likeliest


cdef inline void losses_clear(Losses* losses) noexcept:
    count_clear(&losses.scored)
    sum_clear(&losses.log_loss)
    sum_clear(&losses.brier)
    count_clear(&losses.top)
    losses.improper = 0


cdef inline int losses_merge(Losses* losses, Losses* other) except -1:
    losses.improper += other.improper
    allocated(count_merge(&losses.scored, &other.scored))
    allocated(count_merge(&losses.top, &other.top))
    allocated(sum_merge(&losses.log_loss, &other.log_loss))
    return allocated(sum_merge(&losses.brier, &other.brier))


cdef inline int losses_scale(Losses* losses, double factor) except -1:
    allocated(count_scale(&losses.scored, factor))
    allocated(count_scale(&losses.top, factor))
    allocated(sum_scale(&losses.log_loss, factor))
    return allocated(sum_scale(&losses.brier, factor))


cdef inline double mean_loss(Losses* losses, Sum* total) except? -1:
    return NAN if losses.improper else mean_of(total, &losses.scored)


cdef inline size_t losses_size(Losses* losses) noexcept:
    return count_size(&losses.scored) + count_size(&losses.top) + sum_size(&losses.log_loss) + sum_size(&losses.brier)


cdef inline tuple dump_losses(Losses* losses):
    return (
        dump_count(&losses.scored), losses.improper, dump_sum(&losses.log_loss), dump_sum(&losses.brier)
    )


cdef inline int load_losses(Losses* losses, state) except -1:
    scored, improper, log_loss, brier = state
    load_count(&losses.scored, scored)
    require(0 <= improper <= losses.scored.rows, "its counts disagree")
    losses.improper = improper
    load_sum(&losses.log_loss, log_loss)
    return load_sum(&losses.brier, brier)
