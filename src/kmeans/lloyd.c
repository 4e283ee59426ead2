/* Lloyd's iteration: label the points, total the clusters' exact sums, take the means.
 * The host queues a batch of iterations, and then looks at how far they got. */
#include "kmeans/changes.h"

#include "base/exact_sum.h"
#include "mpi/collective.h"
#include "runtime/replay.h"

/* With more coordinates than this among the centroids, their sums' bytes cost more than a wait. */
enum { MOST_REDUCED_WHOLE = 1 << 16 };

typedef struct {
    const ar_kmeans *p;
    ar_kmeans_run *run;
    bool by_changes;
    ar_changes changes;
    ar_reduction words;       /* of all the sums, or of the changes' marks */
    ar_cluster_sums mine;     /* over this rank's points */
    ar_update update;         /* from the sums over everyone's */
    ar_lloyd_scalars scalars; /* the host's copy, as of its last look */
    ar_replay iterations;
} lloyd;

/* As many limbs as the column's values, times the weights, can reach. */
static ar_limb_span span_for(const ar_kmeans *p, const ar_column_range *column,
                             const ar_column_range *weights, int offset) {
    if (column->negated_lowest_bit == INT32_MIN) return (ar_limb_span){.offset = offset};
    const double size = ar_from_order_key(ar_max(column->most, column->negated_least));
    const int top = ilogb(size) + (weights ? 2 : 1);
    const int64_t lowest = ar_max(
        -column->negated_lowest_bit - (weights ? weights->negated_lowest_bit : 0), AR_LOWEST_BIT);
    const int of_term = top - (int)lowest, of_sum = of_term + ilogb((double)p->rows) + 1;
    return (ar_limb_span){
        offset, (int)ar_ceil_div(ar_max(of_term, of_sum - AR_TERM_BITS + 1), AR_LIMB_BITS),
        (int)lowest, of_sum};
}

static bool prepare(lloyd *l, const ar_kmeans_starts *starts) {
    const ar_kmeans *p = l->p;
    ar_device *device = &p->ctx->device;
    const ar_column_range *weights = &p->ranges[p->columns];
    const bool weighted = p->points.weights && weights->negated_lowest_bit != INT32_MIN;
    ar_limb_span *spans = ar_allocate(device, AR_HOST, p->columns + 1, sizeof *spans);
    int stride = 1;
    for (int c = 0; spans && c < p->columns; c++) {
        spans[c] = span_for(p, &p->ranges[c], weighted ? weights : NULL, stride);
        stride += spans[c].count;
    }
    const ar_limb_span weight =
        p->points.weights ? span_for(p, weights, NULL, stride) : AR_COUNT_SPAN;
    if (p->points.weights) stride += weight.count;
    if (spans) spans[p->columns] = weight;

    const int64_t words = (int64_t)p->clusters * stride + 1;
    if (!l->by_changes) l->words = ar_new_reduction(&p->ctx->comm, words);
    ar_lloyd_scalars *scalars = ar_allocate(device, AR_BACKEND, 1, sizeof *scalars);
    l->mine = (ar_cluster_sums){
        l->by_changes ? ar_zeroed(device, AR_BACKEND, words, sizeof(int64_t)) : l->words.mine,
        ar_upload(device, spans, p->columns + 1, sizeof *spans), p->clusters, stride,
        scalars ? &scalars->halted : NULL};
    l->update = (ar_update){
        .sums = l->mine,
        .columns = p->columns,
        .spherical = p->options->metric == ANYRANK_COSINE,
        .centroids = l->run->centroids,
        .earlier = ar_allocate(device, AR_BACKEND, ar_centroid_bytes(p, p->clusters), 1),
        .reference = starts->reference,
        .counts = ar_zeroed(device, AR_BACKEND, p->clusters, sizeof(ar_cluster_count)),
        .scalars = scalars};
    if (l->by_changes) l->changes = ar_new_changes(p, &l->mine, spans), l->words = l->changes.marks;
    l->update.sums.words = l->by_changes ? l->changes.packing.totals : l->words.total;
    ar_free(device, spans);
    if (!ar_agree(&p->ctx->comm)) return false;
    ar_fill(device, l->run->labels, 0xff, p->points.rows * (int64_t)sizeof(int32_t));
    return true;
}

static void queue_assignment(const lloyd *l) {
    const ar_kmeans *p = l->p;
    ar_begin_phase(&p->ctx->device, AR_PHASE_ASSIGN);
    for (ar_chunk chunk = ar_chunks(p, AR_TO_SEARCH); ar_next_chunk(&chunk);)
        p->kernels->assign(&p->ctx->device, &chunk.search, l->run->centroids, p->clusters,
                           ar_part_for(&chunk, l->run->labels, sizeof(int32_t)), &l->mine);
}

static bool queue_reduction(const lloyd *l) {
    ar_begin_phase(&l->p->ctx->device, AR_PHASE_UPDATE);
    return l->by_changes ? ar_add_changes(l->p, &l->changes)
                         : ar_queue_reduction(&l->p->ctx->comm, &l->words);
}

static bool queue_update(const lloyd *l) {
    if (!queue_reduction(l)) return false;
    l->p->kernels->update(&l->p->ctx->device, &l->update);
    return true;
}

static bool queue_iteration(void *l) {
    queue_assignment(l);
    return queue_update(l);
}

static bool look(lloyd *l) {
    return ar_look(&l->p->ctx->comm, &l->words, &l->scalars, l->update.scalars,
                   sizeof l->scalars) &&
           ar_check_or_abort(l->p->ctx);
}

static void go_on(lloyd *l, bool accepting_empty) {
    l->scalars.halted = 0;
    l->scalars.accepts_empty = accepting_empty;
    ar_copy(&l->p->ctx->device, l->update.scalars, &l->scalars, sizeof l->scalars);
}

static void copy_centroids(const lloyd *l, void *to, const void *from) {
    ar_copy(&l->p->ctx->device, to, from, ar_centroid_bytes(l->p, l->p->clusters));
}

static void fetch_counts(const lloyd *l) {
    ar_fetch(&l->p->ctx->device, l->run->counts, l->update.counts,
             l->p->clusters * (int64_t)sizeof *l->run->counts);
}

bool ar_measure_points(const ar_kmeans *p, const void *centroids, const int32_t *labels,
                       void *squares, double *total) {
    ar_sum sum = {0};
    for (ar_chunk chunk = ar_chunks(p, AR_AS_STORED); ar_next_chunk(&chunk);) {
        const ar_sum part = p->kernels->measure(
            &p->ctx->device, &chunk.points, centroids, ar_part_for(&chunk, labels, sizeof *labels),
            ar_part_for(&chunk, squares, ar_type_bytes(p->type)));
        for (int i = 0; i < AR_SUM_WORDS; i++)
            ((int64_t *)&sum)[i] += ((const int64_t *)&part)[i];
    }
    return ar_total(&p->ctx->comm, &sum, 1, total);
}

typedef struct {
    int64_t key, index;
} far_point;

static int farther_first(const void *first, const void *second) {
    const far_point *a = first, *b = second;
    return a->key != b->key ? ar_compare_integers(&b->key, &a->key)
                            : ar_compare_integers(&a->index, &b->index);
}

/* Lists the rank's points that are farthest from their centroids. A key of 0 stands for none. */
static void list_farthest(const ar_kmeans *p, void *squares, far_point *list, int count) {
    const int64_t size = ar_type_bytes(p->type);
    for (int i = 0; i < count; i++) {
        const ar_farthest found = p->kernels->farthest(&p->ctx->device, &p->points, squares);
        if (found.row < 0 || ar_failed(&p->ctx->device)) return;
        list[i] = (far_point){ar_magnitude_key(found.distance), p->points.first_row + found.row};
        ar_fill(&p->ctx->device, ar_offset(squares, found.row * size), 0, size);
    }
}

static void move_if_own(const lloyd *l, far_point point, int cluster) {
    const ar_kmeans *p = l->p;
    const int64_t row = point.index - p->points.first_row;
    if (!point.key || row < 0 || row >= p->points.rows) return;
    ar_chunk chunk = ar_chunks_from(p, AR_AS_STORED, row);
    if (ar_next_chunk(&chunk))
        p->kernels->reassign(&p->ctx->device, &chunk.search, row - chunk.offset, cluster,
                             ar_part_for(&chunk, l->run->labels, sizeof(int32_t)), &l->mine);
}

/* The farthest points of all join the empty clusters, in order. The lowest row wins a tie. */
static bool refill_empty_clusters(const lloyd *l) {
    const ar_kmeans *p = l->p;
    ar_device *device = &p->ctx->device;
    fetch_counts(l);
    int empty = 0;
    for (int cluster = 0; cluster < p->clusters; cluster++)
        empty += l->run->counts[cluster].empty;
    void *squares = ar_allocate(device, AR_BACKEND, p->points.rows, ar_type_bytes(p->type));
    far_point *list = ar_zeroed(device, AR_HOST, 3L * empty, sizeof *list);
    if (!ar_measure_points(p, l->run->centroids, l->run->labels, squares, &(double){0}) || !list)
        return false;
    list_farthest(p, squares, list, empty);
    ar_merge_lists(&p->ctx->comm, list, empty, sizeof *list, farther_first);
    for (int cluster = 0, next = 0; cluster < p->clusters; cluster++)
        if (l->run->counts[cluster].empty) move_if_own(l, list[next++], cluster);
    ar_free(device, squares), ar_free(device, list);
    return true;
}

/* Makes up to `count` iterations. One that leaves a cluster empty is the last. */
static bool iterate(lloyd *l, int64_t count) {
    if (!ar_queue_steps(&l->iterations, count) || !look(l)) return false;
    if (l->scalars.halted != AR_LLOYD_FOUND_EMPTY) return true;
    copy_centroids(l, l->run->centroids, l->update.earlier);
    go_on(l, true);
    return refill_empty_clusters(l) && queue_update(l) && look(l);
}

static const double *measures_of(const lloyd *l, int64_t iteration) {
    return l->scalars.history[iteration % AR_MOST_QUEUED];
}

/* Labels, counts, means and inertia belong to the final centroids. */
static bool finish(lloyd *l) {
    const ar_kmeans *p = l->p;
    const double *last = measures_of(l, l->scalars.iteration);
    l->run->last_gain = last[2];
    go_on(l, true);
    if (last[0] != 0) queue_assignment(l);
    if (last[0] != 0 && !queue_reduction(l)) return false;
    ar_begin_phase(&p->ctx->device, AR_PHASE_FINISH);
    ar_update means = l->update;
    means.spherical = false, means.centroids = l->run->means;
    copy_centroids(l, means.centroids, l->run->centroids);
    p->kernels->update(&p->ctx->device, &means);
    if (!ar_measure_points(p, l->run->centroids, l->run->labels, NULL, &l->run->inertia))
        return false;
    fetch_counts(l);
    return true;
}

/* Making a checkpoint's last iteration again brings back its labels and sums. */
static bool start(lloyd *l, const ar_kmeans_starts *starts) {
    const ar_monitor *monitor = &l->run->monitor;
    const bool resuming = monitor->outcome.resumed_from;
    l->scalars = (ar_lloyd_scalars){-1, -1, .scatter = starts->scatter, .explained = -INFINITY,
                                    .iteration = monitor->outcome.iterations - resuming};
    l->scalars.history[l->scalars.iteration % AR_MOST_QUEUED][0] = -1;
    if (resuming) go_on(l, false);
    if (resuming && !iterate(l, 1)) return false;
    if (!monitor->fixed) {
        l->scalars.most_changed = monitor->rule.target;
        l->scalars.most_shift = starts->shift_limit;
        l->scalars.least_gain = l->p->options->inertia_tolerance;
    }
    go_on(l, false);
    return true;
}

static bool loop(lloyd *l, ar_kmeans_starts *starts) {
    const ar_kmeans *p = l->p;
    ar_monitor *monitor = &l->run->monitor;
    int64_t *made = &monitor->outcome.iterations;
    const int64_t most = ar_monitor_batch(monitor, l->iterations.work);
    for (int64_t batch = most; ar_monitor_continues(monitor);) {
        if (!iterate(l, ar_min(batch, monitor->limit - *made))) return false;
        /* Clusters that keep emptying would waste most of each batch. */
        batch = ar_min(2 * (l->scalars.iteration - *made), most);
        while (*made < l->scalars.iteration) {
            const double *measures = measures_of(l, ++*made);
            ar_monitor_record(monitor, (double[]){measures[0], measures[1] * p->unit * p->unit});
        }
        if (l->scalars.halted) ar_monitor_stop(monitor, ANYRANK_STOP_CONVERGED);
        if (ar_checkpoint_due(monitor) &&
            !ar_save(monitor, ar_kmeans_state(p, starts, l->update.earlier)))
            return false;
    }
    return true;
}

bool ar_lloyd(const ar_kmeans *p, ar_kmeans_starts *starts, ar_kmeans_run *run) {
    /* Tensor cores and vector units score many centroids in the time of one read. */
    const double work =
        (double)p->rows / p->ctx->comm.ranks * p->columns * (1 + p->clusters / 64.0);
    const bool by_changes =
        p->ctx->comm.ranks > 1 && ((int64_t)p->clusters * p->columns > MOST_REDUCED_WHOLE ||
                                   p->rows >= AR_UNCARRIED_TERMS / 4);
    /* A streamed iteration brings its chunks in even after a halt, so the host looks after each. */
    lloyd l = {p, run, by_changes,
               .iterations = {p->ctx, queue_iteration, &l,
                              .work = p->store->streamed || by_changes ? INFINITY : work}};
    const bool finished =
        prepare(&l, starts) && start(&l, starts) && loop(&l, starts) && finish(&l);
    ar_forget_steps(&l.iterations);
    ar_free_reduction(&p->ctx->comm, &l.words);
    const ar_sum_packing *packing = &l.changes.packing;
    const void *const spent[] = {
        l.mine.words,    l.mine.spans,     l.update.earlier, l.update.counts, l.update.scalars,
        packing->layout, packing->changed, packing->packed,  packing->totals, l.changes.seen};
    for (int i = 0; i < AR_COUNT(spent); i++)
        ar_free(&p->ctx->device, spent[i]);
    return finished;
}
