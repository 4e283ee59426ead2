/* The derivatives of a loss by the source and the coefficient, from its derivative by u. The
 * operator is symmetric, so the adjoint problem is the same one with that for its source, and
 * nothing else to drive it. Giving a floating region zero mean is the transpose of taking the mean
 * from its source.
 */
#include "poisson/run.h"

#include "mpi/collective.h"

#include <float.h>

static bool check(const ar_poisson *p, const anyrank_array *solution,
                  const anyrank_array *adjoint) {
    ar_device *device = &p->ctx->device;
    if (!ar_present(solution) || !ar_present(adjoint))
        ar_refuse(device, "`adjoint` and `solution` need each other");
    if (p->options.effective || p->options.capacitance || p->ctx->checkpoints.store)
        ar_refuse(device, "`adjoint` takes no `effective`, `capacitance` or checkpoint");
    return ar_agree(&p->ctx->comm);
}

static bool take_field(const ar_poisson *p, const anyrank_array *given, const char *field,
                       void **own) {
    anyrank_array rows;
    ar_ghosted_array values;
    if (!ar_poisson_redistribute(p, given, field, &rows) ||
        !ar_require_values(p->ctx, &rows, ar_name(&p->ctx->device, field),
                           (ar_interval){-DBL_MAX, DBL_MAX, p->materials.has_zeros}, "finite",
                           NULL) ||
        !ar_from_rows(p, &rows, 0, &values))
        return false;
    *own = (void *)values.own;
    return true;
}

/* Makes the step into a new field, and gives that as rows. */
static bool derive(const ar_poisson *p, void (*step)(ar_device *, const ar_adjoint_step *),
                   ar_adjoint_step task, anyrank_array *rows) {
    task.out = ar_new_field(&p->ctx->device, &p->a.subdomain, 0, ar_type_bytes(p->type));
    step(&p->ctx->device, &task);
    *rows = ar_field_array(p, p->type, task.out);
    return ar_agree(&p->ctx->comm) && ar_to_rows(p, rows);
}

static bool derive_by_coefficient(const ar_poisson *p, ar_poisson_run *run, const void *solution,
                                  anyrank_array *rows) {
    ar_poisson_run forward = {
        p, .u = ar_new_field(&p->ctx->device, &p->a.subdomain, run->depth, ar_type_bytes(p->type))};
    if (!ar_agree(&p->ctx->comm)) return false;
    p->steps->survey(&p->ctx->device,
                     &(ar_survey){p->a, solution, .shift = p->offset, .out = forward.u});
    ar_exchange_run(&p->ctx->comm, &run->ghosts, forward.u, forward.u);
    ar_exchange_run(&p->ctx->comm, &run->ghosts, run->u, run->u);
    ar_adjoint_step task = {AR_OVER(p), .given = ar_conditions_of(p), .u = forward.u, run->u,
                            p->a.coefficient_scale / p->source_factor};
    for (int side = 0; side < AR_SIDES; side++) {
        task.of_axis[side / 2] =
            ar_coefficient_rows(p, side / 2) == &p->materials.coefficient_rows[3];
        task.neumann[side] = p->faces[side].kind == ANYRANK_FACE_NEUMANN;
    }
    return derive(p, AR_KERNELS(poisson, &p->ctx->device, p->type)->coefficient_derivative, task,
                  rows);
}

void ar_differentiate(ar_poisson *p, const anyrank_array *solution, const anyrank_array *adjoint,
                      double start, anyrank_poisson_result *result) {
    ar_device *device = &p->ctx->device;
    const ar_poisson_kernels *kernels = AR_KERNELS(poisson, device, p->type);
    void *u, *by_u;
    anyrank_array source;
    if (!check(p, solution, adjoint) || !take_field(p, solution, "solution", &u) ||
        !take_field(p, adjoint, "adjoint", &by_u) || !ar_set_up_method(p, ar_method_of(p)) ||
        !derive(p, kernels->adjoint_source, (ar_adjoint_step){AR_OVER(p), .adjoint = by_u},
                &source) ||
        !ar_require_values(p->ctx, &source, ar_name(device, "adjoint"), AR_FINITE,
                           "finite outside the insulators", NULL))
        return;

    ar_poisson grounded = ar_grounded(p);
    grounded.options.remove_mean = true, grounded.options.gradient = false;
    if (p->materials.fixed_values) { /* times 0, which keeps NaN where nodes are free */
        void *zeros = ar_new_field(device, &p->a.subdomain, 0, ar_type_bytes(p->type));
        if (zeros)
            AR_KERNELS(array, device, p->type)
                ->scale(device, p->materials.fixed_values, ar_field_items(&p->a.subdomain), 0,
                        zeros);
        grounded.materials.fixed_values = zeros;
    }
    ar_poisson_run run = {&grounded, .method = ar_method_of(p)};
    const bool varies = ar_present(&p->materials.coefficient_rows[3]) && !p->options.phase_count;
    if (ar_agree(&p->ctx->comm) && ar_solve_field(&run, &source, NULL) && ar_centre_regions(&run) &&
        derive(p, kernels->source_derivative, (ar_adjoint_step){AR_OVER(p), .adjoint = run.u},
               &result->source_gradient) &&
        (!varies || derive_by_coefficient(p, &run, u, &result->coefficient_gradient)))
        ar_report_poisson(&run, start, result);
}
