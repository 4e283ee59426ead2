/* Building one sparse matrix from others.
 *
 * Most of the work is in steps (base/steps.h), which sparse/steps.h and slice_steps.h define and
 * explain. After an error every operation does nothing, and gives 0. */
#ifndef AR_SPARSE_KERNELS_H
#define AR_SPARSE_KERNELS_H

#include "base/kernel_table.h"
#include "base/steps.h"
#include "sparse/matrix_kernels.h"

/* Steps over all entries take them in runs, so that a long row holds nothing up. A GPU's warp
 * interleaves its runs. */
enum { AR_ENTRY_RUN = 16 };

static inline int64_t ar_count_runs(int64_t entries) {
    const int64_t of_warp = (int64_t)AR_ENTRY_RUN * AR_ROW_LANES;
    return (entries + of_warp - 1) / of_warp * AR_ROW_LANES;
}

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
    STEP(measure_slice, ar_matrix)                                                                 \
    STEP(fill_lane, ar_matrix)                                                                     \
    STEP(count_segments, ar_matrix)                                                                \
    STEP(list_segments, ar_matrix)

/* These give the sum of their formula's values. */
#define AR_SPARSE_COUNTS(STEP)                                                                     \
    STEP(count_foreign, ar_renumbering)                                                            \
    STEP(choose_lane, ar_matrix)

/* out = x y. Each entry is summed in the order of x's row. */
typedef struct {
    ar_csr x, out;
    ar_ghosted_csr y;
    bool sorted; /* rows of up to AR_LONGEST_SORTED entries then have rising columns */
} ar_sparse_product;

enum { AR_LONGEST_SORTED = 1536 };

typedef struct {
    AR_SPARSE_STEPS(AR_DECLARE_STEP)
    AR_SPARSE_COUNTS(AR_DECLARE_COUNT)
    /* Puts each row's length into out.starts, and returns the longest. */
    int64_t (*measure_product)(ar_device *, const ar_sparse_product *);
    void (*fill_product)(ar_device *, const ar_sparse_product *, int64_t longest);
} ar_sparse_kernels;

AR_KERNEL_TABLE(ar_sparse_kernels)

/* These serve both precisions. */
typedef struct {
    /* Replaces each item by the sum of those before it. The total follows them, and is returned. */
    int64_t (*scan)(ar_device *, int64_t *items, int64_t count);
    /* A stable sort by `bits` bits of the keys, from `first_bit` up. */
    void (*sort)(ar_device *, int64_t *keys, double *values, int64_t count, int first_bit,
                 int bits);
} ar_index_kernels;

AR_KERNEL_TABLE_F32(ar_index_kernels)

#endif
