#ifndef AR_MPI_PLACEMENT_H
#define AR_MPI_PLACEMENT_H

#include "mpi/context.h"

/* Collective. Gives each rank its back end, device, threads and transport. Whether it fails or not,
 * it leaves a context that can be destroyed. */
void ar_place_ranks(anyrank_context *);

#endif
