/* Jacobi's iteration on a matrix. */
#include "solve/system.h"

#include "base/stop_test.h"
#include "mpi/collective.h"
#include "runtime/replay.h"

#include <math.h>

enum { USUAL_INTERVAL = 240, LONGEST_STRIDE = 1920, PAIRS = 10 };

typedef struct {
    ar_solve_run *run;
    void *spare;
    ar_replay pairs;
    const void *paired_from; /* the x that they start with */
} jacobi;

/* Gives the number of sweeps made, which on several ranks is one. */
static int64_t sweep_once(jacobi *j, int64_t most) {
    ar_solve_run *run = j->run;
    ar_system *s = run->system;
    const ar_matrix_kernels *kernels = AR_KERNELS_OF(matrix, &s->a);
    const ar_row_pass pass = {AR_RELAX,        .x = run->x,
                              .b = run->b,     .inverse_diagonal = s->inverse_diagonal,
                              .out = j->spare, .weight = s->options.omega};
    j->spare = run->x;
    run->x = pass.out;
    if (s->ctx->comm.ranks == 1 && kernels->relax)
        return kernels->relax(&s->ctx->device, &s->a.sliced, &pass, s->properties.bandwidth, most);
    ar_multiply(&s->a, pass);
    return 1;
}

static bool sweep_there_and_back(void *j) {
    sweep_once(j, 1), sweep_once(j, 1);
    return true;
}

static void sweep(jacobi *j, int64_t count) {
    ar_solve_run *run = j->run;
    const int64_t block = run->system->options.block;
    ar_begin_phase(&run->ctx->device, AR_PHASE_SWEEP);
    run->monitor->outcome.iterations += count;
    if (j->paired_from != run->x) ar_forget_steps(&j->pairs);
    j->paired_from = run->x;
    for (; run->ctx->comm.ranks > 1 && count >= 2L * PAIRS; count -= 2L * PAIRS)
        ar_queue_steps(&j->pairs, PAIRS);
    while (count > 0)
        count -= sweep_once(j, block ? ar_min(count, block) : count);
}

static ar_state state_of(ar_solve_run *run) {
    return (ar_state){.parts = {{"x", ar_vector_array(run->system, run->x)},
                                ar_real_part("best", &run->monitor->rule.best),
                                ar_count_part("best_at", &run->monitor->rule.best_at)},
                      .mapping = ar_checkpoint_mapping(run->system)};
}

static void test_for_stop(ar_solve_run *run) {
    ar_monitor *monitor = run->monitor;
    const anyrank_stop verdict =
        monitor->fixed ? ANYRANK_STOP_DONE
                       : ar_stop_test(&monitor->rule, run->measure, monitor->outcome.iterations);
    ar_monitor_record(monitor, &run->residual);
    if (verdict) ar_monitor_stop(monitor, verdict);
}

static bool iterate(jacobi *j) {
    ar_solve_run *run = j->run;
    ar_monitor *monitor = run->monitor;
    ar_state state = state_of(run);
    const bool resuming = ar_will_resume(run->ctx);
    if (!ar_agree(&run->ctx->comm) || !ar_measure_iterate(run) || !ar_resume(monitor, &state))
        return false;
    monitor->rule.ceiling *= fmax(run->measure, 1);
    if (!resuming && !run->started) test_for_stop(run);
    const int64_t asked = run->system->options.check_every,
                  interval = asked ? asked : USUAL_INTERVAL;
    while (ar_monitor_continues(monitor)) {
        bool testing;
        sweep(j, ar_monitor_stride(monitor, interval, LONGEST_STRIDE, &testing));
        if (!(testing ? ar_measure_iterate(run) : ar_monitor_tick(monitor))) return false;
        if (testing) test_for_stop(run);
        if (ar_checkpoint_due(monitor) && !ar_save(monitor, state_of(run))) return false;
    }
    const anyrank_stop stop = monitor->outcome.stop;
    return !(monitor->fixed || stop == ANYRANK_STOP_INTERRUPTED) || ar_measure_iterate(run);
}

bool ar_solve_matrix_by_jacobi(ar_solve_run *run) {
    jacobi j = {
        run, ar_new_vector(run->system),
        .pairs = {run->ctx, sweep_there_and_back, &j, .work = 2 * ar_product_work(run->system)}};
    const bool finished = iterate(&j);
    ar_forget_steps(&j.pairs);
    ar_free(&run->ctx->device, j.spare);
    return finished;
}
