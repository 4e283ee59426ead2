/* Preconditioned conjugate gradients (Hestenes and Stiefel), for a symmetric definite A and M. */
#include "krylov/solver.h"

/* z = M^-1 r and r . z, unless the step that made r has seen to both. */
static void apply_to_residual(ar_krylov_solver *k) {
    const ar_krylov_system *s = k->system;
    ar_krylov_vectors *v = &k->vectors;
    if (s->m.apply_and_dot)
        v->narrow_z = s->m.apply_and_dot(s->self, k->dots);
    else if (s->m.apply)
        ar_precondition(k, v->r, v->z, ar_request_dots(k, AR_PLAIN_PRODUCT, v->r));
}

static bool begin(ar_krylov_solver *k) {
    const ar_krylov_vectors *v = &k->vectors;
    if (v->inverse_diagonal)
        ar_precondition(k, v->r, v->z, ar_request_dots(k, AR_PLAIN_PRODUCT, v->r));
    apply_to_residual(k);
    return ar_queue_scalar_step(k, AR_FIRST_RHO);
}

static bool iterate(ar_krylov_solver *k) {
    const ar_krylov_system *s = k->system;
    const ar_krylov_vectors *v = &k->vectors;

    /* p = z + beta p;  alpha = rho / pAp */
    ar_queue_vector_step(k, AR_CG_DIRECTION, 0);
    ar_queue_product(k, v->p, v->v, ar_request_dots(k, AR_PLAIN_PRODUCT, v->p));
    if (!ar_queue_scalar_step(k, AR_CG_ALPHA)) return false;

    /* r -= alpha A p;  z = M^-1 r;  beta = r . z / rho */
    if (s->a.update_residual)
        s->a.update_residual(s->self, v->r, v->p, &v->scalars->alpha, k->dots);
    else
        ar_queue_vector_step(k, AR_UPDATE_R, AR_SQUARES | AR_PLAIN_PRODUCT);
    apply_to_residual(k);
    return ar_queue_scalar_step(k, AR_CG_BETA);
}

const ar_recurrences AR_CG_RECURRENCES = {"CG", begin, iterate};
