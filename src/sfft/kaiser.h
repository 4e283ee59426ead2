/* The window that folds a signal into B buckets: Kaiser's, with 4B taps that sum to 1. Its side
 * lobes lie below rounding, and its response has a closed form. */
#ifndef AR_SFFT_KAISER_H
#define AR_SFFT_KAISER_H

#include "base/portable.h"

#define AR_KAISER_BETA 34.0

/* Tap number `tap`, of which number 2B is the centre. */
AR_INLINE double ar_kaiser_tap(int tap, int buckets) {
    const double position = (tap - 2.0 * buckets) / (2.0 * buckets);
    const double quarter_square = AR_KAISER_BETA * AR_KAISER_BETA / 4 * (1 - position * position);
    double bessel = 1;
#ifdef __CUDACC__
#pragma unroll
#else
#pragma GCC unroll 48
#endif
    for (int k = 48; k > 0; k--)
        bessel = fma(bessel, quarter_square * (1.0 / (k * k)), 1.0);
    return bessel * (AR_KAISER_BETA / sinh(AR_KAISER_BETA)) / (4.0 * buckets);
}

/* The gain of a tone this many buckets off centre, in a form that does not cancel. */
AR_INLINE double ar_kaiser_gain(double distance) {
    const double u = 16 * M_PI * M_PI * distance * distance;
    if (u >= AR_KAISER_BETA * AR_KAISER_BETA) return 0;
    const double q = sqrt(AR_KAISER_BETA * AR_KAISER_BETA - u);
    return AR_KAISER_BETA / q * exp(-u / (q + AR_KAISER_BETA)) * -expm1(-2 * q);
}

#endif
