/* A numbering of a matrix's rows in which neighbours lie near each other. It depends on the pattern
 * alone. Functions are collective, and those that return bool are false after an agreed error. */
#ifndef AR_ORDERING_ORDERING_H
#define AR_ORDERING_ORDERING_H

#include "ordering/kernels.h"
#include "sparse/matrix.h"

/* Between the caller's numbering and the new one, which are split alike. */
typedef struct {
    int64_t
        *origins; /* the caller's number of each of the rank's rows; NULL if they are the same */
    int64_t *destinations; /* or instead, the new number of each of the caller's rows */
    ar_sparse to_new, to_old;
} ar_permutation;

/* Any order of fewer rows fits in a cache, and is not worth spreading. */
enum { AR_FEWEST_RENUMBERED = 1 << 16 };

/* cells.c. Sets `origins` if many entries lie far from the diagonal, and the graph is like a mesh.
 * `bandwidth` is the distance of the farthest. */
bool ar_find_ordering(ar_sparse *, int64_t bandwidth, ar_permutation *);
/* tiles.c. Sets them if the matrix is that of a 3-D grid, layer by layer. */
bool ar_find_tiling(ar_sparse *, int64_t bandwidth, ar_permutation *);

/* bisection.c. Local. Orders a small graph on the host, from its entries by rows. */
int64_t *ar_order_by_bisection(ar_device *, int64_t nodes, const ar_entry *, int64_t count);

/* permutation.c. A matrix of this type with a 1 in each row, in the column that the list names. */
ar_sparse ar_selection(const ar_sparse *like, const int64_t *row_partition,
                       const int64_t *column_partition, const int64_t *columns);
/* permutation.c. Local. The global index of each entry's column. */
int64_t *ar_global_columns(const ar_sparse *);
/* permutation.c. Completes the permutation, and gives the matrix in the new numbering. No row may
 * have a column twice. */
bool ar_permute_matrix(ar_sparse *, ar_permutation *, anyrank_array *permuted);
/* permutation.c. These take `to_new` or `to_old`. For the first, `in` has room for its ghosts; for
 * the second, `in` may be `out`. */
void ar_select(ar_sparse *selection, const void *in, void *out);
bool ar_permute_vector(const ar_sparse *selection, const void *in, void *out);

#endif
