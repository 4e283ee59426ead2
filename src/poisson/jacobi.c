/* Jacobi's iteration.
 *
 * A block of sweeps makes one trip to memory and one exchange of as many ghosts. The shell that
 * neighbours wait for is swept first, and travels while the interior is swept. */
#include "poisson/run.h"

#include "mpi/collective.h"
#include "poisson/jacobi_kernels.h"
#include "runtime/replay.h"

#include <math.h>

enum { USUAL_LIMIT = 1000000, USUAL_INTERVAL = 240, PATIENCE = 2 * USUAL_INTERVAL - 1 };
enum { PAIRS = 5 };      /* in a batch; every usual block then divides the usual interval */
enum { SHELL_ROW = 48 }; /* a shorter row would waste most of a tile */
static const double DIVERGED = 1e8;

typedef struct {
    ar_poisson_run *run;
    const ar_jacobi_kernels *kernels;
    ar_jacobi task;
    int64_t block;
    void *spare;
    double first;    /* measure */
    ar_replay pairs; /* of blocks, after which u is back in its own field */
    const void *paired_from;
    ar_row_mapping mapping;
    ar_multigrid *levels; /* for estimating the error; made at the first need */
} jacobi;

/* The weights are those of any interior node of the operator. */
static void describe_uniform(const ar_poisson *p, ar_jacobi *task) {
    const double omega = p->options.omega;
    double diagonal = p->a.shift;
    for (int axis = 0; axis < 3; axis++)
        diagonal += 2 * *ar_table_row(p->tables[axis], AR_UPPER);
    task->keep = 1 - omega;
    task->feed = omega * p->source_factor / diagonal;
    for (int axis = 0; axis < 3; axis++) {
        const int64_t n = p->a.subdomain.n[axis];
        const double *widths = ar_table_row(p->tables[axis], AR_WIDTH);
        task->weights[axis] = omega * *ar_table_row(p->tables[axis], AR_UPPER) / diagonal;
        task->plain.along[axis] =
            (ar_range){n > 1 && widths[0] > 0 ? task->depth : 0,
                       n - (n > 1 && widths[p->tables[axis].length - 1] > 0 ? task->depth : 0)};
    }
}

static ar_jacobi describe(const ar_poisson *p, const ar_source_term *source, int depth) {
    ar_jacobi task = {.subdomain = p->a.subdomain,
                      .sources = source->values,
                      .source = source->constant - source->shift,
                      .depth = depth,
                      .uniform = p->a.form == AR_SEPARABLE && p->axes > 1,
                      .a = p->a,
                      .source_term = *source,
                      .omega = p->options.omega};
    if (task.uniform) describe_uniform(p, &task);
    return task;
}

/* Ghosts reach at most once round a periodic axis. */
int ar_jacobi_depth(const ar_poisson *p, bool has_sources) {
    if (ar_form_of(p) == AR_GENERAL) return 1;
    const ar_subdomain *sub = &p->a.subdomain;
    const ar_jacobi task = {.subdomain = *sub,
                            .sources.own = has_sources ? p : NULL,
                            .uniform = !ar_is_nodal(p) && p->axes > 1};
    int64_t most = p->options.block ? p->options.block : INT64_MAX;
    for (int axis = 0; axis < 3; axis++)
        if (sub->periodic[axis]) most = ar_min(most, sub->n[axis]);
    return AR_KERNELS(jacobi, &p->ctx->device, p->type)->block(&p->ctx->device, &task, most);
}

/* Single sweeps of an operator that is not uniform need no tiles. */
static void sweep_any(const jacobi *j, ar_box box, int count) {
    const ar_poisson *p = j->run->p;
    if (count > 1 || j->task.uniform) {
        j->kernels->sweep_any(&p->ctx->device, &j->task, j->run->u, j->spare, box, count);
        return;
    }
    ar_pass pass = ar_run_pass(j->run, AR_JACOBI);
    pass.box = box, pass.out = j->spare, pass.weight = p->options.omega;
    p->kernels->pass(&p->ctx->device, &pass);
}

/* What lies outside the plain box is thin, and goes with the shell. */
static void sweep_part(const jacobi *j, ar_block_part part, int count) {
    const ar_poisson *p = j->run->p;
    const ar_subdomain *sub = &p->a.subdomain;
    const int64_t depth = j->run->depth;
    const ar_box plain = ar_common_box(sub->own, j->task.plain);
    ar_box_parts parts = ar_shell_and_interior(sub, (int64_t[]){SHELL_ROW, depth, depth});
    if (j->kernels->sweep && ar_box_nodes(plain)) {
        parts = ar_split_around(sub->own, plain);
        j->kernels->sweep(&p->ctx->device, &j->task, j->run->u, j->spare, part, count);
    } else if (part == AR_INTERIOR) {
        sweep_any(j, parts.interior, count);
    }
    for (int i = 0; part == AR_SHELL && i < parts.shell_count; i++)
        sweep_any(j, parts.shell[i], count);
}

static void swap(jacobi *j) {
    void *newest = j->spare;
    j->spare = j->run->u;
    j->run->u = newest;
}

/* Gives the number of sweeps made. */
static int sweep_block(jacobi *j, int64_t most) {
    anyrank_context *ctx = j->run->p->ctx;
    const int count = j->kernels->block(&ctx->device, &j->task, ar_min(most, j->block));
    sweep_part(j, AR_SHELL, count);
    ar_exchange_begin(&ctx->comm, &j->run->ghosts, j->spare, j->spare);
    sweep_part(j, AR_INTERIOR, count);
    ar_exchange_end(&ctx->comm, &j->run->ghosts);
    swap(j);
    return count;
}

static bool sweep_pair(void *self) {
    jacobi *j = self;
    sweep_block(j, j->block), sweep_block(j, j->block);
    return true;
}

static void sweep(jacobi *j, int64_t count) {
    ar_poisson_run *run = j->run;
    run->monitor.outcome.iterations += count;
    ar_begin_phase(&run->p->ctx->device, AR_PHASE_SWEEP);
    for (const int64_t batch = 2 * j->block * PAIRS; count >= batch; count -= batch) {
        if (j->paired_from != run->u) ar_forget_steps(&j->pairs);
        j->paired_from = run->u;
        ar_queue_steps(&j->pairs, PAIRS);
    }
    while (count > 0)
        count -= sweep_block(j, count);
}

/* Sweeps, then gives the largest change of the last sweep or the residual. */
static bool sweep_and_measure(jacobi *j, int64_t count, double *measure) {
    ar_poisson_run *run = j->run;
    const bool by_update = run->p->options.max_update > 0;
    sweep(j, count - by_update);
    if (!by_update) {
        const bool measured = ar_measure_residual(run);
        *measure = run->residual;
        return measured;
    }
    sweep(j, 1);
    ar_begin_phase(&run->p->ctx->device, AR_PHASE_TEST);
    run->p->steps->node_change(
        &run->p->ctx->device, &(ar_field_step){AR_TALLIED(run->p), .u = run->u, .other = j->spare});
    return ar_read_tally(run->p, NULL, measure);
}

/* Without room for the levels the error stays unknown, and the run ends. */
static bool assess(jacobi *j) {
    ar_poisson_run *run = j->run;
    anyrank_context *ctx = run->p->ctx;
    if (!j->levels && !ar_fits(ctx, AR_BACKEND, ar_level_bytes(run->p))) {
        ar_notify(ctx, ANYRANK_WARNING,
                  "Jacobi has met its test, but there is no room to estimate the error of u");
        if (run->p->options.max_update == 0)
            ar_monitor_stop(&run->monitor, ANYRANK_STOP_ILL_CONDITIONED);
        return true;
    }
    if (!j->levels) j->levels = ar_build_levels(run->p);
    return j->levels && ar_assess_by_cycle(run, j->levels);
}

/* A small residual only proposes a stop. */
static bool confirm(jacobi *j, anyrank_stop *verdict) {
    ar_monitor *monitor = &j->run->monitor;
    if (!assess(j)) return false;
    if (!j->levels || ar_is_accurate(j->run)) return true;
    ar_monitor_reopen(monitor);
    if (monitor->outcome.iterations - monitor->rule.best_at > PATIENCE)
        *verdict = ANYRANK_STOP_STAGNATED;
    return true;
}

static bool test_for_stop(jacobi *j, double measure) {
    ar_poisson_run *run = j->run;
    const anyrank_poisson_options *o = &run->p->options;
    ar_stop_rule *rule = &run->monitor.rule;
    if (rule->best == INFINITY) j->first = measure;
    rule->ceiling = DIVERGED * j->first;
    anyrank_stop verdict = ar_monitor_test(&run->monitor, &measure);
    if (verdict == ANYRANK_STOP_CONVERGED && o->max_update == 0 && !confirm(j, &verdict))
        return false;
    if (verdict == ANYRANK_STOP_DIVERGED) {
        ar_monitor_stop(&run->monitor, verdict);
        ar_notify(run->p->ctx, ANYRANK_WARNING,
                  "Jacobi diverges; take `omega` at most 1, or `method` multigrid");
    } else if (verdict == ANYRANK_STOP_STAGNATED) {
        bool at_floor;
        if (!ar_measure_residual(run) || !ar_at_rounding_floor(run, &at_floor)) return false;
        if (at_floor && o->max_update == 0 && run->residual <= o->tolerance)
            ar_monitor_stop(&run->monitor, verdict);
        else if (at_floor)
            ar_monitor_stop_at_floor(&run->monitor, rule->best, run->p->type);
        rule->best_at = run->monitor.outcome.iterations;
    }
    return true;
}

/* The largest change is a stop that the caller has chosen, so it only gets a warning. */
static bool explain(jacobi *j) {
    ar_poisson_run *run = j->run;
    const anyrank_stop stop = run->monitor.outcome.stop;
    const bool by_update = run->p->options.max_update > 0;
    const bool fell_short =
        (stop == ANYRANK_STOP_MAX_ITERATIONS || stop == ANYRANK_STOP_STAGNATED) &&
        run->residual <= run->p->options.tolerance;
    if (by_update ? stop != ANYRANK_STOP_CONVERGED : !fell_short) return true;
    if (!assess(j)) return false;
    if (!j->levels) return true;
    if (!by_update) return ar_explain_inaccuracy(run, "`method` auto is much faster");
    ar_warn_of_inaccuracy(run, "Jacobi has met its test", "multigrid would go on");
    return true;
}

static ar_state state_of(jacobi *j) {
    const ar_poisson *p = j->run->p;
    return (ar_state){{{"u", ar_field_array(p, p->type, j->run->u)},
                       ar_real_part("first", &j->first),
                       ar_real_part("best", &j->run->monitor.rule.best),
                       ar_count_part("best_at", &j->run->monitor.rule.best_at)},
                      ar_mapping_of(p, &j->mapping)};
}

static bool start(jacobi *j) {
    ar_poisson_run *run = j->run;
    ar_state state = state_of(j);
    if (!ar_resume(&run->monitor, &state)) return false;
    if (run->monitor.outcome.resumed_from) {
        ar_exchange_run(&run->p->ctx->comm, &run->ghosts, run->u, run->u);
        return true;
    }
    const bool measurable = run->residual == 0 || run->p->options.max_update == 0;
    return run->monitor.fixed || !measurable || test_for_stop(j, run->residual);
}

static bool iterate(jacobi *j) {
    ar_monitor *monitor = &j->run->monitor;
    const int64_t every = j->run->p->options.check_every;
    while (ar_monitor_continues(monitor)) {
        bool testing;
        double measure;
        const int64_t count =
            ar_monitor_stride(monitor, every ? every : USUAL_INTERVAL, USUAL_INTERVAL, &testing);
        if (!testing) sweep(j, count);
        if (testing ? !sweep_and_measure(j, count, &measure) || !test_for_stop(j, measure)
                    : !ar_monitor_tick(monitor))
            return false;
        if (ar_checkpoint_due(monitor) && !ar_save(monitor, state_of(j))) return false;
    }
    return true;
}

bool ar_solve_by_jacobi(ar_poisson_run *run) {
    const ar_poisson *p = run->p;
    const anyrank_poisson_options *o = &p->options;
    ar_monitor *monitor = &run->monitor;
    const bool by_update = o->max_update > 0;
    *monitor = ar_monitor_begin(
        p->ctx, (ar_monitor_settings){o->iterations, o->max_iterations, USUAL_LIMIT,
                                      by_update ? "largest change" : "residual",
                                      .target = by_update ? o->max_update : run->target});
    monitor->rule.patience = PATIENCE;
    jacobi j = {run, AR_KERNELS(jacobi, &p->ctx->device, p->type),
                describe(p, &run->source, run->depth), .block = run->sweeps,
                .levels = p->methods.multigrid};
    j.spare = ar_new_field(&p->ctx->device, &p->a.subdomain, run->depth, ar_type_bytes(p->type));

    const int64_t *n = p->a.subdomain.n;
    j.pairs = (ar_replay){p->ctx, sweep_pair, &j,
                          .work = 8.0 * (double)(n[0] * n[1] * n[2]) / p->ctx->comm.ranks};
    const bool finished = ar_agree(&p->ctx->comm) && start(&j) && iterate(&j);
    ar_forget_steps(&j.pairs);
    if (!finished) return false;
    ar_free(&p->ctx->device, j.spare);
    const bool measured =
        !monitor->fixed && !by_update && monitor->outcome.stop != ANYRANK_STOP_INTERRUPTED;
    return (measured || ar_measure_residual(run)) && explain(&j);
}
