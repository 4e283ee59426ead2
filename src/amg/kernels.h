/* The steps of algebraic multigrid's set-up, which amg/kernels.c defines. */
#ifndef AR_AMG_KERNELS_H
#define AR_AMG_KERNELS_H

#include "sparse/kernels.h"

/* A node's state; one that is undecided has its priority, which is positive. An isolated node
 * depends on no other, so that smoothing alone finds its value. */
enum { AR_COARSE = -1, AR_FINE = -2, AR_ISOLATED = -3 };
/* An entry's flags: its row depends strongly on its column; either does on the other. */
enum { AR_STRONG = 1, AR_ADJACENT = 2 };
/* The most coarse nodes that a node is interpolated from. */
enum { AR_MOST_WEIGHTS = 4 };

/* One level's coarsening. Arrays by node are numbered as the matrix's columns. */
typedef struct {
    ar_csr a;
    int64_t block_size;
    const int64_t *origins;        /* as in ar_amg */
    int32_t *kinds, *coarse_kinds; /* which of a block's unknowns a node is; NULL without blocks */
    void *smoother;                /* 1 over each row's 1-norm, with its diagonal's sign */
    void *thresholds;              /* the least strong connection, with the diagonal's sign */
    uint8_t *flags;
    int32_t *states, *next_states;
    int64_t first_coarse, *coarse_indices; /* global; negative for a node that is not coarse */

    ar_ghosted_csr shares; /* how each node passes its neighbours' dependence on to coarse nodes */
    ar_csr padded, p;      /* the interpolation, first with AR_MOST_WEIGHTS places a row */
} ar_coarsening;

/* A matrix's own and ghost rows, on their way into one. */
typedef struct {
    ar_ghosted_csr from;
    ar_csr to;
} ar_row_joining;

#define AR_AMG_STEPS(STEP)                                                                         \
    STEP(find_kind, ar_coarsening)                                                                 \
    STEP(find_smoother, ar_coarsening)                                                             \
    STEP(find_threshold, ar_coarsening)                                                            \
    STEP(find_strong, ar_coarsening)                                                               \
    STEP(choose_coarse, ar_coarsening)                                                             \
    STEP(mark_coarse, ar_coarsening)                                                               \
    STEP(number_coarse, ar_coarsening)                                                             \
    STEP(count_shares, ar_coarsening)                                                              \
    STEP(find_shares, ar_coarsening)                                                               \
    STEP(find_weights, ar_coarsening)                                                              \
    STEP(pack_weights, ar_coarsening)                                                              \
    STEP(measure_joined_row, ar_row_joining)                                                       \
    STEP(copy_joined_row, ar_row_joining)

#define AR_AMG_COUNTS(STEP) STEP(choose_fine, ar_coarsening)

typedef struct {
    AR_AMG_STEPS(AR_DECLARE_STEP)
    AR_AMG_COUNTS(AR_DECLARE_COUNT)
} ar_amg_kernels;

AR_KERNEL_TABLE(ar_amg_kernels)

#endif
