/* Seeding, one point, chunk or trial at a time. */
#ifndef AR_KMEANS_SEEDING_STEPS_H
#define AR_KMEANS_SEEDING_STEPS_H

#include "base/random.h"
#include "kmeans/points.h"
#include "kmeans/seeding_kernels.h"

/* Returns the point's share of the potential. */
AR_INLINE double ar_keep_nearer(const ar_points *points, int64_t row, ar_nearest fresh, int offset,
                                ar_nearest nearest) {
    real *kept = (real *)nearest.squares + row;
    const real square = ((const real *)fresh.squares)[row];
    if (offset == 0 || square < *kept) {
        *kept = square;
        nearest.labels[row] = fresh.labels[row] + offset;
    }
    return ar_weight(points, row) * *kept;
}

AR_INLINE bool ar_is_drawn(const ar_points *points, int64_t row, const real *squares,
                           ar_sampling sampling) {
    const ar_random draw =
        ar_draw(sampling.seed, AR_DRAW_CANDIDATE, sampling.round, points->first_row + row);
    return ar_uniform(draw, 0) < ar_weight(points, row) * squares[row] * sampling.factor;
}

AR_INLINE int64_t ar_weight_in_units(const ar_points *points, int64_t row, const void *factors,
                                     double unit) {
    return (int64_t)ceil(ar_weight(points, row) * (factors ? ((const real *)factors)[row] : 1) *
                         unit);
}

/* Whole numbers add up alike in any order. */
AR_INLINE int64_t ar_trial_gain(const ar_trials *t, int64_t row, real square, double unit) {
    const double fall = (double)((const real *)t->squares)[row] - square;
    return fall > 0 ? (int64_t)(ar_weight(&t->sample, row) * fall / unit) : 0;
}

#endif
