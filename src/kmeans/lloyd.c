/* Lloyd's iteration: label the points, total the clusters' exact sums, take the means. */
#include "kmeans/problem.h"

#include "mpi/collective.h"
#include "numerics/exact_sum.h"

typedef struct {
    const ar_kmeans *p;
    ar_kmeans_run *run;
    ar_cluster_sums mine, all; /* over this rank's points, and over everyone's */
    int64_t words;             /* of either, the count of moves included */
    void *next;                /* the means; after an iteration, the centroids that it began with */
    ar_cluster_count *counts;
    int64_t moves; /* so far */
} lloyd;

/* As many limbs as the column's values, times the weights, can reach. */
static ar_limb_span span_for(const ar_column_range *column, const ar_column_range *weights,
                             int offset) {
    if (column->negated_lowest_bit == INT32_MIN) return (ar_limb_span){offset, 0, 0};
    const double size = ar_from_order_key(ar_max(column->most, column->negated_least));
    const int top = ilogb(size) + (weights ? 2 : 1);
    const int64_t lowest = ar_max(
        -column->negated_lowest_bit - (weights ? weights->negated_lowest_bit : 0), AR_LOWEST_BIT);
    return (ar_limb_span){offset, (int)ar_ceil_div(top - lowest, AR_LIMB_BITS), (int)lowest};
}

static bool prepare(lloyd *l) {
    const ar_kmeans *p = l->p;
    ar_device *device = &p->ctx->device;
    const ar_column_range *weights = &p->ranges[p->columns];
    const bool weighted = p->points.weights && weights->negated_lowest_bit != INT32_MIN;
    ar_limb_span *spans = ar_allocate(device, AR_HOST, p->columns + 1, sizeof *spans);
    int stride = 1;
    for (int c = 0; spans && c < p->columns; c++) {
        spans[c] = span_for(&p->ranges[c], weighted ? weights : NULL, stride);
        stride += spans[c].count;
    }
    const ar_limb_span count = {0, 1, 0};
    const ar_limb_span weight = p->points.weights ? span_for(weights, NULL, stride) : count;
    if (p->points.weights) stride += weight.count;
    if (spans) spans[p->columns] = weight;

    l->words = (int64_t)p->clusters * stride + 1;
    const int64_t room = l->words + AR_FLAG_WORDS;
    l->all = l->mine =
        (ar_cluster_sums){.words = ar_zeroed(device, AR_BACKEND, room, sizeof(int64_t)),
                          .spans = ar_upload(device, spans, p->columns + 1, sizeof *spans),
                          .clusters = p->clusters,
                          .stride = stride};
    ar_free(device, spans);
    if (p->ctx->comm.ranks > 1)
        l->all.words = ar_allocate(device, AR_BACKEND, room, sizeof(int64_t));
    l->next = ar_allocate(device, AR_BACKEND, ar_centroid_bytes(p, p->clusters), 1);
    l->counts = ar_zeroed(device, AR_BACKEND, p->clusters, sizeof *l->counts);
    if (!ar_agree(&p->ctx->comm)) return false;
    ar_fill(device, l->run->labels, 0xff, p->points.rows * (int64_t)sizeof(int32_t));
    return true;
}

static void assign(const lloyd *l) {
    const ar_kmeans *p = l->p;
    ar_begin_phase(&p->ctx->device, AR_PHASE_ASSIGN);
    p->kernels->assign(&p->ctx->device, &p->search, l->run->centroids, p->clusters, l->run->labels,
                       &l->mine);
}

static bool take_means(const lloyd *l, ar_update *update) {
    const ar_kmeans *p = l->p;
    ar_begin_phase(&p->ctx->device, AR_PHASE_UPDATE);
    if (!ar_total_buffers(&p->ctx->comm, l->mine.words, l->all.words, l->words)) return false;
    *update = p->kernels->update(&p->ctx->device, &l->all, p->columns,
                                 p->options->metric == ANYRANK_COSINE, l->run->centroids, l->next,
                                 l->counts);
    return ar_check_or_abort(p->ctx);
}

static void fetch_counts(const lloyd *l) {
    ar_fetch(&l->p->ctx->device, l->run->counts, l->counts,
             l->p->clusters * (int64_t)sizeof *l->counts);
}

/* The farthest point of all joins `cluster`. Ranks are in row order, so the lowest wins a tie. */
static bool give_farthest_point(const lloyd *l, int cluster, void *squares) {
    const ar_kmeans *p = l->p;
    anyrank_context *ctx = p->ctx;
    const ar_farthest mine = p->kernels->farthest(&ctx->device, &p->points, squares);
    const double farthest = ar_largest(&ctx->comm, mine.distance);
    if (!(farthest > 0)) return false;
    const bool holds_it = mine.distance == farthest;
    if (ar_count_before(&ctx->comm, holds_it) == 0 && holds_it) {
        const int64_t size = ar_type_bytes(p->type);
        p->kernels->reassign(&ctx->device, &p->points, mine.row, cluster, l->run->labels, &l->mine);
        ar_fill(&ctx->device, ar_offset(squares, mine.row * size), 0, size);
    }
    return true;
}

static bool refill_empty_clusters(const lloyd *l) {
    const ar_kmeans *p = l->p;
    ar_device *device = &p->ctx->device;
    void *squares = ar_allocate(device, AR_BACKEND, p->points.rows, ar_type_bytes(p->type));
    fetch_counts(l);
    if (!ar_agree(&p->ctx->comm)) return false;
    p->kernels->measure(device, &p->points, l->run->centroids, l->run->labels, squares);
    for (int cluster = 0; cluster < p->clusters; cluster++)
        if (l->run->counts[cluster].empty && !give_farthest_point(l, cluster, squares)) break;
    ar_free(device, squares);
    return true;
}

/* Gives the number of labels that changed, and the summed squared shift. */
static bool iterate(lloyd *l, int64_t *changed, double *shift) {
    ar_update update;
    assign(l);
    if (!take_means(l, &update)) return false;
    if (update.empty_clusters && !(refill_empty_clusters(l) && take_means(l, &update)))
        return false;
    void *earlier = l->run->centroids;
    l->run->centroids = l->next;
    l->next = earlier;
    *changed = update.moves - l->moves;
    *shift = ar_sum_value(&update.shift);
    l->moves = update.moves;
    return true;
}

/* Labels, counts and inertia belong to the final centroids. */
static bool finish(const lloyd *l, bool labels_are_current) {
    const ar_kmeans *p = l->p;
    ar_update unused;
    if (!labels_are_current) assign(l);
    if (!labels_are_current && !take_means(l, &unused)) return false;
    ar_begin_phase(&p->ctx->device, AR_PHASE_FINISH);
    fetch_counts(l);
    const ar_sum inertia =
        p->kernels->measure(&p->ctx->device, &p->points, l->run->centroids, l->run->labels, NULL);
    return ar_total(&p->ctx->comm, &inertia, 1, &l->run->inertia);
}

bool ar_lloyd(const ar_kmeans *p, ar_kmeans_starts *starts, ar_kmeans_run *run) {
    lloyd l = {.p = p, .run = run};
    ar_monitor *monitor = &run->monitor;
    int64_t changed = -1;
    double shift;
    /* Making a checkpoint's last iteration again brings back its labels and sums. */
    if (!prepare(&l) || (monitor->outcome.resumed_from && !iterate(&l, &changed, &shift)))
        return false;

    while (ar_monitor_continues(monitor)) {
        if (!iterate(&l, &changed, &shift)) return false;
        monitor->outcome.iterations++;
        ar_monitor_test(monitor, (double[]){(double)changed, shift * p->unit * p->unit});
        if (!monitor->fixed && shift <= starts->shift_limit)
            ar_monitor_stop(monitor, ANYRANK_STOP_CONVERGED);
        if (ar_checkpoint_due(monitor) && !ar_save(monitor, ar_kmeans_state(p, starts, l.next)))
            return false;
    }
    const bool finished = finish(&l, changed == 0);
    const void *const spent[] = {l.mine.words, l.all.words, l.mine.spans, l.next, l.counts};
    for (int i = 0; i < AR_COUNT(spent); i++)
        ar_free(&p->ctx->device, spent[i]);
    return finished;
}
