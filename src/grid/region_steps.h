/* Finding the regions that insulators cut a grid into.
 *
 * Each rank joins its own nodes into trees, in any order. Then the least label in each tree goes to
 * its root and on to all its nodes, and crosses to other ranks as ghosts, until nothing changes. */
#ifndef AR_GRID_REGION_STEPS_H
#define AR_GRID_REGION_STEPS_H

#include "grid/steps.h"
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

/* The quantity is volume x `in` or, without that, b. Gives it, and adds it up times `weight`, which
 * brings it below 1, if there are totals. */
AR_INLINE real ar_total_region(const ar_pass *p, const ar_site *site, const ar_couplings *c) {
    const double volume = ar_cell_volume(&p->a, site);
    const real quantity = p->in ? (real)volume * ((const real *)p->in)[site->at]
                                : ar_inflow(&p->a, &p->source, c, site, false);
    if (!p->regions.totals) return quantity;
    int64_t *words = p->regions.totals + AR_REGION_WORDS * p->regions.labels[site->at];
    ar_add_to_region(words, volume);
    ar_add_to_region(words + 2, p->weight * quantity),
        ar_add_to_region(words + 4, p->weight * fabs(quantity));
    return quantity;
}

/* AR_SPREAD_LABELS sums the roots whose label fell. AR_PIN_REGIONS sums the floating regions, and
 * with a list it lists and pins them. AR_NUMBER_REGIONS sums the nodes that are tied above, in a
 * region that is tied below. AR_SHIFT_REGIONS takes each region's mean from `out`. */
AR_INLINE ar_node_result ar_region_step(const ar_pass *p, const ar_site *site, ar_step step) {
    const ar_operator *a = &p->a;
    const ar_regions *r = &p->regions;
    const int64_t at = site->at, number = ar_node_number(&a->subdomain, site->index);
    ar_node_result result = {0, 0, 0};
    const bool takes_part = step >= AR_TOTAL_REGIONS
                                ? r->labels[at] >= 0
                                : a->fixed[at] == AR_FREE_NODE || a->fixed[at] == AR_PINNED_NODE;
    if (step == AR_SEED_REGIONS) r->parents[at] = at, r->labels[at] = AR_TIED;
    if (!takes_part) return result;

    const ar_couplings c = ar_couplings_at(a, site, AR_NODAL, false);
    int64_t least = ar_load_word(r->labels + at);
    AR_UNROLL
    for (int side = 0; side < AR_SIDES; side++) {
        const int64_t other = at + ar_offset_to(site, side);
        if (!(ar_conductance_to(&c, side) > 0) || a->fixed[other]) continue;
        const bool ghost = ar_leads_to_ghost(&a->subdomain, site, side);
        if (step == AR_JOIN_REGIONS && side % 2 && !ghost) ar_join_trees(r->parents, at, other);
        if (step == AR_SPREAD_LABELS && ghost) least = ar_smaller(least, r->labels[other]);
    }
    if (step == AR_SEED_REGIONS)
        r->labels[at] = ar_is_tied(a, site, &c, 0)   ? (int64_t)AR_TIED_BELOW
                        : ar_is_tied(a, site, &c, 1) ? (int64_t)AR_TIED
                                                     : number;
    if (step == AR_SPREAD_LABELS)
        result.term = ar_lower_atomically(r->labels + ar_root_of(r->parents, at), least);
    if (step == AR_SETTLE_LABELS)
        ar_lower_atomically(r->labels + at, ar_load_word(r->labels + ar_root_of(r->parents, at)));
    if (step == AR_PIN_REGIONS && least == number) {
        result.term = 1;
        if (r->floating)
            r->floating[ar_add_atomically(r->listed, 1)] = number,
                                                     ((uint8_t *)p->out)[at] = AR_PINNED_NODE;
    }
    if (step == AR_NUMBER_REGIONS) {
        result.term = least == AR_TIED_BELOW && ar_is_tied(a, site, &c, 1);
        if (least >= 0) r->labels[at] = ar_count_below(r->floating, 1, r->count, least);
    }
    if (step == AR_TOTAL_REGIONS) result.value = ar_total_region(p, site, &c);
    if (step == AR_SHIFT_REGIONS) ((real *)p->out)[at] -= (real)r->means[least];
    return result;
}

#endif
