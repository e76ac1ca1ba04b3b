from cpython.pythread cimport PyThread_type_lock


cdef class Lock:
    cdef long owner  # the thread that holds it, or 0
    cdef int depth, waiters
    cdef PyThread_type_lock gate

    cdef void acquire(self) noexcept
    cdef void release(self) noexcept

    cdef inline void wait(self) noexcept:
        """Enough for work that keeps the GIL throughout, and so cannot be interrupted."""
        if self.owner:
            self.acquire()
            self.release()
