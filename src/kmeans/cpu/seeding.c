/* The local steps of k-means|| and of greedy k-means++. */
#include "kmeans/cpu/kmeans.h"
#include "kmeans/seeding_steps.h"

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
static void tally(ar_device *device, const ar_points *points, const int32_t *labels,
                  const void *factors, double unit, int64_t *tallies) {
    (void)device;
    for (int64_t row = 0; row < points->rows; row++)
        tallies[labels[row]] += ar_weight_in_units(points, row, factors, unit);
}

typedef struct {
    const ar_trials *t;
    double unit;
    int64_t *gains;
} weighing;

static void add_gains(const void *self, ar_range rows, int trial, const real *squares) {
    const weighing *w = self;
    int64_t gain = 0;
    for (int64_t row = rows.begin; row < rows.end; row++)
        gain += ar_trial_gain(w->t, row, *squares++, w->unit);
    if (gain) ar_add_atomically(w->gains + trial, gain);
}

static void weigh_trials(ar_device *device, const ar_trials *t, double unit, int64_t *gains) {
    AR_VARIANT(ar_for_all_pairs)
    (device, &t->sample, t->trials, t->count, add_gains, &(weighing){t, unit, gains});
}

static void lower_squares(const void *self, ar_range rows, int trial, const real *squares) {
    (void)trial;
    real *kept = ((const ar_trials *)self)->squares;
    for (int64_t row = rows.begin; row < rows.end; row++, squares++)
        kept[row] = *squares < kept[row] ? *squares : kept[row];
}

static void take_trials(ar_device *device, const ar_trials *t) {
    AR_VARIANT(ar_for_all_pairs)(device, &t->sample, t->trials, t->count, lower_squares, t);
}

const ar_seeding_kernels AR_VARIANT(ar_seeding_kernels) = {
    .keep_nearer = keep_nearer,
    .draw = draw,
    .tally = tally,
    .weigh_trials = weigh_trials,
    .take_trials = take_trials,
};
