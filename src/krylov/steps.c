/* The steps from which the methods are written. */
#include "krylov/solver.h"

#include "base/array_kernels.h"

ar_dot_request ar_request_dots(const ar_krylov_solver *k, int wanted, const void *partner) {
    const bool weighted = wanted & (AR_SQUARES | AR_WEIGHTED_PRODUCT);
    return (ar_dot_request){.dots = wanted ? k->dots : NULL,
                            .squares = wanted & AR_SQUARES,
                            .product = wanted & (AR_PLAIN_PRODUCT | AR_WEIGHTED_PRODUCT),
                            .weighted_product = wanted & AR_WEIGHTED_PRODUCT,
                            .partner = partner,
                            .weights = weighted ? k->system->weights : NULL,
                            .weight_scale = k->system->weight_scale,
                            .halted = &k->vectors.scalars->halted};
}

/* Of too many stages, only the count is right. */
static ar_krylov_stage *last_stage(ar_recorded_iteration *recording) {
    return &recording->stages[ar_min(recording->count, AR_MOST_STAGES) - 1];
}

static bool record(const ar_krylov_solver *k, ar_krylov_stage stage) {
    if (!k->recording) return false;
    k->recording->count++;
    *last_stage(k->recording) = stage;
    return true;
}

void ar_queue_product(const ar_krylov_solver *k, const void *in, void *out,
                      ar_dot_request request) {
    if (!record(k, (ar_krylov_stage){.in = in, .out = out, .request = request}))
        k->system->a.apply(k->system->self, in, out, request);
}

void ar_queue_vector_step(const ar_krylov_solver *k, ar_vector_step step, int wanted_dots) {
    ar_dot_request request = ar_request_dots(k, wanted_dots, NULL);
    if (step == AR_UPDATE_X) request.halted = NULL;
    if (!record(k, (ar_krylov_stage){step, .request = request}))
        k->kernels->vector_step(&k->ctx->device, step, &k->vectors, &request);
}

bool ar_queue_scalar_step(const ar_krylov_solver *k, ar_scalar_step step) {
    if (k->recording) {
        last_stage(k->recording)->scalar_step = step;
        return true;
    }
    const anyrank_array *x = &k->system->x;
    if (x->shape[0] * ar_row_items(x) > AR_UNCARRIED_TERMS)
        AR_KERNELS(array, &k->ctx->device, x->type)->carry(&k->ctx->device, k->dots->sums, AR_DOTS);
    if (!ar_queue_reduction(&k->ctx->comm, &k->sums)) return false;
    k->kernels->scalar_step(&k->ctx->device, step, k->vectors.scalars,
                            (const ar_dots *)k->sums.total, k->dots);
    return true;
}

void ar_precondition(const ar_krylov_solver *k, const void *in, void *out, ar_dot_request request) {
    const ar_preconditioner *m = &k->system->m;
    if (m->apply) m->apply(k->system->self, in, out);
    const ar_combination product = {
        m->apply ? NULL : out, {m->apply ? out : in}, {1}, m->inverse_diagonal};
    if (!m->apply || request.dots)
        k->kernels->combine(&k->ctx->device, k->vectors.count, &product, &request);
}
