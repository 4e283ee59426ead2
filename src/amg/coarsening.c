/* Which connections are strong, and which nodes go on to the next level.
 * amg/kernels.c has the rules. */
#include "amg/amg.h"

#include "mpi/collective.h"
#include "mpi/partition.h"

/* Most levels take six or seven rounds, and a round too many changes nothing. So on several ranks
 * only every other one from here on asks whether it was the last. */
enum { FIRST_COUNTED_ROUND = 5 };

/* Each round decides at least the undecided node of highest priority, and in practice most. */
static bool split(const ar_sparse *a, ar_coarsening *c, ar_ghost_exchange *states) {
    ar_comm *comm = a->comm;
    const ar_amg_kernels *kernels = AR_KERNELS_OF(amg, a);
    ar_fill_ghosts(a, states, c->states);
    for (int round = 1;; round++) {
        kernels->choose_coarse(comm->device, c, c->a.rows);
        ar_fill_ghosts(a, states, c->next_states);
        int64_t undecided = kernels->choose_fine(comm->device, c, c->a.rows);
        ar_fill_ghosts(a, states, c->states);
        if (comm->ranks > 1 && (round < FIRST_COUNTED_ROUND || round % 2 == 0)) continue;
        if (!ar_add_words(comm, &undecided, 1)) return false;
        if (!undecided) return true;
    }
}

const int64_t *ar_coarsen(ar_sparse *a, ar_coarsening *c) {
    ar_comm *comm = a->comm;
    ar_device *device = comm->device;
    const ar_amg_kernels *kernels = AR_KERNELS_OF(amg, a);
    const int real_bytes = (int)ar_type_bytes(a->type);
    ar_begin_phase(device, AR_PHASE_COARSEN);
    ar_ask_for_ghosts(a);
    c->a = a->csr;
    int64_t *partition = ar_zeroed(device, AR_HOST, comm->ranks + 1, sizeof *partition);
    c->flags = ar_allocate(device, AR_BACKEND, c->a.entries, sizeof *c->flags);
    c->states = ar_new_ghosted(a, NULL, sizeof *c->states);
    c->coarse_indices = ar_new_ghosted(a, NULL, sizeof *c->coarse_indices);

    const ar_scope scope = ar_scope_begin(device);
    c->thresholds = ar_new_ghosted(a, NULL, real_bytes);
    c->next_states = ar_new_ghosted(a, NULL, sizeof *c->states);
    ar_ghost_exchange narrow = ar_new_ghost_exchange(a, sizeof(int32_t)),
                      wide = ar_new_ghost_exchange(a, sizeof(int64_t));
    if (!ar_agree(comm)) return NULL;
    if (c->kinds) ar_fill_ghosts(a, &narrow, c->kinds);
    kernels->find_threshold(device, c, c->a.rows);
    ar_fill_ghosts(a, real_bytes == narrow.item_bytes ? &narrow : &wide, c->thresholds);
    kernels->find_strong(device, c, c->a.rows);
    if (!split(a, c, &narrow)) return NULL;

    kernels->mark_coarse(device, c, c->a.rows);
    ar_gather_partition(comm, ar_index_kernels_of(a)->scan(device, c->coarse_indices, c->a.rows),
                        partition);
    c->first_coarse = partition[comm->rank];
    kernels->number_coarse(device, c, c->a.rows);
    ar_fill_ghosts(a, &wide, c->coarse_indices);
    ar_scope_end(device, scope);
    return partition;
}
