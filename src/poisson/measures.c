/* What is measured on a solution: its residual, its mean and its fluxes. */
#include "poisson/run.h"

#include "base/exact_sum.h"
#include "mpi/collective.h"

/* An iteration stalls once its updates fall below half an ulp, and a few such errors add up. */
static const double FLOOR_IN_ULPS = 8;

ar_pass ar_run_pass(const ar_poisson_run *run, ar_step step) {
    ar_pass pass = ar_pass_over(&run->p->a, step);
    pass.source = run->source;
    pass.in = run->u;
    pass.weight = run->scale;
    return pass;
}

ar_survey ar_source_survey(const ar_poisson_run *run, ar_tally *tally) {
    const ar_source_term *source = &run->given_source;
    return (ar_survey){run->p->a, source->values.own, .constant = source->constant,
                       .shift = source->shift, .tally = tally};
}

bool ar_residual_pass(ar_poisson_run *run, ar_pass *pass) {
    const ar_poisson *p = run->p;
    ar_begin_phase(&p->ctx->device, AR_PHASE_TEST);
    if (p->connectivity.singular) {
        ar_tally *tally = ar_clear_tallies(p, &p->tallies->single, 1);
        p->steps->survey(&p->ctx->device, &(ar_survey){p->a, run->u, .tally = tally});
        if (!ar_collect_tallies(p, tally, 1)) return false;
        AR_KERNELS(array, &p->ctx->device, p->type)
            ->add(&p->ctx->device, ar_field_items(&p->a.subdomain), run->u,
                  -ar_tallied_mean(p, &p->found->single), NULL);
    }
    ar_exchange_run(&p->ctx->comm, &run->ghosts, run->u, run->u);
    *pass = ar_run_pass(run, AR_RESIDUAL);
    return true;
}

bool ar_measure_residual(ar_poisson_run *run) {
    ar_pass pass;
    double squares;
    if (!ar_residual_pass(run, &pass) || !ar_total_pass(run->p, &pass, &squares, NULL))
        return false;
    run->residual = sqrt(squares) / run->reference;
    return true;
}

bool ar_find_rounding_floor(const ar_poisson_run *run, double *floor) {
    const ar_poisson *p = run->p;
    p->steps->rounding_floor(&p->ctx->device,
                             &(ar_field_step){AR_TALLIED(p), .u = run->u, .weight = run->scale});
    double squares;
    if (!ar_read_tally(p, &squares, NULL)) return false;
    *floor = ar_epsilon(run->p->type) * sqrt(squares) / run->reference;
    return true;
}

bool ar_find_stalling_residual(const ar_poisson_run *run, double *residual) {
    if (!ar_find_rounding_floor(run, residual)) return false;
    *residual *= FLOOR_IN_ULPS;
    return true;
}

bool ar_at_rounding_floor(const ar_poisson_run *run, bool *at_floor) {
    double floor;
    if (!ar_find_stalling_residual(run, &floor)) return false;
    *at_floor = run->residual <= floor;
    return true;
}

bool ar_measure_dissipation(ar_poisson_run *run, double *dissipation) {
    const ar_poisson *p = run->p;
    ar_exchange_run(&p->ctx->comm, &run->ghosts, run->u, run->u);
    AR_KERNELS(poisson, &p->ctx->device, p->type)
        ->dissipation(&p->ctx->device, &(ar_field_step){AR_TALLIED(p), .u = run->u});
    return ar_read_tally(p, dissipation, NULL);
}

static ar_flux flux_task(const ar_poisson_run *run, int part, ar_tally *tally) {
    const ar_poisson *p = run->p;
    return (ar_flux){p->a,
                     part == AR_BY_MASK ? p->a.subdomain.own : ar_face_box(p, part),
                     &tally->sum,
                     .given = ar_conditions_of(p),
                     .source = run->given_source,
                     .u = run->u,
                     .part = part};
}

bool ar_electrode_flux(const ar_poisson_run *run, double label, double *flux) {
    const ar_poisson *p = run->p;
    ar_flux task = flux_task(run, AR_BY_MASK, ar_clear_tallies(p, &p->tallies->single, 1));
    task.electrodes = p->materials.electrode_labels, task.electrode = label;
    p->steps->node_flux(&p->ctx->device, &task);
    return ar_read_tally(p, flux, NULL);
}

void ar_queue_fluxes(const ar_poisson_run *run, bool of_magnitudes) {
    const ar_poisson *p = run->p;
    for (int i = 0; i <= AR_BY_MASK; i++) {
        const int part = i == AR_BY_MASK ? i : 2 * ar_internal_axis(p, i / 2) + i % 2;
        if (i == AR_BY_MASK ? !p->materials.fixed_values
                            : i >= 2 * p->axes || ar_is_closed(p, part))
            continue;
        ar_flux task = flux_task(run, part, &p->tallies->flux[i]);
        task.magnitudes = of_magnitudes;
        p->steps->node_flux(&p->ctx->device, &task);
    }
    if (p->materials.largest_shift > 0)
        p->steps->absorption(&p->ctx->device,
                             &(ar_field_step){AR_OVER(p), .sum = &p->tallies->absorbed.sum,
                                              .u = run->u, .magnitudes = of_magnitudes});
}

void ar_queue_flows(const ar_poisson_run *run, bool of_magnitudes) {
    const ar_poisson *p = run->p;
    ar_queue_fluxes(run, of_magnitudes);
    if (!run->source.values.own && run->source.constant == 0 && run->source.shift == 0) return;
    ar_survey survey = ar_source_survey(run, &p->tallies->source);
    if (of_magnitudes) survey.magnitudes = &survey.tally->sum, survey.tally = &p->tallies->single;
    p->steps->survey(&p->ctx->device, &survey);
}

ar_flows ar_found_flows(const ar_poisson *p) {
    ar_flows flows = {.source = ar_tallied_mean(p, &p->found->source) *
                                (p->connectivity.live_cells * p->source_factor),
                      .absorbed = ar_sum_value(&p->found->absorbed.sum)};
    for (int i = 0; i < AR_COUNT(flows.flux); i++)
        flows.flux[i] = ar_sum_value(&p->found->flux[i].sum);
    return flows;
}

bool ar_measure_flows(const ar_poisson_run *run, bool of_magnitudes, ar_flows *flows) {
    const ar_poisson *p = run->p;
    const ar_tally *first = ar_clear_tallies(p, &p->tallies->source, AR_FLOW_TALLIES);
    ar_queue_flows(run, of_magnitudes);
    if (!ar_collect_tallies(p, first, AR_FLOW_TALLIES)) return false;
    *flows = ar_found_flows(p);
    return true;
}
