/* The networks of aggregation multigrid, and the kernels that make and use them.
 *
 * On every level the operator is a network: node i loses reaction x u_i, and conductance x (u_i -
 * u_j) to each neighbour j. Differences come before products, so f32 keeps the row sums on which an
 * island of high coefficient depends. */
#ifndef AR_AGGREGATION_KERNELS_H
#define AR_AGGREGATION_KERNELS_H

#include "grid/node_kernels.h"
#include "sparse/csr.h"

/* A grid node's row: its conductances by side, negative round a periodic axis; its reaction term;
 * and 1 over its diagonal, or 0 if it is no unknown. */
enum { AR_ROW_REACTION = AR_SIDES, AR_ROW_INVERSE, AR_ROW_NUMBERS };

/* The finest network's nodes are the items of a field. An image has few distinct rows, so a node
 * stores only its row's code. A coarse network lists its links. */
typedef struct {
    int64_t count;
    const void *rows; /* NULL on a coarse level */
    uint16_t *codes;  /* NULL if each node has a row of its own */
    int64_t strides[3], laps[3];

    ar_csr links;
    void *reactions, *inverses;
} ar_network;

/* Fills the table of distinct rows, which are doubles, and the codes. Code 0 is a row of zeros. Its
 * terms are how far a row's numbers are from 1, as a factor. */
typedef struct {
    AR_NODES;
    int64_t *keys; /* as in base/hash.h */
    int slots;
    uint16_t *codes;
    void *rows;
    bool wide; /* store_row writes doubles, and else floats */
} ar_row_coding;

/* Each aggregate's members, as a place and then AR_MEMBER_BITS more. On a grid the place is its
 * block's first node, and the bits mark corners. Elsewhere they count its members in `list`. */
enum { AR_MEMBER_BITS = 10 };

typedef struct {
    int64_t *members;
    int32_t *list;
} ar_aggregates;

/* One level's coarsening. The rank's nodes are cut into tiles, in their order by rows, which are
 * the last level's blocks. A tile's blocks lie in Z-order, so the nodes of any block lie together.
 */
typedef struct {
    ar_network fine, coarse;
    ar_aggregates aggregates;
    ar_subdomain grid;
    int64_t tiles[3];
    int axes, halvings; /* from a tile to the finest blocks */
    /* The first node of each block of the level above, and of this one; and then their ends. */
    const int64_t *fine_starts;
    int64_t *starts;
    /* Of each fine node, ghosts too: -1, its parent in its block's forest, or -2 less the global
     * number of its aggregate. */
    int64_t *ids;
    int64_t first;    /* the global number of the rank's first aggregate */
    int64_t *columns; /* of the coarse links, by global number */
} ar_aggregating;

/* The last network as a matrix in f64, and its rows' numbers when all tiles count by rows. */
typedef struct {
    ar_network network;
    ar_csr matrix;
    const int64_t *starts;
    int64_t *by_tile, first; /* counts, and then first numbers */
    int64_t *destinations;
    bool grounding; /* the first row gets a link to 0 */
} ar_handing_over;

typedef enum {
    AR_NETWORK_FROM_ZERO, /* out = weight b / diagonal */
    AR_NETWORK_SMOOTH,    /* out = in + weight (b - A in) / diagonal */
    AR_NETWORK_DEFECT,    /* out = b - A in */
    AR_NETWORK_APPLY,     /* out = A in */
    AR_NETWORK_ENERGY,    /* sums in . A in */
    AR_NETWORK_UPDATE,    /* out -= alpha A in, whose ghosts are there; sums squares */
    AR_NETWORK_TOTAL,     /* sums b */
    AR_NETWORK_SHIFT      /* out -= weight */
} ar_network_step;

/* Items that are no unknowns are left as they are. */
typedef struct {
    ar_network_step step;
    const void *in, *b;
    void *out;
    double weight;
    const double *alpha;
    ar_sum *sum;
} ar_network_pass;

typedef struct {
    ar_network fine;
    ar_aggregates aggregates;
    void *fine_vector, *coarse_vector;
    double weight;
} ar_network_transfer;

#define AR_AGGREGATION_NODE_STEPS(STEP)                                                            \
    STEP(encode_row, ar_row_coding)                                                                \
    STEP(store_row, ar_row_coding)

#define AR_AGGREGATION_STEPS(STEP)                                                                 \
    STEP(group_block, ar_aggregating)                                                              \
    STEP(number_block, ar_aggregating)                                                             \
    STEP(count_links, ar_aggregating)                                                              \
    STEP(merge_links, ar_aggregating)                                                              \
    STEP(measure_matrix_row, ar_handing_over)                                                      \
    STEP(write_matrix_row, ar_handing_over)                                                        \
    STEP(count_tile, ar_handing_over)                                                              \
    STEP(shift_tile, ar_handing_over)                                                              \
    STEP(number_tile, ar_handing_over)

/* coarsening_kernels.c. The node steps go by the problem's precision, and the others by the
 * networks'. */
typedef struct {
    AR_AGGREGATION_NODE_STEPS(AR_DECLARE_NODE_STEP)
    AR_AGGREGATION_STEPS(AR_DECLARE_STEP)
} ar_aggregation_kernels;

AR_KERNEL_TABLE(ar_aggregation_kernels)

/* cycle_kernels.c */
typedef struct {
    void (*pass)(ar_device *, const ar_network *, const ar_network_pass *);
    AR_DECLARE_STEP(restrict_defect, ar_network_transfer)
    AR_DECLARE_STEP(add_correction, ar_network_transfer)
} ar_network_kernels;

AR_KERNEL_TABLE(ar_network_kernels)

#endif
