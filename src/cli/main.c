/* The anyrank command. */
#include "command.h"

#include <dlfcn.h>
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

/* OpenBLAS starts threads as it loads, and they spin for longer than a small job takes. The library
 * calls it from threads of its own. */
static void stop_blas_threads(void) {
    void (*limit)(int) = dlsym(RTLD_DEFAULT, "openblas_set_num_threads");
    int (*stop)(void) = dlsym(RTLD_DEFAULT, "blas_thread_shutdown_");
    if (limit && stop) limit(1), stop();
}

int main(int argc, char **argv) {
    /* A file-size limit should fail the write, not kill the rank. */
    signal(SIGXFSZ, SIG_IGN);
    fesetenv(FE_DFL_ENV); /* a library that was built with fast-math changes it on loading */
    hold_signals();
    stop_blas_threads();
    int64_t comm = ANYRANK_ALONE;
    const char *why_not = needs_mpi(argv + 1) ? anyrank_start_ranks(&comm) : NULL;
    if (why_not) print_message("error", why_not);
    int status = why_not ? ANYRANK_ERROR_MACHINE : run_command(comm, argc - 1, argv + 1);
    const bool machine_failed = status == ANYRANK_ERROR_MACHINE;
    if (fflush(stdout) != 0 || ferror(stdout)) {
        perror("anyrank: error: cannot write to standard output");
        status = ANYRANK_ERROR_MACHINE;
    }
    /* After a close that failed, HDF5 1.10 crashes while it shuts down. */
    if (machine_failed) {
        anyrank_reduce(comm, &(double){0}, 1, false); /* until the first rank has said why */
        _exit(status);
    }
    anyrank_end_ranks();
    return status;
}
