#include "poisson/kernels.h"
#include "grid/loops.h"
#include "grid/node_steps.h"

/* Over the scale; 1 along an axis whose coefficient is in the tables. */
AR_INLINE real ar_coefficient_or_one(const ar_operator *a, const ar_site *site, int axis) {
    return a->coefficients[axis].own ? ar_coefficient_beside(a, site, a->form, axis, 0) : 1;
}

/* The largest ratio of two neighbours' coefficients, which are positive. */
AR_INLINE double ar_largest_jump(const ar_roughness *p, const ar_site *site) {
    const ar_operator *a = &p->a;
    real jump = 1;
    AR_UNROLL
    for (int axis = 0; axis < 3; axis++) {
        const void *array = a->coefficients[axis].own;
        if (!array || (axis < 2 && array == a->coefficients[2].own)) continue;
        const real own = ar_item_of(a->coefficients[axis], a, site);
        real most = own, least = own;
        AR_UNROLL
        for (int along = 0; along < 3; along++) {
            ar_site next = *site;
            next.at += site->upper[along], next.plane += along == 2 && site->upper[2] > 0;
            const real other = ar_item_of(a->coefficients[axis], a, &next);
            most = other > most ? other : most, least = other < least ? other : least;
        }
        const real ratio = most / own > own / least ? most / own : own / least;
        jump = ratio > jump ? ratio : jump;
    }
    return jump;
}

AR_INLINE double ar_axis_ratio(const ar_roughness *p, const ar_site *site) {
    const real own = p->axis ? ar_coefficient_or_one(&p->a, site, 1)
                             : ar_coefficient_or_one(&p->a, site, 0),
               last = ar_coefficient_or_one(&p->a, site, 2);
    return p->inverse ? last / own : own / last;
}

/* What the mean gradient along the first axis drives into the node, as a source. */
AR_INLINE double ar_cell_source(const ar_cell_problem *p, const ar_site *site) {
    const ar_operator *a = &p->a;
    const ar_couplings c = ar_couplings_at(a, site, a->form, false);
    double inflow = 0;
    AR_UNROLL
    for (int axis = 0; axis < 3; axis++)
        if (axis == p->axes[0])
            inflow = p->spacing[axis] *
                     ((double)c.upper[axis] * ar_table(a, site, axis, AR_GAP) -
                      (double)c.lower[axis] * ar_table_beside(a, site, 2 * axis, AR_GAP));
    ((real *)p->fields[0])[site->at] =
        (real)(inflow / (ar_cell_volume(a, site) * p->source_factor));
    return 0;
}

/* Over the node's upper edges, conductance times the product of two solutions' differences. */
AR_INLINE double ar_cell_energy(const ar_cell_problem *p, const ar_site *site) {
    const ar_operator *a = &p->a;
    if (ar_is_insulated(a, site->at)) return 0;
    const ar_couplings c = ar_couplings_at(a, site, a->form, false);
    double energy = 0;
    AR_UNROLL
    for (int axis = 0; axis < 3; axis++) {
        double product = c.upper[axis];
        for (int i = 0; i < 2; i++) {
            const real *field = (const real *)p->fields[i] + site->at;
            product *=
                ((double)field[site->upper[axis]] - *field) +
                (axis == p->axes[i] ? p->spacing[axis] * ar_table(a, site, axis, AR_GAP) : 0);
        }
        energy += product;
    }
    return energy;
}

/* What the flows dissipate in the node's upper edges, and before a face that it lies on: a lower
 * one at 1, or an upper one at 0. */
AR_INLINE double ar_dissipation(const ar_field_step *p, const ar_site *site) {
    const ar_operator *a = &p->a;
    if (ar_is_insulated(a, site->at)) return 0;
    const ar_couplings c = ar_couplings_at(a, site, a->form, false);
    const real *u = (const real *)p->u + site->at;
    double energy = 0;
    AR_UNROLL
    for (int axis = 0; axis < 3; axis++) {
        const double step = (double)u[site->upper[axis]] - *u, to_face = c.face_conductance[axis];
        if (c.upper[axis] > 0) energy += c.upper[axis] * step * step;
        if (!(to_face > 0)) continue;
        const double drop = (site->index[axis] ? 0 : 1) - (double)*u;
        energy += c.area[axis] * to_face * drop * drop;
    }
    return energy;
}

/* The loss's derivative by u, for unit volume. It ignores whatever a loss made of NaN. */
AR_INLINE double ar_adjoint_source(const ar_adjoint_step *p, const ar_site *site) {
    ((real *)p->out)[site->at] =
        ar_is_insulated(&p->a, site->at)
            ? 0
            : (real)(((const real *)p->adjoint)[site->at] / ar_cell_volume(&p->a, site));
    return 0;
}

AR_INLINE double ar_source_derivative(const ar_adjoint_step *p, const ar_site *site) {
    ((real *)p->out)[site->at] =
        (real)(((const real *)p->adjoint)[site->at] * ar_cell_volume(&p->a, site));
    return 0;
}

/* Of the conductance to the neighbour on a side: d log(conductance) / d log(own coefficient). */
AR_INLINE double ar_share_in_edge(const ar_operator *a, const ar_site *site, int side, double own) {
    const int64_t offset = ar_offset_to(site, side);
    if (ar_mask_at(a, site->at + offset) == AR_FIXED_NODE) return 1;
    const double other = ar_coefficient_beside(a, site, a->form, side / 2, offset),
                 near = a->weighs_cells ? ar_table(a, site, side / 2, AR_CELL) : 1,
                 far = a->weighs_cells ? ar_table_beside(a, site, side, AR_CELL) : 1;
    return other * near / (own * far + other * near);
}

/* The adjoint field times the derivative of the cells' balances, b - A u. Each flow is the
 * coefficient to some power, which is its share. */
AR_INLINE double ar_coefficient_derivative(const ar_adjoint_step *p, const ar_site *site) {
    const ar_operator *a = &p->a;
    const ar_couplings c = ar_couplings_at(a, site, a->form, false);
    const real *u = (const real *)p->u + site->at, *adjoint = (const real *)p->adjoint + site->at;
    const int mask = ar_mask_at(a, site->at);
    double derivative = 0;
    AR_UNROLL
    for (int side = 0; side < AR_SIDES; side++) {
        const int axis = side / 2;
        const int64_t offset = ar_offset_to(site, side);
        const double own = c.coefficient[axis],
                     half_cell = own * ar_table(a, site, axis, AR_HALF_CELL);
        if (!p->of_axis[axis] || own == 0 || mask == AR_FIXED_NODE ||
            (offset && ar_conductance_to(&c, side) == 0))
            continue;
        const double inflow = offset
                                  ? ar_conductance_to(&c, side) * ((double)u[offset] - *u)
                                  : c.area[axis] * (c.face_inflow[axis] +
                                                    ar_array_inflow(a, &p->given, site, &c, axis) -
                                                    (double)c.face_conductance[axis] * *u);
        const double share = offset          ? ar_share_in_edge(a, site, side, own)
                             : half_cell > 0 ? c.face_conductance[axis] / half_cell
                                             : (double)p->neumann[side];
        derivative += share * inflow / own * ((double)*adjoint - (offset ? adjoint[offset] : 0));
    }
    ((real *)p->out)[site->at] = (real)(p->weight * derivative);
    return 0;
}

AR_INLINE void ar_encode_phase(const ar_phase_coding *p, int64_t i) {
    const real value = ((const real *)p->values)[i];
    bool is_new;
    const int slot = ar_claim_slot(p->keys, AR_MOST_PHASES, ar_bits(value) + 1, &is_new);
    if (is_new) ((real *)p->phases)[slot] = value;
    p->labels[i] = (uint8_t)slot;
}

AR_POISSON_STEPS(DEFINE_NODE_STEP)
DEFINE_STEP(encode_phase, ar_phase_coding)

const ar_poisson_kernels AR_VARIANT(ar_poisson_kernels) = {AR_POISSON_STEPS(AR_NAME_STEP)
                                                               encode_phase};
