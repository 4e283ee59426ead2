/* The Poisson operator on one rank's block of a grid, and the passes over its nodes.
 *
 * Inside the library every grid has three axes, of which 0 is contiguous. A 2-D grid has one node
 * on axis 1, and a 1-D grid on axis 0 too. A plane is one index of axis 2. A field points at its
 * rank's first plane, with ghost planes just before and after its own. Where axis 0 or 1 is cut,
 * the planes have margins for the ghosts on that axis.
 *
 * The operator is a network: conductances join neighbours, and reaction terms tie nodes to zero.
 * grid/stencil.h defines it, and grid/steps.h the passes of the iterations.
 * grid/node_kernels.h has all other passes. */
#ifndef AR_GRID_KERNELS_H
#define AR_GRID_KERNELS_H

#include "base/box.h"
#include "base/kernel_table.h"
#include "base/sum.h"

typedef struct {
    int64_t n[3];
    bool periodic[3];
    bool cut[3]; /* the fields lack part of this axis, so a neighbour round it is a ghost */
    ar_box own;
    ar_storage storage; /* of every field */
} ar_subdomain;

/* The items of a field, from its first plane to its last. */
static inline int64_t ar_field_items(const ar_subdomain *sub) {
    return ar_length(sub->own.along[2]) * sub->storage.plane;
}

/* The shell has this thickness, by axis, on the sides that face ghosts. */
static inline ar_box_parts ar_shell_and_interior(const ar_subdomain *sub,
                                                 const int64_t thickness[3]) {
    int64_t sides[AR_SIDES];
    for (int side = 0; side < AR_SIDES; side++) {
        const int axis = side / 2;
        const ar_range own = sub->own.along[axis];
        const bool at_end = side % 2 ? own.end == sub->n[axis] : own.begin == 0;
        sides[side] = sub->cut[axis] && (sub->periodic[axis] || !at_end) ? thickness[axis] : 0;
    }
    return ar_split_box(sub->own, sides);
}

/* A caller's array has no room for ghost planes, so they may lie apart: the lower ones just before
 * `below`, and the upper ones from `above` on. */
typedef struct {
    const void *own, *below, *above;
} ar_ghosted_array;

/* The rows of an axis's table, each with an entry for every index along it. */
enum {
    AR_LOWER, /* conductance for unit area, to the neighbour on each side */
    AR_UPPER,
    AR_WIDTH,     /* of the node's cell; 0 on a fixed face */
    AR_REACTION,  /* for unit area, as are the next two */
    AR_INFLOW,    /* through a face */
    AR_SLOPE,     /* the same, to be multiplied by the coefficient */
    AR_HALF_CELL, /* conductance from a cell's centre to its face, to be multiplied by the
                     coefficient */
    AR_CELL,      /* the width, on fixed faces too */
    AR_GAP,       /* to the upper neighbour */
    AR_EQUAL_RUN, /* at least so many entries from this one on are equal in every other row */
    AR_TABLE_ROWS
};

typedef enum {
    AR_SEPARABLE, /* the tables say everything */
    AR_NODAL,     /* the tables, a mask of fixed nodes, and perhaps coefficients and a shift at each
                     node */
    AR_GENERAL,   /* the same, with any of the extras below. No pass is tuned for it */
    AR_STORED     /* f32 fields hold every conductance: multigrid's form of the last two */
} ar_operator_form;

/* The mask's values. */
enum {
    AR_FREE_NODE,
    AR_FIXED_NODE,
    AR_PINNED_NODE,   /* holds a floating region at 0, and changes no conductance */
    AR_INSULATED_NODE /* is no part of the problem */
};

typedef struct {
    ar_subdomain subdomain;
    ar_operator_form form;
    const void *tables[3];
    const uint8_t *fixed;
    ar_ghosted_array coefficients[3]; /* by axis; where one is absent, the table has it */
    double coefficient_scale;
    ar_ghosted_array shifts; /* a cell loses (this, or else 1) x `shift` x volume x u */
    double shift;

    bool stretched;     /* the tables' widths and gaps vary */
    bool weighs_cells;  /* and the coefficient belongs to cells, so their widths weigh its mean */
    const void *phases; /* if not NULL, the coefficients' arrays hold a byte that indexes these */
    const void *transfers[AR_SIDES]; /* of a whole Robin face; each multiplies the table's */

    float *face_coefficients[3]; /* to the upper neighbour */
    float *reaction[3]; /* by the axis they act along; once a level is complete, all in the first */
} ar_operator;

/* A node's cell takes in (value - shift) x factor x volume. */
typedef struct {
    ar_ghosted_array values; /* or, if values.own is NULL, `constant` */
    double constant, shift, factor;
} ar_source_term;

/* What the task of every pass begins with: its nodes, and where in the back end's memory to add up
 * its terms and to raise the magnitude key of their peak. Either of those may be NULL. */
#define AR_NODES                                                                                   \
    ar_operator a;                                                                                 \
    ar_box box;                                                                                    \
    ar_sum *sum;                                                                                   \
    int64_t *peak

/* What each pass of an iteration stores in `out` and what it sums. A is the operator and b the
 * inflow. */
typedef enum {
    AR_JACOBI,          /* in + weight (b - A in) / diagonal */
    AR_RESIDUAL,        /* weight (b - A in), copied to `narrow`; sums squares, finds the peak */
    AR_PAP,             /* sums in . A in */
    AR_UPDATE_RESIDUAL, /* out - alpha A in, copied to `narrow`; sums squares */
    AR_APPLY,           /* A in */

    /* The preconditioner's, in f32 only. `other` is the right-hand side. */
    AR_SMOOTH_FROM_ZERO, /* weight other / diagonal */
    AR_SMOOTH,           /* in + weight (other - A in) / diagonal */
    AR_POST_SMOOTH,      /* the same; sums out . other */
    AR_DEFECT            /* other - A in */
} ar_step;

typedef struct {
    AR_NODES;
    ar_step step;
    ar_source_term source;
    const double *source_shift; /* if not NULL, the source's, in the back end's memory */
    const void *in, *other;
    void *out;
    /* If not NULL, a residual's f32 copy, and AR_SMOOTH_FROM_ZERO of it, which saves that pass. */
    float *narrow, *presmoothed;
    const double *alpha;
    double weight, presmooth_weight;
} ar_pass;

typedef struct {
    void (*pass)(ar_device *, const ar_pass *);
} ar_grid_kernels;

AR_KERNEL_TABLE(ar_grid_kernels)

#endif
