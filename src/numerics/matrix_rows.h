/* The matrix kernels' formulas for one run of entries, one row or one item. */
#ifndef AR_NUMERICS_MATRIX_ROWS_H
#define AR_NUMERICS_MATRIX_ROWS_H

#include "base/matrix_kernels.h"
#include "numerics/array_items.h"
#include "numerics/krylov_steps.h"

/* Preparation goes by runs of entries rather than by rows, so that a long row holds nothing up. */
enum { AR_ENTRY_RUN = 16 };

AR_INLINE int64_t ar_row_start(const ar_matrix *m, int64_t row) {
    return m->row_starts ? m->row_starts[row] : row * m->order;
}

/* The number of items of a rising list that are below `value`. */
AR_INLINE int64_t ar_count_below(const int64_t *list, int64_t count, int64_t value) {
    int64_t low = 0;
    while (low < count) {
        const int64_t middle = (low + count) / 2;
        if (list[middle] < value)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

AR_INLINE int64_t ar_row_of(const ar_matrix *m, int64_t entry) {
    return m->row_starts ? ar_count_below(m->row_starts + 1, m->rows - 1, entry + 1)
                         : entry / m->order;
}

AR_INLINE bool ar_is_foreign(const ar_matrix *m, int64_t column) {
    return column < m->first_row || column >= m->first_row + m->rows;
}

AR_INLINE void ar_inspect_run(const ar_matrix *m, int64_t run, ar_inspection *seen) {
    const int64_t end = ar_smaller((run + 1) * AR_ENTRY_RUN, m->entries);
    for (int64_t entry = run * AR_ENTRY_RUN, row = ar_row_of(m, entry); entry < end; entry++) {
        while (entry >= ar_row_start(m, row + 1))
            row++;
        const int64_t i = m->first_row + row,
                      j = m->columns ? m->columns[entry] : entry - row * m->order;
        const double value = ((const real *)m->values)[entry];
        if (j < 0 || j >= m->order ||
            (m->columns && entry > m->row_starts[row] && j <= m->columns[entry - 1])) {
            seen->misplaced = ar_larger(seen->misplaced, INT64_MAX - i);
            continue;
        }
        if (!(fabs(value) <= DBL_MAX)) seen->infinite = ar_larger(seen->infinite, INT64_MAX - i);
        const uint64_t hash =
            ar_mix(ar_mix(ar_mix(ar_smaller(i, j)) + ar_larger(i, j)) + ar_bits(value));
        if (value != 0 && i != j)
            seen->asymmetry = (int64_t)(seen->asymmetry + (i < j ? hash : -hash));
        seen->bandwidth = ar_larger(seen->bandwidth, i < j ? j - i : i - j);
        seen->foreign += m->columns && ar_is_foreign(m, j);
    }
}

AR_INLINE int64_t ar_segments_of(int64_t length) {
    return length > AR_SHORT_ROW ? (length + AR_ROW_SEGMENT - 1) / AR_ROW_SEGMENT : 0;
}

AR_INLINE void ar_inspect_row(const ar_matrix *m, int64_t row, ar_inspection *seen) {
    const int64_t i = m->first_row + row, start = ar_row_start(m, row),
                  length = ar_row_start(m, row + 1) - start;
    const int64_t at = m->columns ? ar_count_below(m->columns + start, length, i) : i;
    const bool stored = at < length && (!m->columns || m->columns[start + at] == i);
    const real diagonal = stored ? ((const real *)m->values)[start + at] : 0;
    ((real *)m->inverse_diagonal)[row] = diagonal != 0 ? 1 / diagonal : 1;
    if (diagonal == 0) seen->zero_diagonal = ar_larger(seen->zero_diagonal, INT64_MAX - i);
    seen->negatives += diagonal < 0;
    seen->segments += ar_segments_of(length);
}

/* `counts` holds how many foreign columns and how many segments have been listed. */
AR_INLINE void ar_list_row(const ar_matrix *m, int64_t row, int64_t *counts) {
    const int64_t start = ar_row_start(m, row), end = ar_row_start(m, row + 1),
                  segments = ar_segments_of(end - start);
    const bool reaches_out =
        !m->columns || (end > start && (ar_is_foreign(m, m->columns[start]) ||
                                        ar_is_foreign(m, m->columns[end - 1])));
    m->is_boundary[row] = reaches_out || segments;
    if (!segments) return;
    const int64_t first = ar_add_atomically(counts + 1, segments);
    m->first_segments[row] = (int32_t)first;
    for (int64_t i = 0; i < segments; i++) {
        const ar_row_segment segment = {row, start + i * AR_ROW_SEGMENT};
        m->segments[first + i] = segment;
    }
}

AR_INLINE void ar_list_entry(const ar_matrix *m, int64_t entry, int64_t *counts, int64_t *foreign) {
    if (ar_is_foreign(m, m->columns[entry]))
        foreign[ar_add_atomically(counts, 1)] = m->columns[entry];
}

AR_INLINE int32_t ar_local_column(const ar_matrix *m, int64_t column) {
    if (!ar_is_foreign(m, column)) return (int32_t)(column - m->first_row);
    const int64_t ghost = ar_count_below(m->ghosts, m->ghost_count, column) - m->below;
    return (int32_t)(ghost < 0 ? ghost : m->rows + ghost);
}

/* sum + the entry times its item of x. */
AR_INLINE real ar_add_entry(const ar_matrix *m, int64_t row, int64_t entry, const real *x,
                            real sum) {
    const int64_t column =
        m->local_columns ? m->local_columns[entry] : entry - row * m->order - m->first_row;
    return ar_fma(((const real *)m->values)[entry], x[column], sum);
}

/* (A x) at one row. A long row's segments have been summed. */
AR_INLINE real ar_row_sum(const ar_matrix *m, int64_t row, const real *x) {
    const int64_t start = ar_row_start(m, row), end = ar_row_start(m, row + 1);
    real sum = 0;
    if (end - start > AR_SHORT_ROW) {
        for (int64_t i = 0; i < ar_segments_of(end - start); i++)
            sum += ((const real *)m->segment_sums)[m->first_segments[row] + i];
        return sum;
    }
#ifdef __CUDACC__
    /* All of a batch's loads are issued before the first is needed. */
    for (int64_t batch = start; m->local_columns && batch < end; batch += 8) {
        real values[8], items[8];
        AR_UNROLL
        for (int i = 0; i < 8; i++) {
            const int64_t entry = ar_smaller(batch + i, end - 1);
            values[i] = ((const real *)m->values)[entry], items[i] = x[m->local_columns[entry]];
        }
        AR_UNROLL
        for (int i = 0; i < 8; i++)
            if (batch + i < end) sum = ar_fma(values[i], items[i], sum);
    }
    if (m->local_columns) return sum;
#endif
    for (int64_t entry = start; entry < end; entry++)
        sum = ar_add_entry(m, row, entry, x, sum);
    return sum;
}

AR_INLINE real ar_relaxed(real x, real b, real sum, real weight, real inverse_diagonal) {
    return ar_fma(weight * inverse_diagonal, b - sum, x);
}

/* Stores the row's result. A row that the pass leaves out adds nothing to a dot product. */
AR_INLINE ar_dot_item ar_pass_row(const ar_matrix *m, const ar_row_pass *p, int64_t row) {
    ar_dot_item item = {0, 0};
    if (p->rows != AR_ALL_ROWS && m->is_boundary[row] != (p->rows == AR_BOUNDARY_ROWS)) return item;
    const real *x = (const real *)p->x, b = p->step == AR_MULTIPLY ? 0 : ((const real *)p->b)[row];
    const real inverse = p->step == AR_RELAX ? ((const real *)m->inverse_diagonal)[row] : 0;
    item.partner = ar_item_or_zero(p->request.partner, row);
    const real sum = ar_row_sum(m, row, x);
    ((real *)p->out)[row] = item.value = p->step == AR_MULTIPLY ? sum
                                         : p->step == AR_SUBTRACT
                                             ? (real)p->weight * (b - sum)
                                             : ar_relaxed(x[row], b, sum, (real)p->weight, inverse);
    return item;
}

AR_INLINE real ar_largest_entry(const ar_matrix *m, int64_t begin, int64_t end) {
    real largest = 0;
    for (int64_t entry = begin; entry < end; entry++) {
        const real size = (real)fabs(((const real *)m->values)[entry]);
        largest = size > largest ? size : largest;
    }
    return largest;
}

AR_INLINE real ar_weight_of_row(real largest) {
    return largest > 0 ? 1 / largest : 1;
}

#endif
