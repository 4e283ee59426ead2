/* Conjugate gradients, preconditioned by a V-cycle.
 *
 * A p is cheap to apply twice and dear to store, so it is not stored, and the step along p is taken
 * when p is next read. The recurrence's residual only proposes a stop: the true one decides. */
#include "poisson/multigrid.h"

#include "mpi/collective.h"

#include <math.h>

enum { USUAL_LIMIT = 200 };

typedef struct {
    ar_poisson_run *run;
    ar_level *finest;
    void *r, *p; /* both times run->scale */
    ar_exchange ghosts;
    int64_t nodes;
    double product; /* r . z */
    double owed;    /* the step along p that u has yet to take; 0 at a start */
} solver;

static void advance(const solver *s, const float *z, double keep) {
    const ar_poisson *p = s->run->p;
    p->kernels->advance(&p->ctx->device, s->nodes, s->run->u, s->p, z, s->owed / s->run->scale,
                        keep);
}

/* Gives the recurrence's residual, or NaN if rounding has left no direction of descent. */
static bool iterate(solver *s, double *residual) {
    const ar_poisson *p = s->run->p;
    double product, energy, squares;
    ar_begin_phase(&p->ctx->device, AR_PHASE_CYCLE);
    if (!ar_v_cycle(p, &product)) return false;
    ar_begin_phase(&p->ctx->device, AR_PHASE_STEP);
    advance(s, s->finest->x, s->owed != 0 ? product / s->product : 0);
    s->product = product;
    s->owed = 0;
    ar_exchange_run(&p->ctx->comm, &s->ghosts, s->p, s->p);

    ar_pass pass = ar_pass_over(&p->a, AR_PAP);
    pass.in = s->p;
    if (!ar_total_pass(p, p->kernels, &pass, &energy, NULL)) return false;
    *residual = NAN;
    if (!(product > 0 && energy > 0 && isfinite(product / energy))) return true;

    pass.step = AR_UPDATE_RESIDUAL;
    pass.weight = s->owed = product / energy;
    pass.out = s->r;
    ar_fuse_presmoothing(p, &pass);
    if (!ar_total_pass(p, p->kernels, &pass, &squares, NULL)) return false;
    *residual = sqrt(squares) / s->run->reference;
    return true;
}

/* Brings u up to date and starts afresh from its true residual. */
static bool restart(solver *s) {
    if (s->owed != 0) advance(s, NULL, 0);
    s->owed = 0;
    return ar_measure_residual(s->run, s->r);
}

/* A restart that gains little has met the rounding floor, or else the method has failed. */
static bool judge(ar_poisson_run *run, double before) {
    if (run->residual <= run->p->options.tolerance) {
        ar_monitor_stop(&run->monitor, ANYRANK_STOP_CONVERGED);
    } else if (!(run->residual < 0.7 * before)) {
        bool at_floor;
        if (!ar_at_rounding_floor(run, &at_floor)) return false;
        if (at_floor)
            ar_monitor_stop_at_floor(&run->monitor, run->residual, run->p->type);
        else
            ar_monitor_stop(&run->monitor, ANYRANK_STOP_BREAKDOWN);
    }
    return true;
}

static ar_state state_of(solver *s) {
    const ar_poisson *p = s->run->p;
    return (ar_state){{{"u", ar_field_array(p, p->type, s->run->u)},
                       {"r", ar_field_array(p, p->type, s->r)},
                       {"p", ar_field_array(p, p->type, s->p)},
                       {"cycle_source", ar_field_array(p, ANYRANK_F32, s->finest->b)},
                       {"cycle_start", ar_field_array(p, ANYRANK_F32, s->finest->x)},
                       ar_real_part("product", &s->product),
                       ar_real_part("owed", &s->owed),
                       ar_real_part("residual", &s->run->residual)}};
}

static bool start(solver *s) {
    ar_poisson_run *run = s->run;
    ar_state state = state_of(s);
    if (!ar_resume(&run->monitor, &state)) return false;
    if (run->monitor.outcome.resumed_from) return true;
    if (!restart(s)) return false;
    ar_monitor_record(&run->monitor, &run->residual);
    return run->monitor.fixed || judge(run, INFINITY);
}

bool ar_solve_by_multigrid(ar_poisson_run *run) {
    const ar_poisson *p = run->p;
    const ar_subdomain *subdomain = &p->a.subdomain;
    const int64_t size = ar_type_bytes(p->type);
    const double tolerance = p->options.tolerance;
    ar_monitor *monitor = &run->monitor;
    *monitor = ar_monitor_begin(
        p->ctx, (ar_monitor_settings){p->options.iterations, p->options.max_iterations, USUAL_LIMIT,
                                      "residual", .target = tolerance});
    solver s = {.run = run,
                .finest = p->multigrid->levels,
                .r = ar_new_field(&p->ctx->device, subdomain, 1, size),
                .p = ar_new_field(&p->ctx->device, subdomain, 1, size),
                .ghosts = ar_plan_ghosts(p->ctx, subdomain, p->starts, 1, size),
                .nodes = subdomain->planes * ar_plane_size(subdomain)};
    if (!ar_agree(&p->ctx->comm) || !start(&s)) return false;

    while (ar_monitor_continues(monitor)) {
        double residual;
        if (!iterate(&s, &residual)) return false;
        monitor->outcome.iterations++;
        /* The recurrence runs on below what u can hold, so it is not followed there. */
        const double before = run->residual;
        const double trusted =
            fmax(monitor->fixed ? 0 : fmin(tolerance, before / 4), before * ar_epsilon(p->type));
        const bool last = monitor->outcome.iterations == monitor->limit;
        if (!(residual > trusted) || last) {
            const bool proposed = !(residual > trusted);
            if (!restart(&s) || (!monitor->fixed && !judge(run, proposed ? before : INFINITY)))
                return false;
            residual = run->residual;
        }
        ar_monitor_record(monitor, &residual);
        if (ar_checkpoint_due(monitor) && !ar_save(monitor, state_of(&s))) return false;
    }
    if (monitor->outcome.stop == ANYRANK_STOP_INTERRUPTED && !restart(&s)) return false;
    ar_free(&p->ctx->device, s.r);
    ar_free(&p->ctx->device, s.p);
    return true;
}
