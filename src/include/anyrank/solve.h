/* Square linear systems. Include anyrank.h, not this file. */
#ifndef ANYRANK_SOLVE_H
#define ANYRANK_SOLVE_H

#include "anyrank/context.h"

typedef enum {
    ANYRANK_SOLVE_AUTO = 0, /* factors if that is cheap, else iterates, and falls back on either */
    ANYRANK_SOLVE_JACOBI,
    ANYRANK_SOLVE_CG,
    ANYRANK_SOLVE_BICGSTAB,
    ANYRANK_SOLVE_DIRECT, /* gives the exact solution, rounded, by factors */
    ANYRANK_SOLVE_GMRES,
    ANYRANK_SOLVE_MINRES
} anyrank_solve_method;

typedef enum {
    ANYRANK_PRECONDITIONER_AUTO = 0, /* for CG, BiCGSTAB and MINRES by name, the diagonal */
    ANYRANK_PRECONDITIONER_AMG,      /* algebraic multigrid */
    ANYRANK_PRECONDITIONER_JACOBI,   /* the diagonal */
    ANYRANK_PRECONDITIONER_NONE
} anyrank_preconditioner;

typedef struct {
    size_t size;
    /* With only `solution`, b is computed from it. With neither, the solution is all ones.
     * The three arrays may have several columns, each for a solve of its own. */
    const anyrank_array *rhs, *solution;
    const anyrank_array *initial;
    anyrank_solve_method method;
    /* On |b - A x| / |b|; 0: 1e-8, in f32 1e-4. No entry of x may be off by more than 1000 times
     * this (in f32 100 times) of the largest. */
    double tolerance;
    int64_t max_iterations; /* 0: 1e5 */
    int64_t iterations;     /* if not negative, exactly this many, with no stop test */

    /* Jacobi only. */
    double omega;
    int64_t check_every; /* sweeps between stop tests; 0: 240 */
    int64_t block;       /* most sweeps in one GPU kernel; 0: the fastest. Changes no bit */

    anyrank_preconditioner preconditioner;
    int64_t block_size; /* unknowns a node, which multigrid coarsens apart; 0: find them */
    int64_t restart;    /* GMRES's most directions; 0: 30 */
    bool singular;      /* any solution will do, so the residual alone decides the stop */
    /* Instead of solving, multiply these columns by the approximate inverse that a solve would
     * begin with. */
    const anyrank_array *precondition;
} anyrank_solve_options;

#define ANYRANK_SOLVE_OPTIONS                                                                      \
    { .size = sizeof(anyrank_solve_options), .iterations = -1, .omega = 1 }
/* Local. Does what the macro does; `size` is that of your struct. */
void anyrank_solve_options_init(anyrank_solve_options *options, size_t size);

typedef struct {
    size_t size;
    anyrank_outcome outcome;
    anyrank_solve_method method; /* the one that finished */
    double residual;             /* the true one, relative */
    double rms_residual;
    double rms_error;      /* NaN unless the solution is known */
    anyrank_array x;       /* split like the matrix, in the back end's memory */
    anyrank_array history; /* replicated, on the host: iteration, residual */

    anyrank_preconditioner preconditioner; /* of the method that finished */
    const char *reason;                    /* why that method ran; a text that lasts */
    double condition; /* estimates || |A^-1| |A| ||, roughly if it iterated; NaN if unknown */
    int64_t levels;   /* multigrid's, or 0 */
    double operator_complexity; /* the entries of all levels over the matrix's */
    /* Bounds the error of any entry of x, over the largest entry. NaN if none was sought or found.
     */
    double error_estimate;
    bool renumbered;    /* the solver worked in an order of its own; x is in the caller's */
    int64_t block_size; /* as given or found, if multigrid ran; else 0 */
} anyrank_solve_result;

#define ANYRANK_SOLVE_RESULT                                                                       \
    { .size = sizeof(anyrank_solve_result) }
/* Local. Does what the macro does; `size` is that of your struct. */
void anyrank_solve_result_init(anyrank_solve_result *result, size_t size);

/* Collective. Solves A x = b for a sparse or dense A, in A's precision. If any array is complex, so
 * is x. */
anyrank_status anyrank_solve(anyrank_context *context, const anyrank_array *matrix,
                             const anyrank_solve_options *options, anyrank_solve_result *result);
/* Local. Frees and clears the result's arrays. */
void anyrank_solve_free(anyrank_context *context, anyrank_solve_result *result);

/* Keeps a copy of a matrix, and its factors or multigrid levels, for many right sides. */
typedef struct anyrank_solve_plan anyrank_solve_plan;

/* Collective. The options' arrays are not used. */
anyrank_status anyrank_solve_plan_create(anyrank_context *context, const anyrank_array *matrix,
                                         const anyrank_solve_options *options,
                                         anyrank_solve_plan **plan);
/* Collective. `rhs` and `initial` are as in the options, and may be NULL. */
anyrank_status anyrank_solve_plan_solve(anyrank_solve_plan *plan, const anyrank_array *rhs,
                                        const anyrank_array *initial, anyrank_solve_result *result);
/* Collective. The same for the option `precondition`. */
anyrank_status anyrank_solve_plan_precondition(anyrank_solve_plan *plan,
                                               const anyrank_array *columns,
                                               anyrank_solve_result *result);
/* Collective. Gives the plan another matrix of the same order. After an error it is as it was. */
anyrank_status anyrank_solve_plan_update(anyrank_solve_plan *plan, const anyrank_array *matrix);
/* Local. It accepts NULL. */
void anyrank_solve_plan_destroy(anyrank_solve_plan *plan);

#endif
