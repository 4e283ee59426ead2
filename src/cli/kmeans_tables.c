/* The tables that anyrank kmeans writes besides its output. */
#include "kmeans.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

const char *parse_table_path(const option_spec *spec, const char *text, void *field) {
    return holds_one_array(text) ? parse_text(spec, text, field)
                                 : "a name that ends in .csv or .npy";
}

void name_kmeans_tables(const cli_job *job, output_files *files) {
    const kmeans_state *s = job->state;
    if (s->labels_out) files->paths[files->count++] = s->labels_out;
    if (s->centroids_out) files->paths[files->count++] = s->centroids_out;
}

static int64_t points_in_a_row(const anyrank_array *labels) {
    int64_t points = 1;
    for (int axis = 1; axis < labels->axes; axis++)
        points *= labels->shape[axis];
    return points;
}

int64_t number_in_input(const cli_job *job, int64_t point) {
    const int64_t each = points_in_a_row(&((const kmeans_state *)job->state)->result.labels);
    return (job->input.first_row + point / each * job->input.row_step) * each + point % each;
}

typedef struct {
    anyrank_array labels, rows;
    anyrank_dataset columns[2];
    const char *header[2];
} label_table;

/* Without memory for the rows' numbers it has no data there, which the writer refuses. */
static anyrank_contents describe_labels(const cli_job *job, label_table *t) {
    const kmeans_state *s = job->state;
    *t =
        (label_table){s->result.labels,
                      .columns = {{"id", s->id_column ? &s->ids : &t->rows}, {"label", &t->labels}},
                      .header = {s->id_column ? "id" : "row", "label"}};
    if (has_suffix(s->labels_out, ".npy"))
        return (anyrank_contents){sizeof(anyrank_contents), t->columns + 1, .dataset_count = 1};
    const int64_t each = points_in_a_row(&t->labels);
    t->labels.axes = 1, t->labels.shape[0] *= each, t->labels.rows *= each,
    t->labels.first_row *= each;
    t->rows = t->labels, t->rows.type = ANYRANK_I64, t->rows.memory = ANYRANK_HOST;
    int64_t *numbers = t->rows.data =
        s->id_column ? NULL : calloc(t->rows.rows + 1, sizeof *numbers);
    for (int64_t i = 0; numbers && i < t->rows.rows; i++)
        numbers[i] = number_in_input(job, t->rows.first_row + i);
    return (anyrank_contents){sizeof(anyrank_contents), t->columns, 2, .header = t->header};
}

typedef struct {
    anyrank_dataset columns[2];
    const char **header; /* followed by the names that were made up */
} centroid_table;

/* Columns without names are called x1, x2 and so on. */
static anyrank_contents describe_centroids(const cli_job *job, centroid_table *t) {
    enum { NAME_BYTES = 24 };
    const kmeans_state *s = job->state;
    *t =
        (centroid_table){{{"centroids", &s->result.centroids}, {"count", &s->result.counts}}, NULL};
    if (has_suffix(s->centroids_out, ".npy"))
        return (anyrank_contents){sizeof(anyrank_contents), t->columns, .dataset_count = 1};
    const int64_t count = s->result.centroids.shape[1];
    t->header = calloc(count + 1, sizeof *t->header + NAME_BYTES);
    for (int64_t c = 0; t->header && c < count; c++) {
        char *made = (char *)(t->header + count + 1) + c * NAME_BYTES;
        snprintf(made, NAME_BYTES, "x%" PRId64, c + 1);
        t->header[c] = job->input.column_names ? job->input.column_names[c] : made;
    }
    if (t->header) t->header[count] = "count";
    return (anyrank_contents){sizeof(anyrank_contents), t->columns, 2, .header = t->header};
}

bool write_kmeans_tables(cli_job *job, output_files *files) {
    const kmeans_state *s = job->state;
    label_table labels = {0};
    centroid_table centroids = {0};
    anyrank_contents *next = files->contents + files->count;
    name_kmeans_tables(job, files);
    if (s->labels_out) *next++ = describe_labels(job, &labels);
    if (s->centroids_out) *next = describe_centroids(job, &centroids);
    const bool written = write_files(job, files);
    free(labels.rows.data), free(centroids.header);
    return written;
}
