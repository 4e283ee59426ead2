/* What is measured on a solution: its residual, its mean and its fluxes. */
#include "poisson/problem.h"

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

bool ar_cell_mean(const ar_poisson_run *run, const void *field, bool of_magnitudes, double *mean) {
    const ar_poisson *p = run->p;
    ar_pass pass = ar_run_pass(run, AR_INTEGRAL);
    pass.in = field;
    pass.source = run->given_source;
    pass.magnitudes = of_magnitudes;
    ar_pass_result result = {0};
    p->kernels->pass(&p->ctx->device, &pass, &result);
    /* Dividing before rounding gives a constant field its own value as its mean. */
    ar_add_words(&p->ctx->comm, (int64_t *)&result.sum, AR_SUM_WORDS);
    const ar_wide total = ar_limbs_value(result.sum.limbs, AR_SUM_LIMBS, AR_LOWEST_BIT);
    *mean = result.sum.upward || result.sum.downward
                ? ar_sum_value(&result.sum)
                : ar_wide_quotient(total, (ar_wide){{p->live_cells, 0}, 0});
    return ar_agree(&p->ctx->comm);
}

bool ar_integrate(const ar_poisson_run *run, int part, bool of_magnitudes, double *sum) {
    ar_pass pass = ar_run_pass(run, AR_INTEGRAL);
    pass.part = part, pass.magnitudes = of_magnitudes;
    return ar_total_pass(run->p, &pass, sum, NULL);
}

bool ar_residual_pass(ar_poisson_run *run, ar_pass *pass) {
    const ar_poisson *p = run->p;
    ar_begin_phase(&p->ctx->device, AR_PHASE_TEST);
    if (p->singular) {
        double mean;
        if (!ar_cell_mean(run, run->u, false, &mean)) return false;
        p->kernels->add(&p->ctx->device, ar_field_items(&p->a.subdomain), run->u, -mean, NULL);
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
    const ar_pass pass = ar_run_pass(run, AR_ROUNDING_FLOOR);
    double squares;
    if (!ar_total_pass(run->p, &pass, &squares, NULL)) return false;
    *floor = ar_epsilon(run->p->type) * sqrt(squares) / run->reference;
    return true;
}

bool ar_at_rounding_floor(const ar_poisson_run *run, bool *at_floor) {
    double floor;
    if (!ar_find_rounding_floor(run, &floor)) return false;
    *at_floor = run->residual <= FLOOR_IN_ULPS * floor;
    return true;
}

static ar_pass flux_pass(const ar_poisson_run *run, int part) {
    ar_pass pass = ar_run_pass(run, AR_FLUX);
    ar_describe_faces(run->p, &pass);
    pass.source = run->given_source;
    pass.other = run->p->fixed_values;
    pass.part = part;
    return pass;
}

bool ar_electrode_flux(const ar_poisson_run *run, double label, double *flux) {
    ar_pass pass = flux_pass(run, 6);
    pass.electrodes = run->p->electrode_labels, pass.electrode = label;
    return ar_total_pass(run->p, &pass, flux, NULL);
}

static bool measure_flux(const ar_poisson_run *run, int part, bool of_magnitudes, double *flux) {
    const ar_poisson *p = run->p;
    const ar_subdomain *subdomain = &p->a.subdomain;
    ar_pass pass = flux_pass(run, part);
    pass.magnitudes = of_magnitudes;
    if (part < 6) {
        const int axis = part / 2;
        const int64_t index = part % 2 ? subdomain->n[axis] - 1 : 0;
        pass.box.along[axis] = ar_common_range(pass.box.along[axis], (ar_range){index, index + 1});
    }
    return ar_total_pass(p, &pass, flux, NULL);
}

bool ar_measure_faces(const ar_poisson_run *run, bool of_magnitudes, ar_flows *flows) {
    const ar_poisson *p = run->p;
    *flows = (ar_flows){0};
    for (int face = 0; face < 2 * p->axes; face++)
        if (!measure_flux(run, 2 * ar_internal_axis(p, face / 2) + face % 2, of_magnitudes,
                          &flows->flux[face]))
            return false;
    return true;
}

bool ar_measure_flows(const ar_poisson_run *run, bool of_magnitudes, ar_flows *flows) {
    const ar_poisson *p = run->p;
    if (!ar_measure_faces(run, of_magnitudes, flows)) return false;
    const bool has_source =
        run->source.values.own || run->source.constant != 0 || run->source.shift != 0;
    if (has_source && !ar_cell_mean(run, NULL, of_magnitudes, &flows->source)) return false;
    flows->source *= p->live_cells * p->source_factor;
    if (p->largest_shift > 0 && !ar_integrate(run, AR_OF_SHIFT, of_magnitudes, &flows->absorbed))
        return false;
    return !p->fixed_values || measure_flux(run, 6, of_magnitudes, &flows->flux[6]);
}
