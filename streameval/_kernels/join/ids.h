/* Finding an id's record.
 *
 * An id is kept as its 128-bit SipHash-1-3, so a long one costs no more than a short one. The
 * chance that two of ten million ids share a digest is under 1e-24.
 *
 * The index is an open hash table. A slot holds 32 bits of hash above the 32-bit link to a record,
 * so the table grows and deletes without reading any record, and a probe reads only likely ones.
 */
#pragma once

#include "platform.h"

typedef struct {
    uint64_t a, b;
} Digest;

HOT uint64_t rotated(uint64_t x, int by) { return x << by | x >> (64 - by); }

HOT void sip_rounds(uint64_t *v, int rounds) {
    while (rounds--) {
        v[0] += v[1], v[1] = rotated(v[1], 13) ^ v[0], v[0] = rotated(v[0], 32);
        v[2] += v[3], v[3] = rotated(v[3], 16) ^ v[2];
        v[0] += v[3], v[3] = rotated(v[3], 21) ^ v[0];
        v[2] += v[1], v[1] = rotated(v[1], 17) ^ v[2], v[2] = rotated(v[2], 32);
    }
}

HOT void sip_take(uint64_t *v, uint64_t word) {
    v[3] ^= word;
    sip_rounds(v, 1);
    v[0] ^= word;
}

/* The key is zero, as digests are stored. */
static inline Digest digest_of_text(const char *text, size_t size) {
    uint64_t v[4] = {0x736f6d6570736575, 0x646f72616e646f6d ^ 0xee, 0x6c7967656e657261, 0x7465646279746573};
    uint64_t word;
    size_t at = 0;
    for (; at + 8 <= size; at += 8) {
        memcpy(&word, text + at, 8);
        sip_take(v, word);
    }
    word = (uint64_t)size << 56;
    for (int shift = 0; at < size; shift += 8) word |= (uint64_t)(unsigned char)text[at++] << shift;
    sip_take(v, word);
    Digest digest;
    v[2] ^= 0xee;
    sip_rounds(v, 3);
    digest.a = v[0] ^ v[1] ^ v[2] ^ v[3];
    v[1] ^= 0xdd;
    sip_rounds(v, 3);
    digest.b = v[0] ^ v[1] ^ v[2] ^ v[3];
    return digest;
}

/* That of the number's decimal digits, so that 17 and "17" are one id. */
static inline Digest digest_of_integer(int64_t number) {
    char digits[20], *end = digits + sizeof digits, *start = end;
    uint64_t left = number < 0 ? -(uint64_t)number : (uint64_t)number;
    do *--start = '0' + left % 10; while (left /= 10);
    if (number < 0) *--start = '-';
    return digest_of_text(start, end - start);
}

typedef struct {
    uint64_t *slots;  /* 0 when empty */
    uint64_t salt;    /* odd and random, so that chosen ids cannot crowd one stretch of slots */
    size_t size, count;
} Index;

HOT uint32_t index_hash(const Index *index, Digest digest) { return (digest.a * index->salt) >> 32 | 1; }

HOT size_t index_home(const Index *index, uint32_t hash) { return (uint64_t)hash * index->size >> 32; }

HOT size_t index_next(const Index *index, size_t at) { return (at + 1) & (index->size - 1); }

HOT void index_prefetch(const Index *index, Digest digest) {
    __builtin_prefetch(index->slots + index_home(index, index_hash(index, digest)));
}

HOT void index_place(Index *index, uint64_t slot) {
    size_t at = index_home(index, slot >> 32);
    while (index->slots[at]) at = index_next(index, at);
    index->slots[at] = slot;
}

/* `size` is a power of two. */
COLD int index_resize(Index *index, size_t size) {
    Index old = *index;
    uint64_t *slots = with_huge_pages(PyMem_RawCalloc(size, sizeof *slots), size * sizeof *slots);
    if (!slots) return -1;
    index->slots = slots;
    index->size = size;
    for (size_t at = 0; at < old.size; at++)
        if (old.slots[at]) index_place(index, old.slots[at]);
    PyMem_RawFree(old.slots);
    return 0;
}

static inline int index_insert(Index *index, Digest digest, uint32_t link) {
    if (RARELY(4 * index->count >= 3 * index->size)) TRY(index_resize(index, 2 * index->size));
    index_place(index, (uint64_t)index_hash(index, digest) << 32 | link);
    index->count++;
    return 0;
}

/* Later slots move back into the gap, so none is left dead and probes never lengthen with age. */
static inline int index_remove(Index *index, uint64_t *slot) {
    size_t mask = index->size - 1, gap = slot - index->slots;
    for (size_t at = index_next(index, gap); index->slots[at]; at = index_next(index, at)) {
        if (((at - index_home(index, index->slots[at] >> 32)) & mask) >= ((at - gap) & mask)) {
            index->slots[gap] = index->slots[at];
            gap = at;
        }
    }
    index->slots[gap] = 0;
    index->count--;
    return RARELY(index->size > 1024 && 8 * index->count < index->size) ? index_resize(index, index->size / 4) : 0;
}
