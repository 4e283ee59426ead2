/* Rows on their way to other ranks. They travel as lists of entries, through the host. */
#include "sparse/matrix.h"

#include "mpi/collective.h"
#include "mpi/partition.h"

enum { ENTRY_WORDS = sizeof(ar_entry) / sizeof(int64_t) };

/* Lists the rows of `t` on the host. */
static ar_entry *export_rows(const ar_sparse *m, ar_listing *t, int64_t count) {
    ar_device *device = m->comm->device;
    ar_entry *list = ar_allocate(device, AR_HOST, count, sizeof *list);
    t->entries = ar_allocate(device, AR_BACKEND, count, sizeof *list);
    AR_KERNELS_OF(sparse, m)->export_entry(device, t, count);
    if (!ar_failed(device)) ar_fetch(device, list, t->entries, count * (int64_t)sizeof *list);
    ar_free(device, t->entries);
    return list;
}

/* Fills all of t->m but its columns, and gives the list that is to become those. */
static ar_renumbering import_rows(const ar_sparse *m, ar_listing *t, const ar_entry *list,
                                  int64_t count) {
    ar_device *device = m->comm->device;
    t->entries = ar_upload(device, list, count, sizeof *list);
    ar_allocate_starts(m, &t->m);
    ar_allocate_entries(m, &t->m, count);
    AR_KERNELS_OF(sparse, m)->import_row(device, t, t->m.rows + 1);
    AR_KERNELS_OF(sparse, m)->import_value(device, t, count);
    return (ar_renumbering){count, t->entries ? &t->entries->column : NULL, ENTRY_WORDS,
                            .local = t->m.columns};
}

bool ar_gather_entries(const ar_sparse *m, bool to_all, ar_entry **entries, int64_t *count) {
    ar_comm *comm = m->comm;
    ar_listing all = {m->csr, .row_count = m->csr.rows, .starts = m->csr.starts};
    ar_entry *mine = *entries = export_rows(m, &all, m->csr.entries);
    int64_t *held = ar_zeroed(comm->device, AR_HOST, 2 * (comm->ranks + 1L), sizeof *held);
    *count = m->csr.entries;
    if (!ar_agree(comm)) return false;
    if (comm->ranks == 1) return true;

    int64_t *to_first = held + comm->ranks + 1;
    ar_gather_partition(comm, m->csr.entries, held);
    for (int r = 1; r <= comm->ranks; r++)
        to_first[r] = held[comm->ranks];
    anyrank_array list = {
        .type = ANYRANK_I64, .axes = 2, .shape = {held[comm->ranks], ENTRY_WORDS}, .data = mine};
    if (!ar_move_rows(comm, &list, held, to_all ? NULL : to_first)) return false;
    ar_wait(comm->device);
    ar_free(comm->device, mine);
    *entries = list.data, *count = list.rows;
    return true;
}

ar_sparse ar_sparse_from(ar_comm *alone, anyrank_type type, int64_t order, const ar_entry *entries,
                         int64_t count) {
    const int64_t *whole = ar_even_partition(alone, order);
    if (!whole) return (ar_sparse){.comm = alone};
    ar_sparse m = ar_new_sparse(alone, type, whole, whole);
    ar_listing t = {.m = m.csr};
    ar_renumbering columns = import_rows(&m, &t, entries, count);
    m.csr = t.m;
    ar_number_columns(&m, &columns, 1);
    ar_free(alone->device, t.entries);
    return m;
}

/* Sends each rank the rows of `m` whose items `user` sends it. Returns those that arrive. */
static ar_entry *trade_rows(const ar_sparse *m, const ar_sparse *user, int64_t *count) {
    ar_comm *comm = m->comm;
    ar_device *device = comm->device;
    ar_listing t = {m->csr, user->sent, user->sent_count,
                    .starts =
                        ar_allocate(device, AR_BACKEND, user->sent_count + 1, sizeof *t.starts)};
    AR_KERNELS_OF(sparse, m)->measure_listed_row(device, &t, t.row_count);
    const ar_entry *list =
        export_rows(m, &t, ar_index_kernels_of(m)->scan(device, t.starts, t.row_count));
    int64_t *starts = ar_allocate(device, AR_HOST, t.row_count + 1, sizeof *starts);
    int64_t *bytes = ar_allocate(device, AR_HOST, comm->ranks, sizeof *bytes);
    if (bytes) ar_fetch(device, starts, t.starts, (t.row_count + 1) * (int64_t)sizeof *starts);
    for (int64_t peer = 0, row = 0; bytes && peer < comm->ranks; row += user->sent_to[peer++])
        bytes[peer] = (starts[row + user->sent_to[peer]] - starts[row]) * (int64_t)sizeof *list;
    ar_entry *arrived = ar_all_to_all(comm, list, bytes, &(ar_exchange){0}, count);
    *count /= (int64_t)sizeof *list;
    ar_free(device, t.starts), ar_free(device, list), ar_free(device, starts);
    return arrived;
}

bool ar_fetch_ghost_rows(ar_sparse *m, const ar_sparse *user, ar_ghosted_csr *out) {
    const ar_numbering *wanted = &user->csr.numbering;
    *out = (ar_ghosted_csr){.own = m->csr, .below = wanted->below};
    if (m->comm->ranks == 1) return ar_agree(m->comm);
    int64_t count = 0;
    const ar_entry *arrived = trade_rows(m, user, &count);
    if (!arrived) return false;
    ar_listing t = {.m.rows = wanted->ghost_count, .row_indices = wanted->ghosts};
    ar_renumbering lists[] = {{m->csr.entries, .local = m->csr.columns, .from = m->csr.numbering},
                              import_rows(m, &t, arrived, count)};
    ar_number_columns(m, lists, AR_COUNT(lists));
    ar_free(m->comm->device, t.entries), ar_free(m->comm->device, arrived);
    out->own = m->csr, out->ghosts = t.m;
    return ar_agree(m->comm);
}
