/* The Poisson solver from end to end: plan, start, iterate, report. */
#include "poisson/multigrid.h"

#include "mpi/collective.h"
#include "mpi/partition.h"

#include <float.h>
#include <math.h>
#include <string.h>

static bool by_jacobi(const ar_poisson *p) {
    return p->options.method == ANYRANK_POISSON_JACOBI;
}

static bool reserve(const ar_poisson *p) {
    const double size = (double)ar_type_bytes(p->type);
    const bool nodal = ar_present(p->options.coefficients) || ar_present(p->options.fixed);
    const double solving = by_jacobi(p) ? 2 * size : 3 * size + (nodal ? 52 : 20);
    const double reporting =
        p->options.gradient ? (1 + p->axes) * size + (by_jacobi(p) ? 0 : solving - 3 * size) : 0;
    const double nodes =
        (double)ar_plane_size(&p->a.subdomain) * (double)(p->a.subdomain.planes + 4);
    return ar_reserve(p->ctx, AR_BACKEND, nodes * (fmax(solving, reporting) + nodal), "the grid");
}

static bool build(ar_poisson *p) {
    return ar_poisson_build_operator(p) && (by_jacobi(p) || ar_build_multigrid(p));
}

static void fill_start(const ar_poisson_run *run, const void *initial) {
    const ar_poisson *p = run->p;
    ar_pass pass = ar_run_pass(run, AR_START);
    pass.in = initial;
    pass.other = p->fixed_values;
    pass.out = run->u;
    for (int face = 0; face < 6; face++)
        pass.face_values[face] = p->faces[face].value;
    p->kernels->pass(&p->ctx->device, &pass, NULL);
}

/* With nothing fixed, what flows in must total zero. A remainder within rounding is taken from the
 * source unasked. */
static bool balance(ar_poisson_run *run) {
    const ar_poisson *p = run->p;
    double mean, size, flux[7] = {0}, inflow = 0, traffic = 0;
    fill_start(run, NULL);
    ar_exchange_run(p->ctx, &run->ghosts, run->u, run->u);
    if (!ar_cell_mean(run, NULL, false, &mean) || !ar_cell_mean(run, NULL, true, &size) ||
        !ar_measure_fluxes(run, flux))
        return false;
    for (int face = 0; face < 6; face++)
        inflow += flux[face], traffic += fabs(flux[face]);
    const double volume = p->cells * p->conductance * p->source_factor;
    run->source.shift = mean + inflow / volume;
    const double slack = p->type == ANYRANK_F32 ? 1e-5 : 1e-7;
    if (p->options.remove_mean || fabs(run->source.shift) <= slack * (size + traffic / volume))
        return true;
    return ar_refuse(
        &p->ctx->device,
        "nothing is fixed, so the source and the inflow through the faces must total 0, but the "
        "imbalance is %g; fix a face, or remove the mean (%g) from the source with --remove-mean",
        run->source.shift * volume, run->source.shift);
}

/* The 2-norm of u's residual. Sets the scale, so that squares neither overflow nor vanish. */
static bool first_residual(ar_poisson_run *run, double *norm) {
    const ar_poisson *p = run->p;
    ar_exchange_run(p->ctx, &run->ghosts, run->u, run->u);
    ar_pass pass = ar_run_pass(run, AR_RESIDUAL);
    pass.weight = 1;
    double squares, peak;
    if (!ar_total_pass(p, p->kernels, &pass, &squares, &peak)) return false;
    if (!isfinite(peak))
        return ar_refuse(&p->ctx->device,
                         "the problem's values overflow the precision; use other units");
    const int most = p->type == ANYRANK_F32 ? FLT_MAX_EXP - 1 : DBL_MAX_EXP - 1;
    const double scale = peak > 0 ? ldexp(1, (int)ar_min(-ilogb(peak), most)) : 1;
    if (peak > 0 && (run->scale == 0 || scale < run->scale)) run->scale = scale;
    if (peak > 0 && (peak < 0x1p-300 || peak > 0x1p300)) {
        pass.weight = scale;
        if (!ar_total_pass(p, p->kernels, &pass, &squares, NULL)) return false;
    }
    *norm = sqrt(squares) / pass.weight;
    return true;
}

/* If a zero start solves the problem, residuals are measured against the given start's. */
static bool begin(ar_poisson_run *run, const anyrank_array *initial) {
    double of_zero = 0, of_start;
    fill_start(run, NULL);
    if (!first_residual(run, &of_zero)) return false;
    of_start = of_zero;
    if (ar_present(initial)) {
        fill_start(run, initial->data);
        if (!first_residual(run, &of_start)) return false;
    }
    if (run->scale == 0) run->scale = 1;
    const double reference = of_zero > 0 ? of_zero : of_start > 0 ? of_start : 1;
    run->reference = reference * run->scale;
    run->residual = of_start / reference;
    return true;
}

static void find_gradient(const ar_poisson_run *run, anyrank_array *gradient) {
    const ar_poisson *p = run->p;
    anyrank_array like = p->like;
    like.shape[like.axes++] = p->axes;
    *gradient = ar_new_array(p->ctx, &like, p->type, p->starts);
    for (int axis = 0; gradient->data && axis < p->axes; axis++) {
        ar_pass pass = ar_run_pass(run, AR_GRADIENT);
        pass.part = ar_internal_axis(p, axis);
        pass.weight = 0.5 / p->options.spacing[axis];
        pass.stride = p->axes;
        pass.out = ar_offset(gradient->data, axis * ar_type_bytes(p->type));
        p->kernels->pass(&p->ctx->device, &pass, NULL);
    }
}

static void report(const ar_poisson_run *run, anyrank_poisson_result *result) {
    const ar_poisson *p = run->p;
    result->residual = run->residual;
    result->history = run->loop.history;
    memcpy(result->spacing, p->options.spacing, sizeof result->spacing);
    result->u = ar_field_array(p, p->type, run->u);

    ar_extent extent;
    if (!ar_require_values(p->ctx, &result->u, "u", (ar_interval){-INFINITY, INFINITY, true},
                           "anything", &extent) ||
        !ar_cell_mean(run, run->u, false, &result->mean) ||
        !ar_cell_mean(run, NULL, false, &result->source))
        return;
    result->min = extent.least;
    result->max = extent.most;
    result->source *= p->cells * p->conductance * p->source_factor;
    ar_measure_fluxes(run, result->flux);
}

typedef struct {
    anyrank_array sources, initial;
} inputs;

static bool take_inputs(const ar_poisson *p, const anyrank_array *sources,
                        const anyrank_array *initial, inputs *in) {
    *in = (inputs){0};
    return (!ar_present(sources) ||
            ar_poisson_redistribute(p, sources, "the source", &in->sources)) &&
           (!ar_present(initial) ||
            ar_poisson_redistribute(p, initial, "the initial guess", &in->initial));
}

static bool require_finite(const ar_poisson *p, const anyrank_array *array, const char *name) {
    return !ar_present(array) || ar_require_values(p->ctx, array, name, AR_FINITE, "finite", NULL);
}

static bool name_problem(const ar_poisson *p, const inputs *in) {
    const anyrank_poisson_options *o = &p->options;
    enum { SCALARS = 10, FOR_A_FACE = 5 };
    double settings[SCALARS + 6 * FOR_A_FACE] = {
        p->type,      o->method,          o->coefficient, o->source,     o->remove_mean,
        o->tolerance, o->iterations >= 0, o->omega,       o->max_update, (double)o->check_every};
    for (int64_t face = 0; face < 6; face++) {
        const anyrank_face *f = &p->faces[face];
        const int64_t axis = face / 2;
        const double own[FOR_A_FACE] = {f->kind, f->value, f->transfer,
                                        (double)p->a.subdomain.n[axis], p->spacing[axis]};
        memcpy(settings + SCALARS + face * FOR_A_FACE, own, sizeof own);
    }
    const anyrank_array arrays[] = {in->sources, in->initial,
                                    ar_field_array(p, p->type, p->a.coefficient.own),
                                    ar_field_array(p, p->type, p->fixed_values)};
    return ar_name_problem(p->ctx, "poisson", settings, AR_COUNT(settings), arrays,
                           AR_COUNT(arrays));
}

static void solve(const ar_poisson *p, const inputs *in, double start,
                  anyrank_poisson_result *result) {
    anyrank_context *ctx = p->ctx;
    if (!require_finite(p, &in->sources, "the source") ||
        !require_finite(p, &in->initial, "the initial guess") || !name_problem(p, in))
        return;
    ar_poisson_run run = {.p = p,
                          .source = {.constant = p->options.source, .factor = p->source_factor}};
    run.source.values.own = in->sources.data;
    const int sweeps = by_jacobi(p) ? ar_jacobi_depth(&run) : 1;
    run.depth = (int)ar_max(sweeps, p->options.gradient ? 2 : 1);
    run.u = ar_new_field(&ctx->device, &p->a.subdomain, run.depth, ar_type_bytes(p->type));
    run.ghosts = ar_plan_ghosts(ctx, &p->a.subdomain, p->starts, run.depth, ar_type_bytes(p->type));
    if (!ar_agree(ctx)) return;
    if (run.source.values.own && by_jacobi(p) &&
        !ar_add_ghosts(p, run.source.values.own, sweeps, &run.source.values))
        return;

    if ((p->singular && !balance(&run)) || !begin(&run, &in->initial) ||
        !(by_jacobi(p) ? ar_solve_by_jacobi(&run) : ar_solve_by_multigrid(&run)))
        return;
    ar_begin_phase(&ctx->device, AR_PHASE_FINISH);
    if (p->options.gradient) find_gradient(&run, &result->gradient);
    result->outcome = run.loop.outcome;
    result->outcome.seconds = ar_clock_stop(ctx, start);
    if (!isfinite(run.residual)) result->outcome.stop = ANYRANK_STOP_DIVERGED;
    report(&run, result);
}

#define ARRAYS_OF(r)                                                                               \
    { &(r)->u, &(r)->gradient, &(r)->history }

static anyrank_status leave(anyrank_context *ctx, ar_scope scope, anyrank_poisson_result *result,
                            anyrank_poisson_result *out) {
    anyrank_array *const arrays[] = ARRAYS_OF(result);
    const anyrank_status status = ar_leave_with(ctx, scope, arrays, AR_COUNT(arrays));
    ar_copy_sized(out, result);
    return status;
}

static ar_poisson new_plan(anyrank_context *ctx, const anyrank_poisson_options *options) {
    ar_poisson p = {.ctx = ctx, .options = ANYRANK_POISSON_OPTIONS};
    ar_copy_sized(&p.options, options);
    return p;
}

anyrank_status anyrank_poisson(anyrank_context *ctx, const anyrank_poisson_options *options,
                               anyrank_poisson_result *out) {
    const ar_scope scope = ar_enter(ctx, AR_PHASE_CHECK);
    anyrank_poisson_result result = ANYRANK_POISSON_RESULT;
    ar_poisson p = new_plan(ctx, options);
    inputs in;
    if (ar_poisson_lay_out(&p) && take_inputs(&p, p.options.sources, p.options.initial, &in) &&
        reserve(&p)) {
        const double start = ar_clock_start(ctx);
        if (build(&p)) solve(&p, &in, start, &result);
    }
    return leave(ctx, scope, &result, out);
}

void anyrank_poisson_free(anyrank_context *ctx, anyrank_poisson_result *result) {
    anyrank_array *const arrays[] = ARRAYS_OF(result);
    ar_free_arrays(ctx, arrays, AR_COUNT(arrays));
}

anyrank_status anyrank_poisson_plan_create(anyrank_context *ctx,
                                           const anyrank_poisson_options *options,
                                           anyrank_poisson_plan **plan) {
    const ar_scope scope = ar_enter(ctx, AR_PHASE_CHECK);
    ar_poisson *p = ar_allocate(&ctx->device, AR_HOST, 1, sizeof *p);
    if (p) *p = new_plan(ctx, options);
    const bool made =
        ar_agree(ctx) && p && ar_poisson_lay_out(p) && reserve(p) && build(p) && ar_agree(ctx);
    if (made) ar_scope_keep(&ctx->device, scope, p);
    *plan = made ? p : NULL;
    return ar_leave(ctx, scope);
}

anyrank_status anyrank_poisson_plan_solve(anyrank_poisson_plan *plan, const anyrank_array *sources,
                                          const anyrank_array *initial,
                                          anyrank_poisson_result *out) {
    const ar_scope scope = ar_enter(plan->ctx, AR_PHASE_CHECK);
    anyrank_poisson_result result = ANYRANK_POISSON_RESULT;
    inputs in;
    if (take_inputs(plan, sources, initial, &in))
        solve(plan, &in, ar_clock_start(plan->ctx), &result);
    return leave(plan->ctx, scope, &result, out);
}

void anyrank_poisson_plan_destroy(anyrank_poisson_plan *plan) {
    if (plan) ar_free_owned(&plan->ctx->device, plan);
}
