/* The anyrank command. */
#include "command.h"

#include <fenv.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool has_prefixed(char **words, const char *prefix) {
    while (*words && strncmp(*words, prefix, strlen(prefix)) != 0)
        words++;
    return *words;
}

/* Starting MPI takes longer than a small job. Under an srun that offers it no way to find the other
 * tasks, it fails, which is better than each of them doing the whole job. */
static bool needs_mpi(char **words) {
    const char *tasks = getenv("SLURM_STEP_NUM_TASKS");
    return anyrank_was_launched() ||
           (tasks && strcmp(tasks, "1") != 0 && *words && find_verb(*words) &&
            !has_prefixed(words, "--help") && !has_prefixed(words, "-h"));
}

int main(int argc, char **argv) {
    /* A file-size limit should fail the write, not kill the rank. */
    signal(SIGXFSZ, SIG_IGN);
    fesetenv(FE_DFL_ENV); /* a library that was built with fast-math changes it on loading */
    hold_signals();
    const bool with_mpi = needs_mpi(argv + 1);
    if (with_mpi) MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &(int){0});
    int status = run_command(with_mpi ? MPI_COMM_WORLD : MPI_COMM_SELF, argc - 1, argv + 1);
    const bool machine_failed = status == ANYRANK_ERROR_MACHINE;
    if (fflush(stdout) != 0 || ferror(stdout)) {
        perror("anyrank: error: cannot write to standard output");
        status = ANYRANK_ERROR_MACHINE;
    }
    /* After a close that failed, HDF5 1.10 crashes while it shuts down. */
    if (machine_failed) {
        if (with_mpi) MPI_Barrier(MPI_COMM_WORLD);
        _exit(status);
    }
    if (with_mpi) MPI_Finalize();
    return status;
}
