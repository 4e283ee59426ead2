/* Jacobi, conjugate gradients and BiCGSTAB, and when to stop them.
 *
 * A Krylov method's recurrence only proposes a stop. The true residual decides, and if it says no,
 * the method starts afresh from it. A breakdown is met in the same way. */
#include "solve/system.h"

#include "base/array_kernels.h"
#include "mpi/collective.h"

#include <math.h>

enum { USUAL_INTERVAL = 240, LEAST_PATIENCE = 1000, MOST_IDLE_RESTARTS = 4 };
static const double DIVERGED = 1e10;

bool ar_update_residual(ar_system *s) {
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
    const bool jacobi = s->options.method == ANYRANK_SOLVE_JACOBI;
    ar_loop_stop(&s->loop, stop);
    if (stop == ANYRANK_STOP_STAGNATED && s->residual < sqrt(ar_epsilon(s->type)) * 10)
        ar_notify(
            s->ctx, ANYRANK_WARNING,
            "rounding keeps the residual from getting below %.2g; a tolerance of %.0e would do%s",
            s->residual, pow(10, ceil(log10(1.5 * s->residual))),
            s->type == ANYRANK_F32 ? ", or precision f64" : "");
    else
        ar_notify(
            s->ctx, ANYRANK_WARNING, "the iteration %s; %s",
            stop == ANYRANK_STOP_DIVERGED    ? "diverges"
            : stop == ANYRANK_STOP_BREAKDOWN ? "broke down"
                                             : "makes no progress",
            jacobi ? "try the method cg or bicgstab, which auto chooses between"
            : s->options.method == ANYRANK_SOLVE_CG
                ? "the matrix may be singular or not positive definite; try the method bicgstab"
                : "the matrix may be singular, or need a stronger preconditioner than its "
                  "diagonal");
}

/* Records a residual, and says whether to give up. A Krylov method's residual may rest for about as
 * many iterations as there are unknowns. */
static anyrank_stop watch(ar_system *s, double residual) {
    const int64_t now = s->loop.outcome.iterations;
    ar_loop_record(&s->loop, &residual, "residual", s->options.tolerance);
    if (residual < s->best * (1 - 1e-9)) s->best = residual, s->best_at = now;
    if (s->loop.fixed) return ANYRANK_STOP_DONE;
    if (!(residual <= DIVERGED * s->first)) return ANYRANK_STOP_DIVERGED;
    const int64_t patience =
        ar_max(LEAST_PATIENCE,
               s->options.method == ANYRANK_SOLVE_JACOBI ? s->a.order / 16 : 2 * s->a.order);
    return now - s->best_at > patience ? ANYRANK_STOP_STAGNATED : ANYRANK_STOP_DONE;
}

static bool met_tolerance(ar_system *s) {
    const bool met = !s->loop.fixed && s->residual <= s->options.tolerance;
    if (met) ar_loop_stop(&s->loop, ANYRANK_STOP_CONVERGED);
    return met;
}

static void sweep(ar_system *s, void **spare, int64_t count) {
    s->loop.outcome.iterations += count;
    while (count > 0) {
        const ar_row_pass pass = {
            .step = AR_RELAX, .x = s->x, .b = s->b, .out = *spare, .weight = s->options.omega};
        const int64_t most = s->options.block ? ar_min(count, s->options.block) : count;
        if (s->ctx->ranks == 1)
            count -= s->kernels->relax(&s->ctx->device, &s->a, &pass, most);
        else
            count -= ar_multiply(s, pass, NULL);
        *spare = s->x;
        s->x = pass.out;
    }
}

static bool jacobi(ar_system *s) {
    ar_loop *loop = &s->loop;
    void *spare = ar_new_vector(s);
    if (!ar_agree(s->ctx)) return false;
    const int64_t interval =
        s->options.check_every ? s->options.check_every : USUAL_INTERVAL * (loop->fixed ? 8L : 1L);
    while (ar_loop_continues(loop)) {
        sweep(s, &spare, ar_min(interval, loop->limit - loop->outcome.iterations));
        if (loop->fixed) {
            if (!ar_total(s->ctx, NULL, 0, NULL)) return false;
            ar_loop_tick(loop);
            continue;
        }
        if (!ar_update_residual(s)) return false;
        const anyrank_stop verdict = watch(s, s->residual);
        if (!met_tolerance(s) && verdict) give_up(s, verdict);
    }
    return !loop->fixed || ar_update_residual(s);
}

typedef struct {
    void *p, *v, *y, *t, *shadow; /* CG's z is y, and its A p is v */
    double rho, previous_rho, alpha, omega;
    bool fresh;
} krylov;

static void step_x(const ar_system *s, double length, const void *direction) {
    ar_combine(
        s, (ar_combination){s->x, .terms = {s->x, direction}, .factors = {1, length / s->scale}},
        NULL);
}

/* Each method's step gives the recurrence's squared residual, or NaN at a breakdown. */

static bool cg_step(ar_system *s, krylov *k, double *square) {
    double dots[2];
    if (k->fresh && !ar_combine(s, (ar_combination){s->r, k->y, {s->r}, k->y, {1}}, dots))
        return false;
    if (k->fresh) k->rho = dots[1];
    ar_combine(s,
               (ar_combination){k->p, .terms = {k->y, k->fresh ? NULL : k->p},
                                .factors = {1, k->fresh ? 0 : k->rho / k->previous_rho}},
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
    double dots[2];
    *square = NAN;
    const double beta = k->fresh ? 0 : k->rho / k->previous_rho * (k->alpha / k->omega);
    if (k->rho == 0 || !isfinite(beta)) return true;
    ar_combine(s,
               (ar_combination){k->p,
                                k->y,
                                {s->r, k->fresh ? NULL : k->p, k->fresh ? NULL : k->v},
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
static bool start_afresh(ar_system *s, krylov *k, int idle_restarts) {
    k->fresh = true;
    if (s->options.method == ANYRANK_SOLVE_CG) return true;
    if (idle_restarts) {
        const ar_generator noise = {.pattern = AR_UNIFORM, .seed = s->loop.outcome.iterations};
        ar_kernels_for(&s->ctx->device, s->type)
            ->array->generate(&s->ctx->device, &noise, s->a.first_row, s->a.rows, k->shadow);
    }
    double dots[2];
    const bool made = ar_combine(
        s, (ar_combination){k->shadow, NULL, {idle_restarts ? k->shadow : s->r}, s->r, {1}}, dots);
    k->rho = dots[1];
    return made;
}

static bool krylov_solve(ar_system *s, bool may_switch) {
    ar_loop *loop = &s->loop;
    krylov k = {.p = ar_new_vector(s),
                .v = ar_new_vector(s),
                .y = ar_new_vector(s),
                .t = ar_new_vector(s),
                .shadow = ar_new_vector(s)};
    int idle_restarts = 0;
    if (!ar_agree(s->ctx) || !start_afresh(s, &k, 0)) return false;
    while (ar_loop_continues(loop)) {
        const bool by_cg = s->options.method == ANYRANK_SOLVE_CG;
        double square;
        if (!(by_cg ? cg_step : bicgstab_step)(s, &k, &square)) return false;
        k.fresh = false;
        loop->outcome.iterations++;
        const double before = s->residual, proposed = sqrt(square) / s->reference;
        const bool broke = isnan(square);
        const bool restarts =
            !(proposed > fmax(loop->fixed ? 0 : fmin(s->options.tolerance, before / 2),
                              before * ar_epsilon(s->type) / 16));
        if (restarts && !ar_update_residual(s)) return false;
        anyrank_stop verdict = watch(s, restarts ? s->residual : proposed);
        if (!restarts && !verdict && ar_loop_continues(loop)) continue;

        if (!restarts && !ar_update_residual(s)) return false;
        if (met_tolerance(s) || (!verdict && !ar_loop_continues(loop))) break;
        idle_restarts = s->residual < 0.7 * before ? 0 : idle_restarts + 1;
        if (!loop->fixed && !verdict && (idle_restarts > MOST_IDLE_RESTARTS || (broke && by_cg)))
            verdict = broke ? ANYRANK_STOP_BREAKDOWN : ANYRANK_STOP_STAGNATED;
        if (verdict == ANYRANK_STOP_BREAKDOWN && by_cg && may_switch) {
            ar_notify(s->ctx, ANYRANK_NOTE, "CG broke down, so BiCGSTAB takes over");
            s->options.method = ANYRANK_SOLVE_BICGSTAB;
            idle_restarts = 0;
        } else if (verdict) {
            give_up(s, verdict);
        }
        if (!start_afresh(s, &k, idle_restarts)) return false;
    }
    return true;
}

bool ar_iterate(ar_system *s, bool may_switch) {
    s->best = INFINITY;
    s->first = fmax(s->residual, 1);
    watch(s, s->residual);
    if (met_tolerance(s)) return true;
    return s->options.method == ANYRANK_SOLVE_JACOBI ? jacobi(s) : krylov_solve(s, may_switch);
}
