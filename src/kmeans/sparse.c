/* Sparse points stay so, unless they are too full for that to pay or an option needs them dense. */
#include "kmeans/problem.h"

#include "base/portable.h"
#include "kmeans/sparse_kernels.h"
#include "mpi/collective.h"
#include "runtime/arrays.h"

#include <inttypes.h>

enum { DENSE_SHARE = 8, FEWEST_COLUMNS = 64 };

static const ar_backend *holder_of(const ar_kmeans *p) {
    return p->store->stored.memory == ANYRANK_HOST ? ar_cpu_backend() : p->ctx->device.backend;
}

static ar_points as_stored(const ar_kmeans *p) {
    const anyrank_array *stored = &p->store->stored;
    ar_points points = p->points;
    points.data = stored->data, points.starts = stored->row_starts,
    points.indices = stored->columns;
    return points;
}

static bool needs_dense(const ar_kmeans *p) {
    const anyrank_kmeans_options *o = p->options;
    bool scaled = o->standardize;
    for (int c = 0; c < p->columns; c++)
        scaled |= p->mean[c] != 0 || p->scale[c] != 1;
    return scaled || o->missing || o->max_size || p->columns < FEWEST_COLUMNS;
}

/* In the memory that they lie in, from which they may then be streamed. */
static bool make_dense(ar_kmeans *p, const ar_kmeans_kernels *kernels) {
    anyrank_array *stored = &p->store->stored;
    const ar_points points = as_stored(p);
    const ar_space space = stored->memory == ANYRANK_HOST ? AR_HOST : AR_BACKEND;
    const int64_t row_bytes = ar_centroid_bytes(p, 1);
    if (!ar_reserve(p->ctx, space, (double)stored->rows * (double)row_bytes,
                    "a dense copy of the points"))
        return false;
    stored->data = ar_allocate(&p->ctx->device, space, stored->rows, row_bytes);
    stored->row_starts = stored->columns = NULL;
    p->store->may_overwrite = true;
    kernels->decode(&p->ctx->device, &points, NULL, NULL, points.rows, stored->data);
    return ar_agree(&p->ctx->comm);
}

static ar_kmeans_kernels kernels_on(const ar_kmeans *p, const ar_backend *backend) {
    ar_kmeans_kernels kernels = *AR_KERNELS_ON(kmeans, backend, p->type);
    AR_KERNELS_ON(sparse_points, backend, p->type)->adapt(&kernels);
    return kernels;
}

static bool keep_sparse(ar_kmeans *p) {
    ar_device *device = &p->ctx->device;
    const anyrank_array given = p->store->stored;
    if (!ar_redistribute(p->ctx, &given, "points", ANYRANK_NO_TYPE, NULL, &p->store->stored))
        return false;
    p->points = as_stored(p);
    const int64_t row =
        AR_KERNELS(sparse_points, device, p->type)->find_infinite(device, &p->points);
    if (row >= 0)
        ar_refuse(device, "points must be finite, but row %" PRId64 " (counting from 0) is not",
                  p->points.first_row + row);
    ar_kmeans_kernels *kernels = ar_allocate(device, AR_HOST, 1, sizeof *kernels);
    if (kernels) *kernels = kernels_on(p, device->backend), p->kernels = kernels;
    return ar_agree(&p->ctx->comm);
}

bool ar_take_sparse_points(ar_kmeans *p) {
    ar_device *device = &p->ctx->device;
    const ar_points points = as_stored(p);
    const int64_t entries = ar_local_items(device, &p->store->stored);
    const int64_t row = AR_KERNELS_ON(sparse_points, holder_of(p), p->type)
                            ->find_malformed(device, &points, entries);
    if (row >= 0)
        ar_refuse(device,
                  "the columns of row %" PRId64
                  " (counting from 0) must rise, and lie within the table",
                  points.first_row + row);
    const double share = (double)ar_count(&p->ctx->comm, entries) / (double)p->rows / p->columns;
    if (!ar_agree(&p->ctx->comm)) return false;
    const ar_kmeans_kernels kernels = kernels_on(p, holder_of(p));
    return needs_dense(p) || DENSE_SHARE * share > 1 ? make_dense(p, &kernels) : keep_sparse(p);
}

void ar_decode_sparse_points(ar_kmeans *p) {
    ar_device *device = &p->ctx->device;
    const ar_points points = as_stored(p);
    void *entries = p->store->may_overwrite
                        ? p->store->stored.data
                        : ar_allocate(device, AR_BACKEND, ar_local_items(device, &p->store->stored),
                                      ar_type_bytes(p->type));
    AR_KERNELS(sparse_points, device, p->type)->map_entries(device, &points, entries);
    p->store->stored.data = entries, p->store->may_overwrite = true;
    p->points.encoding = (ar_encoding){0};
}

/* Only the stop tests use them, so one word for each column will do, where an exact sum has dozens.
 */
bool ar_sparse_moments(const ar_kmeans *p, const double *mean, double *out) {
    ar_device *device = &p->ctx->device;
    const ar_scope scope = ar_scope_begin(device);
    const int64_t d = p->columns;
    const double room = ldexp(1, (60 - ilogb((double)p->rows)) / (mean ? 2 : 1));
    double *factors = ar_allocate(device, AR_HOST, d, sizeof *factors);
    int64_t *sums = ar_zeroed(device, AR_BACKEND, d, sizeof *sums),
            *totals = ar_allocate(device, AR_HOST, d, sizeof *totals);
    if (!ar_agree(&p->ctx->comm) || !totals) return false;
    for (int c = 0; c < d; c++)
        factors[c] = room / fmax(ar_column_size(&p->ranges[c]), 0x1p-900);
    AR_KERNELS(sparse_points, device, p->type)
        ->add_powers(device, &p->points, ar_upload(device, factors, d, sizeof *factors), mean,
                     sums);
    ar_fetch(device, totals, sums, d * (int64_t)sizeof *totals);
    const bool added = ar_add_words(&p->ctx->comm, totals, d);
    for (int c = 0; c < d; c++) {
        const double average = (double)totals[c] / (double)p->rows / factors[c];
        out[c] = mean ? sqrt(fmax(average / factors[c] - mean[c] * mean[c], 0)) : average;
    }
    ar_scope_end(device, scope);
    return added;
}
