/* Jacobi, conjugate gradients and BiCGSTAB, and when to stop them.
 *
 * A Krylov method's recurrence only proposes a stop. The true residual decides, and if it says no,
 * the method starts afresh from it. A breakdown is met in the same way. */
#include "solve/system.h"

#include "base/array_kernels.h"
#include "mpi/collective.h"

#include <math.h>

enum { USUAL_INTERVAL = 240, LONGEST_STRIDE = 1920, LEAST_PATIENCE = 1000, MOST_IDLE_RESTARTS = 4 };
static const double DIVERGED = 1e10;

bool ar_update_residual(ar_system *s) {
    ar_begin_phase(&s->ctx->device, AR_PHASE_TEST);
    double dots[2];
    if (!ar_multiply(
            s,
            (ar_row_pass){
                .step = AR_SUBTRACT, .x = s->x, .b = s->b, .out = s->r, .weight = s->scale},
            dots))
        return false;
    s->residual = sqrt(dots[0]) / s->reference;
    return true;
}

static void give_up(ar_system *s, anyrank_stop stop) {
    static const char *const advice[] = {
        [ANYRANK_SOLVE_JACOBI] = "try the method cg or bicgstab, which auto chooses between",
        [ANYRANK_SOLVE_CG] =
            "the matrix may be singular or not positive definite; try the method bicgstab",
        [ANYRANK_SOLVE_BICGSTAB] =
            "the matrix may be singular, or need a stronger preconditioner than its diagonal"};
    if (stop == ANYRANK_STOP_STAGNATED && s->residual < sqrt(ar_epsilon(s->type)) * 10) {
        ar_monitor_stop_at_floor(&s->monitor, s->residual, s->type);
        return;
    }
    ar_monitor_stop(&s->monitor, stop);
    ar_notify(s->ctx, ANYRANK_WARNING, "the iteration %s; %s",
              stop == ANYRANK_STOP_DIVERGED    ? "diverges"
              : stop == ANYRANK_STOP_BREAKDOWN ? "broke down"
                                               : "makes no progress",
              advice[s->options.method]);
}

/* Records a residual, and says whether to give up. A Krylov method's residual may rest for about as
 * many iterations as there are unknowns. */
static anyrank_stop watch(ar_system *s, double residual) {
    const int64_t now = s->monitor.outcome.iterations;
    ar_monitor_record(&s->monitor, &residual);
    if (residual < s->best * (1 - 1e-9)) s->best = residual, s->best_at = now;
    if (s->monitor.fixed) return ANYRANK_STOP_DONE;
    if (!(residual <= DIVERGED * s->first)) return ANYRANK_STOP_DIVERGED;
    const int64_t patience =
        ar_max(LEAST_PATIENCE,
               s->options.method == ANYRANK_SOLVE_JACOBI ? s->a.order / 16 : 2 * s->a.order);
    return now - s->best_at > patience ? ANYRANK_STOP_STAGNATED : ANYRANK_STOP_DONE;
}

static bool met_tolerance(ar_system *s) {
    const bool met = !s->monitor.fixed && s->residual <= s->options.tolerance;
    if (met) ar_monitor_stop(&s->monitor, ANYRANK_STOP_CONVERGED);
    return met;
}

/* Resumes, or else tests the starting guess. */
static bool start(ar_system *s, ar_state state) {
    s->best = INFINITY;
    s->first = fmax(s->residual, 1);
    if (!ar_resume(&s->monitor, &state)) return false;
    if (s->monitor.outcome.resumed_from) return true;
    watch(s, s->residual);
    met_tolerance(s);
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
            ar_multiply(s, pass, NULL);
            count--;
        }
        *spare = s->x;
        s->x = pass.out;
    }
}

static ar_state jacobi_state(ar_system *s) {
    return (ar_state){{{"x", ar_vector_array(s, s->x)},
                       ar_real_part("best", &s->best),
                       ar_count_part("best_at", &s->best_at)}};
}

static bool jacobi(ar_system *s) {
    ar_monitor *monitor = &s->monitor;
    void *spare = ar_new_vector(s);
    if (!ar_agree(&s->ctx->comm) || !start(s, jacobi_state(s))) return false;
    const int64_t interval = s->options.check_every ? s->options.check_every : USUAL_INTERVAL;
    while (ar_monitor_continues(monitor)) {
        bool testing;
        sweep(s, &spare, ar_monitor_stride(monitor, interval, LONGEST_STRIDE, &testing));
        if (!(testing ? ar_update_residual(s) : ar_monitor_tick(monitor))) return false;
        const anyrank_stop verdict = testing ? watch(s, s->residual) : ANYRANK_STOP_DONE;
        if (testing && !met_tolerance(s) && verdict) give_up(s, verdict);
        if (ar_checkpoint_due(monitor) && !ar_save(monitor, jacobi_state(s))) return false;
    }
    return !monitor->fixed || ar_update_residual(s);
}

typedef struct {
    void *p, *v, *y, *t, *shadow; /* CG's z is y, and its A p is v */
    double rho, previous_rho, alpha, omega;
    int64_t method, steps, idle_restarts; /* `steps` count from the last fresh start */
} krylov;

static void step_x(const ar_system *s, double length, const void *direction) {
    ar_combine(
        s, (ar_combination){s->x, .terms = {s->x, direction}, .factors = {1, length / s->scale}},
        NULL);
}

/* Each method's step gives the recurrence's squared residual, or NaN at a breakdown. */

static bool cg_step(ar_system *s, krylov *k, double *square) {
    const bool fresh = k->steps == 0;
    double dots[2];
    if (fresh && !ar_combine(s, (ar_combination){s->r, k->y, {s->r}, k->y, {1}}, dots))
        return false;
    if (fresh) k->rho = dots[1];
    ar_combine(s,
               (ar_combination){k->p, .terms = {k->y, fresh ? NULL : k->p},
                                .factors = {1, fresh ? 0 : k->rho / k->previous_rho}},
               NULL);
    if (!ar_multiply(s, (ar_row_pass){.x = k->p, .out = k->v, .partner = k->p}, dots)) return false;
    const double alpha = k->rho / dots[1];
    *square = NAN;
    if (!(alpha > 0 && isfinite(alpha))) return true;
    step_x(s, alpha, k->p);
    if (!ar_combine(s, (ar_combination){s->r, k->y, {s->r, k->v}, k->y, {1, -alpha}}, dots))
        return false;
    k->previous_rho = k->rho;
    k->rho = dots[1];
    *square = dots[0];
    return true;
}

static bool bicgstab_step(ar_system *s, krylov *k, double *square) {
    const bool fresh = k->steps == 0;
    double dots[2];
    *square = NAN;
    const double beta = fresh ? 0 : k->rho / k->previous_rho * (k->alpha / k->omega);
    if (k->rho == 0 || !isfinite(beta)) return true;
    ar_combine(s,
               (ar_combination){k->p,
                                k->y,
                                {s->r, fresh ? NULL : k->p, fresh ? NULL : k->v},
                                NULL,
                                {1, beta, -beta * k->omega}},
               NULL);
    if (!ar_multiply(s, (ar_row_pass){.x = k->y, .out = k->v, .partner = k->shadow}, dots))
        return false;
    k->alpha = k->rho / dots[1];
    if (!isfinite(k->alpha)) return true;
    step_x(s, k->alpha, k->y);
    ar_combine(s, (ar_combination){s->r, k->y, {s->r, k->v}, NULL, {1, -k->alpha}}, NULL);
    if (!ar_multiply(s, (ar_row_pass){.x = k->y, .out = k->t, .partner = s->r}, dots)) return false;
    k->omega = dots[0] > 0 ? dots[1] / dots[0] : 0;
    step_x(s, k->omega, k->y);
    if (!ar_combine(s, (ar_combination){s->r, NULL, {s->r, k->t}, k->shadow, {1, -k->omega}}, dots))
        return false;
    k->previous_rho = k->rho;
    k->rho = dots[1];
    *square = dots[0];
    return true;
}

/* BiCGSTAB's shadow residual is the residual itself, unless that has just led nowhere. */
static bool start_afresh(ar_system *s, krylov *k) {
    k->steps = 0;
    if (s->options.method == ANYRANK_SOLVE_CG) return true;
    if (k->idle_restarts) {
        const ar_generator noise = {.pattern = AR_UNIFORM, .seed = s->monitor.outcome.iterations};
        ar_kernels_for(&s->ctx->device, s->type)
            ->array->generate(&s->ctx->device, &noise, s->a.first_row, s->a.rows, k->shadow);
    }
    double dots[2];
    const bool made = ar_combine(
        s, (ar_combination){k->shadow, NULL, {k->idle_restarts ? k->shadow : s->r}, s->r, {1}},
        dots);
    k->rho = dots[1];
    return made;
}

/* Once the true residual has refused a stop: gives up, or starts afresh, maybe by BiCGSTAB. */
static bool restart(ar_system *s, krylov *k, bool gained, bool broke, anyrank_stop verdict) {
    const bool by_cg = s->options.method == ANYRANK_SOLVE_CG;
    k->idle_restarts = gained ? 0 : k->idle_restarts + 1;
    if (!s->monitor.fixed && !verdict &&
        (k->idle_restarts > MOST_IDLE_RESTARTS || (broke && by_cg)))
        verdict = broke ? ANYRANK_STOP_BREAKDOWN : ANYRANK_STOP_STAGNATED;
    if (verdict == ANYRANK_STOP_BREAKDOWN && by_cg && s->may_switch) {
        ar_notify(s->ctx, ANYRANK_NOTE, "CG broke down, so BiCGSTAB takes over");
        k->method = s->options.method = ANYRANK_SOLVE_BICGSTAB;
        k->idle_restarts = 0;
    } else if (verdict) {
        give_up(s, verdict);
    }
    return start_afresh(s, k);
}

static bool krylov_iteration(ar_system *s, krylov *k) {
    ar_monitor *monitor = &s->monitor;
    ar_begin_phase(&s->ctx->device, AR_PHASE_STEP);
    double square;
    if (!(s->options.method == ANYRANK_SOLVE_CG ? cg_step : bicgstab_step)(s, k, &square))
        return false;
    k->steps++;
    monitor->outcome.iterations++;
    const double before = s->residual, proposed = sqrt(square) / s->reference;
    const bool restarts =
        !(proposed > fmax(monitor->fixed ? 0 : fmin(s->options.tolerance, before / 2),
                          before * ar_epsilon(s->type) / 16));
    if (restarts && !ar_update_residual(s)) return false;
    const anyrank_stop verdict = watch(s, restarts ? s->residual : proposed);
    if (!restarts && !verdict && ar_monitor_continues(monitor)) return true;

    if (!restarts && !ar_update_residual(s)) return false;
    if (met_tolerance(s) || (!verdict && !ar_monitor_continues(monitor))) return true;
    return restart(s, k, s->residual < 0.7 * before, isnan(square), verdict);
}

static ar_state krylov_state(ar_system *s, krylov *k) {
    return (ar_state){{{"x", ar_vector_array(s, s->x)},
                       {"r", ar_vector_array(s, s->r)},
                       {"p", ar_vector_array(s, k->p)},
                       {"v", ar_vector_array(s, k->v)},
                       {"y", ar_vector_array(s, k->y)},
                       {"shadow", ar_vector_array(s, k->shadow)},
                       ar_real_part("rho", &k->rho),
                       ar_real_part("previous_rho", &k->previous_rho),
                       ar_real_part("alpha", &k->alpha),
                       ar_real_part("omega", &k->omega),
                       ar_count_part("method", &k->method),
                       ar_count_part("steps", &k->steps),
                       ar_count_part("idle_restarts", &k->idle_restarts),
                       ar_real_part("residual", &s->residual),
                       ar_real_part("best", &s->best),
                       ar_count_part("best_at", &s->best_at)}};
}

static bool krylov_solve(ar_system *s) {
    ar_monitor *monitor = &s->monitor;
    krylov k = {.p = ar_new_vector(s),
                .v = ar_new_vector(s),
                .y = ar_new_vector(s),
                .t = ar_new_vector(s),
                .shadow = ar_new_vector(s),
                .method = s->options.method};
    if (!ar_agree(&s->ctx->comm) || !start(s, krylov_state(s, &k))) return false;
    s->options.method = (anyrank_solve_method)k.method;
    if (!monitor->outcome.resumed_from && !start_afresh(s, &k)) return false;
    while (ar_monitor_continues(monitor)) {
        if (!krylov_iteration(s, &k)) return false;
        if (ar_checkpoint_due(monitor) && !ar_save(monitor, krylov_state(s, &k))) return false;
    }
    return true;
}

bool ar_iterate(ar_system *s) {
    return (s->options.method == ANYRANK_SOLVE_JACOBI ? jacobi(s) : krylov_solve(s)) &&
           (s->monitor.outcome.stop != ANYRANK_STOP_INTERRUPTED || ar_update_residual(s));
}
