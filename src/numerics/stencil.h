/* The one definition of -div(a grad u), by finite volumes on node-centred cells.
 *
 * A free node's cell takes in b from the source and through the domain's faces, and loses
 *
 *     (A u) = reaction term u + the sum over neighbours of conductance (u - neighbour).
 *
 * A is symmetric. Differences come before products, so a smooth u loses no digits. `form` and
 * `flat` (one node on axis 1) are constants wherever speed matters. */
#ifndef AR_NUMERICS_STENCIL_H
#define AR_NUMERICS_STENCIL_H

#include "base/jacobi_kernels.h"
#include "numerics/subdomain.h"

typedef struct {
    real lower[3], upper[3], reaction;
    real area[3], coefficient; /* these two are not set for a stored operator */
    bool free;
} ar_couplings;

AR_INLINE real ar_table(const ar_operator *a, const ar_site *site, int axis, int row) {
    return ((const real *)a->tables[axis])[row * a->subdomain.n[axis] + site->index[axis]];
}

AR_INLINE real ar_cross_section(const ar_operator *a, const ar_site *site, int axis, int row,
                                bool flat) {
    const real x = axis == 0 ? 1 : ar_table(a, site, 0, row);
    const real y = axis == 1 || flat ? 1 : ar_table(a, site, 1, row);
    return x * y * (axis == 2 ? 1 : ar_table(a, site, 2, row));
}

/* The harmonic mean between free nodes; towards a fixed node, the free node's own. It gives the
 * same bits from either end. */
AR_INLINE real ar_face_coefficient(const ar_operator *a, const ar_site *site, int axis,
                                   int64_t offset, real own) {
    const real other = (real)a->coefficient_scale *
                       (axis == 2 ? ar_ghosted_across(a->coefficient, &a->subdomain, site, offset)
                                  : ((const real *)a->coefficient.own)[site->at + offset]);
    const real mean = 2 * own * other / (own + other);
    return a->fixed[site->at + offset] ? own : a->fixed[site->at] ? other : mean;
}

AR_INLINE ar_couplings ar_couplings_at(const ar_operator *a, const ar_site *site,
                                       ar_operator_form form, bool flat) {
    ar_couplings c = {{0}, {0}, 0, {0}, 1, true};
    const bool varying = form == AR_NODAL && a->coefficient.own;
    if (varying)
        c.coefficient = (real)a->coefficient_scale * ((const real *)a->coefficient.own)[site->at];
    AR_UNROLL
    for (int axis = 0; axis < 3; axis++) {
        if (axis == 1 && flat) continue;
        if (form == AR_STORED) {
            const real lower = a->face_coefficients[axis][site->at + site->lower[axis]];
            c.lower[axis] = site->lower[axis] ? lower : 0;
            c.upper[axis] = a->face_coefficients[axis][site->at];
            continue;
        }
        c.area[axis] = ar_cross_section(a, site, axis, AR_WIDTH, flat);
        c.lower[axis] = c.area[axis] * ar_table(a, site, axis, AR_LOWER);
        c.upper[axis] = c.area[axis] * ar_table(a, site, axis, AR_UPPER);
        c.reaction = ar_fma(c.area[axis], ar_table(a, site, axis, AR_REACTION), c.reaction);
        if (!varying) continue;
        c.lower[axis] *= ar_face_coefficient(a, site, axis, site->lower[axis], c.coefficient);
        c.upper[axis] *= ar_face_coefficient(a, site, axis, site->upper[axis], c.coefficient);
    }
    if (form == AR_STORED) c.reaction = a->reaction[0][site->at];
    if (form == AR_NODAL) c.free = !a->fixed[site->at];
    if (form == AR_SEPARABLE) c.free = c.area[0] * ar_table(a, site, 0, AR_WIDTH) > 0;
    return c;
}

AR_INLINE real ar_diagonal(const ar_couplings *c, bool flat) {
    const real sum = c->reaction + (c->lower[0] + c->upper[0]) + (c->lower[2] + c->upper[2]);
    return flat ? sum : sum + (c->lower[1] + c->upper[1]);
}

/* (A u) at a free node. */
AR_INLINE real ar_outflow(const ar_couplings *c, const ar_site *site, const real *field,
                          bool flat) {
    const real *u = field + site->at;
    real sum = c->reaction * *u;
    AR_UNROLL
    for (int axis = 0; axis < 3; axis++) {
        if (axis == 1 && flat) continue;
        sum = ar_fma(c->lower[axis], *u - u[site->lower[axis]], sum);
        sum = ar_fma(c->upper[axis], *u - u[site->upper[axis]], sum);
    }
    return sum;
}

AR_INLINE real ar_source_value(const ar_source_term *source, int64_t at) {
    const real value =
        source->values.own ? ((const real *)source->values.own)[at] : (real)source->constant;
    return value - (real)source->shift;
}

/* For unit area, through the face on this axis that the node lies on, if any. */
AR_INLINE real ar_face_inflow(const ar_operator *a, const ar_site *site, int axis,
                              real coefficient) {
    return ar_fma(coefficient, ar_table(a, site, axis, AR_SLOPE),
                  ar_table(a, site, axis, AR_INFLOW));
}

/* b at a free node. */
AR_INLINE real ar_inflow(const ar_operator *a, const ar_source_term *source, const ar_couplings *c,
                         const ar_site *site, bool flat) {
    const real volume = c->area[0] * ar_table(a, site, 0, AR_WIDTH);
    real sum = ar_source_value(source, site->at) * (real)source->factor * volume;
    AR_UNROLL
    for (int axis = 0; axis < 3; axis++)
        if (axis != 1 || !flat)
            sum = ar_fma(c->area[axis], ar_face_inflow(a, site, axis, c->coefficient), sum);
    return sum;
}

/* u + omega (b - A u) / diagonal where all nodes have the same couplings, regrouped into the fewest
 * operations. The arguments x, y and z are the sums of the two neighbours on each axis. */
typedef struct {
    real x, y, z, keep;
} ar_uniform_weights;

AR_INLINE real ar_relax_uniform(ar_uniform_weights w, real u, real x, real y, real z, real fed,
                                bool flat, bool damped) {
    real sum = damped ? ar_fma(w.keep, u, fed) : fed;
    sum = ar_fma(w.x, x, sum);
    if (!flat) sum = ar_fma(w.y, y, sum);
    return ar_fma(w.z, z, sum);
}

#endif
