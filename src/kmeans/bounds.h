/* Bounds that spare most points most centroids, once few centroids still move far.
 *
 * Each point keeps an upper bound on the distance to its own centroid, and a lower bound on that to
 * any other (Hamerly). When centroids move, the first grows by its own centroid's drift, and the
 * second shrinks by the largest drift. A few centroids drift far more than the rest, and would use
 * up every point's slack. So these *movers* are scored against all points, and only the largest
 * drift among the others is charged. A point whose bounds cross is *stale*, and meets all
 * centroids.
 *
 * The bounds come from the filter's scores, with the errors of kmeans/filter_bound.h. They only
 * ever confirm the label that direct differences would give, so each rank plans for itself. */
#ifndef AR_KMEANS_BOUNDS_H
#define AR_KMEANS_BOUNDS_H

#include "kmeans/filter_bound.h"

typedef struct __attribute__((aligned(2 * sizeof(ar_score)))) {
    ar_score upper, lower;
} ar_bounds;

/* Covers the rounding of the few operations in any one of these formulas. */
#define AR_BOUND_SLOP 0x1p-20f

/* A point's squared length, its own rounding error, and the largest of the centroids'. */
typedef struct {
    ar_score squared_length, point_error, centroid_error;
} ar_scored_point;

AR_INLINE ar_score ar_copy_errors(const ar_filter_errors *errors, ar_scored_point p,
                                  ar_score reach) {
    const ar_score own =
        errors->rounding * (ar_score_root(p.squared_length) + p.point_error + reach) + errors->tiny;
    return p.point_error + ar_score_min(p.centroid_error, own);
}

/* Of the centroid with the score `own`, and of all whose scores are at least `others`. */
AR_INLINE ar_bounds ar_bounds_from_scores(const ar_filter_errors *errors, ar_scored_point p,
                                          ar_score own, ar_score others) {
    const ar_score sure =
        others - 2 * ar_score_bias(errors, p.squared_length) * (1 + errors->product);
    const ar_score near = ar_score_root(own * (2 + 8 * errors->product)) * (1 + AR_BOUND_SLOP),
                   far = ar_score_root((sure > 0 ? sure : 0) * (2 - 4 * errors->product)) *
                         (1 - AR_BOUND_SLOP);
    const ar_bounds bounds = {near + ar_copy_errors(errors, p, near) * (1 + errors->product),
                              far - ar_copy_errors(errors, p, far) * (1 + errors->product)};
    return bounds;
}

/* A distance that was summed in any order lies this near the true one, as a direct one does. */
AR_INLINE ar_score ar_widened_distance(const ar_filter_errors *errors, ar_score distance,
                                       int sign) {
    return distance +
           (ar_score)sign * (distance * (errors->direct + AR_BOUND_SLOP) + errors->flush);
}

AR_INLINE ar_bounds ar_drifted(ar_bounds b, ar_score own, ar_score others) {
    const ar_bounds drifted = {(b.upper + own) * (1 + AR_BOUND_SLOP / 4),
                               (b.lower - others) * (1 - AR_BOUND_SLOP / 4)};
    return drifted;
}

/* Joins the bounds that were carried with those from the movers' scores. */
AR_INLINE ar_bounds ar_joined(ar_bounds carried, ar_bounds scored) {
    const ar_bounds joined = {ar_score_min(carried.upper, scored.upper),
                              ar_score_min(carried.lower, scored.lower)};
    return joined;
}

AR_INLINE bool ar_keeps_its_label(const ar_filter_errors *errors, ar_bounds b) {
    return ar_widened_distance(errors, b.upper, 1) < b.lower;
}

/* The plan. Drifts are counted in bins, eight to an octave, in the units of ar_filter_scale. The
 * movers are those from some bin on. A sample of the points says how many would then go stale. */
enum { AR_DRIFT_BINS = 256, AR_PLAN_SAMPLE = 4096, AR_FIRST_BIN = (127 - 10) << 3 };

AR_INLINE int ar_drift_bin(float drift) {
    int32_t bits;
    memcpy(&bits, &drift, sizeof bits);
    return (int)ar_smaller(ar_larger((bits >> 20) - AR_FIRST_BIN, 0), AR_DRIFT_BINS - 1);
}

/* The largest drift that a point can be charged. If its own centroid moves more, that is scored. */
AR_INLINE ar_score ar_spare_drift(ar_bounds b, ar_score own) {
    const ar_score slack = b.lower - b.upper;
    return slack > 0 ? slack - ar_score_min(own, slack / 2) : 0;
}

/* For one point, in the time that scoring one centroid takes. */
typedef struct {
    int tile, least,
        overhead;     /* a pass scores whole tiles, takes at least so long, and this more */
    int gathering;    /* a stale point costs this more */
    float most_stale; /* share; beyond it all points are scored */
} ar_scoring_costs;

AR_INLINE float ar_pass_cost(const ar_scoring_costs *c, int centroids) {
    const int tiles = (centroids + c->tile - 1) / c->tile;
    return centroids ? (float)(ar_larger((int64_t)tiles * c->tile, c->least) + c->overhead) : 0;
}

typedef struct {
    int drifts[AR_DRIFT_BINS], spares[AR_DRIFT_BINS];
} ar_drift_counts;

/* The share of a full pass that this choice would take. Bin 0 stands for the full pass. */
AR_INLINE float ar_plan_cost(const ar_scoring_costs *c, const ar_drift_counts *counts, int bin) {
    int movers = 0, clusters = 0, stale = 0, sampled = 0;
    for (int i = 0; i < AR_DRIFT_BINS; i++) {
        clusters += counts->drifts[i], sampled += counts->spares[i];
        movers += i >= bin ? counts->drifts[i] : 0;
        stale += i < bin ? counts->spares[i] : 0;
    }
    const float full = ar_pass_cost(c, clusters),
                share = (float)stale / (float)ar_larger(sampled, 1);
    if (bin == 0) return 0.9f; /* a near thing is not worth the loss of fresh bounds */
    return share > c->most_stale
               ? INFINITY
               : (ar_pass_cost(c, movers) + share * (full + (float)c->gathering)) / full;
}

#endif
