/* Labels and means.
 *
 * Threads take chunks of points. The direct search turns a chunk on its side, so that each vector
 * lane follows one point through the columns in the order that defines a distance. */
#include "kmeans/cpu/kmeans.h"
#include "base/cpu/blas.h"
#include "kmeans/bounds.h"

/* Vectors of points that meet each centroid together, and the columns turned at one time. */
enum { GROUP = 4 * LANES, TURNED_COLUMNS = 64 };
/* Up to this many words of sums, each thread has a copy; above it, its own clusters. */
enum { PRIVATE_WORDS = 1 << 17 };

bool AR_VARIANT(ar_filter_pays)(int columns, int clusters) {
    return columns > TURNED_COLUMNS || (columns >= 24 && clusters >= 48);
}

bool AR_VARIANT(ar_bounds_pay)(int64_t rows, int columns, int clusters) {
    (void)columns;
    return rows >= 4L * CHUNK && clusters >= 8;
}

double AR_VARIANT(ar_search_bytes)(const ar_search *search) {
    return (double)search->most_rows *
           (double)(sizeof(int32_t) + search->bounded * sizeof(ar_bounds));
}

void AR_VARIANT(ar_load_search)(ar_device *device, const ar_search *search) {
    (void)device, (void)search;
}

void AR_VARIANT(ar_open_search)(ar_device *device, ar_search *search) {
    search->state = search->filtered ? AR_VARIANT(ar_open_filter)(device, search) : NULL;
}

AR_INLINE void label_group(const real *rows, int columns, const real *centroids, int clusters,
                           int32_t *labels) {
    real turned[TURNED_COLUMNS][GROUP], best[GROUP];
    ar_real_bits nearest[GROUP] = {0};
    for (int i = 0; i < GROUP; i++) {
        best[i] = INFINITY;
        for (int c = 0; c < columns; c++)
            turned[c][i] = rows[i * columns + c];
    }
    for (int j = 0; j < clusters; j++) {
        real square[GROUP] = {0};
        for (int c = 0; c < columns; c++) {
#pragma omp simd
            for (int i = 0; i < GROUP; i++)
                square[i] =
                    ar_distance_step(square[i], turned[c][i], centroids[(int64_t)j * columns + c]);
        }
#pragma omp simd
        for (int i = 0; i < GROUP; i++) {
            nearest[i] = square[i] < best[i] ? (ar_real_bits)j : nearest[i];
            best[i] = square[i] < best[i] ? square[i] : best[i];
        }
    }
    for (int i = 0; i < GROUP; i++)
        labels[i] = (int32_t)nearest[i];
}

static void label_directly(const real *rows, int count, int columns, const real *centroids,
                           int clusters, int32_t *labels) {
    int done = 0;
    for (; columns <= TURNED_COLUMNS && done + GROUP <= count; done += GROUP) {
        const real *group = rows + (int64_t)done * columns;
        /* With a constant width the turning becomes a few shuffles. */
        switch (columns) {
        case 1: label_group(group, 1, centroids, clusters, labels + done); break;
        case 2: label_group(group, 2, centroids, clusters, labels + done); break;
        case 3: label_group(group, 3, centroids, clusters, labels + done); break;
        case 4: label_group(group, 4, centroids, clusters, labels + done); break;
        case 8: label_group(group, 8, centroids, clusters, labels + done); break;
        default: label_group(group, columns, centroids, clusters, labels + done);
        }
    }
    real best[CHUNK], square[CHUNK];
    for (int j = 0; j < clusters && done < count; j++) {
        paired_distances(rows + (int64_t)done * columns, count - done, columns,
                         centroids + (int64_t)j * columns, NULL, square + done);
        for (int i = done; i < count; i++)
            if (j == 0 || square[i] < best[i]) best[i] = square[i], labels[i] = j;
    }
}

/* With bounds few points of a run are scored, so runs are as long as keeps the threads even. */
static int run_length(const ar_search *search, int threads) {
    const int64_t chunks = search->bounded ? search->points.rows / (8L * threads * CHUNK) : 1;
    return (int)ar_min(ar_max(chunks, 1) * CHUNK, LONGEST_RUN);
}

void AR_VARIANT(ar_assign)(ar_device *device, const ar_search *search, const void *centroids,
                           int clusters, int32_t *labels, const ar_cluster_sums *sums) {
    if (sums && *sums->halted) return;
    const ar_points *points = &search->points;
    const int threads = threads_for(device, ar_times(points->rows * points->columns, clusters));
    const int64_t words = sums ? (int64_t)sums->clusters * sums->stride + 1 : 0;
    const int64_t spacing = ar_ceil_div(words + 8, 8) * 8; /* no cache line is shared */
    const bool shared = sums && threads > 1, by_cluster = shared && words > PRIVATE_WORDS;
    int64_t *copies = shared && !by_cluster
                          ? ar_zeroed(device, AR_HOST, threads * spacing, sizeof *copies)
                          : NULL;
    int32_t *all_fresh = by_cluster
                             ? ar_allocate(device, AR_HOST, search->most_rows, sizeof *labels)
                         : sums ? NULL
                                : labels;
    const int32_t *carried = sums && search->bounded ? labels : NULL;
    if (ar_failed(device)) return;
    if (search->filtered) AR_VARIANT(ar_load_filter)(device, search, centroids, clusters, carried);
    const int blas_threads = limit_blas_threads(1), run = run_length(search, threads);
#pragma omp parallel num_threads(search->filtered ? blas_callers(threads) : threads)
    {
        ar_cluster_sums mine = sums ? *sums : (ar_cluster_sums){0};
        if (copies) mine.words = copies + omp_get_thread_num() * spacing;
        int32_t own_fresh[LONGEST_RUN] = {0};
#pragma omp for schedule(guided) nowait
        for (int64_t first = 0; first < points->rows; first += run) {
            const int count = (int)ar_min(run, points->rows - first);
            int32_t *fresh = all_fresh ? all_fresh + first : own_fresh;
            if (search->filtered)
                AR_VARIANT(ar_label_filtered)(search, first, count, carried, fresh);
            else
                label_directly(ar_point(points, first), count, points->columns, centroids, clusters,
                               fresh);
            if (!all_fresh) AR_VARIANT(ar_move_run)(points, first, count, fresh, labels, &mine);
        }
        if (copies) merge_words(sums->words, mine.words, words);
    }
    limit_blas_threads(blas_threads);
    if (by_cluster) AR_VARIANT(ar_relabel)(device, points, all_fresh, labels, sums);
    ar_free(device, by_cluster ? (void *)all_fresh : copies);
}

void AR_VARIANT(ar_reassign)(ar_device *device, const ar_search *search, int64_t row, int cluster,
                             int32_t *labels, const ar_cluster_sums *sums) {
    (void)device;
    AR_VARIANT(ar_move_run)(&search->points, row, 1, &cluster, labels, sums);
    if (search->bounded) AR_VARIANT(ar_forget_bounds)(search, row);
}

static void update_cluster(const ar_update *given, int64_t cluster, lane_sum sums[2]) {
    const ar_update copy = *given, *u = &copy; /* which no store can change */
    const ar_wide weight = ar_cluster_sum(&u->sums, cluster, u->columns);
    const double rounded = ldexp(weight.digits.high, weight.exponent);
    const int64_t first = cluster * u->columns;
    for (int c = 0; u->spherical && c < u->columns; c++)
        ar_update_coordinate(u, first + c, ar_mean_in(u, cluster, c, weight, rounded));
    if (u->spherical) ar_project_centroid(u, cluster);
    for (int done = 0; done < u->columns; done += CHUNK) {
        const int count = (int)ar_min(CHUNK, u->columns - done);
        double means[CHUNK], shifts[CHUNK], explained[CHUNK];
        for (int i = 0; i < count; i++) {
            const ar_cluster_mean mean = ar_mean_in(u, cluster, done + i, weight, rounded);
            if (!u->spherical) ar_update_coordinate(u, first + done + i, mean);
            means[i] = mean.mean;
        }
        for (int i = 0; i < count; i++) { /* apart, so that it vectorises */
            const int64_t column = (int64_t)done + i;
            shifts[i] = ar_squared_shift(u, first + column);
            explained[i] = ar_explained(u, first + column,
                                        (ar_cluster_mean){cluster, column, rounded, means[i]});
        }
        lane_sum_add(&sums[0], shifts, count), lane_sum_add(&sums[1], explained, count);
    }
}

void AR_VARIANT(ar_update)(ar_device *device, const ar_update *u) {
    if (u->scalars->halted) return;
    ar_sum totals[2] = {0};
#pragma omp parallel num_threads(threads_for(device, 32L * u->sums.clusters * u->columns))
    {
        lane_sum sums[2] = {0};
#pragma omp for nowait
        for (int64_t cluster = 0; cluster < u->sums.clusters; cluster++)
            update_cluster(u, cluster, sums);
        lane_sum_merge(&totals[0], &sums[0]), lane_sum_merge(&totals[1], &sums[1]);
    }
    ar_end_lloyd_iteration(u, ar_sum_value(&totals[0]), ar_sum_value(&totals[1]),
                           u->scalars->empty_clusters);
}

ar_sum AR_VARIANT(ar_measure)(ar_device *device, const ar_points *points, const void *centroids,
                              const int32_t *labels, void *squares) {
    enum { DECODED = 8 };
    ar_sum total = {0};
    const int64_t d = points->columns, step = AR_IS_ENCODED(points->encoding) ? DECODED : CHUNK;
    real *buffers = step == DECODED
                        ? ar_allocate(device, AR_HOST, device->threads * d, DECODED * sizeof(real))
                        : NULL;
    if (ar_failed(device)) return total;
#pragma omp parallel num_threads(threads_for(device, points->rows * points->columns))
    {
        lane_sum sum = {0};
#pragma omp for nowait
        for (int64_t first = 0; first < points->rows; first += CHUNK) {
            const int count = (int)ar_min(CHUNK, points->rows - first);
            real own[CHUNK], *out = squares ? (real *)squares + first : own;
            double terms[CHUNK];
            for (int64_t done = 0; done < count; done += step) {
                const int now = (int)ar_min(step, count - done);
                real *rows = buffers ? buffers + omp_get_thread_num() * d * DECODED
                                     : (real *)ar_point(points, first);
                for (int i = 0; buffers && i < now; i++)
                    AR_VARIANT(ar_decode_row)(points, first + done + i, rows + i * d);
                paired_distances(rows, now, points->columns, centroids, labels + first + done,
                                 out + done);
            }
            for (int i = 0; i < count; i++)
                terms[i] = ar_weight(points, first + i) * out[i];
            lane_sum_add(&sum, terms, count);
        }
        lane_sum_merge(&total, &sum);
    }
    ar_free(device, buffers);
    return total;
}
