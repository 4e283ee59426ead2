/* Picking a spectrum's best bins or peaks.
 *
 * Nothing is sorted. The bins are divided into groups, of which each knows its best. A short
 * spectrum then takes the best group's, again and again, and searches a group fully only when a
 * bound on its other bins calls for that. In a long one the k-th best of the groups'
 * maxima is a threshold that at least k bins reach, and seldom many more. */
#ifndef AR_SFFT_PICKING_H
#define AR_SFFT_PICKING_H

#include "sfft/spectra.h"

/* A fit takes long, and is not needed where enough groups are known to do better. */
AR_INLINE bool ar_may_be_picked(const ar_spectra *s, int64_t spectrum, int64_t bin) {
    if (!s->maxima || s->separation > 0) return true;
    const real most =
        (real)1.01 * AR_MOST_PEAK_GAIN *
        ar_share_of(ar_rounded(ar_bin_value(s, spectrum, bin)), ar_unit_of(s, spectrum));
    int64_t better = 0;
    for (int64_t group = 0; group < s->groups && better < s->room; group++)
        better += s->maxima[spectrum * s->groups + group].best.power > most;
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

/* The sum of a group's shares, and the best of its bins that have more than `best` and that
 * `ceiling` outranks. Several lanes may each take a part. */
AR_INLINE ar_bin_group ar_scan_group(const ar_spectra *s, int64_t spectrum, int64_t group,
                                     real unit, real best, ar_ranked_bin ceiling, int lane,
                                     int lanes) {
    const int64_t end = ar_group_end(s, group), batch = AR_SCANNED_TOGETHER * s->along;
    ar_bin_group found = {{-1, -1}, 0, 0};
    for (int64_t start = group * s->across + lane * batch; start < end; start += lanes * batch) {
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
            if (power > best && ar_outranks(ceiling, next)) best = power, found.best = next;
        }
    }
    return found;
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

AR_INLINE ar_bin_group ar_group_above(const ar_spectra *s, int64_t spectrum, int64_t group,
                                      real unit, real least) {
    const ar_ranked_bin any = {INFINITY, 0};
    ar_bin_group found = ar_scan_group(s, spectrum, group, unit, least, any, 0, 1);
    found.energy = ar_group_energy(s, spectrum, group, unit, found.energy);
    return found;
}

AR_INLINE void ar_rank_group(const ar_spectra *s, int64_t item) {
    const int64_t spectrum = item / s->groups, group = item - spectrum * s->groups;
    s->maxima[item] = ar_group_above(s, spectrum, group, ar_unit_of(s, spectrum), 0);
}

/* Ranks only the group's most promising bin, unless that needs a fit, and bounds the rest. */
AR_INLINE void ar_survey_group(const ar_spectra *s, int64_t item) {
    const int64_t spectrum = item / s->groups, group = item - spectrum * s->groups,
                  end = ar_group_end(s, group);
    const real unit = ar_unit_of(s, spectrum);
    real most = 0, second = 0;
    double shares = 0;
    int32_t place = 0, seen = 0;
    for (int64_t start = group * s->across; start < end; start += AR_SCANNED_TOGETHER * s->along) {
        real bounds[AR_SCANNED_TOGETHER];
        shares += ar_bound_bins(s, spectrum, start, end, unit, bounds);
        AR_UNROLL
        for (int i = 0; i < AR_SCANNED_TOGETHER; i++, seen++) {
            const real lesser = bounds[i] < most ? bounds[i] : most;
            second = lesser > second ? lesser : second;
            place = bounds[i] > most ? seen : place, most = bounds[i] > most ? bounds[i] : most;
        }
    }
    const int64_t bin = s->first + group * s->across + place * s->along;
    ar_bin_group found = {{-1, -1}, ar_group_energy(s, spectrum, group, unit, shares), most};
    if (most > 0 && !(s->peaks && ar_end_slot(s, bin) >= 0)) {
        const ar_ranked_bin best = {ar_rank_of(s, spectrum, bin, unit, 0).power, bin};
        if (best.power > 0) found.best = best;
        found.rest = second;
    }
    s->maxima[item] = found;
}

AR_INLINE ar_bin_group ar_best_group(const ar_spectra *s, int64_t spectrum, int64_t first,
                                     int64_t step) {
    ar_bin_group all = {{-1, -1}, 0, 0};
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

/* On a GPU a team of lanes picks each spectrum's lines. All take the same decisions and store the
 * same values, and they share the searches. */
#ifdef __CUDACC__
enum { AR_PICKING_LANES = 8 };
#else
enum { AR_PICKING_LANES = 1 };
#endif

/* It is a barrier too. */
AR_INLINE ar_ranked_bin ar_best_of_team(ar_ranked_bin best) {
#ifdef __CUDACC__
    const unsigned team = ((1u << AR_PICKING_LANES) - 1)
                          << (threadIdx.x % 32 / AR_PICKING_LANES * AR_PICKING_LANES);
    __syncwarp(team);
    for (int apart = 1; apart < AR_PICKING_LANES; apart *= 2) {
        const ar_ranked_bin other = {__shfl_xor_sync(team, best.power, apart),
                                     __shfl_xor_sync(team, best.bin, apart)};
        if (ar_outranks(other, best)) best = other;
    }
#endif
    return best;
}

/* The best line that `ceiling` outranks, if it has the power `wanted`. Searches the groups that
 * could hide a better one. */
AR_INLINE ar_ranked_bin ar_next_best(const ar_spectra *s, int64_t spectrum, real unit,
                                     ar_ranked_bin ceiling, double wanted, int lane) {
    ar_bin_group *maxima = s->maxima + spectrum * s->groups;
    for (;;) {
        ar_ranked_bin best = {-1, -1}, hiding = {0, -1};
        for (int64_t group = lane; group < s->groups; group += AR_PICKING_LANES) {
            const ar_ranked_bin rest = {maxima[group].rest, group};
            if (ar_outranks(maxima[group].best, best)) best = maxima[group].best;
            if (rest.power > hiding.power) hiding = rest;
        }
        best = ar_best_of_team(best), hiding = ar_best_of_team(hiding);
        if (hiding.bin < 0 || hiding.power < fmax(best.power, wanted)) return best;
        const real least = (real)fmin(fmax(best.power / 2, 0), 1);
        const ar_ranked_bin found = ar_best_of_team(
            ar_scan_group(s, spectrum, hiding.bin, unit, least, ceiling, lane, AR_PICKING_LANES)
                .best);
        maxima[hiding.bin].best = found, maxima[hiding.bin].rest = found.bin < 0 ? least : -1;
    }
}

/* If the next line ties with the last of a full row, the lowest of the tied bins take their places.
 */
AR_INLINE void ar_settle_tie(const ar_spectra *s, int64_t spectrum, real unit, ar_ranked_bin last,
                             int lane) {
    const double least = last.power * (1 - s->tie_slack), most = last.power * (1 + s->tie_slack);
    if (ar_next_best(s, spectrum, unit, last, least, lane).power < least) return;
    ar_line *row = s->lines + spectrum * s->room;
    int64_t taken = 0;
    while (taken < s->room && ar_rank_of(s, spectrum, row[taken].bin, unit, 0).power > most)
        taken++;
    for (int64_t bin = 0; bin < s->bins && taken < s->room; bin++) {
        const double power = ar_rank_of(s, spectrum, bin, unit, (real)least).power;
        if (power >= least && power <= most) row[taken++].bin = bin;
    }
}

/* Names the `room` best lines of a spectrum that lie far enough from better ones. */
AR_INLINE void ar_pick_lines(const ar_spectra *s, int64_t item) {
    const int64_t spectrum = item / AR_PICKING_LANES;
    const int lane = (int)(item % AR_PICKING_LANES);
    ar_line *row = s->lines + spectrum * s->room;
    const real unit = ar_unit_of(s, spectrum);
    const ar_ranked_bin none = {-1, -1};
    ar_ranked_bin best = {INFINITY, 0};
    double energy = 0;
    for (int64_t group = 0; group < s->groups; group++)
        energy += s->maxima[spectrum * s->groups + group].energy;
    s->energies[spectrum] = energy;
    int64_t taken = 0;
    while (taken < s->room && (best = ar_next_best(s, spectrum, unit, best, 0, lane)).bin >= 0) {
        const int64_t bin = best.bin;
        ar_bin_group *group =
            s->maxima + spectrum * s->groups + (s->along == 1 ? bin / s->across : bin % s->groups);
        const double offset = s->separation > 0 ? ar_rank_of(s, spectrum, bin, unit, 0).offset : 0;
        bool apart = true;
        for (int64_t i = 0; i < taken && s->separation > 0; i++)
            apart &= fabs((double)(ar_frequency_of(s, bin) - ar_frequency_of(s, row[i].bin)) +
                          offset - row[i].offset) >= s->separation;
        if (apart) row[taken].bin = bin, row[taken++].offset = offset;
        group->best = none, group->rest = group->rest < 0 ? best.power : group->rest;
    }
    if (taken == s->room && s->tie_slack > 0) ar_settle_tie(s, spectrum, unit, best, lane);
    for (int64_t i = 0; i < s->room; i++)
        row[i].spectrum = spectrum, row[i].bin = i < taken ? row[i].bin : -1;
}

#endif
