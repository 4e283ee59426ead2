/* The direct solver's passes over the whole matrix, and its dense factors. */
#ifndef AR_DIRECT_KERNELS_H
#define AR_DIRECT_KERNELS_H

#include "sparse/kernels.h"

#include "base/box.h"

/* residual -= diag(weights) A correction. The residual's three parts follow each other, the largest
 * first. */
typedef struct {
    ar_csr a;
    const double *weights, *correction;
    double *residual;
} ar_residual_update;

/* P L U in place, by columns and with pivots that count from 1, as LAPACK has it. */
typedef struct {
    int n, *pivots;
    double *a;
    bool is_transposed; /* these are the factors of the transpose */
    double *vector;     /* room for a right side */
} ar_lu;

typedef struct {
    void (*update_residual)(ar_device *, const ar_residual_update *);
    /* Sets the rows' weights and behind them the columns' scales, which start as 0. Counts the
     * entries that are not 0. */
    int64_t (*find_scales)(ar_device *, const ar_csr *, double *scales);
    void (*scale_into_lu)(ar_device *, const ar_csr *, const double *scales, const ar_lu *);

    /* Only a GPU has this: whether it should make factors of this cost, rather than the host. */
    bool (*offers_lu)(ar_device *, double flops, double bytes);
    /* Factors these columns, and swaps the rows of those before. Gives whether no pivot is 0. */
    bool (*factor_panel)(ar_device *, const ar_lu *, ar_range panel);
    /* Eliminates a factored panel from later columns. */
    void (*update_columns)(ar_device *, const ar_lu *, ar_range panel, ar_range columns);
    /* Replaces the right side by its product with the inverse of L or U, or of its transpose. */
    void (*solve_triangle)(ar_device *, const ar_lu *, bool upper, bool transposed);
} ar_direct_kernels;

AR_KERNEL_TABLE(ar_direct_kernels)

AR_TUNED(ar_direct_kernels, offers_lu);
AR_TUNED(ar_direct_kernels, factor_panel);
AR_TUNED(ar_direct_kernels, update_columns);
AR_TUNED(ar_direct_kernels, solve_triangle);

static inline double *ar_lu_entry(const ar_lu *m, int64_t row, int64_t column) {
    return m->a + column * m->n + row;
}

#endif
