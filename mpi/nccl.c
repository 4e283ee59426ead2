#include "mpi/nccl.h"

#include "base/loading.h"
#include "mpi/collective.h"

#include <dlfcn.h>

/* These declarations are NCCL 2's binary interface, so the build needs none of its files. */
enum { BYTES = 0, INT64S = 4, DOUBLES = 8, SUM = 0 };

typedef struct {
    char bytes[128];
} unique_id;

typedef struct ar_nccl {
    void *comm;
    const char *(*GetErrorString)(int);
    const char *(*GetLastError)(void *comm);
    int (*GetUniqueId)(unique_id *);
    int (*CommInitRank)(void **comm, int ranks, unique_id, int rank);
    int (*CommGetAsyncError)(void *comm, int *error);
    int (*CommDestroy)(void *comm);
    int (*CommAbort)(void *comm);
    int (*GroupStart)(void);
    int (*GroupEnd)(void);
    int (*Send)(void *, size_t count, int type, int peer, void *comm, void *stream);
    int (*Recv)(void *, size_t count, int type, int peer, void *comm, void *stream);
    int (*AllReduce)(const void *, void *, size_t count, int type, int op, void *comm,
                     void *stream);
    int (*AllGather)(const void *, void *, size_t count, int type, void *comm, void *stream);
} nccl;

#define LOAD(name) (*(void **)&n->name = dlsym(library, "nccl" #name))

static bool load(nccl *n) {
    void *library = ar_load_nvidia_library("nccl", 2);
    return library && LOAD(GetErrorString) && LOAD(GetLastError) && LOAD(GetUniqueId) &&
           LOAD(CommInitRank) && LOAD(CommGetAsyncError) && LOAD(CommDestroy) && LOAD(CommAbort) &&
           LOAD(GroupStart) && LOAD(GroupEnd) && LOAD(Send) && LOAD(Recv) && LOAD(AllReduce) &&
           LOAD(AllGather);
}

static bool check(ar_device *device, const nccl *n, int status) {
    return status == 0 ||
           ar_fail(device, "NCCL failed: %s. %s", n->GetErrorString(status), n->GetLastError(NULL));
}

bool ar_nccl_open(ar_comm *comm) {
    ar_device *device = comm->device;
    nccl *n = ar_zeroed(device, AR_HOST, 1, sizeof *n);
    unique_id id = {0};
    if (n && !load(n))
        ar_refuse(device,
                  "NCCL 2.13 or later cannot be loaded (%s); put it on the library path, or "
                  "set `transport` to mpi",
                  dlerror());
    else if (n && comm->rank == 0 && comm->ranks > 1)
        check(device, n, n->GetUniqueId(&id));
    if (!ar_agree_now(comm) || !n) return false;
    if (comm->ranks == 1) return true;
    ar_broadcast(comm, &id, sizeof id, 0);
    check(device, n, n->CommInitRank(&n->comm, comm->ranks, id, comm->rank));
    if (ar_agree_now(comm)) comm->nccl = n;
    if (!comm->nccl && n->comm) n->CommAbort(n->comm);
    return comm->nccl;
}

void ar_nccl_close(ar_comm *comm) {
    const nccl *n = comm->nccl;
    if (n) (comm->device->lost ? n->CommAbort : n->CommDestroy)(n->comm);
    comm->nccl = NULL;
}

const char *ar_nccl_fault(const nccl *n) {
    int error = 0;
    n->CommGetAsyncError(n->comm, &error);
    return error ? n->GetErrorString(error) : NULL;
}

/* An operation that this rank cannot queue leaves its peers waiting, as a failed GPU would. */
static void queued(ar_comm *comm, int status) {
    if (!check(comm->device, comm->nccl, status)) comm->device->lost = true;
}

static void *stream(ar_comm *comm) {
    comm->device->awaits_peers = true;
    return comm->device->backend->stream(comm->device);
}

/* NCCL's calls only queue their work, so the host's clock would not see it. */
static void start_clock(ar_device *device) {
    if (device->profile.timed) device->backend->start_clock(device);
}

static void stop_clock(ar_device *device) {
    if (device->profile.timed)
        device->backend->stop_clock(device, &ar_counters_of(device)->communication_seconds);
}

void ar_nccl_add(ar_comm *comm, bool doubles, const void *mine, void *total, int64_t count) {
    const nccl *n = comm->nccl;
    start_clock(comm->device);
    queued(comm, n->AllReduce(mine, total, count, doubles ? DOUBLES : INT64S, SUM, n->comm,
                              stream(comm)));
    stop_clock(comm->device);
}

void ar_nccl_gather(ar_comm *comm, void *slots, int64_t slot_bytes) {
    const nccl *n = comm->nccl;
    start_clock(comm->device);
    queued(comm, n->AllGather(ar_offset(slots, comm->rank * slot_bytes), slots, slot_bytes, BYTES,
                              n->comm, stream(comm)));
    stop_clock(comm->device);
}

void ar_nccl_begin_group(ar_comm *comm) {
    start_clock(comm->device);
    queued(comm, comm->nccl->GroupStart());
}

void ar_nccl_end_group(ar_comm *comm) {
    queued(comm, comm->nccl->GroupEnd());
    stop_clock(comm->device);
}

void ar_nccl_message(ar_comm *comm, bool sending, void *bytes, int64_t count, int peer) {
    const nccl *n = comm->nccl;
    queued(comm, (sending ? n->Send : n->Recv)(bytes, count, BYTES, peer, n->comm, stream(comm)));
}
