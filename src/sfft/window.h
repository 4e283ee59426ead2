/* The windows, in their periodic forms, as scipy's get_window has them. */
#ifndef AR_SFFT_WINDOW_H
#define AR_SFFT_WINDOW_H

#include "base/phase.h"
#include "sfft/table_kernels.h"

/* The modified Bessel function I0 of the root of 4 q. */
AR_INLINE double ar_bessel_of_quarter_square(double q) {
    double sum = 1, term = 1;
    for (int k = 1; term > DBL_EPSILON / 4 * sum; k++)
        sum += term *= q / (k * k);
    return sum;
}

/* `place` runs from 0 to 1. */
AR_INLINE double ar_window_at(const ar_window *w, double place) {
    if (w->beta > 0)
        return ar_bessel_of_quarter_square(w->beta * w->beta * place * (1 - place)) / w->peak;
    const double cosine = -ar_turn(place).re;
    double sum = w->cosines[0], before = 1, now = cosine;
    for (int k = 1; k < AR_WINDOW_TERMS; k++) {
        const double next = 2 * cosine * now - before;
        sum += w->cosines[k] * now, before = now, now = next;
    }
    return sum;
}

#endif
