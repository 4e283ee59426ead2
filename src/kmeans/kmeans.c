/* k-means from end to end: prepare, run the starts, and report in the input's units. */
#include "kmeans/problem.h"

#include "mpi/collective.h"
#include "numerics/portable.h"
#include "runtime/arrays.h"
#include "runtime/call.h"

enum { CENTRE_SAMPLE = 64 };

static bool wants_filter(const ar_kmeans *p) {
    /* Beyond this many columns the filter's error bound excludes nothing. */
    if (p->columns > 1 << 17 || p->options->filter == ANYRANK_OFF) return false;
    return p->options->filter == ANYRANK_ON || p->kernels->filter_pays(p->columns, p->clusters);
}

static bool reserve(const ar_kmeans *p) {
    const anyrank_kmeans_options *o = p->options;
    const double size = (double)ar_type_bytes(p->type), row = size * p->columns;
    const bool copies = (o->standardize || o->metric == ANYRANK_COSINE) && !p->may_overwrite;
    const double each = (o->restarts > 1 ? 8 : 4) + (ar_seeding_width(p) ? 8 + 2 * size : size) +
                        (copies ? row : 0) + (o->all_distances ? size * p->clusters : 0) +
                        (wants_filter(p) ? p->kernels->filter_bytes(p->columns) : 0);
    const double tables = row * (12.0 * p->clusters + 4.0 * ar_seeding_width(p));
    return ar_reserve(p->ctx, AR_BACKEND, each * (double)p->points.rows + tables, "k-means");
}

/* The filter rounds points relative to a centre. No label depends on which, so each rank takes the
 * mean of its own first rows. */
static void centre_search(ar_kmeans *p) {
    ar_device *device = &p->ctx->device;
    const int64_t rows = ar_min(p->points.rows, CENTRE_SAMPLE);
    void *sample = ar_allocate(device, AR_HOST, ar_centroid_bytes(p, rows), 1);
    double *centre = ar_zeroed(device, AR_HOST, p->columns, sizeof *centre);
    if (!centre) return;
    ar_fetch(device, sample, p->points.data, ar_centroid_bytes(p, rows));
    for (int c = 0; c < p->columns; c++) {
        for (int64_t row = 0; row < rows; row++)
            centre[c] += ar_get(sample, p->type, row * p->columns + c) / (double)rows;
        if (p->type == ANYRANK_F32) centre[c] = (float)centre[c];
        const double above = ar_from_order_key(p->ranges[c].most) - centre[c];
        const double below = ar_from_order_key(p->ranges[c].negated_least) + centre[c];
        p->search.reach = fmax(p->search.reach, fmax(above, below));
    }
    if (p->options->metric == ANYRANK_COSINE) p->search.reach = 2;
    p->search.centre = ar_upload(device, centre, p->columns, sizeof *centre);
}

static bool open_search(ar_kmeans *p) {
    p->search = (ar_search){.points = p->points,
                            .most_centroids = (int)ar_max(p->clusters, ar_seeding_width(p)),
                            .filtered = wants_filter(p)};
    if (p->search.filtered) centre_search(p);
    p->kernels->open_search(&p->ctx->device, &p->search);
    return ar_agree(&p->ctx->comm);
}

static bool name_problem(const ar_kmeans *p) {
    const anyrank_kmeans_options *o = p->options;
    /* The starts that are over have met the limit. */
    const double limit = o->restarts > 1 ? (double)ar_max(o->iterations, o->max_iterations) : 0;
    const ar_named_setting settings[] = {{"clusters", p->clusters},
                                         {"init", o->init},
                                         {"restarts", (double)o->restarts},
                                         {"seed.high", (double)(o->seed >> 32)},
                                         {"seed.low", (uint32_t)o->seed},
                                         {"standardize", o->standardize},
                                         {"metric", o->metric},
                                         {"tolerance", o->tolerance},
                                         {"label_tolerance", o->label_tolerance},
                                         {"iterations", o->iterations >= 0},
                                         {"max_iterations", limit}};
    const ar_part arrays[] = {
        {"points", p->input}, {"weights", p->weights}, {"centroids", p->start}};
    return ar_name_problem(p->ctx, &(ar_problem){"kmeans", settings, AR_COUNT(settings), 11, arrays,
                                                 AR_COUNT(arrays), 3});
}

static anyrank_array for_each_point(const ar_kmeans *p, anyrank_type type, void *data) {
    return (anyrank_array){.type = type,
                           .memory = p->input.memory,
                           .axes = 1,
                           .shape = {p->rows},
                           .first_row = p->points.first_row,
                           .rows = p->points.rows,
                           .data = data};
}

static void measure_distances(const ar_kmeans *p, const ar_kmeans_run *run, anyrank_array *out) {
    ar_device *device = &p->ctx->device;
    *out = for_each_point(p, p->type,
                          ar_allocate(device, AR_BACKEND, p->points.rows, ar_type_bytes(p->type)));
    if (!out->data) return;
    p->kernels->measure(device, &p->points, run->centroids, run->labels, out->data);
    p->kernels->take_roots(device, out->data, out->rows, p->unit);
}

static void measure_all_distances(const ar_kmeans *p, const ar_kmeans_run *run,
                                  anyrank_array *out) {
    ar_device *device = &p->ctx->device;
    *out = for_each_point(
        p, p->type,
        ar_allocate(device, AR_BACKEND, p->points.rows, p->clusters * ar_type_bytes(p->type)));
    out->axes = 2, out->shape[1] = p->clusters;
    if (!out->data) return;
    p->kernels->measure_all(device, &p->points, run->centroids, p->clusters, out->data);
    p->kernels->take_roots(device, out->data, out->rows * p->clusters, p->unit);
}

/* Points that were scaled down may lie further apart than the precision can say. */
static bool check_distances(const ar_kmeans *p, const anyrank_array *distances) {
    return !ar_present(distances) || p->unit <= 1 ||
           (ar_agree(&p->ctx->comm) &&
            ar_require_values(p->ctx, distances, "the distances", AR_FINITE,
                              "within the precision's range", NULL));
}

/* Brings a centroid to the input's units, and keeps it in the model's. The fused operation is a
 * call on some machines, and is needed only where there is a scale. */
static void unscale(const ar_kmeans *p, void *centroid, double *restrict in_model) {
    const double *restrict scale = p->scale, *restrict mean = p->mean, unit = p->unit;
    const bool single = p->type == ANYRANK_F32;
    for (int c = 0, columns = p->columns; c < columns; c++) {
        in_model[c] = (single ? ((float *)centroid)[c] : ((double *)centroid)[c]) * unit;
        const double value =
            scale[c] == 1 ? in_model[c] + mean[c] : fma(in_model[c], scale[c], mean[c]);
        if (single)
            ((float *)centroid)[c] = (float)value;
        else
            ((double *)centroid)[c] = value;
    }
}

static void report(const ar_kmeans *p, const ar_kmeans_run *run, anyrank_kmeans_result *result) {
    ar_device *device = &p->ctx->device;
    const int64_t d = p->columns;
    const long double unit = (long double)p->weight_unit * p->unit * p->unit;
    result->inertia = ar_in_units(p->ctx, "the inertia", run->inertia, unit, ANYRANK_F64);
    result->history = run->monitor.history;
    result->labels = for_each_point(p, ANYRANK_I32, run->labels);
    result->counts = ar_host_array(device, ANYRANK_I64, p->clusters, 0);
    result->centroids = ar_host_array(device, p->type, p->clusters, d);
    result->model = ar_host_array(device, ANYRANK_F64, p->clusters + 2, d);
    if (ar_failed(device)) return;

    double *model = result->model.data;
    memcpy(model, p->mean, d * sizeof *model);
    memcpy(model + d, p->scale, d * sizeof *model);
    ar_fetch(device, result->centroids.data, run->centroids, ar_centroid_bytes(p, p->clusters));
    for (int64_t cluster = 0; cluster < p->clusters; cluster++)
        unscale(p, ar_offset(result->centroids.data, ar_centroid_bytes(p, cluster)),
                model + (2 + cluster) * d);

    int empty = 0;
    for (int cluster = 0; cluster < p->clusters; cluster++) {
        ((int64_t *)result->counts.data)[cluster] = run->counts[cluster].count;
        empty += run->counts[cluster].empty;
    }
    if (empty && p->fitting)
        ar_warn_of_input(
            p->ctx,
            "%d of the %d clusters %s empty; there may be fewer distinct points than clusters",
            empty, p->clusters, empty == 1 ? "is" : "are");
}

static void run(ar_kmeans *p, const anyrank_array *points, anyrank_kmeans_result *result) {
    if (!ar_kmeans_take_inputs(p, points) || !reserve(p) || !name_problem(p)) return;
    const double start = ar_clock_start(p->ctx);
    ar_kmeans_run best;
    if (!ar_kmeans_scale(p) || !open_search(p) || !ar_best_of_starts(p, &best)) return;
    if (p->options->distances) measure_distances(p, &best, &result->distances);
    if (p->options->all_distances) measure_all_distances(p, &best, &result->all_distances);
    result->outcome = best.monitor.outcome;
    result->outcome.seconds = ar_clock_stop(p->ctx, start);
    if (ar_present(p->options->model)) result->outcome.stop = ANYRANK_STOP_DONE;
    if (check_distances(p, &result->distances) && check_distances(p, &result->all_distances))
        report(p, &best, result);
}

#define FIELD(...) AR_FIELD(anyrank_kmeans_options, __VA_ARGS__)
#define ARRAY(member) AR_FIELD(anyrank_kmeans_result, member)

static const ar_struct_type OPTIONS = {&(const anyrank_kmeans_options)ANYRANK_KMEANS_OPTIONS,
                                       (const ar_field[]){FIELD(clusters),
                                                          FIELD(init),
                                                          FIELD(centroids, AR_FIELD_ARRAY),
                                                          FIELD(model, AR_FIELD_ARRAY),
                                                          FIELD(restarts),
                                                          FIELD(seed),
                                                          FIELD(weights, AR_FIELD_ARRAY),
                                                          FIELD(standardize),
                                                          FIELD(metric),
                                                          FIELD(tolerance),
                                                          FIELD(label_tolerance),
                                                          FIELD(max_iterations),
                                                          FIELD(iterations),
                                                          FIELD(distances),
                                                          FIELD(filter),
                                                          FIELD(overwrite_points, AR_FIELD_LOCAL),
                                                          FIELD(all_distances, .added = true),
                                                          {0}}};
static const ar_struct_type RESULT = {
    &(const anyrank_kmeans_result)ANYRANK_KMEANS_RESULT,
    (const ar_field[]){ARRAY(labels),
                       ARRAY(distances),
                       ARRAY(centroids),
                       ARRAY(counts),
                       ARRAY(history),
                       ARRAY(model),
                       AR_FIELD(anyrank_kmeans_result, all_distances, .added = true),
                       {0}}};

void anyrank_kmeans_options_init(anyrank_kmeans_options *options, size_t size) {
    ar_initialise(&OPTIONS, options, size);
}

void anyrank_kmeans_result_init(anyrank_kmeans_result *result, size_t size) {
    ar_initialise(&RESULT, result, size);
}

anyrank_status anyrank_kmeans(anyrank_context *ctx, const anyrank_array *points,
                              const anyrank_kmeans_options *given, anyrank_kmeans_result *out) {
    if (!ctx) return ANYRANK_ERROR_INPUT;
    const ar_scope scope = ar_enter(ctx, AR_PHASE_CHECK);
    anyrank_kmeans_options options;
    anyrank_kmeans_result result = ANYRANK_KMEANS_RESULT;
    ar_require_result(ctx, out);
    if (ar_take_options(ctx, &OPTIONS, given, &options))
        run(&(ar_kmeans){.ctx = ctx, .options = &options}, points, &result);
    return ar_leave_with_result(ctx, scope, &RESULT, &result, out);
}

void anyrank_kmeans_free(anyrank_context *ctx, anyrank_kmeans_result *result) {
    ar_free_result(ctx, &RESULT, result);
}
