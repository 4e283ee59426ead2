/* A sample of the points to fit on, drawn by global index. */
#include "kmeans/problem.h"

#include "base/random.h"
#include "mpi/collective.h"

#include <stdlib.h>

const void *ar_weights_of(const ar_kmeans *p, const int64_t *rows, int64_t count) {
    ar_device *device = &p->ctx->device;
    if (!p->points.weights) return NULL;
    const int64_t *listed = ar_upload(device, rows, count, sizeof *rows);
    void *weights = ar_allocate(device, AR_BACKEND, count, ar_type_bytes(p->type));
    const ar_points all = {.data = p->points.weights, .rows = p->points.rows, .columns = 1};
    if (weights) p->kernels->decode(device, &all, listed, NULL, count, weights);
    ar_free(device, listed);
    return weights;
}

/* This rank's rows among those drawn, in order and counted from its first. */
static int64_t *draw_rows(const ar_kmeans *p, int64_t *count) {
    const int64_t wanted = p->options->sample;
    int64_t *rows = ar_allocate(&p->ctx->device, AR_HOST, 3 * wanted + 1, sizeof *rows);
    *count = 0;
    if (!rows) return NULL;
    ar_draw_distinct(p->options->seed, AR_DRAW_SAMPLE, wanted, p->rows, rows);
    for (int64_t i = 0; i < wanted; i++)
        if (rows[i] >= p->points.first_row && rows[i] < p->points.first_row + p->points.rows)
            rows[(*count)++] = rows[i] - p->points.first_row;
    qsort(rows, *count, sizeof *rows, ar_compare_integers);
    return rows;
}

/* A sample that a GPU cannot hold goes to the host, a chunk's worth at a time. */
static void copy_to_host(const ar_kmeans *p, const int64_t *rows, int64_t count, char *out) {
    ar_device *device = &p->ctx->device;
    const int64_t most = p->points.starts ? ar_dense_rows_at_once(p) : p->store->chunk_rows;
    void *decoded = ar_allocate(device, AR_BACKEND, most, ar_centroid_bytes(p, 1));
    for (int64_t done = 0; done < count && !ar_failed(device); done += most) {
        const int64_t now = ar_min(most, count - done);
        ar_decode_rows(p, rows + done, NULL, now, decoded);
        ar_fetch(device, out + ar_centroid_bytes(p, done), decoded, ar_centroid_bytes(p, now));
    }
    ar_free(device, decoded);
}

bool ar_draw_sample(const ar_kmeans *p, ar_store *store, ar_kmeans *sample) {
    anyrank_context *ctx = p->ctx;
    int64_t count;
    const int64_t *rows = draw_rows(p, &count), limit = p->options->memory_limit;
    const double bytes = (double)ar_centroid_bytes(p, count);
    const bool fits =
        ar_fits(ctx, AR_BACKEND, limit && bytes > (double)limit / 2 ? INFINITY : bytes);
    if (!fits && !ar_reserve(ctx, AR_HOST, bytes, "the sample")) return false;
    if (!fits && ctx->device.backend->memory == ANYRANK_HOST)
        ar_notify(
            ctx, ANYRANK_WARNING,
            "the sample stays in memory, though it takes more than its half of `memory_limit`");
    *sample = *p;
    sample->kernels = AR_KERNELS(kmeans, &ctx->device, p->type);
    sample->store = store, sample->rows = p->options->sample;
    sample->points = (ar_points){.weights = ar_weights_of(p, rows, count),
                                 .rows = count,
                                 .first_row = ar_count_before(&ctx->comm, count),
                                 .columns = p->columns};
    *store = (ar_store){.stored = {.type = p->type,
                                   .memory = fits ? ctx->device.backend->memory : ANYRANK_HOST,
                                   .axes = 2,
                                   .shape = {sample->rows, p->columns},
                                   .first_row = sample->points.first_row,
                                   .rows = count,
                                   .data = ar_allocate(&ctx->device, fits ? AR_BACKEND : AR_HOST,
                                                       count, ar_centroid_bytes(p, 1))},
                        .granule = 1,
                        .may_overwrite = true};
    if (fits)
        ar_decode_rows(p, rows, NULL, count, store->stored.data);
    else
        copy_to_host(p, rows, count, store->stored.data);
    ar_free(&ctx->device, rows);
    return ar_agree(&ctx->comm) && ar_open_store(sample, true) && ar_open_search(sample);
}
