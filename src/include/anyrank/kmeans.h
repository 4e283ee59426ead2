/* Lloyd's k-means. Include anyrank.h, not this file. */
#ifndef ANYRANK_KMEANS_H
#define ANYRANK_KMEANS_H

#include "anyrank/context.h"

typedef enum { ANYRANK_INIT_PLUS_PLUS = 0, ANYRANK_INIT_RANDOM, ANYRANK_INIT_FIRST } anyrank_init;

typedef enum { ANYRANK_EUCLIDEAN = 0, ANYRANK_COSINE } anyrank_metric;

/* What becomes of a NaN: an error, a row with the label -1, or its column's mean. */
typedef enum {
    ANYRANK_MISSING_REFUSE = 0,
    ANYRANK_MISSING_DROP,
    ANYRANK_MISSING_MEAN
} anyrank_missing;

enum { ANYRANK_NO_FEATURE_AXES = -1 };

typedef struct {
    size_t size;
    int64_t clusters; /* may be 0 when `centroids` or `model` is given */
    anyrank_init init;
    const anyrank_array *centroids; /* start from these instead, in the input's units */
    const anyrank_array *model;     /* only label, with an earlier result's `model` */
    int64_t restarts;               /* the start with the lowest inertia wins */
    uint64_t seed;

    const anyrank_array *weights; /* one for each point, none negative */
    bool standardize;             /* give each column mean 0 and deviation 1 */
    anyrank_metric metric;

    double tolerance;       /* on the squared centroid shift, over the mean column variance */
    double label_tolerance; /* if not negative, stop on the share of changed labels instead */
    int64_t max_iterations; /* 0: 300 */
    int64_t iterations;     /* if not negative, exactly this many, with no stop test */

    bool distances;        /* also return each point's distance to its centroid */
    bool overwrite_points; /* scaling may work in place, which saves a copy of the points */
    anyrank_switch filter; /* narrow the candidates by a matrix product; never changes a label */

    int64_t all_distances; /* if not 0, also return the distances to every centroid */
    int64_t nearest;       /* also return this many nearest centroids for each point */

    double inertia_tolerance; /* also stop when an iteration lowers the inertia by less than this
                                 share */
    int64_t sample; /* if not 0, fit on this many rows drawn at random, and then label all */
    /* If `last_clusters` is not 0, fit each k from `clusters` up to it, and keep the one with the
     * best Calinski-Harabasz score. A step of 0 is 1. */
    int64_t last_clusters, cluster_step;
    /* Or fit each of these, in place of `clusters`. */
    const int64_t *cluster_list;
    int64_t cluster_list_length;
    /* The last axes that are features, while the others count points. 0 asks for a table, and
     * ANYRANK_NO_FEATURE_AXES makes each value a point. */
    int64_t feature_axes;

    /* If not 0, a rank's bytes for points. What exceeds it, or the GPU, is brought in piece by
     * piece in each iteration. That changes no bit. */
    int64_t memory_limit;
    const anyrank_row_source *row_source; /* for points that anyrank_read has left in their files */

    anyrank_missing missing;
    const anyrank_array *column_means; /* a model's, which fill gaps in place of the points' own */
    anyrank_type
        precision; /* for narrow points. By default, f32 for f16 and bf16, and f64 for integers */
    anyrank_switch
        bounds;     /* skip the pairs that cannot matter; needs the filter, and changes no bit */
    bool exemplars; /* also return the row nearest each centroid */

    int64_t max_size; /* if not 0, no cluster takes more points */
    /* With either of these, several problems are solved, each to the bits of its lone run. The
     * result's tables, `centroids` and `model` gain a first axis for them. */
    bool batch; /* the first axis of the points, and of all that is split like them, counts them */
    int64_t subspaces; /* so many equal runs of the columns. Labels gain a second axis */
} anyrank_kmeans_options;

#define ANYRANK_KMEANS_OPTIONS                                                                     \
    {                                                                                              \
        .size = sizeof(anyrank_kmeans_options), .restarts = 1, .tolerance = 1e-4,                  \
        .label_tolerance = -1, .iterations = -1                                                    \
    }
/* Local. Does what the macro does; `size` is that of your struct. */
void anyrank_kmeans_options_init(anyrank_kmeans_options *options, size_t size);

typedef struct {
    size_t size;
    anyrank_outcome outcome;
    double inertia;
    /* Split like the points, in the back end's memory. */
    anyrank_array labels, distances;
    /* Replicated, in host memory. */
    anyrank_array centroids; /* in the input's units */
    anyrank_array counts;
    anyrank_array history; /* iteration, changed labels, squared centroid shift */
    /* In f64: the column means and scales that were applied (0 and 1 unless standardised), then
     * the centroids in those units. */
    anyrank_array model;

    anyrank_array all_distances; /* n x k, split like the labels */
    anyrank_array nearest_labels,
        nearest_distances; /* n x `nearest`, split likewise; nearest first */
    /* Replicated, in host memory. */
    anyrank_array exemplars;
    anyrank_array column_means; /* f64: of the points that were fitted, in the input's units */
    anyrank_array sweep; /* for each k: k, inertia, Calinski-Harabasz and Davies-Bouldin scores */
    int64_t dropped;     /* rows */
    bool streamed;
    anyrank_array problems; /* of several: each one's iterations and inertia; replicated */
} anyrank_kmeans_result;

#define ANYRANK_KMEANS_RESULT                                                                      \
    { .size = sizeof(anyrank_kmeans_result) }
/* Local. Does what the macro does; `size` is that of your struct. */
void anyrank_kmeans_result_init(anyrank_kmeans_result *result, size_t size);

/* Collective. Clusters the rows of `points`, dense or sparse, in their precision. */
anyrank_status anyrank_kmeans(anyrank_context *context, const anyrank_array *points,
                              const anyrank_kmeans_options *options, anyrank_kmeans_result *result);
/* Local. Frees and clears the result's arrays. */
void anyrank_kmeans_free(anyrank_context *context, anyrank_kmeans_result *result);

#endif
