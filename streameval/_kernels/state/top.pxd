# Whether a row's label is among its likeliest classes.

from ..input.encoders cimport Encoder
from ..input.rows cimport Row


cdef inline bint is_in_top(Encoder encoder, const Row* row) except -1 nogil:
    """As in a decision, a tie goes to the first class in order, and one that the row leaves out is
    never chosen."""
    cdef int i, own = -1, ahead = 0
    for i in range(row.entry_count):
        own = i if row.entries[i].code == row.truth else own
    if own < 0:
        return False
    for i in range(row.entry_count):
        if row.entries[i].score != row.entries[own].score:
            ahead += row.entries[i].score > row.entries[own].score
        elif not encoder.finds_classes:
            ahead += row.entries[i].code < row.entries[own].code
        elif i != own:
            with gil:
                ahead += encoder.codebook.precedes(row.entries[i].code, row.entries[own].code)
    return ahead < encoder.top_k
