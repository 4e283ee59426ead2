/* The farthest points of all join the empty clusters, in order. The lowest row wins a tie. */
#include "kmeans/problem.h"

#include "base/portable.h"
#include "mpi/collective.h"

typedef struct {
    int64_t key, index;
} far_point;

static int farther_first(const void *first, const void *second) {
    const far_point *a = first, *b = second;
    return a->key != b->key ? ar_compare_integers(&b->key, &a->key)
                            : ar_compare_integers(&a->index, &b->index);
}

/* Lists the rank's points that are farthest from their centroids. A key of 0 stands for none. */
static void list_farthest(const ar_kmeans *p, void *squares, far_point *list, int count) {
    const int64_t size = ar_type_bytes(p->type);
    for (int i = 0; i < count; i++) {
        const ar_farthest found = p->kernels->farthest(&p->ctx->device, &p->points, squares);
        if (found.row < 0 || ar_failed(&p->ctx->device)) return;
        list[i] = (far_point){ar_magnitude_key(found.distance), p->points.first_row + found.row};
        ar_fill(&p->ctx->device, ar_offset(squares, found.row * size), 0, size);
    }
}

static void move_if_own(const ar_kmeans *p, const ar_kmeans_run *run, const ar_cluster_sums *sums,
                        far_point point, int cluster) {
    const int64_t row = point.index - p->points.first_row;
    if (!point.key || row < 0 || row >= p->points.rows) return;
    ar_chunk chunk = ar_chunks_from(p, AR_AS_STORED, row);
    if (ar_next_chunk(&chunk))
        p->kernels->reassign(&p->ctx->device, &chunk.search, row - chunk.offset, cluster,
                             ar_part_for(&chunk, run->labels, sizeof(int32_t)), sums);
}

bool ar_refill_empty_clusters(const ar_kmeans *p, const ar_kmeans_run *run,
                              const ar_cluster_sums *sums) {
    ar_device *device = &p->ctx->device;
    int empty = 0;
    for (int cluster = 0; cluster < p->clusters; cluster++)
        empty += run->counts[cluster].empty;
    void *squares = ar_allocate(device, AR_BACKEND, p->points.rows, ar_type_bytes(p->type));
    far_point *list = ar_zeroed(device, AR_HOST, 3L * empty, sizeof *list);
    if (!ar_measure_points(p, run->centroids, run->labels, squares, &(double){0}) || !list)
        return false;
    list_farthest(p, squares, list, empty);
    ar_merge_lists(&p->ctx->comm, list, empty, sizeof *list, farther_first);
    for (int cluster = 0, next = 0; cluster < p->clusters; cluster++)
        if (run->counts[cluster].empty) move_if_own(p, run, sums, list[next++], cluster);
    ar_free(device, squares), ar_free(device, list);
    return true;
}
