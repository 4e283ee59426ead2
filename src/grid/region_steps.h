/* Finding the regions that insulators cut a grid into.
 *
 * Each rank joins its own nodes into trees, in any order. Then the least label in each tree goes to
 * its root and on to all its nodes, and crosses to other ranks as ghosts, until nothing changes. */
#ifndef AR_GRID_REGION_STEPS_H
#define AR_GRID_REGION_STEPS_H

#include "grid/node_kernels.h"
#include "grid/stencil.h"
#include "sparse/csr_rows.h"

/* It halves the path as it goes. */
AR_INLINE int64_t ar_root_of(int64_t *parents, int64_t node) {
    for (int64_t parent; (parent = ar_load_word(parents + node)) != node; node = parent) {
        const int64_t above = ar_load_word(parents + parent);
        if (above != parent) ar_replace_atomically(parents + node, parent, above);
    }
    return node;
}

/* The later root goes under the earlier, so that no ring can form. */
AR_INLINE void ar_join_trees(int64_t *parents, int64_t a, int64_t b) {
    do
        a = ar_root_of(parents, a), b = ar_root_of(parents, b);
    while (a != b &&
           !ar_replace_atomically(parents + ar_larger(a, b), ar_larger(a, b), ar_smaller(a, b)));
}

AR_INLINE bool ar_leads_to_ghost(const ar_subdomain *sub, const ar_site *site, int side) {
    const ar_range own = sub->own.along[side / 2];
    return sub->cut[side / 2] && site->index[side / 2] == (side % 2 ? own.end - 1 : own.begin);
}

/* Whether a free node is tied to a known value on its lower side, or its upper, on any axis. */
AR_INLINE bool ar_is_tied(const ar_operator *a, const ar_site *site, const ar_couplings *c,
                          int upper) {
    bool tied = upper && ar_shift_at(a, site, AR_NODAL) > 0;
    AR_UNROLL
    for (int side = 0; side < AR_SIDES; side++) {
        const int64_t offset = ar_offset_to(site, side);
        if (side % 2 == upper)
            tied |= offset ? a->fixed[site->at + offset] && ar_conductance_to(c, side) > 0
                           : c->face_conductance[side / 2] > 0;
    }
    return tied;
}

AR_INLINE void ar_add_to_region(int64_t *words, double value) {
    const double scaled = value * (1 << AR_REGION_BITS), whole = rint(scaled);
    const int64_t parts[] = {(int64_t)whole,
                             (int64_t)rint((scaled - whole) * (1 << AR_REGION_BITS))};
    for (int i = 0; i < 2; i++)
        if (parts[i]) ar_add_atomically(words + i, parts[i]);
}

AR_INLINE bool ar_is_in_a_region(const ar_operator *a, const ar_site *site) {
    return a->fixed[site->at] == AR_FREE_NODE || a->fixed[site->at] == AR_PINNED_NODE;
}

AR_INLINE bool ar_is_joined(const ar_operator *a, const ar_site *site, const ar_couplings *c,
                            int side) {
    return ar_conductance_to(c, side) > 0 && !a->fixed[site->at + ar_offset_to(site, side)];
}

AR_INLINE double ar_seed_region(const ar_labelling *p, const ar_site *site) {
    const ar_operator *a = &p->a;
    int64_t label = AR_TIED;
    if (ar_is_in_a_region(a, site)) {
        const ar_couplings c = ar_couplings_at(a, site, AR_NODAL, false);
        label = ar_is_tied(a, site, &c, 0)   ? (int64_t)AR_TIED_BELOW
                : ar_is_tied(a, site, &c, 1) ? (int64_t)AR_TIED
                                             : ar_node_number(&a->subdomain, site->index);
    }
    p->regions.parents[site->at] = site->at, p->regions.labels[site->at] = label;
    return 0;
}

AR_INLINE double ar_join_region(const ar_labelling *p, const ar_site *site) {
    if (!ar_is_in_a_region(&p->a, site)) return 0;
    const ar_couplings c = ar_couplings_at(&p->a, site, AR_NODAL, false);
    AR_UNROLL
    for (int side = 1; side < AR_SIDES; side += 2)
        if (ar_is_joined(&p->a, site, &c, side) && !ar_leads_to_ghost(&p->a.subdomain, site, side))
            ar_join_trees(p->regions.parents, site->at, site->at + ar_offset_to(site, side));
    return 0;
}

/* Counts the roots whose label fell. */
AR_INLINE double ar_spread_label(const ar_labelling *p, const ar_site *site) {
    if (!ar_is_in_a_region(&p->a, site)) return 0;
    const ar_regions *r = &p->regions;
    const ar_couplings c = ar_couplings_at(&p->a, site, AR_NODAL, false);
    int64_t least = ar_load_word(r->labels + site->at);
    AR_UNROLL
    for (int side = 0; side < AR_SIDES; side++)
        if (ar_is_joined(&p->a, site, &c, side) && ar_leads_to_ghost(&p->a.subdomain, site, side))
            least = ar_smaller(least, r->labels[site->at + ar_offset_to(site, side)]);
    return ar_lower_atomically(r->labels + ar_root_of(r->parents, site->at), least);
}

AR_INLINE double ar_settle_label(const ar_labelling *p, const ar_site *site) {
    const ar_regions *r = &p->regions;
    if (ar_is_in_a_region(&p->a, site))
        ar_lower_atomically(r->labels + site->at,
                            ar_load_word(r->labels + ar_root_of(r->parents, site->at)));
    return 0;
}

/* Counts the floating regions. If there is a list, it lists and pins them. */
AR_INLINE double ar_pin_region(const ar_labelling *p, const ar_site *site) {
    const ar_regions *r = &p->regions;
    const int64_t number = ar_node_number(&p->a.subdomain, site->index);
    if (!ar_is_in_a_region(&p->a, site) || r->labels[site->at] != number) return 0;
    if (r->floating) {
        r->floating[ar_add_atomically(r->listed, 1)] = number;
        p->mask[site->at] = AR_PINNED_NODE;
    }
    return 1;
}

/* Counts the nodes that are tied above, in a region that is tied below. */
AR_INLINE double ar_number_region(const ar_labelling *p, const ar_site *site) {
    if (!ar_is_in_a_region(&p->a, site)) return 0;
    const ar_regions *r = &p->regions;
    const int64_t label = r->labels[site->at];
    if (label >= 0) r->labels[site->at] = ar_count_below(r->floating, 1, r->count, label);
    const ar_couplings c = ar_couplings_at(&p->a, site, AR_NODAL, false);
    return label == AR_TIED_BELOW && ar_is_tied(&p->a, site, &c, 1);
}

/* Gives the quantity, and adds it up if there are totals. */
AR_INLINE double ar_total_region(const ar_region_step *p, const ar_site *site) {
    if (p->labels[site->at] < 0) return 0;
    const ar_couplings c = ar_couplings_at(&p->a, site, AR_NODAL, false);
    const double volume = ar_cell_volume(&p->a, site);
    const real quantity = p->field ? (real)volume * ((const real *)p->field)[site->at]
                                   : ar_inflow(&p->a, &p->source, &c, site, false);
    if (!p->totals) return quantity;
    int64_t *words = p->totals + AR_REGION_WORDS * p->labels[site->at];
    ar_add_to_region(words, volume);
    ar_add_to_region(words + 2, p->weight * quantity);
    ar_add_to_region(words + 4, p->weight * fabs(quantity));
    return quantity;
}

AR_INLINE double ar_shift_region(const ar_region_step *p, const ar_site *site) {
    const int64_t label = p->labels[site->at];
    if (label >= 0) ((real *)p->field)[site->at] -= (real)p->means[label];
    return 0;
}

#endif
