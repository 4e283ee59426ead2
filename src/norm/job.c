/* norm as a job. */
#include "job/job.h"
#include "norm/options.h"

#include <string.h>

static bool read_inputs(anyrank_job *job) {
    const ar_norm_request *r = job->request;
    ar_input *minus = ar_input_of(r->options.minus);
    job->read.keep_sparse = true;
    job->read.usual_dataset = ANYRANK_MAIN_DATASET;
    return ar_check_strides(job, r->matrix, r->options.strides) && ar_read_main(job, r->matrix) &&
           (!minus || ar_read_input(job, minus, &job->read, &minus->array, NULL));
}

static bool solve(anyrank_job *job) {
    const ar_norm_request *r = job->request;
    return !anyrank_norm(job->ctx, r->matrix, &r->options, job->report->answer);
}

static ar_numbers listed(const anyrank_norms *n, double two, int count) {
    return (ar_numbers){{n->inf, n->one, n->fro, n->max, two}, (1U << count) - 1};
}

static void describe(anyrank_job *job) {
    const ar_norm_request *r = job->request;
    ar_norm_answer *a = job->report->answer;
    const int count = r->options.spectral ? 5 : 4;
    a->norms = ar_host_array(&job->ctx->device, ANYRANK_F64, count, 0);
    if (a->norms.data)
        memcpy(a->norms.data, listed(&a->result.norms, a->result.two, count).values,
               count * sizeof(double));
    if (r->options.minus) a->relative = listed(&a->result.relative, a->result.relative_two, count);
    const int64_t bytes =
        anyrank_bytes(job->ctx, r->matrix) + anyrank_bytes(job->ctx, r->options.minus);
    ar_set_work(job->report, r->matrix, (double)bytes, "B");
}

const ar_verb AR_NORM_VERB = {
    .name = "norm",
    .purpose = "Give the infinity, one, Frobenius, largest-entry and spectral norms of a matrix",
    .headings = 1 << AR_OF_FILES | 1 << AR_OF_RUNS,
    .options = &AR_NORM_OPTIONS,
    .results = &AR_NORM_RESULTS,
    .request_bytes = sizeof(ar_norm_request),
    .answer_bytes = sizeof(ar_norm_answer),
    .read = read_inputs,
    .solve = solve,
    .describe = describe,
};
