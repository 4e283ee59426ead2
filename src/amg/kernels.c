/* The steps of algebraic multigrid's set-up, each for one node. Every sum runs in the order of
 * global indices, and every tie is broken by them, so that the split changes no bit. */
#include "amg/kernels.h"
#include "base/array_steps.h"
#include "base/loops.h"
#include "sparse/csr_rows.h"

/* Strength of connection (Ruge and Stueben). */

/* A connection is strong if it is at least this share of the row's strongest. */
#define AR_STRENGTH ((real)0.25)
/* A row has no strong connection if its sum is more than this share of its diagonal. */
#define AR_DOMINANCE ((real)0.9)

AR_INLINE void ar_find_kind(const ar_coarsening *c, int64_t i) {
    c->kinds[i] = (int32_t)((c->origins ? c->origins[i] : c->a.first_row + i) % c->block_size);
}

/* Unknowns of different kinds coarsen apart. */
AR_INLINE bool ar_are_alike(const ar_coarsening *c, int64_t i, int64_t j) {
    return !c->kinds || c->kinds[i] == c->kinds[j];
}

AR_INLINE real ar_smoothing_weight(real diagonal, real norm) {
    return norm >= AR_SMALLEST ? (real)(diagonal < 0 ? -1 : 1) / norm : 0;
}

/* For a matrix whose diagonal has kept its signs. */
AR_INLINE void ar_find_smoother(const ar_coarsening *c, int64_t i) {
    real *smoother = (real *)c->smoother + i, norm = 0;
    for (int64_t entry = c->a.starts[i]; entry < c->a.starts[i + 1]; entry++)
        norm += (real)fabs(ar_value_of(&c->a, entry));
    *smoother = ar_smoothing_weight(*smoother, norm);
}

/* Also makes the smoother, which needs the same pass. */
AR_INLINE void ar_find_threshold(const ar_coarsening *c, int64_t i) {
    real diagonal = 0, norm = 0, sum = 0, least = 0, most = 0;
    for (int64_t entry = c->a.starts[i]; entry < c->a.starts[i + 1]; entry++) {
        const int64_t j = c->a.columns[entry];
        const real value = ar_value_of(&c->a, entry);
        norm += (real)fabs(value);
        if (!ar_are_alike(c, i, j)) continue;
        sum += value;
        if (j == i) diagonal = value;
        if (j != i) least = value < least ? value : least, most = value > most ? value : most;
    }
    const real sign = diagonal < 0 ? -1 : 1, strongest = diagonal < 0 ? most : -least;
    const bool depends = strongest > 0 && sign * sum <= AR_DOMINANCE * sign * diagonal;
    ((real *)c->smoother)[i] = ar_smoothing_weight(diagonal, norm);
    ((real *)c->thresholds)[i] = sign * (depends ? AR_STRENGTH * strongest : (real)INFINITY);
}

AR_INLINE bool ar_is_strong(real value, real threshold) {
    return threshold > 0 ? -value >= threshold : -value <= threshold;
}

/* Coarsening by parallel modified independent sets (De Sterck, Yang and Heys). A node's priority is
 * the number that depend on it. That count takes a_ij for a_ji, which spares a transpose. */
AR_INLINE void ar_find_strong(const ar_coarsening *c, int64_t i) {
    const real *thresholds = (const real *)c->thresholds, own = thresholds[i];
    int64_t dependents = 0;
    bool depends = false;
    for (int64_t entry = c->a.starts[i]; entry < c->a.starts[i + 1]; entry++) {
        const int64_t j = c->a.columns[entry];
        const real value = ar_value_of(&c->a, entry);
        const bool counts = j != i && ar_are_alike(c, i, j);
        const bool strong = counts && ar_is_strong(value, own);
        const bool needed = counts && ar_is_strong(value, thresholds[j]);
        c->flags[entry] = (uint8_t)(strong * AR_STRONG | (strong || needed) * AR_ADJACENT);
        depends |= strong, dependents += needed;
    }
    const int64_t hash = (int64_t)(ar_mix(c->a.first_row + i + 1) >> 48);
    c->states[i] =
        depends ? (int32_t)((ar_smaller(dependents, 32766) + 1) << 16 | hash) : AR_ISOLATED;
}

/* A node that outranks its undecided neighbours becomes coarse, */
AR_INLINE void ar_choose_coarse(const ar_coarsening *c, int64_t i) {
    const int32_t own = c->states[i];
    bool best = own > 0;
    for (int64_t entry = best ? c->a.starts[i] : 0; best && entry < c->a.starts[i + 1]; entry++) {
        const int64_t j = c->a.columns[entry];
        if (c->flags[entry] & AR_ADJACENT)
            best = c->states[j] < own || (c->states[j] == own && j < i);
    }
    c->next_states[i] = best ? AR_COARSE : own;
}

/* and one that depends on a coarse node becomes fine. Gives whether it is still undecided. */
AR_INLINE int64_t ar_choose_fine(const ar_coarsening *c, int64_t i) {
    int32_t own = c->next_states[i];
    for (int64_t entry = own > 0 ? c->a.starts[i] : 0; own > 0 && entry < c->a.starts[i + 1];
         entry++)
        if (c->flags[entry] & AR_STRONG && c->next_states[c->a.columns[entry]] == AR_COARSE)
            own = AR_FINE;
    c->states[i] = own;
    return own > 0;
}

/* A scan comes between these two. */
AR_INLINE void ar_mark_coarse(const ar_coarsening *c, int64_t i) {
    c->coarse_indices[i] = c->states[i] == AR_COARSE;
}

AR_INLINE void ar_number_coarse(const ar_coarsening *c, int64_t i) {
    c->coarse_indices[i] = c->states[i] == AR_COARSE ? c->first_coarse + c->coarse_indices[i] : -1;
}

/* Extended+e interpolation (Li, Sjoegreen and Yang). A fine node k stands for its strong coarse
 * neighbours j in the shares s_kj = a_kj / (their sum + its mean strong fine entry); the rest goes
 * to the node that asks. A coarse node stands for itself. Then, over i's strong neighbours k,
 *
 *     p_ij = - sum a_ik s_kj / (a_ii + weak entries + sum a_ik (1 - sum_j s_kj)). */

/* These limits bound the work at a hub. They are seldom reached elsewhere. */
enum { AR_MOST_SHARES = 32, AR_MOST_CANDIDATES = 48 };

AR_INLINE bool ar_leads_to(const ar_coarsening *c, int64_t entry, int32_t state) {
    return c->flags[entry] & AR_STRONG && c->states[c->a.columns[entry]] == state;
}

AR_INLINE int32_t ar_coarse_column(const ar_coarsening *c, int64_t node) {
    return ar_local_index(&c->shares.own.numbering, c->coarse_indices[node]);
}

AR_INLINE void ar_count_shares(const ar_coarsening *c, int64_t k) {
    int64_t count = c->states[k] == AR_COARSE;
    if (c->states[k] == AR_FINE)
        for (int64_t entry = c->a.starts[k]; entry < c->a.starts[k + 1]; entry++)
            count += ar_leads_to(c, entry, AR_COARSE);
    c->shares.own.starts[k] = ar_smaller(count, AR_MOST_SHARES);
}

AR_INLINE void ar_find_shares(const ar_coarsening *c, int64_t k) {
    const ar_csr *s = &c->shares.own;
    int32_t *columns = s->columns + s->starts[k];
    real *shares = (real *)s->values + s->starts[k], to_coarse = 0, to_fine = 0;
    if (c->states[k] == AR_COARSE) *columns = ar_coarse_column(c, k), *shares = 1;
    if (c->states[k] == AR_COARSE && c->kinds) c->coarse_kinds[*columns] = c->kinds[k];
    if (c->states[k] != AR_FINE) return;
    int64_t count = 0, fine = 0;
    for (int64_t entry = c->a.starts[k]; entry < c->a.starts[k + 1]; entry++) {
        if (ar_leads_to(c, entry, AR_FINE)) to_fine += ar_value_of(&c->a, entry), fine++;
        if (!ar_leads_to(c, entry, AR_COARSE) || count == AR_MOST_SHARES) continue;
        columns[count] = ar_coarse_column(c, c->a.columns[entry]);
        to_coarse += shares[count++] = ar_value_of(&c->a, entry);
    }
    const real whole = to_coarse + (fine ? to_fine / (real)fine : 0);
    for (int64_t i = 0; i < count; i++)
        shares[i] /= whole;
}

typedef struct {
    int count;
    int32_t columns[AR_MOST_CANDIDATES];
    real sums[AR_MOST_CANDIDATES];
} ar_candidates;

AR_INLINE void ar_add_candidate(ar_candidates *list, int32_t column, real term) {
    int at = 0;
    while (at < list->count && list->columns[at] != column)
        at++;
    if (at < list->count)
        list->sums[at] += term;
    else if (at < AR_MOST_CANDIDATES)
        list->columns[at] = column, list->sums[at] = term, list->count++;
}

/* Moves the largest candidates to the front, in rising order of column. Gives how many. */
AR_INLINE int ar_keep_largest(ar_candidates *list) {
    int kept = 0;
    for (; kept < AR_MOST_WEIGHTS && kept < list->count; kept++) {
        int best = kept;
        for (int i = kept + 1; i < list->count; i++)
            if (fabs(list->sums[i]) > fabs(list->sums[best])) best = i;
        const int32_t column = list->columns[best];
        const real sum = list->sums[best];
        list->columns[best] = list->columns[kept], list->sums[best] = list->sums[kept];
        int at = kept;
        for (; at > 0 && list->columns[at - 1] > column; at--)
            list->columns[at] = list->columns[at - 1], list->sums[at] = list->sums[at - 1];
        list->columns[at] = column, list->sums[at] = sum;
    }
    return kept;
}

/* The weights that are kept grow to the sum of all. An isolated neighbour's error counts as 0. */
AR_INLINE void ar_find_weights(const ar_coarsening *c, int64_t i) {
    int32_t *columns = c->padded.columns + i * AR_MOST_WEIGHTS;
    real *weights = (real *)c->padded.values + i * AR_MOST_WEIGHTS;
    c->p.starts[i] = c->states[i] == AR_COARSE;
    if (c->states[i] == AR_COARSE)
        *columns = c->shares.own.columns[c->shares.own.starts[i]], *weights = 1;
    if (c->states[i] != AR_FINE) return;

    ar_candidates list;
    list.count = 0;
    real row_sum = 0, passed = 0, kept = 0, diagonal = 0;
    for (int64_t entry = c->a.starts[i]; entry < c->a.starts[i + 1]; entry++) {
        const int64_t k = c->a.columns[entry];
        const real value = ar_value_of(&c->a, entry);
        if (k == i) diagonal = value;
        if (ar_are_alike(c, i, k) && c->states[k] != AR_ISOLATED) row_sum += value;
        if (!(c->flags[entry] & AR_STRONG)) continue;
        const ar_row shares = ar_ghosted_row(&c->shares, k);
        for (int j = 0; j < shares.length; j++) {
            const real term = value * shares.values[j];
            ar_add_candidate(&list, shares.columns[j], term);
            passed += term;
        }
    }
    const int count = ar_keep_largest(&list);
    for (int j = 0; j < count; j++)
        kept += list.sums[j];
    /* Where the weak entries outweigh the diagonal, the weights only add up to 1. */
    const real lumped = row_sum - passed, total = lumped / diagonal > 0 ? -passed / lumped : 1;
    for (int j = 0; j < count; j++)
        columns[j] = list.columns[j], weights[j] = total * (list.sums[j] / kept);
    c->p.starts[i] = count;
}

AR_INLINE void ar_pack_weights(const ar_coarsening *c, int64_t place) {
    const int64_t i = place / AR_MOST_WEIGHTS, entry = c->p.starts[i] + place % AR_MOST_WEIGHTS;
    if (entry >= c->p.starts[i + 1]) return;
    c->p.columns[entry] = c->padded.columns[place];
    ((real *)c->p.values)[entry] = ar_value_of(&c->padded, place);
}

AR_INLINE void ar_measure_joined_row(const ar_row_joining *t, int64_t i) {
    t->to.starts[i] = ar_ghosted_row(&t->from, i - t->from.below).length;
}

AR_INLINE void ar_copy_joined_row(const ar_row_joining *t, int64_t i) {
    const ar_row row = ar_ghosted_row(&t->from, i - t->from.below);
    for (int64_t j = 0, entry = t->to.starts[i]; j < row.length; j++, entry++)
        t->to.columns[entry] = row.columns[j], ((real *)t->to.values)[entry] = row.values[j];
}

AR_AMG_STEPS(DEFINE_STEP)
AR_AMG_COUNTS(DEFINE_COUNT)

const ar_amg_kernels AR_VARIANT(ar_amg_kernels) = {AR_AMG_STEPS(AR_NAME_STEP)
                                                       AR_AMG_COUNTS(AR_NAME_STEP)};
