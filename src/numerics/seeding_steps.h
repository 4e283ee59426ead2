/* Seeding, one point, chunk or trial at a time. */
#ifndef AR_NUMERICS_SEEDING_STEPS_H
#define AR_NUMERICS_SEEDING_STEPS_H

#include "base/seeding_kernels.h"
#include "numerics/kmeans_points.h"
#include "numerics/random.h"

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

AR_INLINE int64_t ar_weight_in_units(const ar_points *points, int64_t row, double unit) {
    return (int64_t)ceil(ar_weight(points, row) * unit);
}

/* Greedy k-means++. Step -1 weighs the sample as if every distance were 1; step s then tries
 * picks[0..trials) as centroid s. Step 0 has nothing to compare with, so its first trial wins. */

AR_INLINE int ar_seed_chunks(const ar_greedy *g) {
    return (g->rows + AR_SEED_CHUNK - 1) / AR_SEED_CHUNK;
}

AR_INLINE real *ar_tried(const ar_greedy *g, int trial) {
    return (real *)g->tried + (int64_t)trial * g->rows;
}

AR_INLINE const real *ar_sample_row(const ar_greedy *g, int row) {
    return (const real *)g->sample + (int64_t)row * g->columns;
}

/* Stores the row's squared distance under this trial, and returns its share of the potential. */
AR_INLINE double ar_try_row(const ar_greedy *g, int step, int trial, int row, real square) {
    const real before = step > 0 ? ((const real *)g->squares)[row] : square;
    const real after = step < 0 ? 1 : square < before ? square : before;
    ar_tried(g, trial)[row] = after;
    return g->weights[row] * after;
}

AR_INLINE double ar_sum_in_order(const double *terms, int count) {
    double sum = 0;
    for (int i = 0; i < count; i++)
        sum += terms[i];
    return sum;
}

AR_INLINE int ar_best_trial(const ar_greedy *g, int step, const double *totals) {
    int best = 0;
    for (int trial = 1; step > 0 && trial < g->trials; trial++)
        if (totals[trial] < totals[best]) best = trial;
    return best;
}

/* The first term at which the running sum passes *target, which is left as the excess; or, where
 * rounding lets none pass, the last positive term. */
AR_INLINE int ar_walk_to(const double *terms, const real *factors, int count, double *target) {
    int last = 0;
    for (int i = 0; i < count; i++) {
        const double term = factors ? terms[i] * factors[i] : terms[i];
        if (term > *target) return i;
        *target -= term;
        last = term > 0 ? i : last;
    }
    *target = INFINITY;
    return last;
}

/* Draws a row for the next step, with chance in proportion to its share of the best trial's
 * potential, whose chunks are `potentials` and whose sum is `total`. */
AR_INLINE int ar_pick_row(const ar_greedy *g, int step, int trial, int best,
                          const double *potentials, double total) {
    double target = total * ar_uniform(ar_draw(g->seed, AR_DRAW_TRIAL, trial, step + 1), 0);
    const int first = AR_SEED_CHUNK * ar_walk_to(potentials, NULL, ar_seed_chunks(g), &target);
    return first + ar_walk_to(g->weights + first, ar_tried(g, best) + first,
                              (int)ar_smaller(AR_SEED_CHUNK, g->rows - first), &target);
}

#endif
