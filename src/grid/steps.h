/* What the passes of grid/kernels.h do at one node.
 *
 * They only read, and return what to store and what to sum, so that a back end can evaluate many
 * nodes before its first store. */
#ifndef AR_GRID_STEPS_H
#define AR_GRID_STEPS_H

#include "grid/stencil.h"

typedef struct {
    real value;
    double term;
    float presmoothed;
} ar_node_result;

enum {
    AR_OF_CYCLE = 2,     /* in f32 only, with `other` for b */
    AR_READS_SOURCE = 4, /* for b */
    AR_SUMS = 8,
    AR_MAKES_RESIDUAL = 16
};

AR_CONSTANT int ar_step_traits(ar_step step) {
    switch (step) {
    case AR_JACOBI: return AR_READS_SOURCE;
    case AR_RESIDUAL: return AR_READS_SOURCE | AR_SUMS | AR_MAKES_RESIDUAL;
    case AR_PAP: return AR_SUMS;
    case AR_UPDATE_RESIDUAL: return AR_SUMS | AR_MAKES_RESIDUAL;
    case AR_SMOOTH_FROM_ZERO:
    case AR_SMOOTH:
    case AR_DEFECT: return AR_OF_CYCLE;
    case AR_POST_SMOOTH: return AR_OF_CYCLE | AR_SUMS;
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

/* All that a step reads at a node. */
typedef struct {
    real u, inflow, defect, diagonal, old, weight;
} ar_node_terms;

AR_INLINE ar_node_terms ar_terms_with(const ar_pass *p, const ar_site *site, const ar_couplings *c,
                                      real volume, ar_step step, bool is_2d) {
    const real outflow =
        step == AR_SMOOTH_FROM_ZERO ? 0 : ar_outflow(c, site, (const real *)p->in, is_2d);
    const real inflow =
        ar_step_is(step, AR_READS_SOURCE)
            ? ar_inflow_from(&p->source, ar_source_value(&p->a, &p->source, site), volume, c, is_2d)
        : ar_step_is(step, AR_OF_CYCLE) ? ((const real *)p->other)[site->at]
                                        : 0;
    const ar_node_terms terms = {step == AR_SMOOTH_FROM_ZERO ? 0 : ((const real *)p->in)[site->at],
                                 inflow,
                                 ar_masked(inflow - outflow, c->free),
                                 ar_diagonal(c, is_2d),
                                 step == AR_UPDATE_RESIDUAL ? ((const real *)p->out)[site->at] : 0,
                                 (real)(step == AR_UPDATE_RESIDUAL ? *p->alpha : p->weight)};
    return terms;
}

AR_INLINE ar_node_terms ar_terms_at(const ar_pass *p, const ar_site *site, ar_step step,
                                    ar_operator_form form, bool is_2d) {
    const ar_couplings c = ar_couplings_at(&p->a, site, form, is_2d);
    const real volume = ar_step_is(step, AR_READS_SOURCE) ? ar_free_volume(&p->a, &c, site) : 0;
    return ar_terms_with(p, site, &c, volume, step, is_2d);
}

AR_INLINE real ar_sweep_weight(const ar_pass *p, ar_step step) {
    return (real)(ar_step_is(step, AR_MAKES_RESIDUAL) ? p->presmooth_weight : p->weight);
}

/* A stored operator's sweeps differ in their weights alone, and so can share one division. */
AR_INLINE real ar_relaxation_in(ar_operator_form form, real weight, real diagonal) {
    return form == AR_STORED ? weight * ar_relaxation(1, diagonal)
                             : ar_relaxation(weight, diagonal);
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
                                          ar_operator_form form, bool is_2d) {
    const ar_node_terms terms = ar_terms_at(p, site, step, form, is_2d);
    return ar_finish_step(terms, ar_relaxation_in(form, ar_sweep_weight(p, step), terms.diagonal),
                          step);
}

/* Only Krylov methods other than CG need it, so it is a plain node step. */
AR_INLINE double ar_apply_at(const ar_pass *p, const ar_site *site) {
    const ar_couplings c = ar_couplings_at(&p->a, site, p->a.form, false);
    ((real *)p->out)[site->at] = c.free ? ar_outflow(&c, site, (const real *)p->in, false) : 0;
    return 0;
}

AR_INLINE void ar_store_step(const ar_pass *p, int64_t at, ar_step step, real value,
                             float presmoothed) {
    if (step != AR_PAP && (step != AR_RESIDUAL || p->out)) ((real *)p->out)[at] = value;
    if (ar_step_is(step, AR_MAKES_RESIDUAL) && p->narrow)
        p->narrow[at] = (float)value, p->presmoothed[at] = presmoothed;
}

#endif
