/* Finding a node's links and an aggregate's members. `on_grid` is a constant where speed matters.
 */
#ifndef AR_AGGREGATION_NETWORK_H
#define AR_AGGREGATION_NETWORK_H

#include "aggregation/kernels.h"
#include "base/real.h"

/* It moves in the widest loads. */
typedef struct __attribute__((aligned(16))) {
    real numbers[AR_ROW_NUMBERS];
} ar_grid_row;

typedef struct {
    const real *conductances; /* on a grid, some are 0 */
    const int32_t *columns;
    int count;
} ar_node_links;

AR_INLINE const ar_grid_row *ar_row_at(const ar_network *n, int64_t node) {
    return (const ar_grid_row *)n->rows + (n->codes ? n->codes[node] : node);
}

AR_INLINE ar_node_links ar_links_of(const ar_network *n, int64_t node, bool on_grid) {
    if (on_grid) {
        const ar_node_links sides = {ar_row_at(n, node)->numbers, NULL, AR_SIDES};
        return sides;
    }
    const int64_t start = n->links.starts[node];
    const ar_node_links listed = {(const real *)n->links.values + start, n->links.columns + start,
                                  (int)(n->links.starts[node + 1] - start)};
    return listed;
}

/* Without a link, a node is its own neighbour. */
AR_INLINE int64_t ar_neighbour(const ar_network *n, ar_node_links links, int64_t node, int k,
                               bool on_grid) {
    if (!on_grid) return links.columns[k];
    const real conductance = links.conductances[k];
    const int64_t offset = conductance > 0   ? n->strides[k / 2]
                           : conductance < 0 ? -n->laps[k / 2]
                                             : 0;
    return k % 2 ? node + offset : node - offset;
}

AR_INLINE real ar_reaction_of(const ar_network *n, int64_t node, bool on_grid) {
    return on_grid ? ar_row_at(n, node)->numbers[AR_ROW_REACTION]
                   : ((const real *)n->reactions)[node];
}

AR_INLINE int64_t ar_corner_offset(const ar_network *n, int corner) {
    return (corner & 1) + (corner >> 1 & 1) * n->strides[1] + (corner >> 2) * n->strides[2];
}

AR_INLINE int ar_member_places(int64_t members, bool on_grid) {
    return on_grid ? 8 : (int)(members & ((1 << AR_MEMBER_BITS) - 1));
}

/* -1 for a corner that is no member. */
AR_INLINE int64_t ar_member_at(const ar_network *n, ar_aggregates all, int64_t members, int k,
                               bool on_grid) {
    const int64_t place = members >> AR_MEMBER_BITS;
    return !on_grid ? all.list[place + k] : members >> k & 1 ? place + ar_corner_offset(n, k) : -1;
}

#endif
