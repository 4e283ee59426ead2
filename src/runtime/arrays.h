/* Checking a caller's array, and bringing it to where an algorithm wants it.
 * Functions that return bool are collective and end in an agreement. `name` is for messages. */
#ifndef AR_RUNTIME_ARRAYS_H
#define AR_RUNTIME_ARRAYS_H

#include "base/array_kernels.h"
#include "mpi/partition.h"
#include "runtime/context.h"

/* arrays.c */

/* A dense array shaped like `like` in the back end's memory, with this rank's rows of `starts`. */
anyrank_array ar_new_array(anyrank_context *, const anyrank_array *like, anyrank_type,
                           const int64_t *starts);

/* Local. A copy of a dense array's own rows in the back end's memory. */
void *ar_resident_copy(ar_device *, const anyrank_array *);

/* Gives `array` in the back end's memory, in `precision` (ANYRANK_NO_TYPE for its own), and split
 * as `starts` says (NULL for as it is). It copies only if one of these differs. A sparse matrix
 * keeps its split. */
bool ar_redistribute(anyrank_context *, const anyrank_array *array, const char *name,
                     anyrank_type precision, const int64_t *starts, anyrank_array *distributed);

/* Gives every rank all rows of a dense array, in the back end's memory. */
bool ar_replicate(anyrank_context *, const anyrank_array *array, const char *name,
                  anyrank_type precision, anyrank_array *whole);

/* require.c */

static inline void ar_join_magnitudes(ar_magnitudes *all, ar_magnitudes more) {
    *all = (ar_magnitudes){ar_max(all->most, more.most),
                           ar_max(all->least_from_top, more.least_from_top)};
}

/* After f64 values of these magnitudes were rounded to f32: refuses them if the largest does not
 * fit, and warns if small ones have become 0. */
bool ar_check_narrowing(anyrank_context *, const char *name, ar_magnitudes);

/* Refuses an absent, sparse, complex or integer array. Local. */
bool ar_require_dense_real(anyrank_context *, const anyrank_array *, const char *name);

typedef struct {
    double least, most;
} ar_extent;

extern const ar_interval AR_FINITE, AR_ANYTHING;

/* Refuses the first value of a distributed dense array that is not `allowed`, by its position,
 * with the words "<name> must be <rule>". `extent` may be NULL. */
bool ar_require_values(anyrank_context *, const anyrank_array *, const char *name,
                       ar_interval allowed, const char *rule, ar_extent *extent);

#endif
