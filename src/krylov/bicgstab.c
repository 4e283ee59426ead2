/* BiCGSTAB (van der Vorst), preconditioned from the right. Its inner products carry the rows'
 * weights, so that it works as hard on small rows as on large ones. */
#include "krylov/solver.h"

#include "base/array_kernels.h"

/* Drawn by global index, so that it does not depend on the split. */
static bool draw_shadow(const ar_krylov_solver *k) {
    ar_device *device = &k->ctx->device;
    const ar_row_mapping *mapping = k->system->mapping;
    const ar_generator noise = {.pattern = AR_UNIFORM, .seed = k->idle_restarts};
    anyrank_array rows = k->system->x;
    rows.data = mapping ? ar_allocate(device, AR_BACKEND, rows.rows, ar_row_bytes(&rows))
                        : k->vectors.shadow;
    if (!ar_agree(&k->ctx->comm)) return false;
    AR_KERNELS(array, device, rows.type)
        ->generate(device, &noise, rows.first_row * ar_row_items(&rows),
                   rows.rows * ar_row_items(&rows), rows.data);
    if (!mapping) return true;
    const bool placed = mapping->from_rows(mapping->self, &rows, k->vectors.shadow);
    ar_free(device, rows.data);
    return placed;
}

/* The shadow residual is the residual itself, unless that has just led nowhere. The mapping takes
 * no narrow vector. */
static bool begin(ar_krylov_solver *k) {
    ar_device *device = &k->ctx->device;
    const ar_krylov_vectors *v = &k->vectors;
    const bool drawing = k->idle_restarts && !k->system->narrow;
    if (drawing && !draw_shadow(k)) return false;
    const ar_combination copy = {v->shadow, {drawing ? v->shadow : v->r}, .factors = {1}};
    const ar_dot_request rho = ar_request_dots(k, AR_WEIGHTED_PRODUCT, v->r);
    k->kernels->combine(device, v->count, &copy, &rho);
    return ar_queue_scalar_step(k, AR_FIRST_RHO);
}

static bool iterate(ar_krylov_solver *k) {
    const ar_krylov_system *s = k->system;
    const ar_krylov_vectors *v = &k->vectors;

    /* p = r + beta (p - omega v);  y = M^-1 p;  v = A y;  alpha = rho / shadow . v */
    ar_queue_vector_step(k, AR_BICGSTAB_DIRECTION, 0);
    if (s->m.apply) ar_precondition(k, v->p, v->y, (ar_dot_request){0});
    ar_queue_product(k, v->y, v->v, ar_request_dots(k, AR_WEIGHTED_PRODUCT, v->shadow));
    if (!ar_queue_scalar_step(k, AR_BICGSTAB_ALPHA)) return false;

    /* r -= alpha v;  z = M^-1 r;  t = A z;  omega = t . r / t . t */
    ar_queue_vector_step(k, AR_UPDATE_R, 0);
    if (s->m.apply) ar_precondition(k, v->r, v->z, (ar_dot_request){0});
    ar_queue_product(k, v->z, v->t, ar_request_dots(k, AR_SQUARES | AR_WEIGHTED_PRODUCT, v->r));
    if (!ar_queue_scalar_step(k, AR_BICGSTAB_OMEGA)) return false;

    /* r -= omega t;  beta = (shadow . r / rho) (alpha / omega) */
    ar_queue_vector_step(k, AR_BICGSTAB_STABILISE, AR_SQUARES | AR_WEIGHTED_PRODUCT);
    return ar_queue_scalar_step(k, AR_BICGSTAB_BETA);
}

const ar_recurrences AR_BICGSTAB_RECURRENCES = {"BiCGSTAB", begin, iterate};
