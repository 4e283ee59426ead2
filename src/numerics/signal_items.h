/* The sparse and dense transforms' formulas for one sample, bucket or bin. */
#ifndef AR_NUMERICS_SIGNAL_ITEMS_H
#define AR_NUMERICS_SIGNAL_ITEMS_H

#include "base/sfft_kernels.h"
#include "numerics/phase.h"
#include "numerics/real.h"

typedef struct __attribute__((aligned(2 * sizeof(real)))) {
    real re, im;
} ar_real_pair;

AR_INLINE ar_complex ar_item(const void *items, int64_t index, bool is_complex) {
    if (!is_complex) return ar_complex_from(((const real *)items)[index], 0);
    const ar_real_pair item = ((const ar_real_pair *)items)[index];
    return ar_complex_from(item.re, item.im);
}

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

/* Direct sums as a real matrix product: the segment, in rows of AR_ROW_SAMPLES, times each bin's
 * roots along a row. What remains is to turn each row's result to the row's start. */
enum { AR_ROW_SAMPLES = 1024 };

/* The real and imaginary column of one bin, in the row or rows of one sample. */
AR_INLINE void ar_set_roots(const ar_segment *s, const int64_t *bins, int count, int entry,
                            real *roots) {
    const int sample = entry / count, column = entry % count;
    const ar_complex root = ar_root(bins[column], sample % s->length, s->length);
    real *row = roots + 2 * ((int64_t)(1 + s->is_complex) * sample * count + column);
    row[0] = (real)root.re, row[1] = (real)-root.im;
    if (s->is_complex) row[2L * count] = (real)root.im, row[2L * count + 1] = (real)root.re;
}

AR_INLINE ar_complex ar_turned_row(const ar_segment *s, int64_t bin, int64_t row, ar_complex sum) {
    return ar_product(sum, ar_conjugate(ar_root(bin, s->first + row * AR_ROW_SAMPLES, s->length)));
}

AR_INLINE void ar_condition_sample(const ar_frames *f, const ar_conditioning *c, int64_t frame,
                                   int64_t t, real *out) {
    const bool is_complex = f->segment.is_complex;
    ar_complex x = ar_item(f->segment.data, frame * f->hop + t, is_complex);
    if (c->sums)
        x = ar_complex_from(x.re - c->sums[frame].sum.re / (double)c->period,
                            x.im - c->sums[frame].sum.im / (double)c->period);
    const double window =
        c->hann ? 0.5 - 0.5 * ar_turn((double)(c->phase + t) / (double)c->period).re : 1;
    out += (frame * f->length + t) * (1 + is_complex);
    out[0] = (real)(x.re * c->factor * window);
    if (is_complex) out[1] = (real)(x.im * c->factor * window);
}

/* `bin` may be one beyond either end. */
AR_INLINE ar_complex ar_line_value(const ar_spectra *s, int64_t spectrum, int64_t bin) {
    bin += bin < 0 ? s->length : bin >= s->length ? -s->length : 0;
    return ar_item(s->values, spectrum * s->bins + (bin < s->bins ? bin : s->length - bin), true);
}

/* A bin that does not compete has power -1. */
AR_INLINE ar_ranked_bin ar_rank_bin(const ar_spectra *s, int64_t spectrum, int64_t bin) {
    const double power = ar_power(ar_item(s->values, spectrum * s->bins + bin, true));
    const int64_t frequency = s->mirrored || 2 * bin < s->length ? bin : bin - s->length;
    bool competes = frequency >= s->lowest && frequency <= s->highest;
    if (s->peaks)
        competes = competes && (bin > 0 || !s->mirrored) &&
                   power > ar_power(ar_line_value(s, spectrum, bin - 1)) &&
                   power >= ar_power(ar_line_value(s, spectrum, bin + 1));
    const ar_ranked_bin ranked_bin = {competes ? power : -1, bin};
    return ranked_bin;
}

AR_INLINE bool ar_reaches(ar_ranked_bin a, ar_ranked_bin threshold) {
    return a.power > threshold.power || (a.power == threshold.power && a.bin <= threshold.bin);
}

AR_INLINE ar_line ar_line_at(const ar_spectra *s, int64_t spectrum, int64_t bin) {
    const ar_line line = {ar_line_value(s, spectrum, bin), spectrum, bin,
                          sqrt(ar_power(ar_line_value(s, spectrum, bin - 1))),
                          sqrt(ar_power(ar_line_value(s, spectrum, bin + 1)))};
    return line;
}

#endif
