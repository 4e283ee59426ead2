/* The trials of greedy k-means++. */
#include "kmeans/cpu/kmeans.h"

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

void AR_VARIANT(ar_weigh_trials)(ar_device *device, const ar_trials *t, double unit,
                                 int64_t *gains) {
    AR_VARIANT(ar_for_all_pairs)
    (device, &t->sample, t->trials, t->count, add_gains, &(weighing){t, unit, gains});
}

static void lower_squares(const void *self, ar_range rows, int trial, const real *squares) {
    (void)trial;
    real *kept = ((const ar_trials *)self)->squares;
    for (int64_t row = rows.begin; row < rows.end; row++, squares++)
        kept[row] = *squares < kept[row] ? *squares : kept[row];
}

void AR_VARIANT(ar_take_trials)(ar_device *device, const ar_trials *t) {
    AR_VARIANT(ar_for_all_pairs)(device, &t->sample, t->trials, t->count, lower_squares, t);
}
