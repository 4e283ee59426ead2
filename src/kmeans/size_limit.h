/* Labels under a limit on the clusters' sizes. Functions that return bool are collective. */
#ifndef AR_KMEANS_SIZE_LIMIT_H
#define AR_KMEANS_SIZE_LIMIT_H

#include "kmeans/problem.h"
#include "kmeans/size_limit_kernels.h"

typedef struct {
    const ar_kmeans *p;
    ar_pricing pricing; /* its `labels` are the result */
    int64_t iteration;
    bool must_search; /* a centroid has jumped, so the points' choices are out of date */
} ar_size_limit;

/* The nearest centroids that a point chooses among. In few columns they cost little, and points
 * must move past more of them to find room. */
static inline int ar_choices_of(const ar_kmeans *p) {
    return (int)ar_min(p->clusters, p->columns > 64 ? 4 : p->columns > 8 ? 8 : 16);
}

static inline bool ar_has_size_limit(const ar_kmeans *p) {
    return p->options->max_size && p->options->max_size < p->rows;
}

/* Local. */
ar_size_limit ar_new_size_limit(const ar_kmeans *);
/* For an iteration: few clusters are left overfull. */
bool ar_label_by_prices(ar_size_limit *, const void *centroids);
/* For the end: none is. */
bool ar_label_within_limit(ar_size_limit *, const void *centroids);

#endif
