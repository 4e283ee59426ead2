/* Finding one's way in a matrix's rows, and in a rank's numbering. */
#ifndef AR_SPARSE_CSR_ROWS_H
#define AR_SPARSE_CSR_ROWS_H

#include "base/real.h"
#include "sparse/kernels.h"

/* The number of items of a rising list that are below `value`. They lie `stride` words apart. */
AR_INLINE int64_t ar_count_below(const int64_t *list, int64_t stride, int64_t count,
                                 int64_t value) {
    int64_t low = 0;
    while (low < count) {
        const int64_t middle = (low + count) / 2;
        if (list[middle * stride] < value)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

AR_INLINE bool ar_is_ghost(const ar_numbering *n, int64_t local) {
    return local < 0 || local >= n->own;
}

AR_INLINE int64_t ar_global_index(const ar_numbering *n, int64_t local) {
    if (!n->ghosts || !ar_is_ghost(n, local)) return n->first + local;
    return n->ghosts[n->below + (local < 0 ? local : local - n->own)];
}

AR_INLINE int32_t ar_local_index(const ar_numbering *n, int64_t global) {
    if (!n->ghosts || !ar_is_ghost(n, global - n->first)) return (int32_t)(global - n->first);
    const int64_t ghost = ar_count_below(n->ghosts, 1, n->ghost_count, global) - n->below;
    return (int32_t)(ghost < 0 ? ghost : n->own + ghost);
}

AR_INLINE int64_t ar_row_length(const ar_csr *m, int64_t row) {
    return m->starts[row + 1] - m->starts[row];
}

AR_INLINE int64_t ar_row_of(const int64_t *starts, int64_t rows, int64_t entry) {
    return ar_count_below(starts + 1, 1, rows - 1, entry + 1);
}

AR_INLINE int64_t ar_column_of(const ar_csr *m, int64_t row, int64_t entry) {
    return m->columns ? m->columns[entry] : entry - m->starts[row] - m->numbering.below;
}

AR_INLINE real ar_value_of(const ar_csr *m, int64_t entry) {
    return ((const real *)m->values)[entry];
}

/* Visits the entries of a run: for (at = ar_begin_run(...); ar_in_run(m, &at); ar_advance(&at)) */
typedef struct {
    int64_t row, entry, end;
} ar_run;

#ifdef __CUDACC__
enum { AR_RUN_STRIDE = AR_ROW_LANES };
#else
enum { AR_RUN_STRIDE = 1 };
#endif

AR_INLINE ar_run ar_begin_run(const ar_csr *m, int64_t run) {
    const int64_t lane = run % AR_RUN_STRIDE, first = (run - lane) * AR_ENTRY_RUN;
    const ar_run at = {ar_row_of(m->starts, m->rows, first), first + lane,
                       ar_smaller(first + (int64_t)AR_ENTRY_RUN * AR_RUN_STRIDE, m->entries)};
    return at;
}

AR_INLINE void ar_advance(ar_run *at) {
    at->entry += AR_RUN_STRIDE;
}

AR_INLINE bool ar_in_run(const ar_csr *m, ar_run *at) {
    while (at->entry < at->end && at->entry >= m->starts[at->row + 1])
        at->row++;
    return at->entry < at->end;
}

typedef struct {
    const int32_t *columns;
    const real *values;
    int32_t length;
} ar_row;

AR_INLINE ar_row ar_ghosted_row(const ar_ghosted_csr *m, int64_t row) {
    const bool own = row >= 0 && row < m->own.rows;
    const ar_csr *part = own ? &m->own : &m->ghosts;
    if (!own) row += m->below - (row < 0 ? 0 : m->own.rows);
    const int64_t start = part->starts[row];
    const ar_row found = {part->columns + start, (const real *)part->values + start,
                          (int32_t)(part->starts[row + 1] - start)};
    return found;
}

#endif
