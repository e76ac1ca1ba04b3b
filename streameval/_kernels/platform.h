/* What the kernels ask of the compiler and the allocator. */
#pragma once

#include <Python.h>
#include <math.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>

/* A VECTORISED function is built twice, and the loader picks the AVX2 build where the processor
 * has it. Both give the same bits. Elsewhere the one plain build is vectorised for the baseline. */
#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__) && __GNUC__ >= 12
#define VECTORISED __attribute__((target_clones("arch=x86-64-v3", "default"), unused)) static
#else
#define VECTORISED __attribute__((unused)) static
#endif

/* A multiplication and an addition may become one step here, as the product is exact anyway. */
#ifdef __clang__
#define FUSED
#else
#define FUSED __attribute__((optimize("fp-contract=fast")))
#endif

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "the kernels read and store numbers as they lie in memory, which has to be little-endian"
#endif

#define HOT static inline __attribute__((always_inline))
#define COLD __attribute__((noinline, unused)) static
#define RARELY(condition) __builtin_expect(!!(condition), 0)

/* Rows that a vector loop takes at a time: a few columns of them fit the first-level cache. */
#define BLOCK 512

/* Functions that return int give 0, or -1 when out of memory. */
#define TRY(call) do { if (RARELY((call) < 0)) return -1; } while (0)

/* For a large table that is read at random, where finding the page costs more than reading it. */
static inline void *with_huge_pages(void *block, size_t size) {
#ifdef MADV_HUGEPAGE
    if (block && size >= 4 << 20) madvise((void *)(((uintptr_t)block + 4095) & -4096), size - 4096, MADV_HUGEPAGE);
#endif
    return block;
}

HOT uint64_t bits_of(double x) {
    uint64_t bits;
    memcpy(&bits, &x, sizeof bits);
    return bits;
}

HOT double double_of(uint64_t bits) {
    double x;
    memcpy(&x, &bits, sizeof x);
    return x;
}
