/* Jacobi's iteration on a matrix. */
#include "solve/system.h"

#include "mpi/collective.h"

#include <math.h>

enum { USUAL_INTERVAL = 240, LONGEST_STRIDE = 1920 };

static bool measure(ar_system *s) {
    double dots[AR_DOTS];
    ar_begin_phase(&s->ctx->device, AR_PHASE_TEST);
    ar_find_residual(s, s->x, s->work, ar_squares_of(s));
    if (!ar_total_dots(s->ctx, s->dots, dots)) return false;
    s->residual = s->measure = sqrt(dots[AR_SQUARE]) / s->reference;
    if (s->weights) s->measure = sqrt(dots[AR_WEIGHTED_SQUARE]) / s->weighted_reference;
    return true;
}

static void sweep(ar_system *s, void **spare, int64_t count) {
    ar_begin_phase(&s->ctx->device, AR_PHASE_SWEEP);
    s->monitor.outcome.iterations += count;
    while (count > 0) {
        const ar_row_pass pass = {
            .step = AR_RELAX, .x = s->x, .b = s->b, .out = *spare, .weight = s->options.omega};
        const int64_t most = s->options.block ? ar_min(count, s->options.block) : count;
        if (s->ctx->comm.ranks == 1) {
            count -= s->kernels->relax(&s->ctx->device, &s->a, &pass, most);
        } else {
            ar_multiply(s, pass);
            count--;
        }
        *spare = s->x;
        s->x = pass.out;
    }
}

static ar_state state_of(ar_system *s) {
    return (ar_state){{{"x", ar_vector_array(s, s->x)},
                       ar_real_part("best", &s->monitor.rule.best),
                       ar_count_part("best_at", &s->monitor.rule.best_at)}};
}

static void test_for_stop(ar_system *s) {
    const anyrank_stop verdict = ar_monitor_test(&s->monitor, &s->residual);
    if (verdict) ar_monitor_stop(&s->monitor, verdict);
}

/* Jacobi stops on the plain residual alone, so it says when the scaled one would have gone on. */
static bool check_scaled_residual(ar_system *s) {
    if (!ar_weigh_rows(s) || !measure(s)) return false;
    if (!(s->measure <= s->options.tolerance))
        ar_notify(s->ctx, ANYRANK_WARNING,
                  "Jacobi has met its test, but with each row divided by its largest entry the "
                  "residual is %.2g, so x may be far off; lower `tolerance`, or take `method` auto",
                  s->measure);
    return true;
}

bool ar_solve_matrix_by_jacobi(ar_system *s) {
    ar_monitor *monitor = &s->monitor;
    void *spare = ar_new_vector(s);
    ar_state state = state_of(s);
    if (!ar_agree(&s->ctx->comm) || !measure(s) || !ar_resume(monitor, &state)) return false;
    monitor->rule.ceiling *= fmax(s->residual, 1);
    if (!monitor->outcome.resumed_from) test_for_stop(s);
    const int64_t interval = s->options.check_every ? s->options.check_every : USUAL_INTERVAL;
    while (ar_monitor_continues(monitor)) {
        bool testing;
        sweep(s, &spare, ar_monitor_stride(monitor, interval, LONGEST_STRIDE, &testing));
        if (!(testing ? measure(s) : ar_monitor_tick(monitor))) return false;
        if (testing) test_for_stop(s);
        if (ar_checkpoint_due(monitor) && !ar_save(monitor, state_of(s))) return false;
    }
    const anyrank_stop stop = monitor->outcome.stop;
    if (stop == ANYRANK_STOP_CONVERGED) return check_scaled_residual(s);
    return !(monitor->fixed || stop == ANYRANK_STOP_INTERRUPTED) || measure(s);
}
