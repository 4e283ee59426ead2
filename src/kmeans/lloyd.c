/* Lloyd's iteration: label the points, total the clusters' exact sums, take the means.
 * The host queues a batch of iterations, and then looks at how far they got. Several problems of
 * one shape may go in step, with one reduction and one look for all. */
#include "kmeans/changes.h"

#include "base/exact_sum.h"
#include "kmeans/size_limit.h"
#include "mpi/collective.h"
#include "runtime/replay.h"

/* With more coordinates than this among the centroids, their sums' bytes cost more than a wait. */
enum { MOST_REDUCED_WHOLE = 1 << 16 };

typedef struct {
    const ar_kmeans *p;
    ar_kmeans_starts *starts;
    ar_kmeans_run *run;
    ar_changes changes;
    ar_size_limit limit;
    ar_cluster_sums mine;      /* over this rank's points */
    ar_update update;          /* from the sums over everyone's */
    ar_lloyd_scalars *scalars; /* the host's copy, as of its last look */
    bool is_finishing;
} lloyd;

typedef struct {
    anyrank_context *ctx;
    lloyd *begin, *end;
    bool by_changes;
    bool only_queues;   /* labelling neither waits for the device nor takes memory */
    ar_reduction words; /* of all the sums, or of the first one's marks of changes */
    ar_replay iterations;
} group;

/* As many limbs as the column's values, times the weights, can reach. */
static ar_limb_span span_for(const ar_kmeans *p, const ar_column_range *column,
                             const ar_column_range *weights, int offset) {
    if (column->negated_lowest_bit == INT32_MIN) return (ar_limb_span){.offset = offset};
    const int top = ilogb(ar_column_size(column)) + (weights ? 2 : 1);
    const int64_t lowest = ar_max(
        -column->negated_lowest_bit - (weights ? weights->negated_lowest_bit : 0), AR_LOWEST_BIT);
    const int of_term = top - (int)lowest, of_sum = of_term + ilogb((double)p->rows) + 1;
    return (ar_limb_span){
        offset, (int)ar_ceil_div(ar_max(of_term, of_sum - AR_TERM_BITS + 1), AR_LIMB_BITS),
        (int)lowest, of_sum};
}

/* Gives the host's list of the spans. */
static const ar_limb_span *lay_out_sums(lloyd *l) {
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
    l->mine = (ar_cluster_sums){
        .spans = ar_upload(device, spans, p->columns + 1, sizeof *spans), p->clusters, stride};
    return spans;
}

static int64_t words_of(const lloyd *l) {
    return (int64_t)l->mine.clusters * l->mine.stride + 1;
}

static void prepare_update(lloyd *l, ar_lloyd_scalars *scalars, int64_t *totals) {
    const ar_kmeans *p = l->p;
    ar_device *device = &p->ctx->device;
    l->mine.halted = &scalars->halted;
    l->update = (ar_update){
        .sums = l->mine,
        .columns = p->columns,
        .spherical = p->options->metric == ANYRANK_COSINE,
        .centroids = l->run->centroids,
        .earlier = ar_allocate(device, AR_BACKEND, ar_centroid_bytes(p, p->clusters), 1),
        .reference = l->starts->reference,
        .counts = ar_zeroed(device, AR_BACKEND, p->clusters, sizeof(ar_cluster_count)),
        .scalars = scalars};
    l->update.sums.words = totals;
    if (ar_has_size_limit(p)) l->limit = ar_new_size_limit(p);
    if (!ar_failed(device))
        ar_fill(device, l->run->labels, 0xff, p->points.rows * (int64_t)sizeof(int32_t));
}

static bool prepare(group *g) {
    ar_device *device = &g->ctx->device;
    const int64_t count = g->end - g->begin;
    ar_lloyd_scalars *scalars = ar_allocate(device, AR_BACKEND, count, sizeof *scalars),
                     *seen = ar_allocate(device, AR_HOST, count, sizeof *seen);
    int64_t words = 0;
    for (lloyd *l = g->begin; l < g->end; words += words_of(l++)) {
        const ar_limb_span *spans = lay_out_sums(l);
        if (!g->by_changes) continue;
        l->mine.words = ar_zeroed(device, AR_BACKEND, words_of(l), sizeof(int64_t));
        l->changes = ar_new_changes(l->p, &l->mine, spans);
    }
    g->words = g->by_changes ? g->begin->changes.marks : ar_new_reduction(&g->ctx->comm, words);
    words = 0;
    for (lloyd *l = g->begin; l < g->end && !ar_failed(device); words += words_of(l++)) {
        if (!g->by_changes) l->mine.words = g->words.mine + words;
        l->scalars = seen++;
        prepare_update(l, scalars++,
                       g->by_changes ? l->changes.packing.totals : g->words.total + words);
    }
    return ar_agree(&g->ctx->comm) && g->begin->scalars;
}

static bool queue_assignment(lloyd *l) {
    const ar_kmeans *p = l->p;
    if (!l->limit.p) {
        ar_label_points(p, l->run->centroids, p->clusters, l->run->labels, &l->mine);
        return true;
    }
    if (!(l->is_finishing ? ar_label_within_limit : ar_label_by_prices)(&l->limit,
                                                                        l->run->centroids))
        return false;
    ar_relabel(p, l->limit.pricing.labels, l->run->labels, &l->mine);
    return true;
}

static bool queue_means(lloyd *l) {
    l->p->kernels->update(&l->p->ctx->device, &l->update);
    return true;
}

/* For those that had not halted at the last look. Small problems' kernels run side by side. */
static bool for_each_going(const group *g, ar_phase phase, bool (*queue)(lloyd *)) {
    ar_device *device = &g->ctx->device;
    const bool forking = g->only_queues && g->end - g->begin > 1 && device->backend->fork;
    bool queued = true;
    ar_begin_phase(device, phase);
    for (lloyd *l = g->begin; queued && l < g->end; l++) {
        if (l->scalars->halted) continue;
        if (forking) device->backend->fork(device, (int)(l - g->begin));
        queued = queue(l);
    }
    if (forking) device->backend->join(device);
    return queued;
}

static bool queue_reduction(const group *g) {
    ar_begin_phase(&g->ctx->device, AR_PHASE_UPDATE);
    for (const lloyd *l = g->begin; g->by_changes && l < g->end; l++)
        if (!l->scalars->halted && !ar_add_changes(l->p, &l->changes)) return false;
    return g->by_changes || ar_queue_reduction(&g->ctx->comm, &g->words);
}

static bool queue_update(const group *g) {
    return queue_reduction(g) && for_each_going(g, AR_PHASE_UPDATE, queue_means);
}

static bool queue_iteration(void *g) {
    return for_each_going(g, AR_PHASE_ASSIGN, queue_assignment) && queue_update(g);
}

static bool look(const group *g) {
    return ar_look(&g->ctx->comm, &g->words, g->begin->scalars, g->begin->update.scalars,
                   (g->end - g->begin) * (int64_t)sizeof(ar_lloyd_scalars)) &&
           ar_check_or_abort(g->ctx);
}

static void set_state(const lloyd *l, int64_t halted, bool accepting_empty) {
    l->scalars->halted = halted;
    l->scalars->accepts_empty = accepting_empty;
    ar_copy(&l->p->ctx->device, l->update.scalars, l->scalars, sizeof *l->scalars);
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

/* Makes the update again, with no cluster empty that need be. */
static bool mend_update(const group *g, lloyd *l) {
    group alone = *g;
    alone.begin = l, alone.end = l + 1;
    copy_centroids(l, l->run->centroids, l->update.earlier);
    set_state(l, 0, true);
    fetch_counts(l);
    l->limit.must_search = true;
    return ar_refill_empty_clusters(l->p, l->run, &l->mine) && queue_update(&alone) && look(&alone);
}

/* Makes up to `count` iterations. One that leaves a cluster empty is its problem's last. */
static bool iterate(group *g, int64_t count) {
    /* One iteration of several problems has launches enough to be worth recording by itself. */
    const int64_t at_once = g->end - g->begin > 1 ? 1 : count;
    for (int64_t queued = 0; queued < count; queued += at_once)
        if (!ar_queue_steps(&g->iterations, at_once)) return false;
    if (!look(g)) return false;
    for (lloyd *l = g->begin; l < g->end; l++)
        if (l->scalars->halted == AR_LLOYD_FOUND_EMPTY && !mend_update(g, l)) return false;
    return true;
}

static const double *measures_of(const lloyd *l, int64_t iteration) {
    return l->scalars->history[iteration % AR_MOST_QUEUED];
}

static bool label_finally(lloyd *l) {
    return (measures_of(l, l->scalars->iteration)[0] == 0 && !l->limit.p) || queue_assignment(l);
}

static bool queue_final_means(lloyd *l) {
    ar_update means = l->update;
    means.spherical = false, means.centroids = l->run->means;
    copy_centroids(l, means.centroids, l->run->centroids);
    l->p->kernels->update(&l->p->ctx->device, &means);
    return true;
}

/* Labels, counts, means and inertia belong to the final centroids. */
static bool finish(const group *g) {
    bool changing = false;
    for (lloyd *l = g->begin; l < g->end; l++) {
        const double *last = measures_of(l, l->scalars->iteration);
        l->run->last_gain = last[2], changing |= last[0] != 0 || l->limit.p;
        l->is_finishing = true;
        set_state(l, 0, true);
    }
    if (changing && !(for_each_going(g, AR_PHASE_ASSIGN, label_finally) && queue_reduction(g)))
        return false;
    for_each_going(g, AR_PHASE_FINISH, queue_final_means);
    for (const lloyd *l = g->begin; l < g->end; l++) {
        if (!ar_measure_points(l->p, l->run->centroids, l->run->labels, NULL, &l->run->inertia))
            return false;
        fetch_counts(l);
    }
    return true;
}

/* Making a checkpoint's last iteration again brings back its labels and sums. Only a lone problem
 * has a checkpoint. */
static bool start(group *g, const lloyd *l) {
    const ar_monitor *monitor = &l->run->monitor;
    const bool resuming = monitor->outcome.resumed_from;
    *l->scalars = (ar_lloyd_scalars){-1, -1, .scatter = l->starts->scatter, .explained = -INFINITY,
                                     .iteration = monitor->outcome.iterations - resuming};
    l->scalars->history[l->scalars->iteration % AR_MOST_QUEUED][0] = -1;
    if (resuming) set_state(l, 0, false);
    if (resuming && !iterate(g, 1)) return false;
    if (!monitor->fixed) {
        l->scalars->most_changed = monitor->rule.target;
        l->scalars->most_shift = l->starts->shift_limit;
        l->scalars->least_gain = l->p->options->inertia_tolerance;
    }
    set_state(l, 0, false);
    return true;
}

static bool take_stock(const lloyd *l) {
    const ar_kmeans *p = l->p;
    ar_monitor *monitor = &l->run->monitor;
    for (int64_t *made = &monitor->outcome.iterations; *made < l->scalars->iteration;) {
        const double *measures = measures_of(l, ++*made);
        ar_monitor_record(monitor, (double[]){measures[0], measures[1] * p->unit * p->unit});
    }
    ar_keep(&p->ctx->device, monitor->history.data, l->p);
    if (l->scalars->halted == AR_LLOYD_CONVERGED) ar_monitor_stop(monitor, ANYRANK_STOP_CONVERGED);
    if (ar_checkpoint_due(monitor) &&
        !ar_save(monitor, ar_kmeans_state(p, l->starts, l->update.earlier)))
        return false;
    if (!l->scalars->halted && !ar_monitor_continues(monitor))
        set_state(l, AR_LLOYD_STOPPED, false);
    return true;
}

/* Of the problem that is nearest its limit; 0 once all have stopped. */
static int64_t iterations_left(const group *g) {
    int64_t left = INT64_MAX;
    for (const lloyd *l = g->begin; l < g->end; l++)
        if (ar_monitor_continues(&l->run->monitor))
            left = ar_min(left, l->run->monitor.limit - l->run->monitor.outcome.iterations);
    return left == INT64_MAX ? 0 : left;
}

static bool loop(group *g) {
    const int64_t most =
        ar_monitor_batch(&g->begin->run->monitor, g->iterations.work * (double)(g->end - g->begin));
    for (int64_t batch = most, left; (left = iterations_left(g));) {
        if (!iterate(g, ar_min(batch, left))) return false;
        /* Clusters that keep emptying would waste most of each batch. */
        batch = 1;
        for (const lloyd *l = g->begin; l < g->end; l++) {
            const int64_t made = l->scalars->iteration - l->run->monitor.outcome.iterations;
            batch = ar_max(batch, ar_min(2 * made, most));
            if (!take_stock(l)) return false;
        }
    }
    return true;
}

bool ar_lloyd(const ar_kmeans *p, ar_kmeans_starts *starts, int count) {
    ar_device *device = &p->ctx->device;
    const ar_scope scope = ar_scope_begin(device);
    lloyd members[AR_MOST_TOGETHER] = {0};
    group g = {p->ctx, members, members + count, .only_queues = true};
    for (int i = 0; i < count; i++) {
        members[i] = (lloyd){&p[i], &starts[i], .run = &starts[i].run};
        g.by_changes |=
            p->ctx->comm.ranks > 1 && ((int64_t)p->clusters * p->columns > MOST_REDUCED_WHOLE ||
                                       p[i].rows >= AR_UNCARRIED_TERMS / 4);
        /* A streamed iteration brings its chunks in even after a halt. */
        g.only_queues &= !p[i].store->streamed && !p[i].by_tree && !p[i].points.starts &&
                         !ar_has_size_limit(&p[i]);
    }
    /* Tensor cores and vector units score many centroids in the time of one read. */
    const double work =
        (double)p->rows / p->ctx->comm.ranks * p->columns * (1 + p->clusters / 64.0);
    g.iterations = (ar_replay){p->ctx, queue_iteration, &g,
                               .work = g.only_queues && !g.by_changes ? work : INFINITY};
    bool finished = prepare(&g);
    for (int i = 0; finished && i < count; i++)
        finished = start(&g, &members[i]);
    finished = finished && loop(&g) && finish(&g);
    ar_forget_steps(&g.iterations);
    ar_scope_end(device, scope);
    for (int i = 0; i < count; i++)
        ar_disown(device, &p[i]);
    return finished;
}
