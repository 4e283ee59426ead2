/* The sparse transform's formulas for one bucket or direct sum. */
#ifndef AR_SFFT_SIGNAL_STEPS_H
#define AR_SFFT_SIGNAL_STEPS_H

#include "sfft/frames.h"
#include "sfft/kernels.h"

/* One entry of the buckets, before their transform: four taps, of which some may lie elsewhere. */
AR_INLINE ar_complex ar_folded(const ar_segment *s, const ar_hashes *h, const double *window,
                               int entry) {
    const int measurements = AR_HASHES * h->shifts, bucket = entry / measurements,
              m = entry % measurements;
    const int64_t n = h->length, multiplier = h->multipliers[m / h->shifts];
    const int64_t advance = ar_multiply_mod(h->buckets % n, multiplier, n);
    /* The window's centre, tap 2B, meets the sample at the measurement's offset. */
    int64_t time = h->offsets[m] - ar_multiply_mod((2 * h->buckets - bucket) % n, multiplier, n);
    ar_complex sum = {0, 0};
    AR_UNROLL
    for (int lap = 0; lap < 4; lap++, time += advance) {
        time += time < 0 ? n : time >= n ? -n : 0;
        const bool held = time >= s->first && time < s->first + s->count;
        const ar_complex x =
            held ? ar_item(s->data, time - s->first, s->is_complex) : ar_complex_from(0, 0);
        sum = ar_add_scaled(sum, window[lap * h->buckets + bucket], x);
    }
    return sum;
}

/* The real and imaginary column of one moment, in the row or rows of one sample. */
AR_INLINE void ar_make_band_root(const ar_band_sums *b, int64_t item) {
    const ar_segment *s = &b->segment;
    const int64_t columns = (int64_t)b->bands * b->terms, sample = item / columns,
                  column = item % columns;
    const double place =
        fmin(2 * (double)sample / (double)ar_smaller(AR_ROW_SAMPLES, s->length) - 1, 1);
    const ar_complex root =
        ar_scaled(ar_root(b->centres[column / b->terms], sample % s->length, s->length),
                  cos((double)(column % b->terms) * acos(place)));
    real *row = (real *)b->roots + 2 * ((1 + s->is_complex) * sample * columns + column);
    row[0] = (real)root.re, row[1] = (real)-root.im;
    if (s->is_complex) row[2 * columns] = (real)root.im, row[2 * columns + 1] = (real)root.re;
}

/* Horner's rule over a part's rows, from the last. */
AR_INLINE void ar_sum_band(const ar_band_sums *b, int64_t item) {
    const ar_segment *s = &b->segment;
    const int64_t n = s->length, place = item % b->width, band = item / b->width % b->bands;
    const int64_t first = item / b->width / b->bands * AR_ROWS_A_PART,
                  end = ar_smaller(first + AR_ROWS_A_PART,
                                   (s->count + AR_ROW_SAMPLES - 1) / AR_ROW_SAMPLES);
    const int64_t bin = ((b->centres[band] + place - b->width / 2) % n + n) % n;
    const ar_complex ratio = ar_conjugate(ar_root(bin, AR_ROW_SAMPLES % n, n));
    ar_complex total = {0, 0};
    for (int term = 0; term < b->terms; term++) {
        ar_complex sum = {0, 0};
        for (int64_t row = end - 1; row >= first; row--)
            sum = ar_add_product(
                ar_item(b->moments, (row * b->bands + band) * b->terms + term, true), sum, ratio);
        total = ar_add_product(total, sum, b->weights[place * b->terms + term]);
    }
    b->parts[item] =
        ar_product(total, ar_conjugate(ar_root(bin, s->first + first * AR_ROW_SAMPLES, n)));
}

#endif
