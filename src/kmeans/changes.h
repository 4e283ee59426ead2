/* Adding up only what has changed in the clusters' sums. */
#ifndef AR_KMEANS_CHANGES_H
#define AR_KMEANS_CHANGES_H

#include "kmeans/problem.h"
#include "mpi/reduction.h"

typedef struct {
    ar_reduction marks;
    ar_sum_packing packing;
    int64_t *seen; /* the marks' totals on the host */
} ar_changes;

/* The span of a cluster's first word. */
#define AR_COUNT_SPAN ((ar_limb_span){0, 1, 0, 62})

/* Local. `spans` is the host's copy. */
ar_changes ar_new_changes(const ar_kmeans *, const ar_cluster_sums *mine,
                          const ar_limb_span *spans);
/* Collective. Moves what the ranks' sums hold into the packing's totals. It waits for the device.
 */
bool ar_add_changes(const ar_kmeans *, const ar_changes *);

#endif
