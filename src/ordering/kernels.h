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
    int64_t *columns; /* global */
} ar_column_list;

#define AR_ORDERING_STEPS(STEP)                                                                    \
    STEP(set_to_one, ar_csr)                                                                       \
    STEP(start_selection, ar_csr)                                                                  \
    STEP(list_column, ar_column_list)                                                              \
    STEP(seed_cell, ar_cells)                                                                      \
    STEP(settle_cell, ar_cells)

#define AR_ORDERING_COUNTS(STEP)                                                                   \
    STEP(count_distant, ar_cells)                                                                  \
    STEP(join_cell, ar_cells)                                                                      \
    STEP(count_inner, ar_cells)

typedef struct {
    AR_ORDERING_STEPS(AR_DECLARE_STEP)
    AR_ORDERING_COUNTS(AR_DECLARE_COUNT)
} ar_ordering_kernels;

AR_KERNEL_TABLE(ar_ordering_kernels)

/* An entry is distant if it lies further from the diagonal than the order over this. */
enum { AR_DISTANT = 16 };

#endif
