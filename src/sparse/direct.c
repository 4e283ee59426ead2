#include "sparse/direct.h"

#include "base/host_memory.h"
#include "mpi/collective.h"
#include "mpi/partition.h"
#include "sparse/lu.h"

bool ar_factor(ar_direct *d, const ar_sparse *a, double most_flops) {
    ar_comm *comm = a->comm;
    ar_begin_phase(comm->device, AR_PHASE_FACTOR);
    if (d->known.state == AR_UNANALYSED) {
        /* The list is there twice while it is gathered, and the ordering needs about as much. */
        d->known.bytes = 3.0 * sizeof(ar_entry) * (double)ar_count(comm, a->csr.entries);
        if (ar_count(comm, comm->rank == 0 && d->known.bytes > 1e8 &&
                               d->known.bytes > (double)ar_host_free_bytes())) {
            d->known.state = AR_TOO_LARGE;
            return ar_agree_now(comm);
        }
        int64_t count;
        ar_entry *entries =
            ar_move_entries(a, ar_partition_among(comm, ar_global_rows(a), 1), &count);
        if (!ar_agree_now(comm)) return false;
        if (comm->rank == 0) ar_lu_analyse(comm->device, d, ar_global_rows(a), entries, count);
        ar_free(comm->device, entries);
    }
    if (!ar_agree_now(comm)) return false;
    if (comm->rank == 0 && d->known.state == AR_ANALYSED && d->known.flops <= most_flops) {
        if (d->known.bytes > 1e8 && d->known.bytes > (double)ar_host_free_bytes())
            d->known.state = AR_TOO_LARGE;
        else
            ar_lu_factor(d);
    }
    ar_broadcast(comm, &d->known, sizeof d->known, 0);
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
    if (!move(a, &vector, a->row_partition, on_first)) return false;
    if (comm->rank == 0) ar_lu_solve(d, a->type, vector);
    ar_broadcast(comm, &d->known, sizeof d->known, 0);
    if (!move(a, &vector, on_first, a->row_partition)) return false;
    ar_fetch(device, x, vector, own_bytes);
    ar_scope_end(device, scope);
    return ar_agree_now(comm);
}
