/* The connected components of a graph that is spread over the ranks. */
#ifndef AR_MPI_COMPONENTS_H
#define AR_MPI_COMPONENTS_H

#include "mpi/comm.h"

/* An edge from one of the rank's own components to another rank's, which lists the same key. */
typedef struct {
    int64_t key[2], component;
} ar_link;

/* Local. Sorts the links, and returns how many differ. */
int64_t ar_distinct_links(ar_link *, int64_t count);

/* Collective, and ends in an agreement. Each of the rank's components has `width` words on the
 * host, which become the sums (AR_PLUS) or the minima (AR_LEAST) over all that links join it to. It
 * takes 2 log2(ranks) rounds, and a component without links never leaves its rank. */
bool ar_combine_components(ar_comm *, const ar_link *, int64_t link_count, int64_t *words,
                           int64_t count, int width, ar_operation);

#endif
