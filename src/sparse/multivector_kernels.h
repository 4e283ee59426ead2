/* A multivector holds 2, 4 or 8 vectors side by side, so that one pass over a matrix serves them
 * all. Each gets the bits that it would get alone. sparse/multivector_steps.h has the formulas. */
#ifndef AR_SPARSE_MULTIVECTOR_KERNELS_H
#define AR_SPARSE_MULTIVECTOR_KERNELS_H

#include "base/portable.h"
#include "base/steps.h"
#include "sparse/matrix_kernels.h"

/* Steps take a row in quads of four items, which a GPU moves as whole sectors. A row of two is a
 * quad whose other items are not stored. */
enum { AR_QUAD = 4 };

AR_CONSTANT int ar_row_quads(int width) {
    return width > AR_QUAD ? 2 : 1;
}

static inline int ar_width_for(int vectors) {
    return vectors <= 2 ? 2 : vectors <= AR_QUAD ? AR_QUAD : (int)AR_GROUP_SIZE;
}

typedef struct {
    ar_vector_group vectors; /* the missing ones count as 0 */
    void *multivector;
    int width;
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
