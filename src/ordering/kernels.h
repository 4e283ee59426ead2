/* The steps of finding an ordering, which ordering/kernels.c defines. */
#ifndef AR_ORDERING_KERNELS_H
#define AR_ORDERING_KERNELS_H

#include "sparse/kernels.h"

enum { AR_NO_CELL = -1 };

/* A graph, whose values count the matrix's entries behind each edge, and its nodes' cells. */
typedef struct {
    ar_csr graph;
    int64_t nodes, cell_size;
    int64_t *cells, *next_cells; /* numbered as the graph's columns */
    void *reached;               /* 1 or 0 for each node */
} ar_cells;

typedef struct {
    ar_csr m;
    int64_t *columns;     /* global */
    const int64_t *names; /* if not NULL, what each column is to be called */
} ar_column_list;

/* Row i of `to` is the row of `from` that `origins` names, sorted, and with global columns. */
typedef struct {
    ar_ghosted_csr from;
    const int32_t *origins;
    ar_csr to;
    int64_t *columns;
} ar_row_selection;

/* The rows as a table of layers, in each of which lines of about `line` rows follow each other. */
typedef struct {
    int64_t order, layer, line, leaf;
    int64_t first_row, *origins;
} ar_tiling;

/* Entries that lie further than this from the diagonal. */
typedef struct {
    ar_csr m;
    int64_t distance;
} ar_band;

#define AR_ORDERING_STEPS(STEP)                                                                    \
    STEP(set_to_one, ar_csr)                                                                       \
    STEP(start_selection, ar_csr)                                                                  \
    STEP(list_column, ar_column_list)                                                              \
    STEP(measure_selected_row, ar_row_selection)                                                   \
    STEP(copy_selected_run, ar_row_selection)                                                      \
    STEP(find_in_tiles, ar_tiling)                                                                 \
    STEP(seed_cell, ar_cells)                                                                      \
    STEP(settle_cell, ar_cells)

#define AR_ORDERING_COUNTS(STEP)                                                                   \
    STEP(count_distant, ar_band)                                                                   \
    STEP(join_cell, ar_cells)                                                                      \
    STEP(count_inner, ar_cells)

typedef struct {
    AR_ORDERING_STEPS(AR_DECLARE_STEP)
    AR_ORDERING_COUNTS(AR_DECLARE_COUNT)
} ar_ordering_kernels;

AR_KERNEL_TABLE(ar_ordering_kernels)

#endif
