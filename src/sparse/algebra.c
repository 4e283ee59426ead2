/* The transpose and the product of distributed matrices. */
#include "sparse/matrix.h"

#include "mpi/all_to_all.h"

/* Puts the entries in order of their keys. The sort is stable, so columns that already rise within
 * each new row need no sorting. */
static void reorder(const ar_sparse *m, ar_reordering *t, int64_t arrivals, bool by_column_too) {
    ar_device *device = m->comm->device;
    const ar_sparse_kernels *kernels = AR_KERNELS_OF(sparse, m);
    const ar_index_kernels *index = ar_index_kernels_of(m);
    const ar_numbering *columns = &t->to.numbering;
    t->count = t->from.entries + arrivals;
    t->keys = ar_allocate(device, AR_BACKEND, t->count, sizeof *t->keys);
    t->values = ar_allocate(device, AR_BACKEND, t->count, sizeof *t->values);
    kernels->key_run(device, t, ar_count_runs(t->from.entries));
    kernels->key_arrival(device, t, arrivals);
    if (by_column_too)
        index->sort(device, t->keys, t->values, t->count, 0,
                    ar_bits_below(columns->own + columns->ghost_count));
    index->sort(device, t->keys, t->values, t->count, 32, ar_bits_below(t->to.rows + 1));
    kernels->unkey_row(device, t, t->to.rows + 1);
    kernels->unkey_entry(device, t, t->to.entries);
    ar_free(device, t->keys), ar_free(device, t->values);
}

/* Sends each entry whose column is another rank's to that rank. Returns those that arrive. */
static ar_entry *trade_foreign_entries(const ar_sparse *m, int64_t *sent, int64_t *arrived) {
    ar_comm *comm = m->comm;
    ar_device *device = comm->device;
    const ar_csr *csr = &m->csr;
    const ar_renumbering columns = {
        .local = csr->columns, .from = csr->numbering, .to = csr->numbering};
    *sent = AR_KERNELS_OF(sparse, m)->count_foreign(device, &columns, csr->entries);
    const ar_listing t = {*csr,
                          .entries = ar_allocate(device, AR_BACKEND, *sent, sizeof *t.entries),
                          .listed = ar_zeroed(device, AR_BACKEND, 1, sizeof *t.listed)};
    AR_KERNELS_OF(sparse, m)->export_foreign_run(device, &t, ar_count_runs(csr->entries));
    ar_entry *list = ar_allocate(device, AR_HOST, *sent, sizeof *list);
    if (list) ar_fetch(device, list, t.entries, *sent * (int64_t)sizeof *list);
    *arrived = *sent;
    const ar_entry *theirs =
        ar_send_to_owners(comm, list, arrived, sizeof *list, 1, m->column_partition);
    ar_entry *resident = ar_upload(device, theirs, *arrived, sizeof *list);
    ar_free(device, t.entries), ar_free(device, list), ar_free(device, theirs);
    return resident;
}

ar_sparse ar_transpose(const ar_sparse *m) {
    ar_sparse out = ar_new_sparse(m->comm, m->type, m->column_partition, m->row_partition);
    ar_reordering t = {.from = m->csr, .transposing = true};
    int64_t sent = 0, arrived = 0;
    if (m->comm->ranks > 1 && (t.arrivals = trade_foreign_entries(m, &sent, &arrived)))
        ar_number_columns(&out,
                          &(ar_renumbering){arrived, &t.arrivals->row,
                                            .stride = sizeof(ar_entry) / sizeof(int64_t)},
                          1);
    ar_allocate_starts(&out, &out.csr);
    ar_allocate_entries(&out, &out.csr, m->csr.entries - sent + arrived);
    t.to = out.csr;
    reorder(m, &t, arrived, arrived > 0);
    ar_free(m->comm->device, t.arrivals);
    return out;
}

ar_sparse ar_product_with_rows(const ar_sparse *x, const ar_sparse *y, ar_ghosted_csr rows,
                               bool sorted) {
    ar_device *device = x->comm->device;
    const ar_sparse_kernels *kernels = AR_KERNELS_OF(sparse, x);
    ar_sparse_product p = {.x = x->csr, .y = rows, .sorted = sorted};
    ar_sparse out = ar_new_sparse(x->comm, x->type, x->row_partition, y->column_partition);
    out.csr.numbering = y->csr.numbering, out.ghosts = y->ghosts;
    p.out = out.csr;
    ar_allocate_starts(&out, &p.out);
    const int64_t longest = kernels->measure_product(device, &p);
    ar_lay_out_rows(&out, &p.out);
    kernels->fill_product(device, &p, longest);
    out.csr = p.out;
    if (sorted && longest > AR_LONGEST_SORTED)
        reorder(&out, &(ar_reordering){.from = p.out, .to = p.out}, 0, true);
    if (sorted) ar_trim_ghosts(&out);
    return out;
}

ar_sparse ar_product_of(ar_sparse *x, ar_sparse *y, bool sorted) {
    ar_ask_for_ghosts(x);
    ar_ghosted_csr rows = ar_fetch_ghost_rows(y, x);
    const ar_sparse out = ar_product_with_rows(x, y, rows, sorted);
    ar_free_csr(x->comm->device, &rows.ghosts);
    return out;
}
