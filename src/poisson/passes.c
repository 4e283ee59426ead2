/* The totals of passes over the ranks. */
#include "poisson/problem.h"

#include "base/exact_sum.h"
#include "mpi/collective.h"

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

/* A tally's keys are unsigned, so that it starts as zeros. This also leads back. */
static int64_t signed_key(uint64_t key) {
    return (int64_t)(key ^ (uint64_t)INT64_MIN);
}

bool ar_collect_tallies(const ar_poisson *p, const ar_tally *first, int count) {
    ar_comm *comm = &p->ctx->comm;
    ar_tally *found = fetch(p, first, count);
    for (int i = 0; i < count && comm->ranks > 1; i++)
        ar_carry(&found[i].sum);
    int64_t extremes[] = {signed_key(found->most), signed_key(found->negated_least)};
    if (!ar_add_words(comm, (int64_t *)found, count * (int64_t)sizeof *found / 8) ||
        (first == &p->tallies->u && !ar_max_words(comm, extremes, 2)))
        return false;
    found->most = signed_key(extremes[0]), found->negated_least = signed_key(extremes[1]);
    return true;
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
    return (ar_extent){0 - ar_from_order_key(signed_key(t->negated_least)),
                       0 + ar_from_order_key(signed_key(t->most))};
}

double ar_tallied_mean(const ar_poisson *p, const ar_tally *t) {
    return ar_mean_within(&t->sum, 0, AR_SUM_LIMBS, p->connectivity.live_cells);
}
