/* Multigrid's transfers and coarse operators, one axis at a time (after Ashby and Falgout).
 *
 * A fine node between two coarse ones takes from each in proportion to its conductance to it, which
 * is exact in one dimension. So interpolation follows jumps in the coefficient, and vanishes
 * towards an electrode even where no coarse node lies on it. Restriction is the transpose.
 *
 * The coarse operator is again a network of edges and sinks. Along the axis, edges join in series.
 * Across it, the dropped node's edges and sinks are shared out by its weights. */
#ifndef AR_NUMERICS_COARSENING_H
#define AR_NUMERICS_COARSENING_H

#include "base/transfer_kernels.h"
#include "numerics/lattice.h"

typedef struct __attribute__((aligned(8))) {
    float before, after;
} ar_shares;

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

AR_INLINE ar_shares ar_shares_of(float lower, float upper, float sink) {
    const float total = lower + upper + sink;
    const ar_shares shares = {total > 0 ? lower / total : 0, total > 0 ? upper / total : 0};
    return shares;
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
    return ar_site_at(&t->fine, index[0], index[1], index[2] - t->fine.first);
}

AR_INLINE ar_shares ar_shares_after(const ar_transfer *t, const ar_site *coarse, int axis) {
    return ((const ar_shares *)t->weights)[t->separable ? coarse->index[axis] : coarse->at];
}

/* The coarse node's share in the fine node before it. */
AR_INLINE float ar_share_before(const ar_transfer *t, const ar_site *coarse, int axis) {
    const int64_t index = coarse->index[axis], previous = (index ? index : t->coarse.n[axis]) - 1;
    const int64_t at = t->separable ? previous : coarse->at + coarse->lower[axis];
    const float share = ((const ar_shares *)t->weights)[at].after;
    return share * (float)((index > 0) | t->coarse.periodic[axis]);
}

/* Restriction, from the fine node under a coarse one and its two neighbours. */
AR_INLINE float ar_gathered(ar_shares shares, float lower, float own, float upper) {
    return fmaf(shares.after, upper, fmaf(shares.before, lower, own));
}

AR_INLINE float ar_restricted(const ar_transfer *t, const ar_site *coarse, const float *field,
                              int axis) {
    const ar_site fine = ar_fine_site(t, coarse, axis);
    const float *r = field + fine.at;
    const ar_shares shares = {ar_share_before(t, coarse, axis),
                              ar_shares_after(t, coarse, axis).before};
    return ar_gathered(shares, r[fine.lower[axis]], *r, r[fine.upper[axis]]);
}

/* A node that stays takes all from its own place. No branch stands between a GPU's loads. */
AR_INLINE float ar_interpolated(ar_shares shares, int between, float before, float after) {
    const float dropped = (float)between;
    return fmaf(fmaf(dropped, shares.before, 1 - dropped), before, dropped * shares.after * after);
}

AR_INLINE float ar_prolonged(const ar_transfer *t, const ar_site *fine, const float *field,
                             int axis) {
    const int64_t doubled = ar_doubled_index(t->kept, fine->index[axis]), between = doubled & 1;
    int64_t index[3];
    AR_UNROLL
    for (int b = 0; b < 3; b++)
        index[b] = b == axis ? doubled >> 1 : fine->index[b];
    const ar_site coarse = ar_site_at(&t->coarse, index[0], index[1], index[2] - t->coarse.first);
    const float *x = field + coarse.at;
    return ar_interpolated(ar_shares_after(t, &coarse, axis), (int)between, *x,
                           x[coarse.upper[axis] & -between]);
}

/* The rest is for stored operators. */

AR_INLINE void ar_find_shares(const ar_transfer *t, const ar_operator *a, const ar_site *coarse,
                              int axis) {
    const ar_site fine = ar_fine_site(t, coarse, axis);
    const int64_t between = fine.at + fine.upper[axis];
    ar_shares shares = {0, 0};
    if (ar_has_gap(t, fine.index[axis], t->fine.n[axis]))
        shares =
            ar_shares_of(a->edges[axis][fine.at], a->edges[axis][between], a->sinks[axis][between]);
    ((ar_shares *)t->weights)[coarse->at] = shares;
}

/* What one coarse node gains on one axis across the coarsened one. */
typedef struct {
    float edge, sink;
} ar_gain;

/* The dropped node on one side passes on its share of its edge to each neighbour across. If the
 * coarse nodes are not joined there, one is fixed or an electrode parts them: the share is a sink.
 */
AR_INLINE void ar_inherit(ar_gain *gain, const float *edges, const float *sinks,
                          const ar_site *fine, int across, int64_t side, float share,
                          float upper_share) {
    const int64_t dropped = fine->at + side, lower = fine->lower[across];
    gain->sink += share * sinks[dropped];
    if (edges[fine->at] > 0)
        gain->edge += 0.5f * (share + upper_share) * edges[dropped];
    else
        gain->sink += share * share * edges[dropped];
    if (lower && edges[fine->at + lower] == 0) gain->sink += share * share * edges[dropped + lower];
}

/* Two joined dropped nodes that lean opposite ways form a path along the axis. Without it, a thin
 * conductor that runs diagonally would fall apart on the coarse grid. */
AR_INLINE float ar_diagonal_path(ar_shares own, ar_shares other, float edge) {
    return 0.5f * edge * fmaxf((own.before - other.before) * (other.after - own.after), 0);
}

AR_INLINE void ar_coarsen_node(const ar_transfer *t, const ar_operator *a, const ar_operator *out,
                               const ar_site *coarse, int axis) {
    const ar_site fine = ar_fine_site(t, coarse, axis);
    const ar_shares *shares = (const ar_shares *)t->weights + coarse->at, own = *shares;
    const int64_t next = fine.upper[axis], previous = fine.lower[axis];
    const float before = ar_share_before(t, coarse, axis);
    float along = a->edges[axis][fine.at] * (fine.index[axis] == t->kept ? 1 : own.after);
    AR_UNROLL
    for (int b = 0; b < 3; b++) {
        if (!a->edges[b] || b == axis) continue;
        const float *edges = a->edges[b];
        const int64_t up = coarse->upper[b];
        ar_gain gain = {edges[fine.at], a->sinks[b][fine.at]};
        ar_inherit(&gain, edges, a->sinks[b], &fine, b, next, own.before, shares[up].before);
        if (previous)
            ar_inherit(&gain, edges, a->sinks[b], &fine, b, previous, before,
                       shares[up + coarse->lower[axis]].after);
        out->edges[b][coarse->at] = gain.edge;
        out->sinks[b][coarse->at] = gain.sink;
        if (own.before > 0 && own.after > 0)
            along += ar_diagonal_path(own, shares[up], edges[fine.at + next]) +
                     ar_diagonal_path(own, shares[coarse->lower[b]],
                                      edges[fine.at + next + fine.lower[b]]);
    }
    const float *sinks = a->sinks[axis] + fine.at;
    out->edges[axis][coarse->at] = t->coarse.n[axis] > 1 ? along : 0;
    out->sinks[axis][coarse->at] = *sinks + own.before * sinks[next] + before * sinks[previous];
}

#endif
