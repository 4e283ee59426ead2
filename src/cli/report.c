/* What every computing verb does around its solve, and the report that it makes. */
#include "job.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

enum { LONGEST_STORED_LIST = 64 };

static const int EXIT_CODES[] = {[ANYRANK_STOP_DONE] = 0,
                                 [ANYRANK_STOP_CONVERGED] = 0,
                                 [ANYRANK_STOP_ITERATIONS] = 0,
                                 [ANYRANK_STOP_MAX_ITERATIONS] = EXIT_NOT_MET,
                                 [ANYRANK_STOP_STAGNATED] = EXIT_NOT_MET,
                                 [ANYRANK_STOP_DIVERGED] = EXIT_NOT_MET,
                                 [ANYRANK_STOP_BREAKDOWN] = EXIT_NOT_MET,
                                 [ANYRANK_STOP_NOT_SPARSE] = EXIT_NOT_MET,
                                 [ANYRANK_STOP_INTERRUPTED] = EXIT_INTERRUPTED,
                                 [ANYRANK_STOP_ILL_CONDITIONED] = EXIT_NOT_MET};

static double slowest_since(const cli_job *job, double start) {
    double seconds = now() - start;
    combine(job, &seconds, 1, MPI_DOUBLE, MPI_MAX);
    return seconds;
}

/* The list stays in the order of the runs, so the middle is found by counting. */
static double median(const json_t *list) {
    const size_t count = json_array_size(list);
    double lower = INFINITY, upper = INFINITY;
    for (size_t i = 0; i < count; i++) {
        const double value = json_real_value(json_array_get(list, i));
        size_t at_most = 0;
        for (size_t j = 0; j < count; j++)
            at_most += json_real_value(json_array_get(list, j)) <= value;
        if (2 * at_most >= count) lower = fmin(lower, value);
        if (2 * at_most > count) upper = fmin(upper, value);
    }
    return (lower + upper) / 2;
}

static bool solve(cli_job *job, json_t *seconds) {
    json_t *repeats = json_array();
    bool solved = true;
    for (; solved && job->solves <= job->settings.repeat; job->solves++) {
        solved = job->verb->solve(job);
        if (job->solves > 0) json_array_append_new(repeats, json_real(job->outcome.seconds));
    }
    if (job->settings.repeat) job->outcome.seconds = median(repeats);
    json_object_set_new(seconds, "solve", json_real(job->outcome.seconds));
    if (job->settings.repeat) json_object_set(seconds, "repeats", repeats);
    json_decref(repeats);
    return solved;
}

static const char *precision_name(const cli_job *job) {
    return job->shape.type == ANYRANK_F32 || job->shape.type == ANYRANK_C64 ? "f32" : "f64";
}

static bool make_report(cli_job *job, json_t *seconds) {
    uint64_t digest = 0;
    for (int i = 0; i < job->digested; i++)
        if (!check(job, anyrank_digest(job->ctx, job->datasets[i].array, &digest))) return false;
    if (job->in_digest_only.type &&
        !check(job, anyrank_digest(job->ctx, &job->in_digest_only, &digest)))
        return false;
    char digits[17];
    snprintf(digits, sizeof digits, "%016" PRIx64, digest);

    anyrank_placement own = {.size = sizeof own};
    anyrank_get_placement(job->ctx, &own);
    const anyrank_layout *l = &job->layout;
    job->report = json_pack(
        "{si ss ss si ss ss ss ss sI ss si si si ss so sO sO sO}", "schema", 1, "version",
        anyrank_version(), "command", job->verb->name, "ranks", l->ranks, "backend",
        l->backend == ANYRANK_BACKEND_GPU ? "gpu" : "cpu", "precision", precision_name(job),
        "transport", l->transport, "stop", anyrank_stop_name(job->outcome.stop), "iterations",
        (json_int_t)job->outcome.iterations, "digest", digits, "nodes", l->nodes, "threads",
        own.threads, "gpus", l->gpus, "device", own.device, "shape", json_shape(&job->shape),
        "seconds", seconds, "result", job->result, "warnings", job->warnings);
    if (job->arguments.operand_count)
        json_object_set_new(job->report, "input", json_text(job->arguments.operands[0]));
    if (job->input.file_count)
        json_object_set_new(job->report, "files", json_integer(job->input.file_count));
    json_object_set_new(job->report, "io", json_string(io_name(job)));
    if (job->decomposition) {
        json_t *parts = json_array();
        for (int axis = 0; axis < job->shape.axes; axis++)
            json_array_append_new(parts, json_integer(job->decomposition[axis]));
        json_object_set_new(job->report, "decomposition", parts);
    }
    if (job->settings.checkpoint)
        json_object_set_new(job->report, "resumed_from", json_integer(job->outcome.resumed_from));
    return true;
}

static void drop_long_lists(json_t *object) {
    const char *key;
    void *next;
    json_t *value;
    json_object_foreach_safe(object, next, key, value) {
        if (json_array_size(value) > LONGEST_STORED_LIST) json_object_del(object, key);
    }
}

static bool store(cli_job *job) {
    json_t *whole = job->report;
    job->report = json_deep_copy(whole);
    drop_long_lists(json_object_get(job->report, "result"));
    drop_long_lists(json_object_get(job->report, "seconds"));
    const bool written = write_outputs(job, 0);
    json_decref(job->report);
    job->report = whole;
    return written;
}

static bool compute_with(cli_job *job, json_t *seconds) {
    double start = now();
    if (!job->verb->read(job)) return false;
    json_object_set_new(seconds, "read", json_real(slowest_since(job, start)));
    if (!solve(job, seconds)) return false;
    job->solves = 0;
    const anyrank_stop stop = job->outcome.stop;
    if (stop == ANYRANK_STOP_MAX_ITERATIONS)
        show_notice(job, ANYRANK_WARNING,
                    "the tolerance was not met within the iteration limit; raise --max-iter");
    job->verb->describe(job);
    if (!make_report(job, seconds)) return false;
    start = now();
    if (stop == ANYRANK_STOP_INTERRUPTED) job->settings.output = NULL;
    output_files others = {0};
    if (job->verb->name_files) job->verb->name_files(job, &others);
    const bool writing = stop != ANYRANK_STOP_INTERRUPTED && (job->settings.output || others.count);
    if (writing && !store(job)) return false;
    json_object_set_new(seconds, "write", json_real(writing ? slowest_since(job, start) : 0));
    if (stop != ANYRANK_STOP_INTERRUPTED && !check(job, anyrank_remove_checkpoint(job->ctx)))
        return false;
    json_object_set_new(seconds, "total", json_real(slowest_since(job, job->started)));
    if (job->settings.profile) json_object_set_new(job->report, "profile", list_phases(job));

    job->status = EXIT_CODES[stop];
    stop_progress(job);
    return true;
}

bool compute(cli_job *job) {
    job->dataset_count = job->solves = 0, job->result = NULL;
    json_t *seconds = json_object();
    const bool computed = compute_with(job, seconds);
    json_decref(seconds);
    json_decref(job->result);
    return computed;
}
