/* A linear solve from end to end: check, choose a method, iterate, report. */
#include "solve/system.h"

#include "mpi/collective.h"
#include "mpi/partition.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>

enum { USUAL_LIMIT = 100000 };

typedef struct {
    anyrank_array matrix, rhs, solution, initial;
} inputs;

static bool check(ar_device *device, const anyrank_array *matrix, const anyrank_solve_options *o) {
    if (!ar_present(matrix) || !ar_is_real(matrix->type))
        return ar_refuse(device, "the matrix must be real");
    if (matrix->axes != 2 || matrix->shape[0] != matrix->shape[1] || matrix->shape[0] < 1)
        return ar_refuse(device, "the matrix must be square, not %s", ar_shape_text(matrix).text);
    if (o->method > ANYRANK_SOLVE_BICGSTAB || !(o->tolerance >= 0) || o->max_iterations < 0 ||
        o->check_every < 0 || o->block < 0)
        return ar_refuse(device, "unknown method, or a negative tolerance, limit or interval");
    return ar_check_damping(device, o->omega, o->method == ANYRANK_SOLVE_JACOBI);
}

static bool take_vector(const ar_system *s, const anyrank_array *given, const char *name,
                        anyrank_array *vector) {
    const int64_t order = s->starts[s->ctx->ranks];
    if (!ar_present(given)) return true;
    if (ar_require_dense_real(s->ctx, given, name) &&
        (given->shape[0] != order || ar_row_items(given) != 1))
        ar_refuse(&s->ctx->device,
                  "%s must have the matrix's %" PRId64 " rows and one column, but it is %s", name,
                  order, ar_shape_text(given).text);
    return ar_agree(s->ctx) && ar_redistribute(s->ctx, given, name, s->type, s->starts, vector) &&
           ar_require_values(s->ctx, vector, name, AR_FINITE, "finite", NULL);
}

static bool take_inputs(ar_system *s, const anyrank_array *matrix, inputs *in) {
    anyrank_context *ctx = s->ctx;
    anyrank_solve_options *o = &s->options;
    check(&ctx->device, matrix, o);
    if (!ar_agree(ctx) || !ar_partition_of(ctx, matrix, "the matrix", &s->starts) ||
        !ar_redistribute(ctx, matrix, "the matrix", ANYRANK_NO_TYPE, s->starts, &in->matrix))
        return false;
    s->type = matrix->type;
    s->kernels = ar_kernels_for(&ctx->device, s->type)->matrix;
    if (o->tolerance == 0) o->tolerance = ar_usual_tolerance(s->type);
    const double local_columns =
        matrix->row_starts ? 4.0 * (double)ar_local_items(&ctx->device, &in->matrix) : 0;
    return take_vector(s, o->rhs, "the right-hand side", &in->rhs) &&
           take_vector(s, o->solution, "the solution", &in->solution) &&
           take_vector(s, o->initial, "the initial guess", &in->initial) &&
           ar_reserve(ctx, AR_BACKEND,
                      local_columns + 10.0 * (double)(in->matrix.rows * ar_type_bytes(s->type)),
                      "the solve");
}

static bool choose_method(ar_system *s) {
    const ar_inspection *properties = &s->properties;
    anyrank_solve_method *method = &s->options.method;
    s->may_switch = *method == ANYRANK_SOLVE_AUTO;
    if (s->may_switch)
        *method = properties->asymmetry || properties->negatives || properties->zero_diagonal
                      ? ANYRANK_SOLVE_BICGSTAB
                      : ANYRANK_SOLVE_CG;
    if (*method == ANYRANK_SOLVE_CG && properties->asymmetry)
        ar_notify(s->ctx, ANYRANK_WARNING, "the matrix is not symmetric, so CG may fail");
    if (*method != ANYRANK_SOLVE_JACOBI || !properties->zero_diagonal) return true;
    return ar_refuse(&s->ctx->device,
                     "Jacobi divides by the diagonal, which is 0 in row %" PRId64
                     " (counting from 0); try the method bicgstab",
                     INT64_MAX - properties->zero_diagonal);
}

/* The vector's 2-norm times `scale`, which is the power of two that brings its entries near 1.
 * Overwrites r. */
static bool scaled_norm(const ar_system *s, const void *data, const char *name, double *scale,
                        double *norm) {
    const anyrank_array vector = ar_vector_array(s, data);
    ar_extent extent;
    double dots[2];
    if (!ar_require_values(s->ctx, &vector, name, AR_FINITE, "finite", &extent)) return false;
    const double largest = fmax(extent.most, -extent.least);
    *scale = largest > 0
                 ? ldexp(1, -ilogb(fmax(largest, s->type == ANYRANK_F32 ? FLT_MIN : DBL_MIN)))
                 : 1;
    const bool summed =
        ar_combine(s, (ar_combination){s->r, .terms = {data}, .factors = {*scale}}, dots);
    *norm = sqrt(dots[0]);
    return summed;
}

/* If b is 0, residuals are measured against the start's. */
static bool begin(ar_system *s, const inputs *in) {
    void *b = ar_present(&in->rhs) ? in->rhs.data : ar_new_vector(s);
    s->x = ar_new_vector(s);
    s->r = ar_new_vector(s);
    s->b = b;
    if (!ar_agree(s->ctx)) return false;
    if (!ar_present(&in->rhs)) {
        ar_combine(s, (ar_combination){s->x, .terms = {in->solution.data}, .factors = {1}}, NULL);
        ar_multiply(s, (ar_row_pass){.x = s->x, .out = b}, NULL);
    }
    ar_combine(
        s,
        (ar_combination){s->x, .terms = {in->initial.data}, .factors = {ar_present(&in->initial)}},
        NULL);
    if (!scaled_norm(s, b, "the right-hand side", &s->scale, &s->reference)) return false;
    if (s->reference == 0) {
        ar_multiply(s, (ar_row_pass){.x = s->x, .out = s->r}, NULL);
        if (!scaled_norm(s, s->r, "the initial residual", &s->scale, &s->reference)) return false;
    }
    if (s->reference == 0) s->reference = 1;
    return ar_update_residual(s);
}

static void report(ar_system *s, const inputs *in, anyrank_solve_result *result) {
    const double root = sqrt((double)s->a.order);
    result->method = s->options.method;
    result->residual = s->residual;
    result->rms_residual = s->residual * s->reference / root / s->scale;
    result->history = s->loop.history;
    result->x = ar_vector_array(s, s->x);
    if (!isfinite(s->residual)) result->outcome.stop = ANYRANK_STOP_DIVERGED;
    result->rms_error = NAN;
    if (ar_present(&in->rhs) && !ar_present(&in->solution)) return;

    double scale = 1, norm = INFINITY;
    ar_combine(s, (ar_combination){s->r, .terms = {in->solution.data}, .factors = {1}}, NULL);
    ar_combine(s, (ar_combination){s->r, .terms = {s->r, s->x}, .factors = {1, -1}}, NULL);
    if (isfinite(s->residual)) scaled_norm(s, s->r, "the error", &scale, &norm);
    result->rms_error = norm / root / scale;
}

static bool name_problem(const ar_system *s, const inputs *in) {
    const anyrank_solve_options *o = &s->options;
    const double settings[] = {o->method, o->tolerance, o->iterations >= 0, o->omega,
                               (double)o->check_every};
    const anyrank_array arrays[] = {in->matrix, in->rhs, in->solution, in->initial};
    return ar_name_problem(s->ctx, "solve", settings, AR_COUNT(settings), arrays, AR_COUNT(arrays));
}

static void run(ar_system *s, const anyrank_array *matrix, anyrank_solve_result *result) {
    inputs in = {0};
    if (!take_inputs(s, matrix, &in) || !name_problem(s, &in)) return;
    const double start = ar_clock_start(s->ctx);

    s->loop =
        ar_loop_begin(s->ctx, s->options.iterations, s->options.max_iterations, USUAL_LIMIT, 1);
    if (!ar_prepare_matrix(s, &in.matrix) || !choose_method(s) || !begin(s, &in) || !ar_iterate(s))
        return;
    result->outcome = s->loop.outcome;
    result->outcome.seconds = ar_clock_stop(s->ctx, start);
    report(s, &in, result);
}

#define ARRAYS_OF(r)                                                                               \
    { &(r)->x, &(r)->history }

anyrank_status anyrank_solve(anyrank_context *ctx, const anyrank_array *matrix,
                             const anyrank_solve_options *given, anyrank_solve_result *out) {
    const ar_scope scope = ar_enter(ctx, AR_PHASE_CHECK);
    ar_system s = {.ctx = ctx, .options = ANYRANK_SOLVE_OPTIONS};
    anyrank_solve_result result = ANYRANK_SOLVE_RESULT;
    ar_copy_sized(&s.options, given);
    run(&s, matrix, &result);
    anyrank_array *const arrays[] = ARRAYS_OF(&result);
    const anyrank_status status = ar_leave_with(ctx, scope, arrays, AR_COUNT(arrays));
    ar_copy_sized(out, &result);
    return status;
}

void anyrank_solve_free(anyrank_context *ctx, anyrank_solve_result *result) {
    anyrank_array *const arrays[] = ARRAYS_OF(result);
    ar_free_arrays(ctx, arrays, AR_COUNT(arrays));
}
