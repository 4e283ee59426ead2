/* One pass over a matrix for all four norms. norm/fixed_point.h has the arithmetic. */
#ifndef AR_NORM_KERNELS_H
#define AR_NORM_KERNELS_H

#include "base/codes.h"
#include "base/kernel_table.h"
#include "base/steps.h"

/* A fixed-point sum of magnitudes: two limbs, each kept as two words so that it cannot overflow.
 * Totals add word by word. */
enum { AR_TOTAL_WORDS = 4 };

typedef struct {
    int64_t words[AR_TOTAL_WORDS];
} ar_fixed_total;

/* What a pass has seen. The first four are magnitude keys, and combine by maximum. */
typedef struct {
    int64_t part;    /* largest real or imaginary part, before scaling */
    int64_t modulus; /* largest modulus of a complex entry; this and the next two are scaled */
    int64_t row, column;
    ar_fixed_total squares;
} ar_norm_tally;

typedef struct {
    const void *values;
    const int64_t *row_starts, *columns; /* NULL if dense */
    bool complex_values;
} ar_norm_operand;

/* A panel is a run of columns of this rank's rows of `matrix` less `minus`. */
typedef struct {
    ar_norm_operand matrix, minus; /* minus.values may be NULL */
    int64_t rows, columns;
    int64_t first, width;
    double scale; /* brings every part below 1/2 */
    /* Partial sums are added to these. Where one is NULL they go straight into the tally, which is
     * right if they are whole. */
    ar_fixed_total *row_totals;    /* one for each row */
    ar_fixed_total *column_totals; /* one for each column of the panel */
    ar_norm_tally *tally;
    /* Only a dense matrix without `minus` has a pitch beyond its columns, or a code. */
    int64_t pitch;
    ar_code code;
} ar_norm_panel;

/* dense_panel sums rows of up to AR_WHOLE_SUM columns whole. In wider panels it sums columns of up
 * to as many rows whole. */
enum { AR_WHOLE_SUM = 256 };

/* A norm's operands as one real f64 matrix. An entry a + ib becomes the block [a -b; b a], which
 * keeps the singular values. */
typedef struct {
    ar_norm_panel operands;
    int64_t parts; /* 2 if they are complex, else 1 */
    int64_t *starts, *columns;
    double *values;
} ar_expansion;

/* Indices, and their places in a rising list that has them all. */
typedef struct {
    const int64_t *list, *indices;
    int64_t length, *places;
} ar_lookup;

#define AR_NORM_STEPS(STEP)                                                                        \
    STEP(measure_expanded_row, ar_expansion)                                                       \
    STEP(expand_row, ar_expansion)                                                                 \
    STEP(look_up, ar_lookup)                                                                       \
    STEP(carry_column, ar_norm_panel)

typedef struct {
    /* For dense operands that are both real or both complex. */
    void (*dense_panel)(ar_device *, const ar_norm_panel *);
    /* For any operands. The first panel sums the rows, whole, and the squares. */
    void (*general_panel)(ar_device *, const ar_norm_panel *);
    /* Raises the key *largest to that of the largest total. */
    void (*largest_total)(ar_device *, const ar_fixed_total *, int64_t count, int64_t *largest);
    AR_NORM_STEPS(AR_DECLARE_STEP)
} ar_norm_kernels;

AR_KERNEL_TABLE(ar_norm_kernels)

#endif
