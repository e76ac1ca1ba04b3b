"""Lets threads share an accumulator or window, at the cost of one test for a single row.

A batch works without the GIL, and a read may lose it halfway, so both hold this re-entrant lock.
Its own fields change only under the GIL. On release it is promised to a waiting thread, or one
that sent batch after batch would starve the rest.
"""

cimport cython
from cpython.pythread cimport (
    WAIT_LOCK, PyThread_acquire_lock, PyThread_allocate_lock, PyThread_free_lock,
    PyThread_get_thread_ident, PyThread_release_lock,
)


@cython.final
cdef class Lock:
    def __cinit__(self):
        self.gate = PyThread_allocate_lock()
        if self.gate == NULL:
            raise MemoryError
        PyThread_acquire_lock(self.gate, WAIT_LOCK)

    def __dealloc__(self):
        if self.gate != NULL:
            PyThread_release_lock(self.gate)
            PyThread_free_lock(self.gate)

    cdef void acquire(self) noexcept:
        cdef long thread = PyThread_get_thread_ident()
        if self.owner != thread and (self.owner or self.waiters):
            self.waiters += 1
            with nogil:
                PyThread_acquire_lock(self.gate, WAIT_LOCK)
            self.waiters -= 1
        self.owner = thread
        self.depth += 1

    cdef void release(self) noexcept:
        self.depth -= 1
        if not self.depth:
            self.owner = 0
            if self.waiters:
                PyThread_release_lock(self.gate)

    def __enter__(self):
        self.acquire()

    def __exit__(self, kind, error, traceback):
        self.release()
