/* Complex numbers, and roots of unity whose angle is reduced in exact integers. */
#ifndef AR_BASE_PHASE_H
#define AR_BASE_PHASE_H

#include "base/complex.h"
#include "base/portable.h"

AR_INLINE ar_complex ar_complex_from(double re, double im) {
    const ar_complex z = {re, im};
    return z;
}

AR_INLINE ar_complex ar_conjugate(ar_complex z) {
    return ar_complex_from(z.re, -z.im);
}

AR_INLINE ar_complex ar_scaled(ar_complex z, double factor) {
    return ar_complex_from(z.re * factor, z.im * factor);
}

/* sum + factor z */
AR_INLINE ar_complex ar_add_scaled(ar_complex sum, double factor, ar_complex z) {
    return ar_complex_from(fma(factor, z.re, sum.re), fma(factor, z.im, sum.im));
}

/* sum + a b */
AR_INLINE ar_complex ar_add_product(ar_complex sum, ar_complex a, ar_complex b) {
    return ar_complex_from(fma(a.re, b.re, fma(-a.im, b.im, sum.re)),
                           fma(a.re, b.im, fma(a.im, b.re, sum.im)));
}

AR_INLINE ar_complex ar_product(ar_complex a, ar_complex b) {
    return ar_complex_from(fma(a.re, b.re, -a.im * b.im), fma(a.re, b.im, a.im * b.re));
}

AR_INLINE double ar_power(ar_complex z) {
    return fma(z.re, z.re, z.im * z.im);
}

/* a b mod n, for a, b and n from 0 to 2^50, with a b / n below that too. The quotient in double is
 * off by at most one, and the remainder is exact in wrapping arithmetic. */
AR_INLINE int64_t ar_multiply_mod(int64_t a, int64_t b, int64_t n) {
    const int64_t quotient = (int64_t)((double)a * (double)b * (1 / (double)n));
    const int64_t rest = (int64_t)((uint64_t)a * (uint64_t)b - (uint64_t)quotient * (uint64_t)n);
    return rest < 0 ? rest + n : rest >= n ? rest - n : rest;
}

/* exp(2 pi i turns) */
AR_INLINE ar_complex ar_turn(double turns) {
    ar_complex z;
#ifdef __CUDACC__
    sincospi(2 * turns, &z.im, &z.re);
#else
    sincos(2 * M_PI * (turns - rint(turns)), &z.im, &z.re);
#endif
    return z;
}

/* The same to six digits, which is all that an estimate of an angle can use. */
AR_INLINE ar_complex ar_rough_turn(double turns) {
    const float angle = (float)(2 * M_PI * (turns - rint(turns)));
    float re, im;
#ifdef __CUDACC__
    __sincosf(angle, &im, &re);
#else
    sincosf(angle, &im, &re);
#endif
    return ar_complex_from(re, im);
}

/* exp(2 pi i a b / n) */
AR_INLINE ar_complex ar_root(int64_t a, int64_t b, int64_t n) {
    return ar_turn((double)ar_multiply_mod(a, b, n) / (double)n);
}

#endif
