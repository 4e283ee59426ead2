/* The results that every rank gets whole, in the input's units. */
#include "kmeans/problem.h"

#include <math.h>
#include <string.h>

/* Brings a centroid to the input's units, and keeps it in the model's. The fused operation is a
 * call on some machines, and is needed only where there is a scale. */
static void unscale(const ar_kmeans *p, void *centroid, double *restrict in_model) {
    const double *restrict scale = p->scale, *restrict mean = p->mean, unit = p->unit;
    const bool single = p->type == ANYRANK_F32;
    for (int c = 0, columns = p->columns; c < columns; c++) {
        in_model[c] = (single ? ((float *)centroid)[c] : ((double *)centroid)[c]) * unit;
        const double value =
            scale[c] == 1 ? in_model[c] + mean[c] : fma(in_model[c], scale[c], mean[c]);
        if (single)
            ((float *)centroid)[c] = (float)value;
        else
            ((double *)centroid)[c] = value;
    }
}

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

/* Fresh pages are slow to get, so all threads touch them. */
static anyrank_array new_table(const ar_kmeans *p, anyrank_type type, int64_t rows) {
    anyrank_array table = {type, .axes = 2, true, {rows, p->columns}, .rows = rows};
    const int64_t bytes = ar_row_bytes(&table);
    table.data = ar_allocate(&p->ctx->device, AR_HOST, rows, bytes);
#pragma omp parallel for num_threads(p->ctx->device.threads) if (rows * bytes > 1 << 20)
    for (int64_t row = 0; row < (table.data ? rows : 0); row++)
        memset(ar_offset(table.data, row * bytes), 0, bytes);
    return table;
}

void ar_kmeans_report(const ar_kmeans *p, const ar_kmeans_run *run, anyrank_kmeans_result *result) {
    ar_device *device = &p->ctx->device;
    const int64_t d = p->columns;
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
    result->centroids = new_table(p, p->type, p->clusters);
    result->model = new_table(p, ANYRANK_F64, p->clusters + 2);
    if (ar_failed(device)) return;

    double *model = result->model.data;
    memcpy(model, p->mean, d * sizeof *model);
    memcpy(model + d, p->scale, d * sizeof *model);
    ar_fetch(device, result->centroids.data, run->centroids, ar_centroid_bytes(p, p->clusters));
#pragma omp parallel for num_threads(device->threads) if (p->clusters * d > 1 << 17)
    for (int64_t cluster = 0; cluster < p->clusters; cluster++)
        unscale(p, ar_offset(result->centroids.data, ar_centroid_bytes(p, cluster)),
                model + (2 + cluster) * d);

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
