/* -div(a grad u) + c u = f on a grid. Include anyrank.h, not this file. */
#ifndef ANYRANK_POISSON_H
#define ANYRANK_POISSON_H

#include "anyrank/context.h"

typedef enum {
    ANYRANK_FACE_FIXED = 0, /* u = value */
    ANYRANK_FACE_NEUMANN,   /* outward du/dn = value */
    ANYRANK_FACE_FLUX,      /* a du/dn = value, an inflow */
    ANYRANK_FACE_ROBIN,     /* -a du/dn = transfer (u - value) */
    ANYRANK_FACE_PERIODIC   /* both faces of a pair; all nodes are distinct */
} anyrank_face_kind;

typedef struct {
    anyrank_face_kind kind;
    double value, transfer;
} anyrank_face;

enum { ANYRANK_LEFT, ANYRANK_RIGHT, ANYRANK_BOTTOM, ANYRANK_TOP, ANYRANK_FRONT, ANYRANK_BACK };

typedef enum {
    ANYRANK_POISSON_MULTIGRID = 0, /* geometric, within conjugate gradients */
    ANYRANK_POISSON_JACOBI,
    ANYRANK_POISSON_DIRECT, /* by transforms, for constant a and c, with no fixed nodes or Robin
                               faces */
    ANYRANK_POISSON_AMG,    /* algebraic multigrid by aggregation, for coefficients that jump */
    ANYRANK_POISSON_AUTO    /* direct where it applies, else one of the multigrids */
} anyrank_poisson_method;

typedef enum {
    ANYRANK_CENTERING_AUTO = 0, /* cells for `effective`, and else nodes */
    ANYRANK_NODES,              /* the outer values lie on the faces */
    ANYRANK_CELLS               /* they lie half a spacing within, as an image's pixels do */
} anyrank_centering;

typedef enum {
    ANYRANK_ALONG_X = 1,
    ANYRANK_ALONG_Y = 2,
    ANYRANK_ALONG_Z = 4,
    ANYRANK_ALONG_ALL = 8,
    ANYRANK_AS_TENSOR = 16 /* instead: the grid is one cell of a periodic material */
} anyrank_directions;

/* What the nodes with this label get. The label NaN stands for all that are not listed. */
typedef struct {
    double label, value;
} anyrank_labelled;

enum { ANYRANK_SLABS = -1 };

/* Arrays are stored [z][y][x], boundary nodes included. */
typedef struct {
    size_t size;
    int64_t nodes[3];  /* x, y, z; 0 for an axis that is absent; all 0 to take an array's */
    double spacing[3]; /* all 0: 1 / (largest size - 1), for cells 1 / largest size */
    /* Unless it is all 0, such a spacing gets these ratios, and the longest side is still 1. */
    double voxel_size[3];
    anyrank_face faces[6];
    anyrank_type precision;

    double coefficient, source;                  /* each serves where its array is NULL */
    const anyrank_array *coefficients, *sources; /* the first may be of a narrow type, such as U8 */
    const anyrank_array *fixed; /* holds nodes at its values; NaN where they are free */
    const anyrank_array *initial;
    bool remove_mean; /* balance the source of a problem in which nothing is fixed */
    bool gradient;

    anyrank_poisson_method method;
    double tolerance;       /* on the residual over that of a zero start; 0: 1e-8, in f32 1e-4 */
    int64_t max_iterations; /* 0: 1000, for Jacobi 1e6 */
    int64_t iterations;     /* if not negative, exactly this many, with no stop test */

    /* Jacobi only. */
    double omega;
    double max_update;   /* if positive, stop on the largest change of a sweep instead */
    int64_t check_every; /* sweeps between stop tests; 0: 240 */
    int64_t block;       /* most sweeps for each trip to memory; 0: the fastest. Changes no bit */

    /* The ranks along x, y and z. All 0 makes the halos smallest, and ANYRANK_SLABS as the first
     * keeps each rank's rows. Arrays come and go as rows either way. It changes no bit. */
    int64_t decomposition[3];

    anyrank_centering centering;
    double shift; /* c, where `shifts` is NULL */
    const anyrank_array *shifts;
    /* Along x, y and z, these replace the coefficient: an array, or else a number that is not 0. */
    double axis_coefficient[3];
    const anyrank_array *axis_coefficients[3];
    /* With these, the coefficients' arrays hold labels. */
    const anyrank_labelled *phases;
    int64_t phase_count;
    /* Nodes with a label above 0 are fixed at its voltage, or at 0 if it has none. */
    const anyrank_array *electrodes;
    const anyrank_labelled *voltages;
    int64_t voltage_count;
    /* Each replaces a face's `value`, and has the grid's shape without that face's axis. */
    const anyrank_array *face_values[6];

    /* Each of these makes several solves, and so takes no plan and no checkpoint. */
    bool capacitance;
    /* A sum of anyrank_directions. For each, holds its faces at 1 and 0, and closes the others. */
    int effective;

    /* Along x, y and z, each cell's width or, for nodes, each gap. It replaces that spacing. */
    const anyrank_array *widths[3];
    /* Each replaces a Robin face's `transfer`, as `face_values` do its value. */
    const anyrank_array *face_transfers[6];
    /* With a `solution` u of this problem and the derivative of some loss by it, the call solves
     * the adjoint problem instead, and gives the loss's other derivatives. */
    const anyrank_array *solution, *adjoint;
} anyrank_poisson_options;

#define ANYRANK_POISSON_OPTIONS                                                                    \
    {                                                                                              \
        .size = sizeof(anyrank_poisson_options), .precision = ANYRANK_F64, .coefficient = 1,       \
        .method = ANYRANK_POISSON_AUTO, .iterations = -1, .omega = 1                               \
    }
/* Local. Does what the macro does; `size` is that of your struct. */
void anyrank_poisson_options_init(anyrank_poisson_options *options, size_t size);

typedef struct {
    size_t size;
    anyrank_outcome outcome;
    double residual; /* the true one, over that of a zero start */
    double min, max, mean;
    double flux[7];    /* inflow through each face, then from the `fixed` nodes */
    double source;     /* its integral over the domain, which the fluxes balance */
    double spacing[3]; /* as used */
    /* u is NaN in insulators. Split by rows, in the back end's memory. The gradient has a last axis
     * for x, y, z. */
    anyrank_array u, gradient;
    uint64_t digest;       /* of u, as anyrank_digest gives it */
    anyrank_array history; /* replicated, on the host: iteration, residual or largest change */
    /* How far a value of u may be from the exact discrete solution; NaN if Jacobi has not
     * converged. */
    double error_estimate;
    int64_t decomposition[3]; /* as used; 1 on an axis that is absent */

    anyrank_poisson_method method; /* the one that ran */
    anyrank_centering centering;   /* as used */
    double absorbed;               /* the integral of c u, which the fluxes balance too */
    int64_t floating_regions;      /* those that nothing fixed is joined to. Each has zero mean */
    /* Replicated, on the host, by rising label. The first has a label, a voltage and a flux in each
     * row. Entry i, j of the second is the flux from electrode i with j at 1 and all else at 0. */
    anyrank_array electrodes, capacitance;
    /* By axis, the uniform coefficient that carries the same flux; NaN where it was not asked for.
     * With one conducting phase, its share of the volume and share x a / effective; else NaN. */
    double effective[3], share, tortuosity[3];
    anyrank_array effective_tensor; /* replicated, on the host; in the order x, y, z */
    /* With `adjoint`, and split as u is. The second needs an array of `coefficients`. */
    anyrank_array source_gradient, coefficient_gradient;
    anyrank_array widths[3]; /* of the axes that are stretched; replicated, on the host */
} anyrank_poisson_result;

#define ANYRANK_POISSON_RESULT                                                                     \
    { .size = sizeof(anyrank_poisson_result) }
/* Local. Does what the macro does; `size` is that of your struct. */
void anyrank_poisson_result_init(anyrank_poisson_result *result, size_t size);

/* Collective. Solves one problem. */
anyrank_status anyrank_poisson(anyrank_context *context, const anyrank_poisson_options *options,
                               anyrank_poisson_result *result);
/* Local. Frees and clears the result's arrays. */
void anyrank_poisson_free(anyrank_context *context, anyrank_poisson_result *result);

/* A plan keeps the operator and its multigrid levels for many sources. */
typedef struct anyrank_poisson_plan anyrank_poisson_plan;

/* Collective. The arrays of the operator must stay as they are while the plan lives. `sources`
 * and `initial` only suggest the grid and its split. */
anyrank_status anyrank_poisson_plan_create(anyrank_context *context,
                                           const anyrank_poisson_options *options,
                                           anyrank_poisson_plan **plan);
/* Collective. Either array may be NULL: for the options' `source`, and for a zero start. */
anyrank_status anyrank_poisson_plan_solve(anyrank_poisson_plan *plan, const anyrank_array *sources,
                                          const anyrank_array *initial,
                                          anyrank_poisson_result *result);
/* Collective. The same for the options `solution` and `adjoint`. */
anyrank_status anyrank_poisson_plan_differentiate(anyrank_poisson_plan *plan,
                                                  const anyrank_array *solution,
                                                  const anyrank_array *adjoint,
                                                  anyrank_poisson_result *result);
/* Collective. Gives the plan other options on the same grid, such as a new coefficient or shift.
 * After an error it is as it was. */
anyrank_status anyrank_poisson_plan_update(anyrank_poisson_plan *plan,
                                           const anyrank_poisson_options *options);
/* Local. NULL is fine. Results outlive their plan. */
void anyrank_poisson_plan_destroy(anyrank_poisson_plan *plan);

#endif
