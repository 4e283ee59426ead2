/* k-means on rows that the ranks already hold, however many each has. */
#include <anyrank.h>

#include <stdio.h>

enum { MOST_ROWS = 300, COLUMNS = 2 };

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    int rank;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);

    /* Points about (0, 0), (10, 0) and (20, 0), in an uneven split. */
    int64_t mine = MOST_ROWS - rank % 2 * 150, through_mine, all;
    MPI_Scan(&mine, &through_mine, 1, MPI_INT64_T, MPI_SUM, MPI_COMM_WORLD);
    MPI_Allreduce(&mine, &all, 1, MPI_INT64_T, MPI_SUM, MPI_COMM_WORLD);
    float rows[MOST_ROWS][COLUMNS];
    for (int i = 0; i < mine; i++) {
        rows[i][0] = (float)(i % 3 * 10);
        rows[i][1] = i % 2 ? 1 : -1;
    }
    const anyrank_array points = {.type = ANYRANK_F32,
                                  .memory = ANYRANK_HOST, /* or ANYRANK_DEVICE */
                                  .axes = 2,
                                  .shape = {all, COLUMNS},
                                  .first_row = through_mine - mine,
                                  .rows = mine,
                                  .data = rows};

    anyrank_kmeans_options options = ANYRANK_KMEANS_OPTIONS;
    anyrank_kmeans_result result = ANYRANK_KMEANS_RESULT;
    options.clusters = 3;
    int32_t labels[MOST_ROWS];
    anyrank_context *context;
    const int failed = anyrank_create(MPI_COMM_WORLD, NULL, &context) ||
                       anyrank_kmeans(context, &points, &options, &result) ||
                       anyrank_copy_rows(context, &result.labels, labels);

    if (rank == 0 && failed) fprintf(stderr, "%s\n", anyrank_message(context));
    for (int64_t i = 0; rank == 0 && !failed && i < 3; i++) {
        const float *centroid = (float *)result.centroids.data + (int64_t)labels[i] * COLUMNS;
        printf("row %d belongs to (%g, %g)\n", (int)i, centroid[0], centroid[1]);
    }
    anyrank_destroy(context); /* frees the result too */
    MPI_Finalize();
    return failed;
}
