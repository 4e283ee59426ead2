/* Groups of ranks. AR_ALONE is the group of just this rank, for which no function here calls MPI,
 * so a process that works alone need not start it. Functions are collective over their group,
 * unless they say otherwise. */
#ifndef AR_MPI_GROUP_H
#define AR_MPI_GROUP_H

#include "anyrank.h"

typedef MPI_Comm ar_group;
#define AR_ALONE MPI_COMM_SELF

/* Local. Whether it has been started, and has not ended. */
bool ar_mpi_is_running(void);

/* Errors within the copy are fatal. */
ar_group ar_copy_group(ar_group);
ar_group ar_split_group(ar_group, int colour);
/* The ranks that share this rank's host memory. */
ar_group ar_group_of_node(ar_group);
void ar_free_group(ar_group);

/* Local. */
int ar_rank_in(ar_group);
int ar_size_of(ar_group);

/* Reduces host values in place. */
void ar_reduce_in(ar_group, void *values, int count, MPI_Datatype, MPI_Op);

#endif
