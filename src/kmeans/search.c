/* The nearest centroids of all of a rank's points. Every function is local. */
#include "kmeans/problem.h"

void ar_relabel(const ar_kmeans *p, const int32_t *fresh, int32_t *labels,
                const ar_cluster_sums *sums) {
    for (ar_chunk chunk = ar_chunks(p, AR_AS_STORED); ar_next_chunk(&chunk);)
        p->kernels->relabel(&p->ctx->device, &chunk.points,
                            ar_part_for(&chunk, fresh, sizeof *fresh),
                            ar_part_for(&chunk, labels, sizeof *labels), sums);
}

void ar_label_points(const ar_kmeans *p, const void *centroids, int count, int32_t *labels,
                     const ar_cluster_sums *sums) {
    ar_device *device = &p->ctx->device;
    if (p->by_tree) {
        int32_t *fresh =
            sums ? ar_allocate(device, AR_BACKEND, p->points.rows, sizeof *fresh) : NULL;
        ar_label_by_tree(p, centroids, count, sums ? fresh : labels);
        if (sums) ar_relabel(p, fresh, labels, sums);
        ar_free(device, fresh);
        return;
    }
    for (ar_chunk chunk = ar_chunks(p, AR_TO_SEARCH); ar_next_chunk(&chunk);)
        p->kernels->assign(device, &chunk.search, centroids, count,
                           ar_part_for(&chunk, labels, sizeof *labels), sums);
}

int64_t ar_rows_at_once(const ar_kmeans *p) {
    enum { MOST_PAIRS = 1 << 24 };
    const int64_t limit = p->options->memory_limit / 8 / ar_type_bytes(p->type);
    const int64_t items = p->points.starts ? p->clusters : ar_max(p->clusters, p->columns);
    return ar_max(ar_min((limit ? ar_min(limit, MOST_PAIRS) : MOST_PAIRS) / items, p->points.rows),
                  1);
}

ar_points ar_some_points(const ar_kmeans *p, ar_points plain, int64_t first, int64_t most) {
    plain.rows = ar_min(most, plain.rows - first), plain.weights = NULL;
    if (plain.starts)
        plain.starts += first;
    else
        plain.data = ar_offset(plain.data, ar_centroid_bytes(p, first));
    return plain;
}

static ar_neighbours from_row(const ar_kmeans *p, ar_neighbours n, int64_t row) {
    n.labels += row * n.width;
    if (n.squares) n.squares = ar_offset(n.squares, row * n.width * ar_type_bytes(p->type));
    return n;
}

/* `squares` has room for all pairs. */
static void search_directly(const ar_kmeans *p, ar_points plain, const void *centroids,
                            const double *prices, void *squares, ar_neighbours out) {
    ar_device *device = &p->ctx->device;
    if (ar_failed(device)) return;
    p->kernels->measure_all(device, &plain, centroids, p->clusters, squares);
    if (prices) p->kernels->add_prices(device, squares, plain.rows, p->clusters, prices);
    p->kernels->pick_nearest(device, squares, plain.rows, p->clusters, out.width, out.labels,
                             out.squares);
}

static void complete_chunk(const ar_chunk *chunk, const void *centroids, const double *prices,
                           ar_neighbours out) {
    const ar_kmeans *p = chunk->p;
    ar_device *device = &p->ctx->device;
    const ar_scope scope = ar_scope_begin(device);
    const int64_t size = ar_type_bytes(p->type), most = ar_rows_at_once(p);
    int64_t *rows = ar_allocate(device, AR_BACKEND, chunk->points.rows, sizeof *rows);
    const int64_t count = p->kernels->list_unlabelled(device, &out, chunk->points.rows, rows);
    const int64_t room = count ? most : 0;
    void *decoded = ar_allocate(device, AR_BACKEND, ar_centroid_bytes(p, room), 1),
         *squares = ar_allocate(device, AR_BACKEND, room * p->clusters, size);
    const ar_neighbours found = ar_new_neighbours(p, room, out.width);
    for (int64_t done = 0; done < count && !ar_failed(device); done += most) {
        const int64_t now = ar_min(most, count - done);
        p->kernels->decode(device, &chunk->points, rows + done, NULL, now, decoded);
        search_directly(p, (ar_points){decoded, .rows = now, .columns = p->columns}, centroids,
                        prices, squares, found);
        p->kernels->spread(device, found.labels, rows + done, now, out.width, out.labels);
        if (out.squares)
            p->kernels->spread(device, found.squares, rows + done, now, out.width * size / 4,
                               out.squares);
    }
    ar_scope_end(device, scope);
}

ar_neighbours ar_new_neighbours(const ar_kmeans *p, int64_t rows, int width) {
    ar_device *device = &p->ctx->device;
    return (ar_neighbours){ar_allocate(device, AR_BACKEND, rows * width, sizeof(int32_t)),
                           ar_allocate(device, AR_BACKEND, rows * width, ar_type_bytes(p->type)),
                           width};
}

void ar_complete_labels(const ar_kmeans *p, const void *centroids, const double *prices,
                        int32_t *labels) {
    for (ar_chunk chunk = ar_chunks(p, AR_AS_STORED); ar_next_chunk(&chunk);)
        complete_chunk(&chunk, centroids, prices, (ar_neighbours){labels + chunk.offset, NULL, 1});
}

void ar_find_neighbours(const ar_kmeans *p, const void *centroids, ar_neighbours out) {
    ar_device *device = &p->ctx->device;
    if (p->search.filtered && out.width <= AR_MOST_FILTERED && p->clusters >= 8 * out.width) {
        for (ar_chunk chunk = ar_chunks(p, AR_TO_SEARCH); ar_next_chunk(&chunk);) {
            const ar_neighbours part = from_row(p, out, chunk.offset);
            p->kernels->filter_neighbours(device, &chunk.search, centroids, p->clusters, &part);
            complete_chunk(&chunk, centroids, NULL, part);
        }
        return;
    }
    const int64_t most = ar_rows_at_once(p);
    void *squares = ar_allocate(device, AR_BACKEND, most * p->clusters, ar_type_bytes(p->type));
    for (ar_chunk chunk = ar_chunks(p, AR_PLAIN); ar_next_chunk(&chunk);)
        for (int64_t done = 0; done < chunk.points.rows; done += most)
            search_directly(p, ar_some_points(p, chunk.points, done, most), centroids, NULL,
                            squares, from_row(p, out, chunk.offset + done));
    ar_free(device, squares);
}
