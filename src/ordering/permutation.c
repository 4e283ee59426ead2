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

int64_t *ar_global_columns(const ar_sparse *m) {
    ar_device *device = m->comm->device;
    const ar_column_list list = {
        m->csr, ar_allocate(device, AR_BACKEND, m->csr.entries, sizeof *list.columns)};
    AR_KERNELS_OF(ordering, m)->list_column(device, &list, m->csr.entries);
    return list.columns;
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
    ar_sparse renamed = ar_product_of(a, &p->to_old, false);
    const ar_sparse m = ar_product_of(&p->to_new, &renamed, true);
    ar_free_csr(device, &renamed.csr);
    ar_trim_ghosts(&p->to_old);
    keep_for_vectors(&p->to_new), keep_for_vectors(&p->to_old);
    permuted->row_starts = m.csr.starts, permuted->data = m.csr.values;
    permuted->columns = ar_global_columns(&m);
    ar_free(device, m.csr.columns);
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
    return ar_agree(selection->comm);
}
