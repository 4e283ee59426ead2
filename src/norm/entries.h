/* How the norms see one entry, and one row of operands of any kind. */
#ifndef AR_NORM_ENTRIES_H
#define AR_NORM_ENTRIES_H

#include "base/real.h"
#include "norm/fixed_point.h"

AR_INLINE void ar_raise_part(int64_t *part, double re, double im, bool is_complex) {
    *part = ar_larger(*part, ar_magnitude_key(re));
    if (is_complex) *part = ar_larger(*part, ar_magnitude_key(im));
}

/* The scaled magnitude of re + i im. Raises the key of the largest modulus. */
AR_INLINE double ar_norm_magnitude(double re, double im, bool is_complex, double scale,
                                   int64_t *modulus) {
    if (!is_complex) return fabs(re) * scale;
    const double x = re * scale, y = im * scale, magnitude = sqrt(fma(x, x, y * y));
    *modulus = ar_larger(*modulus, ar_magnitude_key(magnitude));
    return magnitude;
}

/* The entries of one row of one operand that have yet to be visited. */
typedef struct {
    int64_t at, end;
} ar_row_cursor;

AR_INLINE ar_row_cursor ar_row_from(const ar_norm_panel *p, const ar_norm_operand *operand,
                                    int64_t row) {
    ar_row_cursor cursor = {0, 0};
    if (!operand->row_starts) {
        if (operand->values) cursor.at = row * p->columns + p->first;
        if (operand->values) cursor.end = (row + 1) * p->columns;
        return cursor;
    }
    cursor.at = operand->row_starts[row];
    cursor.end = operand->row_starts[row + 1];
    for (int64_t limit = cursor.end; p->first && cursor.at < limit;) {
        const int64_t middle = (cursor.at + limit) / 2;
        if (operand->columns[middle] < p->first)
            cursor.at = middle + 1;
        else
            limit = middle;
    }
    return cursor;
}

AR_INLINE int64_t ar_next_column(const ar_norm_panel *p, const ar_norm_operand *operand,
                                 ar_row_cursor cursor) {
    if (cursor.at == cursor.end) return INT64_MAX;
    return operand->row_starts ? operand->columns[cursor.at]
                               : p->columns - (cursor.end - cursor.at);
}

AR_INLINE double ar_entry_part(const ar_norm_operand *operand, int64_t at, int part) {
    const real *values = (const real *)operand->values;
    return operand->complex_values ? values[2 * at + part] : part ? 0 : values[at];
}

/* Walks both operands' entries in column order. Gives the column of the next difference, whose real
 * and imaginary parts it fills in, or INT64_MAX at the row's end. */
AR_INLINE int64_t ar_next_difference(const ar_norm_panel *p, ar_row_cursor *a, ar_row_cursor *b,
                                     double parts[2]) {
    const int64_t in_a = ar_next_column(p, &p->matrix, *a), in_b = ar_next_column(p, &p->minus, *b);
    const int64_t column = ar_smaller(in_a, in_b);
    if (column == INT64_MAX) return column;
    AR_UNROLL
    for (int i = 0; i < 2; i++)
        parts[i] = (in_a == column ? ar_entry_part(&p->matrix, a->at, i) : 0) -
                   (in_b == column ? ar_entry_part(&p->minus, b->at, i) : 0);
    a->at += in_a == column;
    b->at += in_b == column;
    return column;
}

/* Into a tally of the calling thread's own. */
AR_INLINE void ar_norm_general_row(const ar_norm_panel *p, int64_t row, ar_norm_tally *tally) {
    const bool is_complex = p->matrix.complex_values || p->minus.complex_values;
    const int64_t panel_end = p->first + p->width, end = p->first ? panel_end : p->columns;
    ar_row_cursor a = ar_row_from(p, &p->matrix, row), b = ar_row_from(p, &p->minus, row);
    ar_fixed_total sum = {{0}};
    double parts[2] = {0, 0};
    for (int64_t column; (column = ar_next_difference(p, &a, &b, parts)) < end;) {
        ar_raise_part(&tally->part, parts[0], parts[1], is_complex);
        const double magnitude =
            ar_norm_magnitude(parts[0], parts[1], is_complex, p->scale, &tally->modulus);
        const ar_fixed term = ar_fixed_term(magnitude);
        if (column < panel_end && p->column_totals)
            ar_total_add_atomically(&p->column_totals[column - p->first], ar_widen(term));
        if (p->first) continue;
        ar_total_add(&sum, term);
        ar_total_add(&tally->squares, ar_fixed_square(magnitude));
    }
    tally->row = ar_larger(tally->row, ar_magnitude_key(ar_total_value(sum)));
}

#endif
