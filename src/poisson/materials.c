/* The arrays that describe the operator: their checks, and their ranges. */
#include "poisson/problem.h"

#include "base/portable.h"
#include "mpi/collective.h"

/* Products of two coefficients must stay normal numbers in f32, which gpu/grid/division.cuh relies
 * on too. */
static const double MOST_CONTRAST = 1e15;
static const ar_interval NOT_NEGATIVE = {0, DBL_MAX, false};
static const char *const COEFFICIENT_FIELDS[] = {"axis_coefficients[0]", "axis_coefficients[1]",
                                                 "axis_coefficients[2]", "coefficients"};
enum { GENERAL = 3 };

const anyrank_array *ar_coefficient_rows(const ar_poisson *p, int axis) {
    const int callers = axis == 2 ? p->axes - 1 : axis;
    if (p->a.subdomain.n[axis] == 1 || p->materials.axis_coefficient[axis] > 0) return NULL;
    return &p->materials
                .coefficient_rows[ar_present(&p->materials.coefficient_rows[callers]) ? callers
                                                                                      : GENERAL];
}

static void widen(ar_extent *extent, double value) {
    *extent = (ar_extent){fmin(extent->least, value), fmax(extent->most, value)};
}

static bool is_within(const anyrank_array *array, const void *data) {
    return (uintptr_t)data - (uintptr_t)array->data <=
           (uintptr_t)(array->rows * ar_row_bytes(array));
}

static bool take_coefficient_array(ar_poisson *p, const anyrank_array *given, int which) {
    ar_device *device = &p->ctx->device;
    anyrank_array *rows = &p->materials.coefficient_rows[which];
    const char *field = COEFFICIENT_FIELDS[which];
    ar_extent extent;
    if (ar_present(rows)) return true;
    if (!ar_poisson_redistribute(p, given, field, rows)) return false;
    const void *labels = rows->data;
    if (p->options.phase_count && !ar_apply_phases(p, rows, field)) return false;
    if (labels != rows->data && !is_within(given, labels)) ar_free(device, labels);
    if (which == GENERAL) p->materials.owns_coefficient = !is_within(given, rows->data);
    if (!ar_require_values(p->ctx, rows, ar_name(device, field), NOT_NEGATIVE,
                           "0 or more, and finite", &extent))
        return false;
    p->materials.varying = true;
    if (extent.least == 0) {
        ar_magnitudes seen =
            AR_KERNELS(array, device, p->type)
                ->find_magnitudes(device, rows->data, ar_local_items(device, rows));
        ar_max_words(&p->ctx->comm, (int64_t *)&seen, 2);
        extent.least = ar_from_bits(INT64_MAX - seen.least_from_top);
        p->materials.has_zeros = true;
    }
    if (extent.most > 0)
        widen(&p->materials.positive_coefficients, extent.least),
            widen(&p->materials.positive_coefficients, extent.most);
    return true;
}

static bool check_axis_coefficients(const ar_poisson *p) {
    const anyrank_poisson_options *o = &p->options;
    for (int axis = 0; axis < 3; axis++) {
        const double value = o->axis_coefficient[axis];
        const char *name = ar_name(&p->ctx->device, COEFFICIENT_FIELDS[axis]);
        if (axis >= p->axes && (value != 0 || ar_present(o->axis_coefficients[axis])))
            ar_refuse(&p->ctx->device, "%s is given, but the grid is %d-D", name, p->axes);
        if (!(value >= 0 && isfinite(value)))
            ar_refuse(&p->ctx->device, "%s must be positive and finite, not %g", name, value);
    }
    return ar_agree(&p->ctx->comm);
}

static bool take_coefficients(ar_poisson *p) {
    const anyrank_poisson_options *o = &p->options;
    ar_extent *positive = &p->materials.positive_coefficients;
    *positive = (ar_extent){INFINITY, -INFINITY};
    for (int axis = 0; axis < p->axes; axis++) {
        const bool own_array = ar_present(o->axis_coefficients[axis]);
        const double constant =
            o->axis_coefficient[axis] > 0 ? o->axis_coefficient[axis] : o->coefficient;
        if (!own_array && (o->axis_coefficient[axis] > 0 || !ar_present(o->coefficients)))
            widen(positive, p->materials.axis_coefficient[ar_internal_axis(p, axis)] = constant);
        else if (!take_coefficient_array(p,
                                         own_array ? o->axis_coefficients[axis] : o->coefficients,
                                         own_array ? axis : GENERAL))
            return false;
    }
    if (o->phase_count && !p->materials.varying)
        return ar_refuse(&p->ctx->device, "`phases` needs a file of labels as `coefficients`");
    if (!(positive->most > 0)) return ar_refuse(&p->ctx->device, "`coefficients` is 0 everywhere");
    if (p->materials.varying && (positive->most > MOST_CONTRAST * positive->least ||
                                 positive->least < ar_least_normal(p->type)))
        return ar_refuse(&p->ctx->device,
                         "`coefficients` runs from %g to %g, beyond the precision or the limit of "
                         "1e15 on its contrast; give an insulator 0",
                         positive->least, positive->most);
    memcpy(p->materials.typical_coefficient, p->materials.axis_coefficient, sizeof(double[3]));
    p->materials.contrast = p->materials.varying ? positive->most / positive->least : 1;
    p->materials.largest_coefficient =
        p->materials.varying ? ldexp(1, ilogb(positive->most)) : positive->most;
    return true;
}

static bool take_shift(ar_poisson *p) {
    ar_extent extent = {0, p->options.shift};
    if (ar_present(p->options.shifts) &&
        (!ar_poisson_redistribute(p, p->options.shifts, "shifts", &p->materials.shift_rows) ||
         !ar_require_values(p->ctx, &p->materials.shift_rows, ar_name(&p->ctx->device, "shifts"),
                            NOT_NEGATIVE, "0 or more, and finite", &extent)))
        return false;
    p->materials.largest_shift = extent.most;
    return true;
}

static bool take_fixed_values(ar_poisson *p) {
    p->materials.fixed_extent = (ar_extent){INFINITY, -INFINITY};
    if ((ar_present(p->options.fixed) &&
         !ar_poisson_redistribute(p, p->options.fixed, "fixed", &p->materials.fixed_rows)) ||
        !ar_take_electrodes(p))
        return false;
    if (!ar_present(&p->materials.fixed_rows)) return true;
    ar_extent extent;
    if (!ar_require_values(p->ctx, &p->materials.fixed_rows, ar_name(&p->ctx->device, "fixed"),
                           (ar_interval){-DBL_MAX, DBL_MAX, true}, "finite, or NaN where free",
                           &extent))
        return false;
    if (extent.least <= extent.most)
        p->materials.fixed_extent = extent,
        p->materials.largest_fixed = fmax(extent.most, -extent.least);
    return true;
}

/* A line may come as a row or as a column. */
static bool take_face_array(const ar_poisson *p, int number, const anyrank_array *given,
                            anyrank_array *whole) {
    const char *name = ar_name(&p->ctx->device, AR_FACE_NAMES[number]);
    anyrank_array wanted = {.axes = 0};
    for (int axis = 0; axis < p->axes; axis++)
        if (p->axes - 1 - axis != number / 2)
            wanted.shape[wanted.axes++] = p->layout.like.shape[axis];
    const bool fits = p->axes == 2 ? given->shape[0] * ar_row_items(given) == wanted.shape[0] &&
                                         (given->shape[0] == 1 || ar_row_items(given) == 1)
                                   : ar_same_shape(given, &wanted);
    if (p->axes == 1 || p->options.faces[number].kind == ANYRANK_FACE_PERIODIC)
        ar_refuse(&p->ctx->device, "%s takes no array, since it is %s", name,
                  p->axes == 1 ? "a single point" : "periodic");
    if (ar_require_dense_real(p->ctx, given, name) && !fits)
        ar_refuse(&p->ctx->device, "%s has shape %s, but that face of the grid is %s", name,
                  ar_shape_text(given).text, ar_shape_text(&wanted).text);
    if (!ar_agree(&p->ctx->comm) || !ar_replicate(p->ctx, given, name, p->type, whole))
        return false;
    whole->first_row = 0;
    return true;
}

static bool take_face(ar_poisson *p, int number) {
    ar_device *device = &p->ctx->device;
    const char *name = ar_name(device, AR_FACE_NAMES[number]);
    const int face = 2 * ar_internal_axis(p, number / 2) + number % 2;
    ar_extent extent = {0, 0};
    p->largest_on_face[number] = p->options.faces[number].value;
    if (ar_present(p->options.face_values[number])) {
        if (!take_face_array(p, number, p->options.face_values[number], &p->face_arrays[face]) ||
            !ar_require_values(p->ctx, &p->face_arrays[face], name, AR_FINITE, "finite", &extent))
            return false;
        p->faces[face].value = 0;
        p->largest_on_face[number] = fmax(extent.most, -extent.least);
    }
    if (!ar_present(p->options.face_transfers[number])) return true;
    anyrank_array *transfers = &p->transfer_arrays[face];
    if (!take_face_array(p, number, p->options.face_transfers[number], transfers) ||
        !ar_require_values(p->ctx, transfers, name, NOT_NEGATIVE,
                           "0 or more in its transfer coefficients, and finite", &extent))
        return false;
    const double unit = extent.most > 0 ? ldexp(1, ilogb(extent.most)) : 0;
    const void *given = transfers->data;
    p->faces[face].transfer = p->options.faces[number].transfer = unit;
    transfers->data = ar_allocate(device, AR_BACKEND, transfers->rows, ar_row_bytes(transfers));
    AR_KERNELS(array, device, p->type)
        ->scale(device, given, transfers->rows * ar_row_items(transfers), unit > 0 ? 1 / unit : 0,
                transfers->data);
    return ar_agree(&p->ctx->comm);
}

bool ar_take_materials(ar_poisson *p) {
    if (!check_axis_coefficients(p) || !take_coefficients(p) || !take_shift(p) ||
        !take_fixed_values(p))
        return false;
    for (int face = 0; face < 2 * p->axes; face++)
        if (!take_face(p, face)) return false;
    return true;
}

/* Planes beyond the grid's ends hold nothing. */
static void encode_phases(const ar_poisson *p, ar_ghosted_array values, ar_phase_coding task) {
    const ar_subdomain *sub = &p->a.subdomain;
    const int64_t plane = sub->storage.plane, items = ar_field_items(sub);
    const bool around = sub->cut[2] && sub->periodic[2];
    const struct {
        const void *values;
        int64_t first, count;
    } runs[] = {{values.own, 0, items},
                {ar_offset(values.below, -plane * ar_type_bytes(p->type)), -plane,
                 around || sub->own.along[2].begin > 0 ? plane : 0},
                {values.above, items, around || sub->own.along[2].end < sub->n[2] ? plane : 0}};
    for (int i = 0; i < AR_COUNT(runs) && task.labels; i++)
        AR_KERNELS(poisson, &p->ctx->device, p->type)
            ->encode_phase(&p->ctx->device,
                           &(ar_phase_coding){runs[i].values, task.keys, task.phases,
                                              task.labels + runs[i].first},
                           runs[i].count);
}

void ar_compress_coefficient(ar_poisson *p) {
    ar_device *device = &p->ctx->device;
    const anyrank_array *rows = &p->materials.coefficient_rows[GENERAL];
    bool pays = p->methods.aggregation && !p->methods.owner &&
                (p->materials.owns_coefficient || !ar_in_slabs(p));
    for (int axis = 0; axis < 3; axis++)
        pays &= ar_coefficient_rows(p, axis) == (p->a.subdomain.n[axis] > 1 ? rows : NULL);
    if (!pays) return;
    const ar_ghosted_array values = p->a.coefficients[2];
    const ar_phase_coding task = {
        NULL, ar_zeroed(device, AR_BACKEND, AR_MOST_PHASES + 1, sizeof *task.keys),
        ar_zeroed(device, AR_BACKEND, AR_MOST_PHASES, ar_type_bytes(p->type)),
        ar_new_field(device, &p->a.subdomain, 1, sizeof *task.labels)};
    encode_phases(p, values, task);
    int64_t too_many = true;
    if (!ar_failed(device))
        ar_fetch(device, &too_many, task.keys + AR_MOST_PHASES, sizeof too_many);
    if (too_many) ar_free(device, task.labels);
    if (too_many) return;
    if (p->materials.owns_coefficient) ar_free(device, rows->data);
    if (!ar_in_slabs(p)) ar_free(device, values.own);
    p->a.form = AR_GENERAL, p->a.phases = task.phases;
    for (int axis = 0; axis < 3; axis++)
        if (p->a.coefficients[axis].own)
            p->a.coefficients[axis] = (ar_ghosted_array){.own = task.labels};
}
