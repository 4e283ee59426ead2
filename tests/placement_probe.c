/* The library's own placement, over made-up devices, so that it can be tested where there are none.
 * A rank sees the devices that CUDA_VISIBLE_DEVICES lists, or else four. Each rank prints
 * "RANK CARD CARDS_IN_USE NODES". */
#include "mpi/placement.h"

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool name_device(int index, ar_identity *identity) {
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    char list[256], *names[16];
    int count = 0;
    snprintf(list, sizeof list, "%s", visible ? visible : "0,1,2,3");
    for (char *name = strtok(list, ","); name && count < AR_COUNT(names); name = strtok(NULL, ","))
        names[count++] = name;
    if (count == 0) return false;
    snprintf(identity->name, sizeof identity->name, "%s", names[index % count]);
    memset(identity->uuid, 0, sizeof identity->uuid);
    snprintf(identity->uuid, sizeof identity->uuid, "%s", names[index % count]);
    return true;
}

static void peek(ar_identity *identity) {
    name_device(0, identity);
}

static void open_device(ar_device *device, int index, ar_identity *identity) {
    if (!name_device(index, identity)) ar_fail(device, "no GPU");
}

static void open_cpu(ar_device *device, int index, ar_identity *identity) {
    (void)device, (void)index;
    snprintf(identity->name, sizeof identity->name, "cpu");
}

static void nothing(ar_device *device) {
    (void)device;
}

const ar_backend *ar_gpu_backend(void) {
    static const ar_backend gpu = {
        .memory = ANYRANK_DEVICE, .peek = peek, .open = open_device, .close = nothing};
    return &gpu;
}

const ar_backend *ar_cpu_backend(void) {
    static const ar_backend cpu = {.open = open_cpu};
    return &cpu;
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    ar_device device = {0};
    ar_comm comm = {.device = &device, .all = MPI_Comm_c2f(MPI_COMM_WORLD)};
    comm.rank = ar_rank_in(comm.all), comm.ranks = ar_size_of(comm.all);
    anyrank_layout layout;
    anyrank_placement placement;
    ar_place_ranks(&comm, &(anyrank_options)ANYRANK_OPTIONS, &layout, &placement);
    printf("%d %s %d %d\n", comm.rank, placement.device, layout.gpus, layout.nodes);
    MPI_Finalize();
    return device.error.status;
}
