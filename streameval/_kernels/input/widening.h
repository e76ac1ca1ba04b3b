/* Turns an array of any usual type of number into doubles. */
#pragma once

#include "platform.h"

/* AVX2 cannot convert a 64-bit integer, but adding one that is under 2^51 in size to these bits
 * gives the double 1.5 × 2^52 plus its value. */
HOT double small_as_double(int64_t whole) { return double_of(bits_of(0x1.8p52) + whole) - 0x1.8p52; }

#define WIDEN(type, convert) do { \
        type least = *(const type *)values, most = least; \
        for (Py_ssize_t i = 0; i < n; i++) { \
            type value = ((const type *)values)[i]; \
            least = value < least ? value : least; \
            most = value > most ? value : most; \
            out[i] = convert(value); \
        } \
        range[0] = convert(least), range[1] = convert(most); \
    } while (0)

/* `format` is as in Python's buffers, and n is at least 1. For whole numbers, `range` gets a lower
 * bound and the greatest. Returns 0 for a format that it does not know. */
VECTORISED int widen(char format, const void *restrict values, double *restrict out, Py_ssize_t n, double *range) {
    uint64_t sizes = 0;
    switch (format) {
    case 'f': for (Py_ssize_t i = 0; i < n; i++) out[i] = ((const float *)values)[i]; break;
    case '?': WIDEN(uint8_t, 0 !=); break;
    case 'B': WIDEN(uint8_t, (double)); break;
    case 'b': WIDEN(int8_t, (double)); break;
    case 'h': WIDEN(int16_t, (double)); break;
    case 'i': WIDEN(int32_t, (double)); break;
    case 'l': case 'q': {
        /* Most are labels, whose low halves are quicker to compare. */
        int32_t most = 0;
        for (Py_ssize_t i = 0; i < n; i++) {
            int64_t value = ((const int64_t *)values)[i];
            sizes |= value;
            most = (int32_t)value > most ? (int32_t)value : most;
            out[i] = small_as_double(value);
        }
        range[0] = 0, range[1] = most;
        if (sizes > INT32_MAX) WIDEN(int64_t, (double));
        break;
    }
    default: return 0;
    }
    return 1;
}
