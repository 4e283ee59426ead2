/* Making the networks. The nodes of a block that strong links join within it form an aggregate, so
 * a block may give several. A coarse link is the sum of the links that it covers.
 *
 * Blocks follow global coordinates, and every sum goes through a block's nodes and their links in
 * an order that these alone fix. So the levels do not depend on the split. */
#include "aggregation/network.h"
#include "base/hash.h"
#include "grid/loops.h"
#include "grid/stencil.h"

/* A link is strong if it is this share of the largest at each of its ends. */
#define STRONG ((real)0.1)

/* A link to a node that is held becomes part of the reaction term. */
AR_INLINE bool ar_find_row(const ar_operator *a, const ar_site *site, double row[AR_ROW_NUMBERS]) {
    if (ar_mask_at(a, site->at)) return false;
    const ar_couplings c = ar_couplings_at(a, site, a->form, false);
    double reaction = c.reaction, diagonal = c.reaction;
    AR_UNROLL
    for (int side = 0; side < AR_SIDES; side++) {
        const int64_t offset = ar_offset_to(site, side);
        const double conductance = ar_conductance_to(&c, side);
        const bool held = a->fixed ? a->fixed[site->at + offset] != AR_FREE_NODE
                                   : ar_table_beside(a, site, side, AR_WIDTH) == 0;
        row[side] = held || conductance == 0   ? 0
                    : (offset > 0) == side % 2 ? conductance
                                               : -conductance;
        reaction += held ? conductance : 0, diagonal += conductance;
    }
    row[AR_ROW_REACTION] = reaction, row[AR_ROW_INVERSE] = 1 / diagonal;
    return c.free && diagonal > 0;
}

/* The spread counts only to a power of two, which the bits give without a division. */
AR_INLINE double ar_encode_row(const ar_row_coding *p, const ar_site *site) {
    double row[AR_ROW_NUMBERS];
    if (!ar_find_row(&p->a, site, row)) return 0;
    uint64_t key = 0;
    int64_t spread = 0;
    AR_UNROLL
    for (int i = 0; i < AR_ROW_INVERSE; i++) {
        const int64_t size = ar_magnitude_key(row[i]);
        key = ar_mix(key + (uint64_t)ar_bits(row[i]) + 1);
        if (size) spread = ar_larger(spread, ar_larger(size, 2 * ar_bits(1) - size));
    }
    bool is_new;
    const int code = 1 + ar_claim_slot(p->keys, p->slots, (int64_t)(key | 1), &is_new);
    AR_UNROLL
    for (int i = 0; i < AR_ROW_NUMBERS; i++)
        if (is_new) ((double *)p->rows)[code * AR_ROW_NUMBERS + i] = row[i];
    p->codes[site->at] = (uint16_t)code;
    return ar_from_bits(spread);
}

AR_INLINE double ar_store_row(const ar_row_coding *p, const ar_site *site) {
    double row[AR_ROW_NUMBERS];
    if (!ar_find_row(&p->a, site, row)) return 0;
    AR_UNROLL
    for (int i = 0; i < AR_ROW_NUMBERS; i++)
        if (p->wide)
            ((double *)p->rows)[site->at * AR_ROW_NUMBERS + i] = row[i];
        else
            ((float *)p->rows)[site->at * AR_ROW_NUMBERS + i] = (float)row[i];
    return 0;
}

/* On a grid, `corners` marks those of the block's eight that exist. */
typedef struct {
    int64_t first;
    int count, corners;
} ar_block_nodes;

AR_INLINE ar_block_nodes ar_nodes_of_block(const ar_aggregating *t, int64_t block, bool on_grid) {
    if (!on_grid) {
        const int64_t first = t->fine_starts[block << t->axes];
        const ar_block_nodes run = {first, (int)(t->fine_starts[(block + 1) << t->axes] - first),
                                    0};
        return run;
    }
    int64_t tile = block >> t->axes * t->halvings, index[3];
    int corners = 0xff, bit = 0;
    AR_UNROLL
    for (int axis = 0; axis < 3; axis++) {
        const ar_range own = t->grid.own.along[axis];
        index[axis] = own.begin + (tile % t->tiles[axis] << (t->halvings + 1));
        tile /= t->tiles[axis];
        for (int level = 0; level < t->halvings && t->grid.n[axis] > 1; level++)
            index[axis] += (block >> (level * t->axes + bit) & 1) << (level + 1);
        bit += t->grid.n[axis] > 1;
        if (index[axis] + 1 >= own.end)
            corners &= index[axis] >= own.end ? 0 : axis == 0 ? 0x55 : axis == 1 ? 0x33 : 0x0f;
    }
    const ar_block_nodes cube = {ar_item_at(&t->grid.storage, index[0], index[1], index[2]), 8,
                                 corners};
    return cube;
}

/* -1 for a corner that does not exist. */
AR_INLINE int64_t ar_block_node(const ar_network *n, ar_block_nodes b, int k, bool on_grid) {
    return !on_grid ? b.first + k : b.corners >> k & 1 ? b.first + ar_corner_offset(n, k) : -1;
}

AR_INLINE real ar_largest_link(const ar_network *n, int64_t node, bool on_grid) {
    const ar_node_links links = ar_links_of(n, node, on_grid);
    real largest = 0;
    for (int k = 0; k < links.count; k++) {
        const real size = (real)fabs(links.conductances[k]);
        largest = size > largest ? size : largest;
    }
    return largest;
}

/* The reaction term counts as a link to 0. */
AR_INLINE real ar_least_strong_link(const ar_network *n, int64_t node, bool on_grid) {
    const real link = ar_largest_link(n, node, on_grid),
               reaction = ar_reaction_of(n, node, on_grid);
    return STRONG * (link > reaction ? link : reaction);
}

AR_INLINE int64_t ar_first_of_group(const int64_t *parents, int64_t node) {
    while (parents[node] != node)
        node = parents[node];
    return node;
}

AR_INLINE void ar_join_groups(int64_t *parents, int64_t a, int64_t b) {
    a = ar_first_of_group(parents, a), b = ar_first_of_group(parents, b);
    parents[ar_larger(a, b)] = ar_smaller(a, b);
}

/* A node with no strong link in its block follows the neighbour there that it most depends on, if
 * that is much. It cannot join two groups so. */
AR_INLINE void ar_group_node(const ar_aggregating *t, ar_block_nodes b, int k, bool on_grid) {
    const ar_network *n = &t->fine;
    const int64_t node = ar_block_node(n, b, k, on_grid);
    if (node < 0 || t->ids[node] < 0) return;
    const ar_node_links links = ar_links_of(n, node, on_grid);
    const real least = ar_least_strong_link(n, node, on_grid);
    int64_t leader = -1;
    real pull = 0;
    bool joined = false;
    for (int link = 0; link < links.count; link++) {
        const real conductance = links.conductances[link];
        const int64_t other = ar_neighbour(n, links, node, link, on_grid);
        const bool inside =
            on_grid ? (k >> link / 2 & 1) != link % 2 && b.corners >> (k ^ 1 << link / 2) & 1
                    : other >= b.first && other < b.first + b.count;
        if (!inside || !(conductance >= least && conductance > 0) || t->ids[other] < 0) continue;
        if (conductance > pull) pull = conductance, leader = other;
        if (conductance < ar_least_strong_link(n, other, on_grid)) continue;
        ar_join_groups(t->ids, node, other);
        joined = true;
    }
    if (!joined && leader >= 0) ar_join_groups(t->ids, node, leader);
}

/* The smoother alone solves a node that has no strong link. In an aggregate, its reaction term
 * would tie the others down. */
AR_INLINE void ar_group_nodes(const ar_aggregating *t, int64_t block, bool on_grid) {
    const ar_block_nodes b = ar_nodes_of_block(t, block, on_grid);
    int64_t groups = 0;
    for (int k = 0; k < b.count; k++) {
        const int64_t node = ar_block_node(&t->fine, b, k, on_grid);
        if (node < 0) continue;
        const real least = STRONG * ar_reaction_of(&t->fine, node, on_grid);
        t->ids[node] = ar_largest_link(&t->fine, node, on_grid) > least ? node : -1;
    }
    for (int k = 0; k < b.count; k++)
        ar_group_node(t, b, k, on_grid);
    for (int k = 0; k < b.count; k++) {
        const int64_t node = ar_block_node(&t->fine, b, k, on_grid);
        if (node >= 0 && t->ids[node] >= 0)
            groups += (t->ids[node] = ar_first_of_group(t->ids, node)) == node;
    }
    t->starts[block] = groups;
}

AR_INLINE void ar_group_block(const ar_aggregating *t, int64_t block) {
    t->fine.rows ? ar_group_nodes(t, block, true) : ar_group_nodes(t, block, false);
}

AR_INLINE void ar_number_block(const ar_aggregating *t, int64_t block) {
    const bool on_grid = t->fine.rows != NULL;
    const ar_block_nodes b = ar_nodes_of_block(t, block, on_grid);
    int64_t aggregate = t->starts[block], listed = b.first;
    for (int k = 0; k < b.count; k++) {
        const int64_t leader = ar_block_node(&t->fine, b, k, on_grid);
        if (leader < 0 || t->ids[leader] != leader) continue;
        int64_t members = listed * (1 << AR_MEMBER_BITS);
        for (int later = k; later < b.count; later++) {
            const int64_t node = ar_block_node(&t->fine, b, later, on_grid);
            if (node < 0 || t->ids[node] != leader) continue;
            t->ids[node] = -2 - (t->first + aggregate);
            members += on_grid ? 1 << later : 1;
            if (!on_grid) t->aggregates.list[listed++] = (int32_t)node;
        }
        t->aggregates.members[aggregate++] = members;
    }
}

/* The links of an aggregate that are being added up. When there is no room, they are written out,
 * so that a very long row may name a neighbour twice. */
enum { AR_OPEN_LINKS = 24 };

typedef struct {
    int64_t targets[AR_OPEN_LINKS];
    double sums[AR_OPEN_LINKS];
} ar_open_links;

AR_INLINE int64_t ar_write_links(const ar_aggregating *t, const ar_open_links *open, int count,
                                 int64_t entry, bool filling) {
    for (int i = 0; filling && i < count; i++)
        t->columns[entry + i] = open->targets[i],
                           ((real *)t->coarse.links.values)[entry + i] = (real)open->sums[i];
    return entry + count;
}

AR_INLINE void ar_gather_links(const ar_aggregating *t, int64_t aggregate, bool filling,
                               bool on_grid) {
    const ar_network *n = &t->fine;
    const int64_t members = t->aggregates.members[aggregate];
    int64_t entry = filling ? t->coarse.links.starts[aggregate] : 0;
    double reaction = 0, outward = 0;
    ar_open_links open;
    int count = 0;
    for (int k = 0; k < ar_member_places(members, on_grid); k++) {
        const int64_t node = ar_member_at(n, t->aggregates, members, k, on_grid);
        if (node < 0) continue;
        const ar_node_links links = ar_links_of(n, node, on_grid);
        reaction += ar_reaction_of(n, node, on_grid);
        for (int link = 0; link < links.count; link++) {
            const int64_t target = -2 - t->ids[ar_neighbour(n, links, node, link, on_grid)];
            if (target < 0) reaction += fabs(links.conductances[link]);
            if (target == t->first + aggregate || target < 0) continue;
            int place = 0;
            while (place < count && open.targets[place] != target)
                place++;
            if (place == AR_OPEN_LINKS)
                entry = ar_write_links(t, &open, count, entry, filling), place = count = 0;
            if (place == count) open.targets[count] = target, open.sums[count++] = 0;
            if (filling) open.sums[place] += fabs(links.conductances[link]);
            outward += fabs(links.conductances[link]);
        }
    }
    entry = ar_write_links(t, &open, count, entry, filling);
    if (!filling) t->coarse.links.starts[aggregate] = entry;
    if (!filling) return;
    ((real *)t->coarse.reactions)[aggregate] = (real)reaction;
    ((real *)t->coarse.inverses)[aggregate] =
        (real)(reaction + outward > 0 ? 1 / (reaction + outward) : 0);
}

AR_INLINE void ar_count_links(const ar_aggregating *t, int64_t aggregate) {
    t->fine.rows ? ar_gather_links(t, aggregate, false, true)
                 : ar_gather_links(t, aggregate, false, false);
}

AR_INLINE void ar_merge_links(const ar_aggregating *t, int64_t aggregate) {
    t->fine.rows ? ar_gather_links(t, aggregate, true, true)
                 : ar_gather_links(t, aggregate, true, false);
}

/* A node with very many links may list a neighbour twice. */
AR_INLINE void ar_measure_matrix_row(const ar_handing_over *t, int64_t node) {
    const ar_node_links links = ar_links_of(&t->network, node, false);
    int64_t length = 1;
    for (int k = 0; k < links.count; k++) {
        int first = 0;
        while (links.columns[first] != links.columns[k])
            first++;
        length += first == k;
    }
    t->matrix.starts[node] = length;
}

/* A node that nothing holds gets a diagonal of 1 and, having no links, is alone in its region: any
 * value will do for it. */
AR_INLINE void ar_write_matrix_row(const ar_handing_over *t, int64_t node) {
    const ar_node_links links = ar_links_of(&t->network, node, false);
    int32_t *columns = t->matrix.columns + t->matrix.starts[node], count = 0;
    double *values = (double *)t->matrix.values + t->matrix.starts[node],
           diagonal = ar_reaction_of(&t->network, node, false) +
                      (t->grounding && !t->destinations[node] ? 1.0F : 0);
    for (int k = 0; k < links.count; k++) {
        int place = 0;
        while (place < count && columns[place] != links.columns[k])
            place++;
        if (place == count) columns[count] = links.columns[k], values[count++] = 0;
        values[place] -= links.conductances[k], diagonal += links.conductances[k];
    }
    columns[count] = (int32_t)node;
    values[count] = diagonal > 0 ? diagonal : 1;
}

AR_INLINE void ar_count_tile(const ar_handing_over *t, int64_t tile) {
    t->by_tile[tile] = t->starts[tile + 1] - t->starts[tile];
}

AR_INLINE void ar_shift_tile(const ar_handing_over *t, int64_t tile) {
    t->by_tile[tile] += t->first;
}

AR_INLINE void ar_number_tile(const ar_handing_over *t, int64_t tile) {
    for (int64_t node = t->starts[tile]; node < t->starts[tile + 1]; node++)
        t->destinations[node] = t->by_tile[tile] + node - t->starts[tile];
}

AR_AGGREGATION_NODE_STEPS(DEFINE_NODE_STEP)
AR_AGGREGATION_STEPS(DEFINE_LONG_STEP)

const ar_aggregation_kernels AR_VARIANT(ar_aggregation_kernels) = {
    AR_AGGREGATION_NODE_STEPS(AR_NAME_STEP) AR_AGGREGATION_STEPS(AR_NAME_STEP)};
