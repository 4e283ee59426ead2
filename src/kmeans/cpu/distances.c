/* Direct distances between all points and all centroids, and the least of them.
 * A group of points is turned on its side, so that each vector lane follows one of them. */
#include "kmeans/cpu/kmeans.h"

enum { GROUP = 2 * LANES, TOGETHER = 4 };

static void measure_group(const real *turned, int columns, const real *centroids, int first,
                          int count, real squares[TOGETHER][GROUP]) {
    real sums[TOGETHER][GROUP] = {{0}};
    const real *rows[TOGETHER];
    for (int j = 0; j < TOGETHER; j++)
        rows[j] = centroids + ar_min(first + j, count - 1) * columns;
    for (int64_t c = 0; c < columns; c++) {
        AR_UNROLL
        for (int j = 0; j < TOGETHER; j++) {
#pragma omp simd
            for (int i = 0; i < GROUP; i++)
                sums[j][i] = ar_distance_step(sums[j][i], turned[c * GROUP + i], rows[j][c]);
        }
    }
    memcpy(squares, sums, sizeof sums);
}

void AR_VARIANT(ar_for_all_pairs)(ar_device *device, const ar_points *points, const real *centroids,
                                  int count, ar_square_taker *take, const void *self) {
    const int64_t d = points->columns;
    real *buffers = ar_allocate(device, AR_HOST, device->threads * d, GROUP * sizeof(real));
    if (!buffers) return;
#pragma omp parallel for num_threads(threads_for(device, ar_times(points->rows *d, count)))
    for (int64_t first = 0; first < points->rows; first += GROUP) {
        const ar_range rows = {first, ar_min(first + GROUP, points->rows)};
        real *turned = buffers + omp_get_thread_num() * d * GROUP, squares[TOGETHER][GROUP];
        for (int i = 0; i < GROUP; i++) {
            const real *point = ar_point(points, ar_min(first + i, rows.end - 1));
            for (int64_t c = 0; c < d; c++)
                turned[c * GROUP + i] = point[c];
        }
        for (int j = 0; j < count; j++) {
            if (j % TOGETHER == 0) measure_group(turned, (int)d, centroids, j, count, squares);
            take(self, rows, j, squares[j % TOGETHER]);
        }
    }
    ar_free(device, buffers);
}

typedef struct {
    real *squares;
    int count;
} table;

static void store(const void *self, ar_range rows, int centroid, const real *squares) {
    const table *t = self;
    for (int64_t row = rows.begin; row < rows.end; row++)
        t->squares[row * t->count + centroid] = *squares++;
}

void AR_VARIANT(ar_measure_all)(ar_device *device, const ar_points *points, const void *centroids,
                                int count, void *squares) {
    AR_VARIANT(ar_for_all_pairs)(device, points, centroids, count, store, &(table){squares, count});
}

void AR_VARIANT(ar_pick_nearest)(ar_device *device, const void *squares, int64_t rows, int count,
                                 int wanted, int32_t *columns, void *least) {
#pragma omp parallel for num_threads(threads_for(device, rows *count))
    for (int64_t row = 0; row < rows; row++)
        for (int j = 0; j < count; j++)
            keep_if_near((ar_entrant){((const real *)squares)[row * count + j], j},
                         columns + row * wanted, (real *)least + row * wanted, j, wanted);
}
