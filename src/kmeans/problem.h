/* A k-means problem in working form, shared by the files of this folder.
 * Functions that return bool are collective, and false when the ranks have agreed on an error. */
#ifndef AR_KMEANS_PROBLEM_H
#define AR_KMEANS_PROBLEM_H

#include "base/kmeans_kernels.h"
#include "runtime/checkpoint.h"

typedef struct {
    anyrank_context *ctx;
    const anyrank_kmeans_options *options;
    const ar_kmeans_kernels *kernels;
    anyrank_type type;
    anyrank_array input;   /* distributed */
    anyrank_array weights; /* distributed, or absent */
    anyrank_array start;   /* a replicated copy of the starting centroids, or absent */
    int64_t *starts;       /* the points' partition */
    int64_t rows;          /* over all ranks */
    int columns, clusters;
    bool may_overwrite; /* the input is a copy, or the caller has given it up */
    bool fitting;       /* false when the centroids are given and only label */

    /* Working points are (input - mean) / (scale unit), and for cosine then of length 1. `unit` is
     * a power of two that keeps squares in range; `weight_unit` one that keeps weights below 1. */
    ar_points points;
    double *mean, *scale;
    double unit, weight_unit;
    ar_column_range *ranges; /* host: of the working points' columns, then of the weights */
    ar_search search;
} ar_kmeans;

static inline int64_t ar_centroid_bytes(const ar_kmeans *p, int64_t count) {
    return count * p->columns * ar_type_bytes(p->type);
}

/* input.c: checks the options, and redistributes the arrays. */
bool ar_kmeans_take_inputs(ar_kmeans *, const anyrank_array *points);

/* scaling.c: makes the working points, start and weights, and finds their ranges. */
bool ar_kmeans_scale(ar_kmeans *);
/* scaling.c: the mean column variance of the working points. */
bool ar_kmeans_variance(const ar_kmeans *, double *variance);

/* seeding.c: how many centroids seeding will search among at once. */
int ar_seeding_width(const ar_kmeans *);
/* seeding.c: fills `centroids`, alike on every rank. */
bool ar_kmeans_seed(const ar_kmeans *, uint64_t seed, void *centroids);

/* One run of Lloyd's algorithm. */
typedef struct {
    ar_monitor monitor;
    void *centroids; /* the start, then the result */
    int32_t *labels;
    ar_cluster_count *counts; /* host */
    double inertia;           /* in working units */
} ar_kmeans_run;

/* Where the search over the starts stands. */
typedef struct {
    double shift_limit; /* the summed squared shift at which a run stops */
    int64_t start;      /* the one under way, from 0 */
    ar_kmeans_run run, best;
    int64_t best_stop; /* why the best run ended */
} ar_kmeans_starts;

/* lloyd.c: iterates from the run's centroids to the end of its loop, and labels the points. */
bool ar_lloyd(const ar_kmeans *, ar_kmeans_starts *, ar_kmeans_run *);

/* starts.c: gives the run with the least inertia, or the one that was interrupted. */
bool ar_best_of_starts(const ar_kmeans *, ar_kmeans_run *best);
/* starts.c: a checkpoint within a run, which needs only the centroids before its last iteration. */
ar_state ar_kmeans_state(const ar_kmeans *, ar_kmeans_starts *, void *earlier_centroids);

#endif
