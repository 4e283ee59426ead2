/* Takes the matrix and the vectors to the first rank, and back. */
#include "direct/direct.h"

#include "direct/factors.h"
#include "direct/team.h"
#include "mpi/collective.h"
#include "mpi/partition.h"

static bool gather_dense(const ar_sparse *a, const int64_t *on_first, ar_csr *whole) {
    const int64_t order = ar_global_rows(a);
    anyrank_array rows = {a->type, a->comm->device->backend->memory, .axes = 2,
                          .shape = {order, order}, .data = a->csr.values};
    if (!ar_move_rows(a->comm, &rows, a->row_partition, on_first)) return false;
    ar_sparse m = ar_new_sparse(a->comm, a->type, on_first, on_first);
    ar_adopt_rows(&m, &rows);
    *whole = m.csr;
    return ar_agree_now(a->comm);
}

static bool gather(const ar_sparse *a, ar_direct_facts *known, ar_csr *whole) {
    ar_comm *comm = a->comm;
    *whole = a->csr;
    if (comm->ranks == 1) return ar_agree_now(comm);
    /* A list of entries is there twice while it is gathered. */
    known->bytes = (a->is_full ? 2.0 * sizeof(double) : 3.0 * sizeof(ar_entry)) *
                   (double)ar_count(comm, a->csr.entries);
    if (ar_count(comm, comm->rank == 0 && !ar_has_room_for(known->bytes))) {
        known->state = AR_TOO_LARGE;
        return ar_agree_now(comm);
    }
    const int64_t *on_first = ar_partition_among(comm, ar_global_rows(a), 1);
    if (!ar_agree_now(comm)) return false;
    if (a->is_full) return gather_dense(a, on_first, whole);
    int64_t count;
    const ar_entry *entries = ar_move_entries(a, on_first, &count);
    *whole = ar_sparse_from(comm, a->type, on_first, entries, count).csr;
    ar_free(comm->device, entries);
    return ar_agree_now(comm);
}

/* An analysis costs little, so nothing but its figures is kept. */
bool ar_factor(ar_direct *d, const ar_sparse *a, double most_flops) {
    ar_comm *comm = a->comm;
    if (d->known.state > AR_ANALYSED || d->known.flops > most_flops) return true;
    ar_begin_phase(comm->device, AR_PHASE_FACTOR);
    const ar_scope scope = ar_scope_begin(comm->device);
    ar_csr whole;
    if (!gather(a, &d->known, &whole)) return false;
    if (comm->rank == 0 && d->known.state != AR_TOO_LARGE)
        d->factors = ar_make_factors(comm, &whole, a->type, d->is_complex, most_flops, &d->known);
    comm->rank ? ar_serve_first_rank(comm) : ar_dismiss_team(comm);
    if (!ar_agree_now(comm) || !ar_broadcast(comm, &d->known, sizeof d->known, 0)) return false;
    if (d->known.state != AR_FACTORED) ar_scope_end(comm->device, scope), d->factors = NULL;
    return ar_agree_now(comm);
}

/* Moves a host vector from one partition to another. */
static bool move(const ar_sparse *a, void **vector, const int64_t *from, const int64_t *to) {
    anyrank_array array = {
        .type = a->type, .axes = 1, .shape = {ar_global_rows(a)}, .data = *vector};
    if (!ar_move_rows(a->comm, &array, from, to)) return false;
    ar_wait(a->comm->device);
    *vector = array.data;
    return true;
}

bool ar_solve_by_factors(ar_direct *d, const ar_sparse *a, const void *b, void *x) {
    ar_comm *comm = a->comm;
    ar_device *device = comm->device;
    const ar_scope scope = ar_scope_begin(device);
    const int64_t own_bytes = a->csr.rows * ar_type_bytes(a->type);
    ar_begin_phase(device, AR_PHASE_STEP);
    void *vector = ar_allocate(device, AR_HOST, own_bytes, 1);
    const int64_t *on_first = ar_partition_among(comm, ar_global_rows(a), 1);
    if (!ar_agree_now(comm)) return false;
    ar_fetch(device, vector, b, own_bytes);
    const bool may_need_team = comm->joints;
    if (!move(a, &vector, a->row_partition, on_first) || (may_need_team && !ar_agree_now(comm)))
        return false;
    if (comm->rank == 0) ar_solve_exactly(d->factors, vector, &d->known);
    if (may_need_team) comm->rank ? ar_serve_first_rank(comm) : ar_dismiss_team(comm);
    if (!ar_agree_now(comm)) return false;
    ar_broadcast(comm, &d->known, sizeof d->known, 0);
    if (!move(a, &vector, on_first, a->row_partition)) return false;
    ar_fetch(device, x, vector, own_bytes);
    ar_scope_end(device, scope);
    return ar_agree_now(comm);
}
