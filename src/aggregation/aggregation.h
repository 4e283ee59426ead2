/* Aggregation multigrid, for grids whose coefficient jumps: segmented images above all.
 *
 * A few levels join the nodes of blocks of 2, 4 and 8 a side, and take little memory. What is left
 * is about a hundredth of the grid, and goes to classical algebraic multigrid. The bits do not
 * depend on the split. Functions are collective, and those that return bool end in an agreement. */
#ifndef AR_AGGREGATION_AGGREGATION_H
#define AR_AGGREGATION_AGGREGATION_H

#include "aggregation/kernels.h"
#include "amg/amg.h"
#include "mpi/blocks.h"
#include "ordering/ordering.h"

enum { AR_MOST_AGGREGATIONS = 4 };

typedef struct {
    ar_network network;
    ar_sparse links;          /* a coarse level's, with the exchange of its ghosts */
    ar_aggregates aggregates; /* the next level's nodes */
    void *b, *x, *spare;      /* the finest level has only the last */
} ar_network_level;

/* The last level, as a matrix whose order does not depend on the split. */
typedef struct {
    ar_permutation permutation;
    ar_sparse matrix;
    ar_amg amg;
    double *given, *b, *x;
} ar_last_level;

/* It must not move once it is built. */
typedef struct ar_aggregation {
    ar_comm *comm;
    anyrank_type type; /* of the networks and their vectors: f32, unless the contrast is extreme */
    ar_exchange grid_ghosts;
    ar_network_level levels[AR_MOST_AGGREGATIONS + 1];
    int aggregations;
    bool singular; /* nothing holds any node */
    ar_last_level last;
} ar_aggregation;

/* hierarchy.c. Local. The ranks' blocks of a grid must begin at multiples of this. */
int64_t ar_tile_side(const int64_t n[3]);
/* hierarchy.c. Takes the operator in the precision `type`, which it does not keep. */
bool ar_build_aggregation(ar_aggregation *, ar_comm *, const ar_operator *, anyrank_type type,
                          const ar_blocks *, bool singular);
/* last_level.c. From the first node of each of the rank's tiles, which `tiles` shares out. */
bool ar_build_last_level(ar_aggregation *, const ar_blocks *tiles, const int64_t *starts);
/* last_level.c. One V-cycle on its b, into its x. */
void ar_solve_last_level(ar_aggregation *);

/* cycle.c. Vectors are fields with ghosts, and 0 where there is no unknown. The first fills the
 * ghosts of the pass's `in`, and makes it on the grid. */
void ar_pass_over_network(ar_aggregation *, ar_network_pass);
/* x = M^-1 b, by one W-cycle. */
void ar_aggregation_cycle(ar_aggregation *, const void *b, void *x);

#endif
