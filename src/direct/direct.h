/* The direct solver. A library factors the matrix in f64, led by the first rank, and refinement
 * then gives the exact solution, rounded. So x does not depend on the library or its threads.
 * Functions are collective, and end in an agreement. */
#ifndef AR_DIRECT_DIRECT_H
#define AR_DIRECT_DIRECT_H

#include "sparse/matrix.h"

typedef enum {
    AR_UNANALYSED,
    AR_ANALYSED, /* the costs below are known */
    AR_FACTORED,
    AR_TOO_LARGE,
    AR_ZERO_PIVOT
} ar_direct_state;

typedef struct {
    ar_direct_state state;
    double flops, bytes; /* as the analysis predicts */
    double condition;    /* of the matrix with rows of equal 1-norm, in the infinity norm */
    bool contracts;      /* refinement takes any error to 0 */
    bool singular;       /* a pivot is 0, or refinement has found a null vector */
    double error;        /* of the last solve, over the largest entry; NaN unless it contracts */
} ar_direct_facts;

/* Start from {0}. All but `factors` is alike on all ranks. */
typedef struct {
    bool is_complex; /* each 2 x 2 block [a -b; b a] stands for a + ib */
    struct ar_factors *factors;
    ar_direct_facts known;
} ar_direct;

bool ar_have_direct_solver(void);
/* Goes as far as it can without a factorisation of more than `most_flops`. The factors live in the
 * pool's present scope, and on one rank they refer to the matrix's arrays. */
bool ar_factor(ar_direct *, const ar_sparse *, double most_flops);
bool ar_solve_by_factors(ar_direct *, const ar_sparse *, const void *b, void *x);

#endif
