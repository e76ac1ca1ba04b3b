cdef class Delays:
    cdef public object labels, decisions, answered
    cdef double[:, ::1] label_view
    cdef double[::1] decision_view, answered_view
    cdef public double first, last_prediction, last_label, longest_gap

    cdef int predicted(self, int decision, double clock) except -1
    cdef int labelled(self, int truth, int decision, double arrival, double clock, double weight) except -1
