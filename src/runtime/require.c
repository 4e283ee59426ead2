/* Refuses arrays of the wrong kind, and values out of range by their position. */
#include "runtime/arrays.h"

#include "base/portable.h"
#include "mpi/collective.h"

const ar_interval AR_FINITE = {-DBL_MAX, DBL_MAX, false};
const ar_interval AR_ANYTHING = {-INFINITY, INFINITY, true};

bool ar_require_dense_real(anyrank_context *ctx, const anyrank_array *array, const char *name) {
    if (!ar_present(array)) return ar_refuse(&ctx->device, "%s: no array was given", name);
    if (ar_is_real(array->type) && !array->row_starts) return true;
    return ar_refuse(&ctx->device, "%s must be a dense array of real numbers, not %s", name,
                     array->row_starts            ? "a sparse matrix"
                     : ar_is_complex(array->type) ? "complex ones"
                     : ar_is_narrow(array->type)  ? "narrow ones"
                                                  : "integers");
}

bool ar_require_values(anyrank_context *ctx, const anyrank_array *array, const char *name,
                       ar_interval allowed, const char *rule, ar_extent *extent) {
    ar_device *device = &ctx->device;
    const anyrank_type part = ar_precision(array->type);
    const int64_t parts = ar_is_complex(array->type) ? 2 : 1, size = ar_type_bytes(part);
    const int64_t first = array->first_row * ar_row_items(array) * parts;
    const ar_extremes extremes =
        AR_KERNELS(array, device, part)
            ->find_extremes(device, array->data, first, ar_local_items(device, array) * parts,
                            allowed);
    if (extremes.negated_violation != INT64_MIN) {
        const int64_t index = -extremes.negated_violation;
        union {
            float f32;
            double f64;
        } violation = {0};
        ar_fetch(device, &violation, ar_offset(array->data, (index - first) * size), size);
        const double value = part == ANYRANK_F32 ? violation.f32 : violation.f64;
        ar_refuse(device, "%s must be %s, but %s (counting from 0) is %g", name, rule,
                  ar_position_text(array, index / parts).text, isnan(value) ? NAN : value);
    }
    int64_t keys[2] = {extremes.most, extremes.negated_least};
    const bool agreed = ar_max_words(&ctx->comm, keys, 2);
    if (extent) *extent = (ar_extent){-ar_from_order_key(keys[1]), ar_from_order_key(keys[0])};
    return agreed;
}

bool ar_check_narrowing(anyrank_context *ctx, const char *name, ar_magnitudes seen) {
    ar_max_words(&ctx->comm, (int64_t *)&seen, 2);
    const double most = ar_from_bits(seen.most),
                 least = ar_from_bits(INT64_MAX - seen.least_from_top);
    if (most > 0 && !isnormal((float)most))
        ar_refuse(&ctx->device,
                  "%s: the largest value, %g, is beyond the range of f32; use other units, or f64",
                  name, most);
    else if (most > 0 && (float)least == 0)
        ar_warn_of_input(ctx,
                         "%s: values as small as %g become 0 in f32, beside others of up to %g",
                         name, least, most);
    return ar_agree(&ctx->comm);
}
