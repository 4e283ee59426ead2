/* The matrix kernels' formulas for one run of entries, one row or one item. */
#ifndef AR_SPARSE_MATRIX_ROWS_H
#define AR_SPARSE_MATRIX_ROWS_H

#include "base/array_steps.h"
#include "krylov/steps.h"
#include "sparse/csr_rows.h"

/* Longer rows are inspected in runs, which share out their entries evenly. */
enum { AR_INSPECTED_WHOLE = 32 };

AR_INLINE void ar_inspect_entry(const ar_given_rows *g, int64_t row, int64_t entry,
                                ar_inspection *seen) {
    const ar_csr *m = &g->csr;
    const int64_t i = m->first_row + row, along = entry - m->starts[row];
    const int64_t j = g->columns ? g->columns[entry] : along;
    const double value = ar_value_of(m, entry);
    if (j < 0 || j >= g->order || (g->columns && along > 0 && j <= g->columns[entry - 1])) {
        seen->misplaced = ar_larger(seen->misplaced, INT64_MAX - i);
        return;
    }
    if (!(fabs(value) <= DBL_MAX)) seen->infinite = ar_larger(seen->infinite, INT64_MAX - i);
    const uint64_t hash =
        ar_mix(ar_mix(ar_mix(ar_smaller(i, j)) + ar_larger(i, j)) + ar_bits(value));
    if (value != 0 && i != j) seen->asymmetry = (int64_t)(seen->asymmetry + (i < j ? hash : -hash));
    seen->bandwidth = ar_larger(seen->bandwidth, i < j ? j - i : i - j);
}

AR_INLINE void ar_inspect_run(const ar_given_rows *g, int64_t run, ar_inspection *seen) {
    for (ar_run at = ar_begin_run(&g->csr, run); ar_in_run(&g->csr, &at); ar_advance(&at))
        if (ar_row_length(&g->csr, at.row) > AR_INSPECTED_WHOLE)
            ar_inspect_entry(g, at.row, at.entry, seen);
}

AR_INLINE void ar_inspect_row(const ar_given_rows *g, int64_t row, ar_inspection *seen) {
    const ar_csr *m = &g->csr;
    const int64_t i = m->first_row + row, start = m->starts[row], length = ar_row_length(m, row);
    for (int64_t entry = start; length <= AR_INSPECTED_WHOLE && entry < start + length; entry++)
        ar_inspect_entry(g, row, entry, seen);
    const int64_t at = g->columns ? ar_count_below(g->columns + start, 1, length, i) : i;
    const bool stored = at < length && (!g->columns || g->columns[start + at] == i);
    const real diagonal = stored ? ar_value_of(m, start + at) : 0;
    ((real *)g->inverse_diagonal)[row] = diagonal != 0 ? 1 / diagonal : 1;
    if (diagonal == 0) seen->zero_diagonal = ar_larger(seen->zero_diagonal, INT64_MAX - i);
    seen->longest_row = ar_larger(seen->longest_row, length);
    seen->negatives += diagonal < 0;
}

AR_INLINE void ar_pack_item(const void *x, const int32_t *indices, int bytes, void *out,
                            int64_t i) {
    if (bytes == 4) ((uint32_t *)out)[i] = ((const uint32_t *)x)[indices[i]];
    for (int64_t word = 0, words = bytes / 8; word < words; word++)
        ((uint64_t *)out)[i * words + word] = ((const uint64_t *)x)[indices[i] * words + word];
}

AR_INLINE int64_t ar_segment_end(const ar_matrix *m, ar_row_segment segment) {
    return ar_smaller(segment.start + AR_ROW_SEGMENT, m->csr.starts[segment.row + 1]);
}

/* sum + the entry of a long row times its item of x. */
AR_INLINE real ar_add_entry(const ar_csr *m, int64_t row, int64_t entry, const real *x, real sum) {
    return ar_fma(ar_value_of(m, entry), x[ar_column_of(m, row, entry)], sum);
}

/* A long row has the sum 0 in its slice. */
AR_INLINE real ar_add_segments(const ar_matrix *m, int64_t row, real sum) {
    for (int64_t i = m->first_segments[row]; i < m->first_segments[row + 1]; i++)
        sum += ((const real *)m->segment_sums)[i];
    return sum;
}

AR_INLINE bool ar_pass_takes(const ar_matrix *m, const ar_row_pass *p, int64_t slice) {
    return p->rows == AR_ALL_ROWS || m->is_boundary[slice] == (p->rows == AR_BOUNDARY_ROWS);
}

/* What a row's result needs besides (A x), so that it can be loaded before that is summed. */
typedef struct {
    real x, b, inverse_diagonal;
} ar_row_terms;

AR_INLINE ar_row_terms ar_terms_of(const ar_row_pass *p, ar_row_step step, int64_t row) {
    const ar_row_terms terms = {step == AR_RELAX ? ((const real *)p->x)[row] : 0,
                                step == AR_MULTIPLY ? 0 : ((const real *)p->b)[row],
                                step == AR_RELAX ? ((const real *)p->inverse_diagonal)[row] : 0};
    return terms;
}

AR_INLINE real ar_row_result(ar_row_step step, ar_row_terms t, real weight, real sum) {
    return step == AR_MULTIPLY   ? sum
           : step == AR_ADD      ? t.b + sum
           : step == AR_SUBTRACT ? weight * (t.b - sum)
                                 : ar_fma(weight * t.inverse_diagonal, t.b - sum, t.x);
}

AR_INLINE real ar_largest_entry(const ar_csr *m, int64_t begin, int64_t end) {
    real largest = 0;
    for (int64_t entry = begin; entry < end; entry++) {
        const real size = (real)fabs(ar_value_of(m, entry));
        largest = size > largest ? size : largest;
    }
    return largest;
}

AR_INLINE real ar_weight_of_row(real largest) {
    return largest > 0 ? 1 / largest : 1;
}

#endif
