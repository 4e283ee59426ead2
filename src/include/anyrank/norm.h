/* Matrix norms. Include anyrank.h, not this file. */
#ifndef ANYRANK_NORM_H
#define ANYRANK_NORM_H

#include "anyrank/context.h"

typedef struct {
    double inf; /* largest row sum of magnitudes */
    double one; /* largest column sum */
    double fro; /* root of the sum of squares */
    double max; /* largest magnitude */
} anyrank_norms;

typedef struct {
    size_t size;
    const anyrank_array *minus; /* measure the matrix less this one */

    bool spectral;    /* also find the largest singular value, by iteration */
    double tolerance; /* its relative error; 0: 1e-6 */

    /* The items from row to row and from column to column of this rank's part of a dense matrix.
     * Two zeros stand for row-major order. */
    int64_t strides[2];
} anyrank_norm_options;

#define ANYRANK_NORM_OPTIONS                                                                       \
    { .size = sizeof(anyrank_norm_options) }
/* Local. Does what the macro does; `size` is that of your struct. */
void anyrank_norm_options_init(anyrank_norm_options *options, size_t size);

typedef struct {
    size_t size;
    anyrank_outcome outcome;
    anyrank_norms norms;
    anyrank_norms relative; /* with `minus`: each norm over that of `minus` */

    double two,
        relative_two; /* with `spectral`, the same for the largest singular value; else NaN */
} anyrank_norm_result;

#define ANYRANK_NORM_RESULT                                                                        \
    { .size = sizeof(anyrank_norm_result) }
/* Local. Does what the macro does; `size` is that of your struct. */
void anyrank_norm_result_init(anyrank_norm_result *result, size_t size);

/* Collective. Four norms of a real or complex, dense or sparse matrix, each within 1e-15 of the
 * exact value. A dense one may have any type, and is read in place. A vector is one column, and
 * further axes are flattened into columns. Any NaN makes all four NaN. `options` may be NULL. */
anyrank_status anyrank_norm(anyrank_context *context, const anyrank_array *matrix,
                            const anyrank_norm_options *options, anyrank_norm_result *result);

#endif
