/* k-means, one point or one coordinate at a time. */
#ifndef AR_KMEANS_POINTS_H
#define AR_KMEANS_POINTS_H

#include "base/exact_sum.h"
#include "kmeans/point_encoding.h"
#include "kmeans/seeding_kernels.h"

/* The squared distance that defines a label: this step, over the columns in order, from 0. */
AR_INLINE real ar_distance_step(real square, real x, real c) {
    const real difference = x - c;
    return ar_fma(difference, difference, square);
}

AR_INLINE real ar_distance(const real *x, const real *c, int columns) {
    real square = 0;
    int i = 0;
#ifdef __CUDACC__
    /* Each thread walks its own rows, so wide loads are all that spares the cache. */
    enum { WIDE = 16 / sizeof(real) };
    struct alignas(16) Wide {
        real item[WIDE];
    };
#pragma unroll 4
    for (; columns % WIDE == 0 && i < columns; i += WIDE) {
        const Wide a = *(const Wide *)(x + i), b = *(const Wide *)(c + i);
        AR_UNROLL
        for (int j = 0; j < WIDE; j++)
            square = ar_distance_step(square, a.item[j], b.item[j]);
    }
#endif
    for (; i < columns; i++)
        square = ar_distance_step(square, x[i], c[i]);
    return square;
}

AR_INLINE const real *ar_point(const ar_points *points, int64_t row) {
    return (const real *)points->data + row * points->columns;
}

AR_INLINE double ar_weight(const ar_points *points, int64_t row) {
    return points->weights ? ((const real *)points->weights)[row] : 1;
}

/* A range in the working precision, which is cheaper than one in 64-bit keys. */
typedef struct {
    real most, least;
    real lowest_bit; /* as a power of two */
} ar_value_range;

#define AR_EMPTY_VALUE_RANGE                                                                       \
    { -INFINITY, INFINITY, INFINITY }

AR_INLINE void ar_widen_range(real *most, real *least, real *lowest_bit, real x) {
    const real size = x < 0 ? -x : x;
    ar_real_bits bits, cleared;
    memcpy(&bits, &size, sizeof bits);
    cleared = bits & (bits - 1);
    real without;
    memcpy(&without, &cleared, sizeof without);
    /* In a power of two, the bit that was cleared belongs to the exponent. */
    const real bit = bits << AR_EXPONENT_BITS << 1 ? size - without : size;
    *lowest_bit = ((size > 0) & (bit < *lowest_bit)) ? bit : *lowest_bit;
    *most = x != x ? INFINITY : x > *most ? x : *most;
    *least = x < *least ? x : *least;
}

AR_INLINE ar_column_range ar_range_keys(ar_value_range s) {
    const ar_column_range keys = {ar_order_key(s.most), ar_order_key(-s.least),
                                  s.lowest_bit < INFINITY ? -ar_lowest_bit(s.lowest_bit)
                                                          : INT32_MIN};
    return keys;
}

/* Halving first keeps the difference of two huge numbers finite. */
AR_INLINE double ar_moment(real x, double shift, double factor, bool squared) {
    const double centred = (0.5 * x - 0.5 * shift) * factor * 2;
    return squared ? centred * centred : centred;
}

/* What a point's weight multiplies in a cluster's sums. Column `columns` sums the weight itself. */
AR_INLINE real ar_coordinate(const ar_points *points, int64_t row, int column) {
    return column < points->columns ? ar_decoded(points, row, column) : 1;
}

/* weight x, exactly. */
AR_INLINE ar_pair ar_weighted(const ar_points *points, int64_t row, real x) {
    const double weight = ar_weight(points, row), product = weight * x;
    const ar_pair exact = {product, fma(weight, (double)x, -product)};
    return exact;
}

/* ar_split_into_limbs; a float needs only two limbs, and no 64-bit arithmetic. */
AR_INLINE ar_limb_split ar_split_real(real x, int lowest) {
#if AR_REAL_BITS == 32
    int32_t bits;
    memcpy(&bits, &x, sizeof bits);
    const int biased = bits >> 23 & 0xff, sign = bits < 0 ? -1 : 1;
    const int position = (biased ? biased : 1) - 150 - lowest;
    const unsigned above = position > 0 ? position : 0,
                   below = position > -24 ? above - position : 24;
    const uint32_t digits = ((bits & 0x7fffff) | (biased ? 1u << 23 : 0)) >> below,
                   shift = above % AR_LIMB_BITS;
    const ar_limb_split split = {(int)(above / AR_LIMB_BITS),
                                 {sign * (int32_t)(digits << shift & AR_LIMB_MASK),
                                  sign * (int32_t)(digits >> (AR_LIMB_BITS - shift)), 0}};
    return split;
#else
    return ar_split_into_limbs(x, lowest);
#endif
}

/* Without weights the weight's span is the count itself. */
AR_INLINE ar_wide ar_cluster_sum(const ar_cluster_sums *sums, int64_t cluster, int column) {
    const ar_limb_span span = sums->spans[column];
    return ar_limbs_value(sums->words + cluster * sums->stride + span.offset, span.count,
                          span.lowest);
}

/* One coordinate of a cluster's mean. An empty cluster has weight 0, and no mean. */
typedef struct {
    int64_t cluster, column;
    double weight, mean;
} ar_cluster_mean;

/* Most sums of sparse points are 0, and need no division. */
AR_INLINE ar_cluster_mean ar_mean_in(const ar_update *u, int64_t cluster, int column,
                                     ar_wide weight, double rounded_weight) {
    const ar_limb_span span = u->sums.spans[column];
    int64_t any = 0;
    for (int i = 0; i < span.count; i++)
        any |= u->sums.words[cluster * u->sums.stride + span.offset + i];
    ar_cluster_mean m = {cluster, column, rounded_weight, 0};
    if (any && m.weight != 0)
        m.mean = ar_wide_quotient(ar_cluster_sum(&u->sums, cluster, column), weight);
    return m;
}

AR_INLINE ar_cluster_mean ar_mean_at(const ar_update *u, int64_t index) {
    const int64_t cluster = index / u->columns;
    const ar_wide weight = ar_cluster_sum(&u->sums, cluster, u->columns);
    return ar_mean_in(u, cluster, (int)(index - cluster * u->columns), weight,
                      ldexp(weight.digits.high, weight.exponent));
}

/* Updates one coordinate of the centroids. The first of a cluster also takes its counts. */
AR_INLINE void ar_update_coordinate(const ar_update *u, int64_t index, ar_cluster_mean m) {
    real *coordinate = (real *)u->centroids + index;
    ((real *)u->earlier)[index] = *coordinate;
    if (m.weight != 0) *coordinate = (real)m.mean;
    if (m.column > 0) return;
    u->counts[m.cluster].count = u->sums.words[m.cluster * u->sums.stride];
    u->counts[m.cluster].empty = m.weight == 0;
    if (m.weight == 0) ar_add_atomically(&u->scalars->empty_clusters, 1);
}

/* How much nearer, in weighted squares, a cluster's points are to its centroid than to the
 * reference. */
AR_INLINE double ar_explained(const ar_update *u, int64_t index, ar_cluster_mean m) {
    const double far = m.mean - ((const real *)u->reference)[m.column],
                 near = m.mean - ((const real *)u->centroids)[index];
    return m.weight * (far * far - near * near);
}

/* A mean of opposite points has no direction, so its centroid stays. */
AR_INLINE void ar_project_centroid(const ar_update *u, int64_t cluster) {
    real *centroid = (real *)u->centroids + cluster * u->columns;
    if (ar_normalise_row(centroid, u->columns)) return;
    for (int i = 0; i < u->columns; i++)
        centroid[i] = ((const real *)u->earlier)[cluster * u->columns + i];
}

AR_INLINE void ar_end_lloyd_iteration(const ar_update *u, double shift, double explained,
                                      int64_t empty_clusters) {
    ar_lloyd_scalars *s = u->scalars;
    s->empty_clusters = 0;
    if (empty_clusters && !s->accepts_empty) {
        s->halted = AR_LLOYD_FOUND_EMPTY;
        return;
    }
    const int64_t moves = u->sums.words[(int64_t)u->sums.clusters * u->sums.stride];
    const double changed = (double)(moves - s->moves);
    double *row = s->history[++s->iteration % AR_MOST_QUEUED];
    const double gain = explained - s->explained, before = s->scatter - s->explained;
    row[0] = changed, row[1] = shift, row[2] = gain;
    s->explained = explained;
    s->moves = moves;
    s->accepts_empty = false;
    if (changed <= s->most_changed || shift <= s->most_shift ||
        (s->least_gain > 0 && gain < s->least_gain * before))
        s->halted = AR_LLOYD_CONVERGED;
}

AR_INLINE double ar_squared_shift(const ar_update *u, int64_t index) {
    const double shift =
        (double)((const real *)u->centroids)[index] - ((const real *)u->earlier)[index];
    return shift * shift;
}

/* An entry of a row of squares. They are ordered by value, and then by column. */
typedef struct {
    real square;
    int32_t column;
} ar_entrant;

AR_INLINE bool ar_comes_before(ar_entrant a, ar_entrant b) {
    return a.square < b.square || (a.square == b.square && a.column < b.column);
}

AR_INLINE real ar_scaled_root(real square, double factor) {
    return (real)(sqrt((double)square) * factor);
}

/* What a trial centroid would gain at one row, in whole numbers, which add up alike in any order.
 */
AR_INLINE int64_t ar_trial_gain(const ar_trials *t, int64_t row, real square, double unit) {
    const double fall = (double)((const real *)t->squares)[row] - square;
    return fall > 0 ? (int64_t)(ar_weight(&t->sample, row) * fall / unit) : 0;
}

#endif
