/* The grid as the Krylov methods see it, with a V-cycle for a preconditioner.
 *
 * A p is cheap to apply twice and dear to store, so CG does not store it. Each pass that makes a
 * residual also hands it to the geometric cycle in f32, with the cycle's first sweep made. */
#include "poisson/run.h"

#include "base/array_kernels.h"
#include "mpi/collective.h"
#include "runtime/migrations.h"

enum { USUAL_LIMIT = 1000 };

typedef struct {
    ar_poisson_run *run;
    const ar_poisson *p;
    ar_exchange ghosts; /* of any vector but u */
    int64_t nodes;
} grid;

static bool by_geometric(const grid *g) {
    return g->run->method == ANYRANK_POISSON_MULTIGRID;
}

static void *new_vector(void *self) {
    const ar_poisson *p = ((grid *)self)->p;
    return ar_new_field(&p->ctx->device, &p->a.subdomain, 1, ar_type_bytes(p->type));
}

static void update_residual(void *self, void *r, const void *direction, const double *alpha,
                            ar_dots *dots) {
    const ar_poisson *p = ((grid *)self)->p;
    ar_pass pass = ar_pass_over(&p->a, AR_UPDATE_RESIDUAL);
    pass.in = direction;
    pass.out = r;
    pass.alpha = alpha;
    pass.sum = &dots->sums[AR_SQUARE];
    if (by_geometric(self)) ar_fuse_presmoothing(p->methods.multigrid, &pass);
    p->kernels->pass(&p->ctx->device, &pass);
}

static void apply(void *self, const void *in, void *out, ar_dot_request request) {
    grid *g = self;
    ar_device *device = &g->p->ctx->device;
    ar_pass pass = ar_pass_over(&g->p->a, out ? AR_APPLY : AR_PAP);
    pass.in = in;
    pass.out = out;
    pass.sum = out ? NULL : &request.dots->sums[AR_PRODUCT];
    ar_pass_with_ghosts(&g->p->ctx->comm, g->p->kernels, pass, &g->ghosts);
    if (out)
        AR_KERNELS(krylov, device, g->p->type)
            ->combine(device, g->nodes, &(ar_combination){.terms = {out}, .factors = {1}},
                      &request);
}

static bool residual(void *self, void *u, void *r, ar_dot_request request) {
    (void)u; /* it is the run's own */
    const grid *g = self;
    ar_pass pass;
    if (!ar_residual_pass(g->run, &pass)) return false;
    pass.out = r;
    pass.sum = &request.dots->sums[AR_SQUARE];
    if (r && by_geometric(g)) ar_fuse_presmoothing(g->p->methods.multigrid, &pass);
    g->p->kernels->pass(&g->p->ctx->device, &pass);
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

static void algebraic_cycle(void *self, const void *in, void *out) {
    ar_algebraic_cycle(((grid *)self)->p, in, out);
}

static bool assess(void *self, const ar_error_evidence *evidence, ar_shortfall *shortfall) {
    ar_poisson_run *run = ((grid *)self)->run;
    const bool assessed = ar_assess_accuracy(run, evidence);
    *shortfall = ar_accuracy_shortfall(run);
    return assessed;
}

/* Release 0.2.0 solved for u itself. */
static bool resume_old_checkpoint(ar_poisson_run *run, const ar_row_mapping *mapping) {
    if (!ar_migrate_grid_checkpoint(&run->monitor, ar_field_array(run->p, run->p->type, run->u),
                                    mapping))
        return false;
    if (run->monitor.outcome.resumed_from) ar_fill_start(run, run->u, run->p->offset);
    return true;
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
    grid g = {run, p, ar_plan_ghosts(p, (ar_halo){.depth = 1}, ar_type_bytes(p->type)),
              ar_field_items(&p->a.subdomain)};
    ar_row_mapping mapping;
    ar_krylov_system system = {.self = &g,
                               .a = {new_vector, apply, residual, update_residual, NULL},
                               .m = {.apply = by_geometric(&g) ? cycle : algebraic_cycle,
                                     .apply_and_dot = by_geometric(&g) ? cycle_and_dot : NULL},
                               .assess = assess,
                               .x = ar_field_array(p, p->type, run->u),
                               .count = g.nodes,
                               .mapping = ar_mapping_of(p, &mapping),
                               .scale = run->scale,
                               .reference = run->reference,
                               .method = AR_CG,
                               .successor = AR_BICGSTAB,
                               .definite = true,
                               .most_idle_restarts = 1};
    if (!ar_agree(&p->ctx->comm) || !resume_old_checkpoint(run, system.mapping)) return false;
    system.continues = run->monitor.outcome.resumed_from > 0;
    if (!ar_krylov_solve(&system, &run->monitor)) return false;
    run->residual = system.residual;
    return explain_failure(run);
}
