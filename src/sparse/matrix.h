/* A matrix whose rows are spread over ranks: how to make one, multiply with it, and move its rows.
 * Functions are collective unless they are marked. Those that return bool end in an agreement. The
 * others need none before them: a rank that has failed takes part, and its matrices are empty. */
#ifndef AR_SPARSE_MATRIX_H
#define AR_SPARSE_MATRIX_H

#include "mpi/exchange.h"
#include "sparse/kernels.h"
#include "sparse/multivector_kernels.h"

/* What ranks send each other to fill a vector's ghosts, for items of one size. */
typedef struct {
    ar_exchange exchange;
    const int32_t *sent; /* NULL if each peer gets all */
    int64_t sent_count;
    int item_bytes;
    void *buffer;
} ar_ghost_exchange;

typedef struct {
    ar_comm *comm;
    anyrank_type type;
    const int64_t *row_partition, *column_partition; /* as mpi/partition.h describes */
    ar_csr csr;
    bool is_full;          /* dense, with no list of columns */
    const int64_t *ghosts; /* a host copy of the numbering's */

    /* From ar_ask_for_ghosts: the own items that other ranks need, and how many go to each. */
    bool asked;
    int32_t *sent;
    int64_t sent_count, *sent_to;

    /* From ar_prepare_products. */
    ar_matrix sliced;
    ar_ghost_exchange exchange;
    int width; /* of the multivectors that it multiplies; 0 for plain vectors */
} ar_sparse;

#define AR_KERNELS_OF(name, m) AR_KERNELS(name, (m)->comm->device, (m)->type)

static inline const ar_index_kernels *ar_index_kernels_of(const ar_sparse *m) {
    return AR_KERNELS(index, m->comm->device, ANYRANK_F32);
}

static inline int64_t ar_global_rows(const ar_sparse *m) {
    return m->row_partition[m->comm->ranks];
}

/* Of a row of the vectors that it multiplies. */
static inline int ar_item_bytes(const ar_sparse *m) {
    return (int)ar_type_bytes(m->type) * (m->width ? m->width : 1);
}

/* Local. The bits that a number below `end` may have. */
static inline int ar_bits_below(int64_t end) {
    return end > 1 ? 64 - __builtin_clzll(end - 1) : 0;
}

/* ghosts.c */

/* Replaces a list of indices below `end`, in the back end's memory, by a rising list of all ranks'.
 */
bool ar_unite_indices(ar_comm *, int64_t **indices, int64_t *count, int64_t end);
/* Local. Takes a rising host list of other ranks' columns for the matrix's ghosts. */
void ar_set_ghosts(ar_sparse *, const int64_t *ghosts, int64_t count);
/* Local. Takes the foreign indices in these lists for its ghosts, and renumbers each list that has
 * a place for local numbers. */
void ar_number_columns(ar_sparse *, ar_renumbering *lists, int count);
/* Local. Drops the ghosts that no entry needs. */
void ar_trim_ghosts(ar_sparse *);
/* Local. The ranks that own its ghosts. */
int ar_count_neighbours(const ar_sparse *);
void ar_ask_for_ghosts(ar_sparse *);
/* Local. Agree before the first use. */
ar_ghost_exchange ar_new_ghost_exchange(const ar_sparse *, int item_bytes);
/* Local. The same for a vector of which every rank needs all. */
ar_ghost_exchange ar_new_full_exchange(ar_comm *, const int64_t *partition, int item_bytes);
void ar_begin_ghosts(const ar_sparse *, ar_ghost_exchange *, const void *vector);
void ar_fill_ghosts(const ar_sparse *, ar_ghost_exchange *, const void *vector);
/* Local. A zeroed vector with room for the ghosts of the first matrix, and of the second if any. */
void *ar_new_ghosted(const ar_sparse *, const ar_sparse *, int item_bytes);

/* matrix.c */

/* Local. A matrix with no entries yet, and no ghosts. */
ar_sparse ar_new_sparse(ar_comm *, anyrank_type, const int64_t *row_partition,
                        const int64_t *column_partition);
/* Local. Makes room for the rows' starts, and one more. */
void ar_allocate_starts(const ar_sparse *, ar_csr *);
/* Local. Makes room for `entries` columns and values. */
void ar_allocate_entries(const ar_sparse *, ar_csr *, int64_t entries);
/* Local. Turns the lengths in `starts` into starts, and makes room for the entries. */
void ar_lay_out_rows(const ar_sparse *, ar_csr *);
void ar_free_csr(ar_device *, ar_csr *);
/* Local. Shares the starts and values of a distributed array in the back end's memory. */
void ar_adopt_rows(ar_sparse *, const anyrank_array *);
/* Local. Then numbers its columns, which must lie within the matrix. */
void ar_adopt_columns(ar_sparse *, const anyrank_array *);
/* Local. Gives a dense matrix a list of its columns, as building other matrices needs. */
void ar_list_columns(ar_sparse *);

/* Rows of up to `short_row` entries are summed from left to right. Agree before the first. */
void ar_prepare_products(ar_sparse *, int short_row);
/* Local. Frees what products do not need. */
void ar_keep_for_products(ar_sparse *);
/* Local. A view of a matrix that is prepared for products, whose own are with multivectors. */
ar_sparse ar_widen(const ar_sparse *, int width);
/* It fills the ghosts of pass.x. */
void ar_multiply(ar_sparse *, ar_row_pass);
/* Local. The same where they are up to date. */
void ar_multiply_locally(const ar_sparse *, ar_row_pass);

/* rows.c */

/* Gives the host of each rank the entries of its rows of this partition, in order. */
ar_entry *ar_move_entries(const ar_sparse *, const int64_t *partition, int64_t *count);
/* Local. The square matrix of such a list. */
ar_sparse ar_sparse_from(ar_comm *, anyrank_type, const int64_t *partition, const ar_entry *,
                         int64_t count);
/* Fetches the rows of `m` that are the ghosts of `user`. That adds to the ghosts of `m`. */
ar_ghosted_csr ar_fetch_ghost_rows(ar_sparse *m, const ar_sparse *user);

/* algebra.c */

ar_sparse ar_transpose(const ar_sparse *);
/* Without `sorted`, the result serves only as another y. */
ar_sparse ar_product_of(ar_sparse *x, ar_sparse *y, bool sorted);
/* Local. The same, with what ar_fetch_ghost_rows gave of y. */
ar_sparse ar_product_with_rows(const ar_sparse *x, const ar_sparse *y, ar_ghosted_csr, bool sorted);

#endif
