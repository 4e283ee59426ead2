#include "grid/overlap.h"

/* A smaller interior hides less time than the shell's launches take. */
static const int64_t LEAST_INTERIOR[] = {[ANYRANK_HOST] = 1 << 13, [ANYRANK_DEVICE] = 1 << 21};

ar_pass ar_pass_over(const ar_operator *a, ar_step step) {
    return (ar_pass){.step = step, .a = *a, .box = a->subdomain.own};
}

ar_overlap ar_begin_overlap(ar_comm *comm, const ar_subdomain *sub, const int64_t shell[3]) {
    ar_overlap o = {comm, .parts = ar_shell_and_interior(sub, shell)};
    if (ar_box_nodes(o.parts.interior) < LEAST_INTERIOR[comm->device->backend->memory])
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

void ar_pass_with_ghosts(ar_comm *comm, const ar_grid_kernels *kernels, ar_pass pass,
                         ar_exchange *ghosts) {
    ar_overlap overlap = ar_begin_overlap(comm, &pass.a.subdomain, (int64_t[]){1, 1, 1});
    ar_overlap_with(&overlap, ghosts, pass.in);
    while (ar_next_box(&overlap, &pass.box))
        kernels->pass(comm->device, &pass);
}
