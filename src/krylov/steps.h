/* The formulas of the Krylov methods, for one item of the vectors and for the scalars.
 * krylov/kernels.h names the steps. */
#ifndef AR_KRYLOV_STEPS_H
#define AR_KRYLOV_STEPS_H

#include "base/real.h"
#include "base/stop_test.h"
#include "krylov/kernels.h"

/* An item that a kernel has just made, and its partner in a dot product. */
typedef struct {
    real value, partner;
} ar_dot_item;

AR_INLINE real ar_item_or_zero(const void *vector, int64_t i) {
    return vector ? ((const real *)vector)[i] : 0;
}

AR_INLINE double ar_row_weight(const ar_dot_request *d, int64_t i) {
    return d->weights ? ((const real *)d->weights)[i] * d->weight_scale : 1;
}

AR_INLINE double ar_dot_term(const ar_dot_request *d, int dot, ar_dot_item item, double weight) {
    const bool weighted = dot == AR_WEIGHTED_SQUARE || (dot == AR_PRODUCT && d->weighted_product);
    const double factor = weighted ? weight : 1;
    return (factor * item.value) * (factor * (dot == AR_PRODUCT ? item.partner : item.value));
}

AR_INLINE bool ar_wants_dot(const ar_dot_request *d, int dot) {
    return dot == AR_PRODUCT ? d->product : d->squares && (dot == AR_SQUARE || d->weights);
}

AR_INLINE ar_dot_item ar_combine_item(const ar_combination *c, const void *partner, int64_t i) {
    real out = (real)c->factors[0] * (c->terms[0] ? ((const real *)c->terms[0])[i] : 1);
    if (c->terms[1]) out = ar_fma((real)c->factors[1], ((const real *)c->terms[1])[i], out);
    if (c->diagonal) out *= ((const real *)c->diagonal)[i];
    const ar_dot_item item = {out, ar_item_or_zero(partner, i)};
    if (c->out) ((real *)c->out)[i] = out;
    return item;
}

/* The scalars that a vector step uses, read once and in the working precision. */
typedef struct {
    real alpha, beta, omega;
    double deferred_alpha, deferred_omega;
    bool save_x, negative;
    real own[AR_STEP_FACTORS];
} ar_step_factors;

AR_INLINE ar_step_factors ar_factors_of(const ar_krylov_vectors *k) {
    const ar_krylov_scalars *s = k->scalars;
    const ar_step_factors f = {
        (real)s->alpha,
        (real)s->beta,
        (real)s->omega,
        k->wide_x ? s->deferred_alpha : (real)s->deferred_alpha,
        k->wide_x ? s->deferred_omega : (real)s->deferred_omega,
        s->save_x && k->best,
        s->negative,
        {(real)s->factors[0], (real)s->factors[1], (real)s->factors[2], (real)s->factors[3]}};
    return f;
}

/* A factor of 0 leaves its vector out, since after a breakdown that may hold NaN. */
AR_INLINE void ar_update_x(const ar_krylov_vectors *k, ar_step_factors f, real along, int64_t i) {
    if (f.deferred_alpha == 0 && f.deferred_omega == 0 && !f.save_x) return;
    if (AR_REAL_BITS == 32 && k->wide_x) {
        double x = ((double *)k->x)[i];
        if (f.deferred_alpha != 0) x = fma(f.deferred_alpha, (double)along, x);
        if (f.deferred_omega != 0) x = fma(f.deferred_omega, (double)((const real *)k->z)[i], x);
        ((double *)k->x)[i] = x;
        return;
    }
    real x = ((real *)k->x)[i];
    if (f.save_x) ((real *)k->best)[i] = x;
    if (f.deferred_alpha != 0) x = ar_fma((real)f.deferred_alpha, along, x);
    if (f.deferred_omega != 0) x = ar_fma((real)f.deferred_omega, ((const real *)k->z)[i], x);
    ((real *)k->x)[i] = x;
}

/* MINRES needs a definite M, so it drops the diagonal's signs. */
AR_INLINE ar_dot_item ar_store_lanczos(const ar_krylov_vectors *k, ar_step_factors f, real v,
                                       int64_t i) {
    const real size = (real)fabs(ar_item_or_zero(k->inverse_diagonal, i));
    const ar_dot_item item = {v, v * (f.negative ? -size : size)};
    ((real *)k->v)[i] = item.value, ((real *)k->z)[i] = item.partner;
    return item;
}

AR_INLINE ar_dot_item ar_minres_item(const ar_krylov_vectors *k, ar_step_factors f,
                                     ar_vector_step step, int64_t i) {
    real *r = (real *)k->r, *p = (real *)k->p, *y = (real *)k->y;
    real *v_before = (real *)k->v_before, *p_before = (real *)k->p_before;
    if (step == AR_MINRES_FIRST) {
        v_before[i] = p_before[i] = p[i] = 0;
        return ar_store_lanczos(k, f, r[i], i);
    }
    const real v = ((const real *)k->v)[i];
    if (step == AR_MINRES_LANCZOS) {
        const real next = ar_fma(-f.own[2], v_before[i],
                                 ar_fma(-f.own[1], v, f.own[0] * ((const real *)k->t)[i]));
        ar_update_x(k, f, p[i], i);
        v_before[i] = v, y[i] = f.own[0] * ((const real *)k->z)[i];
        return ar_store_lanczos(k, f, next, i);
    }
    const real next = ar_fma(-f.own[2], p_before[i], ar_fma(-f.own[1], p[i], f.own[0] * y[i]));
    p_before[i] = p[i], p[i] = next;
    const ar_dot_item item = {ar_fma(-f.alpha * f.own[0], v, f.own[3] * r[i]), 0};
    r[i] = item.value;
    return item;
}

AR_INLINE ar_dot_item ar_gmres_item(const ar_krylov_vectors *k, ar_step_factors f,
                                    ar_vector_step step, int64_t i) {
    real *v = (real *)k->v, *z = (real *)k->z, *t = (real *)k->t, *y = (real *)k->y,
         *r = (real *)k->r;
    ar_dot_item item = {0, 0};
    if (step == AR_GMRES_PROJECT) {
        item.partner = ((const real *)k->shadow)[i];
        item.value = ar_fma(-f.own[0], t[i], v[i]);
        z[i] = ar_fma(-f.own[0], y[i], z[i]), v[i] = item.value;
    } else {
        const real image = f.own[0] * v[i], direction = f.own[0] * z[i];
        r[i] = item.value = ar_fma(-f.alpha, image, r[i]);
        t[i] = image, ((real *)k->p)[i] = y[i] = direction;
    }
    return item;
}

AR_INLINE ar_dot_item ar_vector_item(const ar_krylov_vectors *k, ar_step_factors f,
                                     ar_vector_step step, int64_t i) {
    real *r = (real *)k->r, *p = (real *)k->p, *y = (real *)k->y, *z = (real *)k->z;
    const real *v = (const real *)k->v, *inverse = (const real *)k->inverse_diagonal;
    ar_dot_item item = {0, 0};
    if (step == AR_CG_DIRECTION) {
        const real old = f.beta != 0 || f.deferred_alpha != 0 ? p[i] : 0;
        const real preconditioned = k->narrow_z ? k->narrow_z[i] : z[i];
        ar_update_x(k, f, old, i);
        p[i] = ar_fma(f.beta, old, preconditioned);
    } else if (step == AR_UPDATE_R) {
        item.value = ar_fma(-f.alpha, v[i], r[i]);
        if (inverse) z[i] = item.partner = item.value * inverse[i];
        r[i] = item.value;
    } else if (step == AR_BICGSTAB_DIRECTION) {
        const real next = f.beta != 0 ? ar_fma(f.beta, ar_fma(-f.omega, v[i], p[i]), r[i]) : r[i];
        const real preconditioned = next * ar_item_or_zero(inverse, i);
        ar_update_x(k, f, y[i], i);
        p[i] = next, y[i] = preconditioned;
    } else if (step == AR_BICGSTAB_STABILISE) {
        item.partner = ((const real *)k->shadow)[i];
        r[i] = item.value = ar_fma(-f.omega, ((const real *)k->t)[i], r[i]);
    } else if (step == AR_UPDATE_X) {
        ar_update_x(k, f, k->shadow ? y[i] : p[i], i);
    } else {
        item =
            step >= AR_GMRES_PROJECT ? ar_gmres_item(k, f, step, i) : ar_minres_item(k, f, step, i);
    }
    return item;
}

/* Sets the residual and the measure from the squares of r. A NaN in either wins. */
AR_INLINE void ar_measure_squares(const ar_krylov_scalars *s, const double dots[AR_DOTS],
                                  double *residual, double *measure) {
    const double weighted =
        s->weighted_reference > 0 ? sqrt(dots[AR_WEIGHTED_SQUARE]) / s->weighted_reference : 0;
    *residual = sqrt(dots[AR_SQUARE]) / s->reference;
    *measure = ar_from_bits(ar_larger(ar_magnitude_key(*residual), ar_magnitude_key(weighted)));
}

AR_INLINE bool ar_is_finite(double x) {
    return fabs(x) <= DBL_MAX;
}

/* The direction step has just taken the deferred steps. A broken iteration moves nothing. */
AR_INLINE void ar_set_alpha(ar_krylov_scalars *s, double alpha, bool sound) {
    s->deferred_alpha = s->deferred_omega = 0;
    s->save_x = false;
    s->broken = !(sound && ar_is_finite(alpha));
    s->alpha = s->broken ? 0 : alpha;
}

AR_INLINE void ar_end_iteration(ar_krylov_scalars *s, const double dots[AR_DOTS], double rho,
                                double beta) {
    s->iteration++;
    s->halted = ANYRANK_STOP_BREAKDOWN;
    if (s->broken) return;
    s->deferred_alpha = s->alpha / s->scale;
    s->deferred_omega = s->omega / s->scale;
    s->rho = rho;
    s->beta = beta;
    ar_measure_squares(s, dots, &s->residual, &s->measure);
    s->history[s->iteration % AR_MOST_QUEUED] = s->residual;

    const bool improved = s->residual < s->least_residual;
    s->save_x = s->x_is_best && !improved;
    s->x_is_best = improved;
    if (improved) s->least_residual = s->residual;

    const anyrank_stop verdict = ar_stop_test(&s->rule, s->measure, s->iteration);
    const bool can_go_on = ar_is_finite(s->measure) && ar_is_finite(beta) && s->rho != 0;
    if (can_go_on || verdict == ANYRANK_STOP_CONVERGED) s->halted = verdict;
}

/* The next column of the Lanczos matrix goes through the last two rotations, and gives the next. */
AR_INLINE void ar_rotate(ar_krylov_scalars *s, double gamma) {
    const ar_minres_scalars m = s->minres;
    const double diagonal = m.cosine * m.delta - m.cosine_before * m.sine * m.gamma;
    const double length = sqrt(diagonal * diagonal + gamma * gamma);
    const double cosine = diagonal / length, sine = gamma / length;
    s->factors[0] = 1 / length;
    s->factors[1] = (m.sine * m.delta + m.cosine_before * m.cosine * m.gamma) / length;
    s->factors[2] = m.sine_before * m.gamma / length;
    s->factors[3] = sine * sine;
    ar_set_alpha(s, cosine * m.eta, length > 0);
    const ar_minres_scalars next = {0,      gamma, m.gamma,  -sine * m.eta,
                                    cosine, sine,  m.cosine, m.sine};
    s->minres = next;
}

AR_INLINE void ar_update_scalars(ar_krylov_scalars *s, ar_scalar_step step,
                                 const double dots[AR_DOTS]) {
    if (s->halted) return;
    const double product = dots[AR_PRODUCT];
    const double square = dots[s->weighted_reference > 0 ? AR_WEIGHTED_SQUARE : AR_SQUARE];
    const double sign = s->negative ? -1 : 1;
    ar_minres_scalars *m = &s->minres;
    switch (step) {
    case AR_FIRST_RHO: s->rho = product; break;
    case AR_CG_ALPHA: /* the product is pAp */
        ar_set_alpha(s, s->rho / product, sign * s->rho > 0 && sign * product > 0);
        s->direction_growth = 1 + s->beta * s->direction_growth;
        s->inverse_trace += s->alpha * s->direction_growth;
        break;
    case AR_CG_BETA: ar_end_iteration(s, dots, product, product / s->rho); break;
    case AR_BICGSTAB_ALPHA: ar_set_alpha(s, s->rho / product, s->rho != 0); break;
    case AR_BICGSTAB_OMEGA: s->omega = ar_is_finite(product / square) ? product / square : 0; break;
    case AR_BICGSTAB_BETA:
        ar_end_iteration(s, dots, product, product / s->rho * (s->alpha / s->omega));
        break;
    case AR_MINRES_START:
        m->gamma = m->gamma_before = m->eta = sqrt(sign * product);
        m->cosine = m->cosine_before = 1, m->sine = m->sine_before = 0;
        break;
    case AR_MINRES_DELTA:
        m->delta = product / (m->gamma * m->gamma);
        s->factors[0] = sign / m->gamma;
        s->factors[1] = m->delta / m->gamma, s->factors[2] = m->gamma / m->gamma_before;
        break;
    case AR_MINRES_ROTATE: ar_rotate(s, sqrt(sign * product)); break;
    case AR_MINRES_END: ar_end_iteration(s, dots, m->gamma, 0); break;
    case AR_GMRES_PROJECTION: s->factors[0] = product; break;
    case AR_GMRES_ALPHA:
        s->factors[0] = 1 / sqrt(square);
        ar_set_alpha(s, product * s->factors[0], square > 0);
        break;
    case AR_GMRES_END:
        s->stalled = 4 * s->alpha * s->alpha < square;
        ar_end_iteration(s, dots, 1, 0);
    }
}

#endif
