#include "mpi/placement.h"

#include "mpi/collective.h"
#include "mpi/gpu_aware.h"

#include <omp.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A rank's cores, divided by the ranks that may run on the most crowded of them. */
static int choose_threads(const ar_comm *comm, int asked) {
    cpu_set_t mine;
    CPU_ZERO(&mine);
    sched_getaffinity(0, sizeof mine, &mine);
    int users[CPU_SETSIZE], crowd = 1;
    for (int core = 0; core < CPU_SETSIZE; core++)
        users[core] = CPU_ISSET(core, &mine) != 0;
    ar_reduce_in(comm->node, users, CPU_SETSIZE, AR_INTS, AR_PLUS);
    for (int core = 0; core < CPU_SETSIZE; core++)
        if (CPU_ISSET(core, &mine) && users[core] > crowd) crowd = users[core];

    if (asked > 0) return asked;
    if (getenv("OMP_NUM_THREADS")) return omp_get_max_threads();
    return (int)ar_max(1, omp_get_num_procs() / crowd);
}

/* Schedulers may show each rank its device as number 0, so only the UUID tells sharing. */
static int device_colour(const ar_identity *identity) {
    uint32_t hash = 0;
    for (size_t i = 0; i < sizeof identity->uuid; i++)
        hash = hash * 16777619 + (unsigned char)identity->uuid[i];
    return (int)(hash >> 1);
}

/* The ranks that see the same devices take them in turn, however a scheduler has divided them out.
 */
static void open_gpu(ar_comm *comm, int asked, ar_identity *identity) {
#ifdef AR_HAVE_CUDA
    comm->device->backend = ar_gpu_backend();
    comm->device->backend->peek(identity);
    ar_group alike = ar_split_group(comm->node, device_colour(identity));
    comm->device->backend->open(comm->device, asked >= 0 ? asked : ar_rank_in(alike), identity);
    ar_free_group(alike);
#else
    (void)asked, (void)identity;
    ar_fail(comm->device, "no GPU can be used: this build has no CUDA");
#endif
}

/* The GPU serves only if every rank has one. */
static void open_backend(ar_comm *comm, const anyrank_options *options, anyrank_layout *layout,
                         ar_identity *identity) {
    ar_device *device = comm->device;
    device->backend = ar_cpu_backend();
    if (options->backend != ANYRANK_BACKEND_CPU) {
        open_gpu(comm, options->gpu, identity);
        if (ar_agree_now(comm)) return;
        device->backend->close(device);
        device->backend = ar_cpu_backend();
        if (options->backend == ANYRANK_BACKEND_GPU) return;
        snprintf(layout->why_no_gpu, sizeof layout->why_no_gpu, "%.255s", device->error.message);
        device->error.status = ANYRANK_OK;
    }
    device->backend->open(device, 0, identity);
}

static void choose_transport(ar_comm *comm, anyrank_switch gpu_aware, anyrank_layout *layout) {
    layout->transport = "host";
    if (layout->backend != ANYRANK_BACKEND_GPU) return;
    if (gpu_aware == ANYRANK_AUTO && layout->mpi_is_gpu_aware && comm->ranks > 1)
        layout->mpi_is_gpu_aware = ar_try_gpu_transfers(comm);
    if (gpu_aware == ANYRANK_ON && !layout->mpi_is_gpu_aware)
        ar_refuse(comm->device, "this MPI library does not take GPU pointers; set `gpu_aware` to "
                                "auto or off, or load a CUDA-aware MPI");
    const bool direct = gpu_aware != ANYRANK_OFF && layout->mpi_is_gpu_aware;
    layout->transport = direct ? "gpu-aware" : "staged";
    comm->staged = !direct;
}

void ar_place_ranks(ar_comm *comm, const anyrank_options *options, anyrank_layout *layout,
                    anyrank_placement *placement) {
    *layout = (anyrank_layout){.size = sizeof *layout, .ranks = comm->ranks};
    comm->node = ar_group_of_node(comm->all);
    comm->device->threads = choose_threads(comm, options->threads);

    ar_identity identity = {0};
    open_backend(comm, options, layout, &identity);
    const bool on_gpu = comm->device->backend->memory == ANYRANK_DEVICE;
    comm->peers = ar_split_group(comm->node, on_gpu ? device_colour(&identity) : 0);
    comm->device->pool.other_sharers = ar_size_of(comm->peers) - 1;

    if (on_gpu) ar_reduce_in(comm->all, &comm->device->shared_bytes, 1, AR_INTS, AR_LEAST);

    layout->backend = on_gpu ? ANYRANK_BACKEND_GPU : ANYRANK_BACKEND_CPU;
    int64_t counts[] = {ar_rank_in(comm->node) == 0, on_gpu && ar_rank_in(comm->peers) == 0,
                        ar_mpi_claims_gpu_support()};
    ar_add_words(comm, counts, AR_COUNT(counts));
    layout->nodes = (int)counts[0], layout->gpus = (int)counts[1];
    layout->mpi_is_gpu_aware = counts[2] == comm->ranks;
#ifdef AR_HAVE_CUDA
    layout->built_with_cuda = true;
#endif
    choose_transport(comm, options->gpu_aware, layout);

    *placement = (anyrank_placement){.size = sizeof *placement,
                                     .rank = comm->rank,
                                     .threads = comm->device->threads,
                                     .gpu = on_gpu ? identity.index : -1,
                                     .stream = on_gpu ? identity.stream : NULL};
    gethostname(placement->host, sizeof placement->host - 1);
    snprintf(placement->device, sizeof placement->device, "%s", identity.name);
    for (size_t i = 0; on_gpu && i < sizeof identity.uuid; i++)
        snprintf(placement->uuid + 2 * i, 3, "%02x", (unsigned char)identity.uuid[i]);
}
