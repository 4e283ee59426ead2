/* The steps behind the error bound, which solve/kernels.c defines. */
#ifndef AR_SOLVE_KERNELS_H
#define AR_SOLVE_KERNELS_H

#include "sparse/kernels.h"

/* The vectors that a step of a solve's error bound uses; x has its ghosts. */
typedef struct {
    ar_given_rows a;
    const void *x, *b, *weights;
    void *out;
    double scale;
} ar_residual_task;

/* A survey adds up these marks: a row does not sum to 0; it has an entry of its diagonal's sign. */
#define AR_NONZERO_SUM INT64_C(1)
#define AR_SIGN_OF_DIAGONAL (INT64_C(1) << 32)

#define AR_BOUND_STEPS(STEP)                                                                       \
    STEP(subtract_accurately, ar_residual_task)                                                    \
    STEP(unweigh, ar_residual_task)

#define AR_BOUND_COUNTS(STEP) STEP(survey_row, ar_residual_task)

typedef struct {
    AR_BOUND_STEPS(AR_DECLARE_STEP)
    AR_BOUND_COUNTS(AR_DECLARE_COUNT)
} ar_bound_kernels;

AR_KERNEL_TABLE(ar_bound_kernels)

#endif
