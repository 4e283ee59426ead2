/* solve as a job. */
#include "job/job.h"
#include "solve/options.h"
#include "solve/system.h"

#include <math.h>

static bool read_inputs(anyrank_job *job) {
    ar_solve_request *r = job->request;
    anyrank_solve_options *o = &r->options;
    o->iterations = job->settings.iterations, o->max_iterations = job->settings.max_iterations;
    job->read.keep_sparse = true;
    if (!job->plan && !ar_read_main(job, r->matrix)) return false;
    anyrank_read_options vector = {.precision = ar_precision(r->matrix->type), .vector = true};
    if (!ar_read_extra(job, o->rhs, vector, NULL) ||
        !ar_read_extra(job, o->precondition, vector, NULL))
        return false;
    vector.usual_dataset = "/x";
    return ar_read_extra(job, o->solution, vector, NULL) &&
           ar_read_extra(job, o->initial, vector, NULL);
}

static bool plan(anyrank_job *job) {
    const ar_solve_request *r = job->request;
    anyrank_solve_plan *made;
    const anyrank_status status =
        ar_create_solve_plan(job->ctx, r->matrix, &r->options, job->earlier_plan, &made);
    job->plan = made;
    return !status;
}

static bool solve(anyrank_job *job) {
    const ar_solve_request *r = job->request;
    const anyrank_solve_options *o = &r->options;
    void *result = job->report->answer;
    if (job->plan && o->precondition)
        return !anyrank_solve_plan_precondition(job->plan, o->precondition, result);
    return !(job->plan ? anyrank_solve_plan_solve(job->plan, o->rhs, o->initial, result)
                       : anyrank_solve(job->ctx, r->matrix, o, result));
}

static void describe(anyrank_job *job) {
    const anyrank_array *matrix = ((const ar_solve_request *)job->request)->matrix;
    anyrank_solve_result *result = job->report->answer;
    if (!result->levels) result->operator_complexity = NAN;
    ar_set_work(job->report, matrix, (double)matrix->shape[0] * (double)result->outcome.iterations,
                "rows");
}

const ar_verb AR_SOLVE_VERB = {
    .name = "solve",
    .purpose = "Solve a sparse or dense linear system, by factors or by iteration",
    .headings = 1 << AR_OF_FILES | 1 << AR_OF_RUNS | 1 << AR_OF_ITERATIONS,
    .options = &AR_SOLVE_OPTIONS,
    .results = &AR_SOLVE_RESULTS,
    .request_bytes = sizeof(ar_solve_request),
    .answer_bytes = sizeof(anyrank_solve_result),
    .read = read_inputs,
    .solve = solve,
    .describe = describe,
    .plan = plan,
};
