/* Jacobi's iteration.
 *
 * On a uniform box with fixed faces, a block of sweeps makes one trip to memory and one exchange
 * of as many ghost planes. The planes that neighbours wait for are swept first, and travel while
 * the rest are swept. Other operators take one sweep at a time in the same way. */
#include "poisson/problem.h"

#include "base/jacobi_kernels.h"
#include "mpi/collective.h"

#include <math.h>

enum { USUAL_LIMIT = 1000000, USUAL_INTERVAL = 240, PATIENCE = 480 };
static const double DIVERGED = 1e8;

typedef struct {
    ar_poisson_run *run;
    const ar_jacobi_kernels *blocked; /* NULL unless the box is uniform */
    ar_jacobi uniform;
    int64_t block;
    void *spare;
    double best, first;
    int64_t best_at;
} jacobi;

static bool is_uniform(const ar_poisson *p) {
    bool uniform = p->a.form == AR_SEPARABLE && p->axes > 1;
    for (int face = 0; face < 2 * p->axes; face++)
        uniform &= p->options.faces[face].kind == ANYRANK_FACE_FIXED;
    return uniform;
}

/* The weights are those of any interior node of the operator. */
static jacobi describe(const ar_poisson_run *run) {
    const ar_poisson *p = run->p;
    jacobi j = {.block = 1, .best = INFINITY};
    if (!is_uniform(p)) return j;
    const double omega = p->options.omega;
    double diagonal = 0;
    for (int axis = 0; axis < 3; axis++)
        diagonal += 2 * p->tables[axis][AR_UPPER * p->a.subdomain.n[axis]];
    j.uniform = (ar_jacobi){.subdomain = p->a.subdomain,
                            .keep = 1 - omega,
                            .feed = omega * run->source.factor / diagonal,
                            .sources = run->source.values,
                            .source = run->source.constant};
    for (int axis = 0; axis < 3; axis++)
        j.uniform.weights[axis] =
            omega * p->tables[axis][AR_UPPER * p->a.subdomain.n[axis]] / diagonal;
    j.blocked = ar_kernels_for(&p->ctx->device, p->type)->jacobi;
    j.block = j.blocked->block(&j.uniform, p->options.block ? p->options.block : INT64_MAX);
    return j;
}

int ar_jacobi_depth(const ar_poisson_run *run) {
    return (int)describe(run).block;
}

static ar_pass plain_pass(const jacobi *j) {
    ar_pass pass = ar_run_pass(j->run, AR_JACOBI);
    pass.out = j->spare;
    pass.weight = j->run->p->options.omega;
    return pass;
}

static void sweep_planes(const jacobi *j, ar_range planes, int count) {
    const ar_poisson *p = j->run->p;
    if (planes.begin >= planes.end) return;
    if (j->blocked) {
        j->blocked->sweep(&p->ctx->device, &j->uniform, j->run->u, j->spare, planes, count);
    } else {
        ar_pass pass = plain_pass(j);
        pass.box[2] = planes;
        p->kernels->pass(&p->ctx->device, &pass, NULL);
    }
}

static void swap(jacobi *j) {
    void *newest = j->spare;
    j->spare = j->run->u;
    j->run->u = newest;
}

static void sweep(jacobi *j, int64_t count) {
    ar_poisson_run *run = j->run;
    const ar_poisson *p = run->p;
    run->loop.outcome.iterations += count;
    ar_begin_phase(&p->ctx->device, AR_PHASE_SWEEP);
    if (!j->blocked && p->ctx->ranks == 1) {
        const ar_pass pass = plain_pass(j);
        p->kernels->repeat(&p->ctx->device, &pass, count);
        if (count % 2) swap(j);
        return;
    }
    const int64_t planes = p->a.subdomain.planes,
                  boundary = p->ctx->ranks > 1 ? ar_min(run->depth, planes) : 0;
    while (count > 0) {
        const int block = j->blocked ? j->blocked->block(&j->uniform, ar_min(count, j->block)) : 1;
        sweep_planes(j, (ar_range){0, boundary}, block);
        sweep_planes(j, (ar_range){ar_max(boundary, planes - boundary), planes}, block);
        ar_exchange_begin(p->ctx, &run->ghosts, j->spare, j->spare);
        sweep_planes(j, (ar_range){boundary, planes - boundary}, block);
        ar_exchange_end(p->ctx, &run->ghosts);
        swap(j);
        count -= block;
    }
}

/* Sweeps, then gives the largest change of the last sweep or the residual. */
static bool sweep_and_measure(jacobi *j, int64_t count, double *measure) {
    ar_poisson_run *run = j->run;
    const bool by_update = run->p->options.max_update > 0;
    sweep(j, count - by_update);
    if (!by_update) {
        const bool measured = ar_measure_residual(run, NULL);
        *measure = run->residual;
        return measured;
    }
    sweep(j, 1);
    ar_begin_phase(&run->p->ctx->device, AR_PHASE_TEST);
    ar_pass pass = ar_run_pass(run, AR_CHANGE);
    pass.other = j->spare;
    double unused;
    return ar_total_pass(run->p, run->p->kernels, &pass, &unused, measure);
}

static bool test_for_stop(jacobi *j, double measure) {
    ar_poisson_run *run = j->run;
    const anyrank_poisson_options *o = &run->p->options;
    const double target = o->max_update > 0 ? o->max_update : o->tolerance;
    const int64_t now = run->loop.outcome.iterations;
    ar_loop_record(&run->loop, &measure, o->max_update > 0 ? "largest change" : "residual", target);
    if (j->best == INFINITY) j->first = measure;
    if (measure < j->best) j->best = measure, j->best_at = now;

    if (measure <= target) {
        ar_loop_stop(&run->loop, ANYRANK_STOP_CONVERGED);
    } else if (!(measure <= DIVERGED * j->first)) {
        ar_loop_stop(&run->loop, ANYRANK_STOP_DIVERGED);
        ar_notify(run->p->ctx, ANYRANK_WARNING,
                  "Jacobi diverges; take omega at most 1, or multigrid");
    } else if (now - j->best_at >= PATIENCE) {
        bool at_floor;
        if (!ar_measure_residual(run, NULL) || !ar_at_rounding_floor(run, &at_floor)) return false;
        if (at_floor) ar_loop_stop_at_floor(&run->loop, j->best, run->p->type);
        j->best_at = now;
    }
    return true;
}

static ar_state state_of(jacobi *j) {
    const ar_poisson *p = j->run->p;
    return (ar_state){{{"u", ar_field_array(p, p->type, j->run->u)},
                       ar_real_part("first", &j->first),
                       ar_real_part("best", &j->best),
                       ar_count_part("best_at", &j->best_at)}};
}

static bool start(jacobi *j) {
    ar_poisson_run *run = j->run;
    ar_state state = state_of(j);
    if (!ar_resume(&run->loop, &state)) return false;
    if (run->loop.outcome.resumed_from) {
        ar_exchange_run(run->p->ctx, &run->ghosts, run->u, run->u);
        return true;
    }
    const bool measurable = run->residual == 0 || run->p->options.max_update == 0;
    return run->loop.fixed || !measurable || test_for_stop(j, run->residual);
}

bool ar_solve_by_jacobi(ar_poisson_run *run) {
    const ar_poisson *p = run->p;
    const anyrank_poisson_options *o = &p->options;
    ar_loop *loop = &run->loop;
    *loop = ar_loop_begin(p->ctx, o->iterations, o->max_iterations, USUAL_LIMIT, 1);
    jacobi j = describe(run);
    j.run = run;
    j.spare = ar_new_field(&p->ctx->device, &p->a.subdomain, run->depth, ar_type_bytes(p->type));
    if (!ar_agree(p->ctx) || !start(&j)) return false;

    const int64_t interval = o->check_every ? o->check_every : USUAL_INTERVAL;
    while (ar_loop_continues(loop)) {
        bool testing;
        double measure;
        const int64_t count = ar_loop_stride(loop, interval, USUAL_INTERVAL, &testing);
        if (!testing) sweep(&j, count);
        if (testing ? !sweep_and_measure(&j, count, &measure) || !test_for_stop(&j, measure)
                    : !ar_loop_tick(loop))
            return false;
        if (ar_checkpoint_due(loop) && !ar_save(loop, state_of(&j))) return false;
    }
    ar_free(&p->ctx->device, j.spare);
    const bool measured =
        !loop->fixed && o->max_update == 0 && loop->outcome.stop != ANYRANK_STOP_INTERRUPTED;
    return measured || ar_measure_residual(run, NULL);
}
