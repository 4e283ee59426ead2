/* From a solved field to the caller's result. */
#include "poisson/run.h"

#include "mpi/collective.h"
#include "runtime/call.h"

#include <float.h>
#include <math.h>
#include <string.h>

static void find_gradient(const ar_poisson_run *run, anyrank_array *gradient) {
    const ar_poisson *p = run->p;
    *gradient = ar_field_array(
        p, p->type,
        ar_new_field(&p->ctx->device, &p->a.subdomain, 0, p->axes * ar_type_bytes(p->type)));
    gradient->shape[gradient->axes++] = p->axes;
    for (int axis = 0; gradient->data && axis < p->axes; axis++)
        p->steps->node_gradient(
            &p->ctx->device,
            &(ar_gradient){AR_OVER(p), .u = run->u,
                           ar_offset(gradient->data, axis * ar_type_bytes(p->type)),
                           ar_internal_axis(p, axis), p->axes, 0.5 / p->options.spacing[axis]});
}

static bool report_flows(const ar_poisson_run *run, anyrank_poisson_result *result) {
    const ar_poisson *p = run->p;
    ar_flows flows;
    if (run->has_figures)
        flows = ar_found_flows(p);
    else if (!ar_measure_flows(run, false, &flows))
        return false;
    ar_complete_balance(&run->accuracy, &flows);
    for (int i = 0; i < AR_COUNT(flows.flux); i++)
        result->flux[i] = ar_in_units(p->ctx, "a flux", flows.flux[i], p->conductance, ANYRANK_F64);
    result->source =
        ar_in_units(p->ctx, "the source's integral", flows.source, p->conductance, ANYRANK_F64);
    result->absorbed =
        ar_in_units(p->ctx, "what the shift absorbs", flows.absorbed, p->conductance, ANYRANK_F64);
    return ar_report_electrodes(run, &result->electrodes);
}

/* The flows come first, while the field has all its digits. The residual is that of u as stored. */
static bool restore_offset(ar_poisson_run *run, anyrank_poisson_result *result) {
    const ar_poisson *p = run->p;
    if (!report_flows(run, result)) return false;
    ar_extent u; /* less the offset, and as fine as its own range */
    if (!ar_field_extent(p, ar_field_array(p, p->type, run->u), &u)) return false;
    const bool too_coarse =
        ar_epsilon(p->type) * fabs(p->offset) > ar_allowed_error_share(p) * (u.most - u.least);
    ar_add_offset(run);
    ar_fill_start(run, run->u, p->offset);
    if (!ar_measure_residual(run)) return false;
    ar_add_offset(run);
    if (run->monitor.outcome.stop == ANYRANK_STOP_CONVERGED &&
        run->residual > p->options.tolerance && too_coarse)
        ar_monitor_stop_at_floor(&run->monitor, run->residual, p->type);
    return true;
}

static bool finish_fields(ar_poisson_run *run, anyrank_poisson_result *result) {
    const ar_poisson *p = run->p;
    ar_begin_phase(&p->ctx->device, AR_PHASE_FINISH);
    if (!ar_centre_regions(run)) return false;
    if (p->connectivity.floating) ar_exchange_run(&p->ctx->comm, &run->ghosts, run->u, run->u);
    if (p->options.gradient) find_gradient(run, &result->gradient);
    if (p->offset != 0 && !restore_offset(run, result)) return false;
    if (p->materials.has_zeros) {
        if (p->offset == 0 && !report_flows(run, result)) return false;
        ar_blank_insulators(run);
    }
    result->u = ar_field_array(p, p->type, run->u);
    return ar_agree(&p->ctx->comm) && ar_to_rows(p, &result->u) && ar_to_rows(p, &result->gradient);
}

static void describe(const ar_poisson_run *run, anyrank_poisson_result *result) {
    const ar_poisson *p = run->p;
    result->method = run->method;
    result->centering = p->options.centering;
    result->residual = run->residual;
    result->error_estimate = run->accuracy.error;
    result->history = run->monitor.history;
    result->floating_regions = p->connectivity.singular + p->connectivity.floating;
    result->share = NAN;
    memcpy(result->spacing, p->options.spacing, sizeof result->spacing);
    for (int axis = 0; axis < 3; axis++) {
        result->decomposition[axis] =
            axis < p->axes ? p->layout.blocks.parts[ar_internal_axis(p, axis)] : 1;
        result->effective[axis] = result->tortuosity[axis] = NAN;
        result->widths[axis] = ar_list_widths(p, axis);
    }
}

/* The flows are among them unless u has lost digits or gained NaN since those were taken. */
static bool take_figures(ar_poisson_run *run, anyrank_poisson_result *result) {
    const ar_poisson *p = run->p;
    const bool with_flows = p->offset == 0 && !p->materials.has_zeros;
    if (!run->has_figures) {
        ar_tally *first = ar_clear_tallies(p, &p->tallies->u, AR_FIGURE_TALLIES);
        p->steps->survey(&p->ctx->device,
                         &(ar_survey){p->a, run->u, .tally = first, .hashing = true});
        if (with_flows) ar_queue_flows(run, false);
        if (!ar_collect_tallies(p, first, AR_FIGURE_TALLIES)) return false;
        run->has_figures = true;
    }
    const ar_extent extent = ar_tallied_extent(&p->found->u);
    result->min = extent.least, result->max = extent.most;
    result->mean = ar_tallied_mean(p, &p->found->u);
    result->digest = p->found->u.hashes;
    return !with_flows || report_flows(run, result);
}

void ar_report_poisson(ar_poisson_run *run, double start, anyrank_poisson_result *result) {
    const ar_poisson *p = run->p;
    if (!finish_fields(run, result)) return;
    result->outcome = run->monitor.outcome;
    result->outcome.seconds = ar_clock_stop(p->ctx, start);
    describe(run, result);

    if (!take_figures(run, result)) return;
    if (run->method == ANYRANK_POISSON_DIRECT)
        result->error_estimate =
            (run->accuracy.error + 4 * ar_epsilon(p->type)) * fmax(result->max, -result->min);
    const ar_interval allowed = {-DBL_MAX, DBL_MAX, p->materials.has_zeros};
    const char *rule = "within the precision's range";
    if (!isfinite(run->residual))
        result->outcome.stop = ANYRANK_STOP_DIVERGED;
    else if (!isfinite(result->mean))
        ar_require_values(p->ctx, &result->u, "u", allowed, rule, NULL);
    else if (ar_present(&result->gradient))
        ar_require_values(p->ctx, &result->gradient, "the gradient", allowed, rule, NULL);
}
