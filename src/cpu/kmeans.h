/* What the CPU's k-means files share. */
#ifndef AR_CPU_KMEANS_H
#define AR_CPU_KMEANS_H

#include "cpu/kernels.h"
#include "numerics/kmeans_points.h"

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

/* kmeans_columns.c */
void AR_VARIANT(ar_column_ranges)(ar_device *, const ar_points *, ar_column_range *);
void AR_VARIANT(ar_add_moments)(ar_device *, const ar_points *, const double *shift,
                                const double *factor, bool squared, ar_sum *sums);
void AR_VARIANT(ar_transform)(ar_device *, const ar_points *, const double *shift,
                              const double *divisor, void *out);
int64_t AR_VARIANT(ar_normalise)(ar_device *, void *rows, int64_t count, int columns);

/* kmeans_filter.c: open once, load each set of centroids, then label chunks from any thread. */
struct ar_filter *AR_VARIANT(ar_open_filter)(ar_device *, const ar_search *);
void AR_VARIANT(ar_load_filter)(struct ar_filter *, const real *centroids, int count);

void AR_VARIANT(ar_label_filtered)(const struct ar_filter *, const real *rows, int count,
                                   int32_t *labels);

#endif
