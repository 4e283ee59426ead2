/* Building one sparse matrix from others.
 *
 * Most of the work is in steps (base/steps.h), which numerics/sparse_steps.h, slice_steps.h,
 * residual_rows.h and amg_steps.h define and explain. After an error every operation does nothing,
 * and gives 0. */
#ifndef AR_BASE_SPARSE_KERNELS_H
#define AR_BASE_SPARSE_KERNELS_H

#include "base/matrix_kernels.h"
#include "base/norm_kernels.h"
#include "base/steps.h"

/* Steps over all entries take them in runs, so that a long row holds nothing up. */
enum { AR_ENTRY_RUN = 16 };

/* A list of indices that gets a new numbering. */
typedef struct {
    int64_t count;
    const int64_t *global; /* every `stride`-th word; if NULL, `local` has them as `from` says */
    int64_t stride;
    int32_t *local;
    ar_numbering from, to;
    int64_t *foreign, *listed; /* those that are another rank's, in any order; how many so far */
} ar_renumbering;

/* Rows of a matrix, and their entries as a list. */
typedef struct {
    ar_csr m;
    const int32_t *rows; /* to export; NULL for all */
    int64_t row_count, *starts;
    const int64_t *row_indices; /* to import; NULL for those from m.first_row on */
    ar_entry *entries;
    int64_t *listed;
} ar_listing;

/* Entries on their way to another order. A key has the new row in its upper half. */
typedef struct {
    ar_csr from, to;
    bool transposing;
    const ar_entry *arrivals; /* more entries of `from`, which other ranks hold */
    int64_t count, *keys;
    double *values;
} ar_reordering;

typedef struct {
    const void *from;
    void *to;
    int64_t from_stride, to_stride;
} ar_strided_copy;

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

/* A node's state; one that is undecided has its priority, which is positive. An isolated node
 * depends on no other, so that smoothing alone finds its value. */
enum { AR_COARSE = -1, AR_FINE = -2, AR_ISOLATED = -3 };
/* An entry's flags: its row depends strongly on its column; either does on the other. */
enum { AR_STRONG = 1, AR_ADJACENT = 2 };
/* The most coarse nodes that a node is interpolated from. */
enum { AR_MOST_WEIGHTS = 4 };

/* One level's coarsening. Arrays by node are numbered as the matrix's columns. */
typedef struct {
    ar_csr a;
    int64_t block_size;
    int32_t *kinds, *coarse_kinds; /* which of a block's unknowns a node is; NULL without blocks */
    void *smoother;                /* 1 over each row's 1-norm, with its diagonal's sign */
    void *thresholds;              /* the least strong connection, with the diagonal's sign */
    uint8_t *flags;
    int32_t *states, *next_states;
    int64_t *coarse_indices; /* global; negative for a node that is not coarse */

    ar_ghosted_csr shares; /* how each node passes its neighbours' dependence on to coarse nodes */
    ar_csr padded, p;      /* the interpolation, first with AR_MOST_WEIGHTS places a row */
} ar_coarsening;

#define AR_SPARSE_STEPS(STEP)                                                                      \
    STEP(list_foreign, ar_renumbering)                                                             \
    STEP(renumber, ar_renumbering)                                                                 \
    STEP(start_full_row, ar_csr)                                                                   \
    STEP(number_full_entry, ar_csr)                                                                \
    STEP(measure_listed_row, ar_listing)                                                           \
    STEP(export_entry, ar_listing)                                                                 \
    STEP(export_foreign_run, ar_listing)                                                           \
    STEP(import_row, ar_listing)                                                                   \
    STEP(import_value, ar_listing)                                                                 \
    STEP(key_run, ar_reordering)                                                                   \
    STEP(key_arrival, ar_reordering)                                                               \
    STEP(unkey_row, ar_reordering)                                                                 \
    STEP(unkey_entry, ar_reordering)                                                               \
    STEP(copy_strided, ar_strided_copy)                                                            \
    STEP(measure_expanded_row, ar_expansion)                                                       \
    STEP(expand_row, ar_expansion)                                                                 \
    STEP(look_up, ar_lookup)                                                                       \
    STEP(subtract_accurately, ar_residual_task)                                                    \
    STEP(unweigh, ar_residual_task)                                                                \
    STEP(measure_slice, ar_matrix)                                                                 \
    STEP(fill_lane, ar_matrix)                                                                     \
    STEP(count_segments, ar_matrix)                                                                \
    STEP(list_segments, ar_matrix)                                                                 \
    STEP(find_kind, ar_coarsening)                                                                 \
    STEP(find_row_norm, ar_coarsening)                                                             \
    STEP(find_threshold, ar_coarsening)                                                            \
    STEP(find_strong, ar_coarsening)                                                               \
    STEP(choose_coarse, ar_coarsening)                                                             \
    STEP(mark_coarse, ar_coarsening)                                                               \
    STEP(number_coarse, ar_coarsening)                                                             \
    STEP(count_shares, ar_coarsening)                                                              \
    STEP(find_shares, ar_coarsening)                                                               \
    STEP(find_weights, ar_coarsening)                                                              \
    STEP(pack_weights, ar_coarsening)

/* These give the sum of their formula's values. */
#define AR_SPARSE_COUNTS(STEP)                                                                     \
    STEP(count_foreign, ar_renumbering)                                                            \
    STEP(survey_row, ar_residual_task)                                                             \
    STEP(choose_lane, ar_matrix)                                                                   \
    STEP(choose_fine, ar_coarsening)

/* out = x y. Each entry is summed in the order of x's row. */
typedef struct {
    ar_csr x, out;
    ar_ghosted_csr y;
    bool sorted; /* rows of up to AR_LONGEST_SORTED entries then have rising columns */
} ar_sparse_product;

enum { AR_LONGEST_SORTED = 1536 };

typedef struct ar_sparse_kernels {
    AR_SPARSE_STEPS(AR_DECLARE_STEP)
    AR_SPARSE_COUNTS(AR_DECLARE_COUNT)
    /* Puts each row's length into out.starts, and returns the longest. */
    int64_t (*measure_product)(ar_device *, const ar_sparse_product *);
    void (*fill_product)(ar_device *, const ar_sparse_product *, int64_t longest);
} ar_sparse_kernels;

/* These serve both precisions. */
typedef struct ar_index_kernels {
    /* Replaces each item by the sum of those before it. The total follows them, and is returned. */
    int64_t (*scan)(ar_device *, int64_t *items, int64_t count);
    /* A stable sort by `bits` bits of the keys, from `first_bit` up. */
    void (*sort)(ar_device *, int64_t *keys, double *values, int64_t count, int first_bit,
                 int bits);
} ar_index_kernels;

#endif
