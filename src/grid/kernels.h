/* The Poisson operator on one rank's block of a grid, and the passes over its nodes.
 *
 * Inside the library every grid has three axes, of which 0 is contiguous. A 2-D grid has one node
 * on axis 1, and a 1-D grid on axis 0 too. A plane is one index of axis 2. A field points at its
 * rank's first plane, with ghost planes just before and after its own. Where axis 0 or 1 is cut,
 * the planes have margins for the ghosts on that axis.
 *
 * The operator is a network: conductances join neighbours, and reaction terms tie nodes to zero.
 * grid/stencil.h defines it, and grid/steps.h the passes. */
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
    AR_EQUAL_RUN, /* how many entries from this one on are equal in every other row */
    AR_TABLE_ROWS
};

typedef enum {
    AR_SEPARABLE, /* the tables say everything */
    AR_NODAL,     /* the tables, a mask of fixed nodes, and perhaps coefficients and a shift at each
                     node */
    AR_STORED     /* f32 fields hold every conductance: multigrid's form of a nodal operator */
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
    float *face_coefficients[3]; /* to the upper neighbour */
    float *reaction[3]; /* by the axis they act along; once a level is complete, all in the first */
} ar_operator;

/* A node's cell takes in (value - shift) x factor x volume. */
typedef struct {
    ar_ghosted_array values; /* or, if values.own is NULL, `constant` */
    double constant, shift, factor;
} ar_source_term;

/* A face whose value varies. For unit area a node takes in its value times the sum of `inflow`, of
 * `slope` times the coefficient and, if it is `tied`, of its conductance to the face. */
typedef struct {
    const void *values; /* of the whole face; NULL if it has none */
    double inflow, slope;
    bool tied;
} ar_face_array;

/* A region is a set of free nodes that conductances join. Its label is the least of its nodes' own:
 * one of these two if the node is tied to a known value, and else its global index. */
enum { AR_TIED_BELOW = -2, AR_TIED = -1 };
/* A floating region's totals: its volume, a quantity, and that quantity's magnitude. Each is two
 * words in fixed point. */
enum { AR_REGION_TOTALS = 3, AR_REGION_WORDS = 2 * AR_REGION_TOTALS, AR_REGION_BITS = 26 };

typedef struct {
    int64_t *parents; /* of a forest that joins the rank's own nodes */
    int64_t *labels;  /* in the end, a floating region's place in `floating`, and else negative */
    int64_t count, *floating, *listed; /* the labels of floating regions, and how many are listed */
    int64_t *totals;
    const double *means;
} ar_regions;

/* What each pass stores in `out` and what it sums. A is the operator and b the inflow. */
typedef enum {
    AR_JACOBI,          /* in + weight (b - A in) / diagonal */
    AR_RESIDUAL,        /* weight (b - A in), copied to `narrow`; sums squares, finds the peak */
    AR_PAP,             /* sums in . A in */
    AR_UPDATE_RESIDUAL, /* out - alpha A in, copied to `narrow`; sums squares */

    /* The preconditioner's, in f32 only. `other` is the right-hand side. */
    AR_SMOOTH_FROM_ZERO, /* weight other / diagonal */
    AR_SMOOTH,           /* in + weight (other - A in) / diagonal */
    AR_POST_SMOOTH,      /* the same; sums out . other */
    AR_DEFECT,           /* other - A in */

    /* Made once or so in a solve. */
    AR_APPLY,  /* A in */
    AR_START,  /* where fixed, `other` or the face's value; elsewhere `in`, or 0; less their shifts
                */
    AR_MARK,   /* the mask of fixed nodes, from `other` and the faces */
    AR_EXPORT, /* fills the fields of `exported` */
    AR_CHANGE, /* finds the peak of in - other */
    AR_ROUNDING_FLOOR, /* sums the squares of weight x diagonal x in */
    AR_INTEGRAL,       /* sums volume x `in`, or x the source if that is NULL, outside insulators */
    AR_FLUX,        /* sums the inflow through face `part`; part 6 is the nodes fixed by `other` */
    AR_GRADIENT,    /* weight x the difference along axis `part`, into every `stride`th item */
    AR_JUMP,        /* finds the largest ratio of two neighbours' coefficients */
    AR_FOLD_FACES,  /* the source, with the face arrays' inflow added if `part` is 1 */
    AR_BLANK,       /* NaN in insulators; leaves the rest */
    AR_MEASURE_ROW, /* the number of entries in the node's row of A, into `starts` */
    AR_FILL_ROW,    /* those entries, into `columns` and as f64 into `out` */

    /* grid/region_steps.h explains these. */
    AR_SEED_REGIONS,
    AR_JOIN_REGIONS,
    AR_SPREAD_LABELS,
    AR_SETTLE_LABELS,
    AR_PIN_REGIONS,
    AR_NUMBER_REGIONS,
    AR_TOTAL_REGIONS,
    AR_SHIFT_REGIONS
} ar_step;

/* What AR_INTEGRAL sums, as its `part`: that; what the shift takes of `in`; the volume itself; the
 * volume in which the coefficient is not 0. */
enum { AR_OF_FIELD, AR_OF_SHIFT, AR_OF_ONE, AR_OF_CONDUCTOR };

typedef struct {
    ar_step step;
    ar_operator a;
    ar_source_term source;
    ar_box box;
    const void *in, *other;
    void *out;
    /* If not NULL, a residual's f32 copy, and AR_SMOOTH_FROM_ZERO of it, which saves that pass. */
    float *narrow, *presmoothed;
    const double *alpha;
    ar_sum *sum;     /* to add to, in the back end's memory, unless the host gets the result */
    bool magnitudes; /* sum those of the terms */
    double fixed_shift, free_shift;
    double weight, presmooth_weight;
    int part, stride;
    double face_values[6]; /* by internal axis, lower face first */
    float *exported[6];    /* face coefficients, then reaction terms */
    ar_face_array face_arrays[6];
    bool fixed_faces[6];
    const void *electrodes; /* if not NULL, AR_FLUX's part 6 is the nodes with this label */
    double electrode;
    ar_regions regions;
    int64_t *starts, *columns;
} ar_pass;

typedef struct {
    ar_sum sum;
    int64_t peak; /* a magnitude key */
} ar_pass_result;

typedef struct {
    /* `result` is on the host, or NULL. */
    void (*pass)(ar_device *, const ar_pass *, ar_pass_result *result);

    /* values += amount + more[i]; `more` may be NULL. */
    void (*add)(ar_device *, int64_t count, void *values, double amount, const void *more);
} ar_grid_kernels;

AR_KERNEL_TABLE(ar_grid_kernels)

#endif
