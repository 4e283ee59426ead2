/* Two groups of ranks work at once, each on its own communicator and its own matrix. */
#include <anyrank.h>

#include <stdio.h>

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    int rank, on_node;
    MPI_Comm node, group;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_split(MPI_COMM_WORLD, rank % 2, rank, &group);
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, rank, MPI_INFO_NULL, &node);
    MPI_Comm_rank(node, &on_node);

    /* A context knows only its own ranks, so groups that share a node say who takes what. */
    anyrank_options options = ANYRANK_OPTIONS;
    options.gpu = on_node;
    options.threads = 1;

    const char *source = rank % 2 ? "gen:laplace,grid=30x30" : "gen:tridiag,n=1000";
    anyrank_read_options reading = ANYRANK_READ_OPTIONS;
    reading.keep_sparse = true;
    anyrank_array matrix;
    anyrank_norm_result result = ANYRANK_NORM_RESULT;
    anyrank_context *context;
    const int failed = anyrank_create(group, &options, &context) ||
                       anyrank_read(context, source, &reading, &matrix, NULL) ||
                       anyrank_norm(context, &matrix, NULL, &result);

    if (rank < 2 && failed) fprintf(stderr, "%s\n", anyrank_message(context));
    if (rank < 2 && !failed) printf("%s has the infinity norm %g\n", source, result.norms.inf);
    anyrank_destroy(context);
    MPI_Comm_free(&group);
    MPI_Comm_free(&node);
    MPI_Finalize();
    return failed;
}
