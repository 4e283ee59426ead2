/* The local steps of k-means|| and of greedy k-means++. */
#include "cpu/kmeans.h"
#include "numerics/seeding_steps.h"

static void gather(ar_device *device, const ar_points *points, const int64_t *rows,
                   const int64_t *slots, int64_t count, void *out) {
    (void)device;
    for (int64_t i = 0; i < count; i++)
        memcpy((real *)out + slots[i] * points->columns, ar_point(points, rows[i]),
               points->columns * sizeof(real));
}

static ar_sum keep_nearer(ar_device *device, const ar_points *points, ar_nearest fresh, int offset,
                          ar_nearest nearest) {
    ar_sum total = {0};
#pragma omp parallel num_threads(threads_for(device, points->rows))
    {
        lane_sum sum = {0};
#pragma omp for nowait
        for (int64_t first = 0; first < points->rows; first += CHUNK) {
            const int count = (int)ar_min(CHUNK, points->rows - first);
            double terms[CHUNK];
            for (int i = 0; i < count; i++)
                terms[i] = ar_keep_nearer(points, first + i, fresh, offset, nearest);
            lane_sum_add(&sum, terms, count);
        }
        lane_sum_merge(&total, &sum);
    }
    return total;
}

static int64_t draw(ar_device *device, const ar_points *points, const void *squares,
                    ar_sampling sampling, int64_t *rows, int64_t room) {
    int64_t drawn = 0;
#pragma omp parallel for num_threads(threads_for(device, 16 * points->rows))
    for (int64_t row = 0; row < points->rows; row++) {
        if (!ar_is_drawn(points, row, squares, sampling)) continue;
        const int64_t slot = ar_add_atomically(&drawn, 1);
        if (slot < room) rows[slot] = row;
    }
    return drawn;
}

/* One thread: several would fight over the few tallies. */
static void tally(ar_device *device, const ar_points *points, const int32_t *labels, double unit,
                  int64_t *tallies) {
    (void)device;
    for (int64_t row = 0; row < points->rows; row++)
        tallies[labels[row]] += ar_weight_in_units(points, row, unit);
}

static void try_chunk(const ar_greedy *g, int step, int chunk) {
    const int first = chunk * AR_SEED_CHUNK, count = (int)ar_min(AR_SEED_CHUNK, g->rows - first);
    for (int trial = 0; trial < (step > 0 ? g->trials : 1); trial++) {
        real squares[AR_SEED_CHUNK];
        double terms[AR_SEED_CHUNK];
        paired_distances(ar_sample_row(g, first), count, g->columns,
                         ar_sample_row(g, g->picks[trial]), NULL, squares);
        for (int i = 0; i < count; i++)
            terms[i] = ar_try_row(g, step, trial, first + i, squares[i]);
        g->potentials[trial * ar_seed_chunks(g) + chunk] = ar_sum_in_order(terms, count);
    }
}

static void choose(const ar_greedy *g, int step) {
    const int64_t chunks = ar_seed_chunks(g);
    double totals[AR_MAX_TRIALS];
    for (int trial = 0; trial < (step > 0 ? g->trials : 1); trial++)
        totals[trial] = ar_sum_in_order(g->potentials + trial * chunks, (int)chunks);
    const int best = ar_best_trial(g, step, totals);
    memcpy(g->squares, ar_tried(g, best), g->rows * sizeof(real));
    if (step >= 0)
        memcpy((real *)g->centroids + (int64_t)step * g->columns, ar_sample_row(g, g->picks[best]),
               g->columns * sizeof(real));
    for (int trial = 0; trial < g->trials; trial++)
        g->picks[trial] =
            ar_pick_row(g, step, trial, best, g->potentials + best * chunks, totals[best]);
}

static void greedy(ar_device *device, const ar_greedy *g) {
    for (int step = -1; step < g->clusters; step++) {
#pragma omp parallel for num_threads(threads_for(device, (int64_t)g->rows * g->columns * g->trials))
        for (int chunk = 0; chunk < ar_seed_chunks(g); chunk++)
            try_chunk(g, step, chunk);
        choose(g, step);
    }
}

const ar_seeding_kernels AR_VARIANT(ar_seeding_kernels) = {
    .gather = gather,
    .keep_nearer = keep_nearer,
    .draw = draw,
    .tally = tally,
    .greedy = greedy,
};
