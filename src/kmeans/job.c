/* kmeans as a job, and the tables that it writes besides its output. */
#include "kmeans/job.h"

#include <inttypes.h>
#include <stdio.h>

static bool solve(anyrank_job *job) {
    const ar_kmeans_request *r = job->request;
    return !anyrank_kmeans(job->ctx, r->points, &r->options, job->report->answer);
}

/* From a point's number among those that were read to its number in the input, whose rows
 * hold `each`. */
static int64_t number_in_input(const anyrank_job *job, int64_t point, int64_t each) {
    return (job->input.first_row + point / each * job->input.row_step) * each + point % each;
}

static void describe(anyrank_job *job) {
    ar_kmeans_answer *a = job->report->answer;
    const anyrank_kmeans_result *r = &a->result;
    int64_t *exemplars = r->exemplars.data;
    const bool several = ar_present(&r->problems),
               by_columns = several && ((const ar_kmeans_request *)job->request)->points->axes == 2;
    for (int64_t i = 0; i < r->exemplars.rows * ar_row_items(&r->exemplars); i++)
        if (exemplars[i] >= 0 && (by_columns || !several))
            exemplars[i] =
                number_in_input(job, exemplars[i], several ? 1 : ar_row_items(&r->labels));
    a->k = r->counts.shape[several];
    a->metric = ((const anyrank_kmeans_options *)job->request)->metric;
    a->inertia = ar_values(ANYRANK_F64, &r->inertia, 1);
    const int64_t parts = by_columns ? r->problems.rows : 1,
                  columns = r->centroids.shape[1 + several] * parts,
                  points = r->labels.shape[0] * ar_row_items(&r->labels) / parts;
    ar_set_columns(job->report, &job->ctx->device, job->input.column_names, columns);
    ar_set_work(job->report,
                &(anyrank_array){r->centroids.type, .axes = 2, .shape = {points, columns}},
                (double)points * (double)ar_max(r->outcome.iterations, 1), "points");
}

typedef struct {
    anyrank_array labels, rows;
    anyrank_dataset label_columns[2], centroid_columns[2];
    const char *label_header[2];
} tables;

static anyrank_contents describe_labels(const anyrank_job *job, tables *t) {
    const ar_kmeans_request *r = job->request;
    t->labels = ((const anyrank_kmeans_result *)job->report->answer)->labels;
    t->label_columns[0] = (anyrank_dataset){"id", r->id_column ? &r->ids : &t->rows};
    t->label_columns[1] = (anyrank_dataset){"label", &t->labels};
    t->label_header[0] = r->id_column ? "id" : "row", t->label_header[1] = "label";
    if (ar_has_suffix(r->labels_out, ".npy"))
        return (anyrank_contents){sizeof(anyrank_contents), t->label_columns + 1,
                                  .dataset_count = 1};
    const int64_t each = ar_row_items(&t->labels);
    t->labels.axes = 1;
    t->labels.shape[0] *= each, t->labels.rows *= each, t->labels.first_row *= each;
    t->rows = t->labels, t->rows.type = ANYRANK_I64, t->rows.memory = ANYRANK_HOST;
    int64_t *numbers = t->rows.data =
        r->id_column ? NULL
                     : ar_allocate(&job->ctx->device, AR_HOST, t->rows.rows, sizeof *numbers);
    for (int64_t i = 0; numbers && i < t->rows.rows; i++)
        numbers[i] = number_in_input(job, t->rows.first_row + i, each);
    return (anyrank_contents){sizeof(anyrank_contents), t->label_columns, 2,
                              .header = t->label_header};
}

/* Columns without names are called x1, x2 and so on. */
static anyrank_contents describe_centroids(const anyrank_job *job, tables *t) {
    enum { NAME_BYTES = 24 };
    const anyrank_kmeans_result *result = job->report->answer;
    t->centroid_columns[0] = (anyrank_dataset){"centroids", &result->centroids};
    t->centroid_columns[1] = (anyrank_dataset){"count", &result->counts};
    if (ar_has_suffix(((const ar_kmeans_request *)job->request)->centroids_out, ".npy"))
        return (anyrank_contents){sizeof(anyrank_contents), t->centroid_columns,
                                  .dataset_count = 1};
    const int64_t count = result->centroids.shape[1];
    const char **header =
        ar_allocate(&job->ctx->device, AR_HOST, count + 1, sizeof *header + NAME_BYTES);
    for (int64_t c = 0; header && c < count; c++) {
        char *made = (char *)(header + count + 1) + c * NAME_BYTES;
        snprintf(made, NAME_BYTES, "x%" PRId64, c + 1);
        header[c] = job->input.column_names ? job->input.column_names[c] : made;
    }
    if (header) header[count] = "count";
    return (anyrank_contents){sizeof(anyrank_contents), t->centroid_columns, 2, .header = header};
}

static void add_tables(anyrank_job *job, ar_output_files *files) {
    const ar_kmeans_request *r = job->request;
    tables *t = ar_allocate(&job->ctx->device, AR_HOST, 1, sizeof *t);
    if (t && r->labels_out) {
        files->paths[files->count] = r->labels_out;
        files->contents[files->count++] = describe_labels(job, t);
    }
    if (t && r->centroids_out) {
        files->paths[files->count] = r->centroids_out;
        files->contents[files->count++] = describe_centroids(job, t);
    }
}

const ar_verb AR_KMEANS_VERB = {
    .name = "kmeans",
    .purpose = "Cluster the rows of a table by Lloyd's algorithm",
    .headings = 1 << AR_OF_FILES | 1 << AR_OF_RUNS | 1 << AR_OF_ITERATIONS,
    .options = &AR_KMEANS_OPTIONS,
    .results = &AR_KMEANS_RESULTS,
    .request_bytes = sizeof(ar_kmeans_request),
    .answer_bytes = sizeof(ar_kmeans_answer),
    .read = ar_read_kmeans_inputs,
    .solve = solve,
    .describe = describe,
    .add_tables = add_tables,
};
