/* One V-cycle. It smooths alike on the way down and up, so it is symmetric, as CG needs.
 * A level is served either by separate passes or, to the same bits, by fused kernels. */
#include "multigrid/multigrid.h"

#include "grid/overlap.h"

#include <string.h>

/* The thickness of the shell that waits for ghosts. A fused kernel's is at least as deep as it
 * reads, and wastes little of a tile. */
static const int64_t SHELLS[][3] = {[AR_UNFUSED] = {1, 1, 1},
                                    [AR_FUSED_TRANSFERS] = {54, 0, 38},
                                    [AR_FUSED_SMOOTHING] = {60, 12, 6}};

static ar_overlap begin_overlap(const ar_multigrid *m, const ar_level *level) {
    return ar_begin_overlap(m->comm, &level->a.subdomain, SHELLS[level->fusion]);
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

static void smooth(const ar_multigrid *m, ar_level *level, ar_step step, float weight,
                   ar_sum *product) {
    ar_pass pass = ar_pass_over(&level->a, step);
    pass.in = level->x;
    pass.other = level->b;
    pass.out = step == AR_DEFECT ? level->spare : swap(level);
    pass.weight = weight;
    pass.sum = product;
    if (step == AR_SMOOTH_FROM_ZERO)
        m->kernels->pass(m->comm->device, &pass);
    else
        ar_pass_with_ghosts(m->comm, m->kernels, pass, &level->ghosts);
}

/* A `presmoothed` level comes with its first sweep made. */
static void smooth_and_restrict(const ar_multigrid *m, ar_level *level, bool presmoothed) {
    for (int i = presmoothed; i < level->sweeps; i++)
        smooth(m, level, i ? AR_SMOOTH : AR_SMOOTH_FROM_ZERO, level->weights[i], NULL);
    if (level->sweeps) smooth(m, level, AR_DEFECT, 0, NULL);
    float *defect = level->sweeps ? level->spare : level->b;
    /* The fine block may face ghosts at either end, wherever the coarse one ends. */
    const int axis = level->down.axis;
    ar_subdomain coarse = level->down.coarse;
    coarse.cut[axis] = coarse.periodic[axis] = level->a.subdomain.cut[axis];
    ar_overlap overlap = ar_begin_overlap(m->comm, &coarse, SHELLS[AR_UNFUSED]);
    if (level->blocks.parts[axis] > 1) ar_overlap_with(&overlap, &level->defect_ghosts, defect);
    for (ar_box box; ar_next_box(&overlap, &box);)
        m->transfer->restrict_to(m->comm->device, &level->down, box, defect, level[1].b);
}

static void prolong_and_smooth(const ar_multigrid *m, ar_level *level, ar_sum *product) {
    const float *correction = solution_of(level + 1);
    ar_overlap overlap = begin_overlap(m, level);
    if (level->blocks.parts[level->down.axis] > 1)
        ar_overlap_with(&overlap, &level->correction_ghosts, correction);
    for (ar_box box; ar_next_box(&overlap, &box);)
        m->transfer->prolong(m->comm->device, &level->down, box, correction, solution_of(level),
                             level->sweeps > 0);
    for (int i = level->sweeps - 1; i >= 0; i--)
        smooth(m, level, product && i == 0 ? AR_POST_SMOOTH : AR_SMOOTH, level->weights[i],
               i == 0 ? product : NULL);
}

static ar_fused_transfer begin_transfer(ar_level *level, bool presmoothed, float *coarse) {
    ar_fused_transfer task = {.a = level->a,
                              .transfers = {level[0].down, level[1].down},
                              .sweeps = level->sweeps,
                              .b = level->b,
                              .x = presmoothed ? level->x : NULL,
                              .coarse = coarse};
    memcpy(task.weights, level->weights, sizeof task.weights);
    task.out = swap(level);
    return task;
}

static void fused_restriction(const ar_multigrid *m, ar_level *level, bool presmoothed) {
    ar_fused_transfer task = begin_transfer(level, presmoothed, level[2].b);
    ar_overlap overlap = begin_overlap(m, level);
    ar_overlap_with(&overlap, &level->source_ghosts, task.b);
    if (presmoothed) ar_overlap_with(&overlap, &level->deep_ghosts, task.x);
    while (ar_next_box(&overlap, &task.box))
        m->transfer->fused_restriction(m->comm->device, &task);
}

static void fused_prolongation(const ar_multigrid *m, ar_level *level, ar_sum *product) {
    ar_fused_transfer task = begin_transfer(level, true, level[2].x);
    ar_overlap overlap = begin_overlap(m, level);
    ar_overlap_with(&overlap, &level[2].deep_ghosts, task.coarse);
    ar_overlap_with(&overlap, &level->deep_ghosts, task.x);
    while (ar_next_box(&overlap, &task.box))
        m->transfer->fused_prolongation(m->comm->device, &task, product);
}

static void smooth_twice(const ar_multigrid *m, ar_level *level, ar_fused_smoothing task,
                         bool sends_b) {
    task.a = level->a, task.transfer = level->down, task.b = level->b, task.x = level->x;
    task.out = swap(level);
    ar_overlap overlap = begin_overlap(m, level);
    ar_overlap_with(&overlap, &level->deep_ghosts, task.x);
    if (sends_b) ar_overlap_with(&overlap, &level->source_ghosts, task.b);
    if (task.correction) ar_overlap_with(&overlap, &level[1].deep_ghosts, task.correction);
    while (ar_next_box(&overlap, &task.box))
        m->transfer->fused_smoothing(m->comm->device, &task);
}

static void fused_presmoothing(const ar_multigrid *m, ar_level *level, bool presmoothed) {
    const float *weights = level->weights;
    if (!presmoothed) smooth(m, level, AR_SMOOTH_FROM_ZERO, weights[0], NULL);
    for (int i = 1; i < level->sweeps; i += 2) {
        const bool last = i + 1 == level->sweeps;
        smooth_twice(m, level,
                     (ar_fused_smoothing){.weights = {weights[i], last ? 0 : weights[i + 1]},
                                          .restricted = last ? level[1].b : NULL},
                     i == 1);
    }
}

static void fused_postsmoothing(const ar_multigrid *m, ar_level *level, ar_sum *product) {
    for (int i = level->sweeps - 1; i > 0; i -= 2)
        smooth_twice(m, level,
                     (ar_fused_smoothing){
                         .weights = {level->weights[i], level->weights[i - 1]},
                         .correction = i + 1 == level->sweeps ? solution_of(level + 1) : NULL,
                         .product = i == 1 ? product : NULL},
                     false);
}

static const struct {
    void (*down)(const ar_multigrid *, ar_level *, bool presmoothed);
    void (*up)(const ar_multigrid *, ar_level *, ar_sum *product);
} HALVES[] = {[AR_UNFUSED] = {smooth_and_restrict, prolong_and_smooth},
              [AR_FUSED_TRANSFERS] = {fused_restriction, fused_prolongation},
              [AR_FUSED_SMOOTHING] = {fused_presmoothing, fused_postsmoothing}};

void ar_fuse_presmoothing(const ar_multigrid *m, ar_pass *pass) {
    const ar_level *finest = m->levels;
    pass->narrow = finest->b;
    pass->presmoothed = finest->x;
    pass->presmooth_weight = finest->weights[0];
}

const float *ar_v_cycle(ar_multigrid *m, bool presmoothed, ar_sum *product) {
    ar_begin_phase(m->comm->device, AR_PHASE_CYCLE);
    ar_level *finest = m->levels, *level = finest;
    while (level < finest + m->count - 1) {
        HALVES[level->fusion].down(m, level, presmoothed && level == finest);
        level = ar_next_level(level);
        if (level->gathers) ar_exchange_run(m->comm, &level->gather, level->b, level->b);
    }
    smooth(m, level, AR_SMOOTH_FROM_ZERO, 1, NULL); /* one node, so this solves it */
    while (level > finest) {
        level -= level - finest > 1 && level[-2].fusion == AR_FUSED_TRANSFERS ? 2 : 1;
        HALVES[level->fusion].up(m, level, level == finest ? product : NULL);
    }
    return finest->x;
}
