/* The formulas for one quad of a multivector. `width` is a constant where speed matters. */
#ifndef AR_SPARSE_MULTIVECTOR_STEPS_H
#define AR_SPARSE_MULTIVECTOR_STEPS_H

#include "sparse/matrix_rows.h"
#include "sparse/multivector_kernels.h"

typedef struct __attribute__((aligned(16))) {
    real items[AR_QUAD];
} ar_quad;

typedef struct __attribute__((aligned(2 * sizeof(real)))) {
    real items[2];
} ar_half_quad;

AR_INLINE ar_quad ar_load_quad(const void *multivector, int width, int64_t quad) {
    if (width >= AR_QUAD) return ((const ar_quad *)multivector)[quad];
    const ar_half_quad half = ((const ar_half_quad *)multivector)[quad];
    const ar_quad whole = {{half.items[0], half.items[1], 0, 0}};
    return whole;
}

AR_INLINE void ar_store_quad(void *multivector, int width, int64_t quad, ar_quad whole) {
    const ar_half_quad half = {{whole.items[0], whole.items[1]}};
    if (width >= AR_QUAD)
        ((ar_quad *)multivector)[quad] = whole;
    else
        ((ar_half_quad *)multivector)[quad] = half;
}

AR_INLINE int64_t ar_row_of_quad(int width, int64_t quad) {
    return quad >> (width > AR_QUAD);
}

/* 0 or 1. */
AR_INLINE int ar_part_of_row(int width, int64_t quad) {
    return (int)(quad & (width > AR_QUAD));
}

/* A choice, since an index that varies would move a kernel's arguments to slow memory. */
#define AR_OF_PART(list, part, i) ((part) ? (list)[AR_QUAD + (i)] : (list)[i])

AR_INLINE void ar_interleave_quad(const ar_interleaving *t, int64_t quad) {
    const int part = ar_part_of_row(t->width, quad);
    ar_quad joined;
    for (int i = 0; i < AR_QUAD; i++)
        joined.items[i] =
            ar_item_or_zero(AR_OF_PART(t->vectors.in, part, i), ar_row_of_quad(t->width, quad));
    ar_store_quad(t->multivector, t->width, quad, joined);
}

AR_INLINE void ar_separate_quad(const ar_interleaving *t, int64_t quad) {
    const ar_quad joined = ar_load_quad(t->multivector, t->width, quad);
    for (int i = 0; i < AR_QUAD; i++) {
        real *out = (real *)AR_OF_PART(t->vectors.out, ar_part_of_row(t->width, quad), i);
        if (out) out[ar_row_of_quad(t->width, quad)] = joined.items[i];
    }
}

AR_INLINE void ar_relax_quad_from_zero(const ar_row_pass *p, int64_t quad) {
    const real inverse = ((const real *)p->inverse_diagonal)[ar_row_of_quad(p->width, quad)];
    ar_quad x = ar_load_quad(p->b, p->width, quad);
    for (int i = 0; i < AR_QUAD; i++)
        x.items[i] = (real)p->weight * x.items[i] * inverse;
    ar_store_quad(p->out, p->width, quad, x);
}

AR_INLINE void ar_add_to_quad(ar_quad *sum, real factor, ar_quad x) {
    for (int i = 0; i < AR_QUAD; i++)
        sum->items[i] = ar_fma(factor, x.items[i], sum->items[i]);
}

/* As ar_row_terms. */
typedef struct {
    ar_quad x, b;
    real inverse_diagonal;
} ar_quad_terms;

AR_INLINE ar_quad_terms ar_terms_of_quad(const ar_row_pass *p, ar_row_step step, int width,
                                         int64_t quad) {
    ar_quad_terms terms = {{{0}}, {{0}}, 0};
    if (step != AR_MULTIPLY) terms.b = ar_load_quad(p->b, width, quad);
    if (step != AR_RELAX) return terms;
    terms.x = ar_load_quad(p->x, width, quad);
    terms.inverse_diagonal = ((const real *)p->inverse_diagonal)[ar_row_of_quad(width, quad)];
    return terms;
}

AR_INLINE void ar_finish_quad(const ar_matrix *m, const ar_row_pass *p, ar_row_step step, int width,
                              int64_t quad, ar_quad_terms t, ar_quad sum) {
    const int64_t *segments = m->first_segments, row = ar_row_of_quad(width, quad);
    for (int64_t at = segments ? segments[row] : 0; segments && at < segments[row + 1]; at++) {
        const ar_quad part = ar_load_quad(m->segment_sums, width,
                                          at * ar_row_quads(width) + ar_part_of_row(width, quad));
        for (int i = 0; i < AR_QUAD; i++)
            sum.items[i] += part.items[i];
    }
    for (int i = 0; i < AR_QUAD; i++) {
        const ar_row_terms terms = {t.x.items[i], t.b.items[i], t.inverse_diagonal};
        sum.items[i] = ar_row_result(step, terms, (real)p->weight, sum.items[i]);
    }
    ar_store_quad(p->out, width, quad, sum);
}

#endif
