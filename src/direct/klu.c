/* Small factors by SuiteSparse's KLU. It takes a matrix by columns, so it gets the transpose. */
#include "direct/factors.h"

#ifdef AR_HAVE_KLU

#include <klu.h>

typedef struct {
    klu_l_common common;
    klu_l_symbolic *symbolic;
    klu_l_numeric *numeric;
} lu;

bool ar_have_direct_solver(void) {
    return true;
}

static void release(void *self) {
    lu *k = self;
    klu_l_free_numeric(&k->numeric, &k->common);
    klu_l_free_symbolic(&k->symbolic, &k->common);
}

static void solve(const ar_factors *f, double *vector, bool transposed) {
    lu *k = f->library;
    (transposed ? klu_l_solve : klu_l_tsolve)(k->symbolic, k->numeric, f->order, 1, vector,
                                              &k->common);
}

/* Zeros are left out, so that a sparse matrix that was stored densely fills no more. */
void ar_factor_by_klu(ar_factors *f, ar_factoring how, ar_direct_facts *known) {
    lu *k = f->library = ar_zeroed(f->device, AR_HOST, 1, sizeof *k);
    SuiteSparse_long *starts = ar_zeroed(f->device, AR_HOST, f->order + 1, sizeof *starts),
                     *columns = ar_allocate(f->device, AR_HOST, f->nonzeros, sizeof *columns);
    double *values = ar_allocate(f->device, AR_HOST, f->nonzeros, sizeof *values);
    if (!k || !starts || !columns || !values) return;
    for (int64_t row = 0, kept = 0; row < f->order; starts[++row] = kept)
        for (int64_t entry = f->host.starts[row]; entry < f->host.starts[row + 1]; entry++) {
            const double value = ar_scaled_value(f, row, entry);
            if (value != 0) columns[kept] = ar_host_column(f, row, entry), values[kept++] = value;
        }

    klu_l_defaults(&k->common);
    k->common.scale = 0;
    /* It prefers the diagonal for its pivots, which keeps the factors sparse. */
    if (how.cautious) k->common.tol = 1;
    ar_on_release(f->device, k, release);
    const klu_l_symbolic *s = k->symbolic = klu_l_analyze(f->order, starts, columns, &k->common);
    known->state = s ? AR_ZERO_PIVOT : AR_TOO_LARGE;
    /* It asks for a fifth more than it predicts. */
    if (!s || s->structural_rank < f->order ||
        !ar_can_afford(how, s->est_flops,
                       1.2 * (s->lnz + s->unz) * (sizeof *columns + sizeof *values), known))
        return;
    k->numeric = klu_l_factor(starts, columns, values, k->symbolic, &k->common);
    known->state = k->numeric                         ? AR_FACTORED
                   : k->common.status == KLU_SINGULAR ? AR_ZERO_PIVOT
                                                      : AR_TOO_LARGE;
    f->solve = solve;
    ar_free(f->device, starts), ar_free(f->device, columns), ar_free(f->device, values);
}

#else

bool ar_have_direct_solver(void) {
    return false;
}

void ar_factor_by_klu(ar_factors *f, ar_factoring how, ar_direct_facts *known) {
    (void)how, (void)known;
    ar_refuse(f->device,
              "this build has no direct solver; install SuiteSparse's KLU (Debian's "
              "libsuitesparse-dev, conda's suitesparse) and build again, or take `method` auto");
}

#endif
