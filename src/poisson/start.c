/* The start of a solve: the first iterate, a source that balances, and the residual's yardstick. */
#include "poisson/run.h"

#include "base/portable.h"
#include "mpi/collective.h"
#include "runtime/options.h"

#include <math.h>

/* A start may be this much better than zero before the reference would leave the range. */
static const double MOST_HEAD_START = 0x1p200;

/* Without a mask only the Dirichlet faces need the node's own formula. */
static void fill(const ar_poisson_run *run, const void *in, double free_shift, double fixed_shift) {
    const ar_poisson *p = run->p;
    ar_device *device = &p->ctx->device;
    ar_start task = {AR_OVER(p), .given = ar_conditions_of(p), in, run->u, free_shift, fixed_shift};
    if (p->a.fixed) {
        p->steps->start_node(device, &task);
        return;
    }
    const bool is_zero = !in && free_shift == 0;
    if (is_zero)
        ar_fill(device, run->u, 0, ar_field_items(&p->a.subdomain) * ar_type_bytes(p->type));
    else
        p->steps->survey(device, &(ar_survey){p->a, in, .shift = free_shift, .out = run->u});
    bool faces_differ = !is_zero;
    for (int face = 0; face < 6; face++)
        faces_differ |= task.given.dirichlet[face] && (task.given.arrays[face].values ||
                                                       ar_bits(p->faces[face].value - fixed_shift));
    for (int face = 0; face < 6 && faces_differ && p->options.centering == ANYRANK_NODES; face++) {
        task.box = ar_face_box(p, face);
        if (task.given.dirichlet[face]) p->steps->start_node(device, &task);
    }
}

void ar_fill_start(const ar_poisson_run *run, const void *in, double less) {
    fill(run, in, less, run->p->offset);
}

void ar_add_offset(const ar_poisson_run *run) {
    fill(run, run->u, -run->p->offset, 0);
}

void ar_blank_insulators(const ar_poisson_run *run) {
    run->p->steps->blank_insulator(&run->p->ctx->device,
                                   &(ar_field_step){AR_OVER(run->p), .u = run->u});
}

bool ar_fold_source(ar_poisson_run *run, ar_source_term *source, bool with_faces) {
    const ar_poisson *p = run->p;
    const int64_t size = ar_type_bytes(p->type);
    void *folded = ar_new_field(&p->ctx->device, &p->a.subdomain, run->depth, size);
    if (!ar_agree(&p->ctx->comm)) return false;
    p->steps->fold_source_at(&p->ctx->device,
                             &(ar_folding){AR_OVER(p), .given = ar_conditions_of(p),
                                           run->given_source, with_faces, folded});
    ar_exchange_run(&p->ctx->comm, &run->ghosts, folded, folded);
    *source = (ar_source_term){
        {folded, folded, ar_offset(folded, ar_field_items(&p->a.subdomain) * size)},
        .factor = p->source_factor};
    return true;
}

double ar_balance_slack(const ar_poisson *p) {
    return p->type == ANYRANK_F32 ? 1e-5 : 1e-7;
}

static double volume_of(const ar_poisson *p) {
    return p->cells * p->conductance * p->source_factor;
}

/* With nothing fixed, what flows in must total zero. A remainder within rounding is taken from the
 * source unasked. */
bool ar_take_imbalance(ar_poisson_run *run, double mean, double size) {
    const ar_poisson *p = run->p;
    run->source.shift = run->given_source.shift = mean;
    if (p->options.remove_mean || fabs(mean) <= ar_balance_slack(p) * size) return true;
    return ar_refuse(
        &p->ctx->device,
        "nothing is fixed, so the source and the inflow through the faces must total 0, but the "
        "imbalance is %g; fix a face, or remove the mean (%g) from the source with `remove_mean`",
        mean * volume_of(p), mean);
}

static bool balance(ar_poisson_run *run) {
    const ar_poisson *p = run->p;
    ar_tallies *t = p->tallies;
    ar_fill_start(run, NULL, 0);
    ar_exchange_run(&p->ctx->comm, &run->ghosts, run->u, run->u);
    ar_survey survey = ar_source_survey(run, ar_clear_tallies(p, &t->source, AR_FLOW_TALLIES + 1));
    survey.magnitudes = p->options.remove_mean ? NULL : &t->single.sum;
    p->steps->survey(&p->ctx->device, &survey);
    ar_queue_fluxes(run, false);
    if (!ar_collect_tallies(p, &t->source, AR_FLOW_TALLIES + 1)) return false;
    const ar_flows flows = ar_found_flows(p);
    double inflow = 0, traffic = 0;
    for (int face = 0; face < 6; face++) {
        inflow += flows.flux[face] * p->conductance;
        traffic += fabs(flows.flux[face] * p->conductance);
    }
    return ar_take_imbalance(run, ar_tallied_mean(p, &p->found->source) + inflow / volume_of(p),
                             ar_tallied_mean(p, &p->found->single) + traffic / volume_of(p));
}

/* A residual's 2-norm times `scale`, the power of two that brings its peak near 1. */
typedef struct {
    double norm, scale;
} scaled_norm;

static bool first_residual(ar_poisson_run *run, const void *in, double less, scaled_norm *out) {
    const ar_poisson *p = run->p;
    ar_fill_start(run, in, less);
    ar_exchange_run(&p->ctx->comm, &run->ghosts, run->u, run->u);
    ar_pass pass = ar_run_pass(run, AR_RESIDUAL);
    pass.weight = 1, pass.out = run->defects;
    double squares, peak;
    if (!ar_total_pass(p, &pass, &squares, &peak)) return false;
    if (!isfinite(peak))
        return ar_refuse(&p->ctx->device,
                         "the flows that the source, the faces or `initial` drive overflow %s; use "
                         "other units",
                         ar_precision_name(p->type));
    const int most = ilogb(ar_most_finite(p->type));
    out->scale = peak > 0 ? ldexp(1, (int)ar_min(-ilogb(peak), most)) : 1;
    if (peak > 0 && (peak < 0x1p-300 || peak > 0x1p300)) {
        pass.weight = out->scale;
        if (!ar_total_pass(p, &pass, &squares, NULL)) return false;
    }
    run->defect_scale = pass.weight;
    out->norm = sqrt(squares) * (out->scale / pass.weight);
    return true;
}

/* Jacobi's tiles take an array as it is, with no shift. */
static bool settle_source(ar_poisson_run *run) {
    const ar_poisson *p = run->p;
    run->given_source = run->source;
    if (p->connectivity.singular && !balance(run)) return false;
    const bool folding =
        ar_has_face_arrays(p) ||
        (run->method == ANYRANK_POISSON_JACOBI && run->source.shift != 0 && run->source.values.own);
    return (!folding || ar_fold_source(run, &run->source, true)) && ar_balance_regions(run);
}

/* Residuals are measured against that of u = 0 or, if that solves the problem, the start's. */
bool ar_begin_run(ar_poisson_run *run, const void *initial) {
    const ar_poisson *p = run->p;
    const bool by_jacobi = run->method == ANYRANK_POISSON_JACOBI;
    scaled_norm of_zero = {0, 1}, of_start;
    if (!settle_source(run) || !first_residual(run, NULL, p->offset, &of_zero)) return false;
    of_start = of_zero;
    if (p->offset != 0 && !first_residual(run, NULL, 0, &of_start)) return false;
    /* A constant solution has no range, so only an exact start could meet the error's bound. */
    const bool constant = of_start.norm == 0 && !by_jacobi && p->options.iterations < 0;
    if (initial && !constant && !first_residual(run, initial, p->offset, &of_start)) return false;

    const scaled_norm reference = of_zero.norm > 0 ? of_zero : of_start;
    run->scale = of_start.norm > 0 ? fmin(of_start.scale, MOST_HEAD_START * reference.scale)
                                   : reference.scale;
    if (by_jacobi) run->scale = fmin(run->scale, reference.scale);
    run->reference = reference.norm > 0 ? reference.norm * (run->scale / reference.scale) : 1;
    run->residual = of_start.norm * (run->scale / of_start.scale) / run->reference;
    run->target = p->options.tolerance;
    if (!initial || AR_FALL_FROM_START * run->residual >= run->target) return true;
    double floor;
    if (!ar_find_rounding_floor(run, &floor)) return false;
    run->target = fmin(run->target, fmax(AR_FALL_FROM_START * run->residual, floor));
    return true;
}
