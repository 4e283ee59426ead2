/* A linear solve from end to end, for each group of right sides in turn. All share one count of
 * iterations and one history. */
#include "solve/system.h"

#include "mpi/collective.h"
#include "runtime/call.h"

#include <inttypes.h>
#include <math.h>

enum { USUAL_LIMIT = 100000 };

/* The first right side of a group has the job's monitor and progress, and the others their own. */
typedef struct {
    ar_monitor monitor;
    ar_bound_progress progress;
    ar_part vectors[AR_BOUND_VECTORS];
} follower;

typedef struct {
    ar_system *system;
    anyrank_array rhs, solution, initial, x;
    int64_t column_count;
    bool is_complex, only_preconditioning;
    ar_monitor monitor;
    follower followers[AR_GROUP_SIZE - 1];

    /* Checkpoints store these three. */
    ar_bound_progress progress;
    struct {
        int64_t column, attempt, first_iteration;
        int64_t failure; /* the stop of the first column that missed its tolerance */
    } place;
    struct {
        double residual, condition, error; /* the largest */
        double residual_norm, error_norm;  /* over all columns */
    } so_far;
} job;

static bool take_columns(job *j, const anyrank_array *given, const char *field,
                         anyrank_array *taken) {
    const ar_system *s = j->system;
    ar_device *device = &s->ctx->device;
    const char *name = ar_name(device, field);
    if (!ar_present(given)) return true;
    anyrank_array parts = *given;
    if (ar_is_complex(given->type)) parts.type = s->type;
    if (ar_require_dense_real(s->ctx, &parts, name) &&
        (given->shape[0] != ar_callers_order(s) || ar_row_items(given) < 1 ||
         (given->axes > 2 && ar_row_items(given) > 1)))
        ar_refuse(device,
                  "%s must be a vector or a table with the matrix's %" PRId64 " rows, but it is %s",
                  name, ar_callers_order(s), ar_shape_text(given).text);
    if (j->column_count && ar_row_items(given) != j->column_count)
        ar_refuse(device,
                  "%s must have %" PRId64 " column%s, one for each right side, but it is %s", name,
                  j->column_count, j->column_count == 1 ? "" : "s", ar_shape_text(given).text);
    j->column_count = ar_row_items(given);
    if (!ar_agree(&s->ctx->comm) ||
        !ar_redistribute(s->ctx, given, name, s->type, s->callers_partition, taken) ||
        !ar_require_values(s->ctx, taken, name, AR_FINITE, "finite", NULL))
        return false;
    if (j->is_complex) *taken = ar_embed_columns(s, taken);
    return true;
}

static bool is_complex(const anyrank_array *array) {
    return array && ar_is_complex(array->type);
}

static bool take_vectors(job *j, const anyrank_solve_options *o) {
    const ar_system *s = j->system;
    j->only_preconditioning = ar_present(o->precondition);
    if (j->only_preconditioning &&
        (ar_present(o->rhs) || ar_present(o->solution) || ar_present(o->initial)))
        return ar_refuse(&s->ctx->device, "`precondition` takes no `rhs`, `solution` or `initial`");
    const anyrank_array *rhs = j->only_preconditioning ? o->precondition : o->rhs;
    const bool of_ones = !ar_present(rhs) && !ar_present(o->solution);
    j->is_complex =
        s->is_complex || is_complex(rhs) || is_complex(o->solution) || is_complex(o->initial);
    j->column_count = of_ones;
    if (of_ones && j->is_complex)
        j->solution = ar_embed_columns(s, &(anyrank_array){s->type, .axes = 1});
    if (!take_columns(j, rhs, j->only_preconditioning ? "precondition" : "rhs", &j->rhs) ||
        !take_columns(j, o->solution, "solution", &j->solution) ||
        !take_columns(j, o->initial, "initial", &j->initial))
        return false;
    j->column_count <<= j->is_complex && !s->is_complex;
    return ar_agree(&s->ctx->comm);
}

static bool name_problem(const job *j) {
    const anyrank_solve_options *o = &j->system->options;
    const ar_named_setting settings[] = {{"method", o->method},
                                         {"tolerance", o->tolerance},
                                         {"iterations", o->iterations >= 0},
                                         {"omega", o->omega},
                                         {"check_every", (double)o->check_every},
                                         {"preconditioner", o->preconditioner},
                                         {"block_size", (double)o->block_size},
                                         {"restart", (double)o->restart},
                                         {"singular", o->singular}};
    const ar_part arrays[] = {{"matrix", j->system->given},
                              {"rhs", j->rhs},
                              {"solution", j->solution},
                              {"initial", j->initial}};
    return ar_name_problem(j->system->ctx, &(ar_problem){"solve", settings, AR_COUNT(settings),
                                                         arrays, AR_COUNT(arrays), NULL});
}

static void *column_of(const anyrank_array *array, int64_t column) {
    return ar_offset(array->data, column * ar_type_bytes(array->type));
}

static void copy(const job *j, ar_strided_copy task) {
    const ar_system *s = j->system;
    AR_KERNELS_OF(sparse, &s->a)->copy_strided(&s->ctx->device, &task, s->matrix.rows);
}

/* A column of an array or, if that is absent, `otherwise` everywhere. */
static bool fill(const job *j, int64_t column, void *out, const anyrank_array *given,
                 double otherwise) {
    if (!ar_present(given)) {
        ar_combine(j->system, (ar_combination){out, .factors = {otherwise}}, (ar_dot_request){0});
        return true;
    }
    copy(j, (ar_strided_copy){column_of(given, column), out, j->column_count, 1});
    return ar_to_own_order(j->system, out, out);
}

static ar_monitor new_monitor(const ar_system *s) {
    return ar_monitor_begin(s->ctx,
                            (ar_monitor_settings){s->options.iterations, .measure = "residual",
                                                  .target = s->options.tolerance});
}

/* Begins the right side that is so many behind the present one. */
static bool begin_column(job *j, int behind, ar_solve_run *run) {
    const int64_t column = j->place.column + behind, first = behind ? 0 : j->place.first_iteration;
    ar_system *s = j->system;
    const anyrank_solve_options *o = &s->options;
    const bool in_place = ar_present(&j->rhs) && j->column_count == 1 && !ar_is_renumbered(s);
    void *b = in_place ? j->rhs.data : ar_new_vector(s);
    *run = (ar_solve_run){s,
                          s->ctx,
                          &j->monitor,
                          &j->place.attempt,
                          b,
                          .x = ar_new_vector(s),
                          .work = ar_new_vector(s),
                          .progress = &j->progress,
                          .start_goal = INFINITY,
                          .error = NAN};
    if (behind) {
        follower *f = &j->followers[behind - 1];
        *f = (follower){new_monitor(s), .progress.vectors = f->vectors};
        f->monitor.silent = true;
        run->monitor = &f->monitor, run->progress = &f->progress;
    }
    if (!ar_agree(&s->ctx->comm)) return false;
    if (!ar_present(&j->rhs)) {
        if (!fill(j, column, run->x, &j->solution, 1)) return false;
        ar_multiply(&s->a, (ar_row_pass){.x = run->x, .out = b});
    } else if (!in_place && !fill(j, column, b, &j->rhs, 0)) {
        return false;
    }
    if (!fill(j, column, run->x, &j->initial, 0)) return false;
    run->allowed = o->iterations >= 0  ? o->iterations
                   : o->max_iterations ? o->max_iterations
                                       : USUAL_LIMIT;
    run->monitor->limit = first + ar_min(run->allowed, INT64_MAX - first);
    return ar_find_reference(run) &&
           (!ar_present(&j->initial) || j->monitor.fixed || ar_aim_below_start(run));
}

static bool knows_solution(const job *j) {
    return !ar_present(&j->rhs) || ar_present(&j->solution);
}

static bool add_error(job *j, const ar_solve_run *run) {
    ar_vector_size size = {.scale = 1, .norm = INFINITY};
    if (!fill(j, j->place.column, run->work, &j->solution, 1)) return false;
    ar_combine(j->system, (ar_combination){run->work, {run->work, run->x}, .factors = {1, -1}},
               (ar_dot_request){0});
    if (isfinite(run->residual) && !ar_measure_vector(j->system, run->work, "the error", &size))
        return false;
    j->so_far.error_norm = hypot(j->so_far.error_norm, size.norm / size.scale);
    return true;
}

static bool end_column(job *j, ar_solve_run *run) {
    anyrank_stop *stop = &j->monitor.outcome.stop;
    if (run->monitor != &j->monitor) ar_monitor_append(&j->monitor, run->monitor);
    run->monitor = &j->monitor;
    if (!j->place.failure && !ar_explain_failure(run)) return false;
    if (!isfinite(run->residual)) *stop = ANYRANK_STOP_DIVERGED;
    if (!j->place.failure && !ar_has_succeeded(&j->monitor)) j->place.failure = *stop;
    if (!(run->residual <= j->so_far.residual)) j->so_far.residual = run->residual;
    j->so_far.condition = fmax(j->so_far.condition, ar_estimate_condition(run));
    if (isnan(run->error) || run->error > j->so_far.error) j->so_far.error = run->error;
    j->so_far.residual_norm =
        hypot(j->so_far.residual_norm, run->residual * run->reference / run->scale);
    if ((knows_solution(j) && !add_error(j, run)) || !ar_to_callers_order(j->system, run->x))
        return false;
    if (j->column_count > 1)
        copy(j, (ar_strided_copy){run->x, column_of(&j->x, j->place.column), 1, j->column_count});
    j->place.column++;
    j->place.first_iteration = j->monitor.outcome.iterations;
    j->place.attempt = AR_CHEAP_FACTORS;
    return true;
}

/* A checkpoint of 0.2.0 has no outer parts. It was iterating under the diagonal. */
static bool resume_place(job *j) {
    anyrank_context *ctx = j->system->ctx;
    const ar_bound_place *stage = &j->progress.place;
    if (ar_will_resume(ctx)) j->place.attempt = AR_LAST_ITERATION;
    for (int i = 0; i < j->monitor.outer_count - AR_BOUND_VECTORS; i++)
        if (!ar_resume_part(ctx, j->monitor.outer_parts[i], NULL)) return false;
    if ((uint64_t)j->place.column >= (uint64_t)j->column_count ||
        (uint64_t)j->place.attempt >= AR_ATTEMPTS || j->place.first_iteration < 0 ||
        (uint64_t)stage->stage > AR_CORRECTION || (uint64_t)stage->method > ANYRANK_SOLVE_MINRES ||
        stage->iterations < 0 || stage->history_rows < 0)
        return ar_refuse_damaged_checkpoint(ctx);
    return true;
}

/* The group may come back shorter. */
static bool solve_group(job *j, ar_run_group *group) {
    bool solved = true;
    for (int i = 0; solved && i < group->end - group->begin; i++)
        solved = begin_column(j, i, &group->begin[i]);
    solved = solved &&
             (j->only_preconditioning ? ar_only_precondition(group) : ar_choose_and_solve(group));
    for (ar_solve_run *run = group->begin; solved && run < group->end; run++)
        solved = end_column(j, run);
    for (int i = 0; i < AR_COUNT(j->followers); i++)
        ar_disown(&j->system->ctx->device, &j->followers[i].monitor);
    return solved;
}

/* The history must outlive each group's memory. Once a group has dropped runs, none is formed. */
static bool solve_columns(job *j, ar_solve_run *last) {
    ar_device *device = &j->system->ctx->device;
    for (bool grouping = true;;) {
        const ar_scope scope = ar_scope_begin(device);
        const int size =
            grouping ? ar_choose_group_size(j->system, j->column_count - j->place.column) : 1;
        ar_solve_run runs[AR_GROUP_SIZE];
        ar_run_group group = {runs, runs + size};
        if (!solve_group(j, &group)) return false;
        grouping &= group.end == runs + size;
        *last = group.end[-1];
        ar_keep(device, j->monitor.history.data, &j->monitor);
        if (j->place.column == j->column_count ||
            j->monitor.outcome.stop == ANYRANK_STOP_INTERRUPTED)
            return true;
        ar_scope_end(device, scope);
    }
}

static void report(const job *j, const ar_solve_run *run, anyrank_solve_result *result) {
    const ar_system *s = j->system;
    const double root = sqrt((double)s->order * (double)j->column_count / (1 + j->is_complex));
    const bool by_multigrid = run->preconditioner == ANYRANK_PRECONDITIONER_AMG;
    result->outcome = j->monitor.outcome;
    if (j->place.failure && result->outcome.stop != ANYRANK_STOP_INTERRUPTED)
        result->outcome.stop = (anyrank_stop)j->place.failure;
    result->method = run->method;
    result->preconditioner = run->preconditioner;
    result->reason = run->reason;
    result->residual = j->so_far.residual;
    result->rms_residual = j->so_far.residual_norm / root;
    result->rms_error = knows_solution(j) ? j->so_far.error_norm / root : NAN;
    result->condition = j->so_far.condition;
    result->levels = by_multigrid ? s->amg->grids : 0;
    result->operator_complexity = by_multigrid ? s->amg->complexity : 0;
    result->block_size = by_multigrid ? s->amg->block_size >> s->is_complex : 0;
    result->renumbered = ar_is_renumbered(s);
    result->history = j->monitor.history;
    result->x = j->column_count > 1 ? j->x : ar_vector_array(s, run->x);
    if (j->is_complex) result->x = ar_complex_columns(s, &result->x);
    result->error_estimate = j->so_far.error;
    if (result->outcome.stop == ANYRANK_STOP_CONVERGED) ar_warn_of_condition(s, result->condition);
}

void ar_solve_system(ar_system *s, const anyrank_solve_options *vectors,
                     anyrank_solve_result *result) {
    anyrank_context *ctx = s->ctx;
    job j = {s, .so_far.condition = NAN};
    if (!take_vectors(&j, vectors) || !name_problem(&j)) return;
    const double start = ar_clock_start(ctx);
    if (j.column_count > 1) {
        j.x = ar_vector_array(s, ar_zeroed(&ctx->device, AR_BACKEND, s->matrix.rows,
                                           j.column_count * ar_type_bytes(s->type)));
        j.x.axes = 2, j.x.shape[1] = j.column_count;
    }
    enum { LASTING_PARTS = 6 };
    ar_part outer[LASTING_PARTS + AR_BOUND_VECTORS] = {
        {"place", ar_values(ANYRANK_I64, &j.place, sizeof j.place / sizeof(int64_t))},
        {"so_far", ar_values(ANYRANK_F64, &j.so_far, sizeof j.so_far / sizeof(double))},
        {"columns", j.x},
        {"stage",
         ar_values(ANYRANK_I64, &j.progress.place, sizeof j.progress.place / sizeof(int64_t))},
        {"bound", ar_values(ANYRANK_F64, &s->bound, sizeof s->bound / sizeof(double))},
        ar_real_part("rounding", &j.progress.rounding)};
    j.progress.vectors = outer + LASTING_PARTS;
    j.monitor = new_monitor(s);
    j.monitor.outer_parts = outer, j.monitor.outer_count = AR_COUNT(outer);
    ar_solve_run run;
    const bool solved = ar_agree(&ctx->comm) && (s->prepared || ar_prepare_matrix(s)) &&
                        resume_place(&j) && solve_columns(&j, &run);
    ar_disown(&ctx->device, &j.monitor);
    if (!solved) return;
    j.monitor.outcome.seconds = ar_clock_stop(ctx, start);
    report(&j, &run, result);
}
