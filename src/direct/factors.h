/* The first rank's part of the direct solver. The others may be serving it (team.h). */
#ifndef AR_DIRECT_FACTORS_H
#define AR_DIRECT_FACTORS_H

#include "direct/direct.h"

/* A library factors diag(left) A diag(right). All scales are powers of two, and so exact. */
typedef struct ar_factors {
    ar_comm *comm;
    ar_device *device;
    anyrank_type type;
    bool is_complex;
    int64_t order, nonzeros;
    ar_csr a;                /* in the back end's memory */
    ar_csr host;             /* the same, from ar_fetch_matrix until it is factored */
    double *weights;         /* bring the rows' 1-norms near 1, */
    double *column_scales;   /* and these, which follow them, the columns' largest entries */
    double *resident_scales; /* both, in the back end's memory */
    double *left, *right;

    void *library; /* its own state */
    /* Replaces a host vector by its product with the inverse, or with the inverse's transpose. */
    void (*solve)(const struct ar_factors *, double *vector, bool transposed);
} ar_factors;

/* One try of a library. A cautious one spends more on stable pivots. */
typedef struct {
    double most_flops;
    bool cautious;
} ar_factoring;

/* klu.c, multifrontal.c and dense.c. Each predicts the costs and, if they are affordable, factors.
 */
void ar_factor_by_klu(ar_factors *, ar_factoring, ar_direct_facts *);
void ar_factor_by_fronts(ar_factors *, ar_factoring, ar_direct_facts *);
void ar_factor_densely(ar_factors *, ar_factoring, ar_direct_facts *);

/* factors.c */
ar_factors *ar_make_factors(ar_comm *, const ar_csr *whole, anyrank_type, bool is_complex,
                            double most_flops, ar_direct_facts *);
bool ar_fetch_matrix(ar_factors *);
bool ar_has_room_for(double bytes);
/* Takes an analysis's predictions, and says whether to go on. */
bool ar_can_afford(ar_factoring, double flops, double bytes, ar_direct_facts *);

/* refinement.c: sets `condition`, `contracts` and `singular`. */
void ar_try_refinement(const ar_factors *, ar_direct_facts *);
/* refinement.c. Replaces b, a host vector of the matrix's type, by x. */
void ar_solve_exactly(const ar_factors *, void *vector, ar_direct_facts *);

static inline int64_t ar_host_column(const ar_factors *f, int64_t row, int64_t entry) {
    return f->host.columns ? f->host.columns[entry] : entry - f->host.starts[row];
}

static inline double ar_scaled_value(const ar_factors *f, int64_t row, int64_t entry) {
    return ar_get(f->host.values, f->type, entry) * f->left[row] *
           f->right[ar_host_column(f, row, entry)];
}

#endif
