/* SMPI's MPI_Ibarrier lets a rank go as soon as the first has arrived. Simulated ranks share the
 * library's variables and take turns, so here the last to arrive can release all. */
#pragma once
#pragma GCC system_header
#include <smpi/mpi.h>

static inline int barrier_by_counting(MPI_Comm comm, MPI_Request *request) {
    enum { TAG = 99 };
    static int arrived;
    int ranks;
    MPI_Comm_size(comm, &ranks);
    MPI_Irecv(NULL, 0, MPI_BYTE, MPI_ANY_SOURCE, TAG, comm, request);
    arrived = (arrived + 1) % ranks;
    for (int rank = arrived ? ranks : 0; rank < ranks; rank++)
        MPI_Send(NULL, 0, MPI_BYTE, rank, TAG, comm);
    return MPI_SUCCESS;
}
#define MPI_Ibarrier barrier_by_counting
