/* The preconditioner: a V-cycle in f32. Its levels depend on the global problem alone. */
#ifndef AR_POISSON_MULTIGRID_H
#define AR_POISSON_MULTIGRID_H

#include "multigrid/kernels.h"
#include "poisson/problem.h"

enum { AR_MOST_LEVELS = 64 };

/* How a cycle crosses a level. Fused transfers skip the next level, which then has no fields. */
typedef enum { AR_IN_PASSES, AR_IN_LEGS, AR_IN_PAIRS } ar_crossing;

/* Each level halves one axis of the one before. Only the levels at which every strongly coupled
 * axis has had its turn smooth; the others just pass residuals down and corrections up in `b`. */
typedef struct {
    ar_operator a;
    ar_blocks blocks;
    bool replicated; /* small enough for every rank to hold it all */
    bool gathers; /* the first of those with fields: each rank makes its block, and gets the rest */
    ar_exchange ghosts, gather;
    int sweeps;
    float weights[AR_MOST_SWEEPS];
    float *b, *x, *spare;
    ar_transfer down;
    ar_crossing crossing;
    ar_exchange deep_ghosts, source_ghosts; /* for the fused kernels: of x, and of b */
} ar_level;

static inline ar_level *ar_next_level(ar_level *level) {
    return level + 1 + (level->crossing == AR_IN_LEGS);
}

typedef struct ar_multigrid {
    const ar_grid_kernels *kernels;
    const ar_transfer_kernels *transfer;
    int count;
    ar_level levels[AR_MOST_LEVELS];
} ar_multigrid;

/* hierarchy.c. Collective. */
bool ar_build_multigrid(ar_poisson *);
/* hierarchy.c. What this rank's levels will take. */
double ar_multigrid_bytes(const ar_poisson *);

/* v_cycle.c. Has a pass that makes a residual also leave it in levels[0].b, after one sweep. */
void ar_fuse_presmoothing(const ar_poisson *, ar_pass *);
/* v_cycle.c. Collective. Gives z = M^-1 levels[0].b, and adds z . b to `product` unless that is
 * NULL. */
const float *ar_v_cycle(const ar_poisson *, bool presmoothed, ar_sum *product);

#endif
