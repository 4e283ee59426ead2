/* A k-means problem in working form, shared by the files of this folder.
 * Functions that return bool are collective, and false when the ranks have agreed on an error. */
#ifndef AR_KMEANS_PROBLEM_H
#define AR_KMEANS_PROBLEM_H

#include "kmeans/store.h"
#include "runtime/checkpoint.h"

typedef struct ar_kmeans {
    anyrank_context *ctx;
    const anyrank_kmeans_options *options;
    const ar_kmeans_kernels *kernels;
    anyrank_array like;    /* of the labels: the input's axes that count points, and its split */
    anyrank_array weights; /* one for each of the input's points, or absent */
    anyrank_array start;   /* a replicated copy of the starting centroids, or absent */
    int64_t rows;          /* in use, over all ranks */
    int columns, clusters; /* in a sweep, first the largest k and then the one being fitted */
    anyrank_type type;
    bool fitting; /* false when the centroids are given and only label */
    bool by_tree; /* in place of `search` */

    /* Working points are (input - mean) / (scale unit), and for cosine then of length 1. `unit` is
     * a power of two that keeps squares in range; `weight_unit` one that keeps weights below 1. */
    ar_store *store;
    ar_points points; /* the rank's, but for their data: kernels get them through ar_chunks */
    double *mean, *scale;
    double unit, weight_unit;
    double *column_means;    /* in the input's units; NULL while they are unknown */
    ar_column_range *ranges; /* host: of the working points' columns, then of the weights */
    ar_search search;

    /* Where rows were dropped: each point's place among the rank's input; also on the host. */
    const int64_t *places, *host_places;
    anyrank_array sweep; /* the scores so far, or absent */
} ar_kmeans;

static inline int64_t ar_centroid_bytes(const ar_kmeans *p, int64_t count) {
    return count * p->columns * ar_type_bytes(p->type);
}

static inline int64_t ar_dense_rows_at_once(const ar_kmeans *p) {
    return ar_max((1 << 26) / ar_centroid_bytes(p, 1), 1);
}

static inline bool ar_is_sweep(const anyrank_kmeans_options *o) {
    return o->last_clusters || o->cluster_list_length;
}

/* How many k are fitted, and each of them. */
static inline int64_t ar_sweep_length(const anyrank_kmeans_options *o) {
    return o->cluster_list_length ? o->cluster_list_length
           : o->last_clusters ? (o->last_clusters - o->clusters) / ar_max(o->cluster_step, 1) + 1
                              : 1;
}

static inline int64_t ar_swept_clusters(const anyrank_kmeans_options *o, int64_t i) {
    return o->cluster_list_length ? o->cluster_list[i]
                                  : o->clusters + i * ar_max(o->cluster_step, 1);
}

/* input.c: checks the options, describes the points in the store, and takes the other arrays. */
bool ar_kmeans_take_inputs(ar_kmeans *, const anyrank_array *points);

/* memory.c: chooses the way to search, and whether to stream, and gives the store its memory. A
 * problem and its sample are `sharing` the budget. */
bool ar_open_store(ar_kmeans *, bool sharing);
/* memory.c. Local. */
void ar_close_store(const ar_kmeans *);
/* memory.c: points that are resident and not narrow become plain, once and for all. */
bool ar_decode_for_good(ar_kmeans *);
/* memory.c: readies the search, once the points have their working values. */
bool ar_open_search(ar_kmeans *);

/* sparse.c: checks them, and makes them resident or else dense. */
bool ar_take_sparse_points(ar_kmeans *);
/* sparse.c: what ar_column_moments gives, roughly. */
bool ar_sparse_moments(const ar_kmeans *, const double *mean, double *out);
/* sparse.c. Local. Applies their encoding. */
void ar_decode_sparse_points(ar_kmeans *);

/* batch.c: whether the options ask for several problems; and solves those. */
bool ar_is_batch(const anyrank_kmeans_options *);
void ar_kmeans_batch(anyrank_context *, const anyrank_kmeans_options *, const anyrank_array *points,
                     anyrank_kmeans_result *);

/* tree.c. Both are local. */
bool ar_tree_pays(int columns, int clusters);
void ar_label_by_tree(const ar_kmeans *, const void *centroids, int count, int32_t *labels);

/* search.c. All are local. The first two are the kernels `assign` and `relabel`, for all chunks. */
void ar_label_points(const ar_kmeans *, const void *centroids, int count, int32_t *labels,
                     const ar_cluster_sums *);
void ar_relabel(const ar_kmeans *, const int32_t *fresh, int32_t *labels, const ar_cluster_sums *);
ar_neighbours ar_new_neighbours(const ar_kmeans *, int64_t rows, int width);
void ar_find_neighbours(const ar_kmeans *, const void *centroids, ar_neighbours);
/* Replaces each label of -1 by that of the least squared distance plus price. */
void ar_complete_labels(const ar_kmeans *, const void *centroids, const double *prices,
                        int32_t *labels);
/* How many points to measure against all centroids at a time, and such a run of plain ones. */
int64_t ar_rows_at_once(const ar_kmeans *);
ar_points ar_some_points(const ar_kmeans *, ar_points plain, int64_t first, int64_t most);

/* columns.c: of the working points and the weights. The second widens them by the start's. */
bool ar_find_ranges(ar_kmeans *);
bool ar_include_start_range(ar_kmeans *);
/* columns.c. Local. The largest magnitude in a column. */
double ar_column_size(const ar_column_range *);
/* columns.c. Local. The largest magnitude in those ranges; infinite if there was a NaN. */
double ar_largest_coordinate(const ar_kmeans *);
/* columns.c: each column's mean, or with `mean` given, its deviation. */
bool ar_column_moments(const ar_kmeans *, const double *mean, double *out);

/* gaps.c: drops the rows that have a NaN, or fills those, as the options say. */
bool ar_close_gaps(ar_kmeans *);
/* gaps.c: refuses the first value that is not finite, by its position. */
bool ar_refuse_bad_point(const ar_kmeans *);

/* scaling.c: makes the working points, start and weights, and finds their ranges. */
bool ar_kmeans_scale(ar_kmeans *);

/* sample.c: the same problem on a sample of the rows, with a store of its own. */
bool ar_draw_sample(const ar_kmeans *, ar_store *, ar_kmeans *sample);
/* sample.c. Local. The weights of these of the rank's points; NULL if there are none. */
const void *ar_weights_of(const ar_kmeans *, const int64_t *rows, int64_t count);

/* seeding.c: how many centroids seeding will search among at once. */
int ar_seeding_width(const ar_kmeans *);
/* seeding.c: fills `centroids`, alike on every rank. */
bool ar_kmeans_seed(const ar_kmeans *, uint64_t seed, void *centroids);
/* greedy.c: the same from weighted points that every rank holds. */
bool ar_seed_greedily(const ar_kmeans *, const ar_points *sample, uint64_t seed, void *centroids);

/* One run of Lloyd's algorithm. */
typedef struct {
    ar_monitor monitor;
    void *centroids; /* the start, then the result */
    void *means;     /* of the final clusters */
    int32_t *labels;
    ar_cluster_count *counts; /* host */
    double inertia,
        last_gain; /* in working units; the second is what the last iteration took off */
    anyrank_array nearest_labels, nearest_squares; /* once they are found */
} ar_kmeans_run;

/* Where the search over the starts stands. */
typedef struct {
    double shift_limit;    /* the summed squared shift at which a run stops */
    const void *reference; /* a point amid the data, */
    double scatter;        /* and the weighted squares about it, if a stop test needs them */
    int64_t start;         /* the one under way, from 0 */
    ar_kmeans_run run, best;
    int64_t best_stop; /* why the best run ended */
} ar_kmeans_starts;

enum { AR_MOST_TOGETHER = 32 };

/* lloyd.c: for each of `count` problems of one shape, iterates from the centroids of its starts'
 * `run` to the end of its loop, and labels the points. */
bool ar_lloyd(const ar_kmeans *, ar_kmeans_starts *, int count);
/* lloyd.c: the weighted sum of the squared distances to the labels' centroids. `squares` may be
 * NULL. */
bool ar_measure_points(const ar_kmeans *, const void *centroids, const int32_t *labels,
                       void *squares, double *total);

/* empty_clusters.c: moves a point into each cluster that the run's counts show as empty. */
bool ar_refill_empty_clusters(const ar_kmeans *, const ar_kmeans_run *, const ar_cluster_sums *);

/* starts.c: gives each such problem the run with the least inertia, or the one that was
 * interrupted. */
bool ar_best_of_starts(const ar_kmeans *, int count, ar_kmeans_run *best);
/* starts.c: gives a run that was made on other points the labels, counts and inertia of these. */
bool ar_label_by(const ar_kmeans *, ar_kmeans_run *);
/* starts.c: a checkpoint within a run, which needs only the centroids before its last iteration. */
ar_state ar_kmeans_state(const ar_kmeans *, ar_kmeans_starts *, void *earlier_centroids);

/* sweep.c: fits the one k, or each of the sweep's, on `sample`, and labels all points. The sample
 * may be the problem itself. Afterwards `clusters` is the k of the run. */
bool ar_kmeans_fit(ar_kmeans *, ar_kmeans *sample, ar_kmeans_run *);
/* scores.c: Calinski-Harabasz, then Davies-Bouldin. */
bool ar_score_clusters(const ar_kmeans *, const ar_kmeans_run *, double scores[2]);

/* distances.c: fills the result's arrays that have a row for each point, and the exemplars. */
bool ar_measure_outputs(const ar_kmeans *, ar_kmeans_run *, anyrank_kmeans_result *);
/* distances.c. Local. The first step of that, for `nearest`. */
ar_neighbours ar_measure_nearest(const ar_kmeans *, ar_kmeans_run *);
/* report.c: the rest, in the input's units. */
void ar_kmeans_report(const ar_kmeans *, const ar_kmeans_run *, anyrank_kmeans_result *);

#endif
