/* The command's own messages between its ranks. A run on MPI_COMM_SELF makes no call of MPI, which
 * may not have been started. */
#include "command.h"

bool is_alone(const cli_run *run) {
    return run->comm == MPI_COMM_SELF;
}

void find_rank(cli_run *run) {
    run->rank = 0;
    if (!is_alone(run)) MPI_Comm_rank(run->comm, &run->rank);
}

void combine(const cli_run *run, void *values, int count, MPI_Datatype type, MPI_Op op) {
    if (!is_alone(run)) MPI_Allreduce(MPI_IN_PLACE, values, count, type, op, run->comm);
}

json_t *gather_json(const cli_run *run, json_t *mine) {
    json_t *all = json_array();
    for (int rank = 0; rank < run->layout.ranks; rank++) {
        char text[2048];
        int length = rank == run->rank ? (int)json_dumpb(mine, text, sizeof text, 0) : 0;
        if (rank > 0 && rank == run->rank) MPI_Send(text, length, MPI_CHAR, 0, 0, run->comm);
        if (run->rank > 0) continue;
        MPI_Status status;
        if (rank > 0) MPI_Recv(text, sizeof text, MPI_CHAR, rank, 0, run->comm, &status);
        if (rank > 0) MPI_Get_count(&status, MPI_CHAR, &length);
        json_array_append_new(all, json_loadb(text, length, 0, NULL));
    }
    json_decref(mine);
    return all;
}
