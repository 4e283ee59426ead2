/* What residuals are measured against, plainly and with each row divided by its largest entry, and
 * the powers of two that keep them within the precision's range. */
#include "solve/system.h"

#include "mpi/collective.h"

#include <math.h>

/* Half of the exponent's range is left for the residual to rise and fall in. */
static double most_shift(anyrank_type type) {
    return type == ANYRANK_F32 ? 60 : 200;
}

bool ar_extent_of(const ar_system *s, const void *data, ar_extent *extent) {
    const anyrank_array vector = ar_vector_array(s, data);
    return ar_require_values(s->ctx, &vector, "x", AR_ANYTHING, "anything", extent);
}

bool ar_largest_of(const ar_system *s, const void *vector, double *largest) {
    ar_extent extent;
    if (!ar_extent_of(s, vector, &extent)) return false;
    *largest = fmax(extent.most, -extent.least);
    return true;
}

bool ar_measure_vector(const ar_system *s, const void *data, const char *name,
                       ar_vector_size *size) {
    ar_extent extent;
    double dots[AR_DOTS];
    if (!ar_require_in_range(s, data, name, &extent)) return false;
    const double largest = fmax(extent.most, -extent.least);
    const double scale =
        largest > 0 ? ldexp(1, -ilogb(fmax(largest, ar_least_normal(s->type)))) : 1;
    ar_combine(s, (ar_combination){.terms = {data}, .factors = {scale}},
               (ar_dot_request){s->dots, .squares = true});
    if (!ar_total_dots(s->ctx, s->dots, dots)) return false;
    *size = (ar_vector_size){largest, scale, sqrt(dots[AR_SQUARE])};
    return true;
}

/* If b is 0, residuals are measured against the start's. */
bool ar_find_reference(ar_solve_run *run) {
    ar_system *s = run->system;
    ar_vector_size size;
    run->reference_vector = run->b;
    if (!ar_measure_vector(s, run->b, "the right-hand side", &size)) return false;
    if (size.norm == 0) {
        void *product = ar_new_vector(s);
        if (!ar_agree(&s->ctx->comm)) return false;
        ar_multiply(&s->a, (ar_row_pass){.x = run->x, .out = product});
        run->reference_vector = product;
        if (!ar_measure_vector(s, product, "the initial residual", &size)) return false;
    }
    run->scale = size.scale, run->reference = size.norm > 0 ? size.norm : 1;
    return true;
}

bool ar_weigh_rows(ar_solve_run *run) {
    ar_system *s = run->system;
    if (!ar_find_row_weights(s)) return false;
    ar_vector_size size;
    ar_combine(s,
               (ar_combination){run->work, {run->reference_vector}, {run->scale}, s->row_weights},
               (ar_dot_request){0});
    if (!ar_measure_vector(s, run->work, "the scaled right-hand side", &size)) return false;
    double relative_scale = size.scale;
    /* z = r / diagonal is about as large as the weighted residual. The scale goes halfway to
     * bringing that near 1, so that both r and z are in range. */
    const double most = most_shift(s->type);
    const double shift = ldexp(1, (int)fmax(-most, fmin(0.5 * ilogb(relative_scale), most)));
    const double shifted = run->scale * shift;
    if (shifted >= ar_least_normal(s->type) && shifted <= ar_most_finite(s->type)) {
        run->scale = shifted;
        run->reference *= shift;
        relative_scale /= shift;
    }
    if (s->weight_range.least == s->weight_range.most || size.norm == 0) return true;
    run->weights = s->row_weights;
    run->weight_scale = relative_scale;
    run->weighted_reference = size.norm;
    return true;
}

void ar_find_residual(const ar_solve_run *run, const void *x, void *r, ar_dot_request request) {
    ar_multiply(&run->system->a, (ar_row_pass){AR_SUBTRACT, .x = x, .b = run->b, .out = r,
                                               .weight = run->scale, .request = request});
}

bool ar_measure_iterate(ar_solve_run *run) {
    ar_dots *sums = run->system->dots;
    double dots[AR_DOTS];
    ar_begin_phase(&run->ctx->device, AR_PHASE_TEST);
    ar_find_residual(run, run->x, run->work,
                     (ar_dot_request){sums, .squares = true, .weights = run->weights,
                                      .weight_scale = run->weight_scale});
    if (!ar_total_dots(run->ctx, sums, dots)) return false;
    run->residual = sqrt(dots[AR_SQUARE]) / run->reference;
    const double weighted =
        run->weights ? sqrt(dots[AR_WEIGHTED_SQUARE]) / run->weighted_reference : 0;
    run->measure = weighted > run->residual ? weighted : run->residual;
    return true;
}
