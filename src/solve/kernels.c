/* The steps behind a solve's error bound, each for one row of the caller's matrix. */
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

AR_BOUND_STEPS(DEFINE_STEP)
AR_BOUND_COUNTS(DEFINE_COUNT)

const ar_bound_kernels AR_VARIANT(ar_bound_kernels) = {AR_BOUND_STEPS(AR_NAME_STEP)
                                                           AR_BOUND_COUNTS(AR_NAME_STEP)};
