/* Sparse LU by SuiteSparse's KLU. The first rank does the work, in f64 and on one thread, so that
 * nothing depends on the split. Functions are collective, and end in an agreement. */
#ifndef AR_SPARSE_DIRECT_H
#define AR_SPARSE_DIRECT_H

#include "sparse/matrix.h"

typedef enum {
    AR_UNANALYSED,
    AR_ANALYSED, /* the costs below are known */
    AR_FACTORED,
    AR_TOO_LARGE,
    AR_ZERO_PIVOT
} ar_direct_state;

/* Start from {0}. All but `lu` is alike on all ranks. */
typedef struct {
    struct ar_lu *lu;
    struct {
        ar_direct_state state;
        double flops, bytes; /* as the analysis predicts */
        double condition;    /* of the matrix with rows of equal 1-norm, in the infinity norm */
        bool contracts;      /* refinement takes any error to 0 */
        bool singular;       /* a pivot is 0, or refinement has found a null vector */
        double error; /* of the last solve, over the largest entry; NaN unless it contracts */
    } known;
} ar_direct;

bool ar_have_direct_solver(void);
/* Goes as far as it can without a factorisation of more than `most_flops`. */
bool ar_factor(ar_direct *, const ar_sparse *, double most_flops);
/* Refines x until it stops changing. */
bool ar_solve_by_factors(ar_direct *, const ar_sparse *, const void *b, void *x);

#endif
