from libc.stdint cimport int64_t, uint8_t, uint16_t, uint32_t

from ..windows.sets cimport Place
from ..input.encoders cimport Encoder
from .fifo cimport Fifo
from .ids cimport Digest, Index
from ..input.rows cimport Entry, Row

# These layouts are stored as they are, so a change to one is a new version of the state format.

cdef struct Id:
    Digest digest
    double arrival      # on the join's clock
    double truth        # NaN until a label comes
    double label_ts
    uint32_t latest     # link to its latest prediction
    uint32_t count      # of its predictions


cdef enum State:
    GONE     # its id has left, or its model was forgotten
    WAITING
    SCORED


cdef struct Prediction:
    double ts
    double weight
    double value        # binary: the score; regression: y_pred; multiclass: where its entries end
    double since        # waiting: its arrival; scored: its row's serial number
    uint32_t previous   # link to its id's prediction before it
    uint32_t owner      # link to its id
    uint16_t model
    uint16_t decision   # the class predicted
    uint16_t flags      # its State in two bits, and above them its number of entries
    uint16_t segments[1]  # one for each segment tag; the record is as long as that needs


cdef inline State state_of(const Prediction* prediction) noexcept:
    return <State>(prediction.flags & 3)


cdef inline void set_state(Prediction* prediction, State state) noexcept:
    prediction.flags = prediction.flags & ~3 | <int>state


cdef class Records:
    cdef readonly Fifo ids, predictions, entries
    cdef Index index
    cdef int tags
    cdef bint has_classes, has_entries

    cdef inline const Id* id_at(self, int64_t serial) noexcept:
        return <const Id*>self.ids.read(serial)

    cdef inline const Prediction* prediction_at(self, int64_t serial) noexcept:
        return <const Prediction*>self.predictions.read(serial)

    cdef int64_t find(self, Digest digest) noexcept
    cdef int64_t find_prediction(self, int64_t id, int model) noexcept
    cdef int64_t add_id(self, Digest digest, double arrival) except -1
    cdef int64_t add_prediction(self, int64_t id, const Row* row, const Place* place) except -1
    cdef void read(self, int64_t serial, Row* row, Entry* entries, Place* place) noexcept
    cdef int drop_oldest(self) except -1
    cdef int reindex(self) except -1
