/* Which method `auto` takes. The rule looks at the problem alone, never at the ranks or the time.
 */
#include "poisson/run.h"

#include "aggregation/aggregation.h"
#include "fft/box.h"
#include "mpi/collective.h"

#include <math.h>

/* Geometric multigrid copes with any gradual contrast that the precision resolves, but not with
 * neighbours whose coefficients differ by more than this. */
static const double STEEPEST_GEOMETRIC = 100;
/* Nor with an anisotropy that changes by more than this, since it halves an axis everywhere or not
 * at all. */
static const double MOST_CHANGE_OF_ANISOTROPY = 10;
/* Each direct solve must leave no more than this share of the error. */
static const double POOREST_DIRECT = 0.25;

static const char *why_not_direct(const ar_poisson *p) {
    const anyrank_poisson_options *o = &p->options;
    if (ar_present(o->fixed) || ar_present(o->electrodes)) return "has fixed nodes";
    if (ar_has_materials(o)) return "has a coefficient or a shift that varies";
    if (p->widths[0] || p->widths[1]) return "is stretched along an axis other than its last";
    for (int face = 0; face < 6; face++) {
        if (p->faces[face].kind == ANYRANK_FACE_ROBIN) return "has a Robin face";
    }
    const bool too_wide = ar_max(p->a.subdomain.n[0], p->a.subdomain.n[1]) > AR_LONGEST_TRANSFORM ||
                          ar_direct_error_share(p) > POOREST_DIRECT;
    return too_wide ? "is too wide to transform in its precision" : NULL;
}

bool ar_consider_direct(ar_poisson *p) {
    const anyrank_poisson_options *o = &p->options;
    const char *obstacle = why_not_direct(p);
    p->methods.direct = !obstacle && o->iterations < 0 &&
                        (o->method == ANYRANK_POISSON_DIRECT || o->method == ANYRANK_POISSON_AUTO);
    if (p->methods.direct || o->method != ANYRANK_POISSON_DIRECT) return true;
    if (!obstacle) return ar_refuse(&p->ctx->device, "`method` direct takes no `iterations`");
    return ar_refuse(
        &p->ctx->device,
        "`method` direct solves plain boxes only, but this problem %s; take `method` auto",
        obstacle);
}

static bool find_peak(const ar_poisson *p, void (*step)(ar_device *, const ar_roughness *),
                      int axis, bool inverse, double *peak) {
    step(&p->ctx->device, &(ar_roughness){AR_TALLIED(p), .axis = axis, inverse});
    return ar_read_tally(p, NULL, peak);
}

/* An axis with a coefficient of its own counts with the middle of its ratios to the last axis's. */
static bool weigh_axes(ar_poisson *p, bool *changes) {
    double *typical = p->materials.typical_coefficient, ratios[3] = {0, 0, 1};
    const ar_poisson_kernels *kernels = AR_KERNELS(poisson, &p->ctx->device, p->type);
    bool alike = true;
    for (int axis = 0; axis < 2; axis++) {
        double most = 1, inverse_of_least = 1;
        if (p->a.subdomain.n[axis] > 1 &&
            ar_coefficient_rows(p, axis) != ar_coefficient_rows(p, 2)) {
            alike = false;
            if (!find_peak(p, kernels->axis_ratio, axis, false, &most) ||
                !find_peak(p, kernels->axis_ratio, axis, true, &inverse_of_least))
                return false;
        }
        *changes |= most * inverse_of_least > MOST_CHANGE_OF_ANISOTROPY;
        ratios[axis] = sqrt(most / inverse_of_least);
    }
    for (int axis = 0; axis < 3 && !alike; axis++)
        typical[axis] =
            ratios[axis] * (typical[axis] > 0 ? typical[axis] : p->materials.largest_coefficient);
    return true;
}

static bool is_too_rough(ar_poisson *p, bool *rough) {
    double jump = 1;
    if (p->materials.contrast > STEEPEST_GEOMETRIC &&
        !find_peak(p, AR_KERNELS(poisson, &p->ctx->device, p->type)->largest_jump, 0, false, &jump))
        return false;
    *rough = jump > STEEPEST_GEOMETRIC || ar_is_beyond_precision(p);
    return weigh_axes(p, rough);
}

/* Aggregation wants blocks of its own, so where only the operator shows the need, that is built
 * twice. */
bool ar_build_for_iteration(ar_poisson *p) {
    const anyrank_poisson_method asked = p->options.method;
    const bool choosing = asked == ANYRANK_POISSON_AUTO && !p->methods.direct;
    bool rough = asked == ANYRANK_POISSON_AMG ||
                 (choosing && (p->materials.has_zeros || ar_is_stretched(p)));
    p->methods.iteration =
        asked == ANYRANK_POISSON_AUTO || p->methods.direct ? ANYRANK_POISSON_MULTIGRID : asked;
    if (!rough) {
        const ar_scope scope = ar_scope_begin(&p->ctx->device);
        if (!ar_poisson_build_operator(p) ||
            (p->materials.varying && !p->materials.has_zeros && !is_too_rough(p, &rough)))
            return false;
        if (!choosing || !rough) return true;
        p->methods.iteration = ANYRANK_POISSON_AMG;
        if (p->ctx->comm.ranks == 1) return true;
        ar_scope_end(&p->ctx->device, scope);
    }
    p->methods.iteration = ANYRANK_POISSON_AMG;
    return ar_poisson_decompose(p, ar_tile_side(p->a.subdomain.n)) && ar_poisson_build_operator(p);
}

anyrank_poisson_method ar_method_of(const ar_poisson *p) {
    return p->methods.direct && !ar_will_resume(p->ctx) ? ANYRANK_POISSON_DIRECT
                                                        : p->methods.iteration;
}

double ar_level_bytes(const ar_poisson *p) {
    return ar_multigrid_bytes(&p->a.subdomain, p->layout.margin, ar_is_nodal(p));
}

ar_multigrid *ar_build_levels(const ar_poisson *p) {
    ar_fine_grid grid = {p->a,
                         p->type,
                         p->axes,
                         p->layout.blocks,
                         p->layout.margin,
                         .has_jumps = p->materials.varying,
                         .may_fuse = p->options.block != 1};
    for (int axis = 0; axis < 3; axis++) {
        const double own = p->materials.typical_coefficient[axis];
        grid.tables[axis] = p->tables[axis];
        grid.spacing[axis] =
            p->spacing[axis] * (own > 0 ? sqrt(p->materials.largest_coefficient / own) : 1);
    }
    return ar_build_multigrid(&p->ctx->comm, &grid);
}

static bool aggregate(ar_poisson *p) {
    p->methods.aggregation = ar_allocate(&p->ctx->device, AR_HOST, 1, sizeof(ar_aggregation));
    return ar_agree(&p->ctx->comm) &&
           ar_build_aggregation(p->methods.aggregation, &p->ctx->comm, &p->a, p->type,
                                &p->layout.blocks, p->connectivity.singular);
}

static bool build(ar_poisson *p, anyrank_poisson_method method) {
    if (method == ANYRANK_POISSON_DIRECT) return p->methods.box_solver || ar_plan_direct(p);
    if (method == ANYRANK_POISSON_AMG) return p->methods.aggregation || aggregate(p);
    if (method == ANYRANK_POISSON_JACOBI) return true;
    if (!p->methods.multigrid) p->methods.multigrid = ar_build_levels(p);
    return p->methods.multigrid;
}

bool ar_set_up_method(ar_poisson *p, anyrank_poisson_method method) {
    const ar_scope scope = ar_scope_begin(&p->ctx->device);
    const ar_poisson_methods before = p->methods;
    const bool built = build(p, method) && (!p->methods.owner || ar_agree_now(&p->ctx->comm));
    if (!built) p->methods = before;
    if (built && p->methods.owner) ar_scope_keep(&p->ctx->device, scope, p->methods.owner);
    return built;
}
