/* The steps of solve/kernels.h, nearly all for one row of the caller's matrix. */
#include "solve/kernels.h"
#include "base/exact_sum.h"
#include "base/loops.h"
#include "sparse/csr_rows.h"

AR_INLINE int64_t ar_given_column(const ar_given_rows *a, int64_t row, int64_t entry) {
    return a->columns ? ar_local_index(&a->csr.numbering, a->columns[entry])
                      : ar_column_of(&a->csr, row, entry);
}

AR_INLINE void ar_subtract_accurately(const ar_residual_task *t, int64_t row) {
    const ar_csr *m = &t->a.csr;
    ar_pair sum = {((const real *)t->b)[row], 0};
    for (int64_t entry = m->starts[row]; entry < m->starts[row + 1]; entry++)
        sum = ar_pair_fma(sum, -ar_value_of(m, entry),
                          ((const real *)t->x)[ar_given_column(&t->a, row, entry)]);
    ((real *)t->out)[row] = (real)(t->scale * (sum.high + sum.low));
}

/* Sets the row's margin of diagonal dominance, over its largest entry, and gives its marks. A sum
 * counts as 0 if assembling the entries could have left it. */
AR_INLINE int64_t ar_survey_row(const ar_residual_task *t, int64_t row) {
    const ar_csr *m = &t->a.csr;
    const bool negative = ((const real *)t->a.inverse_diagonal)[row] < 0;
    ar_pair sum = {0, 0}, margin = {0, 0};
    double sizes = 0;
    bool like_diagonal = false;
    for (int64_t entry = m->starts[row]; entry < m->starts[row + 1]; entry++) {
        const double value = ar_value_of(m, entry);
        const bool on_diagonal = ar_given_column(&t->a, row, entry) == row;
        sum = ar_pair_fma(sum, value, 1);
        margin = ar_pair_fma(margin, fabs(value), on_diagonal ? 1 : -1);
        sizes += fabs(value);
        like_diagonal |= !on_diagonal && (negative ? value < 0 : value > 0);
    }
    ((real *)t->out)[row] = (real)((margin.high + margin.low) * ((const real *)t->weights)[row]);
    const double rounding = (sizeof(real) == sizeof(float) ? FLT_EPSILON / 2 : DBL_EPSILON) *
                            sqrt((double)ar_row_length(m, row)) * sizes;
    return (fabs(sum.high + sum.low) <= rounding ? 0 : AR_NONZERO_SUM) +
           (like_diagonal ? AR_SIGN_OF_DIAGONAL : 0);
}

/* out = scale b times the row's largest magnitude, with its diagonal's sign. */
AR_INLINE void ar_unweigh(const ar_residual_task *t, int64_t row) {
    const double value = t->scale * ((const real *)t->b)[row] / ((const real *)t->weights)[row];
    ((real *)t->out)[row] = (real)(((const real *)t->a.inverse_diagonal)[row] < 0 ? -value : value);
}

/* A structure that is moved along one axis feels no force, so a row's entries for each kind of
 * unknown sum to 0. With a mass or rotations they do not, and then whole blocks must show it. */
AR_INLINE int64_t ar_fits_blocks(const ar_block_sample *t, int64_t sample) {
    const ar_csr *m = &t->a.csr;
    const int64_t row = t->first + sample * t->stride;
    double sums[AR_LARGEST_BLOCK] = {0}, sizes = 0, total = 0, largest_sum = 0;
    int64_t blocks = 0, last = -1;
    for (int64_t entry = m->starts[row]; entry < m->starts[row + 1]; entry++) {
        const int64_t column = t->a.columns[entry];
        sums[column % t->size] += ar_value_of(m, entry),
            sizes += fabs((double)ar_value_of(m, entry));
        blocks += column / t->size != last, last = column / t->size;
    }
    for (int kind = 0; kind < t->size; kind++)
        total += sums[kind], largest_sum = fmax(largest_sum, fabs(sums[kind]));
    const double negligible = 1e-5 * sizes;
    const bool whole = blocks > 1 && blocks * t->size == ar_row_length(m, row);
    return largest_sum < negligible || (whole && fabs(total) > negligible);
}

/* a + ib becomes [a -b; b a]. A row that is malformed stays so, for the inspection to refuse. */
AR_INLINE void ar_embed_row(const ar_embedding *t, int64_t row) {
    const ar_csr *m = &t->given.csr;
    const int64_t n = t->given.order, start = t->starts ? m->starts[row] : row * n,
                  end = t->starts ? m->starts[row + 1] : start + n;
    const bool sound = 0 <= start && start <= end && end <= m->entries;
    if (t->starts) {
        t->starts[2 * row] = sound ? 4 * start : -1,
                      t->starts[2 * row + 1] = sound ? 2 * (start + end) : -1;
        if (row + 1 == m->rows) t->starts[2 * m->rows] = 4 * m->entries;
    }
    for (int64_t entry = start; sound && entry < end; entry++)
        for (int corner = 0; corner < 4; corner++) {
            const int lower = corner / 2, right = corner % 2;
            const int64_t place = 2 * (entry + (lower ? end : start)) + right;
            const real value = ar_value_of(m, 2 * entry + (lower != right));
            ((real *)t->values)[place] = right > lower ? -value : value;
            if (!t->starts) continue;
            const int64_t column = t->given.columns[entry];
            t->columns[place] = 0 <= column && column < n ? 2 * column + right : -1;
        }
}

AR_INLINE void ar_part_number(const ar_parting *t, int64_t i) {
    real *given = (real *)t->given, *parted = (real *)t->parted;
    const int64_t first = t->by_rows ? i + i / t->columns * t->columns : 2 * i,
                  second = first + (t->by_rows ? t->columns : 1);
    if (t->back) {
        given[2 * i] = parted[first], given[2 * i + 1] = parted[second];
    } else {
        parted[first] = given ? given[i << t->is_complex] : 1;
        parted[second] = t->is_complex ? given[2 * i + 1] : 0;
    }
}

AR_SOLVE_STEPS(DEFINE_STEP)
AR_SOLVE_COUNTS(DEFINE_COUNT)

const ar_solve_kernels AR_VARIANT(ar_solve_kernels) = {AR_SOLVE_STEPS(AR_NAME_STEP)
                                                           AR_SOLVE_COUNTS(AR_NAME_STEP)};
