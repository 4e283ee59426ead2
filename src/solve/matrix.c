/* The caller's matrix: its checks, and what it is like. */
#include "solve/system.h"

#include "mpi/collective.h"

#include <inttypes.h>
#include <math.h>

/* The most that a_ij and a_ji may differ by, in units of rounding, on average over the matrix. */
static const double SYMMETRY_SLACK = 64;

static bool check_options(ar_device *device, const anyrank_solve_options *o) {
    const bool direct = o->method == ANYRANK_SOLVE_DIRECT,
               jacobi = o->method == ANYRANK_SOLVE_JACOBI;
    if (o->preconditioner && (direct || jacobi))
        return ar_refuse(device, "`method` %s takes no `preconditioner`",
                         direct ? "direct" : "jacobi");
    if (o->restart && o->method != ANYRANK_SOLVE_GMRES)
        return ar_refuse(device, "`restart` is for `method` gmres");
    if (direct && o->iterations >= 0)
        return ar_refuse(device, "`method` direct takes no `iterations`");
    return ar_check_damping(device, o->omega, jacobi);
}

static bool check(ar_device *device, const anyrank_array *matrix, const anyrank_solve_options *o) {
    if (!ar_present(matrix) || !ar_is_floating(matrix->type))
        return ar_refuse(device, "the matrix must be an array of real or complex numbers");
    if (matrix->axes != 2 || matrix->shape[0] != matrix->shape[1] || matrix->shape[0] < 1)
        return ar_refuse(device, "the matrix must be square, not %s", ar_shape_text(matrix).text);
    if (o->block_size > 0 && matrix->shape[0] % o->block_size)
        return ar_refuse(device,
                         "`block_size` %" PRId64 " does not divide the matrix's order, %" PRId64
                         "; give the number of unknowns a node, or leave it out",
                         o->block_size, matrix->shape[0]);
    return check_options(device, o);
}

static void copy_matrix(ar_device *device, anyrank_array *m, const anyrank_array *callers) {
    const int64_t entries = ar_local_items(device, m);
    if (m->memory != callers->memory) return; /* it has been copied already */
    m->data = ar_upload(device, m->data, entries, ar_type_bytes(m->type));
    if (!m->row_starts) return;
    m->columns = ar_upload(device, m->columns, entries, sizeof *m->columns);
    m->row_starts = ar_upload(device, m->row_starts, m->rows + 1, sizeof *m->row_starts);
}

bool ar_take_matrix(ar_system *s, const anyrank_array *matrix, bool copying) {
    enum { USUAL_VECTORS = 15, JACOBI_VECTORS = 6 };
    anyrank_context *ctx = s->ctx;
    int64_t *starts;
    check(&ctx->device, matrix, &s->options);
    if (!ar_agree(&ctx->comm) || !ar_partition_of(&ctx->comm, matrix, "the matrix", &starts) ||
        !ar_redistribute(ctx, matrix, "the matrix", ANYRANK_NO_TYPE, starts, &s->matrix))
        return false;
    s->type = ar_precision(matrix->type);
    s->direct.is_complex = s->is_complex = ar_is_complex(matrix->type);
    s->callers_partition = starts;
    const int64_t *partition = s->is_complex ? ar_embed_matrix(s) : starts;
    if (copying && !s->is_complex) copy_matrix(&ctx->device, &s->matrix, matrix);
    if (!ar_agree(&ctx->comm)) return false;
    s->order = s->matrix.shape[0];
    s->a = ar_new_sparse(&ctx->comm, s->type, partition, partition);
    if (s->options.tolerance == 0) s->options.tolerance = ar_usual_tolerance(s->type);
    s->given = s->matrix;
    const double size = (double)ar_type_bytes(s->type);
    const double entries =
        matrix->row_starts ? (double)ar_local_items(&ctx->device, &s->matrix) : 0;
    const int vectors = s->options.method == ANYRANK_SOLVE_JACOBI ? JACOBI_VECTORS : USUAL_VECTORS;
    return ar_reserve(ctx, AR_BACKEND,
                      entries * (size + 2 * sizeof(int32_t)) +
                          vectors * size * (double)s->matrix.rows,
                      "the solve");
}

static bool inspect(ar_system *s) {
    ar_device *device = &s->ctx->device;
    const ar_given_rows given = {
        s->a.csr, s->order, s->matrix.row_starts ? s->matrix.columns : NULL,
        ar_allocate(device, AR_BACKEND, s->matrix.rows, ar_type_bytes(s->type))};
    if (!ar_agree(&s->ctx->comm)) return false;
    s->inverse_diagonal = given.inverse_diagonal;
    s->properties = AR_KERNELS_OF(matrix, &s->a)->inspect(device, &given);
    int64_t *words = (int64_t *)&s->properties;
    if (!ar_max_and_add(&s->ctx->comm, words, AR_INSPECTION_MAXIMA, words + AR_INSPECTION_MAXIMA,
                        AR_INSPECTION_WORDS - AR_INSPECTION_MAXIMA))
        return false;
    if (s->properties.misplaced)
        ar_refuse(device,
                  "the columns of row %" PRId64
                  " (counting from 0) must rise, and lie within the matrix",
                  (INT64_MAX - s->properties.misplaced) >> s->is_complex);
    if (s->properties.infinite)
        ar_refuse(device, "the matrix must be finite, but row %" PRId64 " (counting from 0) is not",
                  (INT64_MAX - s->properties.infinite) >> s->is_complex);
    return ar_agree(&s->ctx->comm);
}

bool ar_find_row_weights(ar_system *s) {
    ar_device *device = &s->ctx->device;
    if (s->row_weights) return true;
    void *weights = ar_zeroed(device, AR_BACKEND, s->matrix.rows, ar_type_bytes(s->type));
    if (!ar_agree(&s->ctx->comm)) return false;
    AR_KERNELS_OF(matrix, &s->a)->weigh_rows(device, &s->a.sliced, weights);
    if (!ar_require_in_range(s, weights, "1 over a row's largest entry", &s->weight_range))
        return false;
    ar_keep(device, s->row_weights = weights, s);
    return true;
}

void ar_draw_noise(const ar_system *s, uint64_t seed, const void *diagonal, void *out) {
    AR_KERNELS_OF(array, &s->a)
        ->generate(&s->ctx->device, &(ar_generator){.pattern = AR_UNIFORM, .seed = seed},
                   s->matrix.first_row, s->matrix.rows, out);
    ar_combine(s, (ar_combination){out, {NULL, out}, {-0.5, 1}, diagonal}, (ar_dot_request){0});
}

/* Compares u . A v with v . A u for random vectors. u carries the rows' weights, so that in a
 * symmetric matrix no term of either is large. */
static bool probe_symmetry(ar_system *s) {
    if (!ar_find_row_weights(s)) return false;
    const ar_scope scope = ar_scope_begin(&s->ctx->device);
    void *u = ar_new_vector(s), *v = ar_new_vector(s), *product = ar_new_vector(s);
    if (!ar_agree(&s->ctx->comm)) return false;
    ar_draw_noise(s, 1, s->row_weights, u), ar_draw_noise(s, 2, NULL, v);
    double there[AR_DOTS], back[AR_DOTS];
    ar_dot_request request = {s->dots,          true, true, .partner = u, .weights = s->row_weights,
                              .weight_scale = 1};
    ar_multiply(&s->a, (ar_row_pass){.x = v, .out = product, .request = request});
    if (!ar_total_dots(s->ctx, s->dots, there)) return false;
    request.partner = v;
    ar_multiply(&s->a, (ar_row_pass){.x = u, .out = product, .request = request});
    if (!ar_total_dots(s->ctx, s->dots, back)) return false;
    s->symmetric = fabs(there[AR_PRODUCT] - back[AR_PRODUCT]) <=
                   SYMMETRY_SLACK * ar_epsilon(s->type) * sqrt(there[AR_WEIGHTED_SQUARE]);
    ar_scope_end(&s->ctx->device, scope);
    return true;
}

bool ar_prepare_matrix(ar_system *s) {
    ar_adopt_rows(&s->a, &s->matrix);
    if (!inspect(s)) return false;
    ar_adopt_columns(&s->a, &s->matrix);
    if (!ar_renumber(s, ar_may_take_multigrid(s))) return false;
    s->entries = ar_count(&s->ctx->comm, s->a.csr.entries);
    s->dots = ar_zeroed(&s->ctx->device, AR_BACKEND, 1, sizeof *s->dots);
    s->symmetric = !s->properties.asymmetry;
    const anyrank_solve_method method = s->options.method;
    ar_prepare_products(&s->a, AR_SHORT_ROW);
    return ar_agree(&s->ctx->comm) &&
           (s->symmetric || method == ANYRANK_SOLVE_JACOBI || method == ANYRANK_SOLVE_DIRECT ||
            probe_symmetry(s)) &&
           ar_check_method(s) && (s->options.iterations >= 0 || ar_survey_rows(s));
}

void ar_restore_columns(ar_system *s) {
    ar_device *device = &s->ctx->device;
    ar_csr *csr = &s->a.csr;
    if (csr->columns || !s->matrix.row_starts) return;
    csr->columns = ar_allocate(device, AR_BACKEND, csr->entries, sizeof *csr->columns);
    ar_keep(device, csr->columns, s);
    const ar_renumbering list = {csr->entries, s->matrix.columns, 1, csr->columns,
                                 .to = csr->numbering};
    AR_KERNELS_OF(sparse, &s->a)->renumber(device, &list, list.count);
}

void *ar_new_vector(const ar_system *s) {
    return ar_new_ghosted(&s->a, NULL, (int)ar_type_bytes(s->type));
}

anyrank_array ar_vector_array(const ar_system *s, const void *vector) {
    return (anyrank_array){.type = s->type,
                           .memory = s->ctx->device.backend->memory,
                           .axes = 1,
                           .shape = {s->order},
                           .first_row = s->matrix.first_row,
                           .rows = s->matrix.rows,
                           .data = (void *)vector};
}

void ar_combine(const ar_system *s, ar_combination combination, ar_dot_request request) {
    AR_KERNELS_OF(krylov, &s->a)->combine(&s->ctx->device, s->matrix.rows, &combination, &request);
}
