/* Geometric multigrid as a preconditioner: a V-cycle in f32. Its levels depend on the global
 * problem alone. */
#ifndef AR_MULTIGRID_MULTIGRID_H
#define AR_MULTIGRID_MULTIGRID_H

#include "grid/fields.h"
#include "multigrid/kernels.h"

enum { AR_MOST_GRID_LEVELS = 64 };

/* Which kernels serve a level. Fused transfers skip the next level, which then has no fields. */
typedef enum { AR_UNFUSED, AR_FUSED_TRANSFERS, AR_FUSED_SMOOTHING } ar_fusion;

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
    ar_exchange defect_ghosts, correction_ghosts; /* along its axis alone */
    ar_fusion fusion;
    ar_exchange deep_ghosts, source_ghosts; /* for the fused kernels: of x, and of b */
} ar_level;

static inline ar_level *ar_next_level(ar_level *level) {
    return level + 1 + (level->fusion == AR_FUSED_TRANSFERS);
}

typedef struct {
    ar_comm *comm;
    const ar_grid_kernels *kernels;
    const ar_transfer_kernels *transfer;
    int count;
    ar_level levels[AR_MOST_GRID_LEVELS];
} ar_multigrid;

/* The problem that the levels approximate. */
typedef struct {
    ar_operator a;
    anyrank_type type;
    int axes;
    ar_blocks blocks;
    int margin;               /* for ghosts within a plane, on every level */
    ar_host_table tables[3];  /* the operator's */
    double spacing[3];        /* an axis with a weaker coefficient counts as wider */
    bool has_jumps, may_fuse; /* in the coefficient; kernels */
} ar_fine_grid;

/* hierarchy.c. Collective. NULL when the ranks have agreed on an error. */
ar_multigrid *ar_build_multigrid(ar_comm *, const ar_fine_grid *);
/* hierarchy.c. What this rank's levels will take. */
double ar_multigrid_bytes(const ar_subdomain *, int margin, bool nodal);

/* v_cycle.c. Has a pass that makes a residual also leave it in levels[0].b, after one sweep. */
void ar_fuse_presmoothing(const ar_multigrid *, ar_pass *);
/* v_cycle.c. Collective. Gives z = M^-1 levels[0].b, and adds z . b to `product` unless that is
 * NULL. */
const float *ar_v_cycle(ar_multigrid *, bool presmoothed, ar_sum *product);

#endif
