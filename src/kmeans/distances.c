/* The results that have a row for each point, and the exemplars. */
#include "kmeans/problem.h"

#include "mpi/collective.h"
#include "runtime/arrays.h"

/* `width` values for each point in use; with 0, one and no axis for it. */
static anyrank_array new_output(const ar_kmeans *p, anyrank_type type, int64_t width) {
    anyrank_array array = p->like;
    array.type = type;
    if (width) array.shape[array.axes++] = width;
    const int64_t count = ar_times(p->points.rows, ar_max(width, 1));
    array.data = ar_allocate_for_caller(&p->ctx->device, type, count);
    if (!array.data)
        array.data = ar_allocate(&p->ctx->device, AR_BACKEND, count, ar_type_bytes(type));
    return array;
}

/* A dropped row gets all ones, which is -1 or a NaN. */
static void restore_dropped_rows(const ar_kmeans *p, anyrank_array *array) {
    ar_device *device = &p->ctx->device;
    if (!p->places || !ar_present(array)) return;
    const int64_t bytes = array->rows * ar_row_bytes(array),
                  each = ar_row_bytes(array) / ar_row_items(&p->like);
    void *all = ar_allocate(device, AR_BACKEND, bytes, 1);
    if (!all) return;
    ar_fill(device, all, 0xff, bytes);
    p->kernels->spread(device, array->data, p->places, p->points.rows,
                       each / (int64_t)sizeof(int32_t), all);
    ar_free(device, array->data);
    array->data = all;
}

typedef struct {
    const ar_kmeans *p;
    anyrank_kmeans_result *result;
    void *squares;
    ar_closest *found, *fetched, *closest; /* the last two are on the host */
} pairing;

static void update_exemplars(const pairing *w, const void *squares, int64_t first, int64_t rows) {
    const ar_kmeans *p = w->p;
    if (!w->fetched || !w->closest) return;
    p->kernels->pick_rows(&p->ctx->device, squares, rows, p->clusters, w->found);
    ar_fetch(&p->ctx->device, w->fetched, w->found, p->clusters * (int64_t)sizeof *w->found);
    for (int j = 0; j < p->clusters && !ar_failed(&p->ctx->device); j++)
        if (w->fetched[j].key < w->closest[j].key)
            w->closest[j] = (ar_closest){w->fetched[j].key, first + w->fetched[j].row};
}

/* Of equally near rows the lowest wins, on any rank. */
static void agree_on_exemplars(const pairing *w) {
    const ar_kmeans *p = w->p;
    int64_t *words = w->result->exemplars.data;
    for (int j = 0; j < p->clusters; j++)
        words[j] = -w->closest[j].key;
    ar_max_words(&p->ctx->comm, words, p->clusters);
    for (int j = 0; j < p->clusters; j++) {
        const ar_closest own = w->closest[j];
        words[j] = words[j] != -own.key || own.key == INT64_MAX
                       ? -INT64_MAX
                       : -(p->like.first_row * ar_row_items(&p->like) +
                           (p->host_places ? p->host_places[own.row] : own.row));
    }
    ar_max_words(&p->ctx->comm, words, p->clusters);
    for (int j = 0; j < p->clusters; j++)
        words[j] = -words[j];
}

static void measure_pairs(const pairing *w, const void *centroids, ar_points points,
                          int64_t first) {
    const ar_kmeans *p = w->p;
    const anyrank_kmeans_result *r = w->result;
    const int64_t size = ar_type_bytes(p->type);
    void *squares =
        w->squares ? w->squares : ar_offset(r->all_distances.data, first * p->clusters * size);
    p->kernels->measure_all(&p->ctx->device, &points, centroids, p->clusters, squares);
    if (w->found) update_exemplars(w, squares, first, points.rows);
}

static bool measure_all_pairs(const ar_kmeans *p, const void *centroids,
                              anyrank_kmeans_result *result) {
    const anyrank_kmeans_options *o = p->options;
    ar_device *device = &p->ctx->device;
    const int64_t size = ar_type_bytes(p->type), k = p->clusters;
    const int64_t most = o->all_distances ? ar_max(p->points.rows, 1) : ar_rows_at_once(p);
    pairing w = {p, result,
                 .squares =
                     o->all_distances ? NULL : ar_allocate(device, AR_BACKEND, most * k, size)};
    if (o->all_distances) result->all_distances = new_output(p, p->type, k);
    if (o->exemplars) {
        result->exemplars = ar_host_array(device, ANYRANK_I64, k, 0);
        w.found = ar_allocate(device, AR_BACKEND, k, sizeof *w.found);
        w.fetched = ar_allocate(device, AR_HOST, k, sizeof *w.found);
        w.closest = ar_allocate(device, AR_HOST, k, sizeof *w.found);
    }
    if (!ar_agree(&p->ctx->comm)) return false;
    for (int64_t j = 0; w.closest && j < k; j++)
        w.closest[j] = (ar_closest){INT64_MAX, 0};
    for (ar_chunk chunk = ar_chunks(p, AR_PLAIN); ar_next_chunk(&chunk);)
        for (int64_t done = 0; done < chunk.points.rows && !ar_failed(device); done += most)
            measure_pairs(&w, centroids, ar_some_points(p, chunk.points, done, most),
                          chunk.offset + done);
    if (w.closest) agree_on_exemplars(&w);
    return true;
}

/* Points that were scaled down may lie further apart than the precision can say. */
static bool finish_distances(const ar_kmeans *p, anyrank_array *squares) {
    if (!ar_present(squares)) return true;
    if (!ar_agree(&p->ctx->comm)) return false;
    p->kernels->take_roots(&p->ctx->device, squares->data,
                           p->points.rows * (ar_row_items(squares) / ar_row_items(&p->like)),
                           p->unit);
    restore_dropped_rows(p, squares);
    return p->unit <= 1 || (ar_agree(&p->ctx->comm) &&
                            ar_require_values(p->ctx, squares, "the distances",
                                              (ar_interval){0, ar_most_finite(p->type), true},
                                              "within the precision's range", NULL));
}

ar_neighbours ar_measure_nearest(const ar_kmeans *p, ar_kmeans_run *run) {
    const int64_t width = p->options->nearest;
    run->nearest_labels = new_output(p, ANYRANK_I32, width);
    run->nearest_squares = new_output(p, p->type, width);
    const ar_neighbours found = {run->nearest_labels.data, run->nearest_squares.data, (int)width};
    ar_find_neighbours(p, run->centroids, found);
    return found;
}

bool ar_measure_outputs(const ar_kmeans *p, ar_kmeans_run *run, anyrank_kmeans_result *result) {
    const anyrank_kmeans_options *o = p->options;
    if (o->distances) {
        result->distances = new_output(p, p->type, 0);
        if (!ar_measure_points(p, run->centroids, run->labels, result->distances.data,
                               &(double){0}))
            return false;
    }
    if (o->nearest && !ar_present(&run->nearest_labels)) ar_measure_nearest(p, run);
    result->nearest_labels = run->nearest_labels, result->nearest_distances = run->nearest_squares;
    if ((o->all_distances || o->exemplars) && !measure_all_pairs(p, run->centroids, result))
        return false;
    result->labels = p->like;
    result->labels.data = run->labels;
    restore_dropped_rows(p, &result->labels);
    restore_dropped_rows(p, &result->nearest_labels);
    return finish_distances(p, &result->distances) && finish_distances(p, &result->all_distances) &&
           finish_distances(p, &result->nearest_distances);
}
