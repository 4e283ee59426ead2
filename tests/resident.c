/* The command as a function, for resident.py. */
#include "cli/command.h"

#include <stdio.h>

int anyrank_resident_command(MPI_Fint comm, int argc, char **argv) {
    const int status = run_command(MPI_Comm_f2c(comm), argc, argv);
    fflush(stdout);
    return status;
}
