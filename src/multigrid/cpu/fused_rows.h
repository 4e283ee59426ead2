/* What multigrid's fused kernels do to one row of a tile. */
#ifndef AR_MULTIGRID_CPU_FUSED_ROWS_H
#define AR_MULTIGRID_CPU_FUSED_ROWS_H

#include "grid/cpu/grid.h"
#include "multigrid/fused.h"

/* A tile's width, and that of its buffers. */
enum { WIDTH = 256, PITCH = WIDTH + 16 };

/* A row and its neighbours, each at the first column. */
typedef struct {
    const float *centre, *below, *above, *south, *north;
} row_star;

/* One step, row after row. A separable operator's couplings are kept, since nearly every row has
 * those of the one before. */
typedef struct {
    const ar_operator *a;
    const float *b;
    ar_range columns;
    float weight;
    ar_range equal[2]; /* the indices on axes 1 and 2 that have these couplings */
    float lower[3][PITCH], upper[3][PITCH], reaction[PITCH], relaxation[PITCH];
    int32_t free[PITCH];
} row_sweep;

static inline void begin_sweep(row_sweep *s, const ar_operator *a, const float *b, ar_range columns,
                               float weight) {
    s->a = a, s->b = b, s->columns = columns, s->weight = weight;
    s->equal[0] = s->equal[1] = (ar_range){0, 0};
}

AR_INLINE void keep_couplings(row_sweep *restrict s, bool is_2d, int64_t j, int64_t k) {
    if (j >= s->equal[0].begin && j < s->equal[0].end && k >= s->equal[1].begin &&
        k < s->equal[1].end)
        return;
    const ar_operator a = *s->a;
    const ar_site first = ar_fused_site(&a.subdomain, s->columns.begin, j, k);
    s->equal[0] = (ar_range){j, j + (int64_t)ar_equal_run(&a, 1, j)};
    s->equal[1] = (ar_range){k, k + (int64_t)ar_equal_run(&a, 2, k)};
    for (int64_t i = 0; i < ar_length(s->columns); i++) {
        const ar_site site = along(first, i);
        const ar_couplings c = ar_couplings_at(&a, &site, AR_SEPARABLE, is_2d);
        AR_UNROLL
        for (int axis = 0; axis < 3; axis++)
            s->lower[axis][i] = c.lower[axis], s->upper[axis][i] = c.upper[axis];
        s->reaction[i] = c.reaction, s->free[i] = c.free;
        s->relaxation[i] = ar_relaxation(s->weight, ar_diagonal(&c, is_2d));
    }
}

AR_INLINE float step_node(const row_sweep *s, const ar_operator *a, ar_operator_form form,
                          ar_step step, bool is_2d, ar_site first, row_star in, const float *b,
                          int64_t i, int west, int east) {
    ar_site site = along(first, i);
    site.lower[0] = -west;
    const ar_couplings c = form == AR_STORED
                               ? ar_couplings_at(a, &site, form, is_2d)
                               : (ar_couplings){{s->lower[0][i], s->lower[1][i], s->lower[2][i]},
                                                {s->upper[0][i], s->upper[1][i], s->upper[2][i]},
                                                s->reaction[i],
                                                .free = s->free[i]};
    // NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign): keep_couplings fills the whole row.
    const float relaxation = form == AR_STORED
                                 ? ar_relaxation_in(form, s->weight, ar_diagonal(&c, is_2d))
                                 : s->relaxation[i];
    if (step == AR_SMOOTH_FROM_ZERO)
        return ar_star_step(&c, relaxation, step, (const float[AR_STAR]){0}, b[i], is_2d);
    const float star[] = {
        in.centre[i], in.centre[i - west],     in.centre[i + east],    in.below[i],
        in.above[i],  is_2d ? 0 : in.south[i], is_2d ? 0 : in.north[i]};
    return ar_star_step(&c, relaxation, step, star, b[i], is_2d);
}

AR_INLINE void step_row_in(const row_sweep *s, ar_operator_form form, ar_step step, bool is_2d,
                           int64_t j, int64_t k, row_star in, float *out) {
    const ar_operator a = *s->a;
    const ar_site first = ar_fused_site(&a.subdomain, s->columns.begin, j, k);
    const float *b = s->b + first.at;
    const int64_t count = ar_length(s->columns);
    const bool at_west = s->columns.begin == 0, at_east = s->columns.end == a.subdomain.n[0],
               several = a.subdomain.n[0] > 1;
#pragma GCC unroll 1
    for (int part = 0; part < 2; part++) {
        const ar_range nodes = whole_vectors((ar_range){at_west, count - at_east}, part);
#pragma GCC ivdep
        for (int64_t i = nodes.begin; i < nodes.end; i++)
            out[i] = step_node(s, &a, form, step, is_2d, first, in, b, i, 1, 1);
    }
    if (at_west) out[0] = step_node(s, &a, form, step, is_2d, first, in, b, 0, 0, several);
    if (at_east)
        out[count - 1] = step_node(s, &a, form, step, is_2d, first, in, b, count - 1, several, 0);
}

AR_INLINE void step_row(row_sweep *s, ar_step step, bool is_2d, int64_t j, int64_t k, row_star in,
                        float *out) {
    if (s->a->form == AR_STORED) {
        step_row_in(s, AR_STORED, step, is_2d, j, k, in, out);
    } else {
        keep_couplings(s, is_2d, j, k);
        step_row_in(s, AR_SEPARABLE, step, is_2d, j, k, in, out);
    }
}

/* Along axis 2, to coarse plane k. */
AR_INLINE void restrict_row(const ar_transfer *t, ar_operator_form form, ar_range columns,
                            int64_t j, int64_t k, row_star in, float *restrict out) {
    for (int64_t i = 0; i < ar_length(columns); i++)
        out[i] = ar_restriction(ar_fused_weights_around(t, form, 2, columns.begin + i, j, k),
                                in.below[i], in.centre[i], in.above[i]);
}

/* x plus what is prolonged along axis 2, in the fine plane of this doubled index. */
AR_INLINE void correct_row(const ar_transfer *t, ar_operator_form form, ar_range columns, int64_t j,
                           int64_t doubled, const float *before, const float *after, const float *x,
                           float *restrict out) {
    for (int64_t i = 0; i < ar_length(columns); i++)
        out[i] = x[i] + ar_interpolated(
                            *ar_fused_weights_after(t, form, 2, columns.begin + i, j, doubled >> 1),
                            (int)(doubled & 1), before[i], after[i]);
}

static inline void add_products(lane_sum *sum, const float *x, const float *b, int64_t count) {
    double terms[WIDTH];
    for (int64_t i = 0; i < count; i++)
        terms[i] = (double)x[i] * b[i];
    lane_sum_add(sum, terms, count);
}

#endif
