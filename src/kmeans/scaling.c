/* From the caller's points to working points: standardised or of length 1 if asked, and always in
 * a range where squared differences neither overflow nor vanish. */
#include "kmeans/problem.h"

#include "base/exact_sum.h"
#include "mpi/collective.h"
#include "runtime/arrays.h"

#include <inttypes.h>

static double column_most(const ar_column_range *s) {
    return ar_from_order_key(s->most);
}

static double column_least(const ar_column_range *s) {
    return -ar_from_order_key(s->negated_least);
}

static ar_points start_points(const ar_kmeans *p, ar_encoding encoding) {
    return (ar_points){
        .data = p->start.data, .rows = p->start.rows, .columns = p->columns, .encoding = encoding};
}

static void decode_start(const ar_kmeans *p, ar_encoding encoding) {
    const ar_points start = start_points(p, encoding);
    if (!ar_failed(&p->ctx->device))
        p->kernels->decode(&p->ctx->device, &start, NULL, NULL, start.rows, p->start.data);
}

/* A constant column keeps its scale, as in scikit-learn. Nor is one scaled up that differs only by
 * rounding, which would then count as much as any data. */
static bool find_standard_units(ar_kmeans *p) {
    const double rounding = p->type == ANYRANK_F32 ? 2 * FLT_EPSILON : 64 * DBL_EPSILON;
    if (!ar_column_moments(p, NULL, p->mean) || !ar_column_moments(p, p->mean, p->scale))
        return false;
    for (int c = 0; c < p->columns; c++) {
        const double spread = column_most(&p->ranges[c]) - column_least(&p->ranges[c]);
        if (p->scale[c] == 0)
            p->scale[c] = 1;
        else if (spread <= rounding * fabs(p->mean[c]))
            p->scale[c] = fmax(1, fabs(p->mean[c]));
    }
    if (!p->column_means) p->column_means = p->mean;
    return true;
}

/* Elsewhere the clusters' means give them, which spares a pass over the points. */
static bool find_column_means(ar_kmeans *p) {
    const anyrank_kmeans_options *o = p->options;
    if (p->column_means || !p->fitting || !(p->points.weights || o->metric == ANYRANK_COSINE))
        return true;
    p->column_means = ar_allocate(&p->ctx->device, AR_HOST, p->columns, sizeof *p->column_means);
    return ar_column_moments(p, NULL, p->column_means);
}

static void standardise(ar_kmeans *p, bool with_start) {
    ar_encoding *e = &p->points.encoding;
    e->shift = ar_upload(&p->ctx->device, p->mean, p->columns, sizeof *p->mean);
    e->divisor = ar_upload(&p->ctx->device, p->scale, p->columns, sizeof *p->scale);
    if (with_start) decode_start(p, (ar_encoding){.shift = e->shift, .divisor = e->divisor});
}

static void normalise(ar_kmeans *p, bool with_start) {
    ar_device *device = &p->ctx->device;
    const int64_t size = 2 * ar_type_bytes(p->type);
    void *norms = ar_allocate(device, AR_BACKEND, p->points.rows, size);
    for (ar_chunk chunk = ar_chunks(p, AR_AS_STORED); ar_next_chunk(&chunk);) {
        const int64_t zero =
            p->kernels->find_norms(device, &chunk.points, ar_part_for(&chunk, norms, size));
        if (zero < 0) continue;
        ar_refuse(device,
                  "row %" PRId64
                  " (counting from 0) has length 0, and so no direction for the cosine metric",
                  p->store->stored.first_row +
                      (p->host_places ? p->host_places[chunk.offset + zero] : chunk.offset + zero));
    }
    p->points.encoding.norms = norms;
    if (!with_start || !(norms = ar_allocate(device, AR_BACKEND, p->start.rows, size))) return;
    const ar_points start = start_points(p, (ar_encoding){0});
    const int64_t zero = p->kernels->find_norms(device, &start, norms);
    if (zero >= 0) ar_refuse(device, "starting centroid %" PRId64 " has length 0", zero);
    decode_start(p, (ar_encoding){.norms = norms});
}

/* 1 if the points are in range. Otherwise they go to the top of it, which leaves the most room
 * below an outlier. In f64 the top also leaves room to sum 2^44 squares. */
static double choose_unit(const ar_kmeans *p) {
    const double largest = ar_largest_coordinate(p);
    const bool single = p->type == ANYRANK_F32;
    const int top = (single ? 60 : 470) - (ilogb(p->columns) + 1) / 2, bottom = single ? -16 : -200;
    if (largest == 0 || (ilogb(largest) < top && ilogb(largest) >= bottom)) return 1;
    return ldexp(1, (int)ar_max(ilogb(largest) + 1 - top, DBL_MIN_EXP));
}

static bool scale_weights(ar_kmeans *p) {
    ar_device *device = &p->ctx->device;
    ar_extent extent;
    if (!ar_require_values(p->ctx, &p->weights, ar_name(device, "weights"),
                           (ar_interval){0, DBL_MAX, p->options->missing == ANYRANK_MISSING_DROP},
                           "finite and not negative", &extent))
        return false;
    if (!(extent.most >= DBL_MIN) && p->fitting) ar_refuse(device, "all of `weights` are zero");
    void *scaled = ar_allocate(device, AR_BACKEND, p->weights.rows, ar_type_bytes(p->type));
    if (!ar_agree(&p->ctx->comm)) return false;
    p->weight_unit =
        extent.most >= DBL_MIN ? ldexp(1, (int)ar_min(ilogb(extent.most) + 1, 1023)) : 1;
    AR_KERNELS(array, device, p->type)
        ->scale(device, p->weights.data, p->weights.rows, 1 / p->weight_unit, scaled);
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

static bool take_new_values(ar_kmeans *p) {
    return ar_agree(&p->ctx->comm) && ar_decode_for_good(p) && ar_find_ranges(p);
}

bool ar_kmeans_scale(ar_kmeans *p) {
    const anyrank_kmeans_options *options = p->options;
    const bool cosine = options->metric == ANYRANK_COSINE, has_model = ar_present(options->model);
    p->unit = p->weight_unit = 1;
    if ((ar_present(&p->weights) && !scale_weights(p)) || !ar_close_gaps(p) || !ar_find_ranges(p))
        return false;
    /* The ranges show whether there is a culprit, so good data is not read again. */
    if (!isfinite(ar_largest_coordinate(p))) return ar_refuse_bad_point(p);
    if (p->points.weights && p->fitting && !(column_most(&p->ranges[p->columns]) > 0))
        return ar_refuse(&p->ctx->device, "all of `weights` are zero");
    warn_of_row_numbers(p);
    if (p->ctx->options.strict && !ar_agree(&p->ctx->comm)) return false;
    if (options->standardize && !has_model && !find_standard_units(p)) return false;
    if (!find_column_means(p)) return false;

    bool scaled = false;
    for (int c = 0; c < p->columns; c++)
        scaled |= p->mean[c] != 0 || p->scale[c] != 1;
    if (scaled) standardise(p, ar_present(&p->start) && !has_model);
    if (cosine) normalise(p, ar_present(&p->start) && !has_model);
    if (((scaled || cosine) && !take_new_values(p)) || !ar_include_start_range(p)) return false;
    if (!isfinite(ar_largest_coordinate(p)))
        return ar_refuse(&p->ctx->device,
                         "the points or the start overflow when they are standardised");

    p->unit = choose_unit(p);
    if (p->unit == 1) return true;
    p->points.encoding.unit = p->unit;
    if (ar_present(&p->start)) decode_start(p, (ar_encoding){.unit = p->unit});
    return take_new_values(p) && ar_include_start_range(p);
}
