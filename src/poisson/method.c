/* Which method `auto` takes. The rule looks at the problem alone, never at the ranks or the time.
 */
#include "poisson/run.h"

#include "fft/box.h"
#include "mpi/collective.h"

#include <math.h>

/* Geometric multigrid copes with any contrast that comes gradually, but not with neighbours whose
 * coefficients differ by more than this. */
static const double STEEPEST_GEOMETRIC = 100;
/* Each direct solve must leave no more than this share of the error. */
static const double POOREST_DIRECT = 0.25;

static const char *why_not_direct(const ar_poisson *p) {
    const anyrank_poisson_options *o = &p->options;
    if (ar_present(o->fixed) || ar_present(o->electrodes)) return "has fixed nodes";
    if (ar_is_nodal(o)) return "has a coefficient or a shift that varies";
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

static bool is_too_rough(const ar_poisson *p, bool *rough) {
    *rough = p->materials.has_zeros;
    for (int axis = 0; axis < 3 && p->materials.varying; axis++) {
        const bool general = ar_coefficient_rows(p, axis) == &p->materials.coefficient_rows[3];
        *rough |= p->a.subdomain.n[axis] > 1 && !general;
    }
    if (*rough || p->materials.contrast <= STEEPEST_GEOMETRIC) return true;
    p->steps->largest_jump(&p->ctx->device, &(ar_field_step){AR_TALLIED(p)});
    double jump;
    if (!ar_read_tally(p, NULL, &jump)) return false;
    *rough = jump > STEEPEST_GEOMETRIC;
    return true;
}

bool ar_choose_iteration(ar_poisson *p) {
    const anyrank_poisson_method asked = p->options.method;
    bool rough = false;
    if (asked == ANYRANK_POISSON_AUTO && !is_too_rough(p, &rough)) return false;
    if (rough && !ar_fits(p->ctx, AR_BACKEND, ar_algebraic_bytes(p))) {
        ar_notify(
            p->ctx, ANYRANK_WARNING,
            "algebraic multigrid would suit this coefficient, but does not fit, so geometric "
            "multigrid runs; with more memory the run would be faster, and its last digits others");
        rough = false;
    }
    p->methods.iteration = rough ? ANYRANK_POISSON_AMG
                           : asked == ANYRANK_POISSON_AUTO || p->methods.direct
                               ? ANYRANK_POISSON_MULTIGRID
                               : asked;
    return true;
}

double ar_level_bytes(const ar_poisson *p) {
    return ar_multigrid_bytes(&p->a.subdomain, p->layout.margin, ar_is_nodal(&p->options));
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
        const double own = p->materials.axis_coefficient[axis];
        grid.tables[axis] = p->tables[axis];
        grid.spacing[axis] =
            p->spacing[axis] * (own > 0 ? sqrt(p->materials.largest_coefficient / own) : 1);
    }
    return ar_build_multigrid(&p->ctx->comm, &grid);
}

static bool build(ar_poisson *p, anyrank_poisson_method method) {
    if (method == ANYRANK_POISSON_DIRECT) return p->methods.box_solver || ar_plan_direct(p);
    if (method == ANYRANK_POISSON_AMG)
        return p->methods.algebraic ||
               (ar_reserve(p->ctx, AR_BACKEND, ar_algebraic_bytes(p), "algebraic multigrid") &&
                ar_build_algebraic(p));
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
