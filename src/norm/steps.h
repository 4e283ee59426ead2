/* The steps that turn a norm's operands into a sparse matrix, or renumber their columns. */
#ifndef AR_NORM_STEPS_H
#define AR_NORM_STEPS_H

#include "norm/entries.h"
#include "norm/fixed_point.h"
#include "sparse/csr_rows.h"

/* Gives the row's length, leaving zeros out. With `entry` not negative, it also stores the row. */
AR_INLINE int64_t ar_walk_expanded_row(const ar_expansion *t, int64_t row, int64_t entry) {
    const ar_norm_panel *p = &t->operands;
    ar_row_cursor a = ar_row_from(p, &p->matrix, row / t->parts),
                  b = ar_row_from(p, &p->minus, row / t->parts);
    int64_t length = 0;
    double z[2] = {0, 0};
    for (int64_t column; (column = ar_next_difference(p, &a, &b, z)) < p->columns;)
        for (int part = 0; part < t->parts; part++) {
            const double value = part == row % t->parts ? z[0] : part ? -z[1] : z[1];
            if (value != 0 && entry >= 0)
                t->columns[entry + length] = t->parts * column + part,
                                   t->values[entry + length] = value;
            length += value != 0;
        }
    return length;
}

AR_INLINE void ar_measure_expanded_row(const ar_expansion *t, int64_t row) {
    t->starts[row] = ar_walk_expanded_row(t, row, -1);
}

AR_INLINE void ar_expand_row(const ar_expansion *t, int64_t row) {
    ar_walk_expanded_row(t, row, t->starts[row]);
}

AR_INLINE void ar_look_up(const ar_lookup *t, int64_t i) {
    t->places[i] = ar_count_below(t->list, 1, t->length, t->indices[i]);
}

AR_INLINE void ar_carry_column(const ar_norm_panel *p, int64_t column) {
    p->column_totals[column] = ar_carried(p->column_totals[column]);
}

#endif
