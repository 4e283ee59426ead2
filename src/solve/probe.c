/* The probes that bound.c describes. Where it can, a probe takes its first round in one group with
 * the first solve for x, and shares its passes and reductions. That changes no bit. */
#include "solve/system.h"

#include "mpi/collective.h"

#include <math.h>

/* The random probe misses a mode with about the first chance, and finds less than 1 / SAFETY of a
 * row's length with about that chance. */
static const double MISS_CHANCE = 1e-4, SAFETY = 100;
static const double DEVIATION = 0.2886751345948129; /* of ar_draw_noise */

/* The right side is 1, so that W A y is at least a half. */
static bool positive_shortfall(const ar_refinement *r, ar_defect size, double *shortfall) {
    const double most = 2 * (size.largest + r->run->progress->rounding);
    *shortfall = most > 1 ? fmax(most, 16) : most;
    return true;
}

static bool random_shortfall(const ar_refinement *r, ar_defect size, double *shortfall) {
    *shortfall = (size.weighted + r->run->progress->rounding) / (MISS_CHANCE * DEVIATION);
    return true;
}

static bool make_probe(ar_solve_run *run, bool positive, ar_refinement *r) {
    const ar_system *s = run->system;
    *r = (ar_refinement){run, ar_new_vector(s), ar_new_vector(s), ar_central_scale(s, 1),
                         .find_shortfall = positive ? positive_shortfall : random_shortfall};
    if (!ar_agree(&s->ctx->comm)) return false;
    const ar_residual_task task = {ar_rows_of(s), .b = r->defect, .weights = s->row_weights,
                                   .out = r->defect, .scale = r->scale};
    if (positive)
        ar_combine(s, (ar_combination){r->defect, .factors = {1}}, (ar_dot_request){0});
    else
        ar_draw_noise(s, 3, NULL, r->defect);
    AR_KERNELS_OF(solve, &s->a)->unweigh(&s->ctx->device, &task, s->matrix.rows);
    ar_vector_size size;
    if (!ar_measure_vector(s, r->defect, "the rows' sizes", &size)) return false;
    r->reference = size.norm / size.scale / r->scale;
    return true;
}

bool ar_iterate_and_probe(const ar_run_group *group, ar_early_probe *early) {
    const ar_solve_run *first = group->begin;
    ar_system *s = first->system;
    if (ar_has_bound(s) || ar_any_solution_will_do(s) || first->monitor->fixed ||
        !ar_gains_in_a_group(first) || !ar_has_room_for_group(s, (int)(group->end - first) + 1))
        return ar_iterate(group);
    ar_monitor monitor =
        ar_monitor_begin(s->ctx, (ar_monitor_settings){-1, .max_iterations = first->allowed});
    monitor.silent = true;
    ar_bound_progress progress = {0};
    ar_solve_run own = *first;
    own.monitor = &monitor, own.progress = &progress, own.work = ar_new_vector(s);
    own.inverse_trace = 0, own.rides_along = true;
    ar_refinement r;
    const bool iterated = make_probe(&own, s->is_z_matrix, &r) && ar_refine_beside(&r, group);
    ar_free_owned(&s->ctx->device, &monitor), ar_free(&s->ctx->device, own.work);
    *early = (ar_early_probe){r, own.method, monitor.outcome.iterations, progress.rounding,
                              own.inverse_trace};
    early->refinement.run = group->begin;
    if (r.ended) ar_drop_early_probe(early);
    return iterated;
}

void ar_drop_early_probe(ar_early_probe *early) {
    const ar_refinement *r = &early->refinement;
    if (r->run) ar_free(&r->run->ctx->device, r->sum), ar_free(&r->run->ctx->device, r->defect);
    *early = (ar_early_probe){0};
}

/* Its iterations are not those of x, so they have a limit of their own and leave no history.
 * `solved` says that y was found, whether or not it gives a bound. */
static bool probe(ar_solve_run *run, ar_stage stage, ar_early_probe *early, bool *solved) {
    ar_system *s = run->system;
    ar_monitor *monitor = run->monitor;
    const ar_bound_place *place = &run->progress->place;
    const bool positive = stage == AR_POSITIVE_PROBE;
    if (early->method != run->method) ar_drop_early_probe(early);
    const ar_early_probe done = *early;
    *early = (ar_early_probe){0};
    ar_refinement r = done.refinement;
    r.run = run;
    const ar_monitor of_x = *monitor;
    bool resumed;
    ar_extent y;
    if ((!done.refinement.run && !make_probe(run, positive, &r)) ||
        !ar_begin_stage(&r, stage, &resumed))
        return false;
    run->progress->rounding += done.rounding;
    run->inverse_trace = fmax(run->inverse_trace, done.inverse_trace);
    monitor->limit =
        place->iterations + ar_min(run->allowed - done.iterations, INT64_MAX - place->iterations);
    monitor->measure = "probe's residual";
    if (!ar_refine(&r, 1) || !ar_extent_of(s, r.sum, &y)) return false;
    *solved = r.met;
    ar_end_stage(&r);
    if (monitor->outcome.stop == ANYRANK_STOP_INTERRUPTED) return true;
    ar_monitor_stop(monitor, !*solved && monitor->outcome.iterations >= monitor->limit
                                 ? ANYRANK_STOP_MAX_ITERATIONS
                                 : ANYRANK_STOP_ILL_CONDITIONED);
    monitor->limit = of_x.limit, monitor->measure = of_x.measure;
    monitor->outcome.iterations = place->iterations;
    monitor->outcome.resumed_from = ar_min(monitor->outcome.resumed_from, place->iterations);
    monitor->history.rows = monitor->history.shape[0] =
        ar_min(monitor->history.rows, place->history_rows);
    const double largest = fmax(y.most, -y.least);
    if (*solved && positive && y.least > 0)
        s->bound = (ar_error_bound){.of_largest = 2 * largest, .condition = 2 * largest};
    if (*solved && !positive)
        s->bound = (ar_error_bound){.of_length = SAFETY * largest / DEVIATION,
                                    .condition = largest / DEVIATION};
    return true;
}

/* A Z-matrix whose y is not positive is indefinite. */
bool ar_probe(ar_solve_run *run, ar_early_probe *early) {
    const ar_system *s = run->system;
    bool solved = true;
    if (!ar_has_bound(s) && s->is_z_matrix && run->progress->place.stage != AR_RANDOM_PROBE &&
        !probe(run, AR_POSITIVE_PROBE, early, &solved))
        return false;
    return ar_has_bound(s) || !solved || probe(run, AR_RANDOM_PROBE, early, &solved);
}
