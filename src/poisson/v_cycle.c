/* One V-cycle. It smooths alike on the way down and up, so it is symmetric, as CG needs.
 * A level is crossed either in separate passes or, to the same bits, by fused kernels. */
#include "poisson/multigrid.h"

#include <string.h>

/* The thickness of the shell that waits for ghosts. A fused kernel's is at least as deep as it
 * reads, and wastes little of a tile. */
static const int64_t SHELLS[][3] = {
    [AR_IN_PASSES] = {1, 1, 1}, [AR_IN_LEGS] = {54, 0, 38}, [AR_IN_PAIRS] = {60, 12, 6}};

static ar_overlap begin_overlap(const ar_poisson *p, const ar_level *level) {
    return ar_begin_overlap(p, &level->a.subdomain, SHELLS[level->crossing]);
}

static float *solution_of(const ar_level *level) {
    return level->sweeps ? level->x : level->b;
}

/* Gives the field for the next x to be written to. */
static float *swap(ar_level *level) {
    float *next = level->spare;
    level->spare = level->x;
    return level->x = next;
}

static void smooth(const ar_poisson *p, ar_level *level, ar_step step, float weight,
                   ar_sum *product) {
    ar_pass pass = ar_pass_over(&level->a, step);
    pass.in = level->x;
    pass.other = level->b;
    pass.out = step == AR_DEFECT ? level->spare : swap(level);
    pass.weight = weight;
    pass.sum = product;
    if (step == AR_SMOOTH_FROM_ZERO)
        p->multigrid->kernels->pass(&p->ctx->device, &pass);
    else
        ar_pass_with_ghosts(p, p->multigrid->kernels, pass, &level->ghosts);
}

/* A `presmoothed` level comes with its first sweep made. */
static void separate_down_leg(const ar_poisson *p, ar_level *level, bool presmoothed) {
    for (int i = presmoothed; i < level->sweeps; i++)
        smooth(p, level, i ? AR_SMOOTH : AR_SMOOTH_FROM_ZERO, level->weights[i], NULL);
    if (level->sweeps) smooth(p, level, AR_DEFECT, 0, NULL);
    float *defect = level->sweeps ? level->spare : level->b;
    /* The fine block may face ghosts at either end, wherever the coarse one ends. */
    const int axis = level->down.axis;
    ar_subdomain coarse = level->down.coarse;
    coarse.cut[axis] = coarse.periodic[axis] = level->a.subdomain.cut[axis];
    ar_overlap overlap = ar_begin_overlap(p, &coarse, SHELLS[AR_IN_PASSES]);
    if (level->blocks.parts[axis] > 1) ar_overlap_with(&overlap, &level->ghosts, defect);
    for (ar_box box; ar_next_box(&overlap, &box);)
        p->multigrid->transfer->restrict_to(&p->ctx->device, &level->down, box, defect, level[1].b);
}

static void separate_up_leg(const ar_poisson *p, ar_level *level, ar_sum *product) {
    ar_level *next = level + 1;
    const float *correction = solution_of(next);
    ar_overlap overlap = begin_overlap(p, level);
    if (level->blocks.parts[level->down.axis] > 1)
        ar_overlap_with(&overlap, &next->ghosts, correction);
    for (ar_box box; ar_next_box(&overlap, &box);)
        p->multigrid->transfer->prolong(&p->ctx->device, &level->down, box, correction,
                                        solution_of(level), level->sweeps > 0);
    for (int i = level->sweeps - 1; i >= 0; i--)
        smooth(p, level, product && i == 0 ? AR_POST_SMOOTH : AR_SMOOTH, level->weights[i],
               i == 0 ? product : NULL);
}

static ar_fused_transfer begin_leg(ar_level *level, bool presmoothed, float *coarse) {
    ar_fused_transfer leg = {.a = level->a,
                             .transfers = {level[0].down, level[1].down},
                             .sweeps = level->sweeps,
                             .b = level->b,
                             .x = presmoothed ? level->x : NULL,
                             .coarse = coarse};
    memcpy(leg.weights, level->weights, sizeof leg.weights);
    leg.out = swap(level);
    return leg;
}

static void fused_restriction(const ar_poisson *p, ar_level *level, bool presmoothed) {
    ar_fused_transfer leg = begin_leg(level, presmoothed, level[2].b);
    ar_overlap overlap = begin_overlap(p, level);
    ar_overlap_with(&overlap, &level->source_ghosts, leg.b);
    if (presmoothed) ar_overlap_with(&overlap, &level->deep_ghosts, leg.x);
    while (ar_next_box(&overlap, &leg.box))
        p->multigrid->transfer->fused_restriction(&p->ctx->device, &leg);
}

static void fused_prolongation(const ar_poisson *p, ar_level *level, ar_sum *product) {
    ar_fused_transfer leg = begin_leg(level, true, level[2].x);
    ar_overlap overlap = begin_overlap(p, level);
    ar_overlap_with(&overlap, &level[2].deep_ghosts, leg.coarse);
    ar_overlap_with(&overlap, &level->deep_ghosts, leg.x);
    while (ar_next_box(&overlap, &leg.box))
        p->multigrid->transfer->fused_prolongation(&p->ctx->device, &leg, product);
}

static void make_pair(const ar_poisson *p, ar_level *level, ar_fused_smoothing pair, bool sends_b) {
    pair.a = level->a, pair.transfer = level->down, pair.b = level->b, pair.x = level->x;
    pair.out = swap(level);
    ar_overlap overlap = begin_overlap(p, level);
    ar_overlap_with(&overlap, &level->deep_ghosts, pair.x);
    if (sends_b) ar_overlap_with(&overlap, &level->source_ghosts, pair.b);
    if (pair.correction) ar_overlap_with(&overlap, &level[1].deep_ghosts, pair.correction);
    while (ar_next_box(&overlap, &pair.box))
        p->multigrid->transfer->fused_smoothing(&p->ctx->device, &pair);
}

static void paired_down_leg(const ar_poisson *p, ar_level *level, bool presmoothed) {
    const float *weights = level->weights;
    if (!presmoothed) smooth(p, level, AR_SMOOTH_FROM_ZERO, weights[0], NULL);
    for (int i = 1; i < level->sweeps; i += 2) {
        const bool last = i + 1 == level->sweeps;
        make_pair(p, level,
                  (ar_fused_smoothing){.weights = {weights[i], last ? 0 : weights[i + 1]},
                                       .restricted = last ? level[1].b : NULL},
                  i == 1);
    }
}

static void paired_up_leg(const ar_poisson *p, ar_level *level, ar_sum *product) {
    for (int i = level->sweeps - 1; i > 0; i -= 2)
        make_pair(p, level,
                  (ar_fused_smoothing){.weights = {level->weights[i], level->weights[i - 1]},
                                       .correction =
                                           i + 1 == level->sweeps ? solution_of(level + 1) : NULL,
                                       .product = i == 1 ? product : NULL},
                  false);
}

static const struct {
    void (*down)(const ar_poisson *, ar_level *, bool presmoothed);
    void (*up)(const ar_poisson *, ar_level *, ar_sum *product);
} LEGS[] = {[AR_IN_PASSES] = {separate_down_leg, separate_up_leg},
            [AR_IN_LEGS] = {fused_restriction, fused_prolongation},
            [AR_IN_PAIRS] = {paired_down_leg, paired_up_leg}};

void ar_fuse_presmoothing(const ar_poisson *p, ar_pass *pass) {
    const ar_level *finest = p->multigrid->levels;
    pass->narrow = finest->b;
    pass->presmoothed = finest->x;
    pass->presmooth_weight = finest->weights[0];
}

const float *ar_v_cycle(const ar_poisson *p, bool presmoothed, ar_sum *product) {
    ar_begin_phase(&p->ctx->device, AR_PHASE_CYCLE);
    ar_level *finest = p->multigrid->levels, *level = finest;
    while (level < finest + p->multigrid->count - 1) {
        LEGS[level->crossing].down(p, level, presmoothed && level == finest);
        level = ar_next_level(level);
        if (level->gathers) ar_exchange_run(&p->ctx->comm, &level->gather, level->b, level->b);
    }
    smooth(p, level, AR_SMOOTH_FROM_ZERO, 1, NULL); /* one node, so this solves it */
    while (level > finest) {
        level -= level - finest > 1 && level[-2].crossing == AR_IN_LEGS ? 2 : 1;
        LEGS[level->crossing].up(p, level, level == finest ? product : NULL);
    }
    return finest->x;
}
