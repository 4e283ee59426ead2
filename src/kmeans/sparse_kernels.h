/* The k-means kernels for sparse points. */
#ifndef AR_KMEANS_SPARSE_KERNELS_H
#define AR_KMEANS_SPARSE_KERNELS_H

#include "kmeans/kernels.h"

typedef struct {
    /* The first row whose columns do not rise within the table, or -1. */
    int64_t (*find_malformed)(ar_device *, const ar_points *, int64_t entries);
    /* The first row with a value that is not finite, or -1. */
    int64_t (*find_infinite)(ar_device *, const ar_points *);
    /* Writes the entries with their encoding applied. */
    void (*map_entries)(ar_device *, const ar_points *, void *out);
    /* Adds each entry times its column's factor, or the square of that, rounded to an integer. */
    void (*add_powers)(ar_device *, const ar_points *, const double *factors, bool squared,
                       int64_t *sums);
    /* Replaces the entries of a table that read points. Plain dense points still serve `decode`,
     * `find_norms` and `find_ranges`. */
    void (*adapt)(ar_kmeans_kernels *);
} ar_sparse_points_kernels;

AR_KERNEL_TABLE(ar_sparse_points_kernels)

#endif
