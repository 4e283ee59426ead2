/* The passes over a grid that a solve makes once or so.
 *
 * Most are node steps: a formula `double ar_NAME(const TYPE *, const ar_site *)`, which stores for
 * itself, and gives a term for the sum and the peak. grid/node_steps.h has the
 * formulas, and each back end has one loop for them all. */
#ifndef AR_GRID_NODE_KERNELS_H
#define AR_GRID_NODE_KERNELS_H

#include "base/kernel_table.h"
#include "base/steps.h"
#include "grid/kernels.h"

/* A face whose value varies. For unit area a node takes in its value times the sum of `inflow`, of
 * `slope` times the coefficient and, if it is `tied`, of its conductance to the face. */
typedef struct {
    const void *values; /* of the whole face; NULL if it has none */
    double inflow, slope;
    bool tied;
} ar_face_array;

/* The boundary conditions, by internal axis with the lower face first, and the fixed nodes. */
typedef struct {
    double values[6];
    bool dirichlet[6];
    ar_face_array arrays[6];
    const void *fixed_values; /* NaN where a node is free; or NULL */
} ar_conditions;

/* Fixed nodes get their values, and the others `in` or 0, each less its shift. */
typedef struct {
    AR_NODES;
    ar_conditions given;
    const void *in;
    void *out; /* for mark_node, the mask */
    double free_shift, fixed_shift;
} ar_start;

/* The source, perhaps with the inflow of the faces' arrays. */
typedef struct {
    AR_NODES;
    ar_conditions given;
    ar_source_term source;
    bool with_faces;
    void *out;
} ar_folding;

/* As a part, after the six faces: the fixed nodes. */
enum { AR_BY_MASK = 6 };

typedef struct {
    AR_NODES;
    ar_conditions given;
    ar_source_term source;
    const void *u;
    int part;
    bool magnitudes;
    const void *electrodes; /* if not NULL, only the fixed nodes with this label count */
    double electrode;
} ar_flux;

/* `weight` times the difference along an axis, into every `stride`th item. */
typedef struct {
    AR_NODES;
    const void *u;
    void *out;
    int axis, stride;
    double weight;
} ar_gradient;

/* For the steps that need no more than a field or two. */
typedef struct {
    AR_NODES;
    void *u;
    const void *other;
    double weight;
    bool magnitudes;
} ar_field_step;

/* The operator in its stored form. */
typedef struct {
    AR_NODES;
    float *face_coefficients[3], *reaction[3];
} ar_export;

#define AR_NODE_STEPS(STEP)                                                                        \
    STEP(start_node, ar_start)                                                                     \
    STEP(mark_node, ar_start)                                                                      \
    STEP(fold_source_at, ar_folding)                                                               \
    STEP(node_flux, ar_flux)                                                                       \
    STEP(node_gradient, ar_gradient)                                                               \
    STEP(node_change, ar_field_step)                                                               \
    STEP(rounding_floor, ar_field_step)                                                            \
    STEP(absorption, ar_field_step)                                                                \
    STEP(live_volume, ar_field_step)                                                               \
    STEP(conducting_volume, ar_field_step)                                                         \
    STEP(blank_insulator, ar_field_step)                                                           \
    STEP(export_node, ar_export)

/* What a pass has found. It starts as zeros, and the extremes are kept so that they may. */
typedef struct {
    ar_sum sum;
    uint64_t hashes;
    int64_t peak;
    uint64_t most, negated_least; /* order keys plus 2^63 */
} ar_tally;

/* One trip through a field, which may change it on the way. A node's value is that of `in`, or else
 * `constant`; plus that of `plus`; less `shift` and the number at `less`. All pointers may be NULL.
 */
typedef struct {
    ar_operator a;
    const void *in, *plus;
    double constant, shift;
    const double *less;
    void *out;
    /* The sum is of volume x value outside insulators, and the extremes ignore NaN. */
    ar_tally *tally;
    ar_sum *magnitudes; /* the sum of those terms' */
    bool hashing;       /* as for a digest */
} ar_survey;

/* The mean of a survey, where the back end's kernels can take it from. */
typedef struct {
    const ar_sum *sum;
    double cells, *mean;
} ar_averaging;

#define AR_DECLARE_NODE_STEP(name, type) void (*(name))(ar_device *, const type *);

typedef struct {
    AR_NODE_STEPS(AR_DECLARE_NODE_STEP)
    void (*survey)(ar_device *, const ar_survey *);
    void (*average)(ar_device *, const ar_averaging *);
} ar_node_kernels;

AR_KERNEL_TABLE(ar_node_kernels)

#endif
