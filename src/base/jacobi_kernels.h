/* Several Jacobi sweeps for each trip to memory, on a uniform grid with every face fixed.
 * Fields and axes are as in base/grid_kernels.h. */
#ifndef AR_BASE_JACOBI_KERNELS_H
#define AR_BASE_JACOBI_KERNELS_H

#include "base/grid_kernels.h"

/* new = keep old + the sum over axes of weights[axis] (lower + upper) + feed source */
typedef struct {
    ar_subdomain subdomain;
    double weights[3], keep, feed;
    ar_ghosted_array sources; /* or, if sources.own is NULL, `source` */
    double source;
} ar_jacobi;

typedef struct ar_jacobi_kernels {
    /* How many sweeps one call should make, when up to `wanted` remain. */
    int (*block)(const ar_device *, const ar_jacobi *, int64_t wanted);
    /* Fills these local planes of `out`. It reads `count` planes of `in` and of the sources on
     * each side of them. */
    void (*sweep)(ar_device *, const ar_jacobi *, const void *in, void *out, ar_range planes,
                  int count);
} ar_jacobi_kernels;

#endif
