/* What each pass of base/grid_kernels.h does at one node.
 *
 * The frequent steps only read, and return what to store and what to sum, so that a back end can
 * evaluate many nodes before its first store. The rare ones are left simple. */
#ifndef AR_NUMERICS_GRID_STEPS_H
#define AR_NUMERICS_GRID_STEPS_H

#include "numerics/stencil.h"

typedef struct {
    real value;
    double term;
    float presmoothed;
} ar_node_result;

enum {
    AR_FREQUENT = 1,     /* its kernels are specialised for speed */
    AR_OF_CYCLE = 2,     /* in f32 only, with `other` for b */
    AR_READS_SOURCE = 4, /* for b */
    AR_SUMS = 8,
    AR_MAKES_RESIDUAL = 16
};

AR_CONSTANT int ar_step_traits(ar_step step) {
    switch (step) {
    case AR_JACOBI: return AR_FREQUENT | AR_READS_SOURCE;
    case AR_RESIDUAL: return AR_FREQUENT | AR_READS_SOURCE | AR_SUMS | AR_MAKES_RESIDUAL;
    case AR_PAP: return AR_FREQUENT | AR_SUMS;
    case AR_UPDATE_RESIDUAL: return AR_FREQUENT | AR_SUMS | AR_MAKES_RESIDUAL;
    case AR_SMOOTH_FROM_ZERO:
    case AR_SMOOTH:
    case AR_DEFECT: return AR_FREQUENT | AR_OF_CYCLE;
    case AR_POST_SMOOTH: return AR_FREQUENT | AR_OF_CYCLE | AR_SUMS;
    default: return 0;
    }
}

AR_CONSTANT bool ar_step_is(ar_step step, int trait) {
    return (ar_step_traits(step) & trait) != 0;
}

/* x or 0. With a plain choice, the compiler would branch around the loads behind x. */
AR_INLINE real ar_masked(real x, bool keep) {
    ar_real_bits bits;
    memcpy(&bits, &x, sizeof bits);
    bits &= -(ar_real_bits)keep;
    memcpy(&x, &bits, sizeof x);
    return x;
}

/* All that a frequent step reads at a node. */
typedef struct {
    real u, inflow, defect, diagonal, old, weight;
} ar_node_terms;

AR_INLINE ar_node_terms ar_terms_at(const ar_pass *p, const ar_site *site, ar_step step,
                                    ar_operator_form form, bool flat) {
    const ar_couplings c = ar_couplings_at(&p->a, site, form, flat);
    const real outflow =
        step == AR_SMOOTH_FROM_ZERO ? 0 : ar_outflow(&c, site, (const real *)p->in, flat);
    const real inflow = ar_step_is(step, AR_READS_SOURCE)
                            ? ar_inflow(&p->a, &p->source, &c, site, flat)
                        : ar_step_is(step, AR_OF_CYCLE) ? ((const real *)p->other)[site->at]
                                                        : 0;
    const ar_node_terms terms = {step == AR_SMOOTH_FROM_ZERO ? 0 : ((const real *)p->in)[site->at],
                                 inflow,
                                 ar_masked(inflow - outflow, c.free),
                                 ar_diagonal(&c, flat),
                                 step == AR_UPDATE_RESIDUAL ? ((const real *)p->out)[site->at] : 0,
                                 (real)(step == AR_UPDATE_RESIDUAL ? *p->alpha : p->weight)};
    return terms;
}

AR_INLINE real ar_sweep_weight(const ar_pass *p, ar_step step) {
    return (real)(ar_step_is(step, AR_MAKES_RESIDUAL) ? p->presmooth_weight : p->weight);
}

/* What a sweep moves a node by for each unit of defect. A node that is tied to nothing stays. */
AR_INLINE real ar_relaxation(real weight, real diagonal) {
    return diagonal > 0 ? weight / (diagonal > 0 ? diagonal : 1) : 0;
}

/* Apart from the reading, because no GPU load can be moved ahead of a division. */
AR_INLINE ar_node_result ar_finish_step(ar_node_terms b, real relaxation, ar_step step) {
    ar_node_result result = {0, 0, 0};
    switch (step) {
    case AR_RESIDUAL: result.value = b.weight * b.defect; break;
    case AR_PAP: break;
    case AR_UPDATE_RESIDUAL: result.value = ar_fma(b.weight, b.defect, b.old); break;
    case AR_DEFECT: result.value = b.defect; break;
    default: result.value = ar_fma(relaxation, b.defect, b.u);
    }
    if (ar_step_is(step, AR_MAKES_RESIDUAL))
        result.presmoothed = (float)(relaxation * result.value);
    result.term = step == AR_PAP           ? -(double)b.u * b.defect
                  : step == AR_POST_SMOOTH ? (double)result.value * b.inflow
                                           : (double)result.value * result.value;
    return result;
}

AR_INLINE ar_node_result ar_frequent_step(const ar_pass *p, const ar_site *site, ar_step step,
                                          ar_operator_form form, bool flat) {
    const ar_node_terms terms = ar_terms_at(p, site, step, form, flat);
    return ar_finish_step(terms, ar_relaxation(ar_sweep_weight(p, step), terms.diagonal), step);
}

AR_INLINE void ar_store_step(const ar_pass *p, int64_t at, ar_step step, real value,
                             float presmoothed) {
    if (step != AR_PAP && (step != AR_RESIDUAL || p->out)) ((real *)p->out)[at] = value;
    if (step == AR_UPDATE_RESIDUAL || (step == AR_RESIDUAL && p->narrow))
        p->narrow[at] = (float)value, p->presmoothed[at] = presmoothed;
}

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

AR_INLINE real ar_starting_value(const ar_pass *p, const ar_site *site) {
    const int face = ar_fixed_by(p, site);
    double value = face == AR_BY_MASK ? ((const real *)p->other)[site->at]
                   : p->in            ? ((const real *)p->in)[site->at]
                                      : 0;
    AR_UNROLL
    for (int i = 0; i < 6; i++)
        if (face == i) value = p->face_values[i];
    return (real)(value - (face == AR_FREE ? p->free_shift : p->fixed_shift));
}

/* In the stored form an edge to a fixed node becomes a reaction term. */
AR_INLINE void ar_export_node(const ar_pass *p, const ar_site *site) {
    const ar_couplings c = ar_couplings_at(&p->a, site, AR_NODAL, false);
    const uint8_t *fixed = p->a.fixed + site->at;
    AR_UNROLL
    for (int axis = 0; axis < 3; axis++) {
        if (!p->exported[axis]) continue;
        const real reaction = c.area[axis] * ar_table(&p->a, site, axis, AR_REACTION) +
                              (fixed[site->lower[axis]] ? c.lower[axis] : 0) +
                              (fixed[site->upper[axis]] ? c.upper[axis] : 0);
        p->exported[axis][site->at] =
            c.free && !fixed[site->upper[axis]] ? (float)c.upper[axis] : 0;
        p->exported[3 + axis][site->at] = c.free ? (float)reaction : 0;
    }
}

AR_INLINE double ar_cell_volume(const ar_operator *a, const ar_site *site) {
    return (double)ar_cross_section(a, site, 0, AR_CELL, false) * ar_table(a, site, 0, AR_CELL);
}

/* A fixed node supplies what leaves its cell for free neighbours, less what the cell takes in from
 * the source and through other faces. So all fluxes together balance the whole domain's source. */
AR_INLINE double ar_node_flux(const ar_pass *p, const ar_site *site) {
    const ar_operator *a = &p->a;
    const bool supplies = ar_fixed_by(p, site) == p->part;
    if (p->part == AR_BY_MASK && !supplies) return 0;
    const ar_couplings c = ar_couplings_at(a, site, a->form, false);
    const real *u = (const real *)p->in + site->at;
    double through_face = 0, supply = -ar_cell_volume(a, site) *
                                      ar_source_value(&p->source, site->at) * p->source.factor;
    AR_UNROLL
    for (int axis = 0; axis < 3; axis++) {
        const double through = ar_cross_section(a, site, axis, AR_CELL, false) *
                               (ar_face_inflow(a, site, axis, c.coefficient) -
                                (double)ar_table(a, site, axis, AR_REACTION) * *u);
        if (axis == p->part / 2) through_face = through;
        supply -= through;
        for (int upper = 0; upper < 2; upper++) {
            const int64_t offset = upper ? site->upper[axis] : site->lower[axis];
            /* Along a fixed face the couplings have no area, so only a mask needs asking. */
            if (a->form == AR_NODAL && a->fixed[site->at + offset]) continue;
            supply += (upper ? c.upper[axis] : c.lower[axis]) * ((double)*u - u[offset]);
        }
    }
    return through_face + (supplies ? supply : 0);
}

/* Twice the spacing times the derivative, to second order at the walls too. */
AR_INLINE double ar_node_difference(const ar_pass *p, const ar_site *site) {
    const real *u = (const real *)p->in + site->at;
    const int64_t lower = p->part == 0   ? site->lower[0]
                          : p->part == 1 ? site->lower[1]
                                         : site->lower[2];
    const int64_t upper = p->part == 0   ? site->upper[0]
                          : p->part == 1 ? site->upper[1]
                                         : site->upper[2];
    if (lower && upper) return (double)u[upper] - u[lower];
    const int64_t inward = lower + upper;
    return (upper ? 1 : -1) * (4 * ((double)u[inward] - *u) - ((double)u[2 * inward] - *u));
}

/* Stores for itself. The value is only for the peak. */
AR_INLINE ar_node_result ar_rare_step(const ar_pass *p, const ar_site *site, ar_step step) {
    const real *in = (const real *)p->in;
    ar_node_result result = {0, 0, 0};
    if (step == AR_APPLY) {
        const ar_couplings c = ar_couplings_at(&p->a, site, p->a.form, false);
        ((real *)p->out)[site->at] = c.free ? ar_outflow(&c, site, in, false) : 0;
    }
    if (step == AR_START) ((real *)p->out)[site->at] = ar_starting_value(p, site);
    if (step == AR_MARK) ((uint8_t *)p->out)[site->at] = ar_fixed_by(p, site) != AR_FREE;
    if (step == AR_EXPORT) ar_export_node(p, site);
    if (step == AR_CHANGE) result.value = in[site->at] - ((const real *)p->other)[site->at];
    if (step == AR_ROUNDING_FLOOR) {
        const ar_couplings c = ar_couplings_at(&p->a, site, p->a.form, false);
        const double floor_term = c.free ? p->weight * ar_diagonal(&c, false) * in[site->at] : 0;
        result.term = floor_term * floor_term;
    }
    if (step == AR_INTEGRAL) {
        const double value = in ? in[site->at] : ar_source_value(&p->source, site->at);
        result.term = ar_cell_volume(&p->a, site) * value;
    }
    if (step == AR_FLUX) result.term = ar_node_flux(p, site);
    if (step == AR_GRADIENT)
        ((real *)p->out)[site->at * p->stride] = (real)(p->weight * ar_node_difference(p, site));
    if (p->magnitudes) result.term = fabs(result.term);
    return result;
}

#endif
