/* The largest singular value, as the root of the largest eigenvalue of A^T A. Lanczos's iteration
 * finds that in f64. It keeps no basis: lost orthogonality only repeats eigenvalues already found.
 */
#include "norm/norm.h"

#include "krylov/krylov.h"
#include "mpi/collective.h"
#include "runtime/arrays.h"
#include "sparse/matrix.h"

#include <float.h>
#include <math.h>

enum { MOST_ITERATIONS = 100000, BYTES_AN_ENTRY = 72 };
static const double MISS_CHANCE = 1e-6;

/* A row of the tridiagonal matrix: its diagonal entry, and the square of the one after that. */
typedef struct {
    double alpha, beta_squared;
} lanczos_row;

typedef struct {
    anyrank_context *ctx;
    ar_sparse a, transpose;
    double scale; /* a power of two that brings A's entries near 1 */
    ar_dots *dots;
    void *v, *before, *next, *image;
    lanczos_row *rows;
    int64_t capacity;
} lanczos;

/* The operands as one real f64 matrix. */
static anyrank_array expand(anyrank_context *ctx, const anyrank_array *matrix,
                            const anyrank_array *minus) {
    ar_device *device = &ctx->device;
    const ar_norm_kernels *kernels = AR_KERNELS(norm, device, matrix->type);
    ar_expansion t = {ar_whole_panel(matrix, minus), .parts = 1};
    if (!minus && matrix->type == ANYRANK_F64) {
        anyrank_array same = *matrix;
        same.axes = 2, same.shape[1] = t.operands.columns;
        return same;
    }
    t.parts += t.operands.matrix.complex_values || t.operands.minus.complex_values;
    const int64_t rows = t.parts * matrix->rows;
    t.starts = ar_allocate(device, AR_BACKEND, rows + 1, sizeof *t.starts);
    kernels->measure_expanded_row(device, &t, rows);
    const int64_t entries = AR_KERNELS(index, device, ANYRANK_F32)->scan(device, t.starts, rows);
    t.columns = ar_allocate(device, AR_BACKEND, entries, sizeof *t.columns);
    t.values = ar_allocate(device, AR_BACKEND, entries, sizeof *t.values);
    kernels->expand_row(device, &t, rows);
    return (anyrank_array){.type = ANYRANK_F64,
                           .memory = matrix->memory,
                           .axes = 2,
                           .shape = {t.parts * matrix->shape[0], t.parts * t.operands.columns},
                           .first_row = t.parts * matrix->first_row,
                           .rows = rows,
                           .data = t.values,
                           .row_starts = t.starts,
                           .columns = t.columns};
}

static bool prepare(lanczos *l, const anyrank_array *matrix, const anyrank_array *minus) {
    ar_comm *comm = &l->ctx->comm;
    if (!ar_reserve(l->ctx, AR_BACKEND,
                    BYTES_AN_ENTRY * (double)ar_local_items(comm->device, matrix),
                    "the spectral norm"))
        return false;
    const anyrank_array real = expand(l->ctx, matrix, minus);
    int64_t *rows, *columns = ar_even_partition(comm, real.shape[1]);
    if (!ar_agree(comm) || !ar_partition_of(comm, &real, "the matrix", &rows)) return false;
    l->a = ar_new_sparse(comm, ANYRANK_F64, rows, real.shape[0] == real.shape[1] ? rows : columns);
    ar_adopt_rows(&l->a, &real);
    ar_adopt_columns(&l->a, &real);
    ar_list_columns(&l->a);
    l->transpose = ar_transpose(&l->a);
    ar_prepare_products(&l->a, AR_SHORT_ROW);
    ar_prepare_products(&l->transpose, AR_SHORT_ROW);
    void **const vectors[] = {&l->v, &l->before, &l->next};
    for (int i = 0; i < AR_COUNT(vectors); i++)
        *vectors[i] = ar_new_ghosted(&l->a, NULL, sizeof(double));
    l->image = ar_new_ghosted(&l->transpose, NULL, sizeof(double));
    l->dots = ar_zeroed(comm->device, AR_BACKEND, 1, sizeof *l->dots);
    return ar_agree(comm);
}

/* Combines vectors that m can multiply. If `square` is not NULL, it gets the result's. */
static bool combine(const lanczos *l, const ar_sparse *m, ar_combination c, double *square) {
    const ar_dot_request request = {square ? l->dots : NULL, .squares = square};
    double dots[AR_DOTS];
    AR_KERNELS_OF(krylov, m)->combine(&l->ctx->device, m->csr.numbering.own, &c, &request);
    if (square && !ar_total_dots(l->ctx, l->dots, dots)) return false;
    if (square) *square = dots[AR_SQUARE];
    return true;
}

/* v = next / beta;  next = A^T A v - alpha v - beta before */
static bool advance(lanczos *l, double beta, lanczos_row *row) {
    void *spent = l->before;
    l->before = l->v, l->v = spent;
    combine(l, &l->a, (ar_combination){l->v, {l->next}, .factors = {1 / beta}}, NULL);
    ar_multiply(&l->a, (ar_row_pass){.x = l->v, .out = l->image});
    if (!combine(l, &l->transpose, (ar_combination){l->image, {l->image}, .factors = {l->scale}},
                 &row->alpha))
        return false;
    ar_multiply(&l->transpose, (ar_row_pass){.x = l->image, .out = l->next});
    combine(l, &l->a,
            (ar_combination){l->next, {l->next, l->v}, .factors = {l->scale, -row->alpha}}, NULL);
    return combine(l, &l->a, (ar_combination){l->next, {l->next, l->before}, .factors = {1, -beta}},
                   &row->beta_squared);
}

/* Whether theta lies above every eigenvalue of T, by the pivots of theta I - T, and the squares of
 * Lanczos's polynomials there add up to `needed`. The inverse of that sum bounds the start's weight
 * on all eigenvectors of A^T A above theta (Christoffel's function). */
static bool is_above(const lanczos_row *rows, int64_t count, double theta, double needed) {
    double pivot = 1, square = 1, sum = 1;
    for (int64_t i = 0; i < count && pivot > 0; i++) {
        pivot = theta - rows[i].alpha - (i ? rows[i - 1].beta_squared / pivot : 0);
        if (sum < needed) sum += square *= pivot / rows[i].beta_squared * pivot;
    }
    return pivot > 0 && sum >= needed;
}

/* The least such theta, by bisection; or one beyond any use. */
static double least_above(const lanczos_row *rows, int64_t count, double needed) {
    double low = 0, high = DBL_MIN;
    for (int64_t i = 0; i < count; i++)
        high = fmax(high, 1e6 * fmax(rows[i].alpha, sqrt(rows[i].beta_squared)));
    for (double middle; middle = (low + high) / 2, low < middle && middle < high;)
        *(is_above(rows, count, middle, needed) ? &high : &low) = middle;
    return low;
}

/* The largest Ritz value is a lower bound. A singular value that stands just above many others
 * hardly shows in its residual, so the stop needs an upper bound too. That holds unless the random
 * start has almost no part along the singular vector. The test grows rarer, since its cost grows.
 */
static bool iterate(lanczos *l, ar_monitor *monitor, double *two) {
    enum { TESTS_A_DOUBLING = 16 };
    ar_device *device = &l->ctx->device;
    const ar_numbering *own = &l->a.csr.numbering;
    double square, theta = 0;
    AR_KERNELS_OF(array, &l->a)
        ->generate(device, &(ar_generator){.pattern = AR_UNIFORM}, own->first, own->own, l->next);
    if (!combine(l, &l->a, (ar_combination){l->next, {NULL, l->next}, .factors = {-0.4, 1}},
                 &square))
        return false;
    const double needed = square / (MISS_CHANCE * MISS_CHANCE);
    for (int64_t *made = &monitor->outcome.iterations, test_at = 1;
         ar_monitor_continues(monitor);) {
        lanczos_row row;
        ar_grow(device, &l->rows, &l->capacity, *made, sizeof row);
        if (!advance(l, sqrt(square), &row)) return false;
        l->rows[(*made)++] = row;
        square = row.beta_squared;
        if (*made < test_at && square > 0) continue;
        test_at = *made + 1 + *made / TESTS_A_DOUBLING;
        theta = least_above(l->rows, *made, 0);
        const double upper = least_above(l->rows, *made, needed);
        ar_monitor_test(monitor, &(double){upper > theta ? sqrt(upper / theta) - 1 : 0});
    }
    *two = sqrt(theta) / l->scale;
    return ar_agree(&l->ctx->comm);
}

bool ar_spectral_norm(anyrank_context *ctx, const anyrank_array *matrix, const anyrank_array *minus,
                      const anyrank_norms *norms, double tolerance, double *two,
                      anyrank_outcome *outcome) {
    /* A vector's is its length. */
    *two = norms->fro;
    if (!isfinite(norms->fro) || norms->fro == 0 || matrix->shape[0] == 1 ||
        ar_row_items(matrix) == 1)
        return true;
    const ar_scope scope = ar_scope_begin(&ctx->device);
    lanczos l = {ctx, .scale = ldexp(1, -ilogb(fmax(norms->max, DBL_MIN)))};
    ar_monitor monitor = ar_monitor_begin(
        ctx, (ar_monitor_settings){-1, 0, MOST_ITERATIONS, "error", .target = tolerance});
    ar_begin_phase(&ctx->device, AR_PHASE_PREPARE);
    if (!prepare(&l, matrix, minus)) return false;
    ar_begin_phase(&ctx->device, AR_PHASE_STEP);
    if (!iterate(&l, &monitor, two)) return false;
    outcome->iterations += monitor.outcome.iterations;
    if (outcome->stop != ANYRANK_STOP_MAX_ITERATIONS) outcome->stop = monitor.outcome.stop;
    ar_scope_end(&ctx->device, scope);
    return true;
}
