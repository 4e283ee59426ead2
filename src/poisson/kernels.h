/* The node steps (grid/node_kernels.h) of what the verb finds besides u. */
#ifndef AR_POISSON_KERNELS_H
#define AR_POISSON_KERNELS_H

#include "grid/node_kernels.h"

typedef struct {
    AR_NODES;
    int axis; /* whose coefficient is divided by that of axis 2, or with `inverse` divides it */
    bool inverse;
} ar_roughness;

/* u is x[axis] plus a periodic field. */
typedef struct {
    AR_NODES;
    int axes[2];
    double spacing[3], source_factor;
    void *fields[2];
} ar_cell_problem;

typedef struct {
    AR_NODES;
    ar_conditions given;
    bool of_axis[3], neumann[AR_SIDES]; /* where the coefficient that is varied applies */
    const void *u, *adjoint;
    double weight;
    void *out;
} ar_adjoint_step;

/* Gives each of a field's values its slot in a table of AR_MOST_PHASES (base/hash.h). */
enum { AR_MOST_PHASES = 256 };

typedef struct {
    const void *values;
    int64_t *keys;
    void *phases;
    uint8_t *labels;
} ar_phase_coding;

#define AR_POISSON_STEPS(STEP)                                                                     \
    STEP(largest_jump, ar_roughness)                                                               \
    STEP(axis_ratio, ar_roughness)                                                                 \
    STEP(cell_source, ar_cell_problem)                                                             \
    STEP(cell_energy, ar_cell_problem)                                                             \
    STEP(dissipation, ar_field_step)                                                               \
    STEP(adjoint_source, ar_adjoint_step)                                                          \
    STEP(source_derivative, ar_adjoint_step)                                                       \
    STEP(coefficient_derivative, ar_adjoint_step)

typedef struct {
    AR_POISSON_STEPS(AR_DECLARE_NODE_STEP)
    AR_DECLARE_STEP(encode_phase, ar_phase_coding)
} ar_poisson_kernels;

AR_KERNEL_TABLE(ar_poisson_kernels)

#endif
