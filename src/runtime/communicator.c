/* The one public call that takes a type of MPI's. */
#include <mpi.h>

#include "runtime/context.h"

anyrank_status anyrank_create(MPI_Comm comm, const anyrank_options *options,
                              anyrank_context **context) {
    if (context) *context = NULL;
    if (comm == MPI_COMM_SELF) return ar_create_context(AR_ALONE, options, context);
    if (comm == MPI_COMM_NULL || !ar_mpi_is_running()) return ANYRANK_ERROR_INPUT;
    return ar_create_context(MPI_Comm_c2f(comm), options, context);
}
