/* From the caller's points to working points: standardised or of length 1 if asked, and always in
 * a range where squared differences neither overflow nor vanish. */
#include "kmeans/problem.h"

#include "mpi/collective.h"
#include "numerics/exact_sum.h"
#include "runtime/arrays.h"

#include <inttypes.h>

static double column_most(const ar_column_range *s) {
    return ar_from_order_key(s->most);
}

static double column_least(const ar_column_range *s) {
    return -ar_from_order_key(s->negated_least);
}

static double column_size(const ar_column_range *s) {
    return fmax(column_most(s), -column_least(s));
}

static ar_points start_points(const ar_kmeans *p) {
    return (ar_points){.data = p->start.data, .rows = p->start.rows, .columns = p->columns};
}

/* Widens the ranges of the columns by `points`, and that of the weights by theirs. */
static bool widen_ranges(ar_kmeans *p, ar_points points) {
    ar_device *device = &p->ctx->device;
    const int64_t count = p->columns + 1, size = sizeof *p->ranges;
    ar_column_range *ranges = ar_upload(device, p->ranges, count, size);
    if (!ar_agree(&p->ctx->comm)) return false;
    const ar_points weights = {.data = points.weights, .rows = points.rows, .columns = 1};
    p->kernels->find_ranges(device, &points, ranges);
    if (weights.data) p->kernels->find_ranges(device, &weights, ranges + p->columns);
    ar_fetch(device, p->ranges, ranges, count * size);
    ar_max_words(&p->ctx->comm, (int64_t *)p->ranges, count * size / (int64_t)sizeof(int64_t));
    return true;
}

static bool find_point_ranges(ar_kmeans *p) {
    const int64_t none = ar_order_key(-INFINITY);
    for (int c = 0; c <= p->columns; c++)
        p->ranges[c] = (ar_column_range){none, none, INT32_MIN};
    return widen_ranges(p, p->points);
}

/* Centroids never leave the box around the points and the start. */
static bool include_start_range(ar_kmeans *p) {
    return !ar_present(&p->start) || widen_ranges(p, start_points(p));
}

static double largest_size(const ar_kmeans *p) {
    double largest = 0;
    for (int c = 0; c < p->columns; c++)
        largest = fmax(largest, column_size(&p->ranges[c]));
    return largest;
}

/* Each column's mean, or with `mean` given, its deviation. Sums are taken in units of the column's
 * largest value, so that they cannot overflow. */
static bool moments(const ar_kmeans *p, const double *mean, double *out) {
    ar_device *device = &p->ctx->device;
    const ar_scope scope = ar_scope_begin(device);
    const int d = p->columns;
    double *host = ar_zeroed(device, AR_HOST, 2L * d, sizeof *host);
    for (int c = 0; host && c < d; c++) {
        host[c] = mean ? mean[c] : 0;
        host[d + c] = ldexp(1, -ilogb(fmax(column_size(&p->ranges[c]), DBL_MIN)));
    }
    const double *shift = ar_upload(device, host, 2L * d, sizeof *host);
    ar_sum *sums = ar_zeroed(device, AR_BACKEND, d, sizeof *sums);
    ar_sum *totals = ar_allocate(device, AR_HOST, d, sizeof *totals);
    if (!ar_agree(&p->ctx->comm) || !host) return false;

    p->kernels->add_moments(device, &p->points, shift, shift + d, mean != NULL, sums);
    ar_fetch(device, totals, sums, d * (int64_t)sizeof *sums);
    ar_add_words(&p->ctx->comm, (int64_t *)totals, (int64_t)d * AR_SUM_WORDS);
    for (int c = 0; c < d; c++) {
        const ar_wide sum = ar_limbs_value(totals[c].limbs, AR_SUM_LIMBS, AR_LOWEST_BIT);
        const double average = ar_wide_quotient(sum, (ar_wide){{(double)p->rows, 0}, 0});
        out[c] = (mean ? sqrt(average) : average) / host[d + c];
    }
    ar_scope_end(device, scope);
    return true;
}

bool ar_kmeans_variance(const ar_kmeans *p, double *variance) {
    double *mean = ar_allocate(&p->ctx->device, AR_HOST, 2L * p->columns, sizeof *mean);
    if (!ar_agree(&p->ctx->comm) || !mean) return false;
    if (!moments(p, NULL, mean) || !moments(p, mean, mean + p->columns)) return false;
    *variance = 0;
    for (int c = 0; c < p->columns; c++)
        *variance += mean[p->columns + c] * mean[p->columns + c] / p->columns;
    return true;
}

/* A constant column keeps its scale, as in scikit-learn. */
static bool find_standard_units(ar_kmeans *p) {
    if (!moments(p, NULL, p->mean) || !moments(p, p->mean, p->scale)) return false;
    for (int c = 0; c < p->columns; c++)
        if (p->scale[c] == 0) p->scale[c] = 1;
    return true;
}

/* Applies (x - shift) / divisor to the points, and to the start if `with_start`. With `shift` NULL,
 * divides all columns by the unit. */
static bool transform(ar_kmeans *p, const double *shift, const double *divisor, bool with_start) {
    ar_device *device = &p->ctx->device;
    const int d = p->columns;
    double *host = ar_allocate(device, AR_HOST, 2L * d, sizeof *host);
    for (int c = 0; host && c < d; c++) {
        host[c] = shift ? shift[c] : 0;
        host[d + c] = shift ? divisor[c] : p->unit;
    }
    const double *map = ar_upload(device, host, 2L * d, sizeof *host);
    void *out = (void *)p->points.data;
    if (out == p->input.data && !p->may_overwrite)
        out = ar_allocate(device, AR_BACKEND, p->points.rows, ar_centroid_bytes(p, 1));
    if (!ar_agree(&p->ctx->comm)) return false;
    const ar_points start = start_points(p);
    p->kernels->transform(device, &p->points, map, map + d, out);
    if (with_start) p->kernels->transform(device, &start, map, map + d, p->start.data);
    p->points.data = out;
    return true;
}

static bool normalise(ar_kmeans *p, bool with_start) {
    ar_device *device = &p->ctx->device;
    int64_t zero =
        p->kernels->normalise(device, (void *)p->points.data, p->points.rows, p->columns);
    if (zero >= 0)
        ar_refuse(device,
                  "row %" PRId64 " (counting from 0) has length 0, and so no direction for "
                  "the cosine metric",
                  p->points.first_row + zero);
    zero =
        with_start ? p->kernels->normalise(device, p->start.data, p->start.rows, p->columns) : -1;
    if (zero >= 0) ar_refuse(device, "starting centroid %" PRId64 " has length 0", zero);
    return ar_agree(&p->ctx->comm);
}

/* 1 if the points are in range. Otherwise they go to the top of it, which leaves the most room
 * below an outlier. In f64 the top also leaves room to sum 2^40 squares. */
static double choose_unit(const ar_kmeans *p) {
    const double largest = largest_size(p);
    const bool single = p->type == ANYRANK_F32;
    const int top = (single ? 60 : 470) - (ilogb(p->columns) + 1) / 2, bottom = single ? -16 : -200;
    if (largest == 0 || (ilogb(largest) < top && ilogb(largest) >= bottom)) return 1;
    return ldexp(1, (int)ar_max(ilogb(largest) + 1 - top, DBL_MIN_EXP));
}

static bool scale_weights(ar_kmeans *p) {
    ar_device *device = &p->ctx->device;
    ar_extent extent;
    if (!ar_require_values(p->ctx, &p->weights, ar_name(device, "weights"),
                           (ar_interval){0, DBL_MAX, false}, "finite and not negative", &extent))
        return false;
    if (!(extent.most >= DBL_MIN) && p->fitting) ar_refuse(device, "all of `weights` are zero");
    void *scaled = ar_allocate(device, AR_BACKEND, p->weights.rows, ar_type_bytes(p->type));
    if (!ar_agree(&p->ctx->comm)) return false;
    p->weight_unit =
        extent.most >= DBL_MIN ? ldexp(1, (int)ar_min(ilogb(extent.most) + 1, 1023)) : 1;
    ar_kernels_for(device, p->type)
        ->array->scale(device, p->weights.data, p->weights.rows, 1 / p->weight_unit, scaled);
    p->points.weights = scaled;
    return true;
}

/* Such a column would outweigh the real ones. */
static void warn_of_row_numbers(const ar_kmeans *p) {
    for (int c = 0; c < p->columns && p->columns > 1 && p->rows >= 10; c++) {
        const ar_column_range *s = &p->ranges[c];
        const double first = column_least(s), last = column_most(s);
        if (s->negated_lowest_bit <= 0 && (first == 0 || first == 1) &&
            last - first == (double)(p->rows - 1))
            ar_warn_of_input(
                p->ctx,
                "column %d of the %d in use (counting from 1) runs from %.0f to %.0f like a "
                "row number; exclude it unless it is data",
                c + 1, p->columns, first, last);
    }
}

/* The range has shown whether there is a culprit, so good data is not read again. */
static bool require_finite(const ar_kmeans *p) {
    if (isfinite(largest_size(p))) return true;
    return ar_require_values(p->ctx, &p->input, "points", AR_FINITE, "finite", NULL) &&
           ar_refuse(&p->ctx->device,
                     "the points or the start overflow when they are standardised");
}

bool ar_kmeans_scale(ar_kmeans *p) {
    const anyrank_kmeans_options *options = p->options;
    const bool cosine = options->metric == ANYRANK_COSINE, has_model = ar_present(options->model);
    p->unit = p->weight_unit = 1;
    if ((ar_present(&p->weights) && !scale_weights(p)) || !find_point_ranges(p) ||
        !require_finite(p))
        return false;
    warn_of_row_numbers(p);
    if (p->ctx->options.strict && !ar_agree(&p->ctx->comm)) return false;
    if (options->standardize && !has_model && !find_standard_units(p)) return false;

    bool changed = cosine;
    for (int c = 0; c < p->columns; c++)
        changed |= p->mean[c] != 0 || p->scale[c] != 1;
    if (changed && !transform(p, p->mean, p->scale, !has_model)) return false;
    if (cosine && !normalise(p, !has_model)) return false;
    if ((changed && !find_point_ranges(p)) || !include_start_range(p) || !require_finite(p))
        return false;

    p->unit = choose_unit(p);
    return p->unit == 1 ||
           (transform(p, NULL, NULL, true) && find_point_ranges(p) && include_start_range(p));
}
