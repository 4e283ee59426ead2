/* Finding a node and its neighbours in a rank's fields. */
#ifndef AR_NUMERICS_LATTICE_H
#define AR_NUMERICS_LATTICE_H

#include "base/grid_kernels.h"
#include "numerics/real.h"

typedef struct {
    int64_t index[3];           /* global */
    int64_t at;                 /* within a field */
    int64_t lower[3], upper[3]; /* offsets to the neighbours; 0 where there is none */
} ar_site;

AR_INLINE int64_t ar_slice_items(const ar_lattice *l) {
    return l->n[0] * l->n[1];
}

/* `slice` is local. Around a periodic axis 2 the neighbour is a ghost, unless the rank holds all.
 */
AR_INLINE ar_site ar_site_at(const ar_lattice *l, int64_t i, int64_t j, int64_t slice) {
    const int64_t strides[3] = {1, l->n[0], ar_slice_items(l)};
    ar_site site = {{i, j, l->first + slice}, i + j * strides[1] + slice * strides[2], {0}, {0}};
    AR_UNROLL
    for (int axis = 0; axis < 3; axis++) {
        const bool ghosts = axis == 2 && l->slices < l->n[2];
        const int64_t last = l->n[axis] - 1;
        const int64_t around = !l->periodic[axis] ? 0 : (ghosts ? -1 : last) * strides[axis];
        site.lower[axis] = site.index[axis] > 0 ? -strides[axis] : around;
        site.upper[axis] = site.index[axis] < last ? strides[axis] : -around;
    }
    return site;
}

AR_INLINE const real *ar_slab_slice(ar_slab slab, const ar_lattice *l, int64_t slice) {
    const int64_t items = ar_slice_items(l);
    if (slice >= 0 && slice < l->slices) return (const real *)slab.own + slice * items;
    return (const real *)slab.ghosts + (slice < 0 ? slice : slice - l->slices) * items;
}

/* The slab's value one step along axis 2 from the site. */
AR_INLINE real ar_slab_across(ar_slab slab, const ar_lattice *l, const ar_site *site,
                              int64_t offset) {
    const int64_t slice = site->index[2] - l->first, own = l->slices * ar_slice_items(l);
    const bool below = offset < 0 && slice == 0, above = offset > 0 && slice == l->slices - 1;
    const real *base = (const real *)(below || above ? slab.ghosts : slab.own);
    return base[site->at + offset - (above ? own : 0)];
}

#endif
