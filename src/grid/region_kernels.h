/* The node steps that find the regions which insulators cut a grid into, and that work on them.
 *
 * A region is a set of free nodes that conductances join. A rank sees the components that its own
 * nodes form, which it numbers in any order. mpi/components.h joins those of different ranks. */
#ifndef AR_GRID_REGION_KERNELS_H
#define AR_GRID_REGION_KERNELS_H

#include "grid/node_kernels.h"

enum { AR_NO_COMPONENT = -1 };
/* A node may be tied to a known value on a face, in the mask, or through the shift. */
enum { AR_BY_SHIFT = AR_BY_MASK + 1, AR_TIES };

/* Of a component, and then of its region. Each word combines by minimum. */
typedef struct {
    int64_t least_node;
    int64_t least_tie, least_negated_tie; /* at least AR_TIES if it has none */
} ar_region_facts;

/* A floating region's totals: its volume, a quantity, and that quantity's magnitude. Each is two
 * words in fixed point. */
enum { AR_REGION_TOTALS = 3, AR_REGION_WORDS = 2 * AR_REGION_TOTALS, AR_REGION_BITS = 26 };

typedef struct {
    /* At first each node's parent in a forest. Then its component's number plus `first_id`, which
     * is above any parent and differs by rank. In the end only floating regions have one. */
    int64_t *ids, first_id;
    int64_t count;
    ar_region_facts *facts;
} ar_components;

typedef struct {
    AR_NODES;
    ar_components components;
    int64_t *counter;
    int ties[AR_TIES]; /* each one's number; those to the same value share one */
    int side;          /* of the rank's block, on which the box lies */
    int64_t *links;    /* NULL, or room for each one's own id and the ghost's */
} ar_labelling;

/* The quantity is volume x `field` or, without that, b. `weight` brings it below 1. */
typedef struct {
    AR_NODES;
    ar_components components;
    ar_source_term source;
    void *field;
    double weight;
    int64_t *totals;     /* may be NULL */
    const double *means; /* for shift_region */
} ar_region_step;

#define AR_REGION_STEPS(STEP)                                                                      \
    STEP(seed_component, ar_labelling)                                                             \
    STEP(join_component, ar_labelling)                                                             \
    STEP(number_component, ar_labelling)                                                           \
    STEP(enter_component, ar_labelling)                                                            \
    STEP(list_link, ar_labelling)                                                                  \
    STEP(pin_region, ar_labelling)                                                                 \
    STEP(total_region, ar_region_step)                                                             \
    STEP(shift_region, ar_region_step)

typedef struct {
    AR_REGION_STEPS(AR_DECLARE_NODE_STEP)
} ar_region_kernels;

AR_KERNEL_TABLE(ar_region_kernels)

#endif
