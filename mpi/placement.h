#ifndef AR_MPI_PLACEMENT_H
#define AR_MPI_PLACEMENT_H

#include "mpi/comm.h"

/* Collective. Gives each rank its back end, device, threads and transport. Whether it fails or not,
 * it leaves a context that can be destroyed. */
void ar_place_ranks(ar_comm *, const anyrank_options *, anyrank_layout *, anyrank_placement *);

#endif
