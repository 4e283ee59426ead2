/* What the CPU's k-means files share. */
#ifndef AR_KMEANS_CPU_KMEANS_H
#define AR_KMEANS_CPU_KMEANS_H

#include "base/cpu/kernels.h"
#include "kmeans/points.h"

#if defined(__AVX512F__)
enum { VECTOR_BYTES = 64 };
#elif defined(__AVX2__)
enum { VECTOR_BYTES = 32 };
#else
enum { VECTOR_BYTES = 16 };
#endif

enum { LANES = VECTOR_BYTES / sizeof(real), CHUNK = 256 };

/* Squared distances of `count` rows, each to the row of `others` that `picks` names, or with
 * `picks` NULL all to the first. Several run side by side to hide the latency of each chain. */
static inline void paired_distances(const real *rows, int count, int columns, const real *others,
                                    const int32_t *picks, real *squares) {
    enum { SIDE_BY_SIDE = 8 };
    int row = 0;
    for (; row + SIDE_BY_SIDE <= count; row += SIDE_BY_SIDE) {
        const real *x = rows + (int64_t)row * columns, *c[SIDE_BY_SIDE];
        real square[SIDE_BY_SIDE] = {0};
        for (int i = 0; i < SIDE_BY_SIDE; i++)
            c[i] = others + (picks ? (int64_t)picks[row + i] * columns : 0);
        for (int64_t column = 0; column < columns; column++) {
            AR_UNROLL
            for (int64_t i = 0; i < SIDE_BY_SIDE; i++)
                square[i] = ar_distance_step(square[i], x[i * columns + column], c[i][column]);
        }
        memcpy(squares + row, square, sizeof square);
    }
    for (; row < count; row++)
        squares[row] = ar_distance(rows + (int64_t)row * columns,
                                   others + (picks ? (int64_t)picks[row] * columns : 0), columns);
}

/* Puts an entrant into its place among the `held` best so far, of which `width` are kept. */
static inline void keep_if_near(ar_entrant e, int32_t *labels, real *squares, int held, int width) {
    int place = held < width ? held : width;
    for (; place > 0 && ar_comes_before(e, (ar_entrant){squares[place - 1], labels[place - 1]});
         place--)
        if (place < width) squares[place] = squares[place - 1], labels[place] = labels[place - 1];
    if (place < width) squares[place] = e.square, labels[place] = e.column;
}

/* encoding.c */
/* The point's own row if it is plain, or else `buffer`, filled. */
const real *AR_VARIANT(ar_decode_row)(const ar_points *, int64_t row, real *buffer);

/* distances.c */
/* Calls `take` from any thread with the squared distances from a run of points to one centroid. All
 * centroids of a run come from one thread. */
typedef void ar_square_taker(const void *self, ar_range rows, int centroid, const real *squares);
void AR_VARIANT(ar_for_all_pairs)(ar_device *, const ar_points *, const real *centroids, int count,
                                  ar_square_taker *take, const void *self);

/* moves.c. As `relabel`, for a run of points and sums that the calling thread has to itself. */
void AR_VARIANT(ar_move_run)(const ar_points *, int64_t first, int64_t count, const int32_t *fresh,
                             int32_t *labels, const ar_cluster_sums *);

/* filter.c: open once, load each set of centroids, then label runs from any thread. With
 * `labels`, which are the points' own, it uses and keeps bounds. */
enum { LONGEST_RUN = 16 * CHUNK };
struct ar_filter *AR_VARIANT(ar_open_filter)(ar_device *, const ar_search *);
void AR_VARIANT(ar_load_filter)(ar_device *, const ar_search *, const real *centroids, int count,
                                const int32_t *labels);
void AR_VARIANT(ar_label_filtered)(const ar_search *, int64_t first, int count,
                                   const int32_t *labels, int32_t *fresh);
void AR_VARIANT(ar_forget_bounds)(const ar_search *, int64_t row);

#endif
