/* k-means from end to end: prepare, run the starts, and report in the input's units. */
#include "kmeans/problem.h"

#include "base/array_kernels.h"
#include "kmeans/options.h"
#include "runtime/call.h"

/* As if the points were one plain array, however they are stored. */
static uint64_t hash_points(const ar_kmeans *p) {
    ar_device *device = &p->ctx->device;
    uint64_t sum = 0;
    const ar_array_kernels *kernels = AR_KERNELS(array, device, p->type);
    const int64_t most = ar_dense_rows_at_once(p);
    void *dense =
        p->points.starts ? ar_allocate(device, AR_BACKEND, ar_centroid_bytes(p, most), 1) : NULL;
    for (ar_chunk chunk = ar_chunks(p, AR_PLAIN); ar_next_chunk(&chunk);)
        for (int64_t done = 0; done < chunk.points.rows; done += most) {
            const ar_points some = ar_some_points(p, chunk.points, done, most);
            if (dense) p->kernels->decode(device, &some, NULL, NULL, some.rows, dense);
            sum += kernels->digest(device, dense ? dense : some.data,
                                   (chunk.points.first_row + done) * p->columns,
                                   some.rows * p->columns, false);
        }
    ar_free(device, dense);
    return sum;
}

static bool name_problem(const ar_kmeans *p) {
    const anyrank_kmeans_options *o = p->options;
    /* The starts and fits that are over have met the limit. */
    const double limit =
        o->restarts > 1 || ar_is_sweep(o) ? (double)ar_max(o->iterations, o->max_iterations) : 0;
    const ar_named_setting settings[] = {
        {"clusters", ar_is_sweep(o) ? (double)o->clusters : p->clusters},
        {"init", o->init},
        {"restarts", (double)o->restarts},
        {"seed.high", (double)(o->seed >> 32)},
        {"seed.low", (uint32_t)o->seed},
        {"standardize", o->standardize},
        {"metric", o->metric},
        {"tolerance", o->tolerance},
        {"label_tolerance", o->label_tolerance},
        {"iterations", o->iterations >= 0},
        {"max_iterations", limit},
        {"inertia_tolerance", o->inertia_tolerance},
        {"sample", (double)o->sample},
        {"clusters.last", (double)o->last_clusters},
        {"clusters.step", (double)o->cluster_step},
        {"missing", o->missing}};
    const uint64_t hashes = p->ctx->checkpoints.store ? hash_points(p) : 0;
    anyrank_array points = p->store->stored;
    points.type = p->type, points.row_starts = points.columns = NULL;
    const ar_part arrays[] = {
        {"points", points},
        {"weights", p->weights},
        {"centroids", p->start},
        {"cluster_list", o->cluster_list_length
                             ? ar_values(ANYRANK_I64, o->cluster_list, o->cluster_list_length)
                             : (anyrank_array){0}}};
    return ar_name_problem(p->ctx, &(ar_problem){"kmeans", settings, AR_COUNT(settings), arrays,
                                                 AR_COUNT(arrays), &hashes});
}

static bool fit(ar_kmeans *p, ar_kmeans_run *run) {
    if (!p->fitting || !p->options->sample || p->options->sample >= p->rows)
        return ar_open_search(p) && ar_kmeans_fit(p, p, run);
    ar_store store = {.granule = 1};
    ar_kmeans sample = {.ctx = p->ctx, .store = &store};
    p->search.bounded = false;
    const bool fitted =
        ar_open_search(p) && ar_draw_sample(p, &store, &sample) && ar_kmeans_fit(p, &sample, run);
    ar_close_store(&sample);
    return fitted;
}

static void solve(ar_kmeans *p, anyrank_kmeans_result *result) {
    const double start = ar_clock_start(p->ctx);
    ar_kmeans_run best;
    if (!ar_kmeans_scale(p) || !fit(p, &best) || !ar_measure_outputs(p, &best, result)) return;
    const double seconds = ar_clock_stop(p->ctx, start);
    ar_kmeans_report(p, &best, result);
    result->outcome.seconds = seconds;
}

static void run(ar_kmeans *p, const anyrank_array *points, anyrank_kmeans_result *result) {
    if (ar_kmeans_take_inputs(p, points) && ar_open_store(p, p->options->sample > 0) &&
        name_problem(p))
        solve(p, result);
    ar_close_store(p);
}

void anyrank_kmeans_options_init(anyrank_kmeans_options *options, size_t size) {
    ar_initialise(AR_KMEANS_OPTIONS.defaults, options, size);
}

void anyrank_kmeans_result_init(anyrank_kmeans_result *result, size_t size) {
    ar_initialise(&(anyrank_kmeans_result)ANYRANK_KMEANS_RESULT, result, size);
}

anyrank_status anyrank_kmeans(anyrank_context *ctx, const anyrank_array *points,
                              const anyrank_kmeans_options *given, anyrank_kmeans_result *out) {
    if (!ctx) return ANYRANK_ERROR_INPUT;
    const ar_scope scope = ar_enter(ctx, AR_PHASE_CHECK);
    anyrank_kmeans_options options;
    anyrank_kmeans_result result = ANYRANK_KMEANS_RESULT;
    ar_require_result(ctx, out, sizeof *out);
    const bool taken = ar_take_options(ctx, &AR_KMEANS_OPTIONS, given, &options);
    if (taken && ar_is_batch(&options))
        ar_kmeans_batch(ctx, &options, points, &result);
    else if (taken)
        run(&(ar_kmeans){.ctx = ctx, .options = &options, .store = &(ar_store){.granule = 1}},
            points, &result);
    return ar_leave_with_result(ctx, scope, &AR_KMEANS_RESULTS, &result, out);
}

void anyrank_kmeans_free(anyrank_context *ctx, anyrank_kmeans_result *result) {
    ar_free_result(ctx, &AR_KMEANS_RESULTS, result);
}
