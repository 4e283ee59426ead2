/* failing_gpu FAULT [nccl]: something strikes the last rank within its third k-means iteration.
 *
 *     error   its back end reports a failure, where the others cannot be told
 *     wild    a kernel reads a bad address, which a GPU does not survive
 *     stop    the process stops, as if its node had frozen
 *     kill    the process dies */
#include "runtime/context.h"

#include <stdio.h>
#include <string.h>

static const char *fault;
static ar_device *device;

/* The back end is told of each phase as it begins. */
static void strike(const char *phase) {
    static int updates;
    if (!phase || strcmp(phase, "update") != 0 || ++updates != 3) return;
    if (strcmp(fault, "error") == 0)
        device->error = (ar_error){ANYRANK_ERROR_MACHINE, "the card fell off the bus", false};
    if (strcmp(fault, "wild") == 0) device->backend->copy_boxes(device, NULL, NULL, NULL, 1, 1, 1);
    if (strcmp(fault, "stop") == 0) raise(SIGSTOP);
    if (strcmp(fault, "kill") == 0) raise(SIGKILL);
}

static void show(void *user, anyrank_level level, const char *text) {
    (void)user;
    if (level == ANYRANK_FATAL) printf("failed: %s\n", text);
    fflush(stdout);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    fault = argv[1];
    anyrank_context *context;
    anyrank_options settings = ANYRANK_OPTIONS;
    settings.on_notice = show;
    settings.transport = argc > 2 ? ANYRANK_TRANSPORT_NCCL : ANYRANK_TRANSPORT_MPI;
    if (anyrank_create(MPI_COMM_WORLD, &settings, &context) != ANYRANK_OK) return 2;
    device = &context->device;
    ar_backend backend = *device->backend;
    backend.mark = strike;
    if (context->comm.rank == context->comm.ranks - 1) context->device.backend = &backend;

    anyrank_array points;
    anyrank_kmeans_options options = ANYRANK_KMEANS_OPTIONS;
    options.clusters = 3;
    options.init = ANYRANK_INIT_FIRST;
    options.iterations = strcmp(fault, "error") == 0 ? 3 : 9;
    anyrank_read(context, "gen:uniform,shape=99x2", NULL, &points, NULL);
    const anyrank_status status =
        anyrank_kmeans(context, &points, &options, &(anyrank_kmeans_result)ANYRANK_KMEANS_RESULT);
    if (status != ANYRANK_OK && context->comm.rank == 0)
        show(NULL, ANYRANK_FATAL, anyrank_message(context));
    anyrank_destroy(context);
    MPI_Finalize();
    return (int)status;
}
