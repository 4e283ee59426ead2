/* The last rank's back end fails within a k-means update, where the others cannot be told. */
#include "base/kmeans_kernels.h"
#include "runtime/context.h"

#include <stdio.h>

static ar_update fail(ar_device *device, const ar_cluster_sums *sums, int columns, bool spherical,
                      const void *centroids, void *next, ar_cluster_count *counts) {
    (void)sums, (void)columns, (void)spherical, (void)centroids, (void)next, (void)counts;
    device->error = (ar_error){ANYRANK_ERROR_MACHINE, "the card fell off the bus"};
    return (ar_update){.empty_clusters = 1};
}

static void show(void *user, anyrank_level level, const char *text) {
    (void)user;
    if (level == ANYRANK_FATAL) printf("%s\n", text);
    fflush(stdout);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    anyrank_context *context;
    anyrank_create(MPI_COMM_WORLD,
                   &(anyrank_options){.size = sizeof(anyrank_options), .on_notice = show},
                   &context);
    ar_backend backend = *context->device.backend;
    ar_kernels kernels = *backend.kernels[1];
    ar_kmeans_kernels kmeans = *kernels.kmeans;
    kmeans.update = fail;
    kernels.kmeans = &kmeans;
    backend.kernels[1] = &kernels;
    if (context->comm.rank == context->comm.ranks - 1) context->device.backend = &backend;

    anyrank_array points;
    anyrank_kmeans_options options = ANYRANK_KMEANS_OPTIONS;
    options.clusters = 3;
    anyrank_read(context, "gen:uniform,shape=99x2", NULL, &points, NULL);
    anyrank_kmeans(context, &points, &options, &(anyrank_kmeans_result)ANYRANK_KMEANS_RESULT);
    anyrank_destroy(context);
    MPI_Finalize();
    return 0;
}
