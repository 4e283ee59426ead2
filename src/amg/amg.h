/* Classical algebraic multigrid as a preconditioner, with the same bits at any rank count.
 * Functions are collective. Those that return bool end in an agreement. */
#ifndef AR_AMG_AMG_H
#define AR_AMG_AMG_H

#include "amg/kernels.h"
#include "sparse/matrix.h"

/* Each agglomeration at least halves the ranks, and adds a level. */
enum { AR_MOST_GRIDS = 30, AR_MOST_LEVELS = AR_MOST_GRIDS + 32 };

typedef enum {
    AR_SMOOTH_AND_DESCEND, /* the next level is coarser */
    AR_AGGLOMERATE,        /* the next level is this one, on fewer ranks */
    AR_ELSEWHERE,          /* the first rank has all of this level and the next ones */
    AR_INVERT,             /* the last level, which is small */
    AR_ONLY_SMOOTH         /* the last level, which could not be coarsened */
} ar_level_role;

typedef struct {
    ar_level_role role;
    ar_sparse *a, own_a;   /* the finest level's is the caller's */
    ar_sparse p, r;        /* from and to the next level; for AR_INVERT, `p` is the inverse */
    bool p_has_ghost_rows; /* so the correction and the sweep after it need one exchange */
    void *smoother;
    void *b, *x, *spare; /* the finest level has only the last */
    ar_exchange to_fewer, back;
} ar_amg_level;

/* Set the first three fields. It must not move once it is built. */
typedef struct {
    int64_t block_size; /* unknowns a node, or 0 */
    bool symmetric;
    const int64_t *origins; /* if not NULL, the numbers that the rows had in their blocks */

    ar_comm alone; /* for the levels that one rank holds */
    ar_amg_level levels[AR_MOST_LEVELS];
    int level_count;

    int grids;         /* the levels, less those that agglomerate */
    double complexity; /* the entries of all grids over those of the finest */
    int64_t stalled;   /* if not 0, coarsening stopped at a level of this order */
    bool smooths_last; /* the last level is not inverted */
    bool singular;     /* the coarsest matrix is, to rounding */
} ar_amg;

/* hierarchy.c. The matrix is prepared for products, and has no 0 on its diagonal. Its list
 * of columns is freed, and set to NULL, unless products need it. */
bool ar_build_amg(ar_amg *, ar_sparse *);
/* hierarchy.c. Local. Whether the finest level stays with its ranks, however many they are. */
bool ar_can_refresh_amg(const ar_amg *, int64_t entries);
/* hierarchy.c. Local. Makes another matrix with the same partition the finest level. The coarse
 * levels stay, and serve as well as the two matrices resemble each other. */
void ar_refresh_amg(ar_amg *, ar_sparse *);
/* hierarchy.c. Local. A view of the levels whose cycle takes multivectors; NULL after an error. */
ar_amg *ar_widen_amg(const ar_amg *, int width);
/* cycle.c. x = M^-1 b, by one V-cycle. x has room for the matrix's ghosts. */
void ar_amg_cycle(ar_amg *, const void *b, void *x);

/* coarsening.c. From c->kinds and c->smoother's memory: fills the smoother, and splits the nodes
 * into coarse and fine, which it numbers. Gives the coarse nodes' partition, or after an error
 * NULL. */
const int64_t *ar_coarsen(ar_sparse *a, ar_coarsening *c);
/* interpolation.c. Also makes c->coarse_kinds. */
ar_sparse ar_interpolate(const ar_sparse *a, ar_coarsening *c, const int64_t *coarse_partition);
/* interpolation.c. Local. Gives P these ghost rows too, before and after its own. */
void ar_interpolate_ghosts_too(ar_sparse *p, ar_ghosted_csr rows);
/* coarsest.c. Local. Inverts a small matrix that is whole. A pivot below `noise`, relative to its
 * diagonal entry, counts as 0; then it gives a generalised inverse and returns false. */
bool ar_invert(const ar_sparse *a, double noise, ar_sparse *inverse);

#endif
