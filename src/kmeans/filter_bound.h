/* How far behind the best approximate score the true nearest centroid can be.
 *
 * Let x be a point and c a centroid, both centred and scaled, and x', c' their rounded copies:
 *
 *     |x - x'| <= e,        |c - c'| <= min(E, u |c'| + t).
 *
 * With X = |x'| and R = |x' - c'|, a matrix product gives (X^2 + |c'|^2) / 2 - x'.c' = R^2 / 2. In
 * whatever order it adds, no partial sum exceeds (R^2 + X^2 + |c'|^2) / 2, which is at most
 * 3/2 (X^2 + R^2) as |c'| <= X + R. So its error is at most a (X^2 + R^2). A score has the bias
 * b = 5/4 a X^2 added, which covers its own share of the error too. Then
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
#ifndef AR_KMEANS_FILTER_BOUND_H
#define AR_KMEANS_FILTER_BOUND_H

#include "base/real.h"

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

/* The power of two that takes the farthest coordinate near the top of half precision, which leaves
 * the most below it. */
static inline double ar_filter_scale(double reach) {
    return ldexp(1, 13 - ilogb(fmax(reach, 0x1p13 * sqrt((double)AR_SMALLEST))));
}

/* `copy_epsilon` and `copy_tiny` are the spacing of the copies' format at 1 and at 0. The product
 * and the squared lengths lose at most `column_loss` of the largest partial sum for each column. */
static inline ar_filter_errors ar_errors_of_filter(int columns, double scale, double copy_epsilon,
                                                   double copy_tiny, double column_loss) {
    const double root = sqrt((double)columns);
    const ar_filter_errors errors = {
        (ar_score)(1.5 * (columns + 32) * column_loss), (ar_score)(0.51 * copy_epsilon),
        (ar_score)(0.51 * root * copy_tiny), (ar_score)((0.52 * columns + 4) * AR_EPSILON),
        (ar_score)(2 * root * sqrt((double)AR_SMALLEST) * scale)};
    return errors;
}

AR_INLINE ar_score ar_score_bias(const ar_filter_errors *errors, ar_score squared_length) {
    return (ar_score)1.25 * errors->product * squared_length;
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
