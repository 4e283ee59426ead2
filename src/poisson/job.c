/* poisson as a job. */
#include "job/job.h"
#include "poisson/options.h"

#include <math.h>
#include <string.h>

/* Every image that states its voxels' size must give the same ratios. */
static bool take_voxel_size(anyrank_job *job, const anyrank_array *field, const double size[3]) {
    anyrank_poisson_options *o = job->request;
    const bool is_cubic = size[1] == size[0] && size[2] == size[0];
    if (is_cubic || o->spacing[0] > 0) return true;
    for (int axis = 1; axis < field->axes && axis < 3 && o->voxel_size[0] != 0; axis++)
        if (fabs(size[axis] / size[0] * o->voxel_size[0] / o->voxel_size[axis] - 1) > 1e-4)
            return ar_refuse(&job->ctx->device,
                             "the voxels of %s have another shape than those of an earlier image; "
                             "give `spacing`",
                             ar_source_of(field));
    memcpy(o->voxel_size, size, sizeof o->voxel_size);
    return true;
}

/* The main input is the source or, without one, the coefficient. */
static bool read_operator(anyrank_job *job, anyrank_read_options extra) {
    const anyrank_poisson_options *o = job->request;
    const anyrank_array *main = o->sources ? o->sources : o->coefficients;
    if (!main && (job->read.rows || job->read.columns || job->read.exclude))
        return ar_refuse(&job->ctx->device, "rows and columns are picked from a file for `rhs` or "
                                            "else `coefficient`, but neither was given");
    const anyrank_array *const fields[] = {o->coefficients,
                                           o->axis_coefficients[0],
                                           o->axis_coefficients[1],
                                           o->axis_coefficients[2],
                                           o->shifts,
                                           o->fixed,
                                           o->electrodes};
    for (int i = 0; i < AR_COUNT(fields); i++) {
        anyrank_source_info info;
        extra.keep_narrow = i == 0;
        if (fields[i] && fields[i] != main &&
            !(ar_read_extra(job, fields[i], extra, &info) &&
              take_voxel_size(job, fields[i], info.voxel_size)))
            return false;
    }
    for (int face = 0; face < 6; face++)
        if (!ar_read_extra(job, o->face_values[face], extra, NULL) ||
            !ar_read_extra(job, o->face_transfers[face], extra, NULL))
            return false;
    extra.precision = ANYRANK_F64;
    for (int axis = 0; axis < 3; axis++) {
        if (o->widths[axis] && job->settings.output &&
            ar_has_suffix(job->settings.output, ".vtkhdf"))
            return ar_refuse(&job->ctx->device,
                             "a .vtkhdf file holds an even grid; name the output .h5");
        if (!ar_read_extra(job, o->widths[axis], extra, NULL)) return false;
    }
    job->read.keep_narrow = main == o->coefficients;
    return !main || (ar_read_main(job, main) && take_voxel_size(job, main, job->input.voxel_size));
}

/* A plan converts its arguments itself, and keeps no copy of them. */
static bool read_inputs(anyrank_job *job) {
    anyrank_poisson_options *o = job->request;
    if (job->plan && !o->sources && o->source != ((ar_poisson_request *)o)->planned_source)
        return ar_refuse(&job->ctx->device, "a plan's `rhs` can change only to an array or a file");
    if (job->read.precision) o->precision = job->read.precision;
    o->iterations = job->settings.iterations, o->max_iterations = job->settings.max_iterations;
    job->read.precision = o->precision, job->read.vector = true;
    anyrank_read_options extra = {.precision = job->plan ? 0 : o->precision, .vector = true};
    if (!(job->plan ? ar_read_extra(job, o->sources, extra, NULL) : read_operator(job, extra)))
        return false;
    if (!ar_read_extra(job, o->adjoint, extra, NULL)) return false;
    extra.usual_dataset = "/u";
    return ar_read_extra(job, o->initial, extra, NULL) &&
           ar_read_extra(job, o->solution, extra, NULL);
}

static bool plan(anyrank_job *job) {
    ar_poisson_request *r = job->request;
    anyrank_poisson_plan *made;
    const anyrank_status status = anyrank_poisson_plan_create(job->ctx, &r->options, &made);
    job->plan = made, r->planned_source = r->options.source;
    return !status;
}

static bool solve(anyrank_job *job) {
    const anyrank_poisson_options *o = job->request;
    void *result = job->report->answer;
    if (job->plan && (o->adjoint || o->solution))
        return !anyrank_poisson_plan_differentiate(job->plan, o->solution, o->adjoint, result);
    return !(job->plan ? anyrank_poisson_plan_solve(job->plan, o->sources, o->initial, result)
                       : anyrank_poisson(job->ctx, o, result));
}

static ar_numbers listed(const double *values, int count, unsigned present) {
    ar_numbers numbers = {.present = present};
    memcpy(numbers.values, values, count * sizeof *values);
    return numbers;
}

static ar_numbers by_axis(const double values[3]) {
    unsigned present = 0;
    for (int axis = 0; axis < 3; axis++)
        present |= isnan(values[axis]) ? 0 : 1U << axis;
    return listed(values, 3, present);
}

static void describe(anyrank_job *job) {
    const anyrank_poisson_options *o = job->request;
    ar_poisson_answer *a = job->report->answer;
    const anyrank_poisson_result *r = &a->result;
    /* u starts behind its ghosts, so the report would otherwise take a copy. */
    if (r->u.memory == ANYRANK_HOST)
        a->result.u.data =
            ar_slide_to_start(&job->ctx->device, r->u.data, r->u.rows * ar_row_bytes(&r->u));
    a->flux = listed(r->flux, 7, ((1U << 2 * r->u.axes) - 1) | 1U << 6);
    a->spacing = listed(r->spacing, 3, (1U << r->u.axes) - 1);
    a->effective = by_axis(r->effective), a->tortuosity = by_axis(r->tortuosity);
    if (o->effective) a->all_effective = ar_values(ANYRANK_F64, r->effective, 3);
    job->report->open.digest = r->digest;
    memcpy(job->report->decomposition, r->decomposition, sizeof r->decomposition);
    job->contents.spacing = r->spacing;
    job->contents.of_cells = r->centering == ANYRANK_CELLS;
    const double sweeps = o->method == ANYRANK_POISSON_JACOBI ? (double)r->outcome.iterations : 1;
    ar_set_work(job->report, &r->u, sweeps * (double)r->u.shape[0] * (double)ar_row_items(&r->u),
                "cells");
}

const ar_verb AR_POISSON_VERB = {
    .name = "poisson",
    .purpose = "Solve -div(a grad u) + c u = f on a grid of one to three dimensions",
    .headings = 1 << AR_OF_FILES | 1 << AR_OF_RUNS | 1 << AR_OF_ITERATIONS,
    .writes_grids = true,
    .options = &AR_POISSON_OPTIONS,
    .results = &AR_POISSON_RESULTS,
    .request_bytes = sizeof(ar_poisson_request),
    .answer_bytes = sizeof(ar_poisson_answer),
    .read = read_inputs,
    .solve = solve,
    .describe = describe,
    .plan = plan,
};
