/* One Poisson plan for many sources: the potential of a charge that swings in time. */
#include <anyrank.h>

#include <math.h>
#include <stdio.h>

enum { N = 129, STEPS = 4 };

static anyrank_status simulate(anyrank_context *context, int rank, int ranks) {
    static double charge[N][N];
    const int first = N * rank / ranks, rows = N * (rank + 1) / ranks - first;
    const anyrank_array source = {.type = ANYRANK_F64,
                                  .axes = 2,
                                  .shape = {N, N},
                                  .first_row = first,
                                  .rows = rows,
                                  .data = charge};
    anyrank_poisson_options options = ANYRANK_POISSON_OPTIONS;
    options.sources = &source; /* gives the plan its grid and its split */
    anyrank_poisson_plan *plan;
    anyrank_status status = anyrank_poisson_plan_create(context, &options, &plan);

    /* This charge has the potential cos(t) sin(pi x) sin(pi y). */
    const double pi = acos(-1), h = 1.0 / (N - 1);
    anyrank_poisson_result last = ANYRANK_POISSON_RESULT;
    for (int step = 0; step < STEPS && status == ANYRANK_OK; step++) {
        const double t = 0.25 * step;
        for (int j = 0; j < rows; j++)
            for (int i = 0; i < N; i++)
                charge[j][i] = 2 * pi * pi * cos(t) * sin(pi * i * h) * sin(pi * (first + j) * h);

        /* Each solve starts from the one before, which stays in the back end's memory. */
        anyrank_poisson_result now = ANYRANK_POISSON_RESULT;
        status = anyrank_poisson_plan_solve(plan, &source, &last.u, &now);
        anyrank_poisson_free(context, &last);
        last = now;
        if (rank == 0 && status == ANYRANK_OK)
            printf("t = %.2f: %s, peak %.3f\n", t, anyrank_stop_name(now.outcome.stop), now.max);
    }
    anyrank_poisson_free(context, &last);
    anyrank_poisson_plan_destroy(plan);
    return status;
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    int rank, ranks;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    anyrank_context *context;
    const int failed =
        anyrank_create(MPI_COMM_WORLD, NULL, &context) || simulate(context, rank, ranks);
    if (rank == 0 && failed) fprintf(stderr, "%s\n", anyrank_message(context));
    anyrank_destroy(context);
    MPI_Finalize();
    return failed;
}
