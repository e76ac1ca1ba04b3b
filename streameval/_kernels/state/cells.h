/* Where a cell of a confusion matrix lies in its hash table. */
#pragma once

#include "platform.h"

HOT uint32_t cell_key(uint32_t truth, uint32_t pred) { return 1u << 31 | truth << 16 | pred; }

HOT uint32_t truth_of(uint32_t key) { return key >> 16 & 0x7fff; }

HOT uint32_t pred_of(uint32_t key) { return key & 0xffff; }

/* The pairs of n classes are numbered under n², so in a table of that size no two meet. */
HOT uint32_t cell_home(uint32_t key) {
    uint32_t truth = truth_of(key), pred = pred_of(key), greater = Py_MAX(truth, pred);
    return (greater * greater + greater + truth - pred) * 0x9e3779b1u;
}

VECTORISED void cell_keys(const double *truths, const double *preds, uint32_t *restrict keys,
                          uint32_t *restrict homes, int n) {
    for (int i = 0; i < n; i++) {
        keys[i] = cell_key((int32_t)truths[i], (int32_t)preds[i]);
        homes[i] = cell_home(keys[i]);
    }
}
