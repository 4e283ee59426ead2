/* What the passes of grid/node_kernels.h do at one node. */
#ifndef AR_GRID_NODE_STEPS_H
#define AR_GRID_NODE_STEPS_H

#include "base/hash.h"
#include "grid/node_kernels.h"
#include "grid/stencil.h"

enum { AR_FREE = -1 };

/* The face that fixes the node, or AR_BY_MASK, or AR_FREE. The mask wins, then the later axis. */
AR_INLINE int ar_fixed_by(const ar_operator *a, const ar_conditions *given, const ar_site *site) {
    if (given->fixed_values && !isnan(((const real *)given->fixed_values)[site->at]))
        return AR_BY_MASK;
    int face = AR_FREE;
    AR_UNROLL
    for (int axis = 0; axis < 3; axis++)
        if (ar_table(a, site, axis, AR_WIDTH) == 0) face = 2 * axis + (site->index[axis] > 0);
    return face;
}

AR_INLINE bool ar_is_insulated(const ar_operator *a, int64_t at) {
    return ar_mask_at(a, at) == AR_INSULATED_NODE;
}

AR_INLINE bool ar_conducts(const ar_operator *a, const ar_site *site) {
    bool conducts = false;
    AR_UNROLL
    for (int axis = 0; axis < 3; axis++)
        if (a->subdomain.n[axis] > 1) conducts |= ar_conducts_along(a, site, axis, 0);
    return conducts;
}

AR_INLINE double ar_mark_node(const ar_start *p, const ar_site *site) {
    const bool takes_part = ar_conducts(&p->a, site) || ar_shift_at(&p->a, site, AR_NODAL) > 0;
    ((uint8_t *)p->out)[site->at] = ar_fixed_by(&p->a, &p->given, site) != AR_FREE ? AR_FIXED_NODE
                                    : takes_part                                   ? AR_FREE_NODE
                                                 : AR_INSULATED_NODE;
    return 0;
}

/* The site lies on the face. */
AR_INLINE double ar_face_value(const ar_operator *a, const ar_conditions *given,
                               const ar_site *site, int face) {
    const int64_t place = ar_place_on_face(a, site, face / 2);
    return given->arrays[face].values ? ((const real *)given->arrays[face].values)[place]
                                      : given->values[face];
}

/* For unit area, what an array on either face of this axis drives into the node. */
AR_INLINE double ar_array_inflow(const ar_operator *a, const ar_conditions *given,
                                 const ar_site *site, const ar_couplings *c, int axis) {
    double inflow = 0;
    AR_UNROLL
    for (int upper = 0; upper < 2; upper++) {
        const ar_face_array f = given->arrays[2 * axis + upper];
        if (f.values && site->index[axis] == (upper ? a->subdomain.n[axis] - 1 : 0))
            inflow = ar_face_value(a, given, site, 2 * axis + upper) *
                     (f.inflow + f.slope * c->coefficient[axis] +
                      (f.tied ? c->face_conductance[axis] : 0));
    }
    return inflow;
}

AR_INLINE double ar_fold_source_at(const ar_folding *p, const ar_site *site) {
    const ar_couplings c = ar_couplings_at(&p->a, site, p->a.form, false);
    double value = ar_source_value(&p->a, &p->source, site);
    AR_UNROLL
    for (int axis = 0; axis < 3; axis++)
        if (p->with_faces)
            value += ar_array_inflow(&p->a, &p->given, site, &c, axis) /
                     (ar_table(&p->a, site, axis, AR_CELL) * p->source.factor);
    ((real *)p->out)[site->at] = (real)value;
    return 0;
}

/* An earlier result has NaN in its insulators. */
AR_INLINE double ar_start_node(const ar_start *p, const ar_site *site) {
    const int face = ar_fixed_by(&p->a, &p->given, site);
    double value = face == AR_BY_MASK ? ((const real *)p->given.fixed_values)[site->at]
                   : p->in            ? ((const real *)p->in)[site->at]
                                      : 0;
    AR_UNROLL
    for (int i = 0; i < 6; i++)
        if (face == i) value = ar_face_value(&p->a, &p->given, site, i);
    value = (isnan(value) ? 0 : value) - (face == AR_FREE ? p->free_shift : p->fixed_shift);
    ((real *)p->out)[site->at] = ar_mask_at(&p->a, site->at) > AR_FIXED_NODE ? 0 : (real)value;
    return 0;
}

/* In the stored form an edge to a fixed node becomes a reaction term. The shift goes with axis 2.
 */
AR_INLINE double ar_export_node(const ar_export *p, const ar_site *site) {
    const ar_couplings c = ar_couplings_at(&p->a, site, p->a.form, false);
    const uint8_t *fixed = p->a.fixed + site->at;
    const real shift = (real)ar_cell_volume(&p->a, site) * ar_shift_at(&p->a, site, AR_NODAL);
    AR_UNROLL
    for (int axis = 0; axis < 3; axis++) {
        if (!p->face_coefficients[axis]) continue;
        const real reaction = c.area[axis] * c.face_conductance[axis] +
                              (fixed[site->lower[axis]] ? c.lower[axis] : 0) +
                              (fixed[site->upper[axis]] ? c.upper[axis] : 0) +
                              (axis == 2 ? shift : 0);
        p->face_coefficients[axis][site->at] =
            c.free && !fixed[site->upper[axis]] ? (float)c.upper[axis] : 0;
        p->reaction[axis][site->at] = c.free ? (float)reaction : 0;
    }
    return 0;
}

/* A fixed node supplies what leaves its cell for free neighbours and by the shift, less what the
 * cell takes in from the source and through other faces. So all fluxes together balance the whole
 * domain's source. Nothing flows between it and a fixed face. */
AR_INLINE double ar_node_flux(const ar_flux *p, const ar_site *site) {
    const ar_operator *a = &p->a;
    const int fixed_by = ar_fixed_by(a, &p->given, site);
    const bool supplies =
        fixed_by == p->part &&
        (!p->electrodes || ((const real *)p->electrodes)[site->at] == p->electrode);
    if ((p->part == AR_BY_MASK && !supplies) || ar_is_insulated(a, site->at)) return 0;
    const ar_couplings c = ar_couplings_at(a, site, a->form, false);
    const real *u = (const real *)p->u + site->at;
    const double volume = ar_cell_volume(a, site);
    double through_face = 0,
           supply = volume * ar_shift_at(a, site, a->form) * *u -
                    volume * ar_source_value(a, &p->source, site) * p->source.factor;
    AR_UNROLL
    for (int axis = 0; axis < 3; axis++) {
        const bool at_fixed_face =
            site->index[axis] ? p->given.dirichlet[2 * axis + 1] : p->given.dirichlet[2L * axis];
        const double through =
            fixed_by != AR_FREE && at_fixed_face
                ? 0
                : ar_cross_section(a, site, axis, AR_CELL, false) *
                      (c.face_inflow[axis] + ar_array_inflow(&p->a, &p->given, site, &c, axis) -
                       (double)c.face_conductance[axis] * *u);
        if (axis == p->part / 2) through_face = through;
        supply -= through;
        AR_UNROLL
        for (int side = 2 * axis; side < 2 * axis + 2; side++) {
            const int64_t offset = ar_offset_to(site, side);
            /* Along a fixed face the couplings have no area, so only a mask needs asking. */
            if (!ar_mask_at(a, site->at + offset))
                supply += ar_conductance_to(&c, side) * ((double)*u - u[offset]);
        }
    }
    const double flux = through_face + (supplies ? supply : 0);
    return p->magnitudes ? fabs(flux) : flux;
}

/* Twice the slope of the parabola through three nodes, of which the others lie this far away. */
AR_INLINE double ar_uneven_difference(const real *u, int64_t first, double to_first, int64_t second,
                                      double to_second) {
    const double slopes[] = {((double)u[first] - *u) / to_first,
                             ((double)u[second] - *u) / to_second};
    return 2 * (slopes[0] * to_second - slopes[1] * to_first) / (to_second - to_first);
}

/* Twice the spacing times the derivative, to second order at the faces too. Beside an insulator it
 * is one-sided, and of first order. */
AR_INLINE double ar_node_difference(const ar_gradient *p, const ar_site *site, int axis) {
    const ar_operator *a = &p->a;
    const real *u = (const real *)p->u + site->at;
    int64_t lower = site->lower[axis], upper = site->upper[axis];
    const bool at_face = !lower || !upper;
    if (ar_is_insulated(a, site->at)) return NAN;
    if (ar_is_insulated(a, site->at + lower)) lower = 0;
    if (ar_is_insulated(a, site->at + upper)) upper = 0;
    const double before = ar_table_beside(a, site, 2 * axis, AR_GAP),
                 after = ar_table(a, site, axis, AR_GAP);
    if (lower && upper)
        return a->stretched ? ar_uneven_difference(u, lower, -before, upper, after)
                            : (double)u[upper] - u[lower];
    const int64_t inward = lower + upper;
    if (!at_face || ar_is_insulated(a, site->at + 2 * inward))
        return 2 * ((double)u[upper] - u[lower]) / (upper ? after : before);
    if (!a->stretched || !inward)
        return (upper ? 1 : -1) * (4 * ((double)u[inward] - *u) - ((double)u[2 * inward] - *u));
    const real *gaps = (const real *)a->tables[axis] + AR_GAP * a->subdomain.n[axis];
    const double near = upper ? after : -before;
    return ar_uneven_difference(u, inward, near, 2 * inward,
                                near + (upper ? gaps[1] : -gaps[site->index[axis] - 2]));
}

AR_INLINE double ar_node_gradient(const ar_gradient *p, const ar_site *site) {
    AR_UNROLL
    for (int axis = 0; axis < 3; axis++)
        if (axis == p->axis)
            ((real *)p->out)[site->at * p->stride] =
                (real)(p->weight * ar_node_difference(p, site, axis));
    return 0;
}

AR_INLINE double ar_node_change(const ar_field_step *p, const ar_site *site) {
    return ((const real *)p->u)[site->at] - ((const real *)p->other)[site->at];
}

/* The square of weight x diagonal x u. */
AR_INLINE double ar_rounding_floor(const ar_field_step *p, const ar_site *site) {
    const ar_couplings c = ar_couplings_at(&p->a, site, p->a.form, false);
    const double term =
        c.free ? p->weight * ar_diagonal(&c, false) * ((const real *)p->u)[site->at] : 0;
    return term * term;
}

/* What the shift takes of u. */
AR_INLINE double ar_absorption(const ar_field_step *p, const ar_site *site) {
    if (ar_is_insulated(&p->a, site->at)) return 0;
    const double term = ar_cell_volume(&p->a, site) * ((double)ar_shift_at(&p->a, site, p->a.form) *
                                                       ((const real *)p->u)[site->at]);
    return p->magnitudes ? fabs(term) : term;
}

AR_INLINE double ar_live_volume(const ar_field_step *p, const ar_site *site) {
    return ar_is_insulated(&p->a, site->at) ? 0 : ar_cell_volume(&p->a, site);
}

AR_INLINE double ar_conducting_volume(const ar_field_step *p, const ar_site *site) {
    return ar_conducts(&p->a, site) ? ar_cell_volume(&p->a, site) : 0;
}

AR_INLINE double ar_blank_insulator(const ar_field_step *p, const ar_site *site) {
    if (ar_is_insulated(&p->a, site->at)) ((real *)p->u)[site->at] = NAN;
    return 0;
}

/* `less` is the negated number of that name. Without one, not even the sign of a zero changes. */
AR_INLINE real ar_surveyed_value(const ar_survey *s, real own, real plus, real less) {
    const real value = (s->plus ? own + plus : own) - (real)s->shift;
    return s->less ? value + less : value;
}

AR_INLINE real ar_negated_less(const ar_survey *s) {
    return s->less ? (real)0 - (real)*s->less : 0;
}

AR_INLINE uint64_t ar_extreme_key(real value) {
    return value == value ? (uint64_t)ar_order_key(value) ^ (uint64_t)INT64_MIN : 0;
}

#endif
