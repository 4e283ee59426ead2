/* KLU takes a matrix by columns. It gets the rows, and so factors and solves with the transpose. */
#include "sparse/lu.h"

#ifdef AR_HAVE_KLU

#include "base/exact_sum.h"
#include "base/random.h"

#include <klu.h>

/* The first corrections of a badly scaled matrix may grow. */
enum { MOST_REFINEMENTS = 200, FREE_REFINEMENTS = 3 };
/* A refinement goes on while each correction is at most this share of the last. */
static const double SLOWEST_RATE = 0.9;
/* A solve that leaves a residual of this share of its x is unstable, and its size says nothing. */
static const double UNSTABLE = 1e-4;

typedef struct ar_lu {
    klu_l_common common;
    klu_l_symbolic *symbolic;
    klu_l_numeric *numeric;
    SuiteSparse_long order, *starts, *columns;
    double *values;
    int *exponents; /* each row has been divided by this power of two, which is exact */
    double *b, *x, *correction;
} ar_lu;

bool ar_have_direct_solver(void) {
    return true;
}

static void release(void *self) {
    ar_lu *lu = self;
    klu_l_free_numeric(&lu->numeric, &lu->common);
    klu_l_free_symbolic(&lu->symbolic, &lu->common);
}

static void scale_row(const ar_lu *lu, int64_t row) {
    double *begin = lu->values + lu->starts[row], *end = lu->values + lu->starts[row + 1];
    double largest = DBL_MIN, norm = 0;
    for (const double *value = begin; value < end; value++)
        largest = fmax(largest, fabs(*value));
    for (const double *value = begin; value < end; value++)
        norm += fabs(*value) / largest;
    lu->exponents[row] = ilogb(largest) + ilogb(fmax(norm, 1));
    for (double *value = begin; value < end; value++)
        *value = ldexp(*value, -lu->exponents[row]);
}

static ar_direct_state failure_of(const ar_lu *lu) {
    return lu->common.status == KLU_SINGULAR ? AR_ZERO_PIVOT : AR_TOO_LARGE;
}

/* Zeros are left out, so that a sparse matrix that was stored densely fills no more. */
void ar_lu_analyse(ar_device *device, ar_direct *d, int64_t order, const ar_entry *entries,
                   int64_t count) {
    ar_lu *lu = d->lu = ar_zeroed(device, AR_HOST, 1, sizeof *lu);
    if (!lu) return;
    *lu = (ar_lu){.order = order,
                  .starts = ar_zeroed(device, AR_HOST, order + 1, sizeof *lu->starts),
                  .columns = ar_allocate(device, AR_HOST, count, sizeof *lu->columns),
                  .values = ar_allocate(device, AR_HOST, count, sizeof *lu->values),
                  .exponents = ar_allocate(device, AR_HOST, order, sizeof *lu->exponents),
                  .b = ar_allocate(device, AR_HOST, 3 * order, sizeof *lu->b)};
    if (!lu->b) return;
    lu->x = lu->b + order, lu->correction = lu->x + order;
    const ar_entry *e = entries;
    for (int64_t row = 0, kept = 0; row < order; row++) {
        for (; e < entries + count && e->row == row; e++)
            if (e->value != 0) lu->columns[kept] = e->column, lu->values[kept++] = e->value;
        lu->starts[row + 1] = kept;
        scale_row(lu, row);
    }

    klu_l_defaults(&lu->common);
    lu->common.scale = 0;
    ar_on_release(device, lu, release);
    const klu_l_symbolic *s = lu->symbolic =
        klu_l_analyze(order, lu->starts, lu->columns, &lu->common);
    d->known.state = !s ? AR_TOO_LARGE : s->structural_rank < order ? AR_ZERO_PIVOT : AR_ANALYSED;
    d->known.singular = d->known.state == AR_ZERO_PIVOT;
    if (!s) return;
    /* KLU asks for a fifth more than it predicts. */
    d->known.flops = s->est_flops;
    d->known.bytes = 1.2 * (s->lnz + s->unz) * (sizeof *lu->columns + sizeof *lu->values);
}

/* In twice the precision, so that refinement gains every digit that the data hold. */
static void find_residual(const ar_lu *lu) {
    for (int64_t row = 0; row < lu->order; row++) {
        ar_pair sum = {lu->b[row], 0};
        for (int64_t entry = lu->starts[row]; entry < lu->starts[row + 1]; entry++)
            sum = ar_pair_fma(sum, -lu->values[entry], lu->x[lu->columns[entry]]);
        lu->correction[row] = sum.high + sum.low;
    }
}

/* A NaN wins. */
static double largest_of(const double *items, int64_t count) {
    int64_t key = 0;
    for (int64_t i = 0; i < count; i++)
        key = ar_larger(key, ar_magnitude_key(items[i]));
    return ar_from_bits(key);
}

/* Corrects x until it stops changing, is below `negligible`, or the corrections stop shrinking.
 * Gives the last one, over the largest entry of x, or NaN if the factors are unstable. */
static double refine(ar_lu *lu, double negligible, double *largest) {
    double size = INFINITY, before, share;
    int steps = 0;
    do {
        find_residual(lu);
        if (steps == 1 && !(largest_of(lu->correction, lu->order) <= UNSTABLE * size)) return NAN;
        klu_l_tsolve(lu->symbolic, lu->numeric, lu->order, 1, lu->correction, &lu->common);
        for (int64_t i = 0; i < lu->order; i++)
            lu->x[i] += lu->correction[i];
        before = size, size = largest_of(lu->correction, lu->order);
        *largest = largest_of(lu->x, lu->order);
        share = size == 0 ? 0 : size / *largest;
    } while (++steps < MOST_REFINEMENTS && share > DBL_EPSILON && *largest > negligible &&
             (steps <= FREE_REFINEMENTS || size < SLOWEST_RATE * before));
    return share;
}

/* Small corrections alone would not show a mode that the factors get wrong. So A x = 0 is refined
 * from noise, whose error is known: it vanishes, stays as a null vector, or does neither. */
static void try_refinement(ar_direct *d) {
    static const double VANISHED = 1e-8, UNCHANGED = 1e-11;
    ar_lu *lu = d->lu;
    for (int64_t i = 0; i < lu->order; i++)
        lu->b[i] = 0, lu->x[i] = ar_uniform(ar_draw(0, AR_DRAW_PROBE, 0, i), 0) - 0.5;
    double largest = 1;
    const double share = refine(lu, VANISHED, &largest);
    d->known.contracts = largest <= VANISHED && !isnan(share);
    d->known.singular = !d->known.contracts && share <= UNCHANGED;
}

/* KLU prefers the diagonal for its pivots, which keeps the factors sparse. Where that proves
 * unstable, it gets a second try with the largest entry of each column. */
void ar_lu_factor(ar_direct *d) {
    ar_lu *lu = d->lu;
    for (int tries = 0; tries < 2 && !d->known.contracts && !d->known.singular; tries++) {
        if (tries) lu->common.tol = 1;
        klu_l_free_numeric(&lu->numeric, &lu->common);
        lu->numeric = klu_l_factor(lu->starts, lu->columns, lu->values, lu->symbolic, &lu->common);
        d->known.state = lu->numeric ? AR_FACTORED : failure_of(lu);
        d->known.singular = d->known.state == AR_ZERO_PIVOT;
        if (!lu->numeric) return;
        try_refinement(d);
    }
    klu_l_condest(lu->starts, lu->values, lu->symbolic, lu->numeric, &lu->common);
    d->known.condition = lu->common.condest;
}

/* The first correction is the plain solution. */
void ar_lu_solve(ar_direct *d, anyrank_type type, void *vector) {
    ar_lu *lu = d->lu;
    for (int64_t i = 0; i < lu->order; i++)
        lu->b[i] = ldexp(ar_get(vector, type, i), -lu->exponents[i]), lu->x[i] = 0;
    double largest;
    const double share = refine(lu, 0, &largest);
    d->known.error = d->known.contracts ? share / (1 - SLOWEST_RATE) : NAN;
    ar_set_all(vector, type, lu->x, lu->order);
}

#else

bool ar_have_direct_solver(void) {
    return false;
}

void ar_lu_analyse(ar_device *device, ar_direct *d, int64_t order, const ar_entry *entries,
                   int64_t count) {
    (void)d, (void)order, (void)entries, (void)count;
    ar_refuse(device,
              "this build has no direct solver; install SuiteSparse's KLU (Debian's "
              "libsuitesparse-dev, conda's suitesparse) and build again, or take `method` auto");
}

/* Nothing gets past the analysis. */
void ar_lu_factor(ar_direct *d) {
    (void)d;
}

void ar_lu_solve(ar_direct *d, anyrank_type type, void *vector) {
    (void)d, (void)type, (void)vector;
}

#endif
