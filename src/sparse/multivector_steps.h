/* The formulas for one quad of a multivector. */
#ifndef AR_SPARSE_MULTIVECTOR_STEPS_H
#define AR_SPARSE_MULTIVECTOR_STEPS_H

#include "sparse/matrix_rows.h"
#include "sparse/multivector_kernels.h"

typedef struct __attribute__((aligned(16))) {
    real items[AR_QUAD];
} ar_quad;

/* A choice, since an index that varies would move a kernel's arguments to slow memory. */
#define AR_OF_QUAD(list, quad, i) ((quad) % AR_ROW_QUADS ? (list)[AR_QUAD + (i)] : (list)[i])

AR_INLINE void ar_interleave_quad(const ar_interleaving *t, int64_t quad) {
    ar_quad joined;
    for (int i = 0; i < AR_QUAD; i++)
        joined.items[i] = ar_item_or_zero(AR_OF_QUAD(t->vectors.in, quad, i), quad / AR_ROW_QUADS);
    ((ar_quad *)t->multivector)[quad] = joined;
}

AR_INLINE void ar_separate_quad(const ar_interleaving *t, int64_t quad) {
    const ar_quad joined = ((const ar_quad *)t->multivector)[quad];
    for (int i = 0; i < AR_QUAD; i++) {
        real *out = (real *)AR_OF_QUAD(t->vectors.out, quad, i);
        if (out) out[quad / AR_ROW_QUADS] = joined.items[i];
    }
}

AR_INLINE void ar_relax_quad_from_zero(const ar_row_pass *p, int64_t quad) {
    const real inverse = ((const real *)p->inverse_diagonal)[quad / AR_ROW_QUADS];
    ar_quad x = ((const ar_quad *)p->b)[quad];
    for (int i = 0; i < AR_QUAD; i++)
        x.items[i] = (real)p->weight * x.items[i] * inverse;
    ((ar_quad *)p->out)[quad] = x;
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

AR_INLINE ar_quad_terms ar_terms_of_quad(const ar_row_pass *p, ar_row_step step, int64_t quad) {
    ar_quad_terms terms = {{{0}}, {{0}}, 0};
    if (step != AR_MULTIPLY) terms.b = ((const ar_quad *)p->b)[quad];
    if (step != AR_RELAX) return terms;
    terms.x = ((const ar_quad *)p->x)[quad];
    terms.inverse_diagonal = ((const real *)p->inverse_diagonal)[quad / AR_ROW_QUADS];
    return terms;
}

AR_INLINE void ar_finish_quad(const ar_matrix *m, const ar_row_pass *p, ar_row_step step,
                              int64_t quad, ar_quad_terms t, ar_quad sum) {
    const int64_t *segments = m->first_segments, row = quad / AR_ROW_QUADS;
    for (int64_t at = segments ? segments[row] : 0; segments && at < segments[row + 1]; at++) {
        const ar_quad part =
            ((const ar_quad *)m->segment_sums)[at * AR_ROW_QUADS + quad % AR_ROW_QUADS];
        for (int i = 0; i < AR_QUAD; i++)
            sum.items[i] += part.items[i];
    }
    for (int i = 0; i < AR_QUAD; i++) {
        const ar_row_terms terms = {t.x.items[i], t.b.items[i], t.inverse_diagonal};
        sum.items[i] = ar_row_result(step, terms, (real)p->weight, sum.items[i]);
    }
    ((ar_quad *)p->out)[quad] = sum;
}

#endif
