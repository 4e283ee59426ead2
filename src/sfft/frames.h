/* Samples on their way to a dense transform: their sums, and the trend and window. */
#ifndef AR_SFFT_FRAMES_H
#define AR_SFFT_FRAMES_H

#include "base/phase.h"
#include "base/real.h"
#include "sfft/spectrum_kernels.h"

typedef struct __attribute__((aligned(2 * sizeof(real)))) {
    real re, im;
} ar_real_pair;

AR_INLINE ar_complex ar_item(const void *items, int64_t index, bool is_complex) {
    if (!is_complex) return ar_complex_from(((const real *)items)[index], 0);
    const ar_real_pair item = ((const ar_real_pair *)items)[index];
    return ar_complex_from(item.re, item.im);
}

AR_INLINE ar_real_pair ar_rounded(ar_complex z) {
    const ar_real_pair rounded = {(real)z.re, (real)z.im};
    return rounded;
}

AR_INLINE void ar_set_item(void *items, int64_t index, ar_complex value) {
    ((ar_real_pair *)items)[index] = ar_rounded(value);
}

AR_INLINE int64_t ar_frame_start(const ar_frames *f, int64_t frame) {
    const int64_t channel = f->per_channel ? frame / f->per_channel : 0;
    return channel * f->pitch + (frame - channel * f->per_channel) * f->hop;
}

AR_INLINE ar_complex ar_window_turn(const ar_frames *f, int64_t samples) {
    return ar_turn((double)samples / (double)f->period);
}

AR_INLINE double ar_from_middle(const ar_frames *f, int64_t t) {
    return (double)(f->phase + t) - 0.5 * (double)(f->period - 1);
}

/* `cosine` is that of the window's turn. The flags are constants. */
AR_INLINE void ar_add_sample(const ar_frames *f, ar_real_pair sample, double time, double cosine,
                             bool is_complex, bool under_window, ar_frame_sums *sums) {
    const double window = 0.5 - 0.5 * cosine, weight = under_window ? window * window : time;
    const double re = f->factor * sample.re, im = f->factor * sample.im;
    const double power = is_complex ? fma(re, re, im * im) : re * re;
    sums->sum.re += re, sums->moment.re = fma(weight, re, sums->moment.re);
    if (is_complex) sums->sum.im += im, sums->moment.im = fma(weight, im, sums->moment.im);
    sums->energy += under_window ? weight * power : power;
}

typedef struct {
    ar_complex mean, slope;
} ar_trend;

/* What is to be taken out of a frame. */
AR_INLINE ar_trend ar_trend_of(const ar_conditioning *c, int64_t frame) {
    const double n = (double)c->frames.period;
    ar_trend trend = {{0, 0}, {0, 0}};
    if (c->remove_mean)
        trend.mean = ar_complex_from(c->sums[frame].sum.re / n, c->sums[frame].sum.im / n);
    if (c->detrend && n > 1) trend.slope = ar_scaled(c->sums[frame].moment, 12 / (n * (n * n - 1)));
    return trend;
}

AR_INLINE ar_complex ar_conditioned(const ar_frames *f, ar_real_pair sample, ar_trend trend,
                                    double time, double weight, bool is_complex) {
    const ar_complex line = ar_add_scaled(trend.mean, time, trend.slope);
    return ar_scaled(ar_complex_from(fma(f->factor, sample.re, -line.re),
                                     is_complex ? fma(f->factor, sample.im, -line.im) : 0),
                     weight);
}

AR_INLINE void ar_add_powers(const ar_power_sums *s, int64_t item) {
    enum { TOGETHER = 8 };
    const int64_t run = item / s->bins, bin = item - run * s->bins, part = run / s->channels,
                  start = (run - part * s->channels) * s->count,
                  end = start + (part + 1) * s->count / s->part_count;
    double sum = 0;
    for (int64_t first = start + part * s->count / s->part_count; first < end; first += TOGETHER) {
        AR_UNROLL
        for (int i = 0; i < TOGETHER; i++) {
            const double power =
                ar_power(ar_item(s->values, ar_smaller(first + i, end - 1) * s->bins + bin, true));
            sum += first + i < end ? power : 0;
        }
    }
    s->parts[item] = sum;
}

AR_INLINE void ar_add_rows(const ar_row_sums *s, int64_t column) {
    enum { TOGETHER = 16 };
    double sum = 0;
    for (int64_t first = 0; first < s->rows; first += TOGETHER) {
        AR_UNROLL
        for (int i = 0; i < TOGETHER; i++) {
            const double part = s->parts[ar_smaller(first + i, s->rows - 1) * s->columns + column];
            sum += first + i < s->rows ? part : 0;
        }
    }
    s->totals[column] += sum;
}

#endif
