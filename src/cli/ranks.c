/* The command's own messages between its ranks. A job on MPI_COMM_SELF makes no call of MPI, which
 * may not have been started. */
#include "job.h"

#include <time.h>

bool is_alone(const cli_job *job) {
    return job->comm == MPI_COMM_SELF;
}

void find_rank(cli_job *job) {
    job->rank = 0;
    if (!is_alone(job)) MPI_Comm_rank(job->comm, &job->rank);
}

void combine(const cli_job *job, void *values, int count, MPI_Datatype type, MPI_Op op) {
    if (!is_alone(job)) MPI_Allreduce(MPI_IN_PLACE, values, count, type, op, job->comm);
}

double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}
