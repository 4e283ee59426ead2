/* A permutation is a sparse matrix, so applying it takes only products and ghosts. */
#include "ordering/ordering.h"

#include "mpi/agreement.h"

ar_sparse ar_selection(const ar_sparse *like, const int64_t *row_partition,
                       const int64_t *column_partition, const int64_t *columns) {
    ar_device *device = like->comm->device;
    ar_sparse m = ar_new_sparse(like->comm, like->type, row_partition, column_partition);
    ar_allocate_starts(&m, &m.csr);
    ar_allocate_entries(&m, &m.csr, m.csr.rows);
    AR_KERNELS_OF(ordering, &m)->start_selection(device, &m.csr, m.csr.rows + 1);
    AR_KERNELS_OF(ordering, &m)->set_to_one(device, &m.csr, m.csr.rows);
    ar_number_columns(&m, &(ar_renumbering){m.csr.rows, columns, 1, .local = m.csr.columns}, 1);
    return m;
}

static int64_t *list_columns(const ar_sparse *m, const int64_t *names) {
    ar_device *device = m->comm->device;
    const ar_column_list list = {
        m->csr, ar_allocate(device, AR_BACKEND, m->csr.entries, sizeof *list.columns), names};
    AR_KERNELS_OF(ordering, m)->list_column(device, &list, m->csr.entries);
    return list.columns;
}

int64_t *ar_global_columns(const ar_sparse *m) {
    return list_columns(m, NULL);
}

/* The result shares a's starts and values. */
static bool rename_columns(ar_sparse *a, const ar_sparse *to_old, ar_sparse *renamed) {
    ar_device *device = a->comm->device;
    ar_ask_for_ghosts(a);
    int64_t *names = ar_new_ghosted(a, NULL, sizeof *names);
    ar_ghost_exchange exchange = ar_new_ghost_exchange(a, sizeof *names);
    if (!ar_agree(a->comm)) return false;
    AR_KERNELS_OF(ordering, a)
        ->list_column(device, &(ar_column_list){to_old->csr, .columns = names}, a->csr.rows);
    ar_fill_ghosts(a, &exchange, names);
    const anyrank_array rows = {.memory = device->backend->memory,
                                .rows = a->csr.rows,
                                .data = a->csr.values,
                                .row_starts = a->csr.starts,
                                .columns = list_columns(a, names)};
    *renamed = ar_new_sparse(a->comm, a->type, a->row_partition, a->row_partition);
    ar_adopt_rows(renamed, &rows), ar_adopt_columns(renamed, &rows);
    ar_free(device, rows.columns), ar_free(device, names), ar_free(device, exchange.buffer);
    return true;
}

static void select_rows(ar_sparse *m, ar_sparse *selection, anyrank_array *selected) {
    ar_device *device = m->comm->device;
    const ar_ordering_kernels *kernels = AR_KERNELS_OF(ordering, m);
    ar_ask_for_ghosts(selection);
    ar_row_selection t = {ar_fetch_ghost_rows(m, selection), selection->csr.columns,
                          .to.rows = selection->csr.rows};
    ar_allocate_starts(m, &t.to);
    kernels->measure_selected_row(device, &t, t.to.rows);
    t.to.entries = ar_index_kernels_of(m)->scan(device, t.to.starts, t.to.rows);
    t.to.values = ar_allocate(device, AR_BACKEND, t.to.entries, ar_type_bytes(m->type));
    t.columns = ar_allocate(device, AR_BACKEND, t.to.entries, sizeof *t.columns);
    kernels->copy_selected_run(device, &t, ar_count_runs(t.to.entries));
    ar_free_csr(device, &t.from.ghosts);
    selected->row_starts = t.to.starts, selected->data = t.to.values, selected->columns = t.columns;
}

static void keep_for_vectors(ar_sparse *selection) {
    ar_device *device = selection->comm->device;
    ar_ask_for_ghosts(selection);
    selection->exchange = ar_new_ghost_exchange(selection, (int)ar_type_bytes(selection->type));
    ar_free(device, selection->csr.starts), ar_free(device, selection->csr.values);
}

bool ar_permute_matrix(ar_sparse *a, ar_permutation *p, anyrank_array *permuted) {
    ar_device *device = a->comm->device;
    ar_sparse *given = p->origins ? &p->to_new : &p->to_old;
    *given = ar_selection(a, a->row_partition, a->row_partition,
                          p->origins ? p->origins : p->destinations);
    *(p->origins ? &p->to_old : &p->to_new) = ar_transpose(given);
    ar_sparse renamed;
    if (!rename_columns(a, &p->to_old, &renamed)) return false;
    select_rows(&renamed, &p->to_new, permuted);
    ar_free(device, renamed.csr.columns);
    keep_for_vectors(&p->to_new), keep_for_vectors(&p->to_old);
    return ar_agree(a->comm);
}

void ar_select(ar_sparse *selection, const void *in, void *out) {
    ar_fill_ghosts(selection, &selection->exchange, in);
    AR_KERNELS_OF(matrix, selection)
        ->pack(selection->comm->device, in, selection->csr.columns, selection->csr.rows,
               selection->exchange.item_bytes, out);
}

bool ar_permute_vector(const ar_sparse *selection, const void *in, void *out) {
    ar_device *device = selection->comm->device;
    const int size = (int)ar_type_bytes(selection->type);
    void *ghosted = ar_new_ghosted(selection, NULL, size);
    ar_sparse copy = *selection;
    if (!ar_agree(selection->comm)) return false;
    ar_copy(device, ghosted, in, selection->csr.rows * size);
    ar_select(&copy, ghosted, out);
    ar_free(device, ghosted);
    return true;
}
