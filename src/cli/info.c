/* anyrank info */
#include "command.h"

#include <stdio.h>
#include <string.h>

static json_t *describe_rank(const anyrank_placement *p) {
    return json_pack("{si ss ss ss si}", "rank", p->rank, "host", p->host, "device", p->device,
                     "uuid", p->uuid, "threads", p->threads);
}

static void print_info(const anyrank_layout *l, const char *mpi, const json_t *ranks) {
    printf("anyrank %s, built %s CUDA\n", anyrank_version(),
           l->built_with_cuda ? "with" : "without");
    printf("  %-11s%s, %sCUDA-aware\n", "MPI", mpi, l->mpi_is_gpu_aware ? "" : "not ");
    printf("  %-11s%s\n", "HDF5", anyrank_hdf5_version());
    printf("  %-11s%s%s%s\n", "back end", l->backend == ANYRANK_BACKEND_GPU ? "gpu" : "cpu",
           *l->why_no_gpu ? "; " : "", l->why_no_gpu);
    printf("  %-11s%s\n\n  %4s  %-20s %7s  %s\n", "transport", l->transport, "rank", "host",
           "threads", "device");
    for (size_t i = 0; i < json_array_size(ranks); i++) {
        const json_t *r = json_array_get(ranks, i);
        printf("  %4zu  %-20s %7.0f  %s%s%.8s\n", i, text_at(r, "host"), number_at(r, "threads"),
               text_at(r, "device"), *text_at(r, "uuid") ? ", " : "", text_at(r, "uuid"));
    }
}

static bool show_info(cli_run *run) {
    const anyrank_layout *l = &run->layout;
    anyrank_placement own = {.size = sizeof own};
    anyrank_get_placement(run->ctx, &own);
    char mpi[256];
    snprintf(mpi, sizeof mpi, "%.*s", (int)strcspn(anyrank_mpi_version(), ",\n"),
             anyrank_mpi_version());
    json_t *ranks = gather_json(run, describe_rank(&own));
    run->json = json_pack("{si ss ss si si si ss ss sb ss sb ss so}", "schema", 1, "version",
                          anyrank_version(), "command", "info", "ranks", l->ranks, "nodes",
                          l->nodes, "gpus", l->gpus, "backend",
                          l->backend == ANYRANK_BACKEND_GPU ? "gpu" : "cpu", "transport",
                          l->transport, "cuda", l->built_with_cuda, "mpi", mpi, "mpi_gpu_aware",
                          l->mpi_is_gpu_aware, "hdf5", anyrank_hdf5_version(), "placement", ranks);
    if (run->rank == 0)
        option_value(run, "json") ? print_json(run->json) : print_info(l, mpi, ranks);
    return true;
}

const cli_verb info_verb = {
    .name = "info",
    .purpose = "Show the build, its MPI and HDF5, and each rank's host and device",
    .examples = "  mpirun -n 4 anyrank info\n",
    .run = show_info,
};
