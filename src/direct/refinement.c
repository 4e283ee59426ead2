/* Iterative refinement to the exact solution, rounded.
 *
 * x is a sum of corrections, held as two doubles. Their products with A are taken from a residual
 * of three doubles, until x is known far more finely than the grid to which it is then rounded. Any
 * factors that contract the error therefore give the same bits. Sizes count in the columns' scales,
 * so that the unknowns' units do not matter. */
#include "direct/factors.h"

#include "base/exact_sum.h"
#include "base/random.h"
#include "direct/kernels.h"

#include <limits.h>

/* The first corrections of a badly scaled matrix may grow. */
enum { MOST_STEPS = 200, FREE_STEPS = 3 };
/* A refinement goes on while each correction is at most this share of the last. */
static const double SLOWEST_RATE = 0.9;
/* A solve that leaves a residual of this share of its x is unstable, and its size says nothing. */
static const double UNSTABLE = 1e-4;
/* As shares of an entry's unit: the grid's step, the error that is aimed at, and the residual's
 * rounding. */
static const double GRID = 0x1p-60, GOAL = 0x1p-100, RESIDUAL_ROUNDING = 0x1p-150;

typedef struct {
    double plain, scaled;
} size;

typedef struct {
    const ar_factors *f;
    ar_pair *x;
    double *correction; /* or between steps the residual, rounded */
    ar_residual_update update;
    size of_x, of_correction;
    double share; /* the correction's largest, of an entry's unit */
    int steps;
} refinement;

/* A NaN wins. */
static double larger(double so_far, double value) {
    return ar_from_bits(ar_larger(ar_magnitude_key(so_far), ar_magnitude_key(value)));
}

/* The largest entry of x or, if that is less, the same in this entry's own scale. */
static double unit_of(const refinement *r, int64_t i) {
    const double own = r->of_x.scaled * r->f->column_scales[i];
    return own < r->of_x.plain ? own : r->of_x.plain;
}

static bool begin(const ar_factors *f, refinement *r) {
    ar_device *device = f->device;
    *r = (refinement){f, ar_zeroed(device, AR_HOST, f->order, sizeof *r->x),
                      ar_allocate(device, AR_HOST, f->order, sizeof(double)),
                      .update = {f->a, f->resident_scales,
                                 ar_allocate(device, AR_BACKEND, f->order, sizeof(double)),
                                 ar_zeroed(device, AR_BACKEND, 3 * f->order, sizeof(double))}};
    return r->x && r->correction && !ar_failed(device);
}

/* With the inverse of the weighted matrix, or its transpose. */
static void multiply(const ar_factors *f, double *vector, bool transposed) {
    for (int64_t i = 0; i < f->order; i++)
        vector[i] *= transposed ? f->right[i] : f->left[i] / f->weights[i];
    f->solve(f, vector, transposed);
    for (int64_t i = 0; i < f->order; i++)
        vector[i] *= transposed ? f->left[i] / f->weights[i] : f->right[i];
}

static void add_correction(refinement *r) {
    size of_x = {0, 0}, of_correction = {0, 0};
    for (int64_t i = 0; i < r->f->order; i++) {
        const double d = r->correction[i], inverse_scale = 1 / r->f->column_scales[i];
        const ar_pair sum = ar_two_sum(r->x[i].high, d);
        const double x = (r->x[i] = ar_two_sum(sum.high, sum.low + r->x[i].low)).high;
        of_x = (size){larger(of_x.plain, x), larger(of_x.scaled, x * inverse_scale)};
        of_correction =
            (size){larger(of_correction.plain, d), larger(of_correction.scaled, d * inverse_scale)};
    }
    r->of_x = of_x, r->of_correction = of_correction;
    r->share = of_correction.plain == 0
                   ? 0
                   : larger(of_correction.plain / of_x.plain, of_correction.scaled / of_x.scaled);
}

/* Gives its largest entry. */
static double find_residual(const refinement *r) {
    const ar_factors *f = r->f;
    const int64_t bytes = f->order * (int64_t)sizeof(double);
    ar_copy(f->device, (void *)r->update.correction, r->correction, bytes);
    AR_KERNELS(direct, f->device, f->type)->update_residual(f->device, &r->update);
    ar_fetch(f->device, r->correction, r->update.residual, bytes);
    double largest = 0;
    for (int64_t i = 0; i < f->order; i++)
        largest = larger(largest, r->correction[i]);
    return largest;
}

/* Corrects x until the error that is left is below `goal`, x is below `negligible`, or the
 * corrections stop shrinking. Gives whether the factors are stable. */
static bool refine(refinement *r, double goal, double negligible) {
    double rate = 0;
    for (int step = 0; !ar_failed(r->f->device); step++) {
        const double before = r->of_correction.scaled;
        multiply(r->f, r->correction, false);
        add_correction(r);
        r->steps++;
        const double now = r->of_correction.scaled;
        rate = step ? fmax(rate, now / before) : 0;
        if (now == 0 || (step && !(r->share * fmin(rate, 1) > goal)) || step == MOST_STEPS ||
            (step >= FREE_STEPS && !(now < SLOWEST_RATE * before)))
            break;
        if (!(find_residual(r) <= UNSTABLE * now) && !step) return false;
        if (r->of_x.scaled <= negligible) break;
        ar_heed_cancel(r->f->device);
    }
    return true;
}

static double noise(int64_t i) {
    return ar_uniform(ar_draw(0, AR_DRAW_PROBE, 0, i), 0) - 0.5;
}

/* One step of Hager's method. */
static double estimate_condition(const ar_factors *f) {
    double *vector = ar_allocate(f->device, AR_HOST, f->order, sizeof *vector), largest = 1;
    if (!vector) return NAN;
    for (int64_t i = 0; i < f->order; i++)
        vector[i] = 0.25 + noise(i);
    multiply(f, vector, true);
    for (int64_t i = 0; i < f->order; i++)
        vector[i] = copysign(1, vector[i]);
    multiply(f, vector, false);
    for (int64_t i = 0; i < f->order; i++)
        largest = larger(largest, vector[i]);
    ar_free(f->device, vector);
    return largest;
}

/* Small corrections alone would not show a mode that the factors get wrong. So A x = 0 is refined
 * from noise, whose error is known: it vanishes, stays as a null vector, or does neither. */
void ar_try_refinement(const ar_factors *f, ar_direct_facts *known) {
    static const double VANISHED = 1e-8, UNCHANGED = 1e-11;
    const ar_scope scope = ar_scope_begin(f->device);
    refinement r;
    if (!begin(f, &r)) return;
    for (int64_t i = 0; i < f->order; i++)
        r.correction[i] = noise(i) * f->column_scales[i];
    add_correction(&r);
    find_residual(&r);
    const bool stable = refine(&r, DBL_EPSILON * DBL_EPSILON, VANISHED);
    known->condition = estimate_condition(f);
    /* Beyond the precision, a slow contraction is one library's luck. */
    known->contracts = stable && r.of_x.scaled <= VANISHED &&
                       (r.steps <= FREE_STEPS || known->condition * DBL_EPSILON < 4);
    known->singular = stable && r.of_x.scaled > VANISHED && r.share <= UNCHANGED;
    ar_scope_end(f->device, scope);
}

/* Solutions often lie just on a grid's points or midpoints, where the last noise would decide. So
 * the bounds of rounding, and of choosing the grid, lie at no simple fraction. */
static double rounded(const refinement *r, int64_t i) {
    static const double OFFSET = 0.5772156649015329;
    const double step = GRID * ldexp(1, ilogb(fmax(OFFSET * unit_of(r, i), DBL_MIN / GRID)));
    const double steps = r->x[i].high / step, whole = rint(steps);
    return (whole + floor(steps - whole + r->x[i].low / step + OFFSET)) * step + 0.0;
}

/* b is brought near 1, so that no product loses digits to underflow. */
void ar_solve_exactly(const ar_factors *f, void *vector, ar_direct_facts *known) {
    refinement r;
    if (!begin(f, &r)) return;
    int exponent = INT_MIN / 2;
    for (int64_t i = 0; i < f->order; i++)
        if (ar_get(vector, f->type, i) != 0)
            exponent =
                (int)ar_max(exponent, ilogb(ar_get(vector, f->type, i)) + ilogb(f->weights[i]));
    for (int64_t i = 0; i < f->order; i++)
        r.correction[i] = ldexp(ar_get(vector, f->type, i), ilogb(f->weights[i]) - exponent);
    ar_copy(f->device, r.update.residual, r.correction, f->order * (int64_t)sizeof(double));
    const bool stable = refine(&r, GOAL, 0), finite = isfinite(r.of_x.plain);
    const double rounding =
        r.of_x.plain == 0 ? 0 : RESIDUAL_ROUNDING * known->condition * r.of_x.scaled / r.of_x.plain;
    known->error = known->contracts && stable ? r.share / (1 - SLOWEST_RATE) + rounding : NAN;
    for (int64_t i = 0; i < f->order; i++)
        r.correction[i] = ldexp(finite ? rounded(&r, i) : r.x[i].high, exponent);
    ar_set_all(vector, f->type, r.correction, f->order);
}
