/* Multigrid's transfers and coarse operators, one axis at a time (after Ashby and Falgout).
 *
 * A fine node between two coarse ones takes from each in proportion to its conductance to it, which
 * is exact in one dimension. So interpolation follows jumps in the coefficient, and vanishes
 * towards an electrode even where no coarse node lies on it. Restriction is the transpose.
 *
 * The coarse operator is again a network of edges and reaction terms. Along the axis, edges join in
 * series. Across it, the dropped node's edges and reaction terms are shared out by its weights. */
#ifndef AR_MULTIGRID_COARSENING_H
#define AR_MULTIGRID_COARSENING_H

#include "grid/subdomain.h"
#include "multigrid/kernels.h"

typedef struct __attribute__((aligned(8))) {
    float before, after;
} ar_interpolation;

AR_INLINE int64_t ar_fine_index(int64_t kept, int64_t coarse) {
    return 2 * coarse - (2 * coarse > kept);
}

/* Twice the coarse index; odd for a fine node between two coarse ones. */
AR_INLINE int64_t ar_doubled_index(int64_t kept, int64_t fine) {
    return fine + (fine > kept);
}

/* How many coarse nodes lie before this fine index. */
AR_INLINE int64_t ar_coarse_before(int64_t kept, int64_t fine) {
    return (ar_doubled_index(kept, fine) + 1) >> 1;
}

AR_INLINE ar_interpolation ar_interpolation_weights(float lower, float upper, float reaction) {
    const float total = lower + upper + reaction;
    const ar_interpolation weights = {total > 0 ? lower / total : 0, total > 0 ? upper / total : 0};
    return weights;
}

/* Whether a fine node follows this coarse one. */
AR_INLINE bool ar_has_gap(const ar_transfer *t, int64_t fine_index, int64_t fine_count) {
    return fine_index != t->kept && fine_index + 1 < fine_count;
}

/* The fine node under a coarse one. `axis` is t->axis, as a constant where speed matters. */
AR_INLINE ar_site ar_fine_site(const ar_transfer *t, const ar_site *coarse, int axis) {
    int64_t index[3];
    AR_UNROLL
    for (int b = 0; b < 3; b++)
        index[b] = b == axis ? ar_fine_index(t->kept, coarse->index[b]) : coarse->index[b];
    return ar_site_at(&t->fine, index[0], index[1], index[2]);
}

/* The weights of a coarse node and the next, in the fine node between them. `separable` is
 * t->separable, and `periodic` the axis's; the fused kernels know both as constants. */
AR_INLINE const ar_interpolation *ar_weights_after(const ar_transfer *t, const ar_site *coarse,
                                                   int axis, bool separable) {
    return (const ar_interpolation *)t->weights + (separable ? coarse->index[axis] : coarse->at);
}

/* The coarse node's own, in the fine nodes on each side of it. */
AR_INLINE ar_interpolation ar_weights_around(const ar_transfer *t, const ar_site *coarse, int axis,
                                             bool separable, bool periodic) {
    const ar_interpolation *own = ar_weights_after(t, coarse, axis, separable);
    const bool follows = coarse->index[axis] > 0;
    const int64_t previous = !separable ? coarse->lower[axis]
                             : follows  ? -1
                                        : periodic * (t->coarse.n[axis] - 1);
    const ar_interpolation weights = {own[previous].after * (float)(follows | periodic),
                                      own->before};
    return weights;
}

/* Restriction, from the fine node under a coarse one and its two neighbours. */
AR_INLINE float ar_restriction(ar_interpolation weights, float lower, float own, float upper) {
    return fmaf(weights.after, upper, fmaf(weights.before, lower, own));
}

AR_INLINE float ar_restricted(const ar_transfer *t, const ar_site *coarse, const float *field,
                              int axis) {
    const ar_site fine = ar_fine_site(t, coarse, axis);
    const float *r = field + fine.at;
    const ar_interpolation weights =
        ar_weights_around(t, coarse, axis, t->separable, t->coarse.periodic[axis]);
    return ar_restriction(weights, r[fine.lower[axis]], *r, r[fine.upper[axis]]);
}

/* A node that stays takes all from its own place. No branch stands between a GPU's loads. */
AR_INLINE float ar_interpolated(ar_interpolation weights, int between, float before, float after) {
    const float dropped = (float)between;
    return fmaf(fmaf(dropped, weights.before, 1 - dropped), before,
                dropped * weights.after * after);
}

AR_INLINE float ar_prolonged(const ar_transfer *t, const ar_site *fine, const float *field,
                             int axis) {
    const int64_t doubled = ar_doubled_index(t->kept, fine->index[axis]), between = doubled & 1;
    int64_t index[3];
    AR_UNROLL
    for (int b = 0; b < 3; b++)
        index[b] = b == axis ? doubled >> 1 : fine->index[b];
    const ar_site coarse = ar_site_at(&t->coarse, index[0], index[1], index[2]);
    const float *x = field + coarse.at;
    return ar_interpolated(*ar_weights_after(t, &coarse, axis, t->separable), (int)between, *x,
                           x[coarse.upper[axis] & -between]);
}

/* The rest is for stored operators. */

AR_INLINE void ar_find_weights(const ar_transfer *t, const ar_operator *a, const ar_site *coarse,
                               int axis) {
    const ar_site fine = ar_fine_site(t, coarse, axis);
    const int64_t between = fine.at + fine.upper[axis];
    ar_interpolation weights = {0, 0};
    if (ar_has_gap(t, fine.index[axis], t->fine.n[axis]))
        weights = ar_interpolation_weights(a->face_coefficients[axis][fine.at],
                                           a->face_coefficients[axis][between],
                                           a->reaction[axis][between]);
    ((ar_interpolation *)t->weights)[coarse->at] = weights;
}

/* What one coarse node gains on one axis across the coarsened one. */
typedef struct {
    float face_coefficient, reaction;
} ar_lumped;

/* The dropped node on one side passes on its share of its edge to each neighbour across. If the
 * coarse nodes are not joined there, one is fixed or an electrode parts them: the share is a
 * reaction term.
 */
AR_INLINE void ar_lump_dropped(ar_lumped *lumped, const float *face_coefficients,
                               const float *reaction, const ar_site *fine, int across, int64_t side,
                               float weight, float upper_weight) {
    const int64_t dropped = fine->at + side, lower = fine->lower[across];
    lumped->reaction += weight * reaction[dropped];
    if (face_coefficients[fine->at] > 0)
        lumped->face_coefficient += 0.5f * (weight + upper_weight) * face_coefficients[dropped];
    else
        lumped->reaction += weight * weight * face_coefficients[dropped];
    if (lower && face_coefficients[fine->at + lower] == 0)
        lumped->reaction += weight * weight * face_coefficients[dropped + lower];
}

/* Two joined dropped nodes that lean opposite ways form a path along the axis. Without it, a thin
 * conductor that runs diagonally would fall apart on the coarse grid. */
AR_INLINE float ar_diagonal_path(ar_interpolation own, ar_interpolation other,
                                 float face_coefficient) {
    return 0.5f * face_coefficient *
           fmaxf((own.before - other.before) * (other.after - own.after), 0);
}

AR_INLINE void ar_coarsen_node(const ar_transfer *t, const ar_operator *a, const ar_operator *out,
                               const ar_site *coarse, int axis) {
    const ar_site fine = ar_fine_site(t, coarse, axis);
    const ar_interpolation *weights = ar_weights_after(t, coarse, axis, false), own = *weights;
    const int64_t next = fine.upper[axis], previous = fine.lower[axis];
    const float before = ar_weights_around(t, coarse, axis, false, t->coarse.periodic[axis]).before;
    float along =
        a->face_coefficients[axis][fine.at] * (fine.index[axis] == t->kept ? 1 : own.after);
    AR_UNROLL
    for (int b = 0; b < 3; b++) {
        if (!a->face_coefficients[b] || b == axis) continue;
        const float *face_coefficients = a->face_coefficients[b];
        const int64_t up = coarse->upper[b];
        ar_lumped lumped = {face_coefficients[fine.at], a->reaction[b][fine.at]};
        ar_lump_dropped(&lumped, face_coefficients, a->reaction[b], &fine, b, next, own.before,
                        weights[up].before);
        if (previous)
            ar_lump_dropped(&lumped, face_coefficients, a->reaction[b], &fine, b, previous, before,
                            weights[up + coarse->lower[axis]].after);
        out->face_coefficients[b][coarse->at] = lumped.face_coefficient;
        out->reaction[b][coarse->at] = lumped.reaction;
        if (own.before > 0 && own.after > 0)
            along += ar_diagonal_path(own, weights[up], face_coefficients[fine.at + next]) +
                     ar_diagonal_path(own, weights[coarse->lower[b]],
                                      face_coefficients[fine.at + next + fine.lower[b]]);
    }
    const float *reaction = a->reaction[axis] + fine.at;
    out->face_coefficients[axis][coarse->at] = t->coarse.n[axis] > 1 ? along : 0;
    out->reaction[axis][coarse->at] =
        *reaction + own.before * reaction[next] + before * reaction[previous];
}

#endif
