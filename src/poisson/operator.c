/* The operator's tables and mask, from the faces, the coefficient and the fixed nodes. */
#include "poisson/problem.h"

#include "mpi/collective.h"
#include "runtime/arrays.h"

#include <float.h>
#include <math.h>

/* Products of two coefficients must stay normal numbers in f32. */
static const double MOST_CONTRAST = 1e15;

const void *ar_upload_table(ar_device *device, const double *table, int64_t length,
                            anyrank_type type) {
    const int64_t count = AR_TABLE_ROWS * length;
    double *equal_run = ar_zeroed(device, AR_HOST, length, sizeof *equal_run);
    void *narrowed = ar_allocate(device, AR_HOST, count, ar_type_bytes(type));
    if (!narrowed) return NULL;
    /* First marks where a row changes, then counts the entries up to the next mark. */
    for (const double *row = table; row < table + AR_EQUAL_RUN * length; row += length)
        for (int64_t i = 0; i + 1 < length; i++)
            equal_run[i] += row[i] != row[i + 1] ? 1.0 : 0.0;
    for (int64_t i = length - 1, run = 0; i >= 0; i--)
        equal_run[i] = (double)(run = equal_run[i] > 0 ? 1 : run + 1);
    ar_set_all(narrowed, type, table, AR_EQUAL_RUN * length);
    ar_set_all(ar_offset(narrowed, AR_EQUAL_RUN * length * ar_type_bytes(type)), type, equal_run,
               length);
    ar_free(device, equal_run);
    const void *uploaded = ar_upload(device, narrowed, count, ar_type_bytes(type));
    ar_free(device, narrowed);
    return uploaded;
}

/* `column` is the face's entry in the first row. `unit` turns a flow for unit area into the
 * operator's units, and `largest` is the coefficient that those units take as 1. */
static void apply_face(const anyrank_face *face, double *column, int64_t n, double unit,
                       double largest) {
    column[AR_CELL * n] = 0.5;
    column[AR_WIDTH * n] = face->kind == ANYRANK_FACE_FIXED ? 0 : 0.5;
    if (face->kind == ANYRANK_FACE_NEUMANN) column[AR_SLOPE * n] = face->value * unit * largest;
    if (face->kind == ANYRANK_FACE_FLUX) column[AR_INFLOW * n] = face->value * unit;
    if (face->kind == ANYRANK_FACE_ROBIN) {
        column[AR_REACTION * n] = face->transfer * unit;
        column[AR_INFLOW * n] = face->transfer * unit * face->value;
    }
}

static void make_tables(ar_poisson *p, double largest) {
    ar_device *device = &p->ctx->device;
    const ar_subdomain *subdomain = &p->a.subdomain;
    double finest = INFINITY, volume = 1;
    for (int axis = 0; axis < p->axes; axis++) {
        finest = fmin(finest, p->options.spacing[axis]);
        volume *= p->options.spacing[axis];
    }
    p->source_factor = finest * finest / largest;
    p->conductance = volume / p->source_factor;
    p->cells = 1;
    for (int axis = 0; axis < 3; axis++) {
        const int64_t n = subdomain->n[axis];
        double *table = p->tables[axis] =
            ar_zeroed(device, AR_HOST, AR_TABLE_ROWS * n, sizeof *table);
        if (!table) return;
        const bool walled = n > 1 && !subdomain->periodic[axis];
        const double ratio = finest / p->spacing[axis], edge = n > 1 ? ratio * ratio : 0;
        for (int64_t i = 0; i < n; i++) {
            table[AR_LOWER * n + i] = walled && i == 0 ? 0 : edge;
            table[AR_UPPER * n + i] = walled && i == n - 1 ? 0 : edge;
            table[AR_WIDTH * n + i] = table[AR_CELL * n + i] = 1;
        }
        for (int upper = 0; walled && upper < 2; upper++)
            apply_face(&p->faces[2 * axis + upper], table + upper * (n - 1), n,
                       p->source_factor / p->spacing[axis], largest);
        p->cells *= (double)(n - walled);
        p->a.tables[axis] = ar_upload_table(device, table, n, p->type);
    }
}

static bool take_coefficients(ar_poisson *p, double *largest) {
    anyrank_array array;
    ar_extent extent;
    const double least = p->type == ANYRANK_F32 ? FLT_MIN : DBL_MIN;
    if (!ar_poisson_redistribute(p, p->options.coefficients, "coefficients", &array) ||
        !ar_require_values(p->ctx, &array, ar_name(&p->ctx->device, "coefficients"),
                           (ar_interval){least, DBL_MAX, false}, "positive and finite", &extent))
        return false;
    if (extent.most > MOST_CONTRAST * extent.least)
        return ar_refuse(&p->ctx->device,
                         "`coefficients` runs from %g to %g, beyond the limit of "
                         "1e15 on its contrast",
                         extent.least, extent.most);
    *largest = ldexp(1, ilogb(extent.most));
    p->a.coefficient_scale = 1 / *largest;
    return ar_add_ghosts(p, array.data, 1, &p->a.coefficient);
}

static bool take_fixed_values(ar_poisson *p) {
    anyrank_array array;
    ar_extent extent;
    if (!ar_poisson_redistribute(p, p->options.fixed, "fixed", &array) ||
        !ar_require_values(p->ctx, &array, ar_name(&p->ctx->device, "fixed"),
                           (ar_interval){-DBL_MAX, DBL_MAX, true}, "finite, or NaN where free",
                           &extent))
        return false;
    p->fixed_values = array.data;
    if (extent.least <= extent.most) p->singular = false;
    return true;
}

static bool make_mask(ar_poisson *p) {
    ar_device *device = &p->ctx->device;
    ar_pass pass = ar_pass_over(&p->a, AR_MARK);
    pass.other = p->fixed_values;
    pass.out = ar_new_field(device, &p->a.subdomain, 1, 1);
    ar_exchange ghosts = ar_plan_ghosts(p->ctx, &p->a.subdomain, p->starts, 1, 1);
    if (!ar_agree(&p->ctx->comm)) return false;
    p->kernels->pass(device, &pass, NULL);
    ar_exchange_run(&p->ctx->comm, &ghosts, pass.out, pass.out);
    p->a.fixed = pass.out;
    p->a.form = AR_NODAL;
    return true;
}

bool ar_poisson_build_operator(ar_poisson *p) {
    const bool varying = ar_present(p->options.coefficients), masked = ar_present(p->options.fixed);
    p->singular = true;
    for (int i = 0; i < 6; i++)
        if (p->faces[i].kind == ANYRANK_FACE_FIXED ||
            (p->faces[i].kind == ANYRANK_FACE_ROBIN && p->faces[i].transfer > 0))
            p->singular = false;

    double largest = p->options.coefficient;
    if ((varying && !take_coefficients(p, &largest)) || (masked && !take_fixed_values(p)))
        return false;
    make_tables(p, largest);
    const double factor = p->type == ANYRANK_F32 ? (float)p->source_factor : p->source_factor;
    if (!isnormal(factor) || (p->type == ANYRANK_F32 && factor < FLT_MIN))
        ar_refuse(&p->ctx->device,
                  "spacing squared over the coefficient is %g, beyond the range of "
                  "the precision; use other units",
                  p->source_factor);
    return ar_agree(&p->ctx->comm) && (!(varying || masked) || make_mask(p));
}
