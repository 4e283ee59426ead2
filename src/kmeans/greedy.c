/* Greedy k-means++ (Arthur and Vassilvitskii) on a weighted sample.
 *
 * A centroid is the best of a few trials, each drawn with a chance in proportion to its weight and
 * its squared distance from the centroids so far. One step for each centroid would leave a GPU
 * idle, so a step fills several slots at once: a small share of those filled so far, or of those
 * still to fill. A winner that has come nearer to an earlier slot's than to any centroid is left
 * out. Where the steps are long, each rank measures the trials against its own share of the sample.
 */
#include "kmeans/problem.h"

#include "base/random.h"
#include "kmeans/seeding_kernels.h"
#include "mpi/reduction.h"

enum { SHARE = 16, MOST_SLOTS = 512, RUN = 64, LANES = 8 };
/* Of the sample times the centroids' coordinates. Less takes no longer than its reductions would.
 */
static const double LEAST_SHARED[] = {[ANYRANK_HOST] = 0x1p28, [ANYRANK_DEVICE] = 0x1p36};

typedef struct {
    const ar_kmeans *p;
    const ar_seeding_kernels *kernels;
    const ar_points *sample;
    bool shared;
    ar_trials trials; /* over this rank's share, which starts at its `first_row` */
    uint64_t seed;
    int each;              /* trials for each slot */
    int64_t *rows, *gains; /* in the back end's memory, */
    void *between;         /* as are the squares between the winners */

    /* On the host. */
    int64_t *picks, *host_gains;
    void *weights, *squares, *host_between;
    double *totals; /* of the chances, up to and with each run of rows */
} greedy;

/* Trials take direct distances, which cost as much as dozens of an iteration's scores. They may
 * take about as long as one iteration, unless that is next to nothing. */
static int trials_for_a_slot(const ar_kmeans *p, int64_t sampled) {
    const double per_row = (double)p->clusters * p->columns;
    const double affordable = fmax((double)p->rows / 64, 0x1p36 / per_row) / (double)sampled;
    return (int)fmax(fmin(2 + floor(log(p->clusters)), affordable), 1);
}

static inline double chance_of(const greedy *g, anyrank_type type, int64_t row) {
    return ar_get(g->weights, type, row) * ar_get(g->squares, type, row);
}

/* In lanes, since one long chain of additions would keep a GPU waiting. */
static inline double run_total(const greedy *g, anyrank_type type, int64_t first) {
    double lanes[LANES] = {0}, total = 0;
    for (int64_t row = first; row < first + RUN; row += LANES)
        for (int lane = 0; lane < LANES; lane++)
            lanes[lane] += chance_of(g, type, row + lane);
    for (int lane = 0; lane < LANES; lane++)
        total += lanes[lane];
    return total;
}

static double add_up_chances(greedy *g, bool first) {
    const anyrank_type type = g->p->type;
    const int64_t rows = g->sample->rows, size = ar_type_bytes(type),
                  bytes = ar_ceil_div(rows, RUN) * RUN * size;
    const ar_points *own = &g->trials.sample;
    if (!first && g->shared) memset(g->squares, 0, bytes);
    if (!first)
        ar_fetch(&g->p->ctx->device, ar_offset(g->squares, own->first_row * size),
                 g->trials.squares, own->rows * size);
    if (!first && g->shared)
        ar_or_words(&g->p->ctx->comm, g->squares, bytes / (int64_t)sizeof(int64_t));
    double total = 0;
    for (int64_t row = 0; row < rows; row += RUN)
        g->totals[row / RUN] = total +=
            type == ANYRANK_F32 ? run_total(g, ANYRANK_F32, row) : run_total(g, ANYRANK_F64, row);
    return total;
}

/* The first row whose total passes the target or, after rounding, the last that has a chance. */
static int64_t pick_row(const greedy *g, double target) {
    const int64_t rows = g->sample->rows;
    int64_t low = 0, pick = rows - 1;
    for (int64_t high = (rows - 1) / RUN; low < high;) {
        const int64_t middle = (low + high) / 2;
        if (g->totals[middle] > target)
            high = middle;
        else
            low = middle + 1;
    }
    double total = low ? g->totals[low - 1] : 0;
    for (int64_t row = low * RUN; row < (low + 1) * RUN && total <= target; row++) {
        const double chance = chance_of(g, g->p->type, row);
        if (chance > 0) pick = row, total += chance;
    }
    return pick;
}

static void gather_picks(greedy *g, int count, const void *out) {
    ar_device *device = &g->p->ctx->device;
    ar_copy(device, g->rows, g->picks, count * (int64_t)sizeof *g->rows);
    g->p->kernels->decode(device, g->sample, g->rows, NULL, count, (void *)out);
}

static void keep_best_trials(greedy *g, int slots, double total) {
    ar_device *device = &g->p->ctx->device;
    const int64_t bytes = (g->trials.count = slots * g->each) * (int64_t)sizeof *g->gains;
    gather_picks(g, g->trials.count, g->trials.trials);
    ar_fill(device, g->gains, 0, bytes);
    g->kernels->weigh_trials(device, &g->trials, fmax(total * 0x1p-60, DBL_MIN), g->gains);
    ar_fetch(device, g->host_gains, g->gains, bytes);
    if (g->shared) ar_reduce(&g->p->ctx->comm, g->host_gains, g->trials.count, AR_WORDS, AR_PLUS);
    for (int slot = 0; slot < slots; slot++) {
        int best = slot * g->each;
        for (int trial = best + 1; trial < (slot + 1) * g->each; trial++)
            if (g->host_gains[trial] > g->host_gains[best]) best = trial;
        g->picks[slot] = g->picks[best];
    }
}

/* Gives the number that are left. */
static int leave_out_neighbours(greedy *g, int slots) {
    const ar_kmeans *p = g->p;
    gather_picks(g, slots, g->trials.trials);
    const ar_points winners = {.data = g->trials.trials, .rows = slots, .columns = p->columns};
    p->kernels->measure_all(&p->ctx->device, &winners, winners.data, slots, g->between);
    ar_fetch(&p->ctx->device, g->host_between, g->between,
             (int64_t)slots * slots * ar_type_bytes(p->type));
    int kept[MOST_SLOTS], count = 0;
    for (int slot = 0; slot < slots; slot++) {
        const void *between =
            ar_offset(g->host_between, (int64_t)slot * slots * ar_type_bytes(p->type));
        const double own = ar_get(g->squares, p->type, g->picks[slot]);
        int nearer = 0;
        for (int other = 0; other < slot; other++)
            nearer |=
                kept[other] & (p->type == ANYRANK_F32 ? ((const float *)between)[other] < (float)own
                                                      : ((const double *)between)[other] < own);
        kept[slot] = !nearer;
        if (!nearer) g->picks[count++] = g->picks[slot];
    }
    return count;
}

/* Gives the number of centroids that it has added. With no row left to draw, it repeats one. */
static int step(greedy *g, int chosen, void *centroids) {
    const ar_kmeans *p = g->p;
    const double total = add_up_chances(g, chosen == 0);
    int slots = (int)ar_max(ar_min(ar_min(chosen, p->clusters - chosen) / SHARE, MOST_SLOTS), 1);
    const int each = chosen && total > 0 ? g->each : 1;
    for (int i = 0; i < slots * each; i++)
        g->picks[i] =
            pick_row(g, total * ar_uniform(ar_draw(g->seed, AR_DRAW_TRIAL, i, chosen), 0));
    if (each > 1) keep_best_trials(g, slots, total);
    if (slots > 1 && total > 0) slots = leave_out_neighbours(g, slots);
    ar_trials winners = g->trials;
    winners.trials = ar_offset(centroids, ar_centroid_bytes(p, chosen)), winners.count = slots;
    gather_picks(g, slots, winners.trials);
    g->kernels->take_trials(&p->ctx->device, &winners);
    return slots;
}

static ar_points share_of(const ar_kmeans *p, const ar_points *sample) {
    const ar_range runs =
        ar_share(ar_ceil_div(sample->rows, RUN), p->ctx->comm.rank, p->ctx->comm.ranks);
    const int64_t first = ar_min(runs.begin * RUN, sample->rows);
    return (ar_points){ar_offset(sample->data, ar_centroid_bytes(p, first)),
                       sample->weights ? ar_offset(sample->weights, first * ar_type_bytes(p->type))
                                       : NULL,
                       ar_min(runs.end * RUN, sample->rows) - first, first, .columns = p->columns};
}

bool ar_seed_greedily(const ar_kmeans *p, const ar_points *sample, uint64_t seed, void *centroids) {
    ar_device *device = &p->ctx->device;
    const int64_t size = ar_type_bytes(p->type), rows = sample->rows;
    const int64_t slots = ar_max(ar_min(p->clusters / 2 / SHARE, MOST_SLOTS), 1),
                  each = trials_for_a_slot(p, rows), runs = ar_ceil_div(rows, RUN);
    /* Pinning memory takes about a millisecond, which only many steps repay. */
    const ar_space fetched = p->clusters > MOST_SLOTS * SHARE ? AR_PINNED : AR_HOST;
    const bool shared = p->ctx->comm.ranks > 1 && (double)rows * p->clusters * p->columns >=
                                                      LEAST_SHARED[device->backend->memory];
    greedy g = {.p = p,
                .kernels = AR_KERNELS(seeding, device, p->type),
                .sample = sample,
                .shared = shared,
                .trials = {shared ? share_of(p, sample) : *sample,
                           ar_allocate(device, AR_BACKEND, rows, size),
                           ar_allocate(device, AR_BACKEND, slots * each, ar_centroid_bytes(p, 1)),
                           0},
                .seed = seed,
                .each = (int)each,
                .rows = ar_allocate(device, AR_BACKEND, slots * each, sizeof(int64_t)),
                .gains = ar_allocate(device, AR_BACKEND, slots * each, sizeof(int64_t)),
                .between = ar_allocate(device, AR_BACKEND, slots * slots, size),
                .picks = ar_allocate(device, AR_HOST, slots * each, sizeof(int64_t)),
                .host_gains = ar_allocate(device, AR_HOST, slots * each, sizeof(int64_t)),
                .weights = ar_zeroed(device, AR_HOST, runs * RUN, size),
                .squares = ar_zeroed(device, fetched, runs * RUN, size),
                .host_between = ar_allocate(device, fetched, slots * slots, size),
                .totals = ar_allocate(device, AR_HOST, runs, sizeof(double))};
    if (!ar_agree(&p->ctx->comm)) return false;
    for (int64_t row = 0; row < rows; row++)
        ar_set(g.weights, p->type, row, 1), ar_set(g.squares, p->type, row, 1);
    if (sample->weights) ar_fetch(device, g.weights, sample->weights, rows * size);
    ar_fill(device, g.trials.squares, 0x7f,
            rows * size); /* above any square, in either precision */
    for (int chosen = 0;
         chosen < p->clusters && (shared ? ar_agree(&p->ctx->comm) : !ar_failed(device));)
        chosen += step(&g, chosen, centroids);
    return ar_agree(&p->ctx->comm);
}
