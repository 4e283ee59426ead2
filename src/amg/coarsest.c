/* The coarsest level's inverse, by Gauss-Jordan elimination on the host. Pivots are taken from the
 * diagonal, so that the inverse of a symmetric matrix stays symmetric even if it is singular. */
#include "amg/amg.h"

#include <math.h>

static void eliminate(int64_t n, double m[n][n], int64_t k) {
    const double inverse = 1 / m[k][k];
    m[k][k] = 1;
    for (int64_t j = 0; j < n; j++)
        m[k][j] *= inverse;
    for (int64_t i = 0; i < n; i++) {
        if (i == k) continue;
        const double factor = m[i][k];
        m[i][k] = 0;
        for (int64_t j = 0; j < n; j++)
            m[i][j] -= factor * m[k][j];
    }
}

/* `left` has the first size of each diagonal entry, and 0 once it has been a pivot. */
static int64_t choose_pivot(int64_t n, double m[n][n], const double *left, double noise) {
    int64_t best = -1;
    for (int64_t i = 0; i < n; i++)
        if (left[i] > 0 && fabs(m[i][i]) / left[i] > noise)
            best = i, noise = fabs(m[i][i]) / left[i];
    return best;
}

bool ar_invert(const ar_sparse *a, double noise, ar_sparse *inverse) {
    ar_device *device = a->comm->device;
    const int64_t n = a->csr.rows;
    double(*m)[n] = ar_zeroed(device, AR_HOST, n + 1, (int64_t)sizeof *m);
    int64_t count, pivots = 0;
    ar_entry *list = ar_allocate(device, AR_HOST, n * n, sizeof *list),
             *entries = ar_move_entries(a, a->row_partition, &count);
    *inverse = ar_new_sparse(a->comm, a->type, a->row_partition, a->row_partition);
    if (ar_failed(device)) return true;
    for (const ar_entry *e = entries; e < entries + count; e++)
        m[e->row][e->column] = e->value;
    double *left = m[n];
    for (int64_t i = 0; i < n; i++)
        left[i] = m[i][i] != 0 ? fabs(m[i][i]) : INFINITY;
    for (int64_t k; (k = choose_pivot(n, m, left, noise)) >= 0; left[k] = 0, pivots++)
        eliminate(n, m, k);

    count = 0;
    for (int64_t i = 0; i < n; i++)
        for (int64_t j = 0; j < n; j++)
            if (left[i] == 0 && left[j] == 0) list[count++] = (ar_entry){i, j, m[i][j]};
    *inverse = ar_sparse_from(a->comm, a->type, a->row_partition, list, count);
    ar_free(device, m), ar_free(device, list), ar_free(device, entries);
    return pivots == n;
}
