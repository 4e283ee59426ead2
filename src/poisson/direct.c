/* The direct solver. It solves for a correction to u from the residual, so that the one definition
 * of the operator sees to the faces' values, and then checks the result in the same way. */
#include "poisson/problem.h"

#include "fft/box.h"
#include "mpi/collective.h"

#include <math.h>

enum { USUAL_LIMIT = 12 };

/* A load beside a fixed face has a tiny part in the lowest mode, which the transforms find only to
 * the rounding of the whole. So the error grows with their length. */
double ar_direct_error_share(const ar_poisson *p) {
    const int64_t *n = p->a.subdomain.n;
    return ar_epsilon(p->type) * (64 + (double)(n[0] + n[1]) / 2);
}

bool ar_plan_direct(ar_poisson *p) {
    const ar_subdomain *sub = &p->a.subdomain;
    ar_box_problem box = {.shift = p->a.shift};
    for (int axis = 0; axis < 3; axis++) {
        const anyrank_face *faces = p->faces + 2L * axis;
        box.ends[axis] = (ar_axis_ends){
            sub->n[axis],
            sub->periodic[axis],
            p->options.centering == ANYRANK_CELLS,
            {faces[0].kind == ANYRANK_FACE_FIXED, faces[1].kind == ANYRANK_FACE_FIXED}};
        box.edges[axis] = p->tables[axis][AR_UPPER * sub->n[axis]];
    }
    p->box_solver = ar_allocate(&p->ctx->device, AR_HOST, 1, sizeof *p->box_solver);
    return ar_agree(&p->ctx->comm) && ar_plan_box_solver(p->box_solver, &p->ctx->comm, p->type,
                                                         &box, &p->blocks, sub->storage);
}

/* The start has left its residual, which serves if its size is safe to transform. */
static bool correct(ar_poisson_run *run) {
    const ar_poisson *p = run->p;
    ar_device *device = &p->ctx->device;
    void *work = run->defects;
    double scale = run->defect_scale, unused;
    run->defect_scale = 0;
    if (!(scale > 0x1p-40 * run->scale && scale < 0x1p40 * run->scale)) {
        ar_pass pass = ar_run_pass(run, AR_RESIDUAL);
        pass.out = work, scale = run->scale;
        if (!ar_total_pass(p, &pass, &unused, NULL)) return false;
    }
    ar_begin_phase(device, AR_PHASE_STEP);
    ar_solve_box(p->box_solver, work);
    if (!ar_agree(&p->ctx->comm)) return false;
    const ar_combination sum = {run->u, {run->u, work}, .factors = {1, 1 / scale}};
    AR_KERNELS(krylov, device, p->type)
        ->combine(device, ar_field_items(&p->a.subdomain), &sum, &(ar_dot_request){0});
    return ar_measure_residual(run);
}

/* The transforms' rounding leaves a rough error, which one damped sweep cuts to about a third. */
static bool smooth(ar_poisson_run *run) {
    const ar_poisson *p = run->p;
    ar_begin_phase(&p->ctx->device, AR_PHASE_STEP);
    ar_pass pass = ar_run_pass(run, AR_JACOBI);
    pass.out = run->defects, pass.weight = 2.0 / 3;
    p->kernels->pass(&p->ctx->device, &pass, NULL);
    run->defects = run->u, run->u = pass.out;
    return ar_measure_residual(run);
}

/* One correction nearly always does. More mend what rounding has left, in the residual or in u. */
bool ar_solve_directly(ar_poisson_run *run) {
    const ar_poisson *p = run->p;
    const anyrank_poisson_options *o = &p->options;
    ar_monitor *monitor = &run->monitor;
    *monitor = ar_monitor_begin(p->ctx, (ar_monitor_settings){-1, o->max_iterations, USUAL_LIMIT,
                                                              "residual", .target = o->tolerance});
    ar_monitor_record(monitor, &run->residual);
    run->accuracy.error = 0;
    if (run->residual == 0) ar_monitor_stop(monitor, ANYRANK_STOP_CONVERGED);
    while (ar_monitor_continues(monitor)) {
        const double before = run->residual;
        if (!correct(run)) return false;
        if (run->residual > o->tolerance && run->residual < 3 * o->tolerance && !smooth(run))
            return false;
        monitor->outcome.iterations++;
        ar_monitor_record(monitor, &run->residual);
        run->accuracy.error = pow(ar_direct_error_share(p), (double)monitor->outcome.iterations);
        if (run->accuracy.error > fmax(ar_allowed_error_share(p), ar_epsilon(p->type))) continue;
        if (run->residual <= o->tolerance)
            ar_monitor_stop(monitor, ANYRANK_STOP_CONVERGED);
        else if (!(run->residual < before / 2))
            ar_monitor_stop_at_floor(monitor, run->residual, p->type);
    }
    ar_free(&p->ctx->device, run->defects);
    return true;
}
