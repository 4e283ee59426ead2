/* The ranges, means and deviations of the working points' columns. */
#include "kmeans/problem.h"

#include "base/exact_sum.h"
#include "mpi/collective.h"

double ar_column_size(const ar_column_range *s) {
    return fmax(ar_from_order_key(s->most), ar_from_order_key(s->negated_least));
}

static int64_t range_bytes(const ar_kmeans *p) {
    return (p->columns + 1) * (int64_t)sizeof *p->ranges;
}

bool ar_find_ranges(ar_kmeans *p) {
    ar_device *device = &p->ctx->device;
    const int64_t none = ar_order_key(-INFINITY);
    for (int c = 0; c <= p->columns; c++)
        p->ranges[c] = (ar_column_range){none, none, INT32_MIN};
    ar_column_range *ranges = ar_upload(device, p->ranges, range_bytes(p), 1);
    if (!ar_agree(&p->ctx->comm)) return false;
    const ar_points weights = {.data = p->points.weights, .rows = p->points.rows, .columns = 1};
    for (ar_chunk chunk = ar_chunks(p, AR_PLAIN); ar_next_chunk(&chunk);)
        p->kernels->find_ranges(device, &chunk.points, ranges);
    if (weights.data) p->kernels->find_ranges(device, &weights, ranges + p->columns);
    ar_fetch(device, p->ranges, ranges, range_bytes(p));
    ar_max_words(&p->ctx->comm, (int64_t *)p->ranges, range_bytes(p) / (int64_t)sizeof(int64_t));
    return !p->store->streamed || ar_agree(&p->ctx->comm);
}

/* Centroids never leave the box around the points and the start. */
bool ar_include_start_range(ar_kmeans *p) {
    ar_device *device = &p->ctx->device;
    if (!ar_present(&p->start)) return true;
    ar_column_range *ranges = ar_upload(device, p->ranges, range_bytes(p), 1);
    const ar_points start = {.data = p->start.data, .rows = p->start.rows, .columns = p->columns};
    if (ranges) p->kernels->find_ranges(device, &start, ranges);
    if (ranges) ar_fetch(device, p->ranges, ranges, range_bytes(p));
    return ar_agree(&p->ctx->comm);
}

double ar_largest_coordinate(const ar_kmeans *p) {
    double largest = 0;
    for (int c = 0; c < p->columns; c++)
        largest = fmax(largest, ar_column_size(&p->ranges[c]));
    return largest;
}

/* Sums are taken in units of the column's largest value, so that they cannot overflow. */
bool ar_column_moments(const ar_kmeans *p, const double *mean, double *out) {
    if (p->points.starts) return ar_sparse_moments(p, mean, out);
    ar_device *device = &p->ctx->device;
    const ar_scope scope = ar_scope_begin(device);
    const int d = p->columns;
    double *host = ar_zeroed(device, AR_HOST, 2L * d, sizeof *host);
    for (int c = 0; host && c < d; c++) {
        host[c] = mean ? mean[c] : 0;
        host[d + c] = ldexp(1, -ilogb(fmax(ar_column_size(&p->ranges[c]), DBL_MIN)));
    }
    const double *shift = ar_upload(device, host, 2L * d, sizeof *host);
    ar_sum *sums = ar_zeroed(device, AR_BACKEND, d, sizeof *sums);
    ar_sum *totals = ar_allocate(device, AR_HOST, d, sizeof *totals);
    if (!ar_agree(&p->ctx->comm) || !host) return false;

    for (ar_chunk chunk = ar_chunks(p, AR_PLAIN); ar_next_chunk(&chunk);)
        p->kernels->add_moments(device, &chunk.points, shift, shift + d, mean != NULL, sums);
    ar_fetch(device, totals, sums, d * (int64_t)sizeof *sums);
    for (int c = 0; c < d; c++)
        ar_carry(&totals[c]);
    ar_add_words(&p->ctx->comm, (int64_t *)totals, (int64_t)d * AR_SUM_WORDS);
    for (int c = 0; c < d; c++) {
        const ar_wide sum = ar_limbs_value(totals[c].limbs, AR_SUM_LIMBS, AR_LOWEST_BIT);
        const double average = ar_wide_quotient(sum, (ar_wide){{(double)p->rows, 0}, 0});
        out[c] = (mean ? sqrt(average) : average) / host[d + c];
    }
    ar_scope_end(device, scope);
    return true;
}
