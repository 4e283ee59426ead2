#include "mpi/gpu_aware.h"

#include "mpi/collective.h"

#include <stdlib.h>

/* The driver gives a block of this size pages of its own. The counts lie on both sides of the size
 * at which libraries change their protocol. */
enum { BLOCK_BYTES = 2 << 20, WORDS = BLOCK_BYTES / 2 / sizeof(int64_t), FEW_WORDS = 8 };

static bool holds(ar_device *device, const int64_t *words, int count, int64_t expected,
                  int64_t *host) {
    ar_fetch(device, host, words, count * (int64_t)sizeof *host);
    return host[0] == expected && host[count - 1] == expected;
}

/* Round a ring, which has links within nodes and between them, and then in a reduction. */
static bool arrives(ar_comm *comm, int64_t *block, int count, int64_t *host) {
    const int next = (comm->rank + 1) % comm->ranks,
              before = (comm->rank + comm->ranks - 1) % comm->ranks;
    for (int i = 0; i < count; i++)
        host[i] = (int64_t)count * (comm->rank + 1);
    ar_fetch(comm->device, block, host, count * (int64_t)sizeof *host);
    const int bytes = count * (int)sizeof *block;
    const ar_request arrival = ar_post(comm->all, false, block + WORDS, bytes, before);
    ar_send(comm, next, block, bytes);
    ar_complete(arrival);
    ar_reduce_in(comm->all, block, count, AR_WORDS, AR_PLUS);
    return holds(comm->device, block + WORDS, count, (int64_t)count * (before + 1), host) &&
           holds(comm->device, block, count, (int64_t)count * comm->ranks * (comm->ranks + 1) / 2,
                 host);
}

/* A transport that knows nothing of GPUs would crash on the block. Behind its shadow it moves the
 * host's bytes instead, and the GPU's stay as they were. */
bool ar_try_gpu_transfers(ar_comm *comm) {
    const ar_backend *backend = comm->device->backend;
    int64_t *block = ar_allocate(comm->device, AR_BACKEND, BLOCK_BYTES, 1),
            *host = malloc(BLOCK_BYTES / 2);
    const bool shadowed = block && host && backend->shadow(block, BLOCK_BYTES, true);
    bool works = ar_count(comm, !shadowed) == 0;
    if (works && shadowed) {
        ar_fill(comm->device, block, 0, BLOCK_BYTES);
        works = arrives(comm, block, FEW_WORDS, host);
        works &= arrives(comm, block, WORDS, host);
    }
    if (shadowed) backend->shadow(block, BLOCK_BYTES, false);
    /* It waits in the pool, since MPI may keep it mapped in other ranks. */
    ar_free(comm->device, block);
    free(host);
    return ar_count(comm, !works) == 0;
}
