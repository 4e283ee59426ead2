/* Moving between multigrid's levels, always in f32. */
#ifndef AR_MULTIGRID_KERNELS_H
#define AR_MULTIGRID_KERNELS_H

#include "base/kernel_table.h"
#include "grid/kernels.h"

/* Halving one axis. The nodes with even index stay, except that the edge from `kept`, an even
 * index, stays whole, and beyond it the odd ones do. multigrid/coarsening.h has the formulas. */
typedef struct {
    ar_subdomain fine, coarse;
    int axis;
    int64_t kept;
    bool separable; /* the weights depend on the index along the axis alone */
    /* For each coarse node, two floats: the weights of it and of the next coarse node in the fine
     * node between them. */
    float *weights;
} ar_transfer;

enum { AR_MOST_SWEEPS = 4 };

/* The fused kernels serve levels that are not periodic. Their fields, with those of a stored
 * operator and its weights, have ghosts of this depth. */
static inline int ar_fused_depth(bool is_2d, bool stored) {
    return is_2d && stored ? AR_MOST_SWEEPS + 2 : 3;
}

/* All that a V-cycle does on one 2-D level, on its way down or up. */
typedef struct {
    ar_operator a;
    ar_box box;
    ar_transfer transfers[2];      /* halving axis 2, then axis 0 */
    int sweeps;                    /* 2, unless the operator is stored */
    float weights[AR_MOST_SWEEPS]; /* of the sweeps, on the way down */
    const float *b, *x;
    float *out, *coarse;
} ar_fused_transfer;

/* Two steps of smoothing on a 3-D level, whose tiles have no room for more. */
typedef struct {
    ar_operator a;
    ar_box box;
    ar_transfer transfer; /* halving axis 2; both levels lay their planes out alike */
    float weights[2];
    const float *b, *x;
    const float *correction; /* if not NULL, it is first prolonged and added to x */
    float *out;              /* after the last sweep */
    float *restricted;       /* if not NULL, the second step is AR_DEFECT, restricted into this */
    ar_sum *product;         /* if not NULL, out . b is added to it */
} ar_fused_smoothing;

typedef struct {
    void (*find_weights)(ar_device *, const ar_transfer *, const ar_operator *fine);
    void (*coarsen)(ar_device *, const ar_transfer *, const ar_operator *fine,
                    const ar_operator *coarse);
    /* Both fill one box of the level that they write. */
    void (*restrict_to)(ar_device *, const ar_transfer *, ar_box, const float *fine, float *coarse);
    void (*prolong)(ar_device *, const ar_transfer *, ar_box, const float *coarse, float *fine,
                    bool adding);

    /* These give the bits of the passes that they join. Down: AR_SMOOTH_FROM_ZERO if `x` is NULL,
     * the other sweeps into `out`, and AR_DEFECT restricted into `coarse`. */
    void (*fused_restriction)(ar_device *, const ar_fused_transfer *);
    /* Up: x plus `coarse` prolonged, then all sweeps into `out`. Adds out . b to `product` unless
     * that is NULL. */
    void (*fused_prolongation)(ar_device *, const ar_fused_transfer *, ar_sum *product);
    void (*fused_smoothing)(ar_device *, const ar_fused_smoothing *);
} ar_transfer_kernels;

AR_KERNEL_TABLE_F32(ar_transfer_kernels)

AR_TUNED(ar_transfer_kernels, fused_restriction);
AR_TUNED(ar_transfer_kernels, fused_prolongation);
AR_TUNED(ar_transfer_kernels, fused_smoothing);

#endif
