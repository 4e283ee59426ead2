/* What every computing verb does around its solve, and how it tells people and programs. */
#include "job.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LONGEST_STORED_LIST = 64 };

json_t *json_number(double value) {
    return isfinite(value) ? json_real(value)
                           : json_string(isnan(value) ? "nan"
                                         : value > 0  ? "inf"
                                                      : "-inf");
}

json_t *json_shape(const anyrank_array *array) {
    json_t *shape = json_array();
    for (int axis = 0; axis < array->axes; axis++)
        json_array_append_new(shape, json_integer(array->shape[axis]));
    return shape;
}

void print_json(const json_t *value) {
    json_dumpf(value, stdout, 0);
    putchar('\n');
}

short_text with_prefix(double value) {
    int step = 0;
    for (; value >= 999.5 && step < 6; step++)
        value /= 1000;
    short_text out;
    snprintf(out.text, sizeof out.text, "%.3g %.*s", value, step > 0, &" kMGTPE"[step]);
    return out;
}

short_text duration_text(double seconds) {
    short_text out;
    if (seconds < 0.9995)
        snprintf(out.text, sizeof out.text, "%.3g ms", 1000 * seconds);
    else
        snprintf(out.text, sizeof out.text, "%.*f s", seconds < 10 ? 2 : seconds < 100, seconds);
    return out;
}

short_text shape_text(const anyrank_array *array) {
    short_text out = {""};
    for (int axis = 0; axis < array->axes; axis++)
        snprintf(out.text + strlen(out.text), sizeof out.text - strlen(out.text), "%s%" PRId64,
                 axis ? " x " : "", array->shape[axis]);
    return out;
}

static double slowest_since(double start) {
    double seconds = MPI_Wtime() - start;
    MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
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
    clear_progress(job);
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
        "{si ss ss si ss ss ss ss sI ss si si si ss so sO sO}", "schema", 1, "version",
        anyrank_version(), "command", job->verb->name, "ranks", l->ranks, "backend",
        l->backend == ANYRANK_BACKEND_GPU ? "gpu" : "cpu", "precision", precision_name(job),
        "transport", l->transport, "stop", anyrank_stop_name(job->outcome.stop), "iterations",
        (json_int_t)job->outcome.iterations, "digest", digits, "nodes", l->nodes, "threads",
        own.threads, "gpus", l->gpus, "device", own.device, "shape", json_shape(&job->shape),
        "seconds", seconds, "result", job->result);
    if (job->outcome.resumed_from)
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
    const bool written = write_output(job, 0);
    json_decref(job->report);
    job->report = whole;
    return written;
}

static bool compute_with(cli_job *job, json_t *seconds) {
    double start = MPI_Wtime();
    if (!job->verb->read(job)) return false;
    json_object_set_new(seconds, "read", json_real(slowest_since(start)));
    if (!solve(job, seconds)) return false;
    job->verb->describe(job);
    if (!make_report(job, seconds)) return false;
    start = MPI_Wtime();
    if (job->settings.output && !store(job)) return false;
    json_object_set_new(seconds, "write",
                        json_real(job->settings.output ? slowest_since(start) : 0));
    json_object_set_new(seconds, "total", json_real(slowest_since(job->started)));

    const anyrank_stop stop = job->outcome.stop;
    job->status = stop == ANYRANK_STOP_INTERRUPTED      ? EXIT_INTERRUPTED
                  : stop >= ANYRANK_STOP_MAX_ITERATIONS ? EXIT_NOT_MET
                                                        : 0;
    job->solves = 0;
    if (stop == ANYRANK_STOP_MAX_ITERATIONS)
        show_notice(job, ANYRANK_WARNING,
                    "the tolerance was not met within the iteration limit; raise --max-iter");
    return true;
}

bool compute(cli_job *job) {
    json_t *seconds = json_object();
    const bool computed = compute_with(job, seconds);
    json_decref(seconds);
    json_decref(job->result);
    return computed;
}

static const char *plural(int64_t count) {
    return count == 1 ? "" : "s";
}

static void print_machine(const cli_job *job) {
    const anyrank_layout *l = &job->layout;
    const char *device = json_string_value(json_object_get(job->report, "device"));
    const int threads = (int)json_integer_value(json_object_get(job->report, "threads"));
    printf("  %-11s%d rank%s on ", "machine", l->ranks, plural(l->ranks));
    if (l->backend == ANYRANK_BACKEND_GPU)
        printf("%d GPU%s (%s), %s\n", l->gpus, plural(l->gpus), device, l->transport);
    else
        printf("the %s, %d thread%s a rank%s%s\n", device, threads, plural(threads),
               *l->why_no_gpu ? "; " : "", l->why_no_gpu);
}

void print_summary(const cli_job *job) {
    const anyrank_outcome *outcome = &job->outcome;
    const json_t *seconds = json_object_get(job->report, "seconds");
    printf("%s: %s, %s: %s", job->verb->name, shape_text(&job->shape).text, precision_name(job),
           outcome->stop == ANYRANK_STOP_ITERATIONS ? "stopped as asked"
                                                    : anyrank_stop_name(outcome->stop));
    if (outcome->stop != ANYRANK_STOP_DONE && outcome->stop != ANYRANK_STOP_NOT_SPARSE)
        printf(" after %" PRId64 " iteration%s", outcome->iterations, plural(outcome->iterations));
    if (outcome->resumed_from) printf(", resumed from %" PRId64, outcome->resumed_from);
    putchar('\n');
    job->verb->summarise(job);
    print_machine(job);
    printf("  %-11sread %s, solve %s (%s%s/s), write %s\n", "time",
           duration_text(json_real_value(json_object_get(seconds, "read"))).text,
           duration_text(outcome->seconds).text,
           with_prefix(job->work / fmax(outcome->seconds, 1e-9)).text, job->work_unit,
           duration_text(json_real_value(json_object_get(seconds, "write"))).text);
    printf("  %-11s%s\n", "digest", json_string_value(json_object_get(job->report, "digest")));
    if (job->settings.output) printf("  %-11s%s\n", "wrote", job->settings.output);
}
