/* The anyrank command. */
#include "job.h"

#include <fenv.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static void dispatch(cli_job *job) {
    const char *word = job->argc > 0 ? job->argv[0] : "";
    const bool help = !strcmp(word, "--help") || !strcmp(word, "-h") || !strcmp(word, "help");
    if (help && job->argc > 1 && find_verb(job->argv[1])) {
        job->argv[0] = job->argv[1];
        job->argv[1] = "--help";
        run_job(job, false);
    } else if (help) {
        if (job->rank == 0) print_overview();
    } else if (!strcmp(word, "--version")) {
        if (job->rank == 0) printf("anyrank %s\n", anyrank_version());
    } else if (find_verb(word)) {
        run_job(job, false);
    } else if (job->argc == 0) {
        refuse(job, "name a verb; anyrank --help lists them");
    } else {
        refuse(job, "'%s' is not a verb; anyrank --help lists them", word);
    }
}

int main(int argc, char **argv) {
    /* A file-size limit should fail the write, not kill the rank. */
    signal(SIGXFSZ, SIG_IGN);
    fesetenv(FE_DFL_ENV); /* a library that was built with fast-math changes it on loading */
    hold_signals();
    int threading;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &threading);
    cli_job job = {.argc = argc - 1, .argv = argv + 1};
    MPI_Comm_rank(MPI_COMM_WORLD, &job.rank);
    dispatch(&job);
    json_decref(job.report);
    const bool machine_failed = job.status == ANYRANK_ERROR_MACHINE;
    if (fflush(stdout) != 0 || ferror(stdout)) {
        perror("anyrank: error: cannot write to standard output");
        job.status = ANYRANK_ERROR_MACHINE;
    }
    /* After a close that failed, HDF5 1.10 crashes while it shuts down. */
    if (machine_failed) {
        MPI_Barrier(MPI_COMM_WORLD);
        _exit(job.status);
    }
    MPI_Finalize();
    return job.status;
}
