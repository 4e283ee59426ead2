/* The tone behind a peak of a spectrum under a Hann window.
 *
 * A tone c exp(2 pi i f t / n) with f = b + offset gives bin k the value
 *
 *     (n / 2) c exp(pi i offset) sin(pi offset) / (pi d (1 - d^2)),   where d = f - k. */
#ifndef AR_SFFT_PEAKS_H
#define AR_SFFT_PEAKS_H

#include "sfft/frames.h"

enum { AR_FITTED_BINS = 2 * AR_GHOST_BINS + 1 };

/* From the magnitudes of three bins. It is exact for a tone that stands alone. */
AR_INLINE real ar_peak_offset(real before, real own, real after) {
    const real offset = 2 * (after - before) / (before + 2 * own + after);
    return offset < (real)-0.5 ? (real)-0.5 : offset > (real)0.5 ? (real)0.5 : offset;
}

/* What the window lets through to the nearest bin, with the sine as its series. */
AR_INLINE real ar_peak_gain(real offset) {
    const real square = offset * offset;
    real sinc = 1;
    AR_UNROLL
    for (int term = sizeof(real) == 4 ? 12 : 20; term > 0; term -= 2)
        sinc = ar_fma(square * (real)(-M_PI * M_PI / (term * (term + 1))), sinc, 1);
    return sinc / (1 - square);
}

/* The bins about a peak that lies near 0, or near half the rate of a real signal. There the tone's
 * mirror image and the removal of the mean disturb them. */
typedef struct {
    double re[AR_FITTED_BINS], im[AR_FITTED_BINS];
    double bin, image; /* signed; the multiple of n about which the tone is mirrored */
    double mirrored;   /* 1 or 0. Weights stand for choices here, so that fits run side by side */
    double at_zero[AR_FITTED_BINS], kept[AR_FITTED_BINS], restored[AR_FITTED_BINS];
} ar_end_peak;

typedef struct {
    double explained; /* of the bins' squares */
    ar_complex
        value; /* that the tone would have on a bin, times exp(pi i offset) sin(pi offset) / pi */
    double offset; /* which is kept off whole numbers */
} ar_tone_fit;

/* A constant in the signal reaches bin 0, and with half the opposite value its neighbours. */
AR_INLINE void ar_locate_mean(ar_end_peak *p) {
    AR_UNROLL
    for (int i = 0; i < AR_FITTED_BINS; i++) {
        const double distance = fabs(p->bin + i - AR_GHOST_BINS);
        const bool mended = distance == 1 && fabs(p->bin) <= AR_GHOST_BINS;
        p->at_zero[i] = distance == 0, p->kept[i] = distance > 1 || mended,
        p->restored[i] = 0.5 * mended;
    }
}

/* Keeps only what no constant in the signal can reach. */
AR_INLINE void ar_ignore_mean(const ar_end_peak *p, double values[AR_FITTED_BINS]) {
    double at_zero = 0;
    AR_UNROLL
    for (int i = 0; i < AR_FITTED_BINS; i++)
        at_zero += p->at_zero[i] * values[i];
    AR_UNROLL
    for (int i = 0; i < AR_FITTED_BINS; i++)
        values[i] = p->kept[i] * values[i] + p->restored[i] * at_zero;
}

/* Least squares. The real and imaginary parts separate, as the window's response is real. Divisions
 * are slow, so the responses share one denominator, which only the value needs. */
AR_INLINE ar_tone_fit ar_fit_at(const ar_end_peak *p, double offset) {
    offset = fabs(offset - rint(offset)) < 1e-9 ? rint(offset) + 1e-9 : offset;
    double even[AR_FITTED_BINS], odd[AR_FITTED_BINS], dots[2] = {0, 0}, norms[2] = {0, 0};
    double denominators[AR_FITTED_BINS], before = 1, after = 1;
    AR_UNROLL
    for (int i = 0; i < AR_FITTED_BINS; i++) {
        const double d = offset - (i - AR_GHOST_BINS),
                     e = offset + (2 * p->bin - p->image + (i - AR_GHOST_BINS));
        const double near = d * (1 - d) * (1 + d),
                     far = p->mirrored * e * (1 - e) * (1 + e) + (1 - p->mirrored);
        even[i] = (far + p->mirrored * near) * before, odd[i] = (far - p->mirrored * near) * before;
        before *= denominators[i] = near * far;
    }
    AR_UNROLL
    for (int i = AR_FITTED_BINS - 1; i >= 0; i--)
        even[i] *= after, odd[i] *= after, after *= denominators[i];
    ar_ignore_mean(p, even), ar_ignore_mean(p, odd);
    AR_UNROLL
    for (int i = 0; i < AR_FITTED_BINS; i++) {
        dots[0] += even[i] * p->re[i], norms[0] += even[i] * even[i];
        dots[1] += odd[i] * p->im[i], norms[1] += odd[i] * odd[i];
    }
    const ar_complex value = {dots[0] / norms[0], dots[1] / norms[1]};
    const ar_tone_fit fit = {value.re * dots[0] + value.im * dots[1], ar_scaled(value, after),
                             offset};
    return fit;
}

/* What fits explain at offsets `step` apart. A CPU makes a whole vector of them at once. */
enum { AR_FITS_TOGETHER = 8 };

AR_OUTLINE void ar_try_offsets(const ar_end_peak *p, double first, double step, int count,
                               double explained[AR_FITS_TOGETHER]) {
#ifndef __CUDACC__
    count = AR_FITS_TOGETHER;
#pragma omp simd
#endif
    for (int i = 0; i < count; i++)
        explained[i] = ar_fit_at(p, first + i * step).explained;
}

/* The offset that fits best, by a scan and then by ever narrower parabolas. NaN if the tone seems
 * to lie too near the end to be told from its image or from the mean. */
AR_INLINE double ar_fit_offset(const ar_end_peak *p) {
    enum { SCANNED = 7, PARABOLAS = 4 };
    const double nearest = 0.75, reach = 1.2, end = p->image / 2 - p->bin;
    const bool above = p->image == 0 && p->bin > 0;
    const double lowest = above ? fmax(end + nearest, -reach) : -reach,
                 highest = above ? reach : fmin(end - nearest, reach);
    double step = (highest - lowest) / SCANNED, best = NAN, most = 0;
    double explained[AR_FITS_TOGETHER];
    ar_try_offsets(p, lowest + step / 2, step, SCANNED, explained);
    for (int i = 0; i < SCANNED; i++)
        if (explained[i] > most) most = explained[i], best = lowest + (i + 0.5) * step;
    for (int i = 0; i < PARABOLAS; i++) {
        step /= i ? 8 : 2;
        ar_try_offsets(p, best - step, step, 3, explained);
        const double below = explained[0], beyond = explained[2],
                     bend = 2 * explained[1] - below - beyond;
        best += step * (bend > 0         ? fmax(-2, fmin((beyond - below) / (2 * bend), 2))
                        : beyond > below ? 1
                                         : -1);
    }
    return best > lowest && best < highest ? best : NAN;
}

#endif
