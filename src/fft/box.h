/* Solves a constant-coefficient Poisson problem on a box, by transforms along all axes but the last
 * and a tridiagonal system along that one. Its bits depend on neither the split nor the back end.
 * Axes and fields are as in grid/kernels.h. */
#ifndef AR_FFT_BOX_H
#define AR_FFT_BOX_H

#include "fft/kernels.h"
#include "fft/pencils.h"

/* The longest axis that can be transformed. */
#define AR_LONGEST_TRANSFORM (INT64_C(1) << 26)

typedef struct {
    ar_axis_ends ends[3]; /* an absent axis has one node */
    double edges[3];      /* their conductances */
    double shift;         /* what each node leaks, for unit volume */
    /* NULL, unless the last axis is stretched. Then each of its nodes' upper edge and width, in the
     * back end's memory and with AR_SEGMENT_EDGES more of each; and what ties its ends to 0. */
    const double *links, *widths;
    double end_widths[2], end_ties[2];
} ar_box_problem;

typedef struct {
    ar_box own;
    void *field; /* NULL if the stage works where the one before has */
    ar_exchange there, back;
} ar_box_stage;

typedef struct ar_box_solver {
    ar_comm *comm;
    anyrank_type type;
    ar_line_transform forward[2], inverse[2];
    ar_box_stage stages[AR_BOX_STAGES];
    ar_box_stage whole_chains; /* of the segments' ends */
    ar_chains segments, separators;
    int64_t own_segments;
} ar_box_solver;

/* Local. What a solver will hold on this rank, but for its tables. Only the problem's ends count.
 */
double ar_box_solver_bytes(ar_comm *, anyrank_type, const ar_box_problem *,
                           const ar_blocks *blocks);
/* Collective, and ends in an agreement. Fields will be split as `blocks`, and lie as `storage`. */
bool ar_plan_box_solver(ar_box_solver *, ar_comm *, anyrank_type, const ar_box_problem *,
                        const ar_blocks *blocks, ar_storage storage);
/* Collective. Replaces the cells' inflows by u, which is 0 on fixed nodes. If nothing holds u, the
 * inflows must add up to 0, and u is one solution of many. */
void ar_solve_box(ar_box_solver *, void *field);
/* Local. Gives up the solver's large arrays, after which it cannot be used. */
void ar_free_box_fields(const ar_box_solver *);

/* line.c. Local. Makes the tables of both ways. */
void ar_plan_line_transforms(ar_device *, anyrank_type, ar_axis_ends, ar_line_transform *forward,
                             ar_line_transform *inverse);

#endif
