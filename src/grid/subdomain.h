/* Finding a node and its neighbours in a rank's fields. */
#ifndef AR_GRID_SUBDOMAIN_H
#define AR_GRID_SUBDOMAIN_H

#include "base/real.h"
#include "grid/kernels.h"

typedef struct {
    int64_t index[3];           /* global */
    int64_t at;                 /* within a field */
    int64_t lower[3], upper[3]; /* offsets to the neighbours; 0 where there is none */
    int64_t plane;              /* index[2], but for a ghost beyond a periodic end */
#ifndef __CUDACC__
    const int32_t *masks; /* NULL, or wider copies of its sides' masks and its own, a pitch apart */
#endif
} ar_site;

enum { AR_MASK_PITCH = 1040 };

AR_INLINE int64_t ar_item_at(const ar_storage *s, int64_t i, int64_t j, int64_t k) {
    return i - s->origin[0] + (j - s->origin[1]) * s->row + (k - s->origin[2]) * s->plane;
}

AR_INLINE ar_site ar_site_at(const ar_subdomain *sub, int64_t i, int64_t j, int64_t k) {
    const int64_t strides[3] = {1, sub->storage.row, sub->storage.plane};
    ar_site site = {.index = {i, j, k}, .at = ar_item_at(&sub->storage, i, j, k), .plane = k};
    AR_UNROLL
    for (int axis = 0; axis < 3; axis++) {
        const int64_t last = sub->n[axis] - 1;
        const int64_t around =
            !sub->periodic[axis] ? 0 : (sub->cut[axis] ? -1 : last) * strides[axis];
        site.lower[axis] = site.index[axis] > 0 ? -strides[axis] : around;
        site.upper[axis] = site.index[axis] < last ? strides[axis] : -around;
    }
    return site;
}

AR_INLINE const real *ar_ghosted_plane(ar_ghosted_array array, const ar_subdomain *sub, int64_t k) {
    const ar_range own = sub->own.along[2];
    if (k >= own.end) return (const real *)array.above + (k - own.end) * sub->storage.plane;
    return (const real *)(k < own.begin ? array.below : array.own) +
           (k - own.begin) * sub->storage.plane;
}

/* What the array's items in this plane count from, as those of a field do. */
AR_INLINE const real *ar_ghosted_base(ar_ghosted_array array, const ar_subdomain *sub,
                                      int64_t plane) {
    const ar_range own = sub->own.along[2];
    const bool below = sub->cut[2] && plane < own.begin, above = sub->cut[2] && plane >= own.end;
    return (const real *)(below   ? array.below
                          : above ? array.above
                                  : array.own) -
           (above ? (own.end - own.begin) * sub->storage.plane : 0);
}

AR_INLINE int64_t ar_node_number(const ar_subdomain *sub, const int64_t index[3]) {
    return index[0] + sub->n[0] * (index[1] + sub->n[1] * index[2]);
}

#endif
