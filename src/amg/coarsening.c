/* Which connections are strong, and which nodes go on to the next level.
 * amg/kernels.c has the rules. */
#include "amg/amg.h"

#include "mpi/collective.h"
#include "mpi/partition.h"

static bool find_strength(const ar_sparse *a, ar_coarsening *c) {
    ar_device *device = a->comm->device;
    const ar_amg_kernels *kernels = AR_KERNELS_OF(amg, a);
    const int real_bytes = (int)ar_type_bytes(a->type);
    c->flags = ar_allocate(device, AR_BACKEND, c->a.entries, sizeof *c->flags);
    c->states = ar_new_ghosted(a, NULL, sizeof *c->states);
    c->thresholds = ar_new_ghosted(a, NULL, real_bytes);
    kernels->find_threshold(device, c, c->a.rows);
    if (!ar_share_once(a, c->thresholds, real_bytes)) return false;
    kernels->find_strong(device, c, c->a.rows);
    ar_free(device, c->thresholds);
    return true;
}

/* Each round decides at least the undecided node of highest priority, and in practice most. */
static bool split(const ar_sparse *a, ar_coarsening *c) {
    ar_device *device = a->comm->device;
    const ar_amg_kernels *kernels = AR_KERNELS_OF(amg, a);
    const ar_scope scope = ar_scope_begin(device);
    ar_ghost_exchange states = ar_new_ghost_exchange(a, sizeof *c->states);
    c->next_states = ar_new_ghosted(a, NULL, sizeof *c->states);
    for (int64_t undecided = 1; ar_agree(a->comm);) {
        ar_fill_ghosts(a, &states, c->states);
        if (!undecided) break;
        kernels->choose_coarse(device, c, c->a.rows);
        ar_fill_ghosts(a, &states, c->next_states);
        undecided = ar_count(a->comm, kernels->choose_fine(device, c, c->a.rows));
    }
    ar_scope_end(device, scope);
    return ar_agree(a->comm);
}

bool ar_coarsen(ar_sparse *a, ar_coarsening *c, const int64_t **coarse_partition) {
    ar_comm *comm = a->comm;
    ar_begin_phase(comm->device, AR_PHASE_COARSEN);
    c->a = a->csr;
    int64_t *partition = ar_zeroed(comm->device, AR_HOST, comm->ranks + 1, sizeof *partition);
    if (!ar_ask_for_ghosts(a) || (c->kinds && !ar_share_once(a, c->kinds, sizeof *c->kinds)) ||
        !find_strength(a, c) || !split(a, c))
        return false;
    c->coarse_indices = ar_new_ghosted(a, NULL, sizeof *c->coarse_indices);
    AR_KERNELS_OF(amg, a)->mark_coarse(comm->device, c, c->a.rows);
    ar_gather_partition(
        comm, ar_index_kernels_of(a)->scan(comm->device, c->coarse_indices, c->a.rows), partition);
    *coarse_partition = partition;
    return ar_agree(comm);
}
