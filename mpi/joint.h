/* What another library holds on all ranks, and can only free on all at once. Freeing a plan is
 * local, so the first rank merely marks such an object, and a later collective call ends it. */
#ifndef AR_MPI_JOINT_H
#define AR_MPI_JOINT_H

#include "mpi/comm.h"

typedef struct ar_joint {
    struct ar_joint *next;
    int64_t number; /* the same on all ranks */
    bool released;  /* the first rank's counts */
    void (*end)(struct ar_joint *);
} ar_joint;

/* Local, but all ranks add the same objects in the same order. */
void ar_add_joint(ar_comm *, ar_joint *);
ar_joint *ar_find_joint(const ar_comm *, int64_t number);
/* Collective, even after an error. It sends nothing unless there are such objects. */
void ar_end_released(ar_comm *);

#endif
