/* Products of one rank's rows of a matrix with a vector. sparse/matrix_rows.h has the formulas.
 */
#ifndef AR_SPARSE_MATRIX_KERNELS_H
#define AR_SPARSE_MATRIX_KERNELS_H

#include "base/kernel_table.h"
#include "krylov/kernels.h"
#include "sparse/csr.h"

/* The order of a row's sum depends on its length alone. A short row is summed from left to right. A
 * longer one is cut into segments, each summed in AR_ROW_LANES interleaved parts that are joined
 * pairwise; the segments are then added from left to right. */
enum { AR_SHORT_ROW = 64, AR_LONGEST_SHORT_ROW = 255, AR_ROW_SEGMENT = 4096, AR_ROW_LANES = 32 };

typedef struct {
    int64_t row, start; /* local; `start` counts entries */
} ar_row_segment;

/* A matrix laid out for products. The short rows lie in slices of AR_ROW_LANES rows, a row to a
 * lane with the longest first. A slice holds the first entry of each lane, then the second of each
 * that has one, and so on, so that lanes read neighbouring memory and nothing is padded.
 *
 * Where each row of a slice is the one before moved right by a column, as in a stencil, the slice
 * stores only its first row's columns. Long rows stay in `csr`. */
typedef struct {
    ar_csr csr; /* only its sizes are needed, unless there are long rows */
    int64_t short_row, slices;
    int64_t *value_starts, *column_starts; /* of each slice, and of the end */
    void *values;
    int32_t *columns;
    uint8_t *lengths;     /* of each lane's row; 0 for a long one */
    uint8_t *lanes;       /* of each row */
    uint8_t *is_boundary; /* whether a slice needs a ghost or has a long row */
    uint8_t *is_irregular;

    int64_t segment_count, *first_segments; /* of each row, and of the end; NULL if none */
    ar_row_segment *segments;
    void *segment_sums;
} ar_matrix;

/* The first five combine by maximum; a row is kept as its distance from INT64_MAX. */
typedef struct {
    int64_t misplaced, infinite; /* the first row with columns out of order or range; not finite */
    int64_t zero_diagonal;       /* the first row with 0 on the diagonal */
    int64_t bandwidth, longest_row;
    int64_t negatives; /* on the diagonal */
    int64_t asymmetry; /* a wrapping sum of hashes, in which mirror images cancel */
} ar_inspection;

enum { AR_INSPECTION_MAXIMA = 5, AR_INSPECTION_WORDS = sizeof(ar_inspection) / sizeof(int64_t) };

/* Rows of a square matrix as the caller gave them. */
typedef struct {
    ar_csr csr;
    int64_t order;
    const int64_t *columns; /* global; NULL if dense */
    void *inverse_diagonal; /* the inspection fills it, with 1 where the diagonal is 0 */
} ar_given_rows;

typedef enum {
    AR_MULTIPLY, /* out = A x */
    AR_ADD,      /* out = b + A x */
    AR_SUBTRACT, /* out = weight (b - A x) */
    AR_RELAX     /* out = x + weight inverse_diagonal (b - A x) */
} ar_row_step;

typedef enum { AR_ALL_ROWS, AR_INTERIOR_ROWS, AR_BOUNDARY_ROWS } ar_row_choice;

typedef struct {
    ar_row_step step;
    ar_row_choice rows;
    const void *x, *b, *inverse_diagonal;
    void *out;
    double weight;
    ar_dot_request request;
    int width; /* of x, b and out, if they are multivectors */
} ar_row_pass;

typedef struct {
    ar_inspection (*inspect)(ar_device *, const ar_given_rows *);
    /* out[i] = x[indices[i]], for items of 4 bytes or of whole words. */
    void (*pack)(ar_device *, const void *x, const int32_t *indices, int64_t count, int bytes,
                 void *out);
    /* Fills zeroed `weights` with 1 over each row's largest magnitude, or 1 for a row of zeros. */
    void (*weigh_rows)(ar_device *, const ar_matrix *, void *weights);

    void (*multiply)(ar_device *, const ar_matrix *, const ar_row_pass *);

    /* These two may be NULL. They take a matrix that is whole, and do in one kernel what would take
     * many, if it is small enough for that to pay. */
    /* From 1 to `most` sweeps from x to out. Returns how many. */
    int64_t (*relax)(ar_device *, const ar_matrix *, const ar_row_pass *, int64_t bandwidth,
                     int64_t most);
    /* Queues so many turns of a Krylov method, or else returns false. */
    bool (*repeat_iteration)(ar_device *, const ar_matrix *, const ar_krylov_vectors *,
                             const ar_recorded_iteration *, int64_t turns);
} ar_matrix_kernels;

AR_KERNEL_TABLE(ar_matrix_kernels)

#endif
