/* Moving between multigrid's levels, always in f32. */
#ifndef AR_BASE_TRANSFER_KERNELS_H
#define AR_BASE_TRANSFER_KERNELS_H

#include "base/grid_kernels.h"

/* Halving one axis. The nodes with even index stay, except that the edge from `kept`, an even
 * index, stays whole, and beyond it the odd ones do. numerics/coarsening.h has the formulas. */
typedef struct {
    ar_lattice fine, coarse;
    int axis;
    int64_t kept;
    bool separable; /* the weights depend on the index along the axis alone */
    /* For each coarse node, two floats: the shares of it and of the next coarse node in the fine
     * node between them. */
    float *weights;
} ar_transfer;

typedef struct ar_transfer_kernels {
    void (*find_weights)(ar_device *, const ar_transfer *, const ar_operator *fine);
    void (*coarsen)(ar_device *, const ar_transfer *, const ar_operator *fine,
                    const ar_operator *coarse);
    void (*restrict_to)(ar_device *, const ar_transfer *, const float *fine, float *coarse);
    void (*prolong)(ar_device *, const ar_transfer *, const float *coarse, float *fine,
                    bool adding);
} ar_transfer_kernels;

#endif
