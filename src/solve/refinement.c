/* Iterative refinement with an iteration for its solver. Each round solves for the defect that the
 * last has left, and finds the next in twice the precision. So the defect is that of the unrounded
 * sum of the corrections, and falls far below what rounding x would allow. */
#include "solve/system.h"

#include "mpi/collective.h"

#include <math.h>

static const double DIVERGED = 1e10;
/* A round aims below what is missing, since it controls another norm than the goal's. */
static const double OVERSHOOT = 0.25;

void ar_set_target(const ar_solve_run *run, double target) {
    ar_monitor *monitor = run->monitor;
    ar_monitor_reopen(monitor);
    monitor->rule = (ar_stop_rule){target,
                                   DIVERGED,
                                   run->patience.gain,
                                   run->patience.iterations,
                                   INFINITY,
                                   monitor->outcome.iterations};
}

bool ar_iterate(const ar_run_group *group) {
    return group->begin->method == ANYRANK_SOLVE_JACOBI ? ar_solve_matrix_by_jacobi(group->begin)
                                                        : ar_solve_matrix_by_krylov(group);
}

void ar_find_defect(ar_system *s, const void *x, const void *b, double scale, void *defect) {
    const ar_residual_task task = {ar_rows_of(s), .x = x, .b = b, .out = defect, .scale = scale};
    ar_fill_ghosts(&s->a, &s->a.exchange, x);
    AR_KERNELS_OF(solve, &s->a)->subtract_accurately(&s->ctx->device, &task, s->matrix.rows);
}

static bool measure_defect(const ar_refinement *r, ar_defect *size) {
    const ar_solve_run *run = r->run;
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

/* The solve for one refinement's defect. */
typedef struct {
    ar_refinement *refinement;
    double relative; /* the defect's size, as the history should show it */
    double reduction;
} round_plan;

static bool begin_round(round_plan plan, ar_solve_run *round) {
    const ar_solve_run *run = plan.refinement->run;
    ar_free(&run->ctx->device, run->work);
    *round = *run;
    round->b = plan.refinement->defect;
    round->x = ar_new_vector(run->system), round->work = ar_new_vector(run->system);
    round->weights = NULL, round->started = round->refining = true;
    if (!ar_agree(&run->ctx->comm) || !ar_find_reference(round) || !ar_weigh_rows(round))
        return false;
    round->reference /= plan.relative, round->weighted_reference /= plan.relative;
    ar_set_target(round, plan.relative * plan.reduction);
    return true;
}

/* A round that does not halve the defect changes nothing. */
static void end_round(round_plan plan, const ar_solve_run *round) {
    ar_refinement *r = plan.refinement;
    ar_solve_run *run = r->run;
    ar_system *s = run->system;
    if (round->measure <= plan.relative / 2) {
        ar_combine(s, (ar_combination){r->sum, {r->sum, round->x}, .factors = {1, 1 / r->scale}},
                   (ar_dot_request){0});
        ar_find_defect(s, round->x, r->defect, 1, r->defect);
    }
    run->inverse_trace = fmax(run->inverse_trace, round->inverse_trace);
    r->ended = run->monitor->outcome.stop == ANYRANK_STOP_INTERRUPTED;
    if (!r->ended) run->progress->rounding += ar_epsilon(s->type) * r->before;
}

static bool run_rounds(const round_plan *plans, int count, ar_run_group beside) {
    ar_system *s = plans->refinement->run->system;
    ar_device *device = &s->ctx->device;
    const ar_scope scope = ar_scope_begin(device);
    ar_solve_run runs[AR_GROUP_SIZE] = {0}, *rounds = runs;
    for (const ar_solve_run *run = beside.begin; run < beside.end; run++)
        *rounds++ = *run;
    for (int i = 0; i < count; i++)
        if (!begin_round(plans[i], &rounds[i])) return false;
    if (!ar_iterate(&(ar_run_group){runs, rounds + count})) return false;
    for (int i = 0; i < count; i++)
        end_round(plans[i], &rounds[i]);
    for (const ar_solve_run *run = runs; run < rounds + count; run++)
        ar_keep(device, run->monitor->history.data, run->monitor);
    ar_scope_end(device, scope);
    for (int i = 0; runs + i < rounds; i++)
        beside.begin[i] = runs[i], beside.begin[i].work = ar_new_vector(s);
    for (int i = 0; i < count; i++)
        plans[i].refinement->run->work = ar_new_vector(s);
    return ar_agree(&s->ctx->comm);
}

/* Or else ends the refinement. */
static bool plan_round(ar_refinement *r, round_plan *plan) {
    const ar_monitor *monitor = r->run->monitor;
    const double longest_fall = sqrt(ar_epsilon(r->run->system->type));
    ar_defect size;
    double shortfall;
    if (!measure_defect(r, &size) || !r->find_shortfall(r, size, &shortfall)) return false;
    const bool gains = isfinite(shortfall) && size.weighted > 0 &&
                       size.weighted < (r->before > 0 ? 0.75 * r->before : INFINITY);
    r->met = shortfall <= 1;
    r->ended = r->met || !gains || monitor->outcome.iterations >= monitor->limit;
    r->before = size.weighted;
    *plan = (round_plan){r, size.plain / r->reference, fmax(OVERSHOOT / shortfall, longest_fall)};
    return true;
}

bool ar_refine(ar_refinement *list, int count) {
    for (;;) {
        round_plan plans[AR_GROUP_SIZE];
        int planned = 0;
        for (ar_refinement *r = list; r < list + count; r++) {
            if (!r->ended && !plan_round(r, &plans[planned])) return false;
            planned += !r->ended;
        }
        if (!planned) return true;
        if (!run_rounds(plans, planned, (ar_run_group){0})) return false;
    }
}

bool ar_refine_beside(ar_refinement *r, const ar_run_group *group) {
    round_plan plan;
    return plan_round(r, &plan) && (r->ended ? ar_iterate(group) : run_rounds(&plan, 1, *group));
}

/* Checkpoints hold the vectors of a refinement, and x beside them. */
bool ar_begin_stage(const ar_refinement *r, ar_stage stage, bool *resumed) {
    const ar_solve_run *run = r->run;
    const ar_system *s = run->system;
    ar_bound_progress *p = run->progress;
    p->vectors[0] = (ar_part){"solution", ar_vector_array(s, run->x)};
    p->vectors[1] = (ar_part){"defect", ar_vector_array(s, r->defect)};
    if (r->sum != run->x) p->vectors[2] = (ar_part){"probe", ar_vector_array(s, r->sum)};
    *resumed = ar_will_resume(s->ctx);
    if (!*resumed) {
        p->place = (ar_bound_place){stage, run->method, run->monitor->outcome.iterations,
                                    run->monitor->history.rows};
        p->rounding = 0;
    }
    for (int i = 0; i < AR_BOUND_VECTORS && ar_present(&p->vectors[i].array); i++)
        if (!ar_resume_part(s->ctx, p->vectors[i], ar_checkpoint_mapping(run->system)))
            return false;
    return ar_agree(&s->ctx->comm);
}

void ar_end_stage(const ar_refinement *r) {
    const ar_solve_run *run = r->run;
    ar_free(&run->ctx->device, r->defect);
    if (r->sum != run->x) ar_free(&run->ctx->device, r->sum);
    for (int i = 0; i < AR_BOUND_VECTORS; i++)
        run->progress->vectors[i].array.type = ANYRANK_NO_TYPE;
}

double ar_central_scale(const ar_system *s, double size) {
    const int of_weights = (ilogb(s->weight_range.least) + ilogb(s->weight_range.most)) / 4;
    return ldexp(1, (int)fmin(fmax(of_weights - logb(size), -1000), 1000));
}
