/* A residual's sum is three doubles, which lose about 2^-155 of its terms' sizes. */
#include "direct/kernels.h"
#include "base/exact_sum.h"
#include "base/loops.h"
#include "sparse/csr_rows.h"

enum { LANES = 8, ENTRY_WORK = 26 };

/* Adds large + small, of which the second is about a rounding of the first. */
AR_INLINE void ar_add_to_triple(double *high, double *middle, double *low, double large,
                                double small) {
    const ar_pair top = ar_two_sum(*high, large), carried = ar_two_sum(*middle, top.low),
                  added = ar_two_sum(carried.high, small);
    *high = top.high, *middle = added.high, *low += carried.low + added.low;
}

AR_INLINE void ar_add_product(double *high, double *middle, double *low, double a, double b) {
    ar_add_to_triple(high, middle, low, a * b, fma(a, b, -(a * b)));
}

AR_INLINE void ar_update_row(const ar_residual_update *t, int64_t row) {
    const ar_csr *a = &t->a;
    const double weight = -t->weights[row];
    double *parts = t->residual + row, high = parts[0], middle = parts[a->rows],
           low = parts[2 * a->rows];
    int64_t entry = a->starts[row];
    if (!a->columns) { /* in lanes, which a vector unit takes at once */
        double highs[LANES] = {0}, middles[LANES] = {0}, lows[LANES] = {0};
        for (int64_t first = 0; first + LANES <= a->rows; first += LANES, entry += LANES)
#ifndef __CUDACC__
#pragma omp simd
#endif
            for (int k = 0; k < LANES; k++)
                ar_add_product(&highs[k], &middles[k], &lows[k], weight * ar_value_of(a, entry + k),
                               t->correction[first + k]);
        for (int k = 0; k < LANES; k++)
            ar_add_to_triple(&high, &middle, &low, highs[k], middles[k]), low += lows[k];
    }
    for (; entry < a->starts[row + 1]; entry++)
        ar_add_product(&high, &middle, &low, weight * ar_value_of(a, entry),
                       t->correction[ar_column_of(a, row, entry)]);
    /* The parts have cancelled, and so may overlap. */
    const ar_pair top = ar_two_sum(high, middle), bottom = ar_two_sum(top.low, low),
                  first = ar_two_sum(top.high, bottom.high);
    parts[0] = first.high, parts[a->rows] = first.low, parts[2 * a->rows] = bottom.low;
}

static void update_residual(ar_device *device, const ar_residual_update *task) {
    const ar_residual_update t = *task;
    FOR_EACH(device, row, t.a.rows, ENTRY_WORK * (1 + t.a.entries / t.a.rows),
             ar_update_row(&t, row));
}

AR_INLINE double ar_reciprocal_power(double size) {
    return ldexp(1.0, -(int)fmin(logb(fmax(size, DBL_MIN)), DBL_MAX_EXP - 2.0));
}

AR_INLINE int64_t ar_weigh_row(const ar_csr *a, int64_t row, double *weights) {
    double norm = 0;
    int64_t nonzeros = 0;
    for (int64_t entry = a->starts[row]; entry < a->starts[row + 1]; entry++)
        norm += fabs((double)ar_value_of(a, entry)), nonzeros += ar_value_of(a, entry) != 0;
    weights[row] = ar_reciprocal_power(norm);
    return nonzeros;
}

/* Until the last step, a column's word has the negated bits of its largest weighted entry. */
static int64_t find_scales(ar_device *device, const ar_csr *given, double *scales) {
    const ar_csr a = *given;
    int64_t *words = (int64_t *)(scales + a.rows);
    const uint64_t nonzeros =
        WORD_SUM(device, row, a.rows, 1 + a.entries / a.rows, ar_weigh_row(&a, row, scales));
    FOR_EACH(
        device, run, ar_count_runs(a.entries), 4L * AR_ENTRY_RUN,
        for (ar_run at = ar_begin_run(&a, run); ar_in_run(&a, &at); ar_advance(&at))
            ar_lower_atomically(words + ar_column_of(&a, at.row, at.entry),
                                -ar_magnitude_key(ar_value_of(&a, at.entry) * scales[at.row])));
    FOR_EACH(device, i, a.rows, 8,
             words[i] = ar_bits(ar_reciprocal_power(ar_from_bits(-words[i]))));
    return (int64_t)nonzeros;
}

AR_INLINE void ar_scale_entry(const ar_csr *a, const double *scales, const ar_lu *m, int64_t row,
                              int64_t entry) {
    const int64_t column = ar_column_of(a, row, entry);
    m->a[m->is_transposed ? row * m->n + column : column * m->n + row] =
        ar_value_of(a, entry) * scales[row] * scales[m->n + column];
}

static void scale_into_lu(ar_device *device, const ar_csr *given, const double *scales,
                          const ar_lu *lu) {
    const ar_csr a = *given;
    const ar_lu m = *lu;
    if (a.entries < a.rows * a.rows) FOR_EACH(device, i, a.rows * a.rows, 1, m.a[i] = 0);
    FOR_CELLS(device, row, a.rows, i, m.n,
              if (i < ar_row_length(&a, row))
                  ar_scale_entry(&a, scales, &m, row, a.starts[row] + i));
}

const ar_direct_kernels AR_VARIANT(ar_direct_kernels) = {update_residual,
                                                         find_scales,
                                                         scale_into_lu,
#ifdef __CUDACC__
                                                         AR_VARIANT(ar_offers_lu),
#else
                                                         NULL,
#endif
                                                         AR_VARIANT(ar_factor_panel),
                                                         AR_VARIANT(ar_update_columns),
                                                         AR_VARIANT(ar_solve_triangle)};
