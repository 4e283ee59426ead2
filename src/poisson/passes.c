/* Passes over a rank's nodes, with their ghosts on the way and their totals over the ranks. */
#include "poisson/problem.h"

#include "base/portable.h"
#include "mpi/collective.h"

/* A smaller interior hides less time than the shell's launches take. */
static const int64_t LEAST_INTERIOR[] = {[ANYRANK_HOST] = 1 << 13, [ANYRANK_DEVICE] = 1 << 21};

ar_pass ar_pass_over(const ar_operator *a, ar_step step) {
    return (ar_pass){.step = step, .a = *a, .box = a->subdomain.own};
}

bool ar_total_pass(const ar_poisson *p, const ar_pass *pass, double *sum, double *peak) {
    ar_pass_result result = {0};
    p->kernels->pass(&p->ctx->device, pass, &result);
    if (peak) *peak = ar_largest(&p->ctx->comm, ar_from_bits(result.peak));
    return ar_total(&p->ctx->comm, &result.sum, 1, sum);
}

ar_overlap ar_begin_overlap(const ar_poisson *p, const ar_subdomain *sub, const int64_t shell[3]) {
    ar_overlap o = {&p->ctx->comm, .parts = ar_shell_and_interior(sub, shell)};
    if (ar_box_nodes(o.parts.interior) < LEAST_INTERIOR[p->ctx->device.backend->memory])
        o.parts = (ar_box_parts){.shell = {sub->own}, .shell_count = 1};
    return o;
}

void ar_overlap_with(ar_overlap *o, ar_exchange *exchange, const void *field) {
    const bool overlapping = ar_box_nodes(o->parts.interior) > 0;
    (overlapping ? ar_exchange_begin : ar_exchange_run)(o->comm, exchange, field, (void *)field);
    if (overlapping) o->exchanges[o->exchange_count++] = exchange;
}

bool ar_next_box(ar_overlap *o, ar_box *box) {
    *box = o->parts.interior;
    o->parts.interior = (ar_box){0};
    if (ar_box_nodes(*box)) return true;
    for (int i = 0; i < o->exchange_count; i++)
        ar_exchange_end(o->comm, o->exchanges[i]);
    o->exchange_count = 0;
    if (o->parts.shell_count == 0) return false;
    *box = o->parts.shell[--o->parts.shell_count];
    return ar_box_nodes(*box);
}

void ar_pass_with_ghosts(const ar_poisson *p, const ar_grid_kernels *kernels, ar_pass pass,
                         ar_exchange *ghosts) {
    ar_overlap overlap = ar_begin_overlap(p, &pass.a.subdomain, (int64_t[]){1, 1, 1});
    ar_overlap_with(&overlap, ghosts, pass.in);
    while (ar_next_box(&overlap, &pass.box))
        kernels->pass(&p->ctx->device, &pass, NULL);
}
