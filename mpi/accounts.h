/* What communication adds to the profile and its trace. Every function here is local. */
#ifndef AR_MPI_ACCOUNTS_H
#define AR_MPI_ACCOUNTS_H

#include "mpi/comm.h"

typedef enum { AR_REDUCTION, AR_GATHER, AR_BROADCAST, AR_DELIVERY } ar_collective_kind;

/* The time in between counts as communication. */
void ar_begin_communication(ar_comm *);
void ar_end_communication(ar_comm *);
/* Ends the communication too. The rank gave `bytes` to it. */
void ar_count_collective(ar_comm *, ar_collective_kind, int64_t bytes);
void ar_count_message(ar_comm *, bool sending, int peer, int64_t bytes);

/* If ANYRANK_TRACE names a folder, the rank's trace goes to a file there until it is closed. */
void ar_open_trace(ar_comm *);
void ar_close_trace(ar_comm *);

#endif
