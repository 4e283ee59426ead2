/* What residuals are measured against, plainly and with each row divided by its largest entry, and
 * the powers of two that keep them within the precision's range. */
#include "solve/system.h"

#include "mpi/collective.h"
#include "runtime/arrays.h"

#include <math.h>

/* Half of the exponent's range is left for the residual to rise and fall in. */
static double most_shift(anyrank_type type) {
    return type == ANYRANK_F32 ? 60 : 200;
}

bool ar_scaled_norm(const ar_system *s, const void *data, const char *name, double *scale,
                    double *norm) {
    const anyrank_array vector = ar_vector_array(s, data);
    ar_extent extent;
    double dots[AR_DOTS];
    if (!ar_require_values(s->ctx, &vector, name, AR_FINITE, "within the precision's range",
                           &extent))
        return false;
    const double largest = fmax(extent.most, -extent.least);
    *scale = largest > 0 ? ldexp(1, -ilogb(fmax(largest, ar_least_normal(s->type)))) : 1;
    ar_combine(s, (ar_combination){.terms = {data}, .factors = {*scale}},
               (ar_dot_request){s->dots, .squares = true});
    if (!ar_total_dots(s->ctx, s->dots, dots)) return false;
    *norm = sqrt(dots[AR_SQUARE]);
    return true;
}

/* If b is 0, residuals are measured against the start's. */
bool ar_find_reference(ar_system *s) {
    s->reference_vector = s->b;
    if (!ar_scaled_norm(s, s->b, "the right-hand side", &s->scale, &s->reference)) return false;
    if (s->reference > 0) return true;
    void *product = ar_new_vector(s);
    if (!ar_agree(&s->ctx->comm)) return false;
    ar_multiply(s, (ar_row_pass){.x = s->x, .out = product});
    s->reference_vector = product;
    if (!ar_scaled_norm(s, product, "the initial residual", &s->scale, &s->reference)) return false;
    if (s->reference == 0) s->reference = 1;
    return true;
}

bool ar_weigh_rows(ar_system *s) {
    ar_device *device = &s->ctx->device;
    void *weights = ar_zeroed(device, AR_BACKEND, s->a.rows, ar_type_bytes(s->type));
    const anyrank_array array = ar_vector_array(s, weights);
    if (!ar_agree(&s->ctx->comm)) return false;
    s->kernels->weigh_rows(device, &s->a, weights);
    ar_extent extent;
    if (!ar_require_values(s->ctx, &array, "1 over a row's largest entry", AR_FINITE,
                           "within the precision's range", &extent))
        return false;

    double relative_scale, norm;
    ar_combine(s, (ar_combination){s->work, {s->reference_vector}, {s->scale}, weights},
               (ar_dot_request){0});
    if (!ar_scaled_norm(s, s->work, "the scaled right-hand side", &relative_scale, &norm))
        return false;
    /* z = r / diagonal is about as large as the weighted residual. The scale goes halfway to
     * bringing that near 1, so that both r and z are in range. */
    const double most = most_shift(s->type);
    const double shift = ldexp(1, (int)fmax(-most, fmin(0.5 * ilogb(relative_scale), most)));
    const double shifted = s->scale * shift;
    if (shifted >= ar_least_normal(s->type) && shifted <= ar_most_finite(s->type)) {
        s->scale = shifted;
        s->reference *= shift;
        relative_scale /= shift;
    }
    if (extent.least == extent.most || norm == 0) {
        ar_free(device, weights);
        return true;
    }
    s->weights = weights;
    s->weight_scale = relative_scale;
    s->weighted_reference = norm;
    return true;
}
