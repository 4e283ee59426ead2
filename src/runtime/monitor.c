#include "runtime/monitor.h"

#include "base/stop_test.h"
#include "mpi/collective.h"

#include <math.h>
#include <string.h>

const char *anyrank_stop_name(anyrank_stop stop) {
    static const char *const names[] = {
        [ANYRANK_STOP_DONE] = "done",
        [ANYRANK_STOP_CONVERGED] = "converged",
        [ANYRANK_STOP_ITERATIONS] = "iterations",
        [ANYRANK_STOP_MAX_ITERATIONS] = "max_iterations",
        [ANYRANK_STOP_STAGNATED] = "stagnated",
        [ANYRANK_STOP_DIVERGED] = "diverged",
        [ANYRANK_STOP_BREAKDOWN] = "breakdown",
        [ANYRANK_STOP_NOT_SPARSE] = "not_sparse",
        [ANYRANK_STOP_INTERRUPTED] = "interrupted",
        [ANYRANK_STOP_ILL_CONDITIONED] = "ill_conditioned",
    };
    return AR_HAS_ROW(names, stop) ? names[stop] : "unknown";
}

ar_monitor ar_monitor_begin(anyrank_context *ctx, ar_monitor_settings s) {
    const bool fixed = s.iterations >= 0;
    return (ar_monitor){
        .ctx = ctx,
        .fixed = fixed,
        .limit = fixed                  ? s.iterations
                 : s.max_iterations > 0 ? s.max_iterations
                                        : s.usual_limit,
        .measure = s.measure,
        .rule = {.target = s.target, .ceiling = INFINITY, .patience = INT64_MAX, .best = INFINITY},
        .outcome = {.stop = fixed ? ANYRANK_STOP_ITERATIONS : ANYRANK_STOP_MAX_ITERATIONS},
        .history = {.type = ANYRANK_F64,
                    .axes = 2,
                    .replicated = true,
                    .shape = {0, 2 + s.extra_measures}}};
}

static anyrank_stop stop_at_limit(const ar_monitor *monitor) {
    return monitor->fixed ? ANYRANK_STOP_ITERATIONS : ANYRANK_STOP_MAX_ITERATIONS;
}

void ar_monitor_reopen(ar_monitor *monitor) {
    monitor->outcome.stop = stop_at_limit(monitor);
}

bool ar_monitor_continues(const ar_monitor *monitor) {
    return monitor->outcome.stop == stop_at_limit(monitor) &&
           monitor->outcome.iterations < monitor->limit;
}

void ar_monitor_stop(ar_monitor *monitor, anyrank_stop stop) {
    monitor->outcome.stop = stop;
}

void ar_monitor_stop_at_floor(ar_monitor *monitor, double best, anyrank_type precision) {
    ar_monitor_stop(monitor, ANYRANK_STOP_STAGNATED);
    ar_notify(monitor->ctx, ANYRANK_WARNING,
              "rounding keeps this problem from getting below %.2g; a tolerance of %.0e would do%s",
              best, pow(10, ceil(log10(1.5 * best))), precision == ANYRANK_F32 ? ", or f64" : "");
}

int64_t ar_monitor_stride(const ar_monitor *monitor, int64_t interval, int64_t most,
                          bool *testing) {
    const int64_t done = monitor->outcome.iterations;
    const int64_t to_test =
        ar_min(monitor->fixed ? INT64_MAX : interval - done % interval, monitor->limit - done);
    *testing = !monitor->fixed && to_test <= most;
    return ar_min(to_test, most);
}

/* A batch takes a fraction of a second, so that progress shows and signals are soon noticed. */
int64_t ar_monitor_batch(const ar_monitor *monitor, double work) {
    const anyrank_context *ctx = monitor->ctx;
    if (ctx->comm.alarms.armed && ctx->checkpoints.seconds < 1) return 1;
    const double budget = ctx->device.backend->memory == ANYRANK_DEVICE ? 0x1p36 : 0x1p28;
    return (int64_t)fmin(1 + budget / (1 + work), AR_MOST_QUEUED);
}

static void show(const ar_monitor *monitor, const char *name, double value) {
    const anyrank_options *options = &monitor->ctx->options;
    if (!options->on_progress || monitor->silent) return;
    const anyrank_progress progress = {.size = sizeof progress,
                                       .iteration = monitor->outcome.iterations,
                                       .limit = monitor->limit,
                                       .measure = name,
                                       .value = value,
                                       .target =
                                           monitor->fixed || !name ? 0 : monitor->rule.target};
    options->on_progress(options->user, &progress);
}

void ar_monitor_record(ar_monitor *monitor, const double *measures) {
    anyrank_array *history = &monitor->history;
    const int64_t row_bytes = ar_row_bytes(history);
    if (ar_grow(&monitor->ctx->device, &history->data, &monitor->capacity, history->rows,
                row_bytes)) {
        double *row = ar_offset(history->data, history->rows * row_bytes);
        row[0] = (double)monitor->outcome.iterations;
        memcpy(row + 1, measures, row_bytes - sizeof *row);
        history->shape[0] = ++history->rows;
    }
    show(monitor, monitor->measure, measures[0]);
}

void ar_monitor_append(ar_monitor *monitor, const ar_monitor *other) {
    const int64_t before = monitor->outcome.iterations;
    monitor->limit = before + ar_min(other->limit, INT64_MAX - before);
    for (int64_t i = 0; i < other->history.rows; i++) {
        const double *row = ar_offset(other->history.data, i * ar_row_bytes(&other->history));
        monitor->outcome.iterations = before + (int64_t)row[0];
        ar_monitor_record(monitor, row + 1);
    }
    monitor->outcome.iterations = before + other->outcome.iterations;
    monitor->outcome.stop = other->outcome.stop;
}

void ar_monitor_amend(ar_monitor *monitor, double measure) {
    const anyrank_array *history = &monitor->history;
    if (history->rows)
        ((double *)history->data)[(history->rows - 1) * history->shape[1] + 1] = measure;
}

anyrank_stop ar_monitor_test(ar_monitor *monitor, const double *measures) {
    ar_monitor_record(monitor, measures);
    if (monitor->fixed) return ANYRANK_STOP_DONE;
    const anyrank_stop verdict =
        ar_stop_test(&monitor->rule, measures[0], monitor->outcome.iterations);
    if (verdict == ANYRANK_STOP_CONVERGED) ar_monitor_stop(monitor, verdict);
    return verdict;
}

bool ar_monitor_tick(const ar_monitor *monitor) {
    /* Waiting keeps the queue short, so that progress is true and a signal is soon answered. */
    ar_wait(&monitor->ctx->device);
    show(monitor, NULL, 0);
    return ar_total(&monitor->ctx->comm, NULL, 0, NULL);
}
