/* anyrank solve */
#include "job.h"

#include <math.h>
#include <stdio.h>

static const char *const METHODS[] = {
    [ANYRANK_SOLVE_AUTO] = "auto",     [ANYRANK_SOLVE_JACOBI] = "jacobi",
    [ANYRANK_SOLVE_CG] = "cg",         [ANYRANK_SOLVE_BICGSTAB] = "bicgstab",
    [ANYRANK_SOLVE_DIRECT] = "direct", [ANYRANK_SOLVE_GMRES] = "gmres",
    [ANYRANK_SOLVE_MINRES] = "minres"};
static const char *const PRECONDITIONERS[] = {[ANYRANK_PRECONDITIONER_AUTO] = "auto",
                                              [ANYRANK_PRECONDITIONER_AMG] = "amg",
                                              [ANYRANK_PRECONDITIONER_JACOBI] = "jacobi",
                                              [ANYRANK_PRECONDITIONER_NONE] = "none"};

typedef struct {
    anyrank_solve_options options;
    const char *rhs_source, *solution_source, *initial_source;
    anyrank_array matrix, rhs, solution, initial;
    anyrank_solve_result result;
    anyrank_solve_plan *plan;
} state;

#define AT(field) offsetof(state, field)

static const option_spec OPTIONS[] = {
    {"rhs", parse_source, AT(rhs_source), "FILE", "the right-hand side b, or one in each column",
     0},
    {"solution", parse_source, AT(solution_source), "FILE",
     "compute b from this x, and report the error (default: all ones)", 0},
    {"initial", parse_source, AT(initial_source), "FILE", "start from this guess", 0},
    {"method", parse_choice, AT(options.method), "auto|jacobi|cg|bicgstab|direct|gmres|minres",
     "auto: factor if that is cheap, else iterate under multigrid", 0},
    {"precond", parse_choice, AT(options.preconditioner), "auto|amg|jacobi|none",
     "the preconditioner: algebraic multigrid, or the diagonal", 0},
    {"block-size", parse_positive, AT(options.block_size), "B",
     "unknowns a node, which multigrid coarsens apart", 0},
    {"restart", parse_positive, AT(options.restart), "M", "GMRES's most directions (default 30)",
     0},
    {"rtol", parse_size, AT(options.tolerance), "T",
     "residual over b (1e-8; f32 1e-4); x is within 1000 T (f32 100 T)", 0},
    {"singular", parse_flag, AT(options.singular), NULL,
     "any solution will do, so stop on the residual alone", 0},
    {"omega", parse_size, AT(options.omega), "W", "Jacobi's damping (default 1)", 0},
    {"check-every", parse_positive, AT(options.check_every), "N",
     "Jacobi: sweeps between stop tests (240); others: iterations queued at once", 0},
    {"block", parse_positive, AT(options.block), "N",
     "most Jacobi sweeps in one GPU kernel; same bits for any", 0},
    {0}};

static bool read_inputs(cli_job *job) {
    state *s = job->state;
    job->settings.read.keep_sparse = true;
    if (!s->plan && !read_main(job, NULL, &s->matrix)) return false;
    s->options.rhs = &s->rhs;
    s->options.solution = &s->solution;
    s->options.initial = &s->initial;
    s->options.iterations = job->settings.iterations;
    s->options.max_iterations = job->settings.max_iterations;
    anyrank_read_options vector = {
        .precision = s->matrix.type == ANYRANK_F32 ? ANYRANK_F32 : ANYRANK_F64, .vector = true};
    if (!read_extra(job, s->rhs_source, vector, &s->rhs)) return false;
    vector.usual_dataset = "/x";
    return read_extra(job, s->solution_source, vector, &s->solution) &&
           read_extra(job, s->initial_source, vector, &s->initial);
}

static bool plan(cli_job *job) {
    state *s = job->state;
    return check(job, anyrank_solve_plan_create(job->ctx, &s->matrix, &s->options, &s->plan));
}

static bool solve(cli_job *job) {
    state *s = job->state;
    anyrank_solve_free(job->ctx, &s->result);
    const anyrank_status status =
        s->plan ? anyrank_solve_plan_solve(s->plan, &s->rhs, &s->initial, &s->result)
                : anyrank_solve(job->ctx, &s->matrix, &s->options, &s->result);
    job->outcome = s->result.outcome;
    return check(job, status);
}

static void describe(cli_job *job) {
    const state *s = job->state;
    const anyrank_solve_result *r = &s->result;
    add_dataset(job, "x", &r->x);
    job->digested = job->dataset_count;
    add_dataset(job, "history", &r->history);
    job->result =
        json_pack("{so so ss ss ss}", "residual", json_number(r->residual), "rms_residual",
                  json_number(r->rms_residual), "method", METHODS[r->method], "preconditioner",
                  PRECONDITIONERS[r->preconditioner], "reason", r->reason);
    if (!isnan(r->error_estimate))
        json_object_set_new(job->result, "error_estimate", json_number(r->error_estimate));
    if (!isnan(r->condition))
        json_object_set_new(job->result, "condition", json_number(r->condition));
    if (r->levels) {
        json_object_set_new(job->result, "levels", json_integer(r->levels));
        json_object_set_new(job->result, "operator_complexity",
                            json_number(r->operator_complexity));
    }
    if (!isnan(r->rms_error))
        json_object_set_new(job->result, "rms_error", json_number(r->rms_error));
    job->shape = s->matrix;
    job->work = (double)s->matrix.shape[0] * (double)r->outcome.iterations;
    job->work_unit = "rows";
}

static void summarise(const cli_job *job) {
    const anyrank_solve_result *r = &((const state *)job->state)->result;
    printf("  %-11s%s", "method", METHODS[r->method]);
    if (r->preconditioner != ANYRANK_PRECONDITIONER_NONE)
        printf(" under %s", PRECONDITIONERS[r->preconditioner]);
    printf(", since %s\n", r->reason);
    if (r->levels)
        printf("  %-11s%d, with %.2f times the matrix's entries\n", "levels", (int)r->levels,
               r->operator_complexity);
    printf("  %-11s%.3g relative, %.3g rms\n", "residual", r->residual, r->rms_residual);
    if (!isnan(r->error_estimate))
        printf("  %-11sat most %.1e of the largest entry\n", "bound", r->error_estimate);
    if (!isnan(r->condition)) printf("  %-11sabout %.1e\n", "condition", r->condition);
    if (!isnan(r->rms_error)) printf("  %-11s%.3g rms\n", "error", r->rms_error);
}

static const field_name FIELD_NAMES[] = {{"rhs", "--rhs"},
                                         {"solution", "--solution"},
                                         {"preconditioner", "--precond"},
                                         {"block_size", "--block-size"},
                                         {"restart", "--restart"},
                                         {"singular", "--singular"},
                                         {0}};

const cli_verb solve_verb = {
    .name = "solve",
    .operand = "MATRIX",
    .purpose = "Solve a sparse or dense linear system, by factors or by iteration",
    .examples = "  mpirun -n 4 anyrank solve A.mtx --rhs b.npy -o x.h5\n"
                "  anyrank solve gen:laplace,grid=64x64x64 --precond amg --rtol 1e-10\n",
    .takes = TAKES_FILES | TAKES_SOLVING | TAKES_ITERATIONS,
    .options = OPTIONS,
    .names = FIELD_NAMES,
    .defaults = &(const state){.options = ANYRANK_SOLVE_OPTIONS, .result = ANYRANK_SOLVE_RESULT},
    .state_size = sizeof(state),
    .read = read_inputs,
    .solve = solve,
    .describe = describe,
    .summarise = summarise,
    .plan = plan,
};
