/* The results that every rank gets whole, in the input's units. */
#include "kmeans/problem.h"

#include <math.h>
#include <string.h>

/* Such a run has often been gaining next to nothing for a long time. */
static void tell_of_last_gain(const ar_kmeans *p, const ar_kmeans_run *run) {
    const double share = run->last_gain / (run->inertia + run->last_gain);
    if (run->monitor.outcome.stop == ANYRANK_STOP_MAX_ITERATIONS && isfinite(share))
        ar_notify(p->ctx, ANYRANK_WARNING,
                  "the last iteration lowered the inertia by %.2g of its value; "
                  "`inertia_tolerance` stops at a share that you choose",
                  share);
}

static void report_column_means(const ar_kmeans *p, const ar_kmeans_run *run, anyrank_array *out) {
    ar_device *device = &p->ctx->device;
    if (!p->column_means && !p->fitting) return;
    double *means = (*out = ar_host_array(device, ANYRANK_F64, p->columns, 0)).data;
    if (means && p->column_means) memcpy(means, p->column_means, p->columns * sizeof *means);
    void *of_clusters =
        p->column_means ? NULL : ar_allocate(device, AR_HOST, ar_centroid_bytes(p, p->clusters), 1);
    if (!means || !of_clusters) return;
    ar_fetch(device, of_clusters, run->means, ar_centroid_bytes(p, p->clusters));
    for (int64_t cluster = 0, d = p->columns; cluster < p->clusters; cluster++) {
        const double share = (double)run->counts[cluster].count / (double)p->rows * p->unit;
        if (p->type == ANYRANK_F32)
            for (int c = 0; c < d; c++)
                means[c] += share * ((const float *)of_clusters)[cluster * d + c];
        else
            for (int c = 0; c < d; c++)
                means[c] += share * ((const double *)of_clusters)[cluster * d + c];
    }
}

/* It stays on a GPU if the caller lends memory there. Fresh pages of the host are slow to get, so
 * all threads touch them. */
static anyrank_array new_table(const ar_kmeans *p, anyrank_type type, int64_t rows, bool may_stay) {
    ar_device *device = &p->ctx->device;
    anyrank_array table = {type, ANYRANK_DEVICE, 2, true, {rows, p->columns}, .rows = rows};
    if (may_stay && (table.data = ar_allocate_for_caller(device, type, rows * p->columns)))
        return table;
    const int64_t bytes = ar_row_bytes(&table);
    table.memory = ANYRANK_HOST, table.data = ar_allocate(device, AR_HOST, rows, bytes);
#pragma omp parallel for num_threads(device->threads) if (rows * bytes > 1 << 20)
    for (int64_t row = 0; row < (table.data ? rows : 0); row++)
        memset(ar_offset(table.data, row * bytes), 0, bytes);
    return table;
}

/* Several ranks might differ on where the tables can lie, and so on how to digest them. */
static void report_centroids(const ar_kmeans *p, const void *centroids, anyrank_kmeans_result *r) {
    ar_device *device = &p->ctx->device;
    r->model = new_table(p, ANYRANK_F64, p->clusters + 2, p->ctx->comm.ranks == 1);
    r->centroids = new_table(p, p->type, p->clusters, r->model.memory == ANYRANK_DEVICE);
    if (r->centroids.memory != r->model.memory)
        r->model = new_table(p, ANYRANK_F64, p->clusters + 2, false);
    if (ar_failed(device)) return;
    const int64_t row_bytes = ar_row_bytes(&r->model);
    ar_copy(device, r->model.data, p->mean, row_bytes);
    ar_copy(device, ar_offset(r->model.data, row_bytes), p->scale, row_bytes);
    ar_fetch(device, r->centroids.data, centroids, ar_centroid_bytes(p, p->clusters));
    AR_KERNELS_ON(kmeans, r->model.memory == ANYRANK_HOST ? ar_cpu_backend() : device->backend,
                  p->type)
        ->unscale(device, r->centroids.data, p->clusters, p->columns, p->unit, r->model.data);
}

void ar_kmeans_report(const ar_kmeans *p, const ar_kmeans_run *run, anyrank_kmeans_result *result) {
    ar_device *device = &p->ctx->device;
    const long double unit = (long double)p->weight_unit * p->unit * p->unit;
    result->outcome = run->monitor.outcome;
    if (ar_present(p->options->model)) result->outcome.stop = ANYRANK_STOP_DONE;
    result->inertia = ar_in_units(p->ctx, "the inertia", run->inertia, unit, ANYRANK_F64);
    result->history = run->monitor.history;
    result->sweep = p->sweep;
    result->streamed = p->store->streamed;
    result->dropped = p->store->stored.shape[0] - p->rows;
    tell_of_last_gain(p, run);
    if (run->monitor.outcome.stop != ANYRANK_STOP_INTERRUPTED)
        report_column_means(p, run, &result->column_means);
    result->counts = ar_host_array(device, ANYRANK_I64, p->clusters, 0);
    report_centroids(p, run->centroids, result);
    if (ar_failed(device)) return;

    int empty = 0;
    for (int cluster = 0; cluster < p->clusters; cluster++) {
        ((int64_t *)result->counts.data)[cluster] = run->counts[cluster].count;
        empty += run->counts[cluster].empty;
    }
    if (empty && p->fitting)
        ar_warn_of_input(
            p->ctx,
            "%d of the %d clusters %s empty; there may be fewer distinct points than clusters",
            empty, p->clusters, empty == 1 ? "is" : "are");
}
