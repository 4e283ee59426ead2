/* What the files of this folder share. Arrays are distributed alike, in the back end's memory, and
 * `minus` may be NULL. Functions that return bool are collective and end in an agreement. */
#ifndef AR_NORM_NORM_H
#define AR_NORM_NORM_H

#include "norm/kernels.h"
#include "runtime/context.h"

/* Local. All rows and columns of the operands. */
ar_norm_panel ar_whole_panel(const anyrank_array *matrix, const anyrank_array *minus);

/* width.c. Takes the empty columns out of sparse matrices that have far more columns than entries.
 */
bool ar_drop_empty_columns(anyrank_context *, anyrank_array *matrix, anyrank_array *minus);

/* spectral.c. The largest singular value. `norms` are the same operands' other four. */
bool ar_spectral_norm(anyrank_context *, const anyrank_array *matrix, const anyrank_array *minus,
                      const anyrank_norms *norms, double tolerance, double *two, anyrank_outcome *);

#endif
