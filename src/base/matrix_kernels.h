/* One rank's rows of a square matrix, and products with them.
 * numerics/matrix_rows.h has the formulas. */
#ifndef AR_BASE_MATRIX_KERNELS_H
#define AR_BASE_MATRIX_KERNELS_H

#include "base/krylov_kernels.h"

/* The order of a row's sum depends on its length alone. A short row is summed from left to right. A
 * longer one is cut into segments, each summed in AR_ROW_LANES interleaved parts that are joined
 * pairwise; the segments are then added from left to right. */
enum { AR_SHORT_ROW = 64, AR_ROW_SEGMENT = 4096, AR_ROW_LANES = 32 };

typedef struct {
    int64_t row, start; /* local; `start` counts entries */
} ar_row_segment;

/* A vector that the matrix multiplies has `below` ghosts, the rank's own entries, then the other
 * ghosts, all in global order. Pointers to it are to its own entries. */
typedef struct {
    int64_t order, first_row, rows, entries;
    const void *values;
    const int64_t *row_starts, *columns; /* NULL if dense */

    const int64_t *ghosts; /* their global indices */
    int64_t ghost_count, below;
    int32_t *local_columns;  /* of each entry's column in such a vector */
    int32_t *first_segments; /* of each long row */
    uint8_t *is_boundary;    /* whether a row needs a ghost or is long */
    void *inverse_diagonal;  /* 1 where the diagonal is 0 */
    ar_row_segment *segments;
    void *segment_sums;
    int64_t segment_count, bandwidth;
} ar_matrix;

/* The first four combine by maximum; a row is kept as its distance from INT64_MAX. */
typedef struct {
    int64_t misplaced, infinite; /* the first row with columns out of order or range; not finite */
    int64_t zero_diagonal;       /* the first row with 0 on the diagonal */
    int64_t bandwidth;
    int64_t negatives; /* on the diagonal */
    int64_t asymmetry; /* a wrapping sum of hashes, in which mirror images cancel */
    int64_t foreign;   /* entries whose column is another rank's */
    int64_t segments;
} ar_inspection;

enum { AR_INSPECTION_MAXIMA = 4, AR_INSPECTION_WORDS = sizeof(ar_inspection) / sizeof(int64_t) };

typedef enum {
    AR_MULTIPLY, /* out = A x */
    AR_SUBTRACT, /* out = weight (b - A x) */
    AR_RELAX     /* out = x + weight (b - A x) / diagonal; sums nothing */
} ar_row_step;

typedef enum { AR_ALL_ROWS, AR_INTERIOR_ROWS, AR_BOUNDARY_ROWS } ar_row_choice;

typedef struct {
    ar_row_step step;
    ar_row_choice rows;
    const void *x, *b;
    void *out;
    double weight;
    ar_dot_request request;
} ar_row_pass;

typedef struct ar_matrix_kernels {
    /* Also fills `inverse_diagonal`. */
    ar_inspection (*inspect)(ar_device *, const ar_matrix *);
    /* Lists the foreign columns, in any order; fills `segments`, `first_segments` and
     * `is_boundary`. */
    void (*list)(ar_device *, const ar_matrix *, int64_t *foreign);
    /* Fills `local_columns`. */
    void (*localise)(ar_device *, const ar_matrix *);
    /* out[i] = x[send_indices[i]] */
    void (*pack)(ar_device *, const void *x, const int64_t *send_indices, int64_t count, void *out);

    /* Fills zeroed `weights` with 1 over each row's largest magnitude, or 1 for a row of zeros. */
    void (*weigh_rows)(ar_device *, const ar_matrix *, void *weights);

    void (*multiply)(ar_device *, const ar_matrix *, const ar_row_pass *);
    /* On a matrix that is whole: from 1 to `most` sweeps from x to out. Returns how many. */
    int64_t (*relax)(ar_device *, const ar_matrix *, const ar_row_pass *, int64_t most);
} ar_matrix_kernels;

#endif
