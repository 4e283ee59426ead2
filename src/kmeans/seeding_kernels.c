/* The steps of k-means|| that take one point at a time. */
#include "kmeans/seeding_kernels.h"
#include "base/loops.h"
#include "base/random.h"
#include "kmeans/points.h"

/* Returns the point's share of the potential. */
AR_INLINE double nearer_square(const ar_points *points, int64_t row, ar_nearest fresh, int offset,
                               ar_nearest nearest) {
    real *kept = (real *)nearest.squares + row;
    const real square = ((const real *)fresh.squares)[row];
    if (offset == 0 || square < *kept) {
        *kept = square;
        nearest.labels[row] = fresh.labels[row] + offset;
    }
    return ar_weight(points, row) * *kept;
}

static ar_sum keep_nearer(ar_device *device, const ar_points *points, ar_nearest fresh, int offset,
                          ar_nearest nearest) {
    const ar_points p = *points;
    return EXACT_SUM(device, row, p.rows, 1, nearer_square(&p, row, fresh, offset, nearest));
}

static int64_t draw(ar_device *device, const ar_points *points, const void *squares,
                    ar_sampling sampling, int64_t *rows, int64_t room) {
    const ar_points p = *points;
    int64_t *counter = (int64_t *)ar_zeroed(device, AR_BACKEND, 1, sizeof *counter), drawn = 0;
    FOR_EACH(device, row, p.rows, 16, {
        const ar_random bits =
            ar_draw(sampling.seed, AR_DRAW_CANDIDATE, sampling.round, p.first_row + row);
        if (ar_uniform(bits, 0) <
            ar_weight(&p, row) * ((const real *)squares)[row] * sampling.factor) {
            const int64_t slot = ar_add_atomically(counter, 1);
            if (slot < room) rows[slot] = row;
        }
    });
    if (counter) ar_fetch(device, &drawn, counter, sizeof drawn);
    ar_free(device, counter);
    return drawn;
}

/* Threads would fight over few tallies. So a GPU spreads them over copies, and no work is declared,
 * for which a CPU takes one thread. */
static void tally(ar_device *device, const ar_points *points, const int32_t *labels, int count,
                  const void *factors, double unit, int64_t *tallies) {
    const ar_points p = *points;
    const int copies =
        device->backend->memory == ANYRANK_DEVICE ? 1 << ar_max(14 - ilogb(count), 0) : 1;
    int64_t *parts =
        (int64_t *)ar_zeroed(device, AR_BACKEND, count, copies * (int64_t)sizeof *parts);
    FOR_EACH(device, row, p.rows, 0, {
        const real factor = factors ? ((const real *)factors)[row] : 1;
        ar_add_word(parts + (int64_t)labels[row] * copies + (row & (copies - 1)),
                    (int64_t)ceil(ar_weight(&p, row) * factor * unit));
    });
    FOR_EACH(device, i, (int64_t)count * copies, 0, ar_add_word(tallies + i / copies, parts[i]));
    ar_free(device, parts);
}

static int64_t weigh_measured(ar_device *device, const ar_trials *trials, const void *table,
                              int trial, double unit) {
    const ar_trials t = *trials;
    return (int64_t)WORD_SUM(
        device, row, t.sample.rows, 4,
        ar_trial_gain(&t, row, ((const real *)table)[row * t.count + trial], unit));
}

const ar_seeding_kernels AR_VARIANT(ar_seeding_kernels) = {
    .keep_nearer = keep_nearer,
    .draw = draw,
    .tally = tally,
    .weigh_trials = AR_VARIANT(ar_weigh_trials),
    .weigh_measured = weigh_measured,
    .take_trials = AR_VARIANT(ar_take_trials),
};
