/* What a rank keeps in its back end's memory: the points, whole or in chunks, and their search. */
#include "kmeans/problem.h"

#include "base/portable.h"
#include "kmeans/size_limit.h"
#include "mpi/collective.h"
#include "runtime/arrays.h"

#include <stdlib.h>

enum { CENTRE_SAMPLE = 32, LEAST_PIECE = 16 };
/* Larger chunks gain nothing, and the first one's transfer is not hidden. */
static const double PIECE_BYTES[] = {[ANYRANK_HOST] = 0x1p26, [ANYRANK_DEVICE] = 0x1p28};

static void choose_search(ar_kmeans *p) {
    const anyrank_kmeans_options *o = p->options;
    ar_kmeans first = *p;
    if (o->last_clusters) first.clusters = (int)o->clusters;
    p->by_tree =
        !o->filter && !o->bounds && !p->points.starts && ar_tree_pays(p->columns, p->clusters);
    /* Beyond this many columns the filter's error bound excludes nothing. */
    const bool filtered = p->columns <= 1 << 17 && o->filter != ANYRANK_OFF && !p->by_tree &&
                          !p->points.starts &&
                          (o->filter == ANYRANK_ON || o->bounds == ANYRANK_ON ||
                           p->kernels->filter_pays(p->columns, p->clusters));
    const bool bounds_pay =
        (o->iterations < 0 || o->iterations > 4) &&
        p->kernels->bounds_pay(p->rows / p->ctx->comm.ranks, p->columns, p->clusters);
    const int64_t width = ar_seeding_width(&first);
    p->search = (ar_search){.points = p->points,
                            .most_rows = p->store->stored.rows,
                            .most_centroids = (int)ar_max(
                                width && o->last_clusters ? 2L * p->clusters : p->clusters, width),
                            .filtered = filtered,
                            .bounded = filtered && p->fitting && !o->max_size &&
                                       (o->bounds ? o->bounds == ANYRANK_ON : bounds_pay)};
}

/* What is kept for each point however they are stored, and the tables of centroids. */
static double other_bytes(const ar_kmeans *p) {
    const anyrank_kmeans_options *o = p->options;
    const double size = (double)ar_type_bytes(p->type), width = ar_seeding_width(p);
    const double each =
        (o->restarts > 1 ? 8 : 4) + (width > 0 ? 8 + 2 * size : size) +
        (o->metric == ANYRANK_COSINE ? 2 * size : 0) +
        (o->missing == ANYRANK_MISSING_DROP ? 12 : 0) +
        (o->all_distances ? size * p->clusters : 0) +
        (double)(o->nearest + (o->max_size ? ar_choices_of(p) + 3 : 0)) * (4 + size) +
        4 * p->by_tree;
    return each * (double)p->store->stored.rows +
           size * p->columns * (16.0 * p->clusters + 4 * width);
}

static bool is_resident(const ar_kmeans *p) {
    const anyrank_array *stored = &p->store->stored;
    return stored->data && stored->memory == p->ctx->device.backend->memory &&
           (uintptr_t)stored->data % 16 == 0;
}

static int64_t usual_chunk_rows(const ar_kmeans *p, int64_t row_bytes) {
    const double rows = PIECE_BYTES[p->ctx->device.backend->memory] / (double)row_bytes;
    return ar_max(ar_min((int64_t)rows, p->store->stored.rows), 1);
}

static bool fits_whole(const ar_kmeans *p, double limit) {
    const anyrank_kmeans_options *o = p->options;
    const ar_store *s = p->store;
    const double stored = (double)s->stored.rows * (double)ar_row_bytes(&s->stored);
    const bool changes = o->standardize || o->metric == ANYRANK_COSINE || o->missing;
    const bool copies =
        o->missing == ANYRANK_MISSING_DROP || (changes && is_resident(p) && !s->may_overwrite);
    const int64_t row_bytes = ar_centroid_bytes(p, 1);
    const double more =
        p->kernels->search_bytes(&p->search) +
        (ar_is_narrow(s->stored.type) ? (double)(usual_chunk_rows(p, row_bytes) * row_bytes)
                                      : copies * stored);
    return ar_fits(p->ctx, AR_BACKEND,
                   stored + more > limit ? INFINITY
                                         : !is_resident(p) * stored + more + other_bytes(p));
}

static void fetch_all(const ar_kmeans *p, ar_space space) {
    ar_store *s = p->store;
    void *data = s->stored.data ? ar_resident_copy(&p->ctx->device, &s->stored)
                                : ar_allocate(&p->ctx->device, space, s->stored.rows,
                                              ar_row_bytes(&s->stored));
    if (data && !s->stored.data && s->stored.rows)
        s->source->fetch(s->source, (ar_range){0, s->stored.rows / s->granule}, data,
                         space == AR_BACKEND ? space : AR_HOST);
    s->stored.data = data;
    s->stored.memory = space == AR_BACKEND ? p->ctx->device.backend->memory : ANYRANK_HOST;
    s->may_overwrite = true;
}

static bool keep_whole(ar_kmeans *p) {
    ar_store *s = p->store;
    const bool narrow = ar_is_narrow(s->stored.type);
    const anyrank_array given = s->stored;
    if (!narrow && !s->source) {
        if (!ar_redistribute(p->ctx, &given, "points", ANYRANK_NO_TYPE, NULL, &s->stored))
            return false;
        s->may_overwrite |= s->stored.data != given.data;
    } else if (!is_resident(p)) {
        fetch_all(p, AR_BACKEND);
    }
    s->chunk_rows = usual_chunk_rows(p, ar_centroid_bytes(p, 1));
    if (narrow)
        s->scratch =
            ar_allocate(&p->ctx->device, AR_BACKEND, s->chunk_rows, ar_centroid_bytes(p, 1));
    return ar_agree(&p->ctx->comm);
}

/* A GPU is fed fastest from pinned memory, so files are read into that if the host has room. */
static void stage_on_host(const ar_kmeans *p) {
    ar_device *device = &p->ctx->device;
    ar_store *s = p->store;
    const int64_t bytes = s->stored.rows * ar_row_bytes(&s->stored);
    if (device->backend->memory == ANYRANK_HOST) return;
    if (s->source && ar_fits(p->ctx, AR_HOST, 2 * (double)bytes))
        fetch_all(p, AR_PINNED);
    else if (s->stored.data && s->stored.memory == ANYRANK_HOST && bytes)
        s->pinned = device->backend->pin(s->stored.data, bytes);
}

static bool stream(ar_kmeans *p, double limit, double share) {
    ar_device *device = &p->ctx->device;
    ar_store *s = p->store;
    s->streamed = true;
    p->search.bounded = false, p->search.most_rows = 1;
    const int64_t row_bytes = ar_row_bytes(&s->stored),
                  least = ar_ceil_div(LEAST_PIECE, s->granule) * s->granule;
    const double each = (double)((is_resident(p) ? 0 : 2 * row_bytes) + ar_centroid_bytes(p, 1)) +
                        p->kernels->search_bytes(&p->search);
    const double one_chunk = each * (double)ar_min(least, s->stored.rows);
    if (one_chunk > limit)
        ar_refuse(device,
                  "`memory_limit` is too small for one chunk of these points, which takes %s",
                  ar_bytes_text(one_chunk / share).text);
    if (!ar_reserve(p->ctx, AR_BACKEND, other_bytes(p) + one_chunk, "k-means")) return false;
    const double budget = fmin(limit, 0.8 * share * (ar_room(p->ctx, AR_BACKEND) - other_bytes(p)));
    s->chunk_rows =
        ar_max(ar_min((int64_t)(budget / each), usual_chunk_rows(p, row_bytes)), least) /
        s->granule * s->granule;
    p->search.most_rows = s->chunk_rows;
    s->scratch = ar_allocate(device, AR_BACKEND, s->chunk_rows, ar_centroid_bytes(p, 1));
    const bool resident = is_resident(p);
    stage_on_host(p);
    if (!resident) {
        const double spare = fmax(budget - each * (double)s->chunk_rows, 0);
        s->cache_rows = ar_min((int64_t)(spare / (double)row_bytes), s->stored.rows) /
                        s->chunk_rows * s->chunk_rows;
        s->cache = ar_allocate(device, AR_BACKEND, s->cache_rows, row_bytes);
        for (int i = 0; i < 2; i++)
            s->buffers[i] = ar_allocate(device, AR_BACKEND, s->chunk_rows, row_bytes);
    }
    return ar_agree(&p->ctx->comm);
}

bool ar_open_store(ar_kmeans *p, bool sharing) {
    const double share = sharing ? 0.5 : 1;
    const double limit =
        p->options->memory_limit ? share * (double)p->options->memory_limit : INFINITY;
    choose_search(p);
    if (p->points.starts) return ar_reserve(p->ctx, AR_BACKEND, other_bytes(p), "k-means");
    if (p->search.bounded && fits_whole(p, limit)) return keep_whole(p);
    p->search.bounded = false;
    return fits_whole(p, limit) ? keep_whole(p) : stream(p, limit, share);
}

void ar_close_store(const ar_kmeans *p) {
    ar_device *device = &p->ctx->device;
    if (!p->store->buffers[0] && !p->store->pinned) return;
    device->backend->follow(device);
    ar_wait(device);
    if (p->store->pinned) device->backend->pin(p->store->stored.data, 0);
}

bool ar_decode_for_good(ar_kmeans *p) {
    ar_store *s = p->store;
    if (s->streamed || ar_is_narrow(s->stored.type) || !AR_IS_ENCODED(p->points.encoding))
        return true;
    if (p->points.starts) return ar_decode_sparse_points(p), ar_agree(&p->ctx->comm);
    void *out =
        s->may_overwrite && !s->picks
            ? s->stored.data
            : ar_allocate(&p->ctx->device, AR_BACKEND, p->points.rows, ar_centroid_bytes(p, 1));
    for (ar_chunk chunk = ar_chunks(p, AR_AS_STORED); ar_next_chunk(&chunk);)
        p->kernels->decode(&p->ctx->device, &chunk.points, NULL, NULL, chunk.points.rows, out);
    s->stored.data = out, s->stored.rows = p->points.rows;
    s->may_overwrite = true, s->picks = NULL;
    p->points.encoding = (ar_encoding){0};
    return ar_agree(&p->ctx->comm);
}

static void order_rows(double *restrict low, double *restrict high, int columns) {
    for (int c = 0; c < columns; c++) {
        const double a = low[c], b = high[c];
        low[c] = a < b ? a : b, high[c] = a > b ? a : b;
    }
}

/* Each column's mean of the middle half, which outliers do not move. Each pass of a bubble sort
 * there and back sets two rows aside, for all columns at once. */
static void add_interquartile_means(double *table, int64_t rows, int columns, double *means) {
    int64_t first = 0, last = rows - 1;
    for (; first < rows / 4; first++, last--) {
        for (int64_t row = first; row < last; row++)
            order_rows(table + row * columns, table + (row + 1) * columns, columns);
        for (int64_t row = last - 1; row > first; row--)
            order_rows(table + (row - 1) * columns, table + row * columns, columns);
    }
    for (int64_t row = first; row <= last; row++)
        for (int c = 0; c < columns; c++)
            means[c] += table[row * columns + c] / (double)(last - first + 1);
}

/* The filter rounds points relative to a centre. No label depends on which, so each rank takes it
 * from its own first rows. */
static void centre_search(ar_kmeans *p) {
    ar_device *device = &p->ctx->device;
    int64_t firsts[CENTRE_SAMPLE];
    const int64_t rows = ar_min(p->points.rows, CENTRE_SAMPLE), bytes = ar_centroid_bytes(p, rows);
    void *decoded = ar_allocate(device, AR_BACKEND, bytes, 1),
         *sample = ar_zeroed(device, AR_HOST, bytes, 1);
    double *centre = ar_zeroed(device, AR_HOST, p->columns, sizeof *centre),
           *table = ar_allocate(device, AR_HOST, rows * p->columns, sizeof *table);
    for (int row = 0; row < CENTRE_SAMPLE; row++)
        firsts[row] = row;
    ar_decode_rows(p, firsts, NULL, rows, decoded);
    if (ar_failed(device)) return;
    ar_fetch(device, sample, decoded, bytes);
    for (int64_t i = 0; i < rows * p->columns; i++)
        table[i] = ar_get(sample, p->type, i);
    add_interquartile_means(table, rows, p->columns, centre);
    ar_free(device, decoded), ar_free(device, sample), ar_free(device, table);
    for (int c = 0; c < p->columns; c++) {
        if (p->type == ANYRANK_F32) centre[c] = (float)centre[c];
        const double above = ar_from_order_key(p->ranges[c].most) - centre[c];
        const double below = ar_from_order_key(p->ranges[c].negated_least) + centre[c];
        if (fmax(above, below) > p->search.reach)
            p->search.reach = fmax(above, below), p->search.widest = c;
    }
    if (p->options->metric == ANYRANK_COSINE) p->search.reach = 2;
    p->search.centre = ar_upload(device, centre, p->columns, sizeof *centre);
}

bool ar_open_search(ar_kmeans *p) {
    ar_device *device = &p->ctx->device;
    if (p->search.filtered) centre_search(p);
    if (!ar_failed(device)) p->kernels->open_search(device, &p->search);
    for (ar_chunk chunk = ar_chunks(p, AR_TO_SEARCH);
         !p->store->streamed && p->search.filtered && ar_next_chunk(&chunk);)
        p->kernels->load_search(device, &chunk.search);
    return ar_agree(&p->ctx->comm);
}
