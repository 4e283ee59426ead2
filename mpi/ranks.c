/* The public calls of anyrank/ranks.h. */
#include "mpi/library.h"

#include <stdlib.h>

/* The first of these that is set belongs to the launcher itself, not to one around it. */
static bool launcher_started_several(void) {
    const char *count = getenv("OMPI_COMM_WORLD_SIZE");
    if (!count) count = getenv("PMI_SIZE");
    if (!count) count = getenv("SLURM_STEP_NUM_TASKS");
    return count && strtol(count, NULL, 10) > 1;
}

/* An MPI that does not know the launcher makes each process a world of its own. */
const char *anyrank_start_ranks(int64_t *comm) {
    const bool several = launcher_started_several();
    const char *why_not = ar_start_mpi(false);
    if (why_not) return why_not;
    *comm = ar_world();
    return several && ar_size_of(*comm) == 1
               ? "the launcher started several processes, but does not belong to the MPI library, "
                 "so they cannot find each other. Use that library's own mpiexec, or with srun "
                 "another --mpi"
               : NULL;
}

void anyrank_end_ranks(void) {
    ar_end_mpi();
}

int anyrank_rank_in(int64_t comm) {
    return ar_rank_in(comm);
}

void anyrank_reduce(int64_t comm, double *values, int count, bool largest) {
    ar_reduce_in(comm, values, count, AR_DOUBLES, largest ? AR_MOST : AR_PLUS);
}

void anyrank_pass(int64_t comm, const void *out, int to, void *in, int from, int bytes) {
    const ar_request sent = to < 0 ? (ar_request){0} : ar_post(comm, true, (void *)out, bytes, to);
    if (from >= 0) ar_complete(ar_post(comm, false, in, bytes, from));
    if (to >= 0) ar_complete(sent);
}
