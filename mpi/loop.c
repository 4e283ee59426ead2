#include "mpi/loop.h"

#include "mpi/collective.h"

#include <math.h>
#include <string.h>

ar_loop ar_loop_begin(anyrank_context *ctx, int64_t iterations, int64_t max_iterations,
                      int64_t usual_limit, int measures) {
    const bool fixed = iterations >= 0;
    return (ar_loop){
        .ctx = ctx,
        .fixed = fixed,
        .limit = fixed                ? iterations
                 : max_iterations > 0 ? max_iterations
                                      : usual_limit,
        .outcome = {.stop = fixed ? ANYRANK_STOP_ITERATIONS : ANYRANK_STOP_MAX_ITERATIONS},
        .history = {
            .type = ANYRANK_F64, .axes = 2, .replicated = true, .shape = {0, 1 + measures}}};
}

bool ar_loop_continues(const ar_loop *loop) {
    const anyrank_stop at_limit =
        loop->fixed ? ANYRANK_STOP_ITERATIONS : ANYRANK_STOP_MAX_ITERATIONS;
    return loop->outcome.stop == at_limit && loop->outcome.iterations < loop->limit;
}

void ar_loop_stop(ar_loop *loop, anyrank_stop stop) {
    loop->outcome.stop = stop;
}

void ar_loop_stop_at_floor(ar_loop *loop, double best, anyrank_type precision) {
    ar_loop_stop(loop, ANYRANK_STOP_STAGNATED);
    ar_notify(loop->ctx, ANYRANK_WARNING,
              "rounding keeps this problem from getting below %.2g; a tolerance of %.0e would do%s",
              best, pow(10, ceil(log10(1.5 * best))),
              precision == ANYRANK_F32 ? ", or precision f64" : "");
}

int64_t ar_loop_stride(const ar_loop *loop, int64_t interval, int64_t most, bool *testing) {
    const int64_t done = loop->outcome.iterations;
    const int64_t to_test =
        ar_min(loop->fixed ? INT64_MAX : interval - done % interval, loop->limit - done);
    *testing = !loop->fixed && to_test <= most;
    return ar_min(to_test, most);
}

static void show(const ar_loop *loop, const char *name, double value, double target) {
    const anyrank_options *options = &loop->ctx->options;
    if (!options->on_progress) return;
    const anyrank_progress progress = {.size = sizeof progress,
                                       .iteration = loop->outcome.iterations,
                                       .limit = loop->limit,
                                       .measure = name,
                                       .value = value,
                                       .target = loop->fixed ? 0 : target};
    options->on_progress(options->user, &progress);
}

void ar_loop_record(ar_loop *loop, const double *measures, const char *name, double target) {
    anyrank_array *history = &loop->history;
    const int64_t row_bytes = ar_row_bytes(history);
    if (ar_grow(&loop->ctx->device, &history->data, &loop->capacity, history->rows, row_bytes)) {
        double *row = ar_offset(history->data, history->rows * row_bytes);
        row[0] = (double)loop->outcome.iterations;
        memcpy(row + 1, measures, row_bytes - sizeof *row);
        history->shape[0] = ++history->rows;
    }
    show(loop, name, measures[0], target);
}

bool ar_loop_tick(const ar_loop *loop) {
    show(loop, NULL, 0, 0);
    return ar_total(loop->ctx, NULL, 0, NULL);
}

bool ar_check_damping(ar_device *device, double omega, bool by_jacobi) {
    if (!(omega > 0 && omega < 2))
        return ar_refuse(device, "omega must lie between 0 and 2, not at %g", omega);
    return omega == 1 || by_jacobi || ar_refuse(device, "omega applies to the jacobi method only");
}

double ar_usual_tolerance(anyrank_type precision) {
    return precision == ANYRANK_F32 ? 1e-4 : 1e-8;
}
