/* For a program that runs jobs under a launcher, but is not itself linked with MPI, as the command
 * is not. `comm` is a communicator's number, or ANYRANK_ALONE. */
#ifndef ANYRANK_RANKS_H
#define ANYRANK_RANKS_H

#include "anyrank/types.h"

/* Collective. Starts MPI for the calling thread, and gives the number of all the launcher's ranks'
 * communicator. Returns NULL, or why the ranks cannot work together. */
const char *anyrank_start_ranks(int64_t *comm);
/* Collective. Ends MPI, if it is running. */
void anyrank_end_ranks(void);

/* Local. This rank's number, from 0. */
int anyrank_rank_in(int64_t comm);
/* Collective. Replaces each value by its sum over the ranks, or by the largest. */
void anyrank_reduce(int64_t comm, double *values, int count, bool largest);
/* Local. Sends `bytes` bytes to one rank while it takes as many from another, which must make the
 * matching calls. A rank of -1 is none. */
void anyrank_pass(int64_t comm, const void *out, int to, void *in, int from, int bytes);

#endif
