/* Fields on a rank's slab, their ghosts, and passes over them. */
#include "poisson/problem.h"

#include "mpi/collective.h"
#include "numerics/portable.h"

enum { ALIGNMENT = 256 };

void *ar_new_field(ar_device *device, const ar_subdomain *subdomain, int depth,
                   int64_t item_bytes) {
    const int64_t plane_bytes = ar_plane_size(subdomain) * item_bytes;
    const int64_t before = ar_ceil_div(depth * plane_bytes, ALIGNMENT) * ALIGNMENT;
    const int64_t bytes = before + (subdomain->planes + depth) * plane_bytes;
    char *block = ar_allocate(device, AR_BACKEND, bytes, 1);
    return block ? block + before : NULL;
}

ar_exchange ar_plan_ghosts(anyrank_context *ctx, const ar_subdomain *subdomain,
                           const int64_t *starts, int depth, int64_t item_bytes) {
    if (!starts || ctx->comm.ranks == 1) return (ar_exchange){0};
    return ar_plan_halo(&ctx->comm, starts, depth, subdomain->planes,
                        ar_plane_size(subdomain) * item_bytes, subdomain->periodic[2]);
}

bool ar_add_ghosts(const ar_poisson *p, const void *own, int depth, ar_ghosted_array *ghosted) {
    const ar_subdomain *subdomain = &p->a.subdomain;
    ar_subdomain only_ghosts = *subdomain;
    only_ghosts.planes = 0;
    void *ghosts = ar_new_field(&p->ctx->device, &only_ghosts, depth, ar_type_bytes(p->type));
    ar_exchange exchange =
        ar_plan_ghosts(p->ctx, &only_ghosts, p->starts, depth, ar_type_bytes(p->type));
    if (!ar_agree(&p->ctx->comm)) return false;
    ar_exchange_run(&p->ctx->comm, &exchange, own, ghosts);
    *ghosted = (ar_ghosted_array){own, ghosts};
    return true;
}

anyrank_array ar_field_array(const ar_poisson *p, anyrank_type type, const void *field) {
    anyrank_array array = p->like;
    array.type = field ? type : ANYRANK_NO_TYPE;
    array.memory = p->ctx->device.backend->memory;
    array.first_row = p->a.subdomain.first;
    array.rows = p->a.subdomain.planes;
    array.data = (void *)field;
    return array;
}

ar_pass ar_pass_over(const ar_operator *a, ar_step step) {
    const ar_subdomain *sub = &a->subdomain;
    return (ar_pass){
        .step = step, .a = *a, .box = {{0, sub->n[0]}, {0, sub->n[1]}, {0, sub->planes}}};
}

bool ar_total_pass(const ar_poisson *p, const ar_pass *pass, double *sum, double *peak) {
    ar_pass_result result = {0};
    p->kernels->pass(&p->ctx->device, pass, &result);
    if (peak) *peak = ar_largest(&p->ctx->comm, ar_from_bits(result.peak));
    return ar_total(&p->ctx->comm, &result.sum, 1, sum);
}
