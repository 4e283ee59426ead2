/* The options and the results of kmeans. */
#ifndef AR_KMEANS_OPTIONS_H
#define AR_KMEANS_OPTIONS_H

#include "runtime/fields.h"

enum { AR_LONGEST_CLUSTER_LIST = 256 };

typedef struct {
    anyrank_kmeans_options options;
    const anyrank_array *points;
    int64_t cluster_list[AR_LONGEST_CLUSTER_LIST];
    const char *id_column, *weight_column, *labels_out, *centroids_out;
    bool has_init;
    /* What comes from the points' own files. */
    anyrank_array ids, weights, column_means;
} ar_kmeans_request;

typedef struct {
    anyrank_kmeans_result result;
    int64_t k;
    anyrank_metric metric;
    anyrank_array inertia;
} ar_kmeans_answer;

extern const ar_options_type AR_KMEANS_OPTIONS;
extern const ar_result_type AR_KMEANS_RESULTS;

#endif
