from libc.stdint cimport uint16_t

from ..input.rows cimport Row

cdef enum:
    MAX_TAGS = 32


cdef struct Place:
    # Where a row counts: its model, and for each segment tag its value's code, or 0 without one.
    int model
    uint16_t segments[MAX_TAGS]


cdef enum:
    # What has become of a row: any of these together.
    MADE = 1      # it is a new prediction
    LABELLED = 2  # an earlier one has its first label
    COUNTED = 4   # it is scored
    WAITS = 8     # it begins to wait for its label
    WAITED = 16   # it ends that
    EXPIRED = 32  # with none


cdef struct Run:
    # Rows of which the same has become, and that fall in the same slice of each timeline.
    int what, count
    double ts            # the latest
    const int* places    # of the rows, among the next two
    const Row* rows
    const double* notes  # binary: the delay of its label, if that is to be kept; multiclass: see `StreamWindows`
