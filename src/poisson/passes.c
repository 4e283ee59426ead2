/* Passes over a rank's nodes, with their ghosts on the way and their totals over the ranks. */
#include "poisson/problem.h"

#include "base/exact_sum.h"
#include "mpi/collective.h"

/* A smaller interior hides less time than the shell's launches take. */
static const int64_t LEAST_INTERIOR[] = {[ANYRANK_HOST] = 1 << 13, [ANYRANK_DEVICE] = 1 << 21};

ar_pass ar_pass_over(const ar_operator *a, ar_step step) {
    return (ar_pass){.step = step, .a = *a, .box = a->subdomain.own};
}

ar_box ar_face_box(const ar_poisson *p, int face) {
    const ar_subdomain *sub = &p->a.subdomain;
    const int64_t index = face % 2 ? sub->n[face / 2] - 1 : 0;
    ar_box box = sub->own;
    box.along[face / 2] = ar_common_range(box.along[face / 2], (ar_range){index, index + 1});
    return box;
}

ar_tally *ar_clear_tallies(const ar_poisson *p, ar_tally *first, int count) {
    ar_fill(&p->ctx->device, first, 0, count * (int64_t)sizeof *first);
    return first;
}

static ar_tally *fetch(const ar_poisson *p, const ar_tally *first, int count) {
    ar_tally *found = (ar_tally *)p->found + (first - (const ar_tally *)p->tallies);
    ar_fetch(&p->ctx->device, found, first, count * (int64_t)sizeof *first);
    return found;
}

bool ar_collect_tallies(const ar_poisson *p, const ar_tally *first, int count) {
    ar_comm *comm = &p->ctx->comm;
    ar_tally *found = fetch(p, first, count);
    uint64_t extremes[] = {found->most, found->negated_least};
    ar_reduce(comm, found, count * (int64_t)sizeof *found / 8, AR_UNSIGNED_WORDS, AR_PLUS);
    if (first == &p->tallies->u) ar_reduce(comm, extremes, 2, AR_UNSIGNED_WORDS, AR_MOST);
    found->most = extremes[0], found->negated_least = extremes[1];
    return ar_agree(comm);
}

bool ar_read_tally(const ar_poisson *p, double *sum, double *peak) {
    const ar_tally *found = fetch(p, &p->tallies->single, 1);
    if (peak) *peak = ar_largest(&p->ctx->comm, ar_from_bits(found->peak));
    return ar_total(&p->ctx->comm, &found->sum, sum != NULL, sum);
}

bool ar_total_pass(const ar_poisson *p, const ar_pass *given, double *sum, double *peak) {
    ar_pass pass = *given;
    ar_tally *tally = ar_clear_tallies(p, &p->tallies->single, 1);
    pass.sum = &tally->sum, pass.peak = &tally->peak;
    p->kernels->pass(&p->ctx->device, &pass);
    return ar_read_tally(p, sum, peak);
}

/* Adding 0 drops the sign of a zero, on which the back ends may differ. */
ar_extent ar_tallied_extent(const ar_tally *t) {
    return (ar_extent){0 - ar_from_order_key((int64_t)(t->negated_least ^ (uint64_t)INT64_MIN)),
                       0 + ar_from_order_key((int64_t)(t->most ^ (uint64_t)INT64_MIN))};
}

double ar_tallied_mean(const ar_poisson *p, const ar_tally *t) {
    return ar_mean_within(&t->sum, 0, AR_SUM_LIMBS, p->live_cells);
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
        kernels->pass(&p->ctx->device, &pass);
}
