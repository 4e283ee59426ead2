/* Whether MPI takes pointers to GPU memory. */
#ifndef AR_MPI_GPU_AWARE_H
#define AR_MPI_GPU_AWARE_H

#include "mpi/comm.h"

/* Local. What the library says of itself, which for Open MPI 4 is only how it was built. */
bool ar_mpi_claims_gpu_support(void);
/* Collective. Whether such pointers work on the transports that the ranks really use. */
bool ar_try_gpu_transfers(ar_comm *);

#endif
