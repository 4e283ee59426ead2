/* Real square linear systems. Include anyrank.h, not this file. */
#ifndef ANYRANK_SOLVE_H
#define ANYRANK_SOLVE_H

#include "anyrank/context.h"

typedef enum {
    ANYRANK_SOLVE_AUTO = 0, /* CG if symmetric with a positive diagonal, else BiCGSTAB */
    ANYRANK_SOLVE_JACOBI,
    ANYRANK_SOLVE_CG, /* this and the next are preconditioned by the diagonal */
    ANYRANK_SOLVE_BICGSTAB
} anyrank_solve_method;

typedef struct {
    size_t size;
    /* With only `solution`, b is computed from it. With neither, the solution is all ones. */
    const anyrank_array *rhs, *solution;
    const anyrank_array *initial;
    anyrank_solve_method method;
    double tolerance;       /* on |b - A x| / |b|; 0: 1e-8, in f32 1e-4 */
    int64_t max_iterations; /* 0: 1e5 */
    int64_t iterations;     /* if not negative, exactly this many, with no stop test */

    /* Jacobi only. */
    double omega;
    int64_t check_every; /* sweeps between stop tests; 0: 240 */
    int64_t block;       /* most sweeps in one GPU kernel; 0: the fastest. Changes no bit */
} anyrank_solve_options;

#define ANYRANK_SOLVE_OPTIONS                                                                      \
    { .size = sizeof(anyrank_solve_options), .iterations = -1, .omega = 1 }

typedef struct {
    size_t size;
    anyrank_outcome outcome;
    anyrank_solve_method method; /* the one that finished */
    double residual;             /* the true one, relative */
    double rms_residual;
    double rms_error;      /* NaN unless the solution is known */
    anyrank_array x;       /* split like the matrix, in the back end's memory */
    anyrank_array history; /* replicated, on the host: iteration, residual */
} anyrank_solve_result;

#define ANYRANK_SOLVE_RESULT                                                                       \
    { .size = sizeof(anyrank_solve_result) }

/* Collective. Solves A x = b for a sparse or dense A, in A's precision. */
anyrank_status anyrank_solve(anyrank_context *context, const anyrank_array *matrix,
                             const anyrank_solve_options *options, anyrank_solve_result *result);
/* Local. Frees and clears the result's arrays. */
void anyrank_solve_free(anyrank_context *context, anyrank_solve_result *result);

#endif
