/* The steps behind the error bound, the block size and complex systems, which solve/kernels.c
 * defines. */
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

enum { AR_LARGEST_BLOCK = 6 };

/* Every `stride`-th row of the caller's matrix, and a number of unknowns that a node may have. */
typedef struct {
    ar_given_rows a;
    int64_t first, stride, size;
} ar_block_sample;

/* A complex matrix, and its real form. */
typedef struct {
    ar_given_rows given;
    int64_t *starts, *columns; /* NULL if it is dense */
    void *values;
} ar_embedding;

/* The caller's table, and one in which its imaginary parts have rows or columns of their own. */
typedef struct {
    void *given, *parted;
    int64_t columns;
    bool is_complex, by_rows, back;
} ar_parting;

#define AR_SOLVE_STEPS(STEP)                                                                       \
    STEP(embed_row, ar_embedding)                                                                  \
    STEP(part_number, ar_parting)                                                                  \
    STEP(subtract_accurately, ar_residual_task) STEP(unweigh, ar_residual_task)

#define AR_SOLVE_COUNTS(STEP) STEP(survey_row, ar_residual_task) STEP(fits_blocks, ar_block_sample)

typedef struct {
    AR_SOLVE_STEPS(AR_DECLARE_STEP)
    AR_SOLVE_COUNTS(AR_DECLARE_COUNT)
} ar_solve_kernels;

AR_KERNEL_TABLE(ar_solve_kernels)

#endif
