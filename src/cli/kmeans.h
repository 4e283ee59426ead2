/* The state of anyrank kmeans. */
#ifndef ANYRANK_CLI_KMEANS_H
#define ANYRANK_CLI_KMEANS_H

#include "job.h"

enum { LONGEST_CLUSTER_LIST = 256 };

/* A list, or with no length a range: first, last and step. */
typedef struct {
    int64_t values[LONGEST_CLUSTER_LIST], length;
} cluster_choice;

typedef struct {
    anyrank_kmeans_options options;
    cluster_choice clusters;
    int64_t feature_axes; /* negative if not given */
    const char *init, *weights_source, *model_source, *id_column, *weight_column;
    const char *labels_out, *centroids_out;
    bool all_distances;
    anyrank_array points, centroids, weights, model, column_means, ids;
    anyrank_kmeans_result result;
} kmeans_state;

/* kmeans_inputs.c */
bool read_kmeans_inputs(cli_job *);

/* kmeans_tables.c */
option_parser parse_table_path;
void name_kmeans_tables(const cli_job *, output_files *);
bool write_kmeans_tables(cli_job *, output_files *);
/* From a point's number among those that were read to its number in the input. */
int64_t number_in_input(const cli_job *, int64_t point);

#endif
