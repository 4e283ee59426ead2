/* Who holds which rows, and bringing a caller's array to where an algorithm wants it.
 * Functions that return bool are collective and end in an agreement. */
#ifndef AR_MPI_PARTITION_H
#define AR_MPI_PARTITION_H

#include "base/array_kernels.h"
#include "mpi/context.h"

/* partition.c */

/* A partition is ranks + 1 row numbers: rank r holds rows starts[r] to starts[r + 1]. */
int64_t *ar_even_partition(anyrank_context *, int64_t rows);

/* Checks that the ranks' parts make one array, and gives its partition: the even one for a
 * replicated array. `name` is for messages. */
bool ar_partition_of(anyrank_context *, const anyrank_array *, const char *name, int64_t **starts);

/* adopt.c */

/* A dense array shaped like `like` in the back end's memory, with this rank's rows of `starts`. */
anyrank_array ar_new_array(anyrank_context *, const anyrank_array *like, anyrank_type,
                           const int64_t *starts);

/* Gives `array` in the back end's memory, in `precision` (ANYRANK_NO_TYPE for its own), and split
 * as `starts` says (NULL for as it is). It copies only if one of these differs. A sparse matrix
 * keeps its split. */
bool ar_redistribute(anyrank_context *, const anyrank_array *array, const char *name,
                     anyrank_type precision, const int64_t *starts, anyrank_array *distributed);

/* Gives every rank all rows of a dense array, in the back end's memory. */
bool ar_replicate(anyrank_context *, const anyrank_array *array, const char *name,
                  anyrank_type precision, anyrank_array *whole);

/* require.c */

/* Refuses an absent, sparse, complex or integer array. Local. */
bool ar_require_dense_real(anyrank_context *, const anyrank_array *, const char *name);

typedef struct {
    double least, most;
} ar_extent;

extern const ar_interval AR_FINITE;

/* Refuses the first value of an distributed dense array that is not `allowed`, by its position,
 * with the words "<name> must be <rule>". `extent` may be NULL. */
bool ar_require_values(anyrank_context *, const anyrank_array *, const char *name,
                       ar_interval allowed, const char *rule, ar_extent *extent);

#endif
