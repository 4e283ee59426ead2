/* Dense factors by LAPACK, which takes a matrix by columns. It gets the transpose, or on a cautious
 * try the matrix itself, since the entries seldom grow under both ways of pivoting. */
#include "direct/factors.h"

#define AR_REAL_BITS 64
#include "base/cpu/blas.h"

void dgetrf_(const int *m, const int *n, double *a, const int *lda, int *pivots, int *info);
void dgetrs_(const char *transposed, const int *n, const int *count, const double *a,
             const int *lda, const int *pivots, double *b, const int *ldb, int *info,
             size_t letters);
void dlaswp_(const int *n, double *a, const int *lda, const int *first, const int *last,
             const int *pivots, const int *step);

/* A larger matrix goes in panels and pieces, between which the call may be cancelled. */
enum { LARGEST_AT_ONCE = 3072, PANEL = 512, PIECE = 1024 };
static const int ONE = 1;

typedef struct {
    int n, *pivots;
    double *a;
    bool is_transposed;
} lu;

static double *at(const lu *m, int64_t row, int64_t column) {
    return m->a + column * m->n + row;
}

static void swap_rows(const lu *m, int first, int width, int column, int columns) {
    dlaswp_(&columns, at(m, 0, column), &m->n, &(int){first + 1}, &(int){first + width}, m->pivots,
            &ONE);
}

/* Gives whether no pivot is 0. */
static bool eliminate_panel(ar_device *device, const lu *m, int first, int width) {
    const int n = m->n, end = first + width;
    int info;
    dgetrf_(&(int){n - first}, &width, at(m, first, first), &n, m->pivots + first, &info);
    for (int i = first; i < end; i++)
        m->pivots[i] += first;
    if (first) swap_rows(m, first, width, 0, first);
    for (int column = end; column < n && !info && !ar_failed(device); column += PIECE) {
        const int columns = (int)ar_min(PIECE, n - column);
        swap_rows(m, first, width, column, columns);
        cblas_dtrsm(CblasColMajor, CblasLeft, CblasLower, CblasNoTrans, CblasUnit, width, columns,
                    1, at(m, first, first), n, at(m, first, column), n);
        gemm(CblasColMajor, CblasNoTrans, CblasNoTrans, n - end, columns, width, -1,
             at(m, end, first), n, at(m, first, column), n, 1, at(m, end, column), n);
        ar_heed_cancel(device);
    }
    ar_show_share(device, end, n);
    return !info;
}

static void solve(const ar_factors *f, double *vector, bool transposed) {
    const lu *m = f->library;
    const int before = limit_blas_threads(1);
    int info;
    dgetrs_(transposed == m->is_transposed ? "N" : "T", &m->n, &ONE, m->a, &m->n, m->pivots, vector,
            &m->n, &info, 1);
    limit_blas_threads(before);
}

void ar_factor_densely(ar_factors *f, ar_factoring how, ar_direct_facts *known) {
    ar_device *device = f->device;
    const int64_t n = f->order;
    const double square = (double)n * (double)n;
    if (!ar_can_afford(how, 2 * square * (double)n / 3, square * sizeof(double), known)) return;
    lu *m = f->library = ar_allocate(device, AR_HOST, 1, sizeof *m);
    if (!m) return;
    *m = (lu){(int)n, ar_allocate(device, AR_HOST, n, sizeof *m->pivots),
              ar_allocate(device, AR_HOST, n * n, sizeof *m->a), !how.cautious};
    if (!m->a) return;
    if (f->host.entries < n * n) memset(m->a, 0, n * n * sizeof *m->a);
    const int threads = n > PANEL / 4 ? blas_callers(device->threads) : 1;
#pragma omp parallel for num_threads(threads)
    for (int64_t row = 0; row < n; row++)
        for (int64_t entry = f->host.starts[row]; entry < f->host.starts[row + 1]; entry++) {
            const int64_t column = ar_host_column(f, row, entry);
            *(m->is_transposed ? at(m, column, row) : at(m, row, column)) =
                ar_scaled_value(f, row, entry);
        }

    const int before = limit_blas_threads(threads), width = n > LARGEST_AT_ONCE ? PANEL : m->n;
    bool regular = true;
    for (int first = 0; first < n && regular && !ar_failed(device); first += width)
        regular = eliminate_panel(device, m, first, (int)ar_min(width, n - first));
    limit_blas_threads(before);
    known->state = regular ? AR_FACTORED : AR_ZERO_PIVOT;
    f->solve = solve;
}
