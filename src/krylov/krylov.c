/* What drives every Krylov method: when to look, when to believe it, when to restart or give up.
 *
 * The recurrences run on the device until the stop rule halts them. That only proposes a stop: the
 * true residual and the problem's own conditions decide. If they say no, the method goes on to a
 * lower target or, where rounding has parted the recurrence from the truth, restarts from it. */
#include "krylov/solver.h"

#define AR_REAL_BITS 64
#include "krylov/steps.h"

/* A restart is idle unless it leaves at most this share of what was missing. */
static const double WORTHWHILE = 0.7;
/* A shortfall tells little about how far the residual must fall, so it is tested again by then. */
static const double LONGEST_FALL = 1e-4;

static const ar_recurrences *const METHODS[] = {[AR_CG] = &AR_CG_RECURRENCES,
                                                [AR_BICGSTAB] = &AR_BICGSTAB_RECURRENCES,
                                                [AR_MINRES] = &AR_MINRES_RECURRENCES,
                                                [AR_GMRES] = &AR_GMRES_RECURRENCES};

static anyrank_type vector_type(const ar_krylov_system *s) {
    return s->narrow ? ANYRANK_F32 : s->x.type;
}

static anyrank_array as_array(const ar_krylov_solver *k, const void *vector) {
    anyrank_array array = k->system->x;
    array.data = (void *)vector;
    if (vector != k->vectors.x) array.type = vector ? vector_type(k->system) : ANYRANK_NO_TYPE;
    return array;
}

static anyrank_array z_array(const ar_krylov_solver *k) {
    if (!k->vectors.narrow_z) return as_array(k, k->vectors.z);
    anyrank_array z = as_array(k, k->vectors.narrow_z);
    z.type = ANYRANK_F32;
    return z;
}

/* Makes the vectors that the method needs and does not have yet. */
static bool allocate(ar_krylov_solver *k) {
    const ar_krylov_system *s = k->system;
    ar_krylov_vectors *v = &k->vectors;
    const bool by_cg = s->method == AR_CG, by_minres = s->method == AR_MINRES;
    const bool by_bicgstab = s->method == AR_BICGSTAB;
    const struct {
        void **vector;
        bool needed;
    } list[] = {{&v->r, true},
                {&v->p, true},
                {&v->best, s->keep_best},
                {&v->v, !by_cg || !s->a.update_residual},
                {&v->z, !by_cg || !s->m.apply_and_dot},
                {&v->y, by_bicgstab || by_minres},
                {&v->t, by_bicgstab || by_minres},
                {&v->shadow, by_bicgstab},
                {&v->v_before, by_minres},
                {&v->p_before, by_minres}};
    for (int i = 0; i < AR_COUNT(list); i++)
        if (list[i].needed && !*list[i].vector) *list[i].vector = s->a.new_vector(s->self);
    v->narrow_z = NULL;
    return ar_agree(&k->ctx->comm);
}

static void upload_scalars(const ar_krylov_solver *k) {
    ar_copy(&k->ctx->device, k->vectors.scalars, &k->scalars, sizeof k->scalars);
}

static bool fetch_scalars(const ar_solver_group *group) {
    const ar_krylov_solver *first = group->members[0], *last = group->members[group->count - 1];
    ar_krylov_scalars fetched[AR_GROUP_SIZE];
    if (!ar_look(&first->ctx->comm, first->sums, fetched, first->vectors.scalars,
                 (last->place - first->place + 1) * (int64_t)sizeof *fetched) ||
        !ar_check_or_abort(first->ctx))
        return false;
    for (int i = 0; i < group->count; i++)
        group->members[i]->scalars = fetched[group->members[i]->place - first->place];
    return true;
}

/* It changes no bit, since x would take the same steps later. */
static void take_deferred_steps(ar_krylov_solver *k) {
    ar_queue_vector_step(k, AR_UPDATE_X, 0);
    k->scalars.deferred_alpha = k->scalars.deferred_omega = 0;
    k->scalars.save_x = false;
    upload_scalars(k);
}

static void copy_vector(const ar_krylov_solver *k, void *to, const void *from) {
    ar_copy(&k->ctx->device, to, from, k->vectors.count * ar_type_bytes(k->system->x.type));
}

/* With `r` NULL it uses a vector that no later iteration reads, if the operator needs one. */
static bool measure(const ar_krylov_solver *k, void *x, void *r, double *residual, double *larger) {
    const ar_krylov_system *s = k->system;
    ar_dot_request request = ar_request_dots(k, AR_SQUARES, NULL);
    request.halted = NULL;
    double dots[AR_DOTS];
    ar_begin_phase(&k->ctx->device, AR_PHASE_TEST);
    if (!r) r = k->vectors.t ? k->vectors.t : k->vectors.v;
    if (!s->a.residual(s->self, x, r, request) || !ar_total_dots(k->ctx, k->dots, dots))
        return false;
    ar_measure_squares(&k->scalars, dots, residual, larger);
    return true;
}

static bool measure_x(const ar_krylov_solver *k, void *r) {
    return measure(k, k->vectors.x, r, &k->system->residual, &k->system->measure);
}

/* The recurrence runs on below what rounding lets it know, so it is not followed there. */
static double least_trusted(const ar_krylov_solver *k) {
    return k->starting_measure * ar_epsilon(vector_type(k->system));
}

static bool assess(ar_krylov_solver *k) {
    const ar_krylov_system *s = k->system;
    if (!s->assess) return true;
    if (s->method != AR_CG) ar_precondition(k, k->vectors.r, k->vectors.z, (ar_dot_request){0});
    const bool trusted = k->scalars.measure >= least_trusted(k);
    const ar_error_evidence evidence = {z_array(k), k->scalars.inverse_trace,
                                        trusted ? 1 : least_trusted(k) / k->scalars.measure};
    return s->assess(s->self, &evidence, &k->shortfall);
}

static bool residual_is_small(const ar_krylov_solver *k) {
    return !k->monitor->fixed &&
           (k->system->measure <= k->monitor->rule.target || k->system->measure <= k->floor);
}

/* Infinite for a NaN. */
static double worst_shortfall(const ar_krylov_solver *k) {
    const ar_shortfall *s = &k->shortfall;
    return isnan(s->of_recurrence + s->of_iterate) ? INFINITY
                                                   : fmax(s->of_recurrence, s->of_iterate);
}

static bool test_for_convergence(ar_krylov_solver *k) {
    const ar_krylov_system *s = k->system;
    k->shortfall = (ar_shortfall){0};
    k->floor = 0;
    if (k->has_met_target && s->find_floor && !residual_is_small(k) &&
        !s->find_floor(s->self, &k->floor))
        return false;
    if (!residual_is_small(k)) return true;
    if (!assess(k)) return false;
    if (worst_shortfall(k) <= 1) ar_monitor_stop(k->monitor, ANYRANK_STOP_CONVERGED);
    return true;
}

/* Sets the measure at which the recurrence next halts, and lets it go on. */
static void aim(ar_krylov_solver *k) {
    const double now = k->scalars.measure, tolerance = k->monitor->rule.target;
    const double target = k->monitor->fixed ? 0
                          : residual_is_small(k)
                              ? now * fmax(0.5 / worst_shortfall(k), LONGEST_FALL)
                              : fmin(tolerance, now / 2);
    k->scalars.rule.target = fmax(target, least_trusted(k));
    k->scalars.halted = 0;
    upload_scalars(k);
}

/* The recurrence may have taken an iterate for better than it is. */
static bool confirm_best(ar_krylov_solver *k) {
    double saved = INFINITY, unused;
    if (k->vectors.best && !measure(k, k->vectors.best, NULL, &saved, &unused)) return false;
    k->scalars.x_is_best = k->system->residual <= saved || isnan(saved);
    k->scalars.least_residual = k->scalars.x_is_best ? k->system->residual : saved;
    return true;
}

/* From the true residual, which it puts in r. */
static bool begin(const ar_solver_group *group) {
    if (group->count < 1) return true;
    for (int i = 0; i < group->count; i++) {
        ar_krylov_solver *k = group->members[i];
        if (!measure_x(k, k->vectors.r)) return false;
        ar_krylov_scalars *s = &k->scalars;
        s->residual = k->system->residual;
        s->measure = k->starting_measure = k->system->measure;
        s->beta = s->omega = 0;
        s->halted = 0;
        upload_scalars(k);
    }
    bool begun = ar_queue_together(group, METHODS[group->members[0]->system->method]->begin) &&
                 fetch_scalars(group);
    for (int i = 0; begun && i < group->count; i++)
        begun = test_for_convergence(group->members[i]);
    return begun;
}

static bool begin_alone(ar_krylov_solver *k) {
    return begin(&(ar_solver_group){{k}, 1});
}

static bool switch_method(ar_krylov_solver *k) {
    k->system->method = k->system->successor;
    ar_notify(k->ctx, ANYRANK_NOTE, "CG broke down, so %s takes over",
              METHODS[k->system->method]->name);
    k->idle_restarts = 0;
    ar_forget_steps(&k->iterations);
    return allocate(k);
}

static void count_restart(ar_krylov_solver *k, double measure_before) {
    const bool gained = residual_is_small(k) ? worst_shortfall(k) < WORTHWHILE * k->least_shortfall
                                             : k->system->measure < WORTHWHILE * measure_before;
    if (residual_is_small(k)) k->least_shortfall = fmin(k->least_shortfall, worst_shortfall(k));
    k->idle_restarts = gained ? 0 : k->idle_restarts + 1;
}

static bool restart(ar_krylov_solver *k, bool broke_down) {
    const ar_krylov_system *s = k->system;
    count_restart(k, k->starting_measure);
    const bool cg_broke_down = broke_down && s->method == AR_CG;
    const bool hopeless =
        k->idle_restarts > s->most_idle_restarts || (cg_broke_down && !s->definite);
    if (hopeless && !k->monitor->fixed) {
        if (!cg_broke_down || s->successor == AR_CG) {
            ar_monitor_stop(k->monitor,
                            broke_down ? ANYRANK_STOP_BREAKDOWN : ANYRANK_STOP_STAGNATED);
            return true;
        }
        if (!switch_method(k)) return false;
    }
    if (!confirm_best(k) || !begin_alone(k)) return false;
    aim(k);
    return true;
}

/* The recurrence has reached its target. The problem's conditions need z of the true residual,
 * so the restart comes before the test. */
static bool refine(ar_krylov_solver *k) {
    const double before = k->starting_measure;
    if (!begin_alone(k)) return false;
    if (!ar_monitor_continues(k->monitor)) return true;
    count_restart(k, before);
    if (k->idle_restarts > k->system->most_idle_restarts && !k->monitor->fixed)
        ar_monitor_stop(k->monitor, ANYRANK_STOP_STAGNATED);
    aim(k);
    return true;
}

/* After a halt, or the last iteration. */
static bool review(ar_krylov_solver *k) {
    const anyrank_stop halt = (anyrank_stop)k->scalars.halted;
    take_deferred_steps(k);
    k->has_met_target = halt == ANYRANK_STOP_CONVERGED;
    if (k->system->refines && (!halt || halt == ANYRANK_STOP_CONVERGED)) return refine(k);
    if (!measure_x(k, NULL) || (!k->system->refines && !test_for_convergence(k))) return false;
    if (!ar_monitor_continues(k->monitor)) return true;
    /* Rounding can hide a breakdown of BiCGSTAB, which another shadow residual would avoid. */
    if (halt == ANYRANK_STOP_STAGNATED && k->system->method == AR_BICGSTAB && !k->idle_restarts) {
        k->scalars.rule.best_at = k->scalars.iteration;
        return restart(k, false);
    }
    if (halt == ANYRANK_STOP_DIVERGED || halt == ANYRANK_STOP_STAGNATED) {
        ar_monitor_stop(k->monitor, halt);
        return true;
    }
    const bool tracks_truth = k->system->measure <= 2 * k->scalars.measure;
    const bool x_will_do = residual_is_small(k) && k->shortfall.of_iterate <= 1;
    if (halt == ANYRANK_STOP_BREAKDOWN || k->scalars.measure <= least_trusted(k) ||
        !(tracks_truth || x_will_do))
        return restart(k, halt == ANYRANK_STOP_BREAKDOWN);
    aim(k);
    return true;
}

static bool iterate(void *solver) {
    ar_krylov_solver *k = solver;
    ar_begin_phase(&k->ctx->device, AR_PHASE_STEP);
    return METHODS[k->system->method]->iterate(k);
}

static bool queue_in_one_kernel(ar_krylov_solver *k, int64_t count) {
    const ar_krylov_system *s = k->system;
    if (!s->a.repeat_iteration) return false;
    ar_recorded_iteration iteration = {0};
    k->recording = &iteration;
    iterate(k);
    k->recording = NULL;
    return s->a.repeat_iteration(s->self, &k->vectors, &iteration, count);
}

/* A preconditioner's kernels do not heed a halt, and GMRES's next step depends on its last. So the
 * host looks after each of their iterations. */
static bool queue_iterations(const ar_solver_group *group) {
    ar_krylov_solver *k = group->members[0];
    const ar_krylov_system *s = k->system;
    const ar_monitor *monitor = k->monitor;
    ar_begin_phase(&k->ctx->device, AR_PHASE_STEP);
    if (s->m.apply || s->method == AR_GMRES || group->count > 1)
        return ar_queue_together(group, METHODS[s->method]->iterate);
    const int64_t batch =
        s->queued ? ar_min(s->queued, AR_MOST_QUEUED) : ar_monitor_batch(monitor, s->work);
    const int64_t count = ar_min(batch, monitor->limit - monitor->outcome.iterations);
    return queue_in_one_kernel(k, count) || ar_queue_steps(&k->iterations, count);
}

static bool take_stock(ar_krylov_solver *k) {
    ar_monitor *monitor = k->monitor;
    int64_t *made = &monitor->outcome.iterations;
    while (++*made < k->scalars.iteration)
        ar_monitor_record(monitor, &k->scalars.history[*made % AR_MOST_QUEUED]);
    const bool reviewing = k->scalars.halted || *made == monitor->limit;
    if (reviewing && !review(k)) return false;
    ar_monitor_record(monitor, reviewing ? &k->system->residual : &k->scalars.residual);
    return true;
}

static ar_state state_of(ar_krylov_solver *k) {
    const ar_krylov_vectors *v = &k->vectors;
    ar_krylov_scalars *s = &k->scalars;
    return (ar_state){{{"x", as_array(k, v->x)},
                       {"best_x", as_array(k, v->best)},
                       {"r", as_array(k, v->r)},
                       {"p", as_array(k, v->p)},
                       {"z", v->shadow ? (anyrank_array){0} : z_array(k)},
                       {"v", as_array(k, v->shadow || v->v_before ? v->v : NULL)},
                       {"shadow", as_array(k, v->shadow)},
                       {"v_before", as_array(k, v->v_before)},
                       {"p_before", as_array(k, v->p_before)},
                       {"minres", v->v_before ? ar_values(ANYRANK_F64, &s->minres,
                                                          sizeof s->minres / sizeof(double))
                                              : (anyrank_array){0}},
                       ar_real_part("rho", &s->rho),
                       ar_real_part("beta", &s->beta),
                       ar_real_part("omega", &s->omega),
                       ar_real_part("inverse_trace", &s->inverse_trace),
                       ar_real_part("direction_growth", &s->direction_growth),
                       ar_real_part("residual", &s->residual),
                       ar_real_part("measure", &s->measure),
                       ar_real_part("target", &s->rule.target),
                       ar_real_part("ceiling", &s->rule.ceiling),
                       ar_real_part("best", &s->rule.best),
                       ar_count_part("best_at", &s->rule.best_at),
                       ar_real_part("least_residual", &s->least_residual),
                       ar_count_part("x_is_best", &s->x_is_best),
                       ar_real_part("starting_measure", &k->starting_measure),
                       ar_real_part("least_shortfall", &k->least_shortfall),
                       ar_count_part("idle_restarts", &k->idle_restarts)},
                      k->system->mapping};
}

/* A checkpoint comes after the beginning, which shows where the preconditioner keeps z. */
static bool start(ar_krylov_solver *k) {
    ar_monitor *monitor = k->monitor;
    k->scalars.least_residual = k->system->residual;
    k->scalars.x_is_best = true;
    k->scalars.rule.ceiling *= fmax(k->system->measure, 1);
    k->scalars.rule.best = k->system->measure;
    k->scalars.rule.best_at = monitor->outcome.iterations;
    aim(k);
    ar_state state = state_of(k);
    const bool continues = k->system->continues || ar_will_resume(k->ctx);
    if (!ar_resume(monitor, &state)) return false;
    if (!continues) ar_monitor_record(monitor, &k->system->residual);
    k->scalars.iteration = monitor->outcome.iterations;
    upload_scalars(k);
    return true;
}

static bool finish(ar_krylov_solver *k) {
    const anyrank_stop stop = k->monitor->outcome.stop;
    if (stop == ANYRANK_STOP_CONVERGED) return true;
    if (stop == ANYRANK_STOP_INTERRUPTED) return measure_x(k, NULL) && assess(k);
    if (k->monitor->fixed || !k->vectors.best) return assess(k);
    if (!confirm_best(k)) return false;
    if (!k->scalars.x_is_best) copy_vector(k, k->vectors.x, k->vectors.best);
    return measure_x(k, NULL) && assess(k);
}

/* GMRES waits for its restart, so that its basis need not be saved. */
static bool save_if_due(ar_krylov_solver *k) {
    if (!ar_checkpoint_due(k->monitor) || k->basis_used) return true;
    take_deferred_steps(k);
    return ar_save(k->monitor, state_of(k));
}

static bool leaves_work_for_others(const ar_krylov_solver *k) {
    return ar_monitor_continues(k->monitor) ||
           (k->monitor->outcome.stop == ANYRANK_STOP_CONVERGED && k->system->residual > 0);
}

/* Those whose method is the first one's. The others wait for their turn. */
static ar_solver_group still_going(const ar_solver_group *all) {
    ar_solver_group going = {0};
    for (int i = 0; i < all->count; i++) {
        ar_krylov_solver *k = all->members[i];
        if (k->system->is_dispensable && ar_monitor_continues(k->monitor) &&
            !leaves_work_for_others(all->members[0]))
            ar_monitor_stop(k->monitor, ANYRANK_STOP_INTERRUPTED);
        if (ar_monitor_continues(k->monitor) &&
            (!going.count || k->system->method == going.members[0]->system->method))
            going.members[going.count++] = k;
    }
    return going;
}

static bool for_all(const ar_solver_group *group, bool (*step)(ar_krylov_solver *)) {
    for (int i = 0; i < group->count; i++)
        if (!step(group->members[i])) return false;
    return true;
}

static bool prepare(ar_krylov_solver *k) {
    if (!allocate(k)) return false;
    if (k->vectors.best) copy_vector(k, k->vectors.best, k->vectors.x);
    return true;
}

static bool run(const ar_solver_group *all) {
    if (!for_all(all, prepare) || !begin(all) || !for_all(all, start)) return false;
    for (ar_solver_group going; (going = still_going(all)).count;)
        if (!queue_iterations(&going) || !fetch_scalars(&going) || !for_all(&going, take_stock) ||
            !for_all(&going, save_if_due))
            return false;
    return for_all(all, finish);
}

static void set_up(ar_krylov_solver *k, ar_krylov_system *s, const ar_reduction *sums,
                   ar_krylov_scalars *scalars, int place, int count) {
    anyrank_context *ctx = s->monitor->ctx;
    *k = (ar_krylov_solver){.ctx = ctx,
                            .system = s,
                            .monitor = s->monitor,
                            .kernels = AR_KERNELS(krylov, &ctx->device, vector_type(s)),
                            .vectors = {.count = s->count,
                                        .x = s->x.data,
                                        .wide_x = vector_type(s) != s->x.type,
                                        .inverse_diagonal = s->m.inverse_diagonal,
                                        .scalars = scalars + place},
                            .sums = sums,
                            .place = place,
                            .dots = (ar_dots *)sums->mine + place,
                            .companions = count,
                            .iterations = {ctx, iterate, k, .work = s->work},
                            .scalars = {s->scale, s->reference, s->weighted_reference, s->negative,
                                        .rule = s->monitor->rule},
                            .least_shortfall = INFINITY};
    if (s->monitor->fixed) k->scalars.rule.ceiling = INFINITY, k->scalars.rule.patience = INT64_MAX;
    if (ar_checkpoint_lists(ctx, "shadow")) s->method = AR_BICGSTAB;
    if (ar_checkpoint_lists(ctx, "minres")) s->method = AR_MINRES;
}

static bool take_down(ar_krylov_solver *k) {
    ar_device *device = &k->ctx->device;
    ar_forget_steps(&k->iterations);
    const ar_krylov_vectors *v = &k->vectors;
    const void *const spent[] = {v->best, v->r, v->p,      v->v,        v->z,
                                 v->y,    v->t, v->shadow, v->v_before, v->p_before};
    for (int i = 0; i < AR_COUNT(spent); i++)
        ar_free(device, spent[i]);
    for (int64_t i = 0; i < k->basis_made; i++)
        ar_free(device, k->basis[i].direction), ar_free(device, k->basis[i].image);
    k->system->inverse_trace = k->system->method == AR_CG ? k->scalars.inverse_trace : 0;
    return true;
}

bool ar_krylov_solve(ar_krylov_system *systems, int count) {
    anyrank_context *ctx = systems->monitor->ctx;
    ar_krylov_scalars *scalars = ar_allocate(&ctx->device, AR_BACKEND, count, sizeof *scalars);
    const ar_reduction sums = ar_new_reduction(&ctx->comm, (int64_t)count * AR_DOTS * AR_SUM_WORDS);
    if (!ar_agree(&ctx->comm)) return false;
    ar_krylov_solver solvers[AR_GROUP_SIZE];
    ar_solver_group all = {.count = count};
    for (int i = 0; i < count; i++)
        set_up(all.members[i] = &solvers[i], &systems[i], &sums, scalars, i, count);
    const bool finished = run(&all);
    for_all(&all, take_down);
    return finished;
}
