/* Finding a node and its neighbours in a rank's fields. */
#ifndef AR_NUMERICS_SUBDOMAIN_H
#define AR_NUMERICS_SUBDOMAIN_H

#include "base/grid_kernels.h"
#include "numerics/real.h"

typedef struct {
    int64_t index[3];           /* global */
    int64_t at;                 /* within a field */
    int64_t lower[3], upper[3]; /* offsets to the neighbours; 0 where there is none */
} ar_site;

AR_INLINE int64_t ar_plane_items(const ar_subdomain *sub) {
    return sub->n[0] * sub->n[1];
}

/* `plane` is local. Around a periodic axis 2 the neighbour is a ghost, unless the rank holds all.
 */
AR_INLINE ar_site ar_site_at(const ar_subdomain *sub, int64_t i, int64_t j, int64_t plane) {
    const int64_t strides[3] = {1, sub->n[0], ar_plane_items(sub)};
    ar_site site = {{i, j, sub->first + plane}, i + j * strides[1] + plane * strides[2], {0}, {0}};
    AR_UNROLL
    for (int axis = 0; axis < 3; axis++) {
        const bool ghosts = axis == 2 && sub->planes < sub->n[2];
        const int64_t last = sub->n[axis] - 1;
        const int64_t around = !sub->periodic[axis] ? 0 : (ghosts ? -1 : last) * strides[axis];
        site.lower[axis] = site.index[axis] > 0 ? -strides[axis] : around;
        site.upper[axis] = site.index[axis] < last ? strides[axis] : -around;
    }
    return site;
}

AR_INLINE const real *ar_ghosted_plane(ar_ghosted_array array, const ar_subdomain *sub,
                                       int64_t plane) {
    const int64_t items = ar_plane_items(sub);
    if (plane >= 0 && plane < sub->planes) return (const real *)array.own + plane * items;
    return (const real *)array.ghosts + (plane < 0 ? plane : plane - sub->planes) * items;
}

/* The array's value one step along axis 2 from the site. */
AR_INLINE real ar_ghosted_across(ar_ghosted_array array, const ar_subdomain *sub,
                                 const ar_site *site, int64_t offset) {
    const int64_t plane = site->index[2] - sub->first, own = sub->planes * ar_plane_items(sub);
    const bool below = offset < 0 && plane == 0, above = offset > 0 && plane == sub->planes - 1;
    const real *base = (const real *)(below || above ? array.ghosts : array.own);
    return base[site->at + offset - (above ? own : 0)];
}

#endif
