/* What a k-means job reads: the points, and what must match their columns. */
#include "kmeans/job.h"

#include "kmeans/problem.h"

#include <jansson.h>
#include <string.h>

static bool is_csv(const char *path) {
    return path && ar_has_suffix(path, ".csv");
}

static bool check_options(ar_device *device, const ar_kmeans_request *r) {
    const anyrank_kmeans_options *o = &r->options;
    if (!o->clusters && !o->cluster_list_length && !o->centroids && !o->model)
        return ar_refuse(device, "kmeans needs `clusters`, or centroids from `init` or `model`");
    if (r->weight_column && o->weights)
        return ar_refuse(device, "give `weights` or `weight_column`, not both");
    return !(r->id_column || r->weight_column) || o->feature_axes == 0 || o->feature_axes == 1 ||
           ar_refuse(device,
                     "`id` and `weight_column` pick from a table, which has one feature axis");
}

/* A model that has none is refused only if there is a gap to fill. */
static bool read_column_means(anyrank_job *job, const char *path) {
    ar_kmeans_request *r = job->request;
    if (r->options.missing != ANYRANK_MISSING_MEAN) r->options.column_means = NULL;
    if (r->options.missing != ANYRANK_MISSING_MEAN || !path)
        return ar_read_extra(job, r->options.column_means, (anyrank_read_options){0}, NULL);
    const anyrank_read_options options = {.size = sizeof options, .usual_dataset = "/column_means"};
    r->options.column_means = &r->column_means;
    if (anyrank_read(job->ctx, path, &options, &r->column_means, NULL) == ANYRANK_ERROR_INPUT)
        job->ctx->device.error.status = ANYRANK_OK;
    return !ar_failed(&job->ctx->device);
}

static bool read_metric(anyrank_context *ctx, const char *path, anyrank_metric *metric) {
    char text[AR_LONGEST_ATTRIBUTE + 1];
    if (anyrank_read_attribute(ctx, path, "report", text, sizeof text)) return false;
    json_t *report = json_loads(text, 0, NULL);
    const char *name = NULL;
    json_unpack(report, "{s{ss}}", "result", "metric", &name);
    if (name && strcmp(name, "cosine") == 0) *metric = ANYRANK_COSINE;
    json_decref(report);
    return name || ar_refuse(&ctx->device, "%s is not an output of anyrank kmeans", path);
}

static bool read_model(anyrank_job *job, anyrank_source_info *info) {
    ar_kmeans_request *r = job->request;
    anyrank_kmeans_options *o = &r->options;
    const char *path = ar_source_of(o->model);
    if (r->has_init || o->centroids || o->standardize || (path && o->metric != ANYRANK_EUCLIDEAN) ||
        o->iterations > 0)
        return ar_refuse(&job->ctx->device,
                         "`model` brings its own centroids, scaling and metric, and only labels");
    const anyrank_read_options options = {.size = sizeof options, .usual_dataset = "/model"};
    ar_input *model = ar_input_of(o->model);
    return (!path || read_metric(job->ctx, path, &o->metric)) &&
           ar_read_input(job, model, &options, &model->array, info) && read_column_means(job, path);
}

static bool read_points(anyrank_job *job) {
    const ar_kmeans_request *r = job->request;
    const anyrank_kmeans_options *o = &r->options;
    anyrank_source_info model = {0};
    if (o->model && !read_model(job, &model)) return false;
    anyrank_read_options *read = &job->read;
    read->exclude =
        ar_join_lists(job, ar_join_lists(job, read->exclude, r->id_column), r->weight_column);
    read->names = o->batch ? NULL : model.column_names;
    read->keep_narrow = read->skip_ids = true;
    read->keep_missing = o->missing != ANYRANK_MISSING_REFUSE;
    const bool several = ar_is_batch(o);
    if (several && (is_csv(r->labels_out) || is_csv(r->centroids_out)))
        return ar_refuse(
            &job->ctx->device,
            "the labels and centroids of several problems fit no CSV file; name a .npy file");
    read->keep_sparse = !several && !o->feature_axes;
    read->memory_limit = several ? 0 : o->memory_limit ? o->memory_limit : INT64_MAX;
    if (!ar_read_main(job, r->points)) return false;
    /* Then the features are not the columns. */
    if (o->feature_axes && ar_max(o->feature_axes, 0) != r->points->axes - 1)
        job->input.column_names = NULL;
    return true;
}

/* The number of a table's columns if the last is called count, as in `centroids_out`; else 0. */
static bool count_columns_with_counts(anyrank_job *job, int64_t *columns) {
    const anyrank_array *start = ((const anyrank_kmeans_options *)job->request)->centroids;
    anyrank_source_info info;
    *columns = 0;
    if (!is_csv(ar_source_of(start))) return true;
    if (!ar_read_extra(job, start, (anyrank_read_options){.rows = ":1", .header_if_in_doubt = true},
                       &info))
        return false;
    if (info.column_names && strcmp(info.column_names[start->shape[1] - 1], "count") == 0)
        *columns = start->shape[1];
    return true;
}

static bool read_start(anyrank_job *job) {
    const ar_kmeans_request *r = job->request;
    const anyrank_kmeans_options *o = &r->options;
    const char *const *names = job->input.column_names;
    int64_t features = 1, with_counts;
    for (int64_t axis = o->feature_axes ? r->points->axes - ar_max(o->feature_axes, 0) : 1;
         axis < r->points->axes; axis++)
        features *= axis >= 0 ? r->points->shape[axis] : 1;
    return count_columns_with_counts(job, &with_counts) &&
           ar_read_extra(job, o->centroids,
                         (anyrank_read_options){
                             .precision = o->precision,
                             .usual_dataset = "/centroids",
                             .names = ar_is_batch(o) ? NULL : names,
                             .exclude = !names && with_counts == features + 1 ? "count" : NULL,
                             .header_if_in_doubt = with_counts > 0},
                         NULL);
}

/* One column of the points' own files, with the same rows. */
static bool read_column(anyrank_job *job, const char *option, const char *column,
                        anyrank_read_options options, anyrank_array *array) {
    if (!column) return true;
    ar_device *device = &job->ctx->device;
    const anyrank_read_options *main = &job->read;
    options.size = sizeof options, options.columns = column;
    options.rows = main->rows, options.header = main->header;
    options.thousands = main->thousands, options.keep_missing = main->keep_missing;
    const ar_input *points = ar_input_of(((const ar_kmeans_request *)job->request)->points);
    return ar_read_input(job, points, &options, array, NULL) &&
           (array->type == ANYRANK_U8 || array->axes == 1 || array->shape[1] == 1 ||
            ar_refuse(device, "%s takes one column", ar_name(device, option)));
}

bool ar_read_kmeans_inputs(anyrank_job *job) {
    ar_kmeans_request *r = job->request;
    anyrank_kmeans_options *o = &r->options;
    o->seed = job->settings.seed;
    o->iterations = job->settings.iterations, o->max_iterations = job->settings.max_iterations;
    if (!check_options(&job->ctx->device, r) || !read_points(job)) return false;
    o->precision = job->read.precision ? job->read.precision : ar_precision(r->points->type);
    o->row_source = job->input.row_source;
    o->overwrite_points = !job->settings.repeat && ar_source_of(r->points);
    const anyrank_read_options weights = {.precision = o->precision,
                                          .vector = !o->feature_axes && !o->batch},
                               ids = {.keep_text = true, .ragged = true, .keep_integers = true};
    if (!read_start(job) || !ar_read_extra(job, o->weights, weights, NULL)) return false;
    if (r->weight_column) o->weights = &r->weights;
    return read_column(job, "weight_column", r->weight_column,
                       (anyrank_read_options){.precision = o->precision}, &r->weights) &&
           read_column(job, "id", r->labels_out ? r->id_column : NULL, ids, &r->ids);
}
