/* Starting centroids, the same at any rank count.
 *
 * Greedy k-means++ (greedy.c) takes dependent steps, so it runs on a sample that all ranks hold.
 * Small inputs are their own sample. Large ones are sampled by k-means|| (Bahmani and others), and
 * each candidate is weighted by the points nearest to it. A sample of sparse points would be
 * dense, so there each step tries its candidates against all points. */
#include "kmeans/problem.h"

#include "base/random.h"
#include "kmeans/seeding_kernels.h"
#include "mpi/reduction.h"

#include <float.h>
#include <stdlib.h>

enum {
    ROUNDS = 5,
    MOST_ROUNDS = 40,
    LEAST_DRAWS = 64,
    MOST_TRIALS = 32,
    MANY_CLUSTERS = 1024,
    WHOLE_ROWS = 1 << 16,
    WHOLE_ITEMS = 1 << 22
};

typedef struct {
    void *points;
    const void *weights;
    int64_t count, room;
} sample;

static const ar_seeding_kernels *kernels_of(const ar_kmeans *p) {
    return AR_KERNELS(seeding, &p->ctx->device, p->type);
}

/* Each candidate costs what a centroid costs in an iteration. Many clusters average out the luck of
 * the draw, and so need fewer candidates each. */
static int64_t draws_a_round(const ar_kmeans *p) {
    return ar_max(ar_max(ar_min(p->clusters, MANY_CLUSTERS), p->clusters / 3), LEAST_DRAWS);
}

static bool is_own_sample(const ar_kmeans *p) {
    return p->rows <= 2L * ROUNDS * draws_a_round(p) ||
           (p->rows <= WHOLE_ROWS && p->rows * p->columns <= WHOLE_ITEMS);
}

/* Twice the expected number of draws is at least eight deviations above it. */
int ar_seeding_width(const ar_kmeans *p) {
    const bool samples =
        !ar_present(&p->start) && p->options->init == ANYRANK_INIT_PLUS_PLUS && !is_own_sample(p);
    return p->points.starts ? MOST_TRIALS : samples ? (int)(2 * draws_a_round(p)) : 0;
}

/* Each rank has filled its own rows of a table that is 0 elsewhere. */
static void *new_table(const ar_kmeans *p, int64_t bytes) {
    return ar_zeroed(&p->ctx->device, AR_BACKEND, ar_ceil_div(bytes, sizeof(int64_t)),
                     sizeof(int64_t));
}

static bool merge_table(const ar_kmeans *p, void *table, int64_t bytes) {
    if (!ar_agree(&p->ctx->comm)) return false;
    ar_add_buffer(&p->ctx->comm, AR_WORDS, table, ar_ceil_div(bytes, sizeof(int64_t)));
    return true;
}

/* Gives every rank the points whose global rows are `rows`, or 0 to `count` if that is NULL. */
static bool gather(const ar_kmeans *p, const int64_t *rows, int64_t count, void *out) {
    ar_device *device = &p->ctx->device;
    const ar_scope scope = ar_scope_begin(device);
    int64_t(*pairs)[2] = ar_allocate(device, AR_HOST, count, sizeof *pairs), mine = 0;
    int64_t *lists = ar_allocate(device, AR_HOST, 2 * count, sizeof *lists);
    void *merged = new_table(p, ar_centroid_bytes(p, count));
    for (int64_t slot = 0; merged && slot < count; slot++) {
        const int64_t row = (rows ? rows[slot] : slot) - p->points.first_row;
        if (row >= 0 && row < p->points.rows) pairs[mine][0] = row, pairs[mine++][1] = slot;
    }
    if (rows && mine) qsort(pairs, mine, sizeof *pairs, ar_compare_integers);
    for (int64_t i = 0; i < mine; i++)
        lists[i] = pairs[i][0], lists[count + i] = pairs[i][1];
    if (mine) ar_decode_rows(p, lists, lists + count, mine, merged);
    if (!merge_table(p, merged, ar_centroid_bytes(p, count))) return false;
    ar_copy(device, out, merged, ar_centroid_bytes(p, count));
    ar_scope_end(device, scope);
    return true;
}

static bool seed_at_random(const ar_kmeans *p, uint64_t seed, void *centroids) {
    int64_t *rows = ar_allocate(&p->ctx->device, AR_HOST, 3L * p->clusters + 1, sizeof *rows);
    if (!ar_agree(&p->ctx->comm)) return false;
    ar_draw_distinct(seed, AR_DRAW_ROW, p->clusters, p->rows, rows);
    return gather(p, rows, p->clusters, centroids);
}

static bool take_all_points(const ar_kmeans *p, sample *s) {
    ar_device *device = &p->ctx->device;
    const int64_t size = ar_type_bytes(p->type);
    char *weights = ar_present(&p->weights) ? new_table(p, p->rows * size) : NULL;
    if (weights)
        ar_copy(device, weights + p->points.first_row * size, p->points.weights,
                p->points.rows * size);
    *s = (sample){ar_allocate(device, AR_BACKEND, ar_centroid_bytes(p, p->rows), 1), weights,
                  .count = p->rows};
    return gather(p, NULL, p->rows, s->points) &&
           (!weights || merge_table(p, weights, p->rows * size));
}

typedef struct {
    ar_nearest fresh, nearest;
    int64_t *drawn, *rows; /* this rank's, in the back end's memory; everyone's, on the host */
    int64_t *counts;       /* of each rank's draws */
    int64_t width;
    double potential;
} sampler;

/* Adds sampler->rows to the sample, and measures every point against them. */
static bool add_candidates(const ar_kmeans *p, sampler *w, int64_t count, sample *s) {
    ar_device *device = &p->ctx->device;
    void *candidates = ar_allocate(device, AR_BACKEND,
                                   ar_centroid_bytes(p, p->points.starts ? count : w->width), 1);
    if (!gather(p, w->rows, count, candidates)) return false;
    ar_copy(device, ar_offset(s->points, ar_centroid_bytes(p, s->count)), candidates,
            ar_centroid_bytes(p, count));
    if (p->by_tree) ar_label_by_tree(p, candidates, (int)count, w->fresh.labels);
    for (ar_chunk chunk = ar_chunks(p, AR_TO_SEARCH); ar_next_chunk(&chunk);) {
        int32_t *labels = ar_part_for(&chunk, w->fresh.labels, sizeof *labels);
        if (!p->by_tree)
            p->kernels->assign(device, &chunk.search, candidates, (int)count, labels, NULL);
        p->kernels->measure(device, &chunk.points, candidates, labels,
                            ar_part_for(&chunk, w->fresh.squares, ar_type_bytes(p->type)));
    }
    const ar_sum potential =
        kernels_of(p)->keep_nearer(device, &p->points, w->fresh, (int)s->count, w->nearest);
    s->count += count;
    ar_free(device, candidates);
    return ar_total(&p->ctx->comm, &potential, 1, &w->potential);
}

/* Lists the drawn rows in order. A round that draws more than there is room for counts as none. */
static int64_t draw_candidates(const ar_kmeans *p, const sampler *w, ar_sampling sampling) {
    ar_device *device = &p->ctx->device;
    const int64_t mine =
        kernels_of(p)->draw(device, &p->points, w->nearest.squares, sampling, w->drawn, w->width);
    ar_comm *comm = &p->ctx->comm;
    int64_t before = 0, count = 0;
    ar_gather_words(comm, mine, w->counts);
    for (int rank = 0; rank < comm->ranks; count += w->counts[rank++])
        if (rank == comm->rank) before = count;
    if (count > w->width) return 0;
    memset(w->rows, 0, count * sizeof *w->rows);
    ar_fetch(device, w->rows + before, w->drawn, mine * (int64_t)sizeof *w->rows);
    for (int64_t i = before; i < before + mine; i++)
        w->rows[i] += p->points.first_row;
    ar_add_words(comm, w->rows, count);
    qsort(w->rows, count, sizeof *w->rows, ar_compare_integers);
    return count;
}

static bool weigh_candidates(const ar_kmeans *p, const sampler *w, sample *s) {
    ar_device *device = &p->ctx->device;
    int64_t *tallies = ar_zeroed(device, AR_BACKEND, s->room, sizeof *tallies);
    int64_t *totals = ar_allocate(device, AR_HOST, s->room, sizeof *totals);
    void *weights = ar_zeroed(device, AR_HOST, s->room, ar_type_bytes(p->type));
    if (!ar_agree(&p->ctx->comm)) return false;
    const double unit = ldexp(1, 60 - ilogb((double)p->rows));
    kernels_of(p)->tally(device, &p->points, w->nearest.labels, (int)s->room, NULL, unit, tallies);
    ar_fetch(device, totals, tallies, s->count * (int64_t)sizeof *totals);
    ar_add_words(&p->ctx->comm, totals, s->count);
    for (int64_t i = 0; i < s->count; i++)
        ar_set(weights, p->type, i, (double)totals[i] * 0x1p-62);
    s->weights = ar_upload(device, weights, s->room, ar_type_bytes(p->type));
    return ar_agree(&p->ctx->comm);
}

/* Makes a random point the first candidate. */
static bool begin_sampling(const ar_kmeans *p, uint64_t seed, sampler *w, sample *s) {
    ar_device *device = &p->ctx->device;
    const int64_t rows = p->points.rows, size = ar_type_bytes(p->type);
    w->fresh = (ar_nearest){ar_allocate(device, AR_BACKEND, rows, sizeof(int32_t)),
                            ar_allocate(device, AR_BACKEND, rows, size)};
    w->nearest = (ar_nearest){ar_allocate(device, AR_BACKEND, rows, sizeof(int32_t)),
                              ar_allocate(device, AR_BACKEND, rows, size)};
    w->drawn = ar_allocate(device, AR_BACKEND, w->width, sizeof *w->drawn);
    w->rows = ar_allocate(device, AR_HOST, w->width, sizeof *w->rows);
    w->counts = ar_allocate(device, AR_HOST, p->ctx->comm.ranks, sizeof *w->counts);
    if (!ar_agree(&p->ctx->comm)) return false;
    w->rows[0] = ar_below(ar_draw(seed, AR_DRAW_ROW, 0, 0), p->rows);
    return add_candidates(p, w, 1, s);
}

/* Moves the drawn row that would lower the potential most to the front. */
static bool choose_best_trial(const ar_kmeans *p, const sampler *w, int count) {
    ar_device *device = &p->ctx->device;
    const ar_scope scope = ar_scope_begin(device);
    void *trials = ar_allocate(device, AR_BACKEND, ar_centroid_bytes(p, count), 1),
         *table = ar_allocate(device, AR_BACKEND, p->points.rows * count, ar_type_bytes(p->type));
    if (!gather(p, w->rows, count, trials)) return false;
    for (ar_chunk chunk = ar_chunks(p, AR_PLAIN); ar_next_chunk(&chunk);)
        p->kernels->measure_all(device, &chunk.points, trials, count, table);
    int64_t gains[MOST_TRIALS], best = 0;
    for (int i = 0; i < count; i++)
        gains[i] = kernels_of(p)->weigh_measured(
            device, &(ar_trials){p->points, w->nearest.squares, trials, count}, table, i,
            fmax(w->potential * 0x1p-60, DBL_MIN));
    if (!ar_add_words(&p->ctx->comm, gains, count)) return false;
    for (int i = 1; i < count; i++)
        if (gains[i] > gains[best]) best = i;
    w->rows[0] = w->rows[best];
    ar_scope_end(device, scope);
    return true;
}

/* Once every point is a centroid, the last row serves again. */
static bool seed_among_all(const ar_kmeans *p, uint64_t seed, void *centroids) {
    const double trials = 2 + 0.7 * ilogb(p->clusters);
    sampler w = {.width = MOST_TRIALS};
    sample s = {.points = centroids};
    if (!begin_sampling(p, seed, &w, &s)) return false;
    for (uint32_t round = 0; s.count < p->clusters; round++) {
        ar_show_share(&p->ctx->device, (double)s.count, p->clusters);
        ar_heed_cancel(&p->ctx->device);
        const int64_t count =
            w.potential > 0
                ? draw_candidates(p, &w, (ar_sampling){seed, round, trials / w.potential})
                : 1;
        if (!ar_agree(&p->ctx->comm) || (count > 1 && !choose_best_trial(p, &w, (int)count)) ||
            (count > 0 && !add_candidates(p, &w, 1, &s)))
            return false;
    }
    return true;
}

static bool sample_in_rounds(const ar_kmeans *p, uint64_t seed, sample *s) {
    ar_device *device = &p->ctx->device;
    const int64_t draws = draws_a_round(p);
    sampler w = {.width = ar_seeding_width(p)};
    *s = (sample){.room = ROUNDS * draws + w.width};
    s->points = ar_allocate(device, AR_BACKEND, ar_centroid_bytes(p, s->room), 1);
    if (!begin_sampling(p, seed, &w, s)) return false;
    /* Rounds that a few outliers absorb draw little, so they go on until the sample is large. */
    for (uint32_t round = 0;
         round < MOST_ROUNDS && w.potential > 0 && 2 * s->count < (2 * ROUNDS - 1) * draws;
         round++) {
        ar_show_share(device, (double)s->count, (double)(ROUNDS + 1) * (double)draws);
        const int64_t count =
            draw_candidates(p, &w, (ar_sampling){seed, round, (double)draws / w.potential});
        if (count > 0 && !add_candidates(p, &w, count, s)) return false;
    }
    return weigh_candidates(p, &w, s);
}

static bool seed_greedily(const ar_kmeans *p, uint64_t seed, void *centroids) {
    sample s;
    if (p->points.starts) return seed_among_all(p, seed, centroids);
    if (!(is_own_sample(p) ? take_all_points(p, &s) : sample_in_rounds(p, seed, &s))) return false;
    return ar_seed_greedily(p, &(ar_points){s.points, s.weights, s.count, .columns = p->columns},
                            seed, centroids);
}

bool ar_kmeans_seed(const ar_kmeans *p, uint64_t seed, void *centroids) {
    ar_device *device = &p->ctx->device;
    if (ar_present(&p->start)) {
        ar_copy(device, centroids, p->start.data, ar_centroid_bytes(p, p->clusters));
        return true;
    }
    const ar_scope scope = ar_scope_begin(device);
    const anyrank_init init = p->options->init;
    const bool seeded = init == ANYRANK_INIT_FIRST    ? gather(p, NULL, p->clusters, centroids)
                        : init == ANYRANK_INIT_RANDOM ? seed_at_random(p, seed, centroids)
                                                      : seed_greedily(p, seed, centroids);
    ar_scope_end(device, scope);
    return seeded;
}
