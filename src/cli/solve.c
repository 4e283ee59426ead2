/* anyrank solve */
#include "job.h"

#include <math.h>
#include <stdio.h>

static const char *const METHODS[] = {[ANYRANK_SOLVE_AUTO] = "auto",
                                      [ANYRANK_SOLVE_JACOBI] = "jacobi",
                                      [ANYRANK_SOLVE_CG] = "cg",
                                      [ANYRANK_SOLVE_BICGSTAB] = "bicgstab"};

typedef struct {
    anyrank_solve_options options;
    const char *rhs_source, *solution_source, *initial_source;
    anyrank_array matrix, rhs, solution, initial;
    anyrank_solve_result result;
} state;

#define AT(field) offsetof(state, field)

static const option_spec OPTIONS[] = {
    {"rhs", parse_source, AT(rhs_source), "FILE", "the right-hand side b", 0},
    {"solution", parse_source, AT(solution_source), "FILE",
     "compute b from this x, and report the error (default: all ones)", 0},
    {"initial", parse_source, AT(initial_source), "FILE", "start from this guess", 0},
    {"method", parse_choice, AT(options.method), "auto|jacobi|cg|bicgstab",
     "auto: CG if symmetric with a positive diagonal, else BiCGSTAB", 0},
    {"rtol", parse_size, AT(options.tolerance), "T",
     "residual over b, in the 2-norm (default 1e-8; f32 1e-4)", 0},
    {"omega", parse_size, AT(options.omega), "W", "Jacobi's damping (default 1)", 0},
    {"check-every", parse_positive, AT(options.check_every), "N",
     "Jacobi: sweeps between stop tests (240); others: iterations queued at once", 0},
    {"block", parse_positive, AT(options.block), "N",
     "most Jacobi sweeps in one GPU kernel; same bits for any", 0},
    {0}};

static bool read_inputs(cli_job *job) {
    state *s = job->state;
    job->settings.read.keep_sparse = true;
    if (!read_main(job, NULL, &s->matrix)) return false;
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

static bool solve(cli_job *job) {
    state *s = job->state;
    anyrank_solve_free(job->ctx, &s->result);
    const anyrank_status status = anyrank_solve(job->ctx, &s->matrix, &s->options, &s->result);
    job->outcome = s->result.outcome;
    return check(job, status);
}

static void describe(cli_job *job) {
    const state *s = job->state;
    const anyrank_solve_result *r = &s->result;
    add_dataset(job, "x", &r->x);
    job->digested = job->dataset_count;
    add_dataset(job, "history", &r->history);
    job->result = json_pack("{so so ss}", "residual", json_number(r->residual), "rms_residual",
                            json_number(r->rms_residual), "method", METHODS[r->method]);
    if (!isnan(r->rms_error))
        json_object_set_new(job->result, "rms_error", json_number(r->rms_error));
    job->shape = s->matrix;
    job->work = (double)s->matrix.shape[0] * (double)r->outcome.iterations;
    job->work_unit = "rows";
}

static void summarise(const cli_job *job) {
    const anyrank_solve_result *r = &((const state *)job->state)->result;
    printf("  %-11s%s\n  %-11s%.3g relative, %.3g rms\n", "method", METHODS[r->method], "residual",
           r->residual, r->rms_residual);
    if (!isnan(r->rms_error)) printf("  %-11s%.3g rms\n", "error", r->rms_error);
}

static const field_name FIELD_NAMES[] = {{"rhs", "--rhs"}, {"solution", "--solution"}, {0}};

const cli_verb solve_verb = {
    .name = "solve",
    .operand = "MATRIX",
    .purpose = "Solve a sparse or dense linear system by Jacobi, CG or BiCGSTAB",
    .examples = "  mpirun -n 4 anyrank solve A.mtx --rhs b.npy -o x.h5\n"
                "  anyrank solve gen:laplace,grid=64x64x64 --method cg --rtol 1e-10\n",
    .takes = TAKES_FILES | TAKES_SOLVING | TAKES_ITERATIONS,
    .options = OPTIONS,
    .names = FIELD_NAMES,
    .defaults = &(const state){.options = ANYRANK_SOLVE_OPTIONS, .result = ANYRANK_SOLVE_RESULT},
    .state_size = sizeof(state),
    .read = read_inputs,
    .solve = solve,
    .describe = describe,
    .summarise = summarise,
};
