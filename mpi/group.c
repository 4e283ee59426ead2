#include "mpi/group.h"

bool ar_mpi_is_running(void) {
    int started, ended;
    MPI_Initialized(&started);
    MPI_Finalized(&ended);
    return started && !ended;
}

ar_group ar_copy_group(ar_group group) {
    if (group == AR_ALONE) return group;
    MPI_Comm_dup(group, &group);
    MPI_Comm_set_errhandler(group, MPI_ERRORS_ARE_FATAL);
    return group;
}

ar_group ar_split_group(ar_group group, int colour) {
    if (group != AR_ALONE) MPI_Comm_split(group, colour, 0, &group);
    return group;
}

ar_group ar_group_of_node(ar_group group) {
    if (group != AR_ALONE)
        MPI_Comm_split_type(group, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &group);
    return group;
}

void ar_free_group(ar_group group) {
    if (group != AR_ALONE) MPI_Comm_free(&group);
}

int ar_rank_in(ar_group group) {
    int rank = 0;
    if (group != AR_ALONE) MPI_Comm_rank(group, &rank);
    return rank;
}

int ar_size_of(ar_group group) {
    int size = 1;
    if (group != AR_ALONE) MPI_Comm_size(group, &size);
    return size;
}

void ar_reduce_in(ar_group group, void *values, int count, MPI_Datatype type, MPI_Op op) {
    if (group != AR_ALONE) MPI_Allreduce(MPI_IN_PLACE, values, count, type, op, group);
}
