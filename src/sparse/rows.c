/* Rows on their way to other ranks. They travel as lists of entries, through the host. */
#include "sparse/matrix.h"

#include "mpi/all_to_all.h"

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

ar_entry *ar_move_entries(const ar_sparse *m, const int64_t *partition, int64_t *count) {
    ar_listing all = {m->csr, .row_count = m->csr.rows, .starts = m->csr.starts};
    ar_entry *mine = export_rows(m, &all, *count = m->csr.entries);
    if (m->comm->ranks == 1 && mine) return mine;
    ar_entry *arrived = ar_send_to_owners(m->comm, mine, count, sizeof *mine, 0, partition);
    ar_free(m->comm->device, mine);
    return arrived;
}

ar_sparse ar_sparse_from(ar_comm *comm, anyrank_type type, const int64_t *partition,
                         const ar_entry *entries, int64_t count) {
    ar_sparse m = ar_new_sparse(comm, type, partition, partition);
    ar_listing t = {.m = m.csr};
    ar_renumbering columns = import_rows(&m, &t, entries, count);
    m.csr = t.m;
    ar_number_columns(&m, &columns, 1);
    ar_free(comm->device, t.entries);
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
    ar_entry *arrived = ar_all_to_all(comm, list, bytes, count);
    *count /= (int64_t)sizeof *list;
    ar_free(device, t.starts), ar_free(device, list), ar_free(device, starts),
        ar_free(device, bytes);
    return arrived;
}

ar_ghosted_csr ar_fetch_ghost_rows(ar_sparse *m, const ar_sparse *user) {
    const ar_numbering *wanted = &user->csr.numbering;
    if (m->comm->ranks == 1) return (ar_ghosted_csr){.own = m->csr};
    int64_t count;
    const ar_entry *arrived = trade_rows(m, user, &count);
    ar_listing t = {.m.rows = wanted->ghost_count, .row_indices = wanted->ghosts};
    ar_renumbering lists[] = {{m->csr.entries, .local = m->csr.columns, .from = m->csr.numbering},
                              import_rows(m, &t, arrived, count)};
    ar_number_columns(m, lists, AR_COUNT(lists));
    ar_free(m->comm->device, t.entries), ar_free(m->comm->device, arrived);
    return (ar_ghosted_csr){m->csr, t.m, wanted->below};
}
