/* The passes over a network, and the transfers between two. */
#include "aggregation/network.h"
#include "base/loops.h"

AR_INLINE real ar_network_outflow(const ar_network *n, ar_node_links links, real reaction,
                                  const real *u, int64_t node, bool on_grid) {
    real sum = reaction * u[node];
    for (int k = 0; k < (on_grid ? AR_SIDES : links.count); k++)
        sum = ar_fma((real)fabs(links.conductances[k]),
                     u[node] - u[ar_neighbour(n, links, node, k, on_grid)], sum);
    return sum;
}

/* Gives the node's term of the sum. */
AR_INLINE double ar_network_item(const ar_network *n, const ar_network_pass *p, int64_t node,
                                 ar_network_step step, bool on_grid) {
    const real *in = (const real *)p->in, *b = (const real *)p->b;
    real *out = (real *)p->out;
    ar_grid_row row;
    ar_node_links links = ar_links_of(n, node, on_grid);
    if (on_grid) row = *ar_row_at(n, node), links.conductances = row.numbers;
    const real inverse = on_grid ? row.numbers[AR_ROW_INVERSE] : ((const real *)n->inverses)[node],
               relaxation = (real)p->weight * inverse;
    if (on_grid && inverse == 0) return 0;
    if (step == AR_NETWORK_FROM_ZERO) return out[node] = relaxation * b[node];
    if (step == AR_NETWORK_TOTAL) return b[node];
    if (step == AR_NETWORK_SHIFT) return out[node] -= (real)p->weight;
    const real outflow = ar_network_outflow(
        n, links, on_grid ? row.numbers[AR_ROW_REACTION] : ar_reaction_of(n, node, false), in, node,
        on_grid);
    if (step == AR_NETWORK_ENERGY) return (double)in[node] * outflow;
    const real value = step == AR_NETWORK_SMOOTH   ? ar_fma(relaxation, b[node] - outflow, in[node])
                       : step == AR_NETWORK_DEFECT ? b[node] - outflow
                       : step == AR_NETWORK_APPLY  ? outflow
                                                   : ar_fma(-(real)*p->alpha, outflow, out[node]);
    out[node] = value;
    return (double)value * value;
}

enum { NODE_WORK = 16 };

#define STORE(step, on_grid)                                                                       \
    FOR_EACH(device, i, n.count, NODE_WORK, ar_network_item(&n, &p, i, step, on_grid))
#define ADD_UP(step)                                                                               \
    ADD_EACH(device, p.sum, i, n.count, NODE_WORK, ar_network_item(&n, &p, i, step, true))

/* Only the grid takes the Krylov methods' steps. */
static void pass(ar_device *device, const ar_network *network, const ar_network_pass *given) {
    const ar_network n = *network;
    const ar_network_pass p = *given;
    if (p.step == AR_NETWORK_FROM_ZERO && n.rows) STORE(AR_NETWORK_FROM_ZERO, true);
    if (p.step == AR_NETWORK_FROM_ZERO && !n.rows) STORE(AR_NETWORK_FROM_ZERO, false);
    if (p.step == AR_NETWORK_SMOOTH && n.rows) STORE(AR_NETWORK_SMOOTH, true);
    if (p.step == AR_NETWORK_SMOOTH && !n.rows) STORE(AR_NETWORK_SMOOTH, false);
    if (p.step == AR_NETWORK_DEFECT && n.rows) STORE(AR_NETWORK_DEFECT, true);
    if (p.step == AR_NETWORK_DEFECT && !n.rows) STORE(AR_NETWORK_DEFECT, false);
    if (p.step == AR_NETWORK_APPLY) STORE(AR_NETWORK_APPLY, true);
    if (p.step == AR_NETWORK_ENERGY) ADD_UP(AR_NETWORK_ENERGY);
    if (p.step == AR_NETWORK_UPDATE) ADD_UP(AR_NETWORK_UPDATE);
    if (p.step == AR_NETWORK_TOTAL) ADD_UP(AR_NETWORK_TOTAL);
    if (p.step == AR_NETWORK_SHIFT) STORE(AR_NETWORK_SHIFT, true);
}

AR_INLINE void ar_transfer_members(const ar_network_transfer *t, int64_t aggregate, bool down,
                                   bool on_grid) {
    const int64_t members = t->aggregates.members[aggregate];
    real *fine = (real *)t->fine_vector, *coarse = (real *)t->coarse_vector + aggregate, sum = 0;
    const real correction = down ? 0 : (real)t->weight * *coarse;
    for (int k = 0; k < ar_member_places(members, on_grid); k++) {
        const int64_t node = ar_member_at(&t->fine, t->aggregates, members, k, on_grid);
        if (node >= 0 && down) sum += fine[node];
        if (node >= 0 && !down) fine[node] += correction;
    }
    if (down) *coarse = sum;
}

AR_INLINE void ar_restrict_defect(const ar_network_transfer *t, int64_t aggregate) {
    t->fine.rows ? ar_transfer_members(t, aggregate, true, true)
                 : ar_transfer_members(t, aggregate, true, false);
}

AR_INLINE void ar_add_correction(const ar_network_transfer *t, int64_t aggregate) {
    t->fine.rows ? ar_transfer_members(t, aggregate, false, true)
                 : ar_transfer_members(t, aggregate, false, false);
}

DEFINE_STEP(restrict_defect, ar_network_transfer)
DEFINE_STEP(add_correction, ar_network_transfer)

const ar_network_kernels AR_VARIANT(ar_network_kernels) = {pass, restrict_defect, add_correction};
