/* A grid cut into one block for each rank, and the exchanges of its boxes. All is local. */
#ifndef AR_MPI_BLOCKS_H
#define AR_MPI_BLOCKS_H

#include "mpi/exchange.h"

/* Part p of an axis runs from cuts[p] to cuts[p + 1], and may be empty. Ranks count through the
 * blocks with axis 0 running fastest. */
typedef struct {
    int parts[3];
    const int64_t *cuts[3];
    bool periodic[3];
} ar_blocks;

/* The parts that leave the largest halo smallest. Between equals, it cuts the later axes. */
void ar_choose_parts(const int64_t n[3], const bool periodic[3], int ranks, int parts[3]);
/* Cuts a box evenly. Along the last axis it shares out `units` runs of `unit` nodes, and the last
 * run takes whatever is left. After a failure, cuts are NULL. */
ar_blocks ar_cut_blocks(ar_device *, const int64_t n[3], const int parts[3], int64_t units,
                        int64_t unit);
ar_box ar_block_of(const ar_blocks *, int rank);

typedef struct {
    int depth;
    bool corners; /* and edges, which a stencil along the axes does not need */
    /* The axes take turns, and corners travel on with the sides: 6 messages for 26, but only the
     * first axis overlaps other work. The source must be the target. */
    bool relayed;
    int only_axes; /* if not 0, a bit for each axis whose ghosts are wanted; without corners */
    bool apart;    /* the target has only the ghost planes: the upper ones start at its origin */
} ar_halo;

/* Fills the ghosts on each side of every block, an empty one too, along the axes that are cut. */
ar_exchange ar_plan_halo(ar_comm *, const ar_blocks *, ar_storage, int64_t item_bytes, ar_halo);
/* From one set of blocks to another. */
ar_exchange ar_plan_move(ar_comm *, const ar_blocks *from, ar_storage source, const ar_blocks *to,
                         ar_storage target, int64_t item_bytes);
/* Gives every rank all blocks of a small array, of which each has filled its own. */
ar_exchange ar_plan_gather(ar_comm *, const ar_blocks *, ar_storage, int64_t item_bytes);
/* Copies one box within the rank. */
ar_exchange ar_plan_copy(ar_comm *, ar_box, ar_storage source, ar_storage target,
                         int64_t item_bytes);

#endif
