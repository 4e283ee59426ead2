/* The formulas of multigrid's fused kernels, where a node's neighbours come from a tile rather than
 * from a field. They are those of the separate passes, and give the same bits. */
#ifndef AR_MULTIGRID_FUSED_H
#define AR_MULTIGRID_FUSED_H

#include "grid/steps.h"
#include "multigrid/coarsening.h"

/* A node and its neighbours on axes 0, 2 and 1. At a wall, the node stands in for the one that it
 * lacks. */
enum { AR_CENTRE, AR_WEST, AR_EAST, AR_BELOW, AR_ABOVE, AR_SOUTH, AR_NORTH, AR_STAR };

/* A site as far as couplings need it, on a level that is not periodic. */
AR_INLINE ar_site ar_fused_site(const ar_subdomain *sub, int64_t i, int64_t j, int64_t k) {
    const ar_site site = {
        .index = {i, j, k},
        .at = ar_item_at(&sub->storage, i, j, k),
        .lower = {-(i > 0), j > 0 ? -sub->storage.row : 0, k > 0 ? -sub->storage.plane : 0},
        .plane = k};
    return site;
}

/* How many indices along an axis, from this one on, have equal couplings. */
AR_INLINE float ar_equal_run(const ar_operator *a, int axis, int64_t index) {
    const ar_site site = {.index = {index, index, index}};
    return ar_table(a, &site, axis, AR_EQUAL_RUN);
}

AR_INLINE float ar_star_step(const ar_couplings *c, float relaxation, ar_step step,
                             const float star[AR_STAR], float b, bool is_2d) {
    const ar_site in_star = {.at = AR_CENTRE,
                             .lower = {AR_WEST, AR_SOUTH, AR_BELOW},
                             .upper = {AR_EAST, AR_NORTH, AR_ABOVE}};
    const float outflow = step == AR_SMOOTH_FROM_ZERO ? 0 : ar_outflow(c, &in_star, star, is_2d);
    const ar_node_terms terms = {star[AR_CENTRE], b, ar_masked(b - outflow, c->free), 0, 0, 0};
    return ar_finish_step(terms, relaxation, step).value;
}

/* Those of multigrid/coarsening.h, by the coarse node's indices. */
AR_INLINE const ar_interpolation *ar_fused_weights_after(const ar_transfer *t,
                                                         ar_operator_form form, int axis, int64_t i,
                                                         int64_t j, int64_t k) {
    const ar_site coarse = ar_fused_site(&t->coarse, i, j, k);
    return ar_weights_after(t, &coarse, axis, form != AR_STORED);
}

AR_INLINE ar_interpolation ar_fused_weights_around(const ar_transfer *t, ar_operator_form form,
                                                   int axis, int64_t i, int64_t j, int64_t k) {
    const ar_site coarse = ar_fused_site(&t->coarse, i, j, k);
    return ar_weights_around(t, &coarse, axis, form != AR_STORED, false);
}

#endif
