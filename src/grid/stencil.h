/* The one definition of -div(a grad u) + c u, by finite volumes. The tables say whether the outer
 * nodes lie on the faces, with half cells, or half a cell within.
 *
 * A free node's cell takes in b from the source and through the domain's faces, and loses
 *
 *     (A u) = reaction term u + the sum over neighbours of conductance (u - neighbour).
 *
 * A is symmetric. Differences come before products, so a smooth u loses no digits. `form` and
 * `is_2d` (one node on axis 1) are constants wherever speed matters. */
#ifndef AR_GRID_STENCIL_H
#define AR_GRID_STENCIL_H

#include "grid/subdomain.h"

typedef struct {
    real lower[3], upper[3], reaction;
    /* These are not set for a stored operator. The last two are for unit area, to the face that the
     * node lies on. */
    real area[3], coefficient[3], face_conductance[3], face_inflow[3];
    bool free;
} ar_couplings;

AR_INLINE real ar_table(const ar_operator *a, const ar_site *site, int axis, int row) {
    return ((const real *)a->tables[axis])[row * a->subdomain.n[axis] + site->index[axis]];
}

AR_INLINE real ar_cross_section(const ar_operator *a, const ar_site *site, int axis, int row,
                                bool is_2d) {
    const real x = axis == 0 ? 1 : ar_table(a, site, 0, row);
    const real y = axis == 1 || is_2d ? 1 : ar_table(a, site, 1, row);
    return x * y * (axis == 2 ? 1 : ar_table(a, site, 2, row));
}

AR_INLINE real ar_item_of(ar_ghosted_array array, const ar_operator *a, const ar_site *site) {
    return ar_ghosted_base(array, &a->subdomain, site->plane)[site->at];
}

AR_CONSTANT bool ar_has_arrays(ar_operator_form form) {
    return form == AR_NODAL || form == AR_GENERAL;
}

AR_INLINE real ar_coefficient_beside(const ar_operator *a, const ar_site *site,
                                     ar_operator_form form, int axis, int64_t offset) {
    const ar_ghosted_array array = a->coefficients[axis];
    const int64_t plane = site->plane + (axis == 2 ? (offset > 0) - (offset < 0) : 0);
    return (real)a->coefficient_scale *
           (form == AR_GENERAL && a->phases
                ? ((const real *)a->phases)[((const uint8_t *)array.own)[site->at + offset]]
                : ar_ghosted_base(array, &a->subdomain, plane)[site->at + offset]);
}

/* Whether anything can flow along an axis at the node, or at its neighbour. */
AR_INLINE bool ar_conducts_along(const ar_operator *a, const ar_site *site, int axis,
                                 int64_t offset) {
    return !a->coefficients[axis].own || ar_coefficient_beside(a, site, a->form, axis, offset) > 0;
}

AR_CONSTANT bool ar_has_coefficients(const ar_operator *a) {
    return a->coefficients[0].own || a->coefficients[1].own || a->coefficients[2].own;
}

/* Sides count by axis, the lower one first. */
AR_INLINE int64_t ar_offset_to(const ar_site *site, int side) {
    return side % 2 ? site->upper[side / 2] : site->lower[side / 2];
}

/* A CPU compiler turns a run of plain choices into branches, and then does not vectorise. */
AR_INLINE real ar_choice(bool first, real a, real b) {
#ifdef __CUDACC__
    return first ? a : b;
#else
    ar_real_bits bits[2];
    memcpy(bits, &a, sizeof a), memcpy(bits + 1, &b, sizeof b);
    bits[1] ^= (bits[0] ^ bits[1]) & -(ar_real_bits)first;
    memcpy(&b, bits + 1, sizeof b);
    return b;
#endif
}

typedef struct {
    real numerator, denominator;
} ar_fraction;

/* The harmonic mean between free nodes; towards a fixed node, the free node's own. It gives the
 * same bits from either end. The caller divides, since a GPU does best to divide several at once.
 */
AR_INLINE ar_fraction ar_edge_coefficient(real own, int own_mask, real other, int other_mask) {
    const real sum = own + other, product = 2 * own * other;
    const bool held = own_mask == AR_FIXED_NODE, beside_held = other_mask == AR_FIXED_NODE;
    const ar_fraction mean = {ar_choice(beside_held, own, ar_choice(held, other, product)),
                              ar_choice((sum > 0) & !held & !beside_held, sum, 1)};
    return mean;
}

/* The mask of the neighbour on a side, or for AR_SIDES the node's own. */
AR_INLINE int ar_mask_beside(const ar_operator *a, const ar_site *site, int side) {
#ifndef __CUDACC__
    if (site->masks) return site->masks[side * (int64_t)AR_MASK_PITCH];
#endif
    return a->fixed[site->at + (side < AR_SIDES ? ar_offset_to(site, side) : 0)];
}

/* A row's entry for the neighbour on a side, which may lie round a periodic axis. */
AR_INLINE real ar_table_beside(const ar_operator *a, const ar_site *site, int side, int row) {
    const int64_t n = a->subdomain.n[side / 2], i = site->index[side / 2];
    const int64_t next = side % 2 ? (i + 1 < n ? i + 1 : 0) : (i ? i : n) - 1;
    return ((const real *)a->tables[side / 2])[row * n + next];
}

/* The node's place in an array of either face of an axis. */
AR_INLINE int64_t ar_place_on_face(const ar_operator *a, const ar_site *site, int axis) {
    const int64_t *n = a->subdomain.n, *i = site->index;
    return axis == 0 ? i[1] + n[1] * i[2] : axis == 1 ? i[0] + n[0] * i[2] : i[0] + n[0] * i[1];
}

AR_INLINE real ar_face_coefficient(const ar_operator *a, const ar_site *site, ar_operator_form form,
                                   int side, real own) {
    const real other = ar_coefficient_beside(a, site, form, side / 2, ar_offset_to(site, side));
    const int own_mask = ar_mask_beside(a, site, AR_SIDES), mask = ar_mask_beside(a, site, side);
    ar_fraction mean = ar_edge_coefficient(own, own_mask, other, mask);
    if (form == AR_GENERAL && a->weighs_cells && own_mask != AR_FIXED_NODE &&
        mask != AR_FIXED_NODE && own + other > 0) {
        const real near = ar_table(a, site, side / 2, AR_CELL),
                   far = ar_table_beside(a, site, side, AR_CELL);
        mean.denominator = 2 * (own * far + other * near) / (near + far);
    }
    return mean.numerator / mean.denominator;
}

/* Half a cell lies in series with a Robin face, and alone before a fixed one. */
AR_INLINE void ar_couple_to_face(const ar_operator *a, const ar_site *site, ar_operator_form form,
                                 int axis, bool varying, ar_couplings *c) {
    real conductance = ar_table(a, site, axis, AR_REACTION),
         inflow = ar_table(a, site, axis, AR_INFLOW);
    const bool robin = conductance > 0;
    if (form == AR_GENERAL && robin) {
        const void *all = site->index[axis] ? a->transfers[2 * axis + 1] : a->transfers[2L * axis];
        const real transfer = all ? ((const real *)all)[ar_place_on_face(a, site, axis)] : 1;
        conductance *= transfer, inflow *= transfer;
    }
    if ((varying || form == AR_GENERAL) && ar_table(a, site, axis, AR_HALF_CELL) > 0) {
        const real half_cell = c->coefficient[axis] * ar_table(a, site, axis, AR_HALF_CELL);
        const real share = conductance > 0 ? half_cell / (conductance + half_cell) : 0;
        conductance = robin ? conductance * share : half_cell, inflow *= share;
    }
    c->face_conductance[axis] = conductance;
    c->face_inflow[axis] = ar_fma(c->coefficient[axis], ar_table(a, site, axis, AR_SLOPE), inflow);
}

/* For unit volume. */
AR_INLINE real ar_shift_at(const ar_operator *a, const ar_site *site, ar_operator_form form) {
    return (real)a->shift *
           (ar_has_arrays(form) && a->shifts.own ? ar_item_of(a->shifts, a, site) : 1);
}

/* 0 on a fixed face. */
AR_INLINE real ar_free_volume(const ar_operator *a, const ar_couplings *c, const ar_site *site) {
    return c->area[0] * ar_table(a, site, 0, AR_WIDTH);
}

AR_INLINE ar_couplings ar_couplings_at(const ar_operator *a, const ar_site *site,
                                       ar_operator_form form, bool is_2d) {
    ar_couplings c = {{0}, {0}, 0, {0}, {1, 1, 1}, {0}, {0}, true};
    AR_UNROLL
    for (int axis = 0; axis < 3; axis++) {
        if (axis == 1 && is_2d) continue;
        if (form == AR_STORED) {
            const real lower = a->face_coefficients[axis][site->at + site->lower[axis]];
            c.lower[axis] = site->lower[axis] ? lower : 0;
            c.upper[axis] = a->face_coefficients[axis][site->at];
            continue;
        }
        const bool varying = ar_has_arrays(form) && a->coefficients[axis].own;
        if (varying) c.coefficient[axis] = ar_coefficient_beside(a, site, form, axis, 0);
        c.area[axis] = ar_cross_section(a, site, axis, AR_WIDTH, is_2d);
        c.lower[axis] = c.area[axis] * ar_table(a, site, axis, AR_LOWER);
        c.upper[axis] = c.area[axis] * ar_table(a, site, axis, AR_UPPER);
        ar_couple_to_face(a, site, form, axis, varying, &c);
        c.reaction = ar_fma(c.area[axis], c.face_conductance[axis], c.reaction);
        if (!varying) continue;
        c.lower[axis] *= ar_face_coefficient(a, site, form, 2 * axis, c.coefficient[axis]);
        c.upper[axis] *= ar_face_coefficient(a, site, form, 2 * axis + 1, c.coefficient[axis]);
    }
    if (form == AR_STORED) {
        c.reaction = a->reaction[0][site->at];
        return c;
    }
    const real volume = ar_free_volume(a, &c, site);
    c.reaction = ar_fma(volume, ar_shift_at(a, site, form), c.reaction);
    c.free = ar_has_arrays(form) ? ar_mask_beside(a, site, AR_SIDES) == AR_FREE_NODE : volume > 0;
    return c;
}

AR_INLINE real ar_diagonal(const ar_couplings *c, bool is_2d) {
    const real sum = c->reaction + (c->lower[0] + c->upper[0]) + (c->lower[2] + c->upper[2]);
    return is_2d ? sum : sum + (c->lower[1] + c->upper[1]);
}

AR_INLINE real ar_conductance_to(const ar_couplings *c, int side) {
    return side % 2 ? c->upper[side / 2] : c->lower[side / 2];
}

AR_INLINE int ar_mask_at(const ar_operator *a, int64_t at) {
    return a->fixed ? a->fixed[at] : (int)AR_FREE_NODE;
}

AR_INLINE double ar_cell_volume(const ar_operator *a, const ar_site *site) {
    return (double)ar_cross_section(a, site, 0, AR_CELL, false) * ar_table(a, site, 0, AR_CELL);
}

/* (A u) at a free node. */
AR_INLINE real ar_outflow(const ar_couplings *c, const ar_site *site, const real *field,
                          bool is_2d) {
    const real *u = field + site->at;
    real sum = c->reaction * *u;
    AR_UNROLL
    for (int axis = 0; axis < 3; axis++) {
        if (axis == 1 && is_2d) continue;
        sum = ar_fma(c->lower[axis], *u - u[site->lower[axis]], sum);
        sum = ar_fma(c->upper[axis], *u - u[site->upper[axis]], sum);
    }
    return sum;
}

AR_INLINE real ar_source_value(const ar_operator *a, const ar_source_term *source,
                               const ar_site *site) {
    const real value =
        source->values.own ? ar_item_of(source->values, a, site) : (real)source->constant;
    return value - (real)source->shift;
}

AR_INLINE real ar_inflow_from(const ar_source_term *source, real value, real volume,
                              const ar_couplings *c, bool is_2d) {
    real sum = value * (real)source->factor * volume;
    AR_UNROLL
    for (int axis = 0; axis < 3; axis++)
        if (axis != 1 || !is_2d) sum = ar_fma(c->area[axis], c->face_inflow[axis], sum);
    return sum;
}

/* b at a free node. */
AR_INLINE real ar_inflow(const ar_operator *a, const ar_source_term *source, const ar_couplings *c,
                         const ar_site *site, bool is_2d) {
    return ar_inflow_from(source, ar_source_value(a, source, site), ar_free_volume(a, c, site), c,
                          is_2d);
}

/* u + omega (b - A u) / diagonal where all nodes have the same couplings, regrouped into the fewest
 * operations. The arguments x, y and z are the sums of the two neighbours on each axis. */
typedef struct {
    real x, y, z, keep;
} ar_uniform_weights;

AR_INLINE real ar_relax_uniform(ar_uniform_weights w, real u, real x, real y, real z, real fed,
                                bool is_2d, bool damped) {
    real sum = damped ? ar_fma(w.keep, u, fed) : fed;
    sum = ar_fma(w.x, x, sum);
    if (!is_2d) sum = ar_fma(w.y, y, sum);
    return ar_fma(w.z, z, sum);
}

/* What a sweep moves a node by for each unit of defect. A node that is tied to nothing stays. */
AR_INLINE real ar_relaxation(real weight, real diagonal) {
    return diagonal > 0 ? weight / (diagonal > 0 ? diagonal : 1) : 0;
}

#endif
