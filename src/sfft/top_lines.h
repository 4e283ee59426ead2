/* A team of lanes picks a spectrum's best bins or peaks, with no help from the host.
 *
 * The bins are cut into groups, of which each knows its best. The team takes the best group's, and
 * searches that group for its next, again and again. All lanes take the same decisions and store
 * the same values. On the CPU a team is one thread. */
#ifndef AR_SFFT_TOP_LINES_H
#define AR_SFFT_TOP_LINES_H

#include "sfft/spectra.h"

#ifdef __CUDACC__
enum { AR_TEAM = WARP };
#else
enum { AR_TEAM = 1 };
#endif

typedef struct {
    real power; /* -1 if there is none */
    int32_t bin;
} ar_contender;

AR_INLINE ar_contender ar_contender_of(double power, int64_t bin) {
    const ar_contender made = {(real)power, (int32_t)bin};
    return made;
}

AR_INLINE bool ar_beats(ar_contender a, ar_contender b) {
    return (a.power > b.power) | ((a.power == b.power) & (a.bin < b.bin));
}

AR_INLINE ar_contender ar_team_best(ar_contender own) {
#ifdef __CUDACC__
    real best = own.power;
    if constexpr (sizeof(real) == 4)
        best = __int_as_float(warp_most(__float_as_int(best)));
    else
        for (int apart = WARP / 2; apart; apart /= 2)
            best = fmax(best, __shfl_xor_sync(ALL_LANES, best, apart));
    return {best, -warp_most(own.power == best ? -own.bin : INT_MIN)};
#else
    return own;
#endif
}

AR_INLINE double ar_team_total(double own) {
#ifdef __CUDACC__
    for (int apart = WARP / 2; apart; apart /= 2)
        own += __shfl_xor_sync(ALL_LANES, own, apart);
#endif
    return own;
}

/* One spectrum, as one lane sees it. */
typedef struct {
    const ar_spectra *s;
    int64_t spectrum;
    const ar_real_pair *values;
    ar_bin_group *maxima;
    real unit;
    int lane, groups, group_size;
    double shares; /* of the bins that the lane has surveyed */
} ar_team;

AR_INLINE ar_team ar_team_for(const ar_spectra *s, int64_t spectrum, int64_t item) {
    const ar_team team = {s,
                          spectrum,
                          (const ar_real_pair *)s->values + spectrum * s->bins,
                          s->maxima + spectrum * s->groups,
                          ar_unit_of(s, spectrum),
                          (int)(item % AR_TEAM),
                          (int)s->groups,
                          (int)s->group_size,
                          0};
    return team;
}

/* The best of a group's bins that `ceiling` beats. */
AR_INLINE ar_contender ar_search_group(ar_team *t, int group, ar_contender ceiling,
                                       bool surveying) {
    enum { TOGETHER = AR_TEAM > 1 ? 4 : 1 };
    const int end = (int)ar_smaller((group + 1L) * t->group_size, t->s->bins);
    ar_contender best = ar_contender_of(-1, -1);
    for (int start = group * t->group_size; start < end; start += TOGETHER * AR_TEAM) {
        real shares[TOGETHER], sum = 0;
        AR_UNROLL
        for (int i = 0, bin = start + t->lane; i < TOGETHER; i++, bin += AR_TEAM)
            sum += shares[i] = bin < end ? ar_share_of(t->values[bin], t->unit) : 0;
        if (surveying) t->shares += sum;
        AR_UNROLL
        for (int i = 0, bin = start + t->lane; i < TOGETHER; i++, bin += AR_TEAM) {
            if (bin >= end) break;
            const ar_contender next = {
                ar_rank_bin(t->s, t->spectrum, bin, shares[i], t->unit, best.power).power, bin};
            const bool wins = (next.power > best.power) & (surveying | ar_beats(ceiling, next));
            best.power = wins ? next.power : best.power, best.bin = wins ? bin : best.bin;
        }
    }
    return ar_team_best(best);
}

AR_INLINE void ar_note_best(const ar_team *t, int group, ar_contender best) {
    t->maxima[group].best.power = best.power, t->maxima[group].best.bin = best.bin;
}

AR_INLINE void ar_survey(ar_team *t, int group) {
    const ar_contender best = ar_search_group(t, group, ar_contender_of(INFINITY, 0), true);
    ar_note_best(t, group, best), t->maxima[group].top = best.power;
}

/* An item is one lane of one group's team. The end bins' peaks are not fitted yet, and stay out. */
AR_INLINE void ar_survey_group(const ar_spectra *s, int64_t item) {
    const int64_t spectrum = item / AR_TEAM / s->groups;
    const int group = (int)(item / AR_TEAM - spectrum * s->groups);
    ar_team t = ar_team_for(s, spectrum, item);
    ar_survey(&t, group);
    t.maxima[group].energy = ar_team_total(t.shares);
}

AR_INLINE ar_contender ar_best_of_groups(const ar_team *t, int first, int step) {
    ar_contender best = ar_contender_of(-1, -1);
#ifdef __CUDACC__
#pragma unroll 8
#endif
    for (int group = first; group < t->groups; group += step) {
        const ar_contender next =
            ar_contender_of(t->maxima[group].best.power, t->maxima[group].best.bin);
        const bool wins = next.power > best.power;
        best.power = wins ? next.power : best.power, best.bin = wins ? next.bin : best.bin;
    }
    return best;
}

/* Completes the survey, and gives the spectrum's energy. */
AR_INLINE double ar_take_stock(ar_team *t) {
    const ar_spectra *s = t->s;
    if (!s->surveyed) {
        for (int group = 0; group < t->groups; group++)
            ar_survey(t, group);
    } else {
        const int low = (AR_END_BINS - 1) / t->group_size,
                  high = (int)ar_larger(s->bins - AR_END_BINS, 0) / t->group_size;
        for (int group = 0; s->peaks && group < t->groups;
             group = group < low || group >= high ? group + 1 : high)
            ar_survey(t, group);
        t->shares = 0;
#ifdef __CUDACC__
#pragma unroll 8
#endif
        for (int group = t->lane; group < t->groups; group += AR_TEAM)
            t->shares += t->maxima[group].energy;
    }
    return ar_group_energy(s, t->spectrum, 0, t->unit, ar_team_total(t->shares));
}

/* Each lane knows the best of every AR_TEAM-th group, as `own`. */
AR_INLINE void ar_move_past(ar_team *t, ar_contender taken, ar_contender *own) {
    const int group = taken.bin / t->group_size, owner = group % AR_TEAM;
    ar_contender next = ar_search_group(t, group, taken, false);
    if (t->groups > AR_TEAM) {
        ar_note_best(t, group, next);
        next = ar_team_best(ar_best_of_groups(t, owner + t->lane * AR_TEAM, AR_TEAM * AR_TEAM));
    }
    if (t->lane == owner) *own = next;
}

/* The lowest of the bins that tie with the last of a full row take their places. */
AR_OUTLINE void ar_settle_tie(ar_team t, ar_pick *row, double last) {
    const ar_spectra *s = t.s;
    const double least = last * (1 - s->tie_slack), most = last * (1 + s->tie_slack);
    int64_t taken = 0;
    while (taken < s->room && ar_rank_of(s, t.spectrum, row[taken].bin, t.unit, 0).power > most)
        taken++;
    for (int group = 0; group < t.groups && taken < s->room; group++) {
        const int end = (int)ar_smaller((group + 1L) * t.group_size, s->bins);
        for (int start = group * t.group_size;
             start < end && taken < s->room && t.maxima[group].top >= least;) {
            const int bin = start + t.lane;
            const double power =
                bin < end ? ar_rank_of(s, t.spectrum, bin, t.unit, (real)least).power : -1;
            const ar_contender tied =
                ar_team_best(ar_contender_of(power >= least && power <= most, bin));
            if (tied.power > 0)
                row[taken].bin = tied.bin, row[taken++].tied_power = last / t.unit / t.unit;
            start = tied.power > 0 ? tied.bin + 1 : start + AR_TEAM;
        }
    }
}

AR_INLINE bool ar_stands_apart(const ar_spectra *s, ar_pick pick, const ar_pick *row, int taken) {
    bool apart = true;
    for (int i = 0; i < taken; i++)
        apart &= fabs((double)(ar_frequency_of(s, pick.bin) - ar_frequency_of(s, row[i].bin)) +
                      pick.offset - row[i].offset) >= s->separation;
    return apart;
}

/* Names a spectrum's `room` best lines that lie far enough from better ones. An item is a lane. */
AR_INLINE void ar_pick_lines(const ar_spectra *s, int64_t item) {
    ar_team t = ar_team_for(s, item / AR_TEAM, item);
    ar_pick *row = s->picks + t.spectrum * s->room;
    s->energies[t.spectrum] = ar_take_stock(&t);
    ar_contender own = ar_best_of_groups(&t, t.lane, AR_TEAM), best = ar_team_best(own),
                 last = best;
    const int room = (int)s->room;
    int taken = 0;
    for (; taken < room && best.power > 0; best = ar_team_best(own)) {
        ar_pick pick = {best.bin, 0, 0};
        if (s->separation > 0)
            pick.offset = (float)ar_rank_of(s, t.spectrum, best.bin, t.unit, 0).offset;
        if (s->separation == 0 || ar_stands_apart(s, pick, row, taken)) row[taken++] = pick;
        ar_move_past(&t, last = best, &own);
    }
    if (taken == room && s->tie_slack > 0 && best.power >= last.power * (1 - s->tie_slack))
        ar_settle_tie(t, row, last.power);
    for (int i = taken + t.lane; i < room; i += AR_TEAM)
        row[i].bin = -1;
}

AR_INLINE void ar_describe_pick(const ar_spectra *s, int64_t item) {
    const ar_pick pick = s->picks[item];
    ar_line line = ar_fitted_line(s, item / s->room, pick.bin);
    if (pick.bin >= 0 && pick.tied_power > 0) line.power = pick.tied_power;
    s->lines[item] = line;
}

#endif
