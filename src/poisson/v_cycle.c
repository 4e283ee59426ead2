/* One V-cycle. It smooths alike on the way down and up, so it is symmetric, as CG needs. */
#include "poisson/multigrid.h"

static ar_pass smoothing_pass(anyrank_context *ctx, ar_level *level, ar_step step, float weight) {
    if (step != AR_SEED) ar_exchange_run(ctx, &level->ghosts, level->x, level->x);
    ar_pass pass = ar_pass_over(&level->a, step);
    pass.in = level->x;
    pass.other = level->b;
    pass.out = level->spare;
    pass.weight = weight;
    if (step != AR_DEFECT) {
        level->spare = level->x;
        level->x = pass.out;
    }
    return pass;
}

static void smooth(const ar_poisson *p, ar_level *level, ar_step step, float weight) {
    const ar_pass pass = smoothing_pass(p->ctx, level, step, weight);
    p->multigrid->kernels->pass(&p->ctx->device, &pass, NULL);
}

static void pass_down(const ar_poisson *p, ar_level *level) {
    anyrank_context *ctx = p->ctx;
    const ar_level *next = level + 1;
    if (level->sweeps) smooth(p, level, AR_DEFECT, 0);
    float *defect = level->sweeps ? level->spare : level->b;
    if (level->down.axis == 2) ar_exchange_run(ctx, &level->ghosts, defect, defect);
    const int64_t whole = ar_slice_size(&next->a.lattice) * next->a.lattice.n[2];
    if (level->gathers) ar_fill(&ctx->device, next->b, 0, (whole + 1) * (int64_t)sizeof(float));
    p->multigrid->transfer->restrict_to(&ctx->device, &level->down, defect,
                                        ar_coarse_part(level, next->b));
    if (level->gathers) ar_gather_level(ctx, &next->a.lattice, next->b);
}

static void pass_up(const ar_poisson *p, ar_level *level) {
    ar_level *next = level + 1;
    float *correction = next->sweeps ? next->x : next->b;
    if (level->down.axis == 2) ar_exchange_run(p->ctx, &next->ghosts, correction, correction);
    /* The transfer sees only its part of a whole level, and looks past the end for the start. */
    const ar_lattice *whole = &next->a.lattice;
    if (level->gathers && whole->periodic[2])
        ar_copy(&p->ctx->device, correction + whole->n[2] * ar_slice_size(whole), correction,
                ar_slice_size(whole) * (int64_t)sizeof(float));
    p->multigrid->transfer->prolong(&p->ctx->device, &level->down,
                                    ar_coarse_part(level, correction),
                                    level->sweeps ? level->x : level->b, level->sweeps > 0);
}

void ar_feed_cycle(const ar_poisson *p, ar_pass *pass) {
    const ar_level *finest = p->multigrid->levels;
    pass->narrow = finest->b;
    pass->seed = finest->x;
    pass->seed_weight = finest->weights[0];
}

bool ar_v_cycle(const ar_poisson *p, double *product) {
    ar_multigrid *m = p->multigrid;
    ar_level *finest = m->levels, *coarsest = m->levels + m->count - 1;
    for (ar_level *level = finest; level < coarsest; level++) {
        for (int i = level == finest; i < level->sweeps; i++)
            smooth(p, level, i ? AR_SMOOTH : AR_SEED, level->weights[i]);
        pass_down(p, level);
    }
    smooth(p, coarsest, AR_SEED, 1); /* one node, so this solves it */
    for (ar_level *level = coarsest; level > finest;) {
        pass_up(p, --level);
        for (int i = level->sweeps - 1; i >= (level == finest); i--)
            smooth(p, level, AR_SMOOTH, level->weights[i]);
    }
    const ar_pass last = smoothing_pass(p->ctx, finest, AR_POLISH, finest->weights[0]);
    return ar_total_pass(p, m->kernels, &last, product, NULL);
}
