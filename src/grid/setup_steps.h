/* What the passes that are made once or so in a solve do at one node. Each stores for itself. */
#ifndef AR_GRID_SETUP_STEPS_H
#define AR_GRID_SETUP_STEPS_H

#include "grid/region_steps.h"

enum { AR_BY_MASK = 6, AR_FREE = -1 };

/* The face that fixes the node, or one of the two above. The mask wins, then the later axis. */
AR_INLINE int ar_fixed_by(const ar_pass *p, const ar_site *site) {
    if (p->other && !isnan(((const real *)p->other)[site->at])) return AR_BY_MASK;
    int face = AR_FREE;
    AR_UNROLL
    for (int axis = 0; axis < 3; axis++)
        if (ar_table(&p->a, site, axis, AR_WIDTH) == 0) face = 2 * axis + (site->index[axis] > 0);
    return face;
}

AR_INLINE bool ar_conducts(const ar_operator *a, const ar_site *site) {
    bool conducts = false;
    AR_UNROLL
    for (int axis = 0; axis < 3; axis++)
        if (a->subdomain.n[axis] > 1)
            conducts |=
                !a->coefficients[axis].own || ar_item_of(a->coefficients[axis], a, site) > 0;
    return conducts;
}

AR_INLINE uint8_t ar_mark_of(const ar_pass *p, const ar_site *site) {
    if (ar_fixed_by(p, site) != AR_FREE) return AR_FIXED_NODE;
    return ar_conducts(&p->a, site) || ar_shift_at(&p->a, site, AR_NODAL) > 0 ? AR_FREE_NODE
                                                                              : AR_INSULATED_NODE;
}

/* The site lies on the face. */
AR_INLINE double ar_face_value(const ar_pass *p, const ar_site *site, int face) {
    const int64_t *n = p->a.subdomain.n, *i = site->index;
    const int64_t place = face < 2   ? i[1] + n[1] * i[2]
                          : face < 4 ? i[0] + n[0] * i[2]
                                     : i[0] + n[0] * i[1];
    return p->face_arrays[face].values ? ((const real *)p->face_arrays[face].values)[place]
                                       : p->face_values[face];
}

/* For unit area, what an array on either face of this axis drives into the node. */
AR_INLINE double ar_array_inflow(const ar_pass *p, const ar_site *site, const ar_couplings *c,
                                 int axis) {
    double inflow = 0;
    AR_UNROLL
    for (int upper = 0; upper < 2; upper++) {
        const ar_face_array f = p->face_arrays[2 * axis + upper];
        if (f.values && site->index[axis] == (upper ? p->a.subdomain.n[axis] - 1 : 0))
            inflow = ar_face_value(p, site, 2 * axis + upper) *
                     (f.inflow + f.slope * c->coefficient[axis] +
                      (f.tied ? c->face_conductance[axis] : 0));
    }
    return inflow;
}

AR_INLINE real ar_folded_source(const ar_pass *p, const ar_site *site) {
    const ar_couplings c = ar_couplings_at(&p->a, site, p->a.form, false);
    double value = ar_source_value(&p->a, &p->source, site);
    AR_UNROLL
    for (int axis = 0; axis < 3; axis++)
        if (p->part)
            value += ar_array_inflow(p, site, &c, axis) /
                     (ar_table(&p->a, site, axis, AR_CELL) * p->source.factor);
    return (real)value;
}

/* An earlier result has NaN in its insulators. */
AR_INLINE real ar_start_under(const ar_pass *p, const ar_site *site, int face) {
    double value = face == AR_BY_MASK ? ((const real *)p->other)[site->at]
                   : p->in            ? ((const real *)p->in)[site->at]
                                      : 0;
    AR_UNROLL
    for (int i = 0; i < 6; i++)
        if (face == i) value = ar_face_value(p, site, i);
    return (real)((isnan(value) ? 0 : value) - (face == AR_FREE ? p->free_shift : p->fixed_shift));
}

AR_INLINE real ar_starting_value(const ar_pass *p, const ar_site *site) {
    if (ar_mask_at(&p->a, site->at) > AR_FIXED_NODE) return 0;
    return ar_start_under(p, site, ar_fixed_by(p, site));
}

/* In the stored form an edge to a fixed node becomes a reaction term. The shift goes with axis 2.
 */
AR_INLINE void ar_export_node(const ar_pass *p, const ar_site *site) {
    const ar_couplings c = ar_couplings_at(&p->a, site, AR_NODAL, false);
    const uint8_t *fixed = p->a.fixed + site->at;
    const real shift = (real)ar_cell_volume(&p->a, site) * ar_shift_at(&p->a, site, AR_NODAL);
    AR_UNROLL
    for (int axis = 0; axis < 3; axis++) {
        if (!p->exported[axis]) continue;
        const real reaction = c.area[axis] * c.face_conductance[axis] +
                              (fixed[site->lower[axis]] ? c.lower[axis] : 0) +
                              (fixed[site->upper[axis]] ? c.upper[axis] : 0) +
                              (axis == 2 ? shift : 0);
        p->exported[axis][site->at] =
            c.free && !fixed[site->upper[axis]] ? (float)c.upper[axis] : 0;
        p->exported[3 + axis][site->at] = c.free ? (float)reaction : 0;
    }
}

/* The node's row of A, by global index, for a grid in slabs. One that is not free has 1 alone on
 * its diagonal. An entry's place is the number of smaller columns. */
AR_INLINE void ar_assemble_row(const ar_pass *p, const ar_site *site, bool filling) {
    const ar_subdomain *sub = &p->a.subdomain;
    const ar_couplings c = ar_couplings_at(&p->a, site, p->a.form, false);
    int64_t columns[AR_SIDES + 1], count = 1;
    double values[AR_SIDES + 1];
    columns[AR_SIDES] = ar_node_number(sub, site->index),
    values[AR_SIDES] = c.free ? c.reaction : 1;
    AR_UNROLL
    for (int side = 0; side < AR_SIDES; side++) {
        const int axis = side / 2;
        ar_site other = *site;
        other.index[axis] = (site->index[axis] + (side % 2 ? 1 : sub->n[axis] - 1)) % sub->n[axis];
        const bool free = p->a.fixed ? !p->a.fixed[site->at + ar_offset_to(site, side)]
                                     : ar_table(&p->a, &other, axis, AR_WIDTH) > 0;
        values[side] = c.free ? -ar_conductance_to(&c, side) : 0;
        values[AR_SIDES] -= values[side];
        columns[side] = free && values[side] != 0 ? ar_node_number(sub, other.index) : INT64_MAX;
        count += columns[side] != INT64_MAX;
    }
    if (!filling) p->starts[site->at] = count;
    AR_UNROLL
    for (int i = 0; i <= AR_SIDES; i++) {
        if (!filling || columns[i] == INT64_MAX) continue;
        int64_t entry = p->starts[site->at];
        AR_UNROLL
        for (int j = 0; j <= AR_SIDES; j++)
            entry += columns[j] < columns[i];
        p->columns[entry] = columns[i], ((double *)p->out)[entry] = values[i];
    }
}

/* A fixed node supplies what leaves its cell for free neighbours and by the shift, less what the
 * cell takes in from the source and through other faces. So all fluxes together balance the whole
 * domain's source. Nothing flows between it and a fixed face. */
AR_INLINE double ar_node_flux(const ar_pass *p, const ar_site *site) {
    const ar_operator *a = &p->a;
    const int fixed_by = ar_fixed_by(p, site);
    const bool supplies =
        fixed_by == p->part &&
        (!p->electrodes || ((const real *)p->electrodes)[site->at] == p->electrode);
    if ((p->part == AR_BY_MASK && !supplies) || ar_mask_at(a, site->at) == AR_INSULATED_NODE)
        return 0;
    const ar_couplings c = ar_couplings_at(a, site, a->form, false);
    const real *u = (const real *)p->in + site->at;
    const double volume = ar_cell_volume(a, site);
    double through_face = 0,
           supply = volume * ar_shift_at(a, site, a->form) * *u -
                    volume * ar_source_value(a, &p->source, site) * p->source.factor;
    AR_UNROLL
    for (int axis = 0; axis < 3; axis++) {
        const bool at_fixed_face =
            site->index[axis] ? p->fixed_faces[2 * axis + 1] : p->fixed_faces[2L * axis];
        const double through = fixed_by != AR_FREE && at_fixed_face
                                   ? 0
                                   : ar_cross_section(a, site, axis, AR_CELL, false) *
                                         (c.face_inflow[axis] + ar_array_inflow(p, site, &c, axis) -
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
    return through_face + (supplies ? supply : 0);
}

/* Twice the spacing times the derivative, to second order at the faces too. Beside an insulator it
 * is one-sided, and of first order. */
AR_INLINE double ar_node_difference(const ar_pass *p, const ar_site *site) {
    const real *u = (const real *)p->in + site->at;
    int64_t lower = p->part == 0 ? site->lower[0] : p->part == 1 ? site->lower[1] : site->lower[2];
    int64_t upper = p->part == 0 ? site->upper[0] : p->part == 1 ? site->upper[1] : site->upper[2];
    const bool at_face = !lower || !upper;
    if (ar_mask_at(&p->a, site->at) == AR_INSULATED_NODE) return NAN;
    if (ar_mask_at(&p->a, site->at + lower) == AR_INSULATED_NODE) lower = 0;
    if (ar_mask_at(&p->a, site->at + upper) == AR_INSULATED_NODE) upper = 0;
    if (lower && upper) return (double)u[upper] - u[lower];
    const int64_t inward = lower + upper;
    if (!at_face || ar_mask_at(&p->a, site->at + 2 * inward) == AR_INSULATED_NODE)
        return 2 * ((double)u[upper] - u[lower]);
    return (upper ? 1 : -1) * (4 * ((double)u[inward] - *u) - ((double)u[2 * inward] - *u));
}

AR_INLINE double ar_integrand(const ar_pass *p, const ar_site *site) {
    const real *in = (const real *)p->in;
    if (p->part == AR_OF_CONDUCTOR) return ar_conducts(&p->a, site);
    if (ar_mask_at(&p->a, site->at) == AR_INSULATED_NODE) return 0;
    if (p->part == AR_OF_ONE) return 1;
    if (p->part == AR_OF_SHIFT) return (double)ar_shift_at(&p->a, site, p->a.form) * in[site->at];
    return in ? in[site->at] : ar_source_value(&p->a, &p->source, site);
}

/* The coefficient is positive, and the same along every axis. */
AR_INLINE real ar_largest_jump(const ar_operator *a, const ar_site *site) {
    const real own = ar_neighbour_coefficient(a, site, 2, 0);
    real most = own, least = own;
    AR_UNROLL
    for (int axis = 0; axis < 3; axis++) {
        const real other =
            site->upper[axis] ? ar_neighbour_coefficient(a, site, axis, site->upper[axis]) : own;
        most = other > most ? other : most, least = other < least ? other : least;
    }
    return most / own > own / least ? most / own : own / least;
}

/* The value is only for the peak. */
AR_INLINE ar_node_result ar_setup_step(const ar_pass *p, const ar_site *site, ar_step step) {
    const real *in = (const real *)p->in;
    real *out = (real *)p->out;
    if (step >= AR_SEED_REGIONS) return ar_region_step(p, site, step);
    ar_node_result result = {0, 0, 0};
    if (step == AR_APPLY) {
        const ar_couplings c = ar_couplings_at(&p->a, site, p->a.form, false);
        out[site->at] = c.free ? ar_outflow(&c, site, in, false) : 0;
    }
    if (step == AR_START) out[site->at] = ar_starting_value(p, site);
    if (step == AR_MARK) ((uint8_t *)p->out)[site->at] = ar_mark_of(p, site);
    if (step == AR_EXPORT) ar_export_node(p, site);
    if (step == AR_CHANGE) result.value = in[site->at] - ((const real *)p->other)[site->at];
    if (step == AR_ROUNDING_FLOOR) {
        const ar_couplings c = ar_couplings_at(&p->a, site, p->a.form, false);
        const double floor_term = c.free ? p->weight * ar_diagonal(&c, false) * in[site->at] : 0;
        result.term = floor_term * floor_term;
    }
    if (step == AR_INTEGRAL) result.term = ar_cell_volume(&p->a, site) * ar_integrand(p, site);
    if (step == AR_FLUX) result.term = ar_node_flux(p, site);
    if (step == AR_GRADIENT)
        out[site->at * p->stride] = (real)(p->weight * ar_node_difference(p, site));
    if (step == AR_JUMP) result.value = ar_largest_jump(&p->a, site);
    if (step == AR_FOLD_FACES) out[site->at] = ar_folded_source(p, site);
    if (step == AR_BLANK && p->a.fixed[site->at] == AR_INSULATED_NODE) out[site->at] = NAN;
    if (step == AR_MEASURE_ROW || step == AR_FILL_ROW)
        ar_assemble_row(p, site, step == AR_FILL_ROW);
    if (p->magnitudes) result.term = fabs(result.term);
    return result;
}

#endif
