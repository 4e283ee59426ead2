/* A whole run as the command makes it, with options by name: a file in, a report out. */
#include <anyrank.h>

#include <stdio.h>

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    int rank;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);

    /* A wrong option is kept, and fails the next collective call on all ranks. */
    anyrank_job *job = anyrank_job_create("solve", NULL);
    anyrank_job_set(job, "matrix", argc > 1 ? argv[1] : "gen:laplace,grid=30x30");
    anyrank_job_set(job, "method", "cg");
    anyrank_job_set(job, "rtol", "1e-10");

    anyrank_context *context = NULL;
    anyrank_report *report = NULL;
    const int failed = anyrank_job_open(job, MPI_Comm_c2f(MPI_COMM_WORLD), &context) ||
                       anyrank_job_run(job, context, &report);
    if (rank == 0 && failed) fprintf(stderr, "%s\n", anyrank_job_message(job));
    if (rank == 0 && !failed)
        printf("%s has %s\n", anyrank_report_text(report, "method"),
               anyrank_report_text(report, "stop"));

    anyrank_report_free(report);
    anyrank_job_destroy(job);
    anyrank_destroy(context);
    MPI_Finalize();
    return failed;
}
