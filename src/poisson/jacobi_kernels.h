/* Several Jacobi sweeps for each trip to memory.
 * Fields and axes are as in grid/kernels.h. */
#ifndef AR_POISSON_JACOBI_KERNELS_H
#define AR_POISSON_JACOBI_KERNELS_H

#include "base/kernel_table.h"
#include "grid/kernels.h"

/* Where a separable operator in 2-D or 3-D is away from its faces, it is *uniform*:
 * new = keep old + the sum over axes of weights[axis] (lower + upper) + feed source. */
typedef struct {
    ar_subdomain subdomain;
    double weights[3], keep, feed;
    ar_ghosted_array sources; /* or, if sources.own is NULL, `source` */
    double source;
    int depth; /* of the ghosts, and so of what the neighbours wait for */
    ar_box
        plain; /* the nodes that a block of sweeps can reach no other kind from, but fixed faces */

    bool uniform; /* whether there are such nodes */
    ar_operator a;
    ar_source_term source_term;
    double omega;
} ar_jacobi;

/* The most sweeps that any back end blocks, in 1-D, 2-D and 3-D. */
enum { AR_MOST_SWEEPS_1D = 60, AR_MOST_SWEEPS_2D = 12, AR_MOST_SWEEPS_3D = 4 };

/* A back end makes the shell as thick as suits its tiles. Without ghosts all is interior. */
typedef enum { AR_SHELL, AR_INTERIOR } ar_block_part;

typedef struct {
    /* How many sweeps one call should make, when up to `wanted` remain. */
    int (*block)(const ar_device *, const ar_jacobi *, int64_t wanted);
    /* Fills the plain nodes in this part of `out`. It reads `count` nodes of `in` and of the
     * sources on each side. It is NULL where `sweep_any` is as fast. */
    void (*sweep)(ar_device *, const ar_jacobi *, const void *in, void *out, ar_block_part,
                  int count);
    /* The same for any nodes, if the operator is uniform or `block`
     * gave it several sweeps. */
    void (*sweep_any)(ar_device *, const ar_jacobi *, const void *in, void *out, ar_box, int count);
} ar_jacobi_kernels;

AR_KERNEL_TABLE(ar_jacobi_kernels)

#endif
