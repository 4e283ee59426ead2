/* Preconditioned MINRES (Paige and Saunders), for a symmetric A and a definite M, in the form that
 * Elman, Silvester and Wathen give. It also updates r, so that it stops as the others do. */
#include "krylov/solver.h"

/* The step makes v. Then z = M^-1 v, and v . z. */
static void make_lanczos_vector(ar_krylov_solver *k, ar_vector_step step) {
    const ar_krylov_vectors *v = &k->vectors;
    ar_queue_vector_step(k, step, v->inverse_diagonal ? AR_PLAIN_PRODUCT : 0);
    if (!v->inverse_diagonal)
        ar_precondition(k, v->v, v->z, ar_request_dots(k, AR_PLAIN_PRODUCT, v->v));
}

static bool begin(ar_krylov_solver *k) {
    make_lanczos_vector(k, AR_MINRES_FIRST);
    return ar_queue_scalar_step(k, AR_MINRES_START);
}

static bool iterate(ar_krylov_solver *k) {
    const ar_krylov_vectors *v = &k->vectors;

    /* t = A z;  delta = z . t / gamma^2 */
    ar_queue_product(k, v->z, v->t, ar_request_dots(k, AR_PLAIN_PRODUCT, v->z));
    if (!ar_queue_scalar_step(k, AR_MINRES_DELTA)) return false;

    /* v = (t - delta v) / gamma - (gamma / gamma_before) v_before;  gamma^2 = v . M^-1 v */
    make_lanczos_vector(k, AR_MINRES_LANCZOS);
    if (!ar_queue_scalar_step(k, AR_MINRES_ROTATE)) return false;

    ar_queue_vector_step(k, AR_MINRES_UPDATE, AR_SQUARES);
    return ar_queue_scalar_step(k, AR_MINRES_END);
}

const ar_recurrences AR_MINRES_RECURRENCES = {"MINRES", begin, iterate};
