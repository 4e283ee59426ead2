/* The residual of a direct solve, which direct/kernels.c keeps in three times the precision. */
#ifndef AR_DIRECT_KERNELS_H
#define AR_DIRECT_KERNELS_H

#include "sparse/kernels.h"

/* residual -= diag(weights) A correction. The residual's three parts follow each other, the largest
 * first. */
typedef struct {
    ar_csr a;
    const double *weights, *correction;
    double *residual;
} ar_residual_update;

typedef struct {
    void (*update_residual)(ar_device *, const ar_residual_update *);
} ar_direct_kernels;

AR_KERNEL_TABLE(ar_direct_kernels)

#endif
