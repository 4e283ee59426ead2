/* Components by union-find, with all threads on one forest; and the totals of regions. */
#include "grid/region_kernels.h"
#include "grid/loops.h"
#include "grid/stencil.h"

AR_INLINE void ar_store_word(int64_t *word, int64_t value) {
    *(volatile int64_t *)word = value;
}

/* It halves the path as it goes. Any ancestor will do for a parent, so stores may race. */
AR_INLINE int64_t ar_root_of(int64_t *parents, int64_t node) {
    for (int64_t parent; (parent = ar_load_word(parents + node)) != node; node = parent) {
        const int64_t above = ar_load_word(parents + parent);
        if (above != parent) ar_store_word(parents + node, above);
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

AR_INLINE bool ar_is_joined(const ar_operator *a, const ar_site *site, int side) {
    const int64_t offset = ar_offset_to(site, side);
    return offset && !a->fixed[site->at] && !a->fixed[site->at + offset] &&
           ar_conducts_along(a, site, side / 2, 0) && ar_conducts_along(a, site, side / 2, offset);
}

AR_INLINE bool ar_is_tied(const ar_operator *a, const ar_site *site, int side) {
    const int axis = side / 2;
    if (ar_offset_to(site, side))
        return a->fixed[site->at + ar_offset_to(site, side)] == AR_FIXED_NODE &&
               ar_conducts_along(a, site, axis, 0);
    return a->subdomain.n[axis] > 1 &&
           ar_couplings_at(a, site, a->form, false).face_conductance[axis] > 0;
}

/* Of a side on which the node is tied. */
AR_INLINE int ar_tie_on(const ar_operator *a, const ar_site *site, int side) {
    const int64_t i = site->index[side / 2];
    return (side % 2 ? a->subdomain.n[side / 2] - 1 - i : i) <= 1 ? side : (int)AR_BY_MASK;
}

AR_INLINE void ar_enter_tie(ar_region_facts *facts, int number) {
    ar_lower_atomically(&facts->least_tie, number);
    ar_lower_atomically(&facts->least_negated_tie, -number);
}

/* A node starts under one of its lower neighbours, which leaves few trees to be joined. */
AR_INLINE double ar_seed_component(const ar_labelling *p, const ar_site *site) {
    int64_t parent = p->a.fixed[site->at] ? (int64_t)AR_NO_COMPONENT : site->at;
    AR_UNROLL
    for (int axis = 0; axis < 3; axis++)
        if (site->index[axis] > p->a.subdomain.own.along[axis].begin &&
            ar_is_joined(&p->a, site, 2 * axis))
            parent = site->at + site->lower[axis];
    p->components.ids[site->at] = parent;
    return 0;
}

/* Whether the three other edges of a square lead round to the neighbour on this side, through the
 * node before along axis 0. Most do. */
AR_INLINE bool ar_is_bypassed(const ar_operator *a, const ar_site *site, int side) {
    if (side < 2 || site->index[0] == a->subdomain.own.along[0].begin) return false;
    ar_site before = *site, beyond = *site;
    before.at--, beyond.at += ar_offset_to(site, side);
    return ar_is_joined(a, site, 0) && ar_is_joined(a, &before, side) &&
           ar_is_joined(a, &beyond, 0);
}

AR_INLINE double ar_join_component(const ar_labelling *p, const ar_site *site) {
    const ar_operator *a = &p->a;
    AR_UNROLL
    for (int side = 1; side < AR_SIDES; side += 2)
        if (ar_is_joined(a, site, side) && !ar_leads_to_ghost(&a->subdomain, site, side) &&
            !ar_is_bypassed(a, site, side))
            ar_join_trees(p->components.ids, site->at, site->at + ar_offset_to(site, side));
    return 0;
}

AR_INLINE double ar_number_component(const ar_labelling *p, const ar_site *site) {
    int64_t *id = p->components.ids + site->at;
    if (*id == site->at) *id = p->components.first_id + ar_add_atomically(p->counter, 1);
    return 0;
}

/* Whichever ancestor has its id by now gives it. */
AR_INLINE double ar_enter_component(const ar_labelling *p, const ar_site *site) {
    const ar_components *c = &p->components;
    int64_t id = c->ids[site->at];
    if (id == AR_NO_COMPONENT) return 0;
    const bool is_root = id >= c->first_id;
    while (id < c->first_id)
        id = ar_load_word(c->ids + id);
    ar_store_word(c->ids + site->at, id);
    ar_region_facts *facts = c->facts + (id - c->first_id);
    if (is_root) facts->least_node = ar_node_number(&p->a.subdomain, site->index);
    AR_UNROLL
    for (int side = 0; side < AR_SIDES; side++)
        if (ar_is_tied(&p->a, site, side))
            ar_enter_tie(facts, p->ties[ar_tie_on(&p->a, site, side)]);
    if (ar_shift_at(&p->a, site, AR_NODAL) > 0) ar_enter_tie(facts, p->ties[AR_BY_SHIFT]);
    return 0;
}

/* Most links repeat that of the node before, and are left out. */
AR_INLINE double ar_list_link(const ar_labelling *p, const ar_site *site) {
    const int64_t *id = p->components.ids + site->at, offset = ar_offset_to(site, p->side);
    if (!ar_is_joined(&p->a, site, p->side)) return 0;
    for (int axis = 0; axis < 3; axis++) {
        if (site->index[axis] == p->box.along[axis].begin) continue;
        const ar_site before =
            ar_site_at(&p->a.subdomain, site->index[0] - (axis == 0), site->index[1] - (axis == 1),
                       site->index[2] - (axis == 2));
        const int64_t *earlier = p->components.ids + before.at;
        if (ar_is_joined(&p->a, &before, p->side) && *earlier == *id &&
            earlier[offset] == id[offset])
            return 0;
    }
    const int64_t place = ar_add_atomically(p->counter, 1);
    if (p->links) p->links[2 * place] = *id, p->links[2 * place + 1] = id[offset];
    return 0;
}

/* Counts the floating regions. */
AR_INLINE double ar_pin_region(const ar_labelling *p, const ar_site *site) {
    const ar_components *c = &p->components;
    if (c->ids[site->at] == AR_NO_COMPONENT) return 0;
    const ar_region_facts facts = c->facts[c->ids[site->at] - c->first_id];
    const bool floats = facts.least_tie >= AR_TIES,
               pins = floats && facts.least_node == ar_node_number(&p->a.subdomain, site->index);
    if (!floats) c->ids[site->at] = AR_NO_COMPONENT;
    if (pins) ((uint8_t *)p->a.fixed)[site->at] = AR_PINNED_NODE;
    return pins;
}

AR_INLINE void ar_add_to_region(int64_t *words, double value) {
    const double scaled = value * (1 << AR_REGION_BITS), whole = rint(scaled);
    const int64_t parts[] = {(int64_t)whole,
                             (int64_t)rint((scaled - whole) * (1 << AR_REGION_BITS))};
    for (int i = 0; i < 2; i++)
        if (parts[i]) ar_add_atomically(words + i, parts[i]);
}

/* Gives the quantity, and adds it up if there are totals. */
AR_INLINE double ar_total_region(const ar_region_step *p, const ar_site *site) {
    const int64_t id = p->components.ids[site->at];
    if (id == AR_NO_COMPONENT) return 0;
    const ar_couplings c = ar_couplings_at(&p->a, site, p->a.form, false);
    const double volume = ar_cell_volume(&p->a, site);
    const real quantity = p->field ? (real)volume * ((const real *)p->field)[site->at]
                                   : ar_inflow(&p->a, &p->source, &c, site, false);
    if (!p->totals) return quantity;
    int64_t *words = p->totals + AR_REGION_WORDS * (id - p->components.first_id);
    ar_add_to_region(words, volume);
    ar_add_to_region(words + 2, p->weight * quantity);
    ar_add_to_region(words + 4, p->weight * fabs(quantity));
    return quantity;
}

AR_INLINE double ar_shift_region(const ar_region_step *p, const ar_site *site) {
    const int64_t id = p->components.ids[site->at];
    if (id != AR_NO_COMPONENT)
        ((real *)p->field)[site->at] -= (real)p->means[id - p->components.first_id];
    return 0;
}

AR_REGION_STEPS(DEFINE_NODE_STEP)

const ar_region_kernels AR_VARIANT(ar_region_kernels) = {AR_REGION_STEPS(AR_NAME_STEP)};
