/* The tridiagonal system of each mode, in f64 and as a chain of conductances. Eliminating a node
 * then never subtracts, so that the lowest modes keep their digits.
 *
 * Each segment is condensed onto the two nodes at its ends, the separators. Their chain is solved
 * in the same way, and the segments are filled in. A long chain of separators is first condensed in
 * groups, so that no thread walks all of it. `stretched` is a constant within a segment. */
#ifndef AR_FFT_TRIDIAGONAL_H
#define AR_FFT_TRIDIAGONAL_H

#include "base/real.h"
#include "fft/kernels.h"

#ifdef __CUDACC__
#define AR_UNROLL_SEGMENT _Pragma("unroll")
#else
#define AR_UNROLL_SEGMENT _Pragma("GCC unroll 32")
#endif

/* Loads come in batches, because no GPU load can be moved ahead of a division. */
enum { AR_SEPARATORS_AT_ONCE = 8 };

AR_INLINE void ar_eliminate(ar_condensed *c, double leak, double load, double next_edge) {
    leak += c->leak, load += c->load;
    const double inverse = 1 / (c->link + next_edge + leak);
    const double back = c->link * inverse, on = next_edge * inverse;
    c->first_leak = fma(back, leak, c->first_leak), c->first_load = fma(back, load, c->first_load);
    c->link = back * next_edge, c->leak = on * leak, c->load = on * load;
}

/* With the first node known: gives this one as `constant` + `share` times the next. */
typedef struct {
    double constant, share;
} ar_relation;

AR_INLINE ar_relation ar_relate(ar_condensed *c, double leak, double load, double next_edge) {
    leak += c->leak, load += c->load;
    const double inverse = 1 / (next_edge + leak);
    const ar_relation r = {load * inverse, next_edge * inverse};
    c->leak = r.share * leak, c->load = r.share * load;
    return r;
}

AR_INLINE double ar_mode_leak(const ar_chains *c, int64_t mode) {
    const double x = c->eigenvalues[0] ? c->edges[0] * c->eigenvalues[0][mode % c->row] : 0;
    return x + (c->eigenvalues[1] ? c->edges[1] * c->eigenvalues[1][mode / c->row] : 0) + c->shift;
}

AR_INLINE int ar_edges_in(const ar_chains *c, int64_t segment) {
    return (int)ar_smaller(AR_SEGMENT_EDGES, c->edge_count - segment * AR_SEGMENT_EDGES);
}

AR_INLINE double ar_link_at(const ar_chains *c, int64_t node, bool stretched) {
    return stretched ? c->links[node] : c->edges[2];
}

AR_INLINE double ar_leak_at(const ar_chains *c, double leak, int64_t node, bool stretched) {
    return stretched ? leak * c->widths[node] : leak;
}

/* One mode of one of the rank's segments. The last segment also holds the axis's last node. */
typedef struct {
    real *nodes;
    double *ends, leak;
    int edges;
    bool holds_end;
    int64_t first; /* node */
} ar_segment;

AR_INLINE ar_segment ar_segment_at(const ar_chains *c, int64_t item) {
    const int64_t own = item / c->modes, mode = item - own * c->modes,
                  number = c->first_segment + own;
    const ar_segment s = {(real *)c->field + own * AR_SEGMENT_EDGES * c->modes + mode,
                          c->ends + 2 * own * c->modes + mode,
                          ar_mode_leak(c, mode),
                          ar_edges_in(c, number),
                          !c->periodic && number == c->segment_count - 1,
                          number * AR_SEGMENT_EDGES};
    return s;
}

AR_INLINE void ar_load_segment(const ar_chains *c, ar_segment s, double loads[AR_SEGMENT_EDGES]) {
    AR_UNROLL_SEGMENT
    for (int i = 0; i < AR_SEGMENT_EDGES; i++)
        loads[i] = i < s.edges ? s.nodes[i * c->modes] : 0;
}

AR_INLINE void ar_condense(const ar_chains *c, ar_segment s, bool stretched) {
    double loads[AR_SEGMENT_EDGES];
    ar_load_segment(c, s, loads);
    ar_condensed all = {ar_link_at(c, s.first, stretched), 0, loads[0], 0, 0};
    AR_UNROLL_SEGMENT
    for (int i = 1; i < AR_SEGMENT_EDGES; i++)
        if (i < s.edges)
            ar_eliminate(&all, ar_leak_at(c, s.leak, s.first + i, stretched), loads[i],
                         ar_link_at(c, s.first + i, stretched));
    s.ends[0] = all.first_load;
    s.ends[c->modes] = all.load + (s.holds_end ? s.nodes[s.edges * c->modes] : 0);
}

AR_INLINE void ar_fill_in(const ar_chains *c, ar_segment s, bool stretched) {
    double loads[AR_SEGMENT_EDGES];
    ar_load_segment(c, s, loads);
    const double first = s.ends[0], link = ar_link_at(c, s.first, stretched);
    double u = s.ends[c->modes];
    ar_condensed known = {0, 0, 0, link, link * first};
    ar_relation relations[AR_SEGMENT_EDGES];
    AR_UNROLL_SEGMENT
    for (int i = 1; i < AR_SEGMENT_EDGES; i++)
        relations[i] = ar_relate(&known, ar_leak_at(c, s.leak, s.first + i, stretched), loads[i],
                                 ar_link_at(c, s.first + i, stretched));
    if (s.holds_end) s.nodes[s.edges * c->modes] = (real)u;
    AR_UNROLL_SEGMENT
    for (int i = AR_SEGMENT_EDGES - 1; i > 0; i--)
        if (i < s.edges)
            s.nodes[i * c->modes] = (real)(u = fma(relations[i].share, u, relations[i].constant));
    s.nodes[0] = (real)first;
}

AR_INLINE void ar_condense_segment(const ar_chains *c, int64_t item) {
    ar_condense(c, ar_segment_at(c, item), false);
}

AR_INLINE void ar_fill_segment(const ar_chains *c, int64_t item) {
    ar_fill_in(c, ar_segment_at(c, item), false);
}

AR_INLINE void ar_condense_stretched(const ar_chains *c, int64_t item) {
    ar_condense(c, ar_segment_at(c, item), true);
}

AR_INLINE void ar_fill_stretched(const ar_chains *c, int64_t item) {
    ar_fill_in(c, ar_segment_at(c, item), true);
}

/* A run of one mode's separators, or of the ends of their groups. The pieces between them are
 * segments or groups. Separator i has its two numbers just before and at `2 i`. */
typedef struct {
    double *numbers, leak;
    int64_t first, last, span;  /* of a piece, in segments */
    const ar_condensed *groups; /* if they are the pieces */
    ar_condensed usual, final;  /* the axis's first and last segment, without loads */
} ar_separators;

AR_INLINE ar_condensed ar_empty_segment(const ar_chains *c, double leak, int64_t segment,
                                        bool stretched) {
    const int64_t first = segment * AR_SEGMENT_EDGES;
    ar_condensed all = {ar_link_at(c, first, stretched), 0, 0, 0, 0};
    for (int i = 1; i < ar_edges_in(c, segment); i++)
        ar_eliminate(&all, ar_leak_at(c, leak, first + i, stretched), 0,
                     ar_link_at(c, first + i, stretched));
    return all;
}

AR_INLINE ar_separators ar_separators_of(const ar_chains *c, int64_t mode, int64_t first,
                                         int64_t last) {
    const double leak = ar_mode_leak(c, mode);
    ar_separators s = {.numbers = c->ends + mode,
                       .leak = leak,
                       .first = first,
                       .last = ar_smaller(last, c->segment_count),
                       .span = 1};
    if (!c->links) s.usual = ar_empty_segment(c, leak, 0, false);
    s.final = !c->links && c->edge_count % AR_SEGMENT_EDGES == 0
                  ? s.usual
                  : ar_empty_segment(c, leak, c->segment_count - 1, c->links);
    return s;
}

AR_INLINE ar_condensed ar_piece_after(const ar_chains *c, const ar_separators *s, int64_t i) {
    if (s->groups) return s->groups[i * c->modes];
    if (i + 1 == c->segment_count) return s->final;
    return c->links ? ar_empty_segment(c, s->leak, i, true) : s->usual;
}

AR_INLINE double *ar_number_of(const ar_chains *c, const ar_separators *s, int64_t i, int which) {
    return s->numbers + (2 * ar_smaller(i * s->span, c->segment_count) - 1 + which) * c->modes;
}

/* Goes through the inner separators. With `relating` it replaces their numbers by their relations.
 */
AR_INLINE void ar_sweep_separators(const ar_chains *c, const ar_separators *s, ar_condensed *state,
                                   bool relating) {
    double left_before = ar_piece_after(c, s, s->first).leak;
    for (int64_t first = s->first + 1; first < s->last; first += AR_SEPARATORS_AT_ONCE) {
        double loads[AR_SEPARATORS_AT_ONCE];
        AR_UNROLL
        for (int i = 0; i < AR_SEPARATORS_AT_ONCE; i++)
            loads[i] = first + i < s->last
                           ? *ar_number_of(c, s, first + i, 0) + *ar_number_of(c, s, first + i, 1)
                           : 0;
        AR_UNROLL
        for (int i = 0; i < AR_SEPARATORS_AT_ONCE; i++) {
            if (first + i >= s->last) continue;
            const ar_condensed next = ar_piece_after(c, s, first + i);
            const int64_t node = (first + i) * s->span * AR_SEGMENT_EDGES;
            const double leak =
                ar_leak_at(c, s->leak, node, c->links) + left_before + next.first_leak;
            left_before = next.leak;
            if (relating) {
                const ar_relation r = ar_relate(state, leak, loads[i], next.link);
                *ar_number_of(c, s, first + i, 0) = r.constant;
                *ar_number_of(c, s, first + i, 1) = r.share;
            } else {
                ar_eliminate(state, leak, loads[i], next.link);
            }
        }
    }
}

/* Onto the run's two ends, which have these leaks of their own. */
AR_INLINE ar_condensed ar_condense_separators(const ar_chains *c, const ar_separators *s,
                                              double first_leak, double last_leak) {
    const ar_condensed piece = ar_piece_after(c, s, s->first);
    ar_condensed all = {piece.link, first_leak + piece.first_leak, *ar_number_of(c, s, s->first, 1),
                        0, 0};
    ar_sweep_separators(c, s, &all, false);
    all.leak += last_leak + ar_piece_after(c, s, s->last - 1).leak;
    all.load += *ar_number_of(c, s, s->last, 0);
    return all;
}

/* From the values at the run's two ends. */
AR_INLINE void ar_fill_separators(const ar_chains *c, const ar_separators *s) {
    const double link = ar_piece_after(c, s, s->first).link;
    ar_condensed known = {0, 0, 0, link, link * *ar_number_of(c, s, s->first, 1)};
    ar_sweep_separators(c, s, &known, true);
    double u = *ar_number_of(c, s, s->last, 0);
    for (int64_t top = s->last - 1; top > s->first; top -= AR_SEPARATORS_AT_ONCE) {
        ar_relation r[AR_SEPARATORS_AT_ONCE];
        AR_UNROLL
        for (int i = 0; i < AR_SEPARATORS_AT_ONCE; i++)
            r[i].constant = *ar_number_of(c, s, ar_larger(top - i, s->first + 1), 0),
            r[i].share = *ar_number_of(c, s, ar_larger(top - i, s->first + 1), 1);
        AR_UNROLL
        for (int i = 0; i < AR_SEPARATORS_AT_ONCE; i++)
            if (top - i > s->first)
                *ar_number_of(c, s, top - i, 0) = *ar_number_of(c, s, top - i, 1) = u =
                    fma(r[i].share, u, r[i].constant);
    }
}

AR_INLINE ar_separators ar_group_at(const ar_chains *c, int64_t item) {
    const int64_t first = item / c->modes * c->group_size;
    return ar_separators_of(c, item % c->modes, first, first + c->group_size);
}

AR_INLINE void ar_condense_group(const ar_chains *c, int64_t item) {
    const ar_separators s = ar_group_at(c, item);
    const ar_condensed all = c->groups[item] = ar_condense_separators(c, &s, 0, 0);
    *ar_number_of(c, &s, s.first, 1) = all.first_load, *ar_number_of(c, &s, s.last, 0) = all.load;
}

AR_INLINE void ar_fill_group(const ar_chains *c, int64_t item) {
    const ar_separators s = ar_group_at(c, item);
    ar_fill_separators(c, &s);
}

/* A mode that nothing holds starts at 0. */
AR_INLINE void ar_solve_ends(const ar_chains *c, ar_condensed e, double *first, double *last) {
    const bool held[] = {c->end_widths[0] == 0, c->end_widths[1] == 0};
    const double share = c->periodic ? 1 : e.link / (e.link + e.leak);
    const double leak = e.first_leak + (held[1] ? e.link : share * e.leak);
    *first = held[0] || leak == 0 ? 0 : (e.first_load + (held[1] ? 0 : share * e.load)) / leak;
    *last = c->periodic ? *first : held[1] ? 0 : fma(e.link, *first, e.load) / (e.link + e.leak);
}

AR_INLINE void ar_solve_chain(const ar_chains *c, int64_t mode) {
    ar_separators s = ar_separators_of(c, mode, 0, c->segment_count);
    if (c->groups) s.last = c->group_count, s.span = c->group_size, s.groups = c->groups + mode;
    const ar_condensed all =
        ar_condense_separators(c, &s, s.leak * c->end_widths[0] + c->end_ties[0],
                               s.leak * c->end_widths[1] + c->end_ties[1]);
    ar_solve_ends(c, all, ar_number_of(c, &s, 0, 1), ar_number_of(c, &s, s.last, 0));
    ar_fill_separators(c, &s);
}

#endif
