/* The grid as the Krylov methods see it, with a cycle of either multigrid for a preconditioner.
 *
 * A p is cheap to apply twice and dear to store, so CG does not store it. Each pass that makes a
 * residual also hands it to the geometric cycle in f32, with the cycle's first sweep made.
 * Aggregation applies A through its own finest network, and so in that one's precision. */
#include "poisson/run.h"

#include "aggregation/aggregation.h"
#include "base/array_kernels.h"
#include "mpi/collective.h"
#include "runtime/migrations.h"

enum { USUAL_LIMIT = 1000 };

typedef struct {
    ar_poisson_run *run;
    const ar_poisson *p;
    ar_exchange ghosts; /* of any vector but u */
    int64_t nodes;
    ar_aggregation *aggregation; /* NULL for geometric multigrid */
    anyrank_type type;           /* of the vectors */
    const double *residual;      /* the latest true one */
} grid;

static void *new_vector(void *self) {
    const grid *g = self;
    ar_device *device = &g->p->ctx->device;
    void *field = ar_new_field(device, &g->p->a.subdomain, 1, ar_type_bytes(g->type));
    if (field && g->aggregation) ar_fill(device, field, 0, g->nodes * ar_type_bytes(g->type));
    return field;
}

static void add_dots(const grid *g, const void *vector, ar_dot_request request) {
    AR_KERNELS(krylov, &g->p->ctx->device, g->type)
        ->combine(&g->p->ctx->device, g->nodes,
                  &(ar_combination){.terms = {vector}, .factors = {1}}, &request);
}

static void update_residual(void *self, void *r, const void *direction, const double *alpha,
                            ar_dots *dots) {
    const ar_poisson *p = ((grid *)self)->p;
    ar_pass pass = ar_pass_over(&p->a, AR_UPDATE_RESIDUAL);
    pass.in = direction;
    pass.out = r;
    pass.alpha = alpha;
    pass.sum = &dots->sums[AR_SQUARE];
    ar_fuse_presmoothing(p->methods.multigrid, &pass);
    p->kernels->pass(&p->ctx->device, &pass);
}

static void apply(void *self, const void *in, void *out, ar_dot_request request) {
    grid *g = self;
    ar_pass pass = ar_pass_over(&g->p->a, out ? AR_APPLY : AR_PAP);
    pass.in = in;
    pass.out = out;
    pass.sum = out ? NULL : &request.dots->sums[AR_PRODUCT];
    ar_pass_with_ghosts(&g->p->ctx->comm, g->p->kernels, pass, &g->ghosts);
    if (out) add_dots(g, out, request);
}

/* Where nothing is fixed, no u removes the net flow that rounding leaves in r. The cycle would
 * magnify it until CG diverged. */
static void balance(const grid *g, void *r) {
    const int64_t *n = g->p->a.subdomain.n;
    ar_sum *sum = &ar_clear_tallies(g->p, &g->p->tallies->single, 1)->sum;
    double total;
    ar_pass_over_network(g->aggregation, (ar_network_pass){AR_NETWORK_TOTAL, .b = r, .sum = sum});
    if (!ar_read_tally(g->p, &total, NULL)) return;
    ar_pass_over_network(g->aggregation,
                         (ar_network_pass){AR_NETWORK_SHIFT, .out = r,
                                           .weight = total / (double)(n[0] * n[1] * n[2])});
}

static bool residual(void *self, void *u, void *r, ar_dot_request request) {
    (void)u; /* it is the run's own */
    const grid *g = self;
    ar_pass pass;
    if (!ar_residual_pass(g->run, &pass)) return false;
    pass.out = r;
    pass.sum = &request.dots->sums[AR_SQUARE];
    if (r && !g->aggregation) ar_fuse_presmoothing(g->p->methods.multigrid, &pass);
    if (g->aggregation && g->type != g->p->type)
        pass.out = NULL, pass.narrow = r, pass.presmoothed = g->aggregation->levels->spare;
    g->p->kernels->pass(&g->p->ctx->device, &pass);
    if (r && g->aggregation && g->p->connectivity.singular) balance(g, r);
    return true;
}

static const float *cycle_and_dot(void *self, ar_dots *dots) {
    return ar_v_cycle(((grid *)self)->p->methods.multigrid, true, &dots->sums[AR_PRODUCT]);
}

static void copy_as(const grid *g, anyrank_type type, void *to, const void *from) {
    ar_device *device = &g->p->ctx->device;
    if (g->p->type == ANYRANK_F32)
        ar_copy(device, to, from, g->nodes * (int64_t)sizeof(float));
    else
        AR_KERNELS(array, device, type)->convert(device, from, g->nodes, to);
}

static void cycle(void *self, const void *in, void *out) {
    const grid *g = self;
    copy_as(g, ANYRANK_F32, g->p->methods.multigrid->levels->b, in);
    copy_as(g, g->p->type, out, ar_v_cycle(g->p->methods.multigrid, false, NULL));
}

static void apply_network(void *self, const void *in, void *out, ar_dot_request request) {
    const grid *g = self;
    ar_pass_over_network(g->aggregation,
                         (ar_network_pass){out ? AR_NETWORK_APPLY : AR_NETWORK_ENERGY, in,
                                           .out = out,
                                           .sum = out ? NULL : &request.dots->sums[AR_PRODUCT]});
    if (out) add_dots(g, out, request);
}

static void update_by_network(void *self, void *r, const void *direction, const double *alpha,
                              ar_dots *dots) {
    const grid *g = self;
    ar_pass_over_network(g->aggregation, (ar_network_pass){AR_NETWORK_UPDATE, direction, .out = r,
                                                           .alpha = alpha, &dots->sums[AR_SQUARE]});
    if (g->p->connectivity.singular) balance(g, r);
}

static void aggregation_cycle(void *self, const void *in, void *out) {
    ar_aggregation_cycle(((grid *)self)->aggregation, in, out);
}

static bool assess(void *self, const ar_error_evidence *evidence, ar_shortfall *shortfall) {
    const grid *g = self;
    ar_poisson_run *run = g->run;
    run->residual = *g->residual;
    const bool assessed = ar_assess_accuracy(run, evidence);
    *shortfall = ar_accuracy_shortfall(run);
    return assessed;
}

static bool find_floor(void *self, double *floor) {
    return ar_find_excused_residual(((grid *)self)->run, floor);
}

/* Release 0.2.0 solved for u itself. */
static bool resume_old_checkpoint(const grid *g, const ar_row_mapping *mapping) {
    ar_poisson_run *run = g->run;
    const anyrank_array u = ar_field_array(run->p, run->p->type, run->u);
    if (!ar_migrate_grid_checkpoint(&run->monitor, u, mapping)) return false;
    if (run->monitor.outcome.resumed_from) ar_fill_start(run, run->u, run->p->offset);
    return ar_migrate_grid_vectors(&run->monitor, u, g->type,
                                   g->aggregation ? g->type : ANYRANK_F32, mapping);
}

static bool explain_failure(ar_poisson_run *run) {
    const anyrank_stop stop = run->monitor.outcome.stop;
    if (run->monitor.fixed || stop == ANYRANK_STOP_CONVERGED || stop == ANYRANK_STOP_INTERRUPTED)
        return true;
    if (run->residual <= run->p->options.tolerance)
        return ar_explain_inaccuracy(run, "more iterations may help");
    if (stop == ANYRANK_STOP_MAX_ITERATIONS) return true;
    bool at_floor;
    if (!ar_at_rounding_floor(run, &at_floor)) return false;
    if (at_floor) {
        ar_monitor_stop_at_floor(&run->monitor, run->residual, run->p->type);
        return true;
    }
    ar_monitor_stop(&run->monitor, ANYRANK_STOP_BREAKDOWN);
    ar_notify(run->p->ctx, ANYRANK_WARNING,
              "the iteration broke down; the coefficient's contrast, the spacings or a transfer "
              "coefficient may be too extreme for multigrid");
    return true;
}

bool ar_solve_by_multigrid(ar_poisson_run *run) {
    const ar_poisson *p = run->p;
    const anyrank_poisson_options *o = &p->options;
    run->monitor = ar_monitor_begin(p->ctx, (ar_monitor_settings){o->iterations, o->max_iterations,
                                                                  USUAL_LIMIT, "residual",
                                                                  .target = run->target});
    const bool geometric = run->method == ANYRANK_POISSON_MULTIGRID;
    grid g = {run, p, .nodes = ar_field_items(&p->a.subdomain),
              geometric ? NULL : p->methods.aggregation,
              geometric ? p->type : p->methods.aggregation->type};
    if (geometric) g.ghosts = ar_plan_ghosts(p, (ar_halo){.depth = 1}, ar_type_bytes(p->type));
    ar_row_mapping mapping;
    ar_krylov_system system = {.self = &g,
                               .a = {new_vector, geometric ? apply : apply_network, residual,
                                     geometric ? update_residual : update_by_network, NULL, NULL},
                               .m = {.apply = geometric ? cycle : aggregation_cycle,
                                     .apply_and_dot = geometric ? cycle_and_dot : NULL},
                               .monitor = &run->monitor,
                               .assess = assess,
                               .find_floor = find_floor,
                               .x = ar_field_array(p, p->type, run->u),
                               .count = g.nodes,
                               .mapping = ar_mapping_of(p, &mapping),
                               .narrow = g.type != p->type,
                               .refines = !geometric || ar_is_beyond_precision(p),
                               .scale = run->scale,
                               .reference = run->reference,
                               .method = AR_CG,
                               .successor = AR_BICGSTAB,
                               .definite = true,
                               .most_idle_restarts = 1};
    if (!ar_agree(&p->ctx->comm) || !resume_old_checkpoint(&g, system.mapping)) return false;
    g.residual = &system.residual;
    system.continues = run->monitor.outcome.resumed_from > 0;
    if (!ar_krylov_solve(&system, 1)) return false;
    run->residual = system.residual;
    return explain_failure(run);
}
