/* Checks what the caller gave, and brings it into the back end's memory. */
#include "kmeans/problem.h"

#include "mpi/collective.h"
#include "runtime/arrays.h"
#include "runtime/options.h"

#include <inttypes.h>

/* Limbs count up to 2^36 points; the other two keep indices within a block in 32 bits. */
static const int64_t MOST_ROWS = INT64_C(1) << 36, MOST_COLUMNS = 1 << 20, MOST_CLUSTERS = 1 << 24;

static bool check_options(ar_device *device, const anyrank_kmeans_options *o) {
    if (!(o->label_tolerance <= 1))
        return ar_refuse(device, "`label_tolerance` is a share, so it cannot be above 1");
    if (o->restarts < 1) return ar_refuse(device, "`restarts` must be at least 1");
    if (ar_present(o->model) && ar_present(o->centroids))
        return ar_refuse(device, "give `model` or `centroids`, not both");
    return ar_require_not_negative(device, "tolerance", o->tolerance) &&
           ar_require_not_negative(device, "max_iterations", (double)o->max_iterations) &&
           ar_require_choice(device, "init", o->init, ANYRANK_INIT_FIRST + 1) &&
           ar_require_choice(device, "metric", o->metric, ANYRANK_COSINE + 1) &&
           ar_require_choice(device, "filter", o->filter, ANYRANK_OFF + 1);
}

static bool check_points(anyrank_context *ctx, const anyrank_array *points) {
    if (!ar_require_dense_real(ctx, points, "points")) return false;
    if (points->axes > 2)
        return ar_refuse(&ctx->device, "points must be a table with a row for each, not a %s array",
                         ar_shape_text(points).text);
    if (points->shape[0] < 1 || ar_row_items(points) < 1)
        return ar_refuse(&ctx->device, "there are no points: the array is %s",
                         ar_shape_text(points).text);
    if (points->shape[0] > MOST_ROWS || ar_row_items(points) > MOST_COLUMNS)
        return ar_refuse(&ctx->device, "%s points are beyond the limit of 2^36 x 2^20",
                         ar_shape_text(points).text);
    return true;
}

static bool take_weights(ar_kmeans *p) {
    const anyrank_array *weights = p->options->weights;
    if (ar_require_dense_real(p->ctx, weights, "weights") &&
        (weights->shape[0] != p->rows || ar_row_items(weights) != 1))
        ar_refuse(&p->ctx->device,
                  "`weights` must have one weight for each of the %" PRId64 " points, but it is %s",
                  p->rows, ar_shape_text(weights).text);
    return ar_agree(&p->ctx->comm) &&
           ar_redistribute(p->ctx, weights, "weights", p->type, p->starts, &p->weights);
}

/* A whole, finite table with the points' columns, below `headings` rows that are not centroids. */
static bool replicate_table(ar_kmeans *p, const anyrank_array *given, const char *name,
                            int headings, anyrank_type type, anyrank_array *whole) {
    if (ar_require_dense_real(p->ctx, given, name) &&
        (given->axes > 2 || ar_row_items(given) != p->columns || given->shape[0] <= headings))
        ar_refuse(&p->ctx->device, "%s must have the points' %d columns, but the shape is %s", name,
                  p->columns, ar_shape_text(given).text);
    return ar_agree(&p->ctx->comm) && ar_replicate(p->ctx, given, name, type, whole) &&
           ar_require_values(p->ctx, whole, name, AR_FINITE, "finite", NULL);
}

static bool take_start(ar_kmeans *p) {
    if (!replicate_table(p, p->options->centroids, ar_name(&p->ctx->device, "centroids"), 0,
                         p->type, &p->start))
        return false;
    p->start.data =
        ar_upload(&p->ctx->device, p->start.data, p->start.rows, ar_row_bytes(&p->start));
    return true;
}

static bool take_model(ar_kmeans *p) {
    ar_device *device = &p->ctx->device;
    anyrank_array model;
    if (!replicate_table(p, p->options->model, ar_name(device, "model"), 2, ANYRANK_F64, &model))
        return false;
    const int64_t row_bytes = ar_row_bytes(&model);
    ar_fetch(device, p->mean, model.data, row_bytes);
    ar_fetch(device, p->scale, ar_offset(model.data, row_bytes), row_bytes);
    model.rows = model.shape[0] -= 2;
    model.data = ar_upload(device, ar_offset(model.data, 2 * row_bytes), model.rows, row_bytes);
    return ar_agree(&p->ctx->comm) && ar_replicate(p->ctx, &model, "the model", p->type, &p->start);
}

static bool count_clusters(ar_kmeans *p) {
    ar_device *device = &p->ctx->device;
    const int64_t asked = p->options->clusters, k = ar_present(&p->start) ? p->start.rows : asked;
    p->fitting =
        !ar_present(p->options->model) && !(ar_present(&p->start) && p->options->iterations == 0);
    p->clusters = (int)k;
    if (asked && asked != k)
        return ar_refuse(device, "`clusters` is %" PRId64 ", but %" PRId64 " centroids were given",
                         asked, k);
    if (k < 1 || k > MOST_CLUSTERS)
        return ar_refuse(device, "`clusters` must be from 1 to 2^24, not %" PRId64, k);
    if (p->fitting && k > p->rows)
        return ar_refuse(device, "`clusters` is %" PRId64 ", but there are only %" PRId64 " points",
                         k, p->rows);
    return true;
}

bool ar_kmeans_take_inputs(ar_kmeans *p, const anyrank_array *points) {
    anyrank_context *ctx = p->ctx;
    const anyrank_kmeans_options *options = p->options;
    if (check_options(&ctx->device, options)) check_points(ctx, points);
    if (!ar_agree(&ctx->comm) || !ar_partition_of(&ctx->comm, points, "points", &p->starts) ||
        !ar_redistribute(ctx, points, "points", ANYRANK_NO_TYPE, p->starts, &p->input))
        return false;
    p->type = points->type;
    p->kernels = ar_kernels_for(&ctx->device, p->type)->kmeans;
    p->rows = points->shape[0];
    p->columns = (int)ar_row_items(points);
    p->may_overwrite =
        options->overwrite_points || (!points->replicated && p->input.data != points->data);
    p->points = (ar_points){.data = p->input.data,
                            .rows = p->input.rows,
                            .first_row = p->input.first_row,
                            .columns = p->columns};
    p->ranges = ar_allocate(&ctx->device, AR_HOST, p->columns + 1, sizeof *p->ranges);
    p->mean = ar_zeroed(&ctx->device, AR_HOST, p->columns, sizeof *p->mean);
    p->scale = ar_allocate(&ctx->device, AR_HOST, p->columns, sizeof *p->scale);
    if (!ar_agree(&ctx->comm)) return false;
    for (int c = 0; c < p->columns; c++)
        p->scale[c] = 1;

    if ((ar_present(options->weights) && !take_weights(p)) ||
        (ar_present(options->centroids) && !take_start(p)) ||
        (ar_present(options->model) && !take_model(p)))
        return false;
    count_clusters(p);
    return ar_agree(&ctx->comm);
}
