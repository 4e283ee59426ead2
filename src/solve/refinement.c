/* Iterative refinement with an iteration for its solver. Each round solves for the defect that the
 * last has left, and finds the next in twice the precision. So the defect is that of the unrounded
 * sum of the corrections, and falls far below what rounding x would allow. */
#include "solve/system.h"

#include "mpi/collective.h"

#include <math.h>

static const double DIVERGED = 1e10;
/* A round aims below what is missing, since it controls another norm than the goal's. */
static const double OVERSHOOT = 0.25;

bool ar_iterate(ar_solve_run *run, double target) {
    ar_monitor *monitor = run->monitor;
    ar_monitor_reopen(monitor);
    monitor->rule = (ar_stop_rule){target,
                                   DIVERGED,
                                   run->patience.gain,
                                   run->patience.iterations,
                                   INFINITY,
                                   monitor->outcome.iterations};
    return run->method == ANYRANK_SOLVE_JACOBI ? ar_solve_matrix_by_jacobi(run)
                                               : ar_solve_matrix_by_krylov(run);
}

void ar_find_defect(ar_system *s, const void *x, const void *b, double scale, void *defect) {
    const ar_residual_task task = {ar_rows_of(s), .x = x, .b = b, .out = defect, .scale = scale};
    ar_fill_ghosts(&s->a, &s->a.exchange, x);
    AR_KERNELS_OF(solve, &s->a)->subtract_accurately(&s->ctx->device, &task, s->matrix.rows);
}

static bool measure_defect(const ar_solve_run *run, const ar_refinement *r, ar_defect *size) {
    const ar_system *s = run->system;
    ar_vector_size plain, weighted;
    ar_begin_phase(&s->ctx->device, AR_PHASE_TEST);
    if (!ar_measure_vector(s, r->defect, "the residual", &plain)) return false;
    const double weight = s->weight_range.most;
    if (weight == s->weight_range.least) {
        weighted = (ar_vector_size){weight * plain.largest, 1, plain.norm * (weight / plain.scale)};
    } else {
        ar_combine(s, (ar_combination){run->work, {r->defect}, {1}, s->row_weights},
                   (ar_dot_request){0});
        if (!ar_measure_vector(s, run->work, "the residual", &weighted)) return false;
    }
    *size = (ar_defect){plain.norm / plain.scale / r->scale,
                        weighted.norm / weighted.scale / r->scale, weighted.largest / r->scale};
    return true;
}

/* `relative` is the defect's size as the history should show it. A round that does not halve it
 * changes nothing. */
static bool run_round(ar_solve_run *run, const ar_refinement *r, double relative,
                      double reduction) {
    ar_system *s = run->system;
    ar_device *device = &s->ctx->device;
    const ar_scope scope = ar_scope_begin(device);
    ar_free(device, run->work);
    ar_solve_run round = *run;
    round.b = r->defect, round.x = ar_new_vector(s), round.work = ar_new_vector(s);
    round.weights = NULL, round.started = round.refining = true;
    if (!ar_agree(&s->ctx->comm) || !ar_find_reference(&round) || !ar_weigh_rows(&round))
        return false;
    round.reference /= relative, round.weighted_reference /= relative;
    if (!ar_iterate(&round, relative * reduction)) return false;
    if (round.measure <= relative / 2) {
        ar_combine(s, (ar_combination){r->sum, {r->sum, round.x}, .factors = {1, 1 / r->scale}},
                   (ar_dot_request){0});
        ar_find_defect(s, round.x, r->defect, 1, r->defect);
    }
    run->inverse_trace = fmax(run->inverse_trace, round.inverse_trace);
    ar_keep(device, run->monitor->history.data, run->monitor);
    ar_scope_end(device, scope);
    run->work = ar_new_vector(s);
    return ar_agree(&s->ctx->comm);
}

bool ar_refine(ar_solve_run *run, const ar_refinement *r, bool *met) {
    const ar_system *s = run->system;
    ar_monitor *monitor = run->monitor;
    const double longest_fall = sqrt(ar_epsilon(s->type));
    for (double before = INFINITY;;) {
        ar_defect size;
        double shortfall;
        if (!measure_defect(run, r, &size) || !r->find_shortfall(run, r, size, &shortfall))
            return false;
        *met = shortfall <= 1;
        const bool gains =
            isfinite(shortfall) && size.weighted > 0 && size.weighted < 0.75 * before;
        if (*met || !gains || monitor->outcome.iterations >= monitor->limit) return true;
        before = size.weighted;
        if (!run_round(run, r, size.plain / r->reference,
                       fmax(OVERSHOOT / shortfall, longest_fall)))
            return false;
        if (monitor->outcome.stop == ANYRANK_STOP_INTERRUPTED) return true;
        run->progress->rounding += ar_epsilon(s->type) * size.weighted;
    }
}
