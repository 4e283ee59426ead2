/* How far behind the best approximate score the true nearest centroid can be.
 *
 * Let x be a point and c a centroid, both centred and scaled, and x', c' their rounded copies:
 *
 *     |x - x'| <= e,        |c - c'| <= min(E, u |c'| + t).
 *
 * With X = |x'| and R = |x' - c'|, a matrix product gives (X^2 + |c'|^2) / 2 - x'.c' = R^2 / 2 with
 * an error of at most a (X + |c'|)^2 / 2, whatever the order of its additions. As |c'| <= X + R,
 * that is at most a (4 X^2 + R^2). A score has the bias b = 4 a X^2 added, so
 *
 *     (1/2 - a) R^2  <=  score  <=  (1/2 + a) R^2 + 2 b,
 *
 * and no score is negative. From the best score s, four steps follow.
 *
 *  1. That centroid has R <= sqrt(s / (1/2 - a)),
 *  2. so its true distance is D <= R + e + min(E, u (X + R) + t).
 *  3. The label is decided by direct differences, whose rounding and underflow let the winner's
 * true distance be at most W = D (1 + g) + z.
 *  4. The winner has |c| <= X + e + W, so its R <= W + e + min(E, u (X + e + W) + t).
 *
 * The upper inequality turns that R into a limit on the winner's score. Nothing in it depends on
 * the norm of a far centroid, so an outlier loosens no other point's limit. */
#ifndef AR_NUMERICS_FILTER_BOUND_H
#define AR_NUMERICS_FILTER_BOUND_H

#include "numerics/real.h"

#ifdef __CUDACC__
typedef float ar_score;
#define ar_score_min fminf
AR_INLINE float ar_score_root(float x) {
    asm("sqrt.approx.f32 %0, %0;" : "+f"(x));
    return x;
}
#else
typedef real ar_score;
#define ar_score_root ar_sqrt
#define ar_score_min(a, b) ((a) < (b) ? (a) : (b))
#endif

typedef struct {
    ar_score product;        /* a */
    ar_score rounding, tiny; /* u and t */
    ar_score direct, flush;  /* g and z */
} ar_filter_errors;

/* `copy_epsilon` and `copy_tiny` are the spacing of the copies' format at 1 and at 0, and
 * `product_epsilon` that of the product's accumulator. Tensor cores truncate rather than round,
 * so each addition is charged a whole step, and twice as many are counted as there are columns. */
static inline ar_filter_errors ar_errors_of_filter(int columns, double scale, double copy_epsilon,
                                                   double copy_tiny, double product_epsilon) {
    const double root = sqrt((double)columns);
    const ar_filter_errors errors = {(ar_score)((2.0 * columns + 16) * product_epsilon),
                                     (ar_score)(0.51 * copy_epsilon), (ar_score)(root * copy_tiny),
                                     (ar_score)((columns + 4.0) * AR_EPSILON),
                                     (ar_score)(2 * root * sqrt((double)AR_SMALLEST) * scale)};
    return errors;
}

AR_INLINE ar_score ar_score_bias(const ar_filter_errors *errors, ar_score squared_length) {
    return 4 * errors->product * squared_length;
}

/* The last factor covers the rounding of these few steps, and of the lengths that go in. */
AR_INLINE ar_score ar_score_limit(const ar_filter_errors *errors, ar_score best,
                                  ar_score squared_length, ar_score point_error,
                                  ar_score centroid_error) {
    const ar_score half = 0.5f, length = ar_score_root(squared_length) + point_error;
    ar_score reach = ar_score_root(best * (2 + 8 * errors->product)); /* a is below 1/4 */
    for (int step = 0; step < 2; step++) {
        const ar_score own = errors->rounding * (length + reach) + errors->tiny;
        reach += point_error + ar_score_min(centroid_error, own);
        if (step == 0) reach += reach * errors->direct + errors->flush;
    }
    return ((half + errors->product) * reach * reach + 2 * ar_score_bias(errors, squared_length)) *
           (1 + errors->product);
}

#endif
