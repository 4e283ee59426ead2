/* Checks what the caller gave, and takes all but the points into the back end's memory. */
#include "kmeans/problem.h"

#include "mpi/collective.h"
#include "runtime/arrays.h"
#include "runtime/options.h"

#include <inttypes.h>

/* These keep indices within a block in 32 bits. */
static const int64_t MOST_COLUMNS = 1 << 20, MOST_CLUSTERS = 1 << 24;

static bool check_options(ar_device *device, const anyrank_kmeans_options *o) {
    if (!(o->label_tolerance <= 1))
        return ar_refuse(device, "`label_tolerance` is a share, so it cannot be above 1");
    if (o->restarts < 1) return ar_refuse(device, "`restarts` must be at least 1");
    if (ar_present(o->model) && ar_present(o->centroids))
        return ar_refuse(device, "give `model` or `centroids`, not both");
    if (o->cluster_list_length &&
        (o->cluster_list_length < 0 || !o->cluster_list || o->clusters || o->last_clusters))
        return ar_refuse(device, "give `clusters` or a `cluster_list` with its length, not both");
    if (ar_is_sweep(o) && (ar_present(o->model) || ar_present(o->centroids)))
        return ar_refuse(device, "a range for `clusters` cannot start from given centroids");
    if (o->last_clusters && o->last_clusters < o->clusters)
        return ar_refuse(
            device, "the range for `clusters` is empty: it runs from %" PRId64 " up to %" PRId64,
            o->clusters, o->last_clusters);
    if (o->max_size && o->sample)
        return ar_refuse(device, "`max_size` does not go together with `sample`");
    if (o->precision && !ar_is_real(o->precision))
        return ar_refuse(device, "`precision` must be f32 or f64");
    return (o->inertia_tolerance >= 0 && o->memory_limit >= 0) ||
           ar_refuse(device, "`inertia_tolerance` and `memory_limit` must be 0 or more");
}

static int point_axes(const anyrank_kmeans_options *o, const anyrank_array *points) {
    return o->feature_axes ? points->axes - (int)ar_max(o->feature_axes, 0) : 1;
}

/* The same numbers with the first `axes` axes as one, and the others as a second if there are any.
 */
static anyrank_array flattened(const anyrank_array *array, int axes) {
    anyrank_array flat = *array, leading = *array;
    leading.axes = axes;
    const int64_t each = ar_row_items(&leading);
    flat.axes = 1 + (axes < array->axes);
    flat.shape[0] = ar_times(flat.shape[0], each), flat.rows = ar_times(flat.rows, each);
    flat.first_row = ar_times(flat.first_row, each);
    flat.shape[1] = 1;
    for (int axis = axes; axis < array->axes; axis++)
        flat.shape[1] = ar_times(flat.shape[1], array->shape[axis]);
    return flat;
}

static bool check_shape(const ar_kmeans *p, const anyrank_array *points) {
    ar_device *device = &p->ctx->device;
    const int64_t features = p->options->feature_axes;
    if (features == 0 && points->axes > 2)
        return ar_refuse(device,
                         "points must be a table with a row for each, not a %s array; "
                         "`feature_axes` can say how many of its last axes are features",
                         ar_shape_text(points).text);
    if (features < ANYRANK_NO_FEATURE_AXES || features >= points->axes ||
        point_axes(p->options, points) == ANYRANK_MAX_AXES)
        return ar_refuse(
            device, "`feature_axes` must leave from 1 to %d axes of the %s array for the points",
            ANYRANK_MAX_AXES - 1, ar_shape_text(points).text);
    const anyrank_array flat = flattened(points, point_axes(p->options, points));
    if (flat.shape[0] < 1 || flat.shape[1] < 1)
        return ar_refuse(device, "there are no points: the array is %s",
                         ar_shape_text(points).text);
    if (flat.shape[0] > AR_MOST_ITEMS || flat.shape[1] > MOST_COLUMNS)
        return ar_refuse(device, "%s points are beyond the limit of 2^44 x 2^20",
                         ar_shape_text(points).text);
    return true;
}

/* Gives the split of the first axis. The checks that all arrays go through know neither narrow
 * types nor row sources, so they see a stand-in. */
static bool check_points(ar_kmeans *p, const anyrank_array *points, int64_t **starts) {
    anyrank_context *ctx = p->ctx;
    const anyrank_kmeans_options *o = p->options;
    anyrank_array wide = points ? *points : (anyrank_array){0};
    const int64_t kind = 2L * wide.type + (o->row_source != NULL);
    int64_t kinds[] = {kind, -kind};
    ar_max_words(&ctx->comm, kinds, 2);
    if (ar_is_narrow(wide.type)) wide.type = o->precision ? o->precision : ar_precision(wide.type);
    if (o->row_source) wide.data = &wide;
    anyrank_array dense = wide;
    if (dense.row_starts) dense.data = &dense, dense.row_starts = dense.columns = NULL;
    if (points && points->row_starts &&
        (ar_is_narrow(points->type) || o->row_source || o->feature_axes))
        ar_refuse(&ctx->device,
                  "sparse points must be a table of f32 or f64, without `feature_axes`");
    if (ar_require_dense_real(ctx, &dense, "points") && o->precision && o->precision != wide.type)
        ar_refuse(&ctx->device, "`precision` is for narrow points; others keep their own");
    if (!ar_agree(&ctx->comm) || !ar_partition_of(&ctx->comm, &wide, "points", starts))
        return false;
    p->type = wide.type;
    if (kinds[0] != -kinds[1])
        return ar_refuse(&ctx->device, "points: the ranks differ on its type, or on `row_source`");
    return check_shape(p, &wide);
}

static void describe_points(ar_kmeans *p, const anyrank_array *points, const int64_t *starts) {
    const int rank = p->ctx->comm.rank, axes = point_axes(p->options, points);
    anyrank_array own = ar_with_rows(points, (ar_range){starts[rank], starts[rank + 1]});
    if (p->options->row_source) own.data = NULL;
    if (points->replicated && own.data)
        own.data = ar_offset(own.data, own.first_row * ar_row_bytes(&own));
    p->like = own;
    p->like.row_starts = p->like.columns = NULL;
    p->like.type = ANYRANK_I32, p->like.axes = axes,
    p->like.memory = p->ctx->device.backend->memory;
    for (int axis = axes; axis < ANYRANK_MAX_AXES; axis++)
        p->like.shape[axis] = 0;
    *p->store = (ar_store){.stored = flattened(&own, axes),
                           .source = p->options->row_source,
                           .granule = ar_row_items(&p->like),
                           .may_overwrite = p->options->overwrite_points};
    const anyrank_array *stored = &p->store->stored;
    p->rows = stored->shape[0];
    p->columns = (int)stored->shape[1];
    p->points = (ar_points){.rows = stored->rows,
                            .first_row = stored->first_row,
                            .columns = p->columns,
                            .encoding.code = ar_narrow_code(stored->type)};
}

static bool take_weights(ar_kmeans *p, int64_t *starts) {
    const anyrank_array *given = p->options->weights;
    const bool shaped = p->like.axes > 1 && ar_same_shape(given, &p->like);
    const anyrank_array weights = shaped ? flattened(given, given->axes) : *given;
    if (ar_require_dense_real(p->ctx, given, "weights") &&
        (weights.shape[0] != p->rows || ar_row_items(&weights) != 1))
        ar_refuse(&p->ctx->device,
                  "`weights` must have one weight for each of the %" PRId64 " points, but it is %s",
                  p->rows, ar_shape_text(given).text);
    for (int r = 0; r <= p->ctx->comm.ranks; r++)
        starts[r] *= p->store->granule;
    return ar_agree(&p->ctx->comm) &&
           ar_redistribute(p->ctx, &weights, "weights", p->type, starts, &p->weights);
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

static bool take_column_means(ar_kmeans *p) {
    anyrank_array means;
    p->column_means = ar_allocate(&p->ctx->device, AR_HOST, p->columns, sizeof *p->column_means);
    const anyrank_array *given = p->options->column_means;
    if (given->axes != 1 || given->shape[0] != p->columns || !ar_is_real(given->type))
        ar_refuse(&p->ctx->device,
                  "`column_means` must have a real number for each of the %d columns", p->columns);
    if (!ar_agree(&p->ctx->comm) ||
        !ar_replicate(p->ctx, given, "the column means", ANYRANK_F64, &means) ||
        !ar_require_values(p->ctx, &means, "the column means", AR_FINITE, "finite", NULL))
        return false;
    ar_fetch(&p->ctx->device, p->column_means, means.data, p->columns * (int64_t)sizeof(double));
    return true;
}

static bool count_clusters(ar_kmeans *p) {
    ar_device *device = &p->ctx->device;
    const anyrank_kmeans_options *o = p->options;
    const int64_t asked = o->clusters;
    int64_t least = ar_present(&p->start) ? p->start.rows : ar_swept_clusters(o, 0), k = least;
    if (o->last_clusters && least > 0) k = ar_swept_clusters(o, ar_sweep_length(o) - 1);
    for (int64_t i = 0; i < o->cluster_list_length; i++)
        least = ar_min(least, o->cluster_list[i]), k = ar_max(k, o->cluster_list[i]);
    p->fitting = !ar_present(o->model) && !(ar_present(&p->start) && o->iterations == 0);
    p->clusters = (int)k;
    if (asked && asked != least)
        return ar_refuse(device, "`clusters` is %" PRId64 ", but %" PRId64 " centroids were given",
                         asked, k);
    if (least < 1 || k > MOST_CLUSTERS)
        return ar_refuse(device, "`clusters` must be from 1 to 2^24, not %" PRId64,
                         least < 1 ? least : k);
    if (p->fitting && k > p->rows)
        return ar_refuse(device, "`clusters` is %" PRId64 ", but there are only %" PRId64 " points",
                         k, p->rows);
    if (p->fitting && o->sample && k > o->sample)
        return ar_refuse(device,
                         "`sample` has %" PRId64 " rows, fewer than the %" PRId64 " clusters",
                         o->sample, k);
    if (o->max_size && ar_times(least, o->max_size) < p->rows)
        return ar_refuse(device,
                         "%" PRId64 " clusters of `max_size` %" PRId64 " cannot hold %" PRId64
                         " points; it must be at least %" PRId64,
                         least, o->max_size, p->rows, ar_ceil_div(p->rows, least));
    if (o->max_size && p->ctx->checkpoints.store)
        return ar_refuse(device, "`max_size` does not go together with `checkpoint`");
    if (o->nearest > least)
        return ar_refuse(device,
                         "`nearest` is %" PRId64 ", but there are only %" PRId64 " clusters",
                         o->nearest, least);
    return true;
}

bool ar_kmeans_take_inputs(ar_kmeans *p, const anyrank_array *points) {
    anyrank_context *ctx = p->ctx;
    const anyrank_kmeans_options *options = p->options;
    int64_t *starts;
    check_options(&ctx->device, options);
    if (!check_points(p, points, &starts)) return false;
    describe_points(p, points, starts);
    p->kernels = AR_KERNELS(kmeans, &ctx->device, p->type);
    p->ranges = ar_allocate(&ctx->device, AR_HOST, p->columns + 1, sizeof *p->ranges);
    p->mean = ar_zeroed(&ctx->device, AR_HOST, p->columns, sizeof *p->mean);
    p->scale = ar_allocate(&ctx->device, AR_HOST, p->columns, sizeof *p->scale);
    if (!ar_agree(&ctx->comm)) return false;
    for (int c = 0; c < p->columns; c++)
        p->scale[c] = 1;

    if ((ar_present(options->weights) && !take_weights(p, starts)) ||
        (ar_present(options->centroids) && !take_start(p)) ||
        (ar_present(options->model) && !take_model(p)) ||
        (ar_present(options->column_means) && !take_column_means(p)))
        return false;
    if (options->cluster_list_length)
        ar_require_same_bytes(ctx, options->cluster_list,
                              options->cluster_list_length * (int64_t)sizeof(int64_t),
                              "cluster_list");
    count_clusters(p);
    return ar_agree(&ctx->comm) && (!points->row_starts || ar_take_sparse_points(p));
}
