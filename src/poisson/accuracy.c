/* Whether u is right, which a small residual alone does not show.
 *
 * The error e solves A e = r, and one V-cycle on r gives an approximation z of it. The cycle can
 * fall short in two ways. Modes that it reduces slowly show in CG's coefficients. And it can miss
 * an island of high coefficient altogether, when no coarse node lies on it: the island then seems
 * stiffer than it is by at most the contrast. So the estimate is |z| times the larger factor.
 * Aggregation gives every island a coarse node, and loses one only if rounding makes its coarsest
 * matrix singular. */
#include "poisson/run.h"

#include "aggregation/aggregation.h"
#include "mpi/collective.h"
#include "runtime/options.h"

#include <math.h>
#include <stdio.h>

/* Before CG has met a slow mode, and for a cycle that errs in a node's value more than in norm. */
static const double LEAST_FACTOR = 4;
/* A region behind a narrow neck is as easily overlooked as an island of this contrast. */
static const double CONTRAST_OF_INSULATORS = 1e4;
static const double LEAST_IMBALANCE_ALLOWED = 1e-3;

double ar_allowed_error_share(const ar_poisson *p) {
    return ar_error_allowed_by(p->options.tolerance, p->type);
}

bool ar_find_excused_residual(const ar_poisson_run *run, double *residual) {
    *residual = 0;
    if (ar_allowed_error_share(run->p) < 1000 * ar_epsilon(run->p->type)) return true;
    return ar_find_stalling_residual(run, residual);
}

static double magnitude(ar_extent extent) {
    return extent.least <= extent.most ? fmax(extent.most, -extent.least) : NAN;
}

/* The 0 that an insulator holds is no part of it. */
static bool range_of_u(const ar_poisson_run *run, ar_extent *u) {
    const ar_poisson *p = run->p;
    if (p->materials.has_zeros) ar_blank_insulators(run);
    const bool found = ar_field_extent(p, ar_field_array(p, p->type, run->u), u);
    if (p->materials.has_zeros) ar_fill_start(run, run->u, 0);
    return found;
}

static double overlooked_by_cycle(const ar_poisson_run *run) {
    const ar_poisson *p = run->p;
    if (run->method == ANYRANK_POISSON_AMG)
        return p->methods.aggregation->last.amg.singular ? 1 / ar_epsilon(ANYRANK_F64) : 1;
    return p->stretch *
           fmax(p->materials.contrast, p->materials.has_zeros ? CONTRAST_OF_INSULATORS : 1);
}

static bool estimate_error(ar_poisson_run *run, const ar_error_evidence *evidence) {
    const ar_poisson *p = run->p;
    /* The extents ignore NaN, but a field with one has a NaN residual too. */
    ar_extent z, u;
    if (!ar_field_extent(p, evidence->z, &z) || !range_of_u(run, &u)) return false;
    const double factor = fmax(LEAST_FACTOR * overlooked_by_cycle(run), evidence->inverse_trace);
    /* Where nothing is fixed, a constant in z is no error, but its removal adds to the others. */
    const double size = p->connectivity.singular ? z.most - z.least : magnitude(z);
    const double rounding = run->accuracy.rounding =
        ar_epsilon(p->type) * (magnitude(u) + fabs(p->offset));
    run->accuracy.error = factor * evidence->drift * size / run->scale + rounding;
    run->accuracy.allowed_error =
        ar_allowed_error_share(p) * fmax(u.most - u.least, 0) + 2 * rounding;
    return true;
}

/* A sum of flows that cancel is known only to a trace of their sizes. */
static double trace_of(const ar_poisson *p, double gross) {
    return sqrt(ar_epsilon(p->type)) * gross;
}

static bool has_given_inflow(const ar_poisson *p, const ar_flows *net, const ar_flows *gross) {
    bool given = fabs(net->source) > trace_of(p, gross->source);
    for (int i = 0; i < 2 * p->axes; i++) {
        const anyrank_face_kind kind = p->options.faces[i].kind;
        given |= (kind == ANYRANK_FACE_NEUMANN || kind == ANYRANK_FACE_FLUX) && net->flux[i] != 0;
    }
    return given;
}

/* Insulators may leave no path, and then the fluxes are only u's rounding. This is as much of that
 * as the faces would carry if they were all of the weakest phase. */
static double flux_of_rounding(const ar_poisson_run *run) {
    const ar_poisson *p = run->p;
    double surface = 0;
    for (int axis = 0; axis < p->axes; axis++)
        surface += p->cells / (double)p->options.nodes[axis];
    return run->accuracy.rounding * surface / p->materials.contrast;
}

static double excess_of(const ar_flows *net) {
    double total = net->source - net->absorbed;
    for (int i = 0; i < AR_COUNT(net->flux); i++)
        total += net->flux[i];
    return total;
}

/* The imbalance that these net flows allow. */
static double yardstick(const ar_poisson *p, const ar_flows *net) {
    double largest = fmax(fabs(net->source), fabs(net->absorbed));
    for (int i = 0; i < AR_COUNT(net->flux); i++)
        largest = fmax(largest, fabs(net->flux[i]));
    return fmax(LEAST_IMBALANCE_ALLOWED, 1000 * p->options.tolerance) * largest;
}

void ar_complete_balance(const ar_accuracy *a, ar_flows *net) {
    if (!a->has_implied_flux) return;
    net->flux[a->implied_flux] = 0;
    net->flux[a->implied_flux] -= excess_of(net);
}

/* The flux with the largest flows is the least certain, so it is taken from the balance instead.
 * That is sound if the other terms are known well enough, or if each of them cancels too. */
static void allow_for_cancellation(ar_poisson_run *run, ar_flows net, const ar_flows *gross) {
    const ar_poisson *p = run->p;
    ar_accuracy *a = &run->accuracy;
    a->implied_flux = 0;
    for (int i = 1; i < AR_COUNT(net.flux); i++)
        if (gross->flux[i] > gross->flux[a->implied_flux]) a->implied_flux = i;
    double others = gross->source + gross->absorbed;
    bool all_cancel = fabs(net.source) <= trace_of(p, gross->source) &&
                      fabs(net.absorbed) <= trace_of(p, gross->absorbed);
    for (int i = 0; i < AR_COUNT(net.flux); i++) {
        if (i == a->implied_flux) continue;
        others += gross->flux[i];
        all_cancel &= fabs(net.flux[i]) <= trace_of(p, gross->flux[i]);
    }
    a->has_implied_flux = true;
    ar_complete_balance(a, &net);
    if (all_cancel || trace_of(p, others) <= yardstick(p, &net))
        a->allowed_imbalance =
            fmax(a->allowed_imbalance, trace_of(p, others + gross->flux[a->implied_flux]));
    a->has_implied_flux = a->imbalance <= a->allowed_imbalance;
}

static bool check_balance(ar_poisson_run *run) {
    const ar_poisson *p = run->p;
    ar_accuracy *a = &run->accuracy;
    ar_flows net, gross;
    a->imbalance = a->allowed_imbalance = 0;
    a->has_implied_flux = false;
    /* The source was made to balance the given inflows; or no path lets anything flow. */
    if (p->connectivity.singular ||
        (p->options.effective && p->materials.has_zeros && !p->connectivity.crossed))
        return true;
    if (!ar_measure_flows(run, false, &net)) return false;
    a->imbalance = fabs(excess_of(&net));
    a->allowed_imbalance = yardstick(p, &net) + run->source_rounding;
    if (a->imbalance <= a->allowed_imbalance) return true;
    if (!ar_measure_flows(run, true, &gross)) return false;
    if (p->materials.has_zeros && !p->connectivity.crossed && !has_given_inflow(p, &net, &gross))
        a->allowed_imbalance += flux_of_rounding(run);
    allow_for_cancellation(run, net, &gross);
    return true;
}

bool ar_assess_accuracy(ar_poisson_run *run, const ar_error_evidence *evidence) {
    ar_begin_phase(&run->p->ctx->device, AR_PHASE_TEST);
    return estimate_error(run, evidence) && (run->monitor.fixed || check_balance(run));
}

static double share_of(double value, double allowed) {
    return value == 0 ? 0 : value / allowed;
}

ar_shortfall ar_accuracy_shortfall(const ar_poisson_run *run) {
    const ar_accuracy *a = &run->accuracy;
    return (ar_shortfall){share_of(a->error, a->allowed_error),
                          share_of(a->imbalance, a->allowed_imbalance)};
}

void ar_warn_of_inaccuracy(const ar_poisson_run *run, const char *preface, const char *advice) {
    const ar_accuracy *a = &run->accuracy;
    const ar_shortfall shortfall = ar_accuracy_shortfall(run);
    const double unit = run->p->conductance;
    if (!(shortfall.of_recurrence <= 1))
        ar_notify(run->p->ctx, ANYRANK_WARNING,
                  "%s, but u may be off by %.2g where `tolerance` allows %.2g; %s", preface,
                  a->error, a->allowed_error, advice);
    if (!(shortfall.of_iterate <= 1))
        ar_notify(run->p->ctx, ANYRANK_WARNING,
                  "%s, but the fluxes and the source miss their balance by %.2g where %.2g is "
                  "allowed; %s",
                  preface, a->imbalance * unit, a->allowed_imbalance * unit, advice);
}

bool ar_is_accurate(const ar_poisson_run *run) {
    const ar_shortfall shortfall = ar_accuracy_shortfall(run);
    return shortfall.of_recurrence <= 1 && shortfall.of_iterate <= 1;
}

bool ar_explain_inaccuracy(ar_poisson_run *run, const char *advice_at_limit) {
    const anyrank_stop stop = run->monitor.outcome.stop;
    bool at_floor = false;
    if (ar_is_accurate(run) && !ar_at_rounding_floor(run, &at_floor)) return false;
    if (at_floor)
        ar_monitor_stop(&run->monitor, ANYRANK_STOP_CONVERGED);
    else if (ar_is_accurate(run))
        ar_notify(
            run->p->ctx, ANYRANK_WARNING,
            "the residual is small enough, but has not fallen far enough below that of `initial`");
    ar_warn_of_inaccuracy(run, "the residual is small enough",
                          stop == ANYRANK_STOP_MAX_ITERATIONS ? advice_at_limit
                          : run->p->type == ANYRANK_F32       ? "rounding allows no better in f32"
                                                              : "rounding allows no better");
    return true;
}

bool ar_assess_by_cycle(ar_poisson_run *run, ar_multigrid *levels) {
    ar_pass pass = ar_run_pass(run, AR_RESIDUAL);
    ar_fuse_presmoothing(levels, &pass);
    run->p->kernels->pass(&run->p->ctx->device, &pass);
    const float *z = ar_v_cycle(levels, true, NULL);
    const ar_error_evidence evidence = {ar_field_array(run->p, ANYRANK_F32, z), .drift = 1};
    return ar_assess_accuracy(run, &evidence);
}
