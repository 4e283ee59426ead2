/* A sum is three doubles, which lose about 2^-155 of its terms' sizes. */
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

const ar_direct_kernels AR_VARIANT(ar_direct_kernels) = {update_residual};
