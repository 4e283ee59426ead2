/* One Jacobi sweep over a run of neighbouring nodes, as a loop that vectorises. */
#ifndef AR_CPU_JACOBI_RUNS_H
#define AR_CPU_JACOBI_RUNS_H

#include "cpu/grid.h"
#include "numerics/jacobi_tiles.h"

/* Each pointer is for the run's first node. `out` may be the neighbours below. */
typedef struct {
    real *out;
    const real *u, *around[AR_SIDES], *sources;
    int64_t count;
} run_values;

/* The same run, this many items on in the results, the values and the sources. */
AR_INLINE run_values rows_further(run_values v, int64_t results, int64_t values, int64_t sources) {
    v.out += results, v.u += values, v.sources = v.sources ? v.sources + sources : NULL;
    AR_UNROLL
    for (int side = 0; side < AR_SIDES; side++)
        v.around[side] += values;
    return v;
}

AR_INLINE real sweep_node(const ar_jacobi *j, const ar_sweep_rule *rule, const run_values *v,
                          int64_t i, bool flat) {
    const real values[] = {v->around[4][i], flat ? 0 : v->around[2][i], v->around[0][i], v->u[i],
                           v->around[1][i], flat ? 0 : v->around[3][i], v->around[5][i]};
    return ar_sweep_node(j, rule, values + 3, 2, 3, AR_NODAL, flat);
}

AR_INLINE void sweep_uniform_run(const ar_jacobi *j, run_values v, bool flat) {
    const ar_uniform_weights w = {(real)j->weights[0], (real)j->weights[1], (real)j->weights[2],
                                  (real)j->keep};
    const real feed = (real)j->feed, constant = feed * (real)j->source;
    /* Unrolling makes four loops, each free of choices. */
    AR_UNROLL
    for (int kind = 0; kind < 4; kind++) {
        if (kind != 2 * (v.sources != NULL) + (j->keep != 0)) continue;
#pragma GCC ivdep
#pragma GCC unroll 4
        for (int64_t i = 0; i < v.count; i++)
            v.out[i] = ar_relax_uniform(
                w, v.u[i], v.u[i - 1] + v.u[i + 1], flat ? 0 : v.around[2][i] + v.around[3][i],
                v.around[4][i] + v.around[5][i],
                kind / 2 && v.sources ? feed * v.sources[i] : constant, flat, kind % 2);
    }
}

/* Of a uniform operator, what all nodes on one face, edge or corner share. */
typedef struct {
    ar_couplings couplings;
    ar_sweep_rule rule; /* with the inflow of a constant source */
    real volume;
} face_rule;

static face_rule face_rule_at(const ar_jacobi *given, const ar_site *site) {
    ar_jacobi j = *given;
    j.sources.own = j.source_term.values.own = NULL, j.uniform = false;
    const bool flat = j.subdomain.n[1] == 1;
    const ar_couplings c = ar_couplings_at(&j.a, site, AR_SEPARABLE, flat);
    return (face_rule){c, ar_rule_at(&j, site, AR_SEPARABLE, flat), ar_free_volume(&j.a, &c, site)};
}

AR_INLINE real sweep_face_node(const ar_jacobi *j, const face_rule *face, const run_values *v,
                               int64_t i, bool has_sources, bool flat) {
    ar_sweep_rule rule = face->rule;
    if (has_sources)
        rule.inflow = ar_inflow_from(&j->source_term, v->sources[i] - (real)j->source_term.shift,
                                     face->volume, &face->couplings, flat);
    return sweep_node(j, &rule, v, i, flat);
}

AR_INLINE void sweep_face_run(const ar_jacobi *j, const face_rule *face, run_values v, bool flat) {
    AR_UNROLL
    for (int has_sources = 0; has_sources < 2; has_sources++) {
        if (has_sources != (v.sources != NULL)) continue;
#pragma GCC ivdep
        for (int64_t i = 0; i < v.count; i++)
            v.out[i] = sweep_face_node(j, face, &v, i, has_sources, flat);
    }
}

/* Where each node has a rule of its own, each of the rule's numbers has a row of its own. The sides
 * come last, so that a flat operator needs none for axis 1. */
enum { REACTION_ROW, INFLOW_ROW, RELAXATION_ROW, SIDE_ROWS };

typedef struct {
    real *first;
    int64_t pitch;
} rule_rows;

AR_CONSTANT int rule_row_count(bool flat) {
    return SIDE_ROWS + (flat ? 4 : AR_SIDES);
}

AR_INLINE real *side_row(rule_rows r, int side, bool flat) {
    return r.first + (SIDE_ROWS + side - (flat && side > 1 ? 2 : 0)) * r.pitch;
}

AR_INLINE void put_rule(rule_rows r, int64_t i, ar_sweep_rule rule, bool flat) {
    AR_UNROLL
    for (int side = 0; side < AR_SIDES; side++)
        if (side / 2 != 1 || !flat) side_row(r, side, flat)[i] = rule.sides[side];
    r.first[REACTION_ROW * r.pitch + i] = rule.reaction;
    r.first[INFLOW_ROW * r.pitch + i] = rule.inflow;
    r.first[RELAXATION_ROW * r.pitch + i] = rule.relaxation;
}

AR_INLINE void sweep_ruled_run(const ar_jacobi *j, rule_rows r, run_values v, bool flat) {
#pragma GCC ivdep
    for (int64_t i = 0; i < v.count; i++) {
        ar_sweep_rule rule = {.reaction = r.first[REACTION_ROW * r.pitch + i],
                              .inflow = r.first[INFLOW_ROW * r.pitch + i],
                              .relaxation = r.first[RELAXATION_ROW * r.pitch + i]};
        AR_UNROLL
        for (int side = 0; side < AR_SIDES; side++)
            if (side / 2 != 1 || !flat) rule.sides[side] = side_row(r, side, flat)[i];
        v.out[i] = sweep_node(j, &rule, &v, i, flat);
    }
}

AR_INLINE bool put_rules_together(const ar_jacobi *given, rule_rows r, ar_site first, int64_t count,
                                  bool flat, bool varying) {
    ar_jacobi j = *given;
    run_inputs room;
    first.lower[0] = -1, first.upper[0] = 1;
    if (!settle_operator(&j.a, &j.source_term, &first, count, &room, AR_NODAL, flat, varying))
        return false;
#pragma GCC unroll 1
    for (int part = 0; part < 2; part++) {
        const ar_range nodes = whole_vectors((ar_range){0, count}, part);
#pragma GCC ivdep
        for (int64_t i = nodes.begin; i < nodes.end; i++) {
            const ar_site node = along(first, i);
            put_rule(r, i, ar_rule_at(&j, &node, AR_NODAL, flat), flat);
        }
    }
    return true;
}

/* For up to RUN nodes of a nodal operator. An end of a row comes alone. */
AR_INLINE void put_rules(const ar_jacobi *j, rule_rows r, ar_site first, int64_t count, bool flat) {
    if (count > 1 && (put_rules_together(j, r, first, count, flat, false) ||
                      put_rules_together(j, r, first, count, flat, true)))
        return;
    for (int64_t i = 0; i < count; i++) {
        const ar_site node = along(first, i);
        put_rule(r, i, ar_rule_at(j, &node, AR_NODAL, flat), flat);
    }
}

#endif
