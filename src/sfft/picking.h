/* Listing a spectrum's best bins or peaks, for the host to sort.
 *
 * The bins are divided into groups, of which each knows its best. The k-th best of those maxima is
 * a threshold that at least k bins reach, and seldom many more. */
#ifndef AR_SFFT_PICKING_H
#define AR_SFFT_PICKING_H

#include "sfft/spectra.h"

/* A fit takes long, and is not needed where enough groups are known to do better. Several are
 * loaded at a time, so that a GPU does not wait for each. */
AR_INLINE bool ar_may_be_picked(const ar_spectra *s, int64_t spectrum, int64_t bin) {
    enum { TOGETHER = 16, MOST_COMPARED = 256 };
    if (!s->maxima || s->separation > 0) return true;
    const real most = ar_most_peak_power(s, spectrum, bin, ar_unit_of(s, spectrum));
    const ar_bin_group *groups = s->maxima + spectrum * s->groups;
    const int count = (int)ar_smaller(s->groups, MOST_COMPARED);
    int better = 0;
    for (int first = 0; first + TOGETHER <= count && better < s->room; first += TOGETHER) {
        AR_UNROLL
        for (int i = 0; i < TOGETHER; i++)
            better += groups[first + i].best.power > most;
    }
    return better < s->room;
}

AR_INLINE void ar_fit_end(const ar_spectra *s, int64_t item) {
    const int64_t spectrum = item % s->count, slot = item / s->count;
    const int64_t bin = slot < AR_END_BINS ? slot : ar_last_bin(s) - (slot - AR_END_BINS);
    if (bin >= s->first && bin < s->first + s->bins)
        s->ends[spectrum * 2 * AR_END_BINS + slot] =
            ar_line_at(s, spectrum, ar_may_be_picked(s, spectrum, bin) ? bin : -1);
}

AR_INLINE bool ar_outranks(ar_ranked_bin a, ar_ranked_bin b) {
    return a.power > b.power || (a.power == b.power && a.bin < b.bin);
}

enum { AR_SCANNED_TOGETHER = 8 };

/* Some of a group's bins. `bounds` is the most power that each can have, and 0 past `end`. Gives
 * the sum of their shares. */
AR_INLINE real ar_bound_bins(const ar_spectra *s, int64_t spectrum, int64_t start, int64_t end,
                             real unit, real bounds[AR_SCANNED_TOGETHER]) {
    const ar_real_pair *values = (const ar_real_pair *)s->values + spectrum * s->bins + start;
    const int64_t left = end - start;
    const bool inner = s->first + start >= AR_END_BINS &&
                       s->first +
                               ar_smaller(start + (AR_SCANNED_TOGETHER - 1) * s->along, end - 1) +
                               AR_END_BINS <=
                           ar_last_bin(s);
    const real gain = !s->peaks ? 1 : inner ? AR_HALF_BIN_GAIN : (real)AR_MOST_PEAK_GAIN;
    real sum = 0;
    AR_UNROLL
    for (int i = 0; i < AR_SCANNED_TOGETHER; i++) {
        const real share = ar_share_of(values[i * s->along < left ? i * s->along : 0], unit);
        sum += i * s->along < left ? share : 0, bounds[i] = i * s->along < left ? gain * share : 0;
    }
    if (s->lowest <= (s->mirrored ? 0 : -s->length / 2) && s->highest >= s->length / 2) return sum;
    AR_UNROLL
    for (int i = 0; i < AR_SCANNED_TOGETHER; i++)
        if (!ar_is_in_band(s, s->first + start + i * s->along)) bounds[i] = 0;
    return sum;
}

AR_INLINE int64_t ar_group_end(const ar_spectra *s, int64_t group) {
    return ar_smaller(group * s->across + (s->group_size - 1) * s->along + 1, s->bins);
}

/* A group's energy, and the best of its bins that have more than `best`. */
AR_INLINE ar_bin_group ar_group_above(const ar_spectra *s, int64_t spectrum, int64_t group,
                                      real unit, real best) {
    const int64_t end = ar_group_end(s, group), batch = AR_SCANNED_TOGETHER * s->along;
    ar_bin_group found = {{-1, -1}, 0, 0, 0};
    for (int64_t start = group * s->across; start < end; start += batch) {
        real bounds[AR_SCANNED_TOGETHER];
        found.energy += ar_bound_bins(s, spectrum, start, end, unit, bounds);
        unsigned open = 0;
        AR_UNROLL
        for (int i = 0; i < AR_SCANNED_TOGETHER; i++)
            open |= (unsigned)(bounds[i] > best) << i;
        for (; open; open &= open - 1) {
            const int64_t bin = s->first + start + ar_first_set(open) * s->along;
            const real power = ar_rank_of(s, spectrum, bin, unit, best).power;
            const ar_ranked_bin next = {power, bin};
            if (power > best) best = power, found.best = next;
        }
    }
    found.energy = ar_group_energy(s, spectrum, group, unit, found.energy);
    return found;
}

AR_INLINE void ar_rank_group(const ar_spectra *s, int64_t item) {
    const int64_t spectrum = item / s->groups, group = item - spectrum * s->groups;
    s->maxima[item] = ar_group_above(s, spectrum, group, ar_unit_of(s, spectrum), 0);
}

AR_INLINE ar_bin_group ar_best_group(const ar_spectra *s, int64_t spectrum, int64_t first,
                                     int64_t step) {
    ar_bin_group all = {{-1, -1}, 0, 0, 0};
    for (int64_t group = first; group < s->groups; group += step) {
        const ar_bin_group next = s->maxima[spectrum * s->groups + group];
        all.best = ar_outranks(next.best, all.best) ? next.best : all.best;
        all.energy += next.energy;
    }
    return all;
}

AR_INLINE void ar_merge_groups(const ar_spectra *s, int64_t item) {
    s->merged[item] =
        ar_best_group(s, item / s->merged_groups, item % s->merged_groups, s->merged_groups);
}

/* Lists the bins that reach their spectrum's threshold, in any order, and counts them. */
AR_INLINE void ar_collect_lines(const ar_spectra *s, int64_t item) {
    const int64_t number = item / AR_COLLECTING_LANES, spectrum = number / s->groups;
    const ar_ranked_bin threshold = s->thresholds[spectrum];
    if (ar_outranks(threshold, s->maxima[number].best)) return;
    const real unit = ar_unit_of(s, spectrum);
    for (int64_t i = item % AR_COLLECTING_LANES; i < s->group_size; i += AR_COLLECTING_LANES) {
        const int64_t bin = s->first + number % s->groups * s->across + i * s->along;
        if (bin >= s->first + s->bins) break;
        const ar_ranked_bin next = {ar_rank_of(s, spectrum, bin, unit, (real)threshold.power).power,
                                    bin};
        if (ar_outranks(threshold, next)) continue;
        const int64_t slot = ar_add_atomically(s->collected, 1);
        if (slot < s->room) s->lines[slot].spectrum = spectrum, s->lines[slot].bin = bin;
    }
}

#endif
