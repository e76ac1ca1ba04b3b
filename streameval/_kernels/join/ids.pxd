from libc.stdint cimport int64_t, uint32_t, uint64_t


cdef extern from "ids.h" nogil:
    ctypedef struct Digest:
        uint64_t a
        uint64_t b

    ctypedef struct Index:
        uint64_t* slots
        uint64_t salt
        size_t size
        size_t count

    Digest digest_of_text(const char* text, size_t size)
    Digest digest_of_integer(int64_t number)
    uint32_t index_hash(const Index*, Digest)
    size_t index_home(const Index*, uint32_t hash)
    size_t index_next(const Index*, size_t at)
    void __builtin_prefetch(const void*)
    void index_prefetch(const Index*, Digest)
    int index_resize(Index*, size_t size)
    int index_insert(Index*, Digest, uint32_t link)
    int index_remove(Index*, uint64_t* slot)
