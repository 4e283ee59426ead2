/* A thread's run of samples, for the formulas of sfft/frames.h. */
#pragma once

#include "sfft/frames.h"

/* The samples from `first` on, as far as one batch reaches. */
AR_INLINE int ar_samples_left(const ar_frames *f, int64_t first, int apart) {
    return (int)ar_smaller(f->length - first, (int64_t)AR_CONDITIONED * apart);
}

/* Up to AR_CONDITIONED samples of a frame, `apart` apart. The rest are 0. All loads come first, so
 * that a GPU has them in flight together. */
AR_INLINE void ar_load_samples(const ar_frames *f, int64_t frame, int64_t first, int apart,
                               bool is_complex, ar_real_pair *samples) {
    const real *data =
        (const real *)f->data + (ar_frame_start(f, frame) + first) * (1 + is_complex);
    const int left = ar_samples_left(f, first, apart);
    AR_UNROLL
    for (int i = 0, at = 0; i < AR_CONDITIONED; i++, at += apart) {
        samples[i].re = samples[i].im = 0;
        if (at < left && is_complex) samples[i] = ((const ar_real_pair *)data)[at];
        if (at < left && !is_complex) samples[i].re = data[at];
    }
}

/* Every `apart`-th sample from `first` on, in `batches` batches. The flags are constants. */
AR_INLINE void ar_add_samples(const ar_frames *f, int64_t frame, int64_t first, int apart,
                              int batches, bool is_complex, bool under_window,
                              ar_frame_sums *sums) {
    const ar_complex one = {1, 0}, advance = under_window ? ar_window_turn(f, apart) : one;
    ar_complex turn = under_window ? ar_window_turn(f, f->phase + first) : one;
    double time = ar_from_middle(f, first);
    for (; batches-- && first < f->length; first += (int64_t)AR_CONDITIONED * apart) {
        ar_real_pair samples[AR_CONDITIONED];
        ar_load_samples(f, frame, first, apart, is_complex, samples);
        AR_UNROLL
        for (int i = 0; i < AR_CONDITIONED; i++) {
            ar_add_sample(f, samples[i], time, turn.re, is_complex, under_window, sums);
            if (under_window) turn = ar_product(turn, advance);
            time += (double)apart;
        }
    }
}

template <bool WEIGHTED>
AR_INLINE void ar_condition_samples(const ar_conditioning *c, int64_t item, bool is_complex) {
    const ar_frames *f = &c->frames;
    const int lanes = (int)c->lanes;
    const bool wide = is_complex || c->as_complex;
    const int64_t frame = item / c->items_a_frame, own = item - frame * c->items_a_frame;
    const int64_t first = own * AR_CONDITIONED - own % c->lanes * (AR_CONDITIONED - 1);
    ar_real_pair samples[AR_CONDITIONED];
    ar_load_samples(f, frame, first, lanes, is_complex, samples);
    const ar_trend trend = ar_trend_of(c, frame);
    ar_complex turn = {-1, 0}, advance = {1, 0};
    if (!WEIGHTED && c->hann)
        turn = ar_window_turn(f, f->phase + first), advance = ar_window_turn(f, c->lanes);
    double time = ar_from_middle(f, first);
    real *out = (real *)c->out + (frame * f->length + first) * (1 + wide);
    const int left = ar_samples_left(f, first, lanes);
    real weights[AR_CONDITIONED];
    AR_UNROLL
    for (int i = 0; WEIGHTED && i < AR_CONDITIONED; i++)
        weights[i] = i * lanes < left ? ((const real *)c->weights)[first + i * lanes] : 0;
    AR_UNROLL
    for (int i = 0, at = 0; i < AR_CONDITIONED; i++, at += lanes) {
        if (at >= left) break;
        const double weight = WEIGHTED ? weights[i] : 0.5 - 0.5 * turn.re;
        const ar_complex x = ar_conditioned(f, samples[i], trend, time, weight, is_complex);
        if (wide) ar_set_item(out, at, x);
        if (!wide) out[at] = (real)x.re;
        turn = ar_product(turn, advance), time += (double)c->lanes;
    }
}
