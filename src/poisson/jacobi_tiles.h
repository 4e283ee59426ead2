/* Jacobi sweeps blocked in time, for any operator.
 *
 * A tile works out each node's stencil once, and then makes all its sweeps in fast memory. Each
 * sweep spoils one more node at the tile's edges, so tiles overlap by the number of sweeps. */
#ifndef AR_POISSON_JACOBI_TILES_H
#define AR_POISSON_JACOBI_TILES_H

#include "grid/stencil.h"
#include "poisson/jacobi_kernels.h"

typedef struct {
    ar_box box;
    int sweeps;
    int size[3], delivered[3], margin[3]; /* of a tile; its lower margin ends at a face */
    int64_t counts[3], count;             /* of tiles */
} ar_tiling;

/* Tiles of at most `room` nodes, a quarter of that to a plane. Those of a thin box are wide along
 * its other axes. */
static inline ar_tiling ar_tile_box(const ar_subdomain *sub, ar_box box, int sweeps, int room) {
    ar_tiling t = {box, sweeps, {1, 1, 1}, {1, 1, 1}, {0}, {0}, 1};
    int64_t whole[3];
    for (int axis = 0; axis < 3; axis++) {
        const ar_range own = box.along[axis];
        t.margin[axis] = (int)(sub->periodic[axis] ? sweeps : ar_min(sweeps, own.begin));
        whole[axis] = t.margin[axis] + ar_length(own) +
                      (sub->periodic[axis] ? sweeps : ar_min(sweeps, sub->n[axis] - own.end));
        t.size[axis] = (int)ar_min(whole[axis], 2 * sweeps + 1);
    }
    for (bool grown = true; grown;) {
        grown = false;
        for (int axis = 0; axis < 3; axis++) {
            const int planes = axis < 2 && t.size[2] < 4 ? 4 : t.size[2],
                      nodes = t.size[0] * t.size[1] * planes;
            if (t.size[axis] < whole[axis] && nodes + nodes / t.size[axis] <= room)
                t.size[axis]++, grown = true;
        }
    }
    for (int axis = 0; axis < 3; axis++) {
        const bool single = t.size[axis] == whole[axis];
        if (!single) t.margin[axis] = sweeps;
        t.delivered[axis] = single ? (int)ar_length(box.along[axis]) : t.size[axis] - 2 * sweeps;
        t.count *= t.counts[axis] = ar_ceil_div(ar_length(box.along[axis]), t.delivered[axis]);
    }
    return t;
}

/* What a tile delivers. */
AR_INLINE ar_box ar_tile_number(const ar_tiling *t, int64_t number) {
    ar_box box;
    AR_UNROLL
    for (int axis = 0; axis < 3; axis++) {
        box.along[axis].begin =
            t->box.along[axis].begin + number % t->counts[axis] * t->delivered[axis];
        box.along[axis].end =
            ar_smaller(box.along[axis].begin + t->delivered[axis], t->box.along[axis].end);
        number /= t->counts[axis];
    }
    return box;
}

/* How far a node lies outside a box, by its farthest axis; beyond any reach if it does not exist.
 */
AR_INLINE int64_t ar_distance_from(const ar_subdomain *sub, const ar_box *box, int axis,
                                   int64_t index) {
    if (!sub->periodic[axis] && (index < 0 || index >= sub->n[axis])) return INT32_MAX;
    return ar_larger(ar_larger(box->along[axis].begin - index, index + 1 - box->along[axis].end),
                     0);
}

/* An index may lie up to a period beyond a periodic end. */
AR_INLINE int64_t ar_wrapped(const ar_subdomain *sub, int axis, int64_t index) {
    return index + (index < 0 ? sub->n[axis] : index >= sub->n[axis] ? -sub->n[axis] : 0);
}

/* Beyond a periodic end of an axis that is cut, the node is a ghost. */
AR_INLINE ar_site ar_site_around(const ar_subdomain *sub, const int64_t index[3]) {
    int64_t within[3], stored[3];
    AR_UNROLL
    for (int axis = 0; axis < 3; axis++) {
        within[axis] = ar_wrapped(sub, axis, index[axis]);
        stored[axis] = sub->cut[axis] ? index[axis] : within[axis];
    }
    ar_site site = ar_site_at(sub, within[0], within[1], within[2]);
    site.at = ar_item_at(&sub->storage, stored[0], stored[1], stored[2]), site.plane = stored[2];
    return site;
}

/* {0} leaves a node as it is. A uniform node needs only `inflow`, which is then what it is fed. */
typedef struct {
    real sides[AR_SIDES], reaction, inflow, relaxation;
    bool uniform;
} ar_stencil;

AR_INLINE ar_stencil ar_stencil_at(const ar_jacobi *j, const ar_site *site, ar_operator_form form,
                                   bool is_2d) {
    const ar_couplings c = ar_couplings_at(&j->a, site, form, is_2d);
    ar_stencil stencil = {{c.lower[0], c.upper[0], c.lower[1], c.upper[1], c.lower[2], c.upper[2]},
                          c.reaction,
                          ar_inflow(&j->a, &j->source_term, &c, site, is_2d),
                          c.free ? ar_relaxation((real)j->omega, ar_diagonal(&c, is_2d)) : 0,
                          form == AR_SEPARABLE && j->uniform};
    AR_UNROLL
    for (int axis = 0; axis < 3; axis++)
        if (axis != 1 || !is_2d)
            stencil.uniform &=
                (site->index[axis] > 0) & (site->index[axis] < j->subdomain.n[axis] - 1);
    const real fed =
        (real)j->feed * (j->sources.own ? ar_item_of(j->sources, &j->a, site) : (real)j->source);
    stencil.inflow = stencil.uniform ? fed : stencil.inflow;
    return stencil;
}

/* The same bits as AR_JACOBI. `excess` is u less each neighbour. Without a `reaction`, and with
 * either sign for an excess of 0, only the sign of an outflow of 0 changes, which does not count.
 */
AR_INLINE real ar_apply_stencil(const ar_stencil *stencil, real u, const real excess[AR_SIDES],
                                bool reaction, bool is_2d) {
    real outflow = reaction ? ar_fma(stencil->sides[0], excess[0], stencil->reaction * u)
                            : stencil->sides[0] * excess[0];
    AR_UNROLL
    for (int side = 1; side < AR_SIDES; side++)
        if (side / 2 != 1 || !is_2d) outflow = ar_fma(stencil->sides[side], excess[side], outflow);
    return ar_fma(stencil->relaxation, stencil->inflow - outflow, u);
}

/* For a uniform node it is ar_relax_uniform instead. `u` is the node's place in its tile. */
AR_INLINE real ar_sweep_node(const ar_jacobi *j, const ar_stencil *stencil, const real *u, int row,
                             int plane, ar_operator_form form, bool is_2d) {
    const real around[AR_SIDES] = {u[-1],     u[1],    is_2d ? 0 : u[-row], is_2d ? 0 : u[row],
                                   u[-plane], u[plane]};
    real excess[AR_SIDES];
    AR_UNROLL
    for (int side = 0; side < AR_SIDES; side++)
        excess[side] = *u - around[side];
    const real general = ar_apply_stencil(stencil, *u, excess, true, is_2d);
    if (form != AR_SEPARABLE) return general;
    const ar_uniform_weights w = {(real)j->weights[0], (real)j->weights[1], (real)j->weights[2],
                                  (real)j->keep};
    const real uniform =
        ar_relax_uniform(w, *u, around[0] + around[1], around[2] + around[3], around[4] + around[5],
                         stencil->inflow, is_2d, j->keep != 0);
    return stencil->uniform ? uniform : general;
}

#endif
