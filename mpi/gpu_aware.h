/* Whether MPI takes pointers to GPU memory. */
#ifndef AR_MPI_GPU_AWARE_H
#define AR_MPI_GPU_AWARE_H

#include "mpi/comm.h"

/* Collective. Whether such pointers work on the transports that the ranks really use. */
bool ar_try_gpu_transfers(ar_comm *);

#endif
