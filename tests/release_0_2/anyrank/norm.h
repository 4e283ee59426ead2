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
} anyrank_norm_options;

#define ANYRANK_NORM_OPTIONS                                                                       \
    { .size = sizeof(anyrank_norm_options) }

typedef struct {
    size_t size;
    anyrank_outcome outcome;
    anyrank_norms norms;
    anyrank_norms relative; /* with `minus`: each norm over that of `minus` */
} anyrank_norm_result;

#define ANYRANK_NORM_RESULT                                                                        \
    { .size = sizeof(anyrank_norm_result) }

/* Collective. Four norms of a real or complex, dense or sparse matrix, each within 1e-15 of the
 * exact value. A vector is one column, and further axes are flattened into columns. Any NaN makes
 * all four NaN. `options` may be NULL. */
anyrank_status anyrank_norm(anyrank_context *context, const anyrank_array *matrix,
                            const anyrank_norm_options *options, anyrank_norm_result *result);

#endif
