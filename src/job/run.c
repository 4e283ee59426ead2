/* A job's run: read, solve, digest, write and report. */
#include "job/job.h"

#include "mpi/collective.h"
#include "runtime/call.h"
#include "runtime/digest.h"

#include <inttypes.h>
#include <math.h>
#include <omp.h>
#include <stdlib.h>
#include <string.h>

static anyrank_status take_error(anyrank_job *job, anyrank_status status, const char *message) {
    if (status) *stpncpy(job->error.message, message, sizeof job->error.message - 1) = '\0';
    return status;
}

static void prepare_report(anyrank_job *job) {
    if (job->verb && !job->report) job->report = ar_new_report(job->verb);
}

anyrank_status anyrank_job_open(anyrank_job *job, int64_t comm, anyrank_context **context) {
    if (!job) return ANYRANK_ERROR_INPUT;
    const anyrank_options *m = &job->machine;
    anyrank_options options = {sizeof options,
                               m->backend,
                               m->gpu_aware,
                               m->gpu,
                               m->threads,
                               .transport = m->transport,
                               .user = job->client.user,
                               .on_notice = job->client.on_notice};
    /* The other ranks must still be met, and this one's options may be unsound. */
    int first = job->error.status ? ar_rank_in(comm) : INT_MAX;
    ar_reduce_in(comm, &first, 1, AR_INTS, AR_LEAST);
    if (first != INT_MAX) {
        ar_broadcast_in(comm, &job->error, sizeof job->error, first);
        if (context) *context = NULL;
        return job->error.status;
    }
    if (m->gpu_aware == ANYRANK_ON) ar_start_mpi(true);
    prepare_report(job);
    ar_observe(job, &options);
    const anyrank_status status = ar_create_context(comm, &options, context);
    if (context && *context) ar_use_options(*context, &job->callers);
    return take_error(job, status, anyrank_message(context ? *context : NULL));
}

/* Lends the job's options to the context. */
static ar_scope begin(anyrank_job *job, anyrank_context *ctx, const void *recipient) {
    const anyrank_options *m = &job->machine;
    anyrank_options options = ctx->options;
    ar_observe(job, &options);
    options.strict |= m->strict, options.profile |= m->profile;
    if (m->io) options.io = m->io;
    if (*job->settings.io_hints) options.io_hints = job->settings.io_hints;
    if (job->client.cancel) options.cancel = job->client.cancel;
    if (m->io == ANYRANK_IO_MPIIO || *job->settings.io_hints) ar_start_mpi(true);
    if (m->profile) ar_restart_profile(&ctx->device);
    ar_use_options(ctx, &options);
    ctx->layout.io = "none";
    ctx->device.pool.recipient = recipient, ctx->device.pool.kept_bytes = job->client.kept_bytes;
    prepare_report(job);

    const ar_scope scope = ar_enter(ctx, AR_NO_PHASE);
    if (job->error.status) ctx->device.error = job->error, ctx->device.error.agreed = false;
    if (!job->verb) ar_refuse(&ctx->device, "a job without a verb cannot run");
    if (!job->report) ar_fail(&ctx->device, "out of host memory");
    if (job->plan ? ctx != job->ctx : job->has_run)
        ar_refuse(&ctx->device, "a job runs once, or as a plan on one context");
    if (job->ctx == ctx) ar_free_owned(&ctx->device, job);
    job->has_run = true;
    if (m->profile) ar_open_trace(&ctx->comm);
    return scope;
}

static anyrank_status end(anyrank_job *job, anyrank_context *ctx, ar_scope scope) {
    ar_close_trace(&ctx->comm);
    const anyrank_status status = ar_leave(ctx, scope);
    ar_use_options(ctx, &job->callers);
    ctx->device.pool.recipient = NULL;
    ctx->device.pool.allocate = NULL;
    if (status || job->client.allocate) {
        ar_free_owned(&ctx->device, job);
        if (!job->plan) ar_free_owned(&ctx->device, &job->plan), job->ctx = NULL;
    }
    if (!job->plan && job->client.kept_bytes) ar_trim_context(ctx, job->client.kept_bytes);
    job->error.status = ANYRANK_OK;
    return take_error(job, status, anyrank_message(ctx));
}

static bool check_settings(anyrank_job *job, anyrank_context *ctx) {
    const ar_job_settings *s = &job->settings;
    ar_device *device = &ctx->device;
    if (ar_failed(device)) return ar_agree(&ctx->comm);
    job->ctx = ctx;
    for (const ar_field *field = job->verb->options->fields; ar_is_row(field); field++)
        if (field->is_main && !*(const void **)ar_member(field, job->request))
            ar_refuse(device, "%s needs its %s", job->verb->name, field->option);
    if (s->iterations >= 0 && s->max_iterations)
        ar_refuse(device, "give `iterations` or `max_iter`, not both");
    if (s->checkpoint_seconds >= 0 && !s->checkpoint)
        ar_refuse(device, "`checkpoint_every` needs `checkpoint`");
    if (s->checkpoint && s->repeat)
        ar_refuse(device, "`repeat` times whole solves, so it takes no `checkpoint`");
    ar_compare_settings(job);
    return ar_agree(&ctx->comm) && ar_join_shares(job);
}

static bool use_checkpoint(anyrank_job *job) {
    const ar_job_settings *s = &job->settings;
    anyrank_checkpoint_options options = ANYRANK_CHECKPOINT_OPTIONS;
    options.path = s->checkpoint, options.interrupt = job->client.interrupt;
    if (s->checkpoint_seconds >= 0) options.seconds = s->checkpoint_seconds;
    return !s->checkpoint || !anyrank_use_checkpoint(job->ctx, &options);
}

static int compare_doubles(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* Every result has its outcome after its size. */
static bool solve(anyrank_job *job) {
    const bool solved = job->verb->solve(job);
    job->report->open.outcome =
        *(const anyrank_outcome *)ar_offset(job->report->answer, sizeof(size_t));
    return solved;
}

/* The times of the repeats stay in their order, and a sorted copy follows them. */
static bool solve_repeatedly(anyrank_job *job) {
    ar_report *r = job->report;
    const int64_t count = r->seconds.repeat_count = job->settings.repeat;
    double *times = r->seconds.repeats = calloc(count, 2 * sizeof *times);
    if (!times) ar_fail(&job->ctx->device, "out of host memory");
    bool solved = ar_agree(&job->ctx->comm) && times && solve(job);
    for (int64_t i = 0; solved && i < count; i++) {
        job->solves++;
        ar_free_result(job->ctx, job->verb->results, r->answer);
        solved = solve(job);
        times[i] = times[count + i] = r->open.outcome.seconds;
    }
    job->solves = 0;
    if (!solved) return false;
    double *sorted = times + count;
    qsort(sorted, count, sizeof *sorted, compare_doubles);
    r->open.outcome.seconds = (sorted[(count - 1) / 2] + sorted[count / 2]) / 2;
    return true;
}

/* The verb may have begun it. */
static bool digest(anyrank_job *job) {
    ar_report *r = job->report;
    ar_begin_phase(&job->ctx->device, AR_PHASE_REPORT);
    for (const ar_result_field *field = job->verb->results->fields; field->name; field++) {
        const anyrank_array *array = ar_offset(r->answer, field->offset);
        if (field->digested && ar_present(array) && !ar_digest(job->ctx, array, &r->open.digest))
            return false;
    }
    for (int i = 0; i < 16; i++)
        r->digest[i] = "0123456789abcdef"[r->open.digest >> (60 - 4 * i) & 15];
    ar_begin_phase(&job->ctx->device, AR_NO_PHASE);
    return true;
}

static void describe(anyrank_job *job) {
    ar_report *r = job->report;
    if (r->open.outcome.stop == ANYRANK_STOP_MAX_ITERATIONS)
        ar_notify(job->ctx, ANYRANK_WARNING,
                  "the tolerance was not met within the iteration limit; raise `max_iter`");
    job->verb->describe(job);
    r->layout = job->ctx->layout, r->placement = job->ctx->placement;
    r->file_count = job->input.file_count;
    r->has_checkpoint = job->settings.checkpoint;
    for (const ar_input *input = job->inputs; input < job->inputs + job->input_count; input++)
        if (input->field->is_main && input->source_count) r->input = strdup(input->sources[0]);
}

static bool list_phases(anyrank_job *job) {
    ar_report *r = job->report;
    const ar_device *device = &job->ctx->device;
    r->busiest = (ar_traffic){.peak_bytes = device->pool.peak_bytes};
    for (const ar_counters *c = device->profile.phases; c < device->profile.phases + AR_PHASES; c++)
        r->busiest.messages += c->messages, r->busiest.bytes_sent += c->bytes_sent,
            r->busiest.collectives += c->collectives;
    if (!(r->phases = calloc(AR_PHASES, sizeof *r->phases)))
        ar_fail(&job->ctx->device, "out of host memory");
    if (!ar_max_words(&job->ctx->comm, (int64_t *)&r->busiest,
                      sizeof r->busiest / sizeof(int64_t)) ||
        !r->phases)
        return false;
    anyrank_phase phase = {.size = sizeof phase};
    while (anyrank_get_phase(job->ctx, r->phase_count, &phase))
        r->phases[r->phase_count++] = phase;
    return true;
}

/* Each part ends in an agreement, so any rank's clock gives the slowest one's time. */
static bool compute(anyrank_job *job) {
    ar_report *r = job->report;
    ar_pool *pool = &job->ctx->device.pool;
    double start = omp_get_wtime();
    if (!job->verb->read(job)) return false;
    r->seconds.read = omp_get_wtime() - start;
    if (!job->settings.repeat) pool->allocate = job->client.allocate, pool->user = job->client.user;
    if (!(job->settings.repeat ? solve_repeatedly(job) : solve(job))) return false;
    describe(job);
    if (!ar_agree(&job->ctx->comm) || (ar_computes(job->verb) && !digest(job))) return false;

    const bool finished = r->open.outcome.stop != ANYRANK_STOP_INTERRUPTED;
    const bool writing = finished && ar_has_outputs(job);
    start = omp_get_wtime();
    if (writing && !ar_write_job_outputs(job)) return false;
    r->seconds.write = writing ? omp_get_wtime() - start : 0;
    if (finished && job->settings.checkpoint && anyrank_remove_checkpoint(job->ctx)) return false;
    r->seconds.total = omp_get_wtime() - job->started;
    if (job->machine.profile && !list_phases(job)) return false;
    pool->allocate = job->client.allocate, pool->user = job->client.user;
    ar_adopt_arrays(r, &job->ctx->device);
    return true;
}

static anyrank_status status_after(anyrank_stop stop) {
    if (stop == ANYRANK_STOP_INTERRUPTED) return ANYRANK_ERROR_CANCELLED;
    return stop == ANYRANK_STOP_DONE || stop == ANYRANK_STOP_CONVERGED ||
                   stop == ANYRANK_STOP_ITERATIONS
               ? ANYRANK_OK
               : ANYRANK_NOT_MET;
}

anyrank_status anyrank_job_run(anyrank_job *job, anyrank_context *ctx, anyrank_report **report) {
    if (report) *report = NULL;
    if (!job || !ctx) return ANYRANK_ERROR_INPUT;
    if (job->plan) job->started = omp_get_wtime();
    const ar_scope scope = begin(job, ctx, job);
    if (check_settings(job, ctx) && use_checkpoint(job) && ar_check_job_outputs(job)) compute(job);
    if (job->settings.checkpoint) anyrank_use_checkpoint(ctx, NULL);
    anyrank_status status = end(job, ctx, scope);
    anyrank_report *made = (anyrank_report *)job->report;
    job->report = NULL;
    if (!status && report) *report = made;
    const bool kept = !status && report;
    if (!status) status = status_after(made->outcome.stop);
    if (!kept) anyrank_report_free(made);
    return status;
}

anyrank_status anyrank_job_plan(anyrank_job *job, anyrank_context *ctx) {
    return anyrank_job_plan_after(job, ctx, NULL);
}

anyrank_status anyrank_job_plan_after(anyrank_job *job, anyrank_context *ctx,
                                      anyrank_job *earlier) {
    if (!job || !ctx) return ANYRANK_ERROR_INPUT;
    const ar_scope scope = begin(job, ctx, &job->plan);
    if (earlier && (!earlier->plan || earlier->verb != job->verb || earlier->ctx != ctx))
        ar_refuse(&ctx->device, "a plan can follow only one of its own verb and context");
    job->earlier_plan = earlier ? earlier->plan : NULL;
    if (job->plan || (job->verb && !job->verb->plan))
        ar_refuse(&ctx->device, "only poisson and solve make a plan, and only once");
    if (check_settings(job, ctx) && job->verb->read(job)) job->verb->plan(job);
    return end(job, ctx, scope);
}
