/* What anyrank kmeans reads. */
#include "kmeans.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool check_options(cli_job *job, const char *start) {
    const kmeans_state *s = job->state;
    if (!s->clusters.values[0] && !start && !s->model_source)
        return refuse(job, "kmeans needs -k, --init FILE or --model FILE");
    if (s->weight_column && s->weights_source)
        return refuse(job, "give --weights or --weight-column, not both");
    return !(s->id_column || s->weight_column) || s->feature_axes < 0 || s->feature_axes == 1 ||
           refuse(job, "--id and --weight-column pick from a table, which has one feature axis");
}

/* A model that has none is refused only if there is a gap to fill. */
static bool read_column_means(cli_job *job) {
    kmeans_state *s = job->state;
    if (s->options.missing != ANYRANK_MISSING_MEAN) return true;
    if (find_given(job, s->model_source)) {
        const given_array *given = find_given(job, "<column_means>");
        if (given) s->column_means = given->array;
        return true;
    }
    const anyrank_read_options options = {.size = sizeof options, .usual_dataset = "/column_means"};
    const anyrank_status status =
        anyrank_read(job->ctx, s->model_source, &options, &s->column_means, NULL);
    return status == ANYRANK_ERROR_INPUT || check(job, status);
}

static bool read_model(cli_job *job, anyrank_source_info *info) {
    kmeans_state *s = job->state;
    static char text[60001];
    const bool is_file = !find_given(job, s->model_source);
    if (s->init || s->options.standardize || (is_file && s->options.metric != ANYRANK_EUCLIDEAN) ||
        job->settings.iterations > 0)
        return refuse(job, "--model brings its own centroids, scaling and metric, and only labels");
    if (!is_file)
        return read_extra_with_info(job, s->model_source, (anyrank_read_options){0}, &s->model,
                                    info);
    if (!check(job, anyrank_read_attribute(job->ctx, s->model_source, "report", text, sizeof text)))
        return false;
    json_t *report = json_loads(text, 0, NULL);
    const char *metric = NULL;
    json_unpack(report, "{s{ss}}", "result", "metric", &metric);
    if (metric && strcmp(metric, "cosine") == 0) s->options.metric = ANYRANK_COSINE;
    json_decref(report);
    if (!metric) return refuse(job, "%s is not an output of anyrank kmeans", s->model_source);
    const anyrank_read_options options = {.size = sizeof options, .usual_dataset = "/model"};
    return read_sources(job, &s->model_source, 1, &options, &s->model, info);
}

/* One column of the points' own files, with the same rows. */
static bool read_column(cli_job *job, const char *option, const char *column,
                        anyrank_read_options options, anyrank_array *array) {
    if (!column) return true;
    const anyrank_read_options *given = &job->settings.read;
    options.size = sizeof options, options.columns = column;
    options.rows = given->rows, options.header = given->header,
    options.thousands = given->thousands;
    options.keep_missing = given->keep_missing;
    if (!read_sources(job, job->arguments.operands, job->arguments.operand_count, &options, array,
                      NULL))
        return false;
    return array->type == ANYRANK_U8 || array->axes == 1 || array->shape[1] == 1 ||
           refuse(job, "%s takes one column", option);
}

static bool read_points(cli_job *job) {
    kmeans_state *s = job->state;
    anyrank_read_options *read = &job->settings.read;
    anyrank_source_info model = {.size = sizeof model};
    if (s->model_source && !(read_model(job, &model) && read_column_means(job))) return false;
    const char *const parts[] = {read->exclude, s->id_column, s->weight_column};
    char exclude[4096] = "";
    for (int i = 0; i < COUNT(parts); i++)
        if (parts[i])
            snprintf(exclude + strlen(exclude), sizeof exclude - strlen(exclude), "%s%s",
                     *exclude ? "," : "", parts[i]);
    job->names = copy_names(model.column_names, s->model.shape[1]);
    if (s->id_column || s->weight_column) read->exclude = exclude;
    read->names = job->names;
    read->keep_narrow = read->skip_ids = true;
    read->keep_missing = s->options.missing != ANYRANK_MISSING_REFUSE;
    read->memory_limit = s->options.memory_limit ? s->options.memory_limit : INT64_MAX;
    const bool found = read_main(job, NULL, &s->points);
    read->exclude = parts[0], read->names = NULL;
    /* Then the features are not the columns. */
    if (s->feature_axes >= 0 && s->feature_axes != s->points.axes - 1)
        job->input.column_names = NULL;
    return found;
}

/* Gives the number of a table's columns if the last is called count, as in --centroids-out. It must
 * come before the points, whose description a later one would replace. */
static bool count_columns_with_counts(cli_job *job, const char *start, int64_t *columns) {
    anyrank_source_info info = {.size = sizeof info};
    anyrank_array table = {0};
    *columns = 0;
    if (!start || !has_suffix(start, ".csv")) return true;
    if (!read_extra_with_info(job, start,
                              (anyrank_read_options){.rows = ":1", .header_if_in_doubt = true},
                              &table, &info))
        return false;
    if (info.column_names && strcmp(info.column_names[table.shape[1] - 1], "count") == 0)
        *columns = table.shape[1];
    anyrank_free(job->ctx, &table);
    return true;
}

static bool read_start(cli_job *job, const char *start, int64_t columns_with_counts) {
    kmeans_state *s = job->state;
    int64_t features = 1;
    for (int64_t axis = s->feature_axes < 0 ? 1 : s->points.axes - s->feature_axes;
         axis < s->points.axes; axis++)
        features *= axis >= 0 ? s->points.shape[axis] : 1;
    const char **names = copy_names(job->input.column_names, features);
    const bool found =
        read_extra(job, start,
                   (anyrank_read_options){
                       .precision = s->options.precision,
                       .usual_dataset = "/centroids",
                       .names = names,
                       .exclude = !names && columns_with_counts == features + 1 ? "count" : NULL,
                       .header_if_in_doubt = columns_with_counts > 0},
                   &s->centroids);
    free(names);
    return found;
}

bool read_kmeans_inputs(cli_job *job) {
    static const option_spec ways = {.value = "kmeans++|random|first"};
    kmeans_state *s = job->state;
    anyrank_kmeans_options *o = &s->options;
    const char *start = s->init && parse_choice(&ways, s->init, &o->init) ? s->init : NULL;
    int64_t columns_with_counts;
    if (!check_options(job, start) ||
        !count_columns_with_counts(job, start, &columns_with_counts) || !read_points(job))
        return false;
    const anyrank_type stored = s->points.type, asked = job->settings.read.precision;
    o->precision = asked ? asked
                   : stored == ANYRANK_F32 || stored == ANYRANK_F16 || stored == ANYRANK_BF16
                       ? ANYRANK_F32
                       : ANYRANK_F64;
    const int64_t *values = s->clusters.values;
    if (s->clusters.length)
        o->cluster_list = values, o->cluster_list_length = s->clusters.length;
    else
        o->clusters = values[0], o->last_clusters = values[1], o->cluster_step = values[2];
    o->feature_axes = s->feature_axes < 0 ? 0
                      : s->feature_axes   ? s->feature_axes
                                          : ANYRANK_NO_FEATURE_AXES;
    o->row_source = job->input.row_source;
    o->centroids = &s->centroids;
    o->weights = &s->weights;
    o->model = &s->model, o->column_means = &s->column_means;
    o->seed = job->settings.seed;
    o->iterations = job->settings.iterations;
    o->max_iterations = job->settings.max_iterations;
    o->overwrite_points = job->settings.repeat == 0 && !find_given(job, job->arguments.operands[0]);
    o->all_distances = s->all_distances;
    return read_start(job, start, columns_with_counts) &&
           read_extra(
               job, s->weights_source,
               (anyrank_read_options){.precision = o->precision, .vector = s->feature_axes < 0},
               &s->weights) &&
           read_column(job, "--weight-column", s->weight_column,
                       (anyrank_read_options){.precision = o->precision}, &s->weights) &&
           read_column(
               job, "--id", s->labels_out ? s->id_column : NULL,
               (anyrank_read_options){.keep_text = true, .ragged = true, .keep_integers = true},
               &s->ids);
}
