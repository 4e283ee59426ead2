/* The command as a function, for resident.py. */
#include "cli/command.h"

#include <stdio.h>

int anyrank_resident_command(int comm, int argc, char **argv) {
    const int status = run_command(comm, argc, argv);
    fflush(stdout);
    return status;
}
