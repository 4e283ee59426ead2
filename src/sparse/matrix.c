/* Making a distributed matrix, and its products with vectors. */
#include "sparse/matrix.h"

#include "mpi/collective.h"

ar_sparse ar_new_sparse(ar_comm *comm, anyrank_type type, const int64_t *rows,
                        const int64_t *columns) {
    const int me = comm->rank;
    return (ar_sparse){
        comm, type, rows, columns,
        .csr = {rows[me], rows[me + 1] - rows[me],
                .numbering = {columns[me], columns[me + 1] - columns[me], .ghost_count = 0}}};
}

void ar_allocate_starts(const ar_sparse *m, ar_csr *csr) {
    csr->starts = ar_allocate(m->comm->device, AR_BACKEND, csr->rows + 1, sizeof *csr->starts);
}

void ar_allocate_entries(const ar_sparse *m, ar_csr *csr, int64_t entries) {
    csr->entries = entries;
    csr->columns = ar_allocate(m->comm->device, AR_BACKEND, entries, sizeof *csr->columns);
    csr->values = ar_allocate(m->comm->device, AR_BACKEND, entries, ar_type_bytes(m->type));
}

void ar_lay_out_rows(const ar_sparse *m, ar_csr *csr) {
    ar_allocate_entries(m, csr,
                        ar_index_kernels_of(m)->scan(m->comm->device, csr->starts, csr->rows));
}

void ar_free_csr(ar_device *device, ar_csr *csr) {
    ar_free(device, csr->starts), ar_free(device, csr->columns), ar_free(device, csr->values);
    csr->starts = NULL, csr->columns = NULL, csr->values = NULL;
}

void ar_adopt_rows(ar_sparse *m, const anyrank_array *array) {
    ar_csr *csr = &m->csr;
    const int64_t width = m->column_partition[m->comm->ranks];
    csr->entries = ar_local_items(m->comm->device, array);
    csr->values = array->data;
    csr->starts = array->row_starts;
    if (ar_max(csr->rows, array->row_starts ? csr->numbering.own : width) > INT32_MAX)
        ar_refuse(m->comm->device, "a rank may use 2^31 entries of x at most; take more ranks");
    if (array->row_starts) return;
    m->is_full = true;
    csr->numbering.below = csr->numbering.first;
    csr->numbering.ghost_count = width - csr->numbering.own;
    ar_allocate_starts(m, csr);
    AR_KERNELS_OF(sparse, m)->start_full_row(m->comm->device, csr, csr->rows + 1);
}

void ar_adopt_columns(ar_sparse *m, const anyrank_array *array) {
    if (!array->row_starts) return;
    ar_csr *csr = &m->csr;
    csr->columns = ar_allocate(m->comm->device, AR_BACKEND, csr->entries, sizeof *csr->columns);
    ar_number_columns(m, &(ar_renumbering){csr->entries, array->columns, 1, .local = csr->columns},
                      1);
}

void ar_list_columns(ar_sparse *m) {
    ar_csr *csr = &m->csr;
    if (!m->is_full) return;
    m->is_full = false;
    csr->columns = ar_allocate(m->comm->device, AR_BACKEND, csr->entries, sizeof *csr->columns);
    AR_KERNELS_OF(sparse, m)->number_full_entry(m->comm->device, csr, csr->entries);
    ar_trim_ghosts(m);
}

static void list_segments(const ar_sparse *m, ar_matrix *s) {
    ar_device *device = m->comm->device;
    const ar_sparse_kernels *kernels = AR_KERNELS_OF(sparse, m);
    s->first_segments = ar_allocate(device, AR_BACKEND, s->csr.rows + 1, sizeof *s->first_segments);
    s->segments = ar_allocate(device, AR_BACKEND, s->segment_count, sizeof *s->segments);
    s->segment_sums = ar_allocate(device, AR_BACKEND, s->segment_count, ar_type_bytes(m->type));
    kernels->count_segments(device, s, s->csr.rows);
    ar_index_kernels_of(m)->scan(device, s->first_segments, s->csr.rows);
    kernels->list_segments(device, s, s->csr.rows);
}

static void slice(ar_sparse *m, int short_row) {
    ar_device *device = m->comm->device;
    const ar_sparse_kernels *kernels = AR_KERNELS_OF(sparse, m);
    const ar_index_kernels *index = ar_index_kernels_of(m);
    const int64_t slices = ar_ceil_div(m->csr.rows, AR_ROW_LANES), lanes = slices * AR_ROW_LANES;
    ar_matrix *s = &m->sliced;
    *s = (ar_matrix){m->csr, short_row, slices,
                     .value_starts =
                         ar_allocate(device, AR_BACKEND, 2 * (slices + 1), sizeof(int64_t)),
                     .lengths = ar_zeroed(device, AR_BACKEND, 2 * (lanes + slices), 1)};
    if (ar_failed(device)) return;
    s->column_starts = s->value_starts + slices + 1;
    s->lanes = s->lengths + lanes;
    s->is_boundary = s->lanes + lanes;
    s->is_irregular = s->is_boundary + slices;
    s->segment_count = kernels->choose_lane(device, s, lanes);
    kernels->measure_slice(device, s, slices);
    s->values = ar_allocate(device, AR_BACKEND, index->scan(device, s->value_starts, slices),
                            ar_type_bytes(m->type));
    s->columns = ar_allocate(device, AR_BACKEND, index->scan(device, s->column_starts, slices),
                             sizeof *s->columns);
    kernels->fill_lane(device, s, m->csr.rows);
    if (s->segment_count) list_segments(m, s);
}

static ar_ghost_exchange exchange_for_products(const ar_sparse *m) {
    return m->is_full ? ar_new_full_exchange(m->comm, m->column_partition, ar_item_bytes(m))
                      : ar_new_ghost_exchange(m, ar_item_bytes(m));
}

void ar_prepare_products(ar_sparse *m, int short_row) {
    if (m->column_partition[m->comm->ranks] <= short_row) ar_list_columns(m);
    if (!m->is_full) ar_ask_for_ghosts(m);
    m->exchange = exchange_for_products(m);
    slice(m, short_row);
}

ar_sparse ar_widen(const ar_sparse *m, int width) {
    ar_sparse wide = *m;
    wide.width = width;
    wide.exchange = exchange_for_products(&wide);
    wide.sliced.segment_sums =
        ar_allocate(m->comm->device, AR_BACKEND, m->sliced.segment_count, ar_item_bytes(&wide));
    return wide;
}

void ar_keep_for_products(ar_sparse *m) {
    if (!m->sliced.segment_count) ar_free_csr(m->comm->device, &m->csr);
}

void ar_multiply_locally(const ar_sparse *m, ar_row_pass pass) {
    pass.width = m->width;
    if (m->width)
        AR_KERNELS_OF(multivector, m)->multiply(m->comm->device, &m->sliced, &pass);
    else
        AR_KERNELS_OF(matrix, m)->multiply(m->comm->device, &m->sliced, &pass);
}

/* Interior rows, which need no ghost, are done while the ghosts travel. */
void ar_multiply(ar_sparse *m, ar_row_pass pass) {
    if (ar_may_communicate(m->comm) && m->exchange.exchange.count) {
        ar_begin_ghosts(m, &m->exchange, pass.x);
        pass.rows = AR_INTERIOR_ROWS;
        ar_multiply_locally(m, pass);
        ar_exchange_end(m->comm, &m->exchange.exchange);
        pass.rows = AR_BOUNDARY_ROWS;
    }
    ar_multiply_locally(m, pass);
}
