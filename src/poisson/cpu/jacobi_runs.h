/* One Jacobi sweep over a run of neighbouring nodes, as a loop that vectorises. */
#ifndef AR_POISSON_CPU_JACOBI_RUNS_H
#define AR_POISSON_CPU_JACOBI_RUNS_H

#include "grid/cpu/grid.h"
#include "poisson/jacobi_tiles.h"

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

AR_INLINE real sweep_node(const ar_jacobi *j, const ar_stencil *stencil, const run_values *v,
                          int64_t i, bool is_2d) {
    const real values[] = {v->around[4][i], is_2d ? 0 : v->around[2][i], v->around[0][i], v->u[i],
                           v->around[1][i], is_2d ? 0 : v->around[3][i], v->around[5][i]};
    return ar_sweep_node(j, stencil, values + 3, 2, 3, AR_NODAL, is_2d);
}

AR_INLINE void sweep_uniform_run(const ar_jacobi *j, run_values v, bool is_2d) {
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
                w, v.u[i], v.u[i - 1] + v.u[i + 1], is_2d ? 0 : v.around[2][i] + v.around[3][i],
                v.around[4][i] + v.around[5][i],
                kind / 2 && v.sources ? feed * v.sources[i] : constant, is_2d, kind % 2);
    }
}

/* Of a uniform operator, what all nodes on one face, edge or corner share. */
typedef struct {
    ar_couplings couplings;
    ar_stencil stencil; /* with the inflow of a constant source */
    real volume;
} face_stencil;

static face_stencil face_stencil_at(const ar_jacobi *given, const ar_site *site) {
    ar_jacobi j = *given;
    j.sources.own = j.source_term.values.own = NULL, j.uniform = false;
    const bool is_2d = j.subdomain.n[1] == 1;
    const ar_couplings c = ar_couplings_at(&j.a, site, AR_SEPARABLE, is_2d);
    return (face_stencil){c, ar_stencil_at(&j, site, AR_SEPARABLE, is_2d),
                          ar_free_volume(&j.a, &c, site)};
}

AR_INLINE real sweep_face_node(const ar_jacobi *j, const face_stencil *face, const run_values *v,
                               int64_t i, bool has_sources, bool is_2d) {
    ar_stencil stencil = face->stencil;
    if (has_sources)
        stencil.inflow = ar_inflow_from(&j->source_term, v->sources[i] - (real)j->source_term.shift,
                                        face->volume, &face->couplings, is_2d);
    return sweep_node(j, &stencil, v, i, is_2d);
}

AR_INLINE void sweep_face_run(const ar_jacobi *j, const face_stencil *face, run_values v,
                              bool is_2d) {
    AR_UNROLL
    for (int has_sources = 0; has_sources < 2; has_sources++) {
        if (has_sources != (v.sources != NULL)) continue;
#pragma GCC ivdep
        for (int64_t i = 0; i < v.count; i++)
            v.out[i] = sweep_face_node(j, face, &v, i, has_sources, is_2d);
    }
}

/* Where each node has a stencil of its own, each of the stencil's numbers has a row of its own. The
 * sides come last, so that a 2-D operator needs none for axis 1. */
enum { REACTION_ROW, INFLOW_ROW, RELAXATION_ROW, SIDE_ROWS };

typedef struct {
    real *first;
    int64_t pitch;
} stencil_rows;

AR_CONSTANT int stencil_row_count(bool is_2d) {
    return SIDE_ROWS + (is_2d ? 4 : AR_SIDES);
}

AR_INLINE real *side_row(stencil_rows r, int side, bool is_2d) {
    return r.first + (SIDE_ROWS + side - (is_2d && side > 1 ? 2 : 0)) * r.pitch;
}

AR_INLINE void put_stencil(stencil_rows r, int64_t i, ar_stencil stencil, bool is_2d) {
    AR_UNROLL
    for (int side = 0; side < AR_SIDES; side++)
        if (side / 2 != 1 || !is_2d) side_row(r, side, is_2d)[i] = stencil.sides[side];
    r.first[REACTION_ROW * r.pitch + i] = stencil.reaction;
    r.first[INFLOW_ROW * r.pitch + i] = stencil.inflow;
    r.first[RELAXATION_ROW * r.pitch + i] = stencil.relaxation;
}

AR_INLINE void sweep_run_with_stencils(const ar_jacobi *j, stencil_rows r, run_values v,
                                       bool is_2d) {
#pragma GCC ivdep
    for (int64_t i = 0; i < v.count; i++) {
        ar_stencil stencil = {.reaction = r.first[REACTION_ROW * r.pitch + i],
                              .inflow = r.first[INFLOW_ROW * r.pitch + i],
                              .relaxation = r.first[RELAXATION_ROW * r.pitch + i]};
        AR_UNROLL
        for (int side = 0; side < AR_SIDES; side++)
            if (side / 2 != 1 || !is_2d) stencil.sides[side] = side_row(r, side, is_2d)[i];
        v.out[i] = sweep_node(j, &stencil, &v, i, is_2d);
    }
}

AR_INLINE bool put_stencils_together(const ar_jacobi *given, stencil_rows r, ar_site first,
                                     int64_t count, bool is_2d, bool varying) {
    ar_jacobi j = *given;
    run_inputs room;
    first.lower[0] = -1, first.upper[0] = 1;
    if (!settle_operator(&j.a, &j.source_term, &first, count, &room, AR_NODAL, is_2d, varying))
        return false;
#pragma GCC unroll 1
    for (int part = 0; part < 2; part++) {
        const ar_range nodes = whole_vectors((ar_range){0, count}, part);
#pragma GCC ivdep
        for (int64_t i = nodes.begin; i < nodes.end; i++) {
            const ar_site node = along(first, i);
            put_stencil(r, i, ar_stencil_at(&j, &node, AR_NODAL, is_2d), is_2d);
        }
    }
    return true;
}

/* For up to RUN nodes of a nodal operator. An end of a row comes alone. */
AR_INLINE void put_stencils(const ar_jacobi *j, stencil_rows r, ar_site first, int64_t count,
                            bool is_2d) {
    if (count > 1 && (put_stencils_together(j, r, first, count, is_2d, false) ||
                      put_stencils_together(j, r, first, count, is_2d, true)))
        return;
    for (int64_t i = 0; i < count; i++) {
        const ar_site node = along(first, i);
        put_stencil(r, i, ar_stencil_at(j, &node, AR_NODAL, is_2d), is_2d);
    }
}

#endif
