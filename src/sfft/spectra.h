/* What one bin of a spectrum holds: its value, its rank, and the tone behind a peak. */
#ifndef AR_SFFT_SPECTRA_H
#define AR_SFFT_SPECTRA_H

#include "sfft/peaks.h"

/* The most that interpolation raises a peak's power by, away from a spectrum's ends. */
#define AR_HALF_BIN_GAIN ((real)1.39)

/* Brings a spectrum's 2-norm to at most 1, so that its powers fit the working precision. */
AR_INLINE real ar_unit_of(const ar_spectra *s, int64_t spectrum) {
    const double energy = s->sums[spectrum].energy * (double)s->length;
    return (real)fmin(1 / sqrt(energy), sizeof(real) == 4 ? 1e37 : 1e150);
}

/* `bin` may lie a little beyond either end. */
AR_INLINE ar_complex ar_bin_value(const ar_spectra *s, int64_t spectrum, int64_t bin) {
    if ((s->mirrored || !s->ghosted) && (bin < 0 || bin >= s->length))
        bin = (bin + 2 * s->length) % s->length;
    const bool reflected = s->mirrored && 2 * bin > s->length;
    int64_t at = (reflected ? s->length - bin : bin) - s->first;
    if (at < -AR_GHOST_BINS) at += s->length;
    const ar_complex value = ar_item(s->values, spectrum * s->bins + at, true);
    return reflected ? ar_conjugate(value) : value;
}

AR_INLINE real ar_share_of(ar_real_pair value, real unit) {
    const real re = value.re * unit, im = value.im * unit;
    return ar_fma(re, re, im * im);
}

AR_INLINE int64_t ar_frequency_of(const ar_spectra *s, int64_t bin) {
    return s->mirrored || 2 * bin < s->length ? bin : bin - s->length;
}

AR_INLINE bool ar_is_in_band(const ar_spectra *s, int64_t bin) {
    return ar_frequency_of(s, bin) >= s->lowest && ar_frequency_of(s, bin) <= s->highest;
}

AR_INLINE int ar_images_of(const ar_spectra *s, int64_t bin) {
    return s->mirrored && bin != 0 && 2 * bin != s->length ? 2 : 1;
}

AR_INLINE int64_t ar_last_bin(const ar_spectra *s) {
    return s->mirrored ? s->length / 2 : s->length - 1;
}

/* All bins of a real signal but 0 and half the rate stand for two. The first group mends that. */
AR_INLINE double ar_group_energy(const ar_spectra *s, int64_t spectrum, int64_t group, real unit,
                                 double shares) {
    double energy = shares * ((s->mirrored ? 2 : 1) / ((double)unit * unit));
    if (s->mirrored && group == 0) {
        if (s->first == 0) energy -= ar_power(ar_item(s->values, spectrum * s->bins, true));
        if (2 * (s->first + s->bins - 1) == s->length)
            energy -= ar_power(ar_item(s->values, (spectrum + 1) * s->bins - 1, true));
    }
    return energy;
}

/* Its place in `ends`, or -1. */
AR_INLINE int64_t ar_end_slot(const ar_spectra *s, int64_t bin) {
    const int64_t from_top = ar_last_bin(s) - bin;
    return bin < AR_END_BINS ? bin : from_top < AR_END_BINS ? AR_END_BINS + from_top : -1;
}

typedef struct {
    real power, offset; /* the power is -1 for a bin that does not compete */
} ar_peak;

AR_INLINE ar_peak ar_interpolate(real before, real own, real after) {
    const real offset = ar_peak_offset(ar_sqrt(before), ar_sqrt(own), ar_sqrt(after)),
               gain = ar_peak_gain(offset);
    const ar_peak peak = {own / (gain * gain), offset};
    return peak;
}

AR_INLINE void ar_refine_end_peak(const ar_spectra *s, real unit, ar_line *line) {
    ar_end_peak p;
    p.bin = (double)ar_frequency_of(s, line->bin), p.mirrored = s->mirrored;
    p.image = s->mirrored && 4 * line->bin > s->length ? (double)s->length : 0;
    double energy = 0, squares = 0;
    AR_UNROLL
    for (int i = 0; i < AR_FITTED_BINS; i++) {
        const int64_t bin = line->bin + i - AR_GHOST_BINS;
        const ar_complex value = ar_scaled(ar_bin_value(s, line->spectrum, bin), unit);
        p.re[i] = value.re, p.im[i] = value.im;
        if (!s->mirrored || (bin >= 0 && bin <= ar_last_bin(s)))
            energy += ar_power(value) * ar_images_of(s, bin);
    }
    ar_locate_mean(&p);
    ar_ignore_mean(&p, p.re), ar_ignore_mean(&p, p.im);
    AR_UNROLL
    for (int i = 0; i < AR_FITTED_BINS; i++)
        squares += p.re[i] * p.re[i] + p.im[i] * p.im[i];
    const double offset = ar_fit_offset(&p), scale = (double)unit * unit;
    if (isnan(offset)) return;
    ar_tone_fit fit = ar_fit_at(&p, offset);
    fit.value = ar_scaled(fit.value, M_PI / ar_turn(fit.offset / 2).im);
    if (!(ar_power(fit.value) / scale <= AR_MOST_PEAK_GAIN * ar_power(line->value))) return;
    line->power = ar_power(fit.value) / scale, line->offset = offset;
    line->phase = atan2(fit.value.im, fit.value.re) - M_PI * offset;
    line->energy = energy / scale * fit.explained / squares;
}

/* All about a bin, but for a fit. A tone near bin 1 may raise bin 0 a little higher than its own.
 */
AR_INLINE ar_line ar_plain_line(const ar_spectra *s, int64_t spectrum, int64_t bin) {
    const ar_line none = {{0, 0}, spectrum, -1, 0, 0, 0, 0};
    if (bin < 0 || !ar_is_in_band(s, bin)) return none;
    const real unit = ar_unit_of(s, spectrum);
    const ar_complex value = ar_bin_value(s, spectrum, bin);
    const int images = ar_images_of(s, bin);
    ar_line line = {value,
                    spectrum,
                    bin,
                    ar_power(value),
                    0,
                    atan2(value.im, value.re),
                    ar_power(value) * images};
    const real own = ar_share_of(ar_rounded(value), unit);
    if (!(own > (real)s->floor)) return none;
    if (!s->peaks) return line;
    const real shares[] = {ar_share_of(ar_rounded(ar_bin_value(s, spectrum, bin - 1)), unit), own,
                           ar_share_of(ar_rounded(ar_bin_value(s, spectrum, bin + 1)), unit)};
    const real before = s->mirrored && bin == 1 ? shares[0] / 2 : shares[0];
    if ((s->mirrored && bin == 0) || !(shares[1] > before && shares[1] >= shares[2])) return none;
    const ar_peak peak = ar_interpolate(shares[0], shares[1], shares[2]);
    const double power = peak.power / ((double)unit * unit);
    line.power = s->mirrored && images == 1 ? power / 4 : power;
    line.offset = peak.offset, line.phase -= M_PI * peak.offset, line.energy = 1.5 * power * images;
    return line;
}

AR_INLINE ar_line ar_line_at(const ar_spectra *s, int64_t spectrum, int64_t bin) {
    enum { SHORTEST_FITTED = 4 * AR_END_BINS };
    ar_line line = ar_plain_line(s, spectrum, bin);
    if (s->peaks && line.bin > 0 && ar_end_slot(s, bin) >= 0 && s->centred && !s->phaseless &&
        s->length >= SHORTEST_FITTED)
        ar_refine_end_peak(s, ar_unit_of(s, spectrum), &line);
    return line;
}

/* For spectra whose `ends` have been fitted, if they need that. */
AR_INLINE ar_line ar_fitted_line(const ar_spectra *s, int64_t spectrum, int64_t bin) {
    const bool fitted = s->ends && bin >= 0 && ar_end_slot(s, bin) >= 0;
    return fitted ? s->ends[spectrum * 2 * AR_END_BINS + ar_end_slot(s, bin)]
                  : ar_plain_line(s, spectrum, bin);
}

AR_INLINE void ar_describe_line(const ar_spectra *s, int64_t item) {
    const int64_t spectrum = s->lines[item].spectrum, bin = s->lines[item].bin;
    ar_line line = s->ends ? ar_fitted_line(s, spectrum, bin) : ar_line_at(s, spectrum, bin);
    if (line.power > s->tied[0] && line.power <= s->tied[1]) line.power = s->tied[0];
    s->lines[item] = line;
}

/* The quick way to what ar_line_at finds, from a bin's own share. A peak that cannot reach `least`
 * does not compete. */
AR_INLINE ar_peak ar_rank_bin(const ar_spectra *s, int64_t spectrum, int64_t bin, real own,
                              real unit, real least) {
    ar_peak peak = {-1, 0};
    if (s->peaks && ar_end_slot(s, bin) >= 0) {
        if (!s->ends) return peak;
        const ar_line *line = &s->ends[spectrum * 2 * AR_END_BINS + ar_end_slot(s, bin)];
        if (line->bin >= 0)
            peak.power = (real)(line->power * unit * unit), peak.offset = (real)line->offset;
        return peak;
    }
    const bool competes = own > (real)s->floor && ar_is_in_band(s, bin);
    if (!s->peaks) return peak.power = competes ? own : -1, peak;
    if (AR_HALF_BIN_GAIN * own < least || !competes) return peak;
    const ar_real_pair *value =
        (const ar_real_pair *)s->values + spectrum * s->bins + (bin - s->first);
    const real before = ar_share_of(value[-1], unit), after = ar_share_of(value[1], unit);
    return own > before && own >= after ? ar_interpolate(before, own, after) : peak;
}

AR_INLINE ar_peak ar_rank_of(const ar_spectra *s, int64_t spectrum, int64_t bin, real unit,
                             real least) {
    const ar_real_pair value =
        ((const ar_real_pair *)s->values)[spectrum * s->bins + bin - s->first];
    ar_peak peak = ar_rank_bin(s, spectrum, bin, ar_share_of(value, unit), unit, least);
    if (s->tied[1] > 0 && peak.power <= (real)(s->tied[1] * unit * unit))
        peak.power = (real)fmin(peak.power, (real)(s->tied[0] * unit * unit));
    return peak;
}

AR_INLINE real ar_most_peak_power(const ar_spectra *s, int64_t spectrum, int64_t bin, real unit) {
    return (real)1.01 * AR_MOST_PEAK_GAIN *
           ar_share_of(ar_rounded(ar_bin_value(s, spectrum, bin)), unit);
}

/* Adds a bin to a row of better ones, unless it lies too near one of them. */
AR_INLINE bool ar_take_pick(const ar_spectra *s, int64_t spectrum, real unit, int32_t bin,
                            ar_pick *row, int taken) {
    ar_pick pick = {bin, 0, 0};
    if (s->separation > 0) pick.offset = (float)ar_rank_of(s, spectrum, bin, unit, 0).offset;
    for (int i = 0; s->separation > 0 && i < taken; i++)
        if (fabs((double)(ar_frequency_of(s, bin) - ar_frequency_of(s, row[i].bin)) + pick.offset -
                 row[i].offset) < s->separation)
            return false;
    row[taken] = pick;
    return true;
}

AR_INLINE void ar_describe_pick(const ar_spectra *s, int64_t item) {
    const ar_pick pick = s->picks[item];
    ar_line line = ar_fitted_line(s, item / s->room, pick.bin);
    if (pick.bin >= 0 && pick.tied_power > 0) line.power = pick.tied_power;
    s->lines[item] = line;
}

#endif
