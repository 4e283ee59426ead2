/* The direct solver. It solves for a correction to u from the residual, so that the one definition
 * of the operator sees to the faces' values, and then checks the result in the same way. */
#include "poisson/run.h"

#include "base/exact_sum.h"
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

static ar_box_problem box_of(const ar_poisson *p) {
    const ar_subdomain *sub = &p->a.subdomain;
    ar_box_problem box = {.shift = p->a.shift};
    for (int axis = 0; axis < 3; axis++) {
        const anyrank_face *faces = p->faces + 2L * axis;
        box.ends[axis] = (ar_axis_ends){
            sub->n[axis],
            sub->periodic[axis],
            p->options.centering == ANYRANK_CELLS,
            {faces[0].kind == ANYRANK_FACE_FIXED, faces[1].kind == ANYRANK_FACE_FIXED}};
    }
    return box;
}

double ar_direct_bytes(const ar_poisson *p) {
    const ar_box_problem box = box_of(p);
    return ar_box_solver_bytes(&p->ctx->comm, p->type, &box, &p->layout.blocks);
}

/* A periodic axis's first node stands at both ends of its chain, with half its width at each. */
static void stretch_last_axis(const ar_poisson *p, ar_box_problem *box) {
    ar_device *device = &p->ctx->device;
    const int64_t n = box->ends[2].n, padded = n + AR_SEGMENT_EDGES;
    const double *table = p->tables[2].rows, *widths = table + AR_WIDTH * n;
    double *rows = ar_allocate(device, AR_HOST, 2 * padded, sizeof *rows);
    for (int64_t i = 0; rows && i < padded; i++)
        rows[i] = i < n ? table[AR_UPPER * n + i] : 1, rows[padded + i] = i < n ? widths[i] : 1;
    box->links = ar_upload(device, rows, 2 * padded, sizeof *rows);
    box->widths = box->links ? box->links + padded : NULL;
    for (int end = 0; end < 2; end++) {
        box->end_widths[end] = box->ends[2].periodic ? widths[0] / 2 : widths[end * (n - 1)];
        box->end_ties[end] = table[AR_REACTION * n + end * (n - 1)];
    }
}

bool ar_plan_direct(ar_poisson *p) {
    const ar_subdomain *sub = &p->a.subdomain;
    ar_box_problem box = box_of(p);
    for (int axis = 0; axis < 3; axis++)
        box.edges[axis] = *ar_table_row(p->tables[axis], AR_UPPER);
    if (p->widths[2]) stretch_last_axis(p, &box);
    p->methods.box_solver = ar_allocate(&p->ctx->device, AR_HOST, 1, sizeof *p->methods.box_solver);
    return ar_agree(&p->ctx->comm) &&
           ar_plan_box_solver(p->methods.box_solver, &p->ctx->comm, p->type, &box,
                              &p->layout.blocks, sub->storage);
}

/* Whether residuals of about this size can be transformed. */
static bool is_safe(double size) {
    return size > 0x1p-40 && size < 0x1p40;
}

/* The start has left its residual, which serves if its size is safe to transform. */
static bool correct(ar_poisson_run *run) {
    const ar_poisson *p = run->p;
    ar_device *device = &p->ctx->device;
    void *work = run->defects;
    double scale = run->defect_scale;
    run->defect_scale = 0, run->has_figures = false;
    if (!is_safe(scale / run->scale)) {
        ar_pass pass = ar_run_pass(run, AR_RESIDUAL);
        pass.out = work, scale = run->scale;
        p->kernels->pass(device, &pass);
    }
    ar_begin_phase(device, AR_PHASE_STEP);
    ar_solve_box(p->methods.box_solver, work);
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
    p->kernels->pass(&p->ctx->device, &pass);
    run->defects = run->u, run->u = pass.out, run->has_figures = false;
    return ar_measure_residual(run);
}

bool ar_can_queue_direct(const ar_poisson *p) {
    bool is_plain = p->ctx->comm.ranks == 1 && p->offset == 0 && !ar_has_face_arrays(p) &&
                    !p->options.gradient && !p->ctx->checkpoints.store;
    for (int face = 0; face < 6 && p->connectivity.singular; face++)
        is_plain &= ar_is_closed(p, face);
    return is_plain;
}

static void queue_mean(const ar_poisson *p, const ar_tally *of, double *mean) {
    p->steps->average(&p->ctx->device, &(ar_averaging){&of->sum, p->connectivity.live_cells, mean});
}

static void queue_residual(const ar_poisson_run *run, ar_tally *tally, void *out) {
    const ar_poisson *p = run->p;
    ar_pass pass = ar_run_pass(run, AR_RESIDUAL);
    pass.sum = &tally->sum, pass.peak = &tally->peak;
    pass.source_shift = p->connectivity.singular ? &p->tallies->source_mean : NULL;
    pass.weight = 1, pass.out = out;
    p->kernels->pass(&p->ctx->device, &pass);
}

/* The steps of ar_begin_run, of `correct` and of the report, with the means left on the device. */
static void queue_steps(const ar_poisson_run *run) {
    const ar_poisson *p = run->p;
    ar_device *device = &p->ctx->device;
    ar_tallies *t = p->tallies;
    ar_fill(device, t, 0, sizeof *t);
    ar_survey source = ar_source_survey(run, p->connectivity.singular ? &t->given : &t->source);
    source.magnitudes =
        p->connectivity.singular && !p->options.remove_mean ? &t->given_size.sum : NULL;
    p->steps->survey(device, &source);
    if (p->connectivity.singular) queue_mean(p, &t->given, &t->source_mean);
    ar_fill_start(run, NULL, 0);
    queue_residual(run, &t->first_residual, run->defects);

    ar_begin_phase(device, AR_PHASE_STEP);
    ar_solve_box(p->methods.box_solver, run->defects);
    ar_survey u = {p->a, run->u, run->defects, .out = run->u, .tally = &t->u, .hashing = true};
    if (p->connectivity.singular) { /* no node is fixed, so the correction is all of u */
        p->steps->survey(device, &(ar_survey){p->a, run->defects, .tally = &t->uncentred});
        queue_mean(p, &t->uncentred, &t->u_mean);
        u.in = run->defects, u.plus = NULL, u.less = &t->u_mean;
    }
    p->steps->survey(device, &u);

    ar_begin_phase(device, AR_PHASE_TEST);
    queue_residual(run, &t->residual, NULL);
    ar_queue_fluxes(run, false);
    source.less = &t->source_mean, source.tally = &t->source, source.magnitudes = NULL;
    if (p->connectivity.singular) p->steps->survey(device, &source);
}

bool ar_queue_direct(ar_poisson_run *run) {
    const ar_poisson *p = run->p;
    const ar_tallies *found = p->found;
    run->given_source = run->source;
    queue_steps(run);
    ar_fetch(&p->ctx->device, p->found, p->tallies, sizeof *found);
    if (!ar_agree(&p->ctx->comm)) return false;
    const ar_tally *given = p->connectivity.singular ? &found->given : &found->source;
    const ar_extent source = ar_tallied_extent(given);
    const double peak = ar_from_bits(found->first_residual.peak), mean = ar_tallied_mean(p, given);
    if (!isfinite(mean) || !(peak > 0) || !is_safe(ldexp(1, ilogb(peak)))) return true;
    if (!ar_check_drive(p, fmax(source.most, -source.least)) ||
        (p->connectivity.singular &&
         !ar_take_imbalance(run, mean, ar_tallied_mean(p, &found->given_size))))
        return false;
    run->scale = ldexp(1, -ilogb(peak));
    run->reference = sqrt(ar_sum_value(&found->first_residual.sum)) * run->scale;
    run->residual = 1;
    run->has_figures = true;
    return true;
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
        if (run->has_figures && monitor->outcome.iterations == 0)
            run->residual =
                sqrt(ar_sum_value(&p->found->residual.sum)) * run->scale / run->reference;
        else if (!correct(run))
            return false;
        if (run->residual > o->tolerance && run->residual < 3 * o->tolerance && !smooth(run))
            return false;
        monitor->outcome.iterations++;
        ar_monitor_record(monitor, &run->residual);
        run->accuracy.error = pow(ar_direct_error_share(p), (double)monitor->outcome.iterations);
        if (run->accuracy.error > fmax(ar_allowed_error_share(p), ar_epsilon(p->type))) continue;
        double excused = 0;
        if (run->residual > o->tolerance && !ar_find_excused_residual(run, &excused)) return false;
        const bool stalled = !(run->residual < before / 2);
        if (run->residual <= o->tolerance || (stalled && run->residual <= excused))
            ar_monitor_stop(monitor, ANYRANK_STOP_CONVERGED);
        else if (stalled)
            ar_monitor_stop_at_floor(monitor, run->residual, p->type);
    }
    ar_free(&p->ctx->device, run->defects);
    return true;
}
