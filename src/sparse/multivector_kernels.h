/* A multivector holds AR_GROUP_SIZE vectors side by side, so that one pass over a matrix serves
 * them all. Each gets the bits that it would get alone. sparse/multivector_steps.h has the
 * formulas. */
#ifndef AR_SPARSE_MULTIVECTOR_KERNELS_H
#define AR_SPARSE_MULTIVECTOR_KERNELS_H

#include "base/steps.h"
#include "sparse/matrix_kernels.h"

/* Steps take a row in quads of four items, which a GPU moves as whole sectors. */
enum { AR_QUAD = 4, AR_ROW_QUADS = AR_GROUP_SIZE / AR_QUAD };

typedef struct {
    ar_vector_group vectors; /* the missing ones count as 0 */
    void *multivector;
} ar_interleaving;

#define AR_MULTIVECTOR_STEPS(STEP)                                                                 \
    STEP(interleave_quad, ar_interleaving)                                                         \
    STEP(separate_quad, ar_interleaving)                                                           \
    STEP(relax_quad_from_zero, ar_row_pass)

typedef struct {
    AR_MULTIVECTOR_STEPS(AR_DECLARE_STEP)
    /* The inverse diagonal is a plain vector. It adds up no dot products. */
    void (*multiply)(ar_device *, const ar_matrix *, const ar_row_pass *);
} ar_multivector_kernels;

AR_KERNEL_TABLE(ar_multivector_kernels)

#endif
