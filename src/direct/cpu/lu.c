/* Dense factors by LAPACK. */
#include "direct/kernels.h"

#include "base/cpu/blas.h"

void dgetrf_(const int *m, const int *n, double *a, const int *lda, int *pivots, int *info);
void dlaswp_(const int *n, double *a, const int *lda, const int *first, const int *last,
             const int *pivots, const int *step);

/* The library's threads must first win the cores from ours, which spin for some milliseconds. */
enum { LARGEST_ON_ONE_THREAD = 768 };
static const int ONE = 1;

/* Gives the limit to restore. */
static int use_threads(const ar_device *device, const ar_lu *m) {
    return limit_blas_threads(m->n > LARGEST_ON_ONE_THREAD ? blas_callers(device->threads) : 1);
}

static void swap_rows(const ar_lu *m, ar_range panel, ar_range columns) {
    dlaswp_(&(int){(int)ar_length(columns)}, ar_lu_entry(m, 0, columns.begin), &m->n,
            &(int){(int)panel.begin + 1}, &(int){(int)panel.end}, m->pivots, &ONE);
}

bool AR_VARIANT(ar_factor_panel)(ar_device *device, const ar_lu *m, ar_range panel) {
    const int before = use_threads(device, m), first = (int)panel.begin;
    int info;
    dgetrf_(&(int){m->n - first}, &(int){(int)ar_length(panel)}, ar_lu_entry(m, first, first),
            &m->n, m->pivots + first, &info);
    for (int i = first; i < panel.end; i++)
        m->pivots[i] += first;
    if (first) swap_rows(m, panel, (ar_range){0, first});
    limit_blas_threads(before);
    return !info;
}

void AR_VARIANT(ar_update_columns)(ar_device *device, const ar_lu *m, ar_range panel,
                                   ar_range columns) {
    const int before = use_threads(device, m), n = m->n;
    const int width = (int)ar_length(panel), count = (int)ar_length(columns);
    double *upper = ar_lu_entry(m, panel.begin, columns.begin);
    swap_rows(m, panel, columns);
    cblas_dtrsm(CblasColMajor, CblasLeft, CblasLower, CblasNoTrans, CblasUnit, width, count, 1,
                ar_lu_entry(m, panel.begin, panel.begin), n, upper, n);
    cblas_dgemm(CblasColMajor, CblasNoTrans, CblasNoTrans, n - (int)panel.end, count, width, -1,
                ar_lu_entry(m, panel.end, panel.begin), n, upper, n, 1, upper + width, n);
    limit_blas_threads(before);
}

void AR_VARIANT(ar_solve_triangle)(ar_device *device, const ar_lu *m, bool upper, bool transposed) {
    (void)device;
    const int before = limit_blas_threads(1);
    cblas_dtrsv(CblasColMajor, upper ? CblasUpper : CblasLower,
                transposed ? CblasTrans : CblasNoTrans, upper ? CblasNonUnit : CblasUnit, m->n,
                m->a, m->n, m->vector, 1);
    limit_blas_threads(before);
}
