/* anyrank poisson */
#include "poisson.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *const FLUX_NAMES[] = {"left",  "right", "bottom", "top",
                                         "front", "back",  "fixed"};
static const struct {
    anyrank_poisson_method method;
    const char *name;
} METHODS[] = {{ANYRANK_POISSON_AUTO, "auto"},
               {ANYRANK_POISSON_DIRECT, "direct"},
               {ANYRANK_POISSON_MULTIGRID, "multigrid"},
               {ANYRANK_POISSON_AMG, "amg"},
               {ANYRANK_POISSON_JACOBI, "jacobi"}};
static const char *const AXES[] = {"x", "y", "z"};

typedef poisson_state state;

/* Takes the text as a number if it is one, and otherwise leaves it to be read as a file. */
static const char *file_or_value(const char *text, double *value) {
    char *end;
    const double number = text ? strtod(text, &end) : 0;
    if (!text || *end) return text;
    *value = number;
    return NULL;
}

static void link_options(const cli_job *job) {
    state *s = job->state;
    anyrank_poisson_options *o = &s->options;
    o->method = METHODS[s->method].method;
    o->effective = s->effective ? 1 << (s->effective - 1) : 0;
    o->precision = job->settings.read.precision;
    o->iterations = job->settings.iterations;
    o->max_iterations = job->settings.max_iterations;
    o->sources = &s->sources, o->coefficients = &s->coefficients, o->shifts = &s->shifts;
    o->fixed = &s->fixed, o->electrodes = &s->electrodes, o->initial = &s->initial;
    o->phases = s->phases.list, o->phase_count = s->phases.count;
    o->voltages = s->voltages.list, o->voltage_count = s->voltages.count;
    for (int face = 0; face < 6; face++) {
        o->faces[face] = s->faces[face].face, o->face_values[face] = &s->faces[face].values;
        o->axis_coefficients[face / 2] = &s->axis_coefficients[face / 2];
    }
}

/* Every image that states its voxels' size must give the same ratios. */
static bool take_voxel_size(cli_job *job, const char *source, const anyrank_array *array,
                            const double size[3]) {
    anyrank_poisson_options *o = &((state *)job->state)->options;
    const bool is_cubic = size[1] == size[0] && size[2] == size[0];
    if (is_cubic || o->spacing[0] > 0) return true;
    for (int axis = 1; axis < array->axes && axis < 3 && o->voxel_size[0] != 0; axis++)
        if (fabs(size[axis] / size[0] * o->voxel_size[0] / o->voxel_size[axis] - 1) > 1e-4)
            return refuse(job,
                          "the voxels of %s have another shape than those of an earlier image; "
                          "give --spacing",
                          source);
    memcpy(o->voxel_size, size, sizeof o->voxel_size);
    return true;
}

static bool read_field(cli_job *job, const char *source, anyrank_read_options options,
                       anyrank_array *array) {
    anyrank_source_info info = {.size = sizeof info};
    return read_extra_with_info(job, source, options, array, &info) &&
           take_voxel_size(job, source, array, info.voxel_size);
}

static bool read_by_axis(cli_job *job, anyrank_read_options extra) {
    state *s = job->state;
    for (int axis = 0; axis < 3; axis++) {
        double *value = &s->options.axis_coefficient[axis];
        const char *file = file_or_value(s->axis_coefficient[axis], value);
        if (s->axis_coefficient[axis] && !file && *value == 0)
            return refuse(job, "--coefficient-%s must be positive, or a file", AXES[axis]);
        if (!read_field(job, file, extra, &s->axis_coefficients[axis])) return false;
    }
    for (int face = 0; face < 6; face++)
        if (!read_extra(job, s->faces[face].source, extra, &s->faces[face].values)) return false;
    return true;
}

/* The main input is the source's file or, without one, the coefficient's. It comes last, since its
 * description lasts only until the next. */
static bool read_inputs(cli_job *job) {
    state *s = job->state;
    /* A plan converts its arguments itself, and keeps no copy of them. */
    if (s->plan)
        return read_extra(job, s->rhs, (anyrank_read_options){.vector = true}, &s->sources) &&
               read_extra(job, s->initial_source, (anyrank_read_options){.vector = true},
                          &s->initial);
    anyrank_poisson_options *o = &s->options;
    anyrank_read_options *read = &job->settings.read;
    if (!read->precision) read->precision = ANYRANK_F64;
    read->vector = true;
    link_options(job);

    const char *rhs = file_or_value(s->rhs, &o->source),
               *coefficient = file_or_value(s->coefficient, &o->coefficient);
    if (!rhs && !coefficient && (read->rows || read->columns || read->exclude))
        return refuse(job, "rows and columns are picked from --rhs FILE or else --coefficient "
                           "FILE, but neither was given");
    const anyrank_read_options extra = {.precision = o->precision, .vector = true};
    const char *source = rhs ? rhs : coefficient;
    anyrank_array *array = rhs ? &s->sources : &s->coefficients;
    return read_field(job, rhs ? coefficient : NULL, extra, &s->coefficients) &&
           read_by_axis(job, extra) &&
           read_field(job, file_or_value(s->shift, &o->shift), extra, &s->shifts) &&
           read_field(job, s->fixed_source, extra, &s->fixed) &&
           read_field(job, s->electrode_source, extra, &s->electrodes) &&
           read_extra(job, s->initial_source,
                      (anyrank_read_options){
                          .precision = o->precision, .vector = true, .usual_dataset = "/u"},
                      &s->initial) &&
           (!source || (read_main(job, source, array) &&
                        take_voxel_size(job, source, array, job->input.voxel_size)));
}

static bool plan(cli_job *job) {
    state *s = job->state;
    return check(job, anyrank_poisson_plan_create(job->ctx, &s->options, &s->plan));
}

static bool solve(cli_job *job) {
    state *s = job->state;
    anyrank_poisson_free(job->ctx, &s->result);
    const anyrank_status status =
        s->plan ? anyrank_poisson_plan_solve(s->plan, &s->sources, &s->initial, &s->result)
                : anyrank_poisson(job->ctx, &s->options, &s->result);
    job->outcome = s->result.outcome;
    return check(job, status);
}

static const char *method_name(anyrank_poisson_method method) {
    int row = 0;
    while (METHODS[row].method != method)
        row++;
    return METHODS[row].name;
}

/* Of the axes that have a value. */
static void add_by_axis(json_t *result, const char *key, const double values[3]) {
    json_t *object = json_object();
    for (int axis = 0; axis < 3; axis++)
        if (!isnan(values[axis]))
            json_object_set_new(object, AXES[axis], json_number(values[axis]));
    if (json_object_size(object)) json_object_set(result, key, object);
    json_decref(object);
}

static void add_properties(json_t *result, const anyrank_poisson_result *r) {
    add_by_axis(result, "effective", r->effective);
    add_by_axis(result, "tortuosity", r->tortuosity);
    if (!isnan(r->share)) json_object_set_new(result, "share", json_number(r->share));
    if (!r->electrodes.rows) return;
    json_t *list = json_array();
    const double(*rows)[3] = r->electrodes.data;
    for (int64_t i = 0; i < r->electrodes.rows; i++)
        json_array_append_new(
            list, json_pack("{sI so so}", "label", (json_int_t)fmin(rows[i][0], 0x1p62), "voltage",
                            json_number(rows[i][1]), "flux", json_number(rows[i][2])));
    json_object_set_new(result, "electrodes", list);
}

static void describe(cli_job *job) {
    state *s = job->state;
    const anyrank_poisson_result *r = &s->result;
    add_dataset(job, "u", &r->u);
    if (r->capacitance.rows) add_dataset(job, "capacitance", &r->capacitance);
    job->digested = job->dataset_count;
    if (s->effective)
        job->in_digest_only = (anyrank_array){.type = ANYRANK_F64,
                                              .axes = 1,
                                              .replicated = true,
                                              .shape = {3},
                                              .rows = 3,
                                              .data = s->result.effective};
    add_dataset(job, "gradient", &r->gradient);
    add_dataset(job, "history", &r->history);

    json_t *flux = json_object(), *spacing = json_array();
    for (int i = 0; i < COUNT(FLUX_NAMES); i++)
        if (i < 2 * r->u.axes || i == 6)
            json_object_set_new(flux, FLUX_NAMES[i], json_number(r->flux[i]));
    for (int axis = 0; axis < r->u.axes; axis++)
        json_array_append_new(spacing, json_number(r->spacing[axis]));
    job->result = json_pack(
        "{so so so so so so so so so sI ss ss}", "residual", json_number(r->residual),
        "error_estimate", json_number(r->error_estimate), "min", json_number(r->min), "max",
        json_number(r->max), "mean", json_number(r->mean), "flux", flux, "source",
        json_number(r->source), "absorbed", json_number(r->absorbed), "spacing", spacing,
        "floating_regions", (json_int_t)r->floating_regions, "centering",
        r->centering == ANYRANK_CELLS ? "cell" : "node", "method", method_name(r->method));
    add_properties(job->result, r);
    job->of_cells = r->centering == ANYRANK_CELLS;
    job->shape = r->u;
    job->spacing = r->spacing;
    job->decomposition = r->decomposition;
    job->work = s->options.method == ANYRANK_POISSON_JACOBI ? (double)r->outcome.iterations : 1;
    for (int axis = 0; axis < r->u.axes; axis++)
        job->work *= (double)r->u.shape[axis];
    job->work_unit = "cells";
}

static short_text face_text(const given_face *given) {
    const anyrank_face *face = &given->face;
    static const char *const conditions[] = {[ANYRANK_FACE_FIXED] = "u",
                                             [ANYRANK_FACE_NEUMANN] = "du/dn",
                                             [ANYRANK_FACE_FLUX] = "a du/dn",
                                             [ANYRANK_FACE_ROBIN] = NULL,
                                             [ANYRANK_FACE_PERIODIC] = NULL};
    short_text out = {"periodic"};
    if (conditions[face->kind])
        snprintf(out.text, sizeof out.text, "%s = %g", conditions[face->kind], face->value);
    if (given->source)
        snprintf(out.text, sizeof out.text, "%s from a file", conditions[face->kind]);
    if (face->kind == ANYRANK_FACE_ROBIN)
        snprintf(out.text, sizeof out.text, "-a du/dn = %g (u - %g)", face->transfer, face->value);
    return out;
}

static void summarise_properties(const anyrank_poisson_result *r) {
    const double(*electrodes)[3] = r->electrodes.data;
    const int64_t count = r->electrodes.rows;
    for (int64_t i = 0; i < count && i < 12; i++)
        printf("  %-11s%.0f at %g, inflow %.6g\n", "electrode", electrodes[i][0], electrodes[i][1],
               electrodes[i][2]);
    for (int64_t i = 0; r->capacitance.rows && count <= 6 && i < count * count; i++)
        printf("%-*s %12.6g%s", i % count ? 0 : 13, i ? "" : "  capacitance",
               ((const double *)r->capacitance.data)[i], (i + 1) % count ? "" : "\n");
    for (int axis = 0; axis < 3; axis++) {
        if (isnan(r->effective[axis])) continue;
        printf("  %-11s%.7g along %s", "effective", r->effective[axis], AXES[axis]);
        printf(isnan(r->share) ? "\n" : ", tortuosity %.6g\n", r->tortuosity[axis]);
    }
    if (!isnan(r->share)) printf("  %-11s%.6g of the volume conducts\n", "share", r->share);
    if (r->floating_regions)
        printf("  %-11s%lld region%s with zero mean\n", "floating", (long long)r->floating_regions,
               r->floating_regions > 1 ? "s" : "");
}

static void summarise(const cli_job *job) {
    const state *s = job->state;
    const anyrank_poisson_result *r = &s->result;
    printf("  %-11s", "domain");
    for (int face = 0; face < 2 * r->u.axes; face += 2) {
        const int axis = face / 2;
        const int64_t cells =
            r->u.shape[r->u.axes - 1 - axis] -
            (s->options.faces[face].kind != ANYRANK_FACE_PERIODIC && !job->of_cells);
        printf("%s%c from 0 to %g in steps of %g", axis ? ", " : "", "xyz"[axis],
               (double)cells * r -> spacing[axis], r -> spacing[axis]);
    }
    putchar('\n');
    for (int face = 0; face < 2 * r->u.axes && !s->effective; face++)
        printf("  %-11s%s, inflow %.6g\n", FLUX_NAMES[face], face_text(&s->faces[face]).text,
               r->flux[face]);
    if (s->fixed_source) printf("  %-11s%s, inflow %.6g\n", "fixed", s->fixed_source, r->flux[6]);
    summarise_properties(r);
    printf("  %-11s%s\n", "method", method_name(r->method));
    printf("  %-11smin %.9g, max %.9g, mean %.9g\n  %-11s%.3g\n", "u", r->min, r->max, r->mean,
           "residual", r->residual);
    for (int axis = 0; job->layout.ranks > 1 && axis < r->u.axes; axis++)
        printf("%s%d%s", axis ? " x " : "  blocks     ", (int)r->decomposition[axis],
               axis == r->u.axes - 1 ? "\n" : "");
    if (!isnan(r->error_estimate))
        printf("  %-11sat most about %.2g\n", "error", r->error_estimate);
}

const cli_verb poisson_verb = {
    .name = "poisson",
    .purpose = "Solve -div(a grad u) + c u = f on a grid of one to three dimensions",
    .examples =
        "  mpirun -n 4 anyrank poisson --grid 4097x4097 --left 1.1 --right 2.1 -o u.vtkhdf\n"
        "  anyrank poisson --fixed electrodes.npy --coefficient permittivity.npy --gradient -o "
        "field.h5\n"
        "  anyrank poisson --coefficient scan.tiff --phases 0=1,else=0 "
        "--effective all\n"
        "  anyrank poisson --grid 101 --left flux:400 --right robin:10,20 --coefficient 400\n",
    .takes = TAKES_FILES | TAKES_SOLVING | TAKES_ITERATIONS,
    .options = POISSON_OPTIONS,
    .also_names_input = parse_face,
    .names = POISSON_NAMES,
    .defaults =
        &(const state){.options = ANYRANK_POISSON_OPTIONS, .result = ANYRANK_POISSON_RESULT},
    .state_size = sizeof(state),
    .read = read_inputs,
    .solve = solve,
    .describe = describe,
    .summarise = summarise,
    .plan = plan,
};
