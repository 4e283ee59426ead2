/* The vector and scalar steps of the Krylov methods. */
#include "krylov/cpu/dots.h"

/* GCC moves only three choices out of a loop. It makes the others masked loads, which from a null
 * pointer are many times slower. So the choice of terms is made for it. */
static void combine(ar_device *device, int64_t count, const ar_combination *given,
                    const ar_dot_request *request) {
#pragma omp parallel num_threads(threads_for(device, 2 * count))
    {
        const ar_combination c = *given;
        const void *partner = request->partner;
        // NOLINTBEGIN(bugprone-branch-clone)
        if (c.terms[0] && c.terms[1])
            FOR_ITEMS(i, count, *request, ar_combine_item(&c, partner, i));
        else if (c.terms[0])
            FOR_ITEMS(i, count, *request, ar_combine_item(&c, partner, i));
        else
            FOR_ITEMS(i, count, *request, ar_combine_item(&c, partner, i));
        // NOLINTEND(bugprone-branch-clone)
    }
}

/* Each step gets a loop of its own. GCC vectorises it once it has moved the formula's choices, none
 * of which depends on the item, outside; so CG's usual cases are made plain to it. */
AR_INLINE void run_step(ar_vector_step step, ar_krylov_vectors k, ar_step_factors f,
                        const ar_dot_request *request) {
    const bool steady = f.beta != 0 && f.deferred_alpha != 0 && f.deferred_omega == 0;
    if (step == AR_CG_DIRECTION && steady && AR_REAL_BITS == 32 && k.wide_x) {
        f.deferred_omega = 0;
        FOR_ITEMS(i, k.count, (ar_dot_request){0}, ar_vector_item(&k, f, step, i));
    } else if (step == AR_CG_DIRECTION && steady) {
        f.deferred_omega = 0, k.wide_x = false;
        FOR_ITEMS(i, k.count, (ar_dot_request){0}, ar_vector_item(&k, f, step, i));
    } else {
        FOR_ITEMS(i, k.count, *request, ar_vector_item(&k, f, step, i));
    }
}

static void vector_step(ar_device *device, ar_vector_step step, const ar_krylov_vectors *k,
                        const ar_dot_request *request) {
    if (is_halted(request)) return;
    const ar_step_factors f = ar_factors_of(k);
#pragma omp parallel num_threads(threads_for(device, 2 * k->count))
    switch (step) {
    case AR_CG_DIRECTION: run_step(AR_CG_DIRECTION, *k, f, request); break;
    case AR_UPDATE_R: run_step(AR_UPDATE_R, *k, f, request); break;
    case AR_BICGSTAB_DIRECTION: run_step(AR_BICGSTAB_DIRECTION, *k, f, request); break;
    case AR_BICGSTAB_STABILISE: run_step(AR_BICGSTAB_STABILISE, *k, f, request); break;
    case AR_MINRES_FIRST: run_step(AR_MINRES_FIRST, *k, f, request); break;
    case AR_MINRES_LANCZOS: run_step(AR_MINRES_LANCZOS, *k, f, request); break;
    case AR_MINRES_UPDATE: run_step(AR_MINRES_UPDATE, *k, f, request); break;
    case AR_GMRES_PROJECT: run_step(AR_GMRES_PROJECT, *k, f, request); break;
    case AR_GMRES_UPDATE: run_step(AR_GMRES_UPDATE, *k, f, request); break;
    case AR_UPDATE_X: run_step(AR_UPDATE_X, *k, f, request);
    }
}

static void scalar_step(ar_device *device, ar_scalar_step step, ar_krylov_scalars *scalars,
                        const ar_dots *all, ar_dots *mine) {
    (void)device;
    double totals[AR_DOTS];
    for (int dot = 0; dot < AR_DOTS; dot++)
        totals[dot] = ar_sum_value(&all->sums[dot]);
    memset(mine, 0, sizeof *mine);
    ar_update_scalars(scalars, step, totals);
}

const ar_krylov_kernels AR_VARIANT(ar_krylov_kernels) = {
    .combine = combine,
    .vector_step = vector_step,
    .scalar_step = scalar_step,
};
