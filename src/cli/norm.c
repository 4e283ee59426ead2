/* anyrank norm */
#include "job.h"

#include <stdio.h>

static const char *const NAMES[] = {"inf", "one", "fro", "max"};

typedef struct {
    const char *minus_source;
    anyrank_array matrix, minus, listed;
    anyrank_norm_result result;
    double norms[8]; /* as NAMES, then the relative ones */
} state;

static const option_spec OPTIONS[] = {{"minus", parse_source, offsetof(state, minus_source), "FILE",
                                       "measure MATRIX less this, also relative to this", 0},
                                      {0}};

static bool read_inputs(cli_job *job) {
    state *s = job->state;
    job->settings.read.keep_sparse = true;
    return read_main(job, NULL, &s->matrix) &&
           (!s->minus_source || read_like_main(job, s->minus_source, &s->minus));
}

static bool solve(cli_job *job) {
    state *s = job->state;
    const anyrank_norm_options options = {sizeof options, &s->minus};
    const anyrank_status status = anyrank_norm(job->ctx, &s->matrix, &options, &s->result);
    job->outcome = s->result.outcome;
    return check(job, status);
}

static json_t *list_norms(const anyrank_norms *norms, double *list) {
    const double values[] = {norms->inf, norms->one, norms->fro, norms->max};
    json_t *object = json_object();
    for (int i = 0; i < COUNT(NAMES); i++)
        json_object_set_new(object, NAMES[i], json_number(list[i] = values[i]));
    return object;
}

static void describe(cli_job *job) {
    state *s = job->state;
    job->result = list_norms(&s->result.norms, s->norms);
    if (s->minus_source)
        json_object_set_new(job->result, "relative", list_norms(&s->result.relative, s->norms + 4));
    s->listed = (anyrank_array){.type = ANYRANK_F64,
                                .axes = 1,
                                .replicated = true,
                                .shape = {4},
                                .rows = 4,
                                .data = s->norms};
    add_dataset(job, "norms", &s->listed);
    job->digested = 1;
    job->shape = s->matrix;
    job->work = (double)(anyrank_bytes(job->ctx, &s->matrix) + anyrank_bytes(job->ctx, &s->minus));
    job->work_unit = "B";
}

static void summarise(const cli_job *job) {
    const state *s = job->state;
    for (int i = 0; i < COUNT(NAMES); i++) {
        printf("  %-11s%.16g", NAMES[i], s->norms[i]);
        if (s->minus_source) printf(" (relative %.6g)", s->norms[4 + i]);
        putchar('\n');
    }
}

static const field_name FIELD_NAMES[] = {{"minus", "--minus"}, {0}};

const cli_verb norm_verb = {
    .name = "norm",
    .operand = "MATRIX",
    .purpose = "Give the infinity, one, Frobenius and largest-entry norms of a matrix",
    .examples = "  mpirun -n 4 anyrank norm run1.h5:/u --minus run2.h5:/u\n"
                "  anyrank norm matrix.mtx --json\n",
    .takes = TAKES_FILES | TAKES_SOLVING,
    .options = OPTIONS,
    .names = FIELD_NAMES,
    .defaults = &(const state){.result = ANYRANK_NORM_RESULT},
    .state_size = sizeof(state),
    .read = read_inputs,
    .solve = solve,
    .describe = describe,
    .summarise = summarise,
};
