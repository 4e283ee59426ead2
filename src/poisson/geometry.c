/* From the caller's options to a grid, its rows' split among the ranks and its faces. */
#include "poisson/problem.h"

#include "mpi/collective.h"
#include "runtime/arrays.h"
#include "runtime/options.h"

#include <inttypes.h>
#include <math.h>

const char *const AR_FACE_NAMES[6] = {"left", "right", "bottom", "top", "front", "back"};
static const struct {
    bool paired, has_transfer;
} FACE_KINDS[] = {[ANYRANK_FACE_FIXED] = {0},
                  [ANYRANK_FACE_NEUMANN] = {0},
                  [ANYRANK_FACE_FLUX] = {0},
                  [ANYRANK_FACE_ROBIN] = {.has_transfer = true},
                  [ANYRANK_FACE_PERIODIC] = {.paired = true}};
static const int64_t MOST_IN_A_PLANE = INT32_MAX;

static bool check_method(ar_device *device, anyrank_poisson_options *o) {
    if (o->precision == ANYRANK_NO_TYPE) o->precision = ANYRANK_F64;
    if (!ar_is_real(o->precision)) return ar_refuse(device, "`precision` must be f32 or f64");
    if (!ar_check_damping(device, o->omega, o->method == ANYRANK_POISSON_JACOBI)) return false;
    if (o->method != ANYRANK_POISSON_JACOBI && o->max_update > 0)
        return ar_refuse(device, "`max_update` applies to `method` jacobi only");
    if (!ar_present(o->coefficients) && !(o->coefficient > 0 && isfinite(o->coefficient)))
        return ar_refuse(device, "`coefficient` must be positive and finite, not %g",
                         o->coefficient);
    if (!(o->shift >= 0 && isfinite(o->shift)))
        return ar_refuse(device, "`shift` must be 0 or more, and finite, not %g", o->shift);
    if (!isfinite(o->source))
        return ar_refuse(device, "`source` must be finite, not %g", o->source);
    if (!o->centering) o->centering = o->effective ? ANYRANK_CELLS : ANYRANK_NODES;
    if (o->tolerance == 0) o->tolerance = ar_usual_tolerance(o->precision);
    return true;
}

static const anyrank_array *first_array(const anyrank_poisson_options *o) {
    const anyrank_array *const arrays[] = {o->sources,
                                           o->coefficients,
                                           o->fixed,
                                           o->initial,
                                           o->axis_coefficients[0],
                                           o->axis_coefficients[1],
                                           o->axis_coefficients[2],
                                           o->shifts,
                                           o->electrodes,
                                           o->solution};
    for (int i = 0; i < AR_COUNT(arrays); i++)
        if (ar_present(arrays[i])) return arrays[i];
    return NULL;
}

/* A table's single column is a 1-D grid. */
static bool is_vector(const anyrank_array *array) {
    return array->axes == 2 && array->shape[1] == 1;
}

static bool find_shape(ar_poisson *p, const anyrank_array *array) {
    ar_device *device = &p->ctx->device;
    int64_t *nodes = p->options.nodes;
    if (nodes[0] == 0 && !array)
        return ar_refuse(device, "give the grid's size as `nodes`, or an array on the grid");
    if (nodes[0] == 0 && (array->axes < 1 || array->axes > 3))
        return ar_refuse(device, "a grid has 1 to 3 axes, but the array is %s",
                         ar_shape_text(array).text);
    if (nodes[0] == 0) {
        p->axes = is_vector(array) ? 1 : array->axes;
        for (int axis = 0; axis < p->axes; axis++)
            nodes[axis] = array->shape[p->axes - 1 - axis];
    } else {
        p->axes = nodes[2] ? 3 : nodes[1] ? 2 : 1;
    }
    p->layout.like = (anyrank_array){.type = p->type, .axes = p->axes};
    for (int axis = 0; axis < p->axes; axis++) {
        if (nodes[axis] < 3)
            return ar_refuse(device,
                             "`nodes` must be at least 3 on every axis, but %c has %" PRId64,
                             "xyz"[axis], nodes[axis]);
        p->layout.like.shape[p->axes - 1 - axis] = nodes[axis];
    }
    return true;
}

static bool check_size(const ar_poisson *p) {
    const int64_t plane = ar_row_items(&p->layout.like);
    if (plane <= MOST_IN_A_PLANE && ar_times(plane, p->layout.like.shape[0]) <= AR_MOST_ITEMS)
        return true;
    return ar_refuse(&p->ctx->device,
                     "a %s grid will not fit: the limits are 2^44 nodes, and 2^31 "
                     "for each index of the last axis",
                     ar_shape_text(&p->layout.like).text);
}

static bool find_spacing(ar_poisson *p) {
    double *given = p->options.spacing;
    const int64_t *nodes = p->options.nodes;
    const bool usual = given[0] == 0 && given[1] == 0 && given[2] == 0;
    double ratios[3], longest = 0;
    for (int axis = 0; axis < p->axes && usual; axis++) {
        const double *voxel = p->options.voxel_size;
        ratios[axis] = voxel[0] == 0 ? 1 : voxel[axis] / voxel[0];
        if (!(ratios[axis] > 0 && isfinite(ratios[axis])))
            return ar_refuse(
                &p->ctx->device,
                "the image does not give its voxels' size along %c in a known unit; give `spacing`",
                "xyz"[axis]);
        longest = fmax(longest, ratios[axis] * (double)(nodes[axis] -
                                                        (p->options.centering == ANYRANK_NODES)));
    }
    for (int axis = 0; axis < p->axes; axis++) {
        if (usual) given[axis] = ratios[axis] / longest;
        if (!(given[axis] > 0 && isfinite(given[axis])))
            return ar_refuse(&p->ctx->device,
                             "`spacing` along %c must be positive and finite, not %g", "xyz"[axis],
                             given[axis]);
    }
    for (int axis = p->axes; axis < 3; axis++)
        given[axis] = 0;
    return true;
}

static bool check_faces(const ar_poisson *p) {
    ar_device *device = &p->ctx->device;
    for (int i = 0; i < 6; i++) {
        const anyrank_face *face = &p->options.faces[i], *opposite = &p->options.faces[i ^ 1];
        if (i / 2 >= p->axes && !p->options.effective &&
            (face->kind != ANYRANK_FACE_FIXED || face->value != 0 ||
             ar_present(p->options.face_values[i])))
            return ar_refuse(device, "a %d-D grid has no %s face", p->axes, AR_FACE_NAMES[i]);
        if (!AR_HAS_ROW(FACE_KINDS, face->kind) || !isfinite(face->value))
            return ar_refuse(device, "`faces`: the %s face needs a known kind and a finite value",
                             AR_FACE_NAMES[i]);
        if (FACE_KINDS[face->kind].has_transfer &&
            !(face->transfer >= 0 && isfinite(face->transfer)))
            return ar_refuse(device, "the %s face's transfer coefficient cannot be %g",
                             AR_FACE_NAMES[i], face->transfer);
        if (ar_present(p->options.face_transfers[i]) && !FACE_KINDS[face->kind].has_transfer)
            return ar_refuse(device, "the %s face has transfer coefficients, but is no Robin face",
                             AR_FACE_NAMES[i]);
        if (FACE_KINDS[face->kind].paired && opposite->kind != face->kind)
            return ar_refuse(device, "the %s face is periodic, so the %s face must be too",
                             AR_FACE_NAMES[i], AR_FACE_NAMES[i ^ 1]);
    }
    return true;
}

static void map_axes(ar_poisson *p) {
    ar_subdomain *subdomain = &p->a.subdomain;
    *subdomain = (ar_subdomain){.n = {1, 1, 1}};
    for (int i = 0; i < 6; i++) {
        p->faces[i] = (anyrank_face){.kind = ANYRANK_FACE_FLUX};
        p->spacing[i / 2] = 1;
    }
    for (int i = 0; i < 2 * p->axes; i++) {
        const int axis = ar_internal_axis(p, i / 2);
        p->faces[2 * axis + i % 2] = p->options.faces[i];
        p->spacing[axis] = p->options.spacing[i / 2];
        subdomain->n[axis] = p->options.nodes[i / 2];
        subdomain->periodic[axis] = p->options.faces[i].kind == ANYRANK_FACE_PERIODIC;
    }
}

bool ar_poisson_lay_out(ar_poisson *p) {
    anyrank_context *ctx = p->ctx;
    const anyrank_array *array = first_array(&p->options);
    anyrank_array widths[3];
    check_method(&ctx->device, &p->options);
    for (int face = 0; face < 6 && p->options.effective == ANYRANK_AS_TENSOR; face++)
        p->options.faces[face].kind = ANYRANK_FACE_PERIODIC;
    if (!ar_agree(&ctx->comm) || !ar_fetch_widths(p, array, widths)) return false;
    p->type = p->options.precision;
    p->kernels = AR_KERNELS(grid, &ctx->device, p->type);
    if (find_shape(p, array) && check_size(p) && find_spacing(p) && ar_take_widths(p, widths) &&
        check_faces(p))
        map_axes(p), ar_consider_direct(p);
    /* The caller's split is kept, so that its arrays need not move. */
    const bool follow = array && array->shape[0] == p->layout.like.shape[0];
    if (!follow) p->layout.starts = ar_even_partition(&ctx->comm, p->layout.like.shape[0]);
    if (!ar_agree(&ctx->comm) ||
        (follow && !ar_partition_of(&ctx->comm, array, "the grid", &p->layout.starts)))
        return false;
    return ar_poisson_decompose(p, 1);
}

bool ar_poisson_redistribute(const ar_poisson *p, const anyrank_array *array, const char *field,
                             anyrank_array *distributed) {
    const char *name = ar_name(&p->ctx->device, field);
    anyrank_array squeezed = *array;
    if (is_vector(array)) squeezed.axes = 1;
    const bool narrow = ar_is_narrow(array->type) && !array->row_starts;
    if ((narrow || ar_require_dense_real(p->ctx, array, name)) &&
        !ar_same_shape(&squeezed, &p->layout.like))
        ar_refuse(&p->ctx->device, "%s has shape %s, but the grid's arrays are %s (x is last)",
                  name, ar_shape_text(array).text, ar_shape_text(&p->layout.like).text);
    if (!ar_agree(&p->ctx->comm) ||
        !ar_redistribute(p->ctx, &squeezed, name, narrow ? ANYRANK_NO_TYPE : p->type,
                         p->layout.starts, distributed))
        return false;
    if (!narrow) return true;
    const anyrank_array stored = *distributed;
    *distributed = ar_new_array(p->ctx, &p->layout.like, p->type, p->layout.starts);
    AR_KERNELS(array, &p->ctx->device, p->type)
        ->widen(&p->ctx->device, stored.type, stored.data, stored.rows * ar_row_items(&stored),
                distributed->data);
    return ar_agree(&p->ctx->comm);
}
