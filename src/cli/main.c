/* The anyrank command. */
#include "job.h"

#include <fenv.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

int main(int argc, char **argv) {
    /* A file-size limit should fail the write, not kill the rank. */
    signal(SIGXFSZ, SIG_IGN);
    fesetenv(FE_DFL_ENV); /* a library that was built with fast-math changes it on loading */
    hold_signals();
    int threading;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &threading);
    int status = run_command(MPI_COMM_WORLD, argc - 1, argv + 1);
    const bool machine_failed = status == ANYRANK_ERROR_MACHINE;
    if (fflush(stdout) != 0 || ferror(stdout)) {
        perror("anyrank: error: cannot write to standard output");
        status = ANYRANK_ERROR_MACHINE;
    }
    /* After a close that failed, HDF5 1.10 crashes while it shuts down. */
    if (machine_failed) {
        MPI_Barrier(MPI_COMM_WORLD);
        _exit(status);
    }
    MPI_Finalize();
    return status;
}
