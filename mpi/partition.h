/* Who holds which rows.
 * Functions that return bool are collective and end in an agreement. */
#ifndef AR_MPI_PARTITION_H
#define AR_MPI_PARTITION_H

#include "mpi/exchange.h"

/* A partition is ranks + 1 row numbers: rank r holds rows starts[r] to starts[r + 1]. */
int64_t *ar_even_partition(ar_comm *, int64_t rows);
/* The same among only some ranks, which lie evenly spaced from the first on. */
int64_t *ar_partition_among(ar_comm *, int64_t rows, int holders);
int ar_owner_of(const ar_comm *, const int64_t *starts, int64_t row);

/* Collective. Fills in the partition in which each rank holds its `rows`. */
void ar_gather_partition(ar_comm *, int64_t rows, int64_t *starts);

/* Checks that the ranks' parts make one array, and gives its partition: the even one for a
 * replicated array. `name` is for messages. */
bool ar_partition_of(ar_comm *, const anyrank_array *, const char *name, int64_t **starts);

/* Gives a dense array, split as `from` says, the split `to`, within the memory where it lies. With
 * `to` NULL every rank gets every row. */
bool ar_move_rows(ar_comm *, anyrank_array *, const int64_t *from, const int64_t *to);
/* Local. The exchange that does so. */
ar_exchange ar_plan_repartition(ar_comm *, ar_space, const int64_t *from, const int64_t *to,
                                int64_t row_bytes);

/* Local. Of an array's type, shape and sparseness, for comparing ranks; 0 if it is absent. */
uint64_t ar_hash_form(const anyrank_array *);

#endif
