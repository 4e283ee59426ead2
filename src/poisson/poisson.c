/* The Poisson solver from end to end: plan, start, iterate, report. */
#include "poisson/multigrid.h"

#include "mpi/collective.h"
#include "runtime/arrays.h"
#include "runtime/call.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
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
    ar_exchange_run(&p->ctx->comm, &run->ghosts, run->u, run->u);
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
        "imbalance is %g; fix a face, or remove the mean (%g) from the source with `remove_mean`",
        run->source.shift * volume, run->source.shift);
}

/* The 2-norm of u's residual. Sets the scale, so that squares neither overflow nor vanish. */
static bool first_residual(ar_poisson_run *run, double *norm) {
    const ar_poisson *p = run->p;
    ar_exchange_run(&p->ctx->comm, &run->ghosts, run->u, run->u);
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
    result->history = run->monitor.history;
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
    return (!ar_present(sources) || ar_poisson_redistribute(p, sources, "sources", &in->sources)) &&
           (!ar_present(initial) || ar_poisson_redistribute(p, initial, "initial", &in->initial));
}

static bool require_finite(const ar_poisson *p, const anyrank_array *array, const char *name) {
    return !ar_present(array) || ar_require_values(p->ctx, array, ar_name(&p->ctx->device, name),
                                                   AR_FINITE, "finite", NULL);
}

/* Faces come by internal axis, each with that axis's size and spacing. */
static bool name_problem(const ar_poisson *p, const inputs *in) {
    static const char *const aspects[] = {"kind", "value", "transfer", "nodes", "spacing"};
    const anyrank_poisson_options *o = &p->options;
    enum { SCALARS = 10, COUNT = SCALARS + 6 * AR_COUNT(aspects) };
    ar_named_setting settings[COUNT] = {{"precision", p->type},
                                        {"method", o->method},
                                        {"coefficient", o->coefficient},
                                        {"source", o->source},
                                        {"remove_mean", o->remove_mean},
                                        {"tolerance", o->tolerance},
                                        {"iterations", o->iterations >= 0},
                                        {"omega", o->omega},
                                        {"max_update", o->max_update},
                                        {"check_every", (double)o->check_every}};
    ar_named_setting *next = settings + SCALARS;
    for (int face = 0; face < 6; face++) {
        const anyrank_face *f = &p->faces[face];
        const int axis = face / 2, last = p->axes - 1;
        const int named = axis == 2 ? last : axis < last ? axis : axis + 1;
        const double values[] = {f->kind, f->value, f->transfer, (double)p->a.subdomain.n[axis],
                                 p->spacing[axis]};
        for (int i = 0; i < AR_COUNT(aspects); i++, next++) {
            const char *name = AR_FACE_NAMES[2 * named + face % 2];
            snprintf(next->name, sizeof next->name, "%s.%s", i < 3 ? name : aspects[i],
                     i < 3 ? aspects[i] : name);
            next->value = values[i];
        }
    }
    const ar_part arrays[] = {{"sources", in->sources},
                              {"initial", in->initial},
                              {"coefficients", ar_field_array(p, p->type, p->a.coefficient.own)},
                              {"fixed", ar_field_array(p, p->type, p->fixed_values)}};
    return ar_name_problem(
        p->ctx, &(ar_problem){"poisson", settings, COUNT, 40, arrays, AR_COUNT(arrays), 4});
}

static void solve(const ar_poisson *p, const inputs *in, double start,
                  anyrank_poisson_result *result) {
    anyrank_context *ctx = p->ctx;
    if (!require_finite(p, &in->sources, "sources") ||
        !require_finite(p, &in->initial, "initial") || !name_problem(p, in))
        return;
    ar_poisson_run run = {.p = p,
                          .source = {.constant = p->options.source, .factor = p->source_factor}};
    run.source.values.own = in->sources.data;
    const int sweeps = by_jacobi(p) ? ar_jacobi_depth(&run) : 1;
    run.depth = (int)ar_max(sweeps, p->options.gradient ? 2 : 1);
    run.u = ar_new_field(&ctx->device, &p->a.subdomain, run.depth, ar_type_bytes(p->type));
    run.ghosts = ar_plan_ghosts(ctx, &p->a.subdomain, p->starts, run.depth, ar_type_bytes(p->type));
    if (!ar_agree(&ctx->comm)) return;
    if (run.source.values.own && by_jacobi(p) &&
        !ar_add_ghosts(p, run.source.values.own, sweeps, &run.source.values))
        return;

    if ((p->singular && !balance(&run)) || !begin(&run, &in->initial) ||
        !(by_jacobi(p) ? ar_solve_by_jacobi(&run) : ar_solve_by_multigrid(&run)))
        return;
    ar_begin_phase(&ctx->device, AR_PHASE_FINISH);
    if (p->options.gradient) find_gradient(&run, &result->gradient);
    result->outcome = run.monitor.outcome;
    result->outcome.seconds = ar_clock_stop(ctx, start);
    if (!isfinite(run.residual)) result->outcome.stop = ANYRANK_STOP_DIVERGED;
    report(&run, result);
}

void ar_poisson_run_once(ar_poisson *p, anyrank_poisson_result *result) {
    inputs in;
    if (!ar_poisson_lay_out(p) || !take_inputs(p, p->options.sources, p->options.initial, &in) ||
        !reserve(p))
        return;
    const double start = ar_clock_start(p->ctx);
    if (build(p)) solve(p, &in, start, result);
}

bool ar_poisson_set_up(ar_poisson *p) {
    return ar_poisson_lay_out(p) && reserve(p) && build(p) && ar_agree(&p->ctx->comm);
}

void ar_poisson_solve(const ar_poisson *p, const anyrank_array *sources,
                      const anyrank_array *initial, anyrank_poisson_result *result) {
    inputs in;
    if (take_inputs(p, sources, initial, &in)) solve(p, &in, ar_clock_start(p->ctx), result);
}
