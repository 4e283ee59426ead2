/* One V-cycle. It smooths alike on the way down and up, so it is symmetric, as CG needs. */
#include "poisson/multigrid.h"

#include "mpi/collective.h"

/* Gives the field for the next x to be written to. */
static float *swap(ar_level *level) {
    float *next = level->spare;
    level->spare = level->x;
    return level->x = next;
}

static ar_pass smoothing_pass(anyrank_context *ctx, ar_level *level, ar_step step, float weight) {
    if (step != AR_SEED) ar_exchange_run(ctx, &level->ghosts, level->x, level->x);
    ar_pass pass = ar_pass_over(&level->a, step);
    pass.in = level->x;
    pass.other = level->b;
    pass.out = step == AR_DEFECT ? level->spare : swap(level);
    pass.weight = weight;
    return pass;
}

static void smooth(const ar_poisson *p, ar_level *level, ar_step step, float weight) {
    const ar_pass pass = smoothing_pass(p->ctx, level, step, weight);
    p->multigrid->kernels->pass(&p->ctx->device, &pass, NULL);
}

/* A `seeded` level comes with its first sweep made. */
static void pass_down(const ar_poisson *p, ar_level *level, bool seeded) {
    for (int i = seeded; i < level->sweeps; i++)
        smooth(p, level, i ? AR_SMOOTH : AR_SEED, level->weights[i]);
    if (level->sweeps) smooth(p, level, AR_DEFECT, 0);
    float *defect = level->sweeps ? level->spare : level->b;
    if (level->down.axis == 2) ar_exchange_run(p->ctx, &level->ghosts, defect, defect);
    p->multigrid->transfer->restrict_to(&p->ctx->device, &level->down, defect,
                                        ar_coarse_part(level, level[1].b));
}

/* `product` is NULL on all levels but the finest. */
static bool pass_up(const ar_poisson *p, ar_level *level, double *product) {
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
    for (int i = level->sweeps - 1; i >= (product != NULL); i--)
        smooth(p, level, AR_SMOOTH, level->weights[i]);
    if (!product) return true;
    const ar_pass last = smoothing_pass(p->ctx, level, AR_POLISH, level->weights[0]);
    return ar_total_pass(p, p->multigrid->kernels, &last, product, NULL);
}

/* The strokes do the same as the passes, across two levels. */
static ar_stroke begin_stroke(anyrank_context *ctx, ar_level *level, bool seeded, float *coarse) {
    if (seeded) ar_exchange_run(ctx, &level->deep_ghosts, level->x, level->x);
    ar_stroke stroke = {.a = level->a,
                        .transfers = {level[0].down, level[1].down},
                        .weights = {level->weights[0], level->weights[1]},
                        .b = level->b,
                        .x = seeded ? level->x : NULL,
                        .coarse = ar_coarse_part(level + 1, coarse)};
    stroke.out = swap(level);
    return stroke;
}

static void stroke_down(const ar_poisson *p, ar_level *level, bool seeded) {
    ar_exchange_run(p->ctx, &level->deep_ghosts, level->b, level->b);
    const ar_stroke stroke = begin_stroke(p->ctx, level, seeded, level[2].b);
    p->multigrid->transfer->stroke_down(&p->ctx->device, &stroke);
}

static bool stroke_up(const ar_poisson *p, ar_level *level, double *product) {
    ar_exchange_run(p->ctx, &level[2].deep_ghosts, level[2].x, level[2].x);
    const ar_stroke stroke = begin_stroke(p->ctx, level, true, level[2].x);
    ar_sum sum = {0};
    p->multigrid->transfer->stroke_up(&p->ctx->device, &stroke, product ? &sum : NULL);
    return !product || ar_total(p->ctx, &sum, 1, product);
}

/* Gives the level that the residual has reached. */
static ar_level *go_down(const ar_poisson *p, ar_level *level, bool seeded) {
    ar_level *next = level + 1 + level->by_strokes;
    const ar_lattice *coarse = &next->a.lattice;
    const bool gathers = level->gathers || next[-1].gathers;
    if (gathers)
        ar_fill(&p->ctx->device, next->b, 0,
                (ar_slice_size(coarse) * coarse->n[2] + 1) * (int64_t)sizeof(float));
    (level->by_strokes ? stroke_down : pass_down)(p, level, seeded);
    if (gathers) ar_gather_level(p->ctx, coarse, next->b);
    return next;
}

void ar_feed_cycle(const ar_poisson *p, ar_pass *pass) {
    const ar_level *finest = p->multigrid->levels;
    pass->narrow = finest->b;
    pass->seed = finest->x;
    pass->seed_weight = finest->weights[0];
}

bool ar_v_cycle(const ar_poisson *p, double *product) {
    ar_level *finest = p->multigrid->levels, *level = finest;
    while (level < finest + p->multigrid->count - 1)
        level = go_down(p, level, level == finest);
    smooth(p, level, AR_SEED, 1); /* one node, so this solves it */
    while (level > finest) {
        level -= level - finest > 1 && level[-2].by_strokes ? 2 : 1;
        if (!(level->by_strokes ? stroke_up : pass_up)(p, level, level == finest ? product : NULL))
            return false;
    }
    return true;
}
