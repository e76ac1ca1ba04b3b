from ..input.encoders cimport Encoder


cdef class Threshold:
    cdef Encoder encoder
    cdef readonly double value, first, last


cdef class Thresholds:
    cdef readonly dict used
    cdef Encoder pattern
    cdef double usual
    cdef dict by_model, encoders

    cdef Threshold current(self, str model)
    cdef int note(self, str model, Threshold threshold, double ts) except -1
