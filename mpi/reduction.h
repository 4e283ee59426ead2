/* Sums over the ranks of 8-byte words in the back end's memory. With NCCL they are only queued.
 * Every function here is collective, but for the one that says otherwise. */
#ifndef AR_MPI_REDUCTION_H
#define AR_MPI_REDUCTION_H

#include "mpi/collective.h"

/* Collective. Adds up AR_WORDS or AR_DOUBLES in the back end's memory, in place. The last bits of
 * doubles depend on the number of ranks. */
void ar_add_buffer(ar_comm *, ar_datatype, void *words, int64_t count);

/* A sum of integers that a loop makes in each iteration. The ranks' flags follow its words. */
typedef struct {
    int64_t *mine, *total; /* the same on one rank */
    int64_t count;
    int64_t *flags; /* pinned: those in `mine`, then those last seen in `total` */
} ar_reduction;

/* Local. `mine` starts at 0. */
ar_reduction ar_new_reduction(ar_comm *, int64_t count);

/* Both are false once the ranks have agreed on an error. */
bool ar_queue_reduction(ar_comm *, const ar_reduction *);
/* The host's look at a loop, after at least one reduction: waits for the queue, fetches `bytes` of
 * results, and acts on the flags. Over NCCL those are the ones that the ranks had a look ago. */
bool ar_look(ar_comm *, const ar_reduction *, void *to, const void *from, int64_t bytes);

#endif
