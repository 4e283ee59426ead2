/* The electrodes' fluxes, and their capacitance matrix. */
#include "poisson/run.h"

#include "mpi/collective.h"

#include <string.h>

/* Fills every `stride`th number. */
static bool measure_electrodes(const ar_poisson_run *run, double *fluxes, int64_t stride) {
    const ar_poisson *p = run->p;
    const double *rows = p->materials.electrodes.data;
    for (int64_t i = 0; i < p->materials.electrodes.rows; i++) {
        double flux;
        if (!ar_electrode_flux(run, rows[3 * i], &flux)) return false;
        fluxes[i * stride] = ar_in_units(p->ctx, "a flux", flux, p->conductance, ANYRANK_F64);
    }
    return true;
}

bool ar_report_electrodes(const ar_poisson_run *run, anyrank_array *electrodes) {
    const ar_poisson *p = run->p;
    if (!ar_present(&p->materials.electrodes)) return true;
    *electrodes = ar_host_array(&p->ctx->device, ANYRANK_F64, p->materials.electrodes.rows, 3);
    if (!ar_agree(&p->ctx->comm)) return false;
    memcpy(electrodes->data, p->materials.electrodes.data,
           electrodes->rows * ar_row_bytes(electrodes));
    return measure_electrodes(run, (double *)electrodes->data + 2, 3);
}

bool ar_find_capacitance(ar_poisson_run *first, anyrank_array *capacitance) {
    const ar_poisson *p = first->p;
    ar_device *device = &p->ctx->device;
    anyrank_outcome *outcome = &first->monitor.outcome;
    const int64_t count = p->materials.electrodes.rows;
    *capacitance = ar_host_array(device, ANYRANK_F64, count, count);
    ar_poisson excited = ar_grounded(p);
    void *values = ar_new_field(device, &p->a.subdomain, 0, ar_type_bytes(p->type));
    excited.materials.fixed_values = values;
    for (int64_t j = 0; j < count; j++) {
        const ar_scope scope = ar_scope_begin(device);
        ar_poisson_run run = {&excited, .method = first->method};
        ar_excite_electrode(p, ((const double *)p->materials.electrodes.data)[3 * j], values);
        if (!ar_agree(&p->ctx->comm) || !ar_solve_field(&run, NULL, NULL) ||
            !measure_electrodes(&run, (double *)capacitance->data + j, count))
            return false;
        ar_add_outcome(outcome, &run.monitor.outcome);
        ar_scope_end(device, scope);
    }
    return true;
}
