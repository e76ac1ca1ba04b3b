cdef class Calls:
    cdef public Py_ssize_t limit, rows, forgotten, usual_backlog
    cdef public Py_ssize_t serial    # calls are numbered in order, and this is the latest
    cdef public Py_ssize_t upgraded  # those up to this were stored in format 1, under their `digest`
    cdef public dict calls           # by serial number: the key and the predictions
    cdef public dict serials         # by key
    cdef Py_ssize_t first            # no call before this one waits
    # The latest call, unless something has been taken since. It is filed in those two only when
    # another comes before its label. `x` is the object itself, as a new one may get a freed one's `id`.
    cdef object x
    cdef public object key
    cdef public list predictions

    cdef int put(self, x, key, list predictions) except -1
    cdef tuple take(self, x, key)
    cdef int file_latest(self) except -1
    cdef object oldest(self)
    cdef list pop(self, serial)


cdef object fingerprint(x)
cpdef tuple combined(old, new)
