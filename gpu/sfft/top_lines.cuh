/* A warp picks a spectrum's best bins or peaks, with no help from the host.
 *
 * The bins are cut into groups, of which each knows its best. The warp takes the best group's, and
 * searches that group for its next, again and again. All lanes take the same decisions and store
 * the same values. */
#pragma once

#include "gpu/base/loops.cuh"
#include "sfft/picking.h"

namespace {

struct Contender {
    real power; /* -1 if there is none */
    int32_t bin;
};

AR_INLINE Contender contender_of(double power, int64_t bin) {
    const Contender made = {(real)power, (int32_t)bin};
    return made;
}

AR_INLINE bool beats(Contender a, Contender b) {
    return (a.power > b.power) | ((a.power == b.power) & (a.bin < b.bin));
}

AR_INLINE Contender team_best(Contender own) {
    real best = own.power;
    if constexpr (sizeof(real) == 4)
        best = __int_as_float(warp_most(__float_as_int(best)));
    else
        for (int apart = WARP / 2; apart; apart /= 2)
            best = fmax(best, __shfl_xor_sync(ALL_LANES, best, apart));
    return {best, -warp_most(own.power == best ? -own.bin : INT_MIN)};
}

AR_INLINE double team_total(double own) {
    for (int apart = WARP / 2; apart; apart /= 2)
        own += __shfl_xor_sync(ALL_LANES, own, apart);
    return own;
}

/* One spectrum, as one lane sees it. */
struct Team {
    const ar_spectra *s;
    int64_t spectrum;
    const ar_real_pair *values;
    ar_bin_group *maxima;
    real unit;
    int lane, groups, group_size;
    double shares; /* of the bins that the lane has surveyed */
};

AR_INLINE Team team_for(const ar_spectra *s, int64_t spectrum, int64_t item) {
    const Team team = {s,
                       spectrum,
                       (const ar_real_pair *)s->values + spectrum * s->bins,
                       s->maxima + spectrum * s->groups,
                       ar_unit_of(s, spectrum),
                       (int)(item % WARP),
                       (int)s->groups,
                       (int)s->group_size,
                       0};
    return team;
}

/* The best of a group's bins that `ceiling` beats. */
AR_INLINE Contender search_group(Team *t, int group, Contender ceiling, bool surveying) {
    constexpr int TOGETHER = 4;
    const int end = int(ar_smaller((group + 1L) * t->group_size, t->s->bins));
    Contender best = {-1, -1};
    const auto see = [&](int bin, real share) {
        const Contender next = {
            ar_rank_bin(t->s, t->spectrum, bin, share, t->unit, best.power).power, bin};
        if (next.power > best.power && (surveying || beats(ceiling, next))) best = next;
    };
    real sum = 0;
    int bin = group * t->group_size + t->lane;
#pragma unroll 1
    for (; bin + (TOGETHER - 1) * WARP < end; bin += TOGETHER * WARP) {
        real shares[TOGETHER];
#pragma unroll
        for (int i = 0; i < TOGETHER; i++)
            sum += shares[i] = ar_share_of(t->values[bin + i * WARP], t->unit);
#pragma unroll
        for (int i = 0; i < TOGETHER; i++)
            see(bin + i * WARP, shares[i]);
    }
#pragma unroll 1
    for (; bin < end; bin += WARP) {
        const real share = ar_share_of(t->values[bin], t->unit);
        sum += share, see(bin, share);
    }
    if (surveying) t->shares += sum;
    return team_best(best);
}

AR_INLINE void note_best(const Team *t, int group, Contender best) {
    t->maxima[group].best.power = best.power, t->maxima[group].best.bin = best.bin;
}

AR_INLINE void survey(Team *t, int group) {
    const Contender best = search_group(t, group, contender_of(INFINITY, 0), true);
    note_best(t, group, best), t->maxima[group].top = best.power;
}

/* An item is one lane of one group's warp. The end bins' peaks are not fitted yet, and stay out. */
AR_INLINE void survey_group(const ar_spectra *s, int64_t item) {
    const int64_t spectrum = item / WARP / s->groups;
    const int group = (int)(item / WARP - spectrum * s->groups);
    Team t = team_for(s, spectrum, item);
    survey(&t, group);
    t.maxima[group].energy = team_total(t.shares);
}

AR_INLINE Contender best_of_groups(const Team *t, int first, int step) {
    Contender best = contender_of(-1, -1);
#pragma unroll 8
    for (int group = first; group < t->groups; group += step) {
        const Contender next = contender_of(t->maxima[group].best.power, t->maxima[group].best.bin);
        const bool wins = next.power > best.power;
        best.power = wins ? next.power : best.power, best.bin = wins ? next.bin : best.bin;
    }
    return best;
}

/* Completes the survey, and gives the spectrum's energy. */
AR_INLINE double take_stock(Team *t) {
    const ar_spectra *s = t->s;
    if (!s->surveyed) {
        for (int group = 0; group < t->groups; group++)
            survey(t, group);
    } else {
        const int low = (AR_END_BINS - 1) / t->group_size,
                  high = (int)ar_larger(s->bins - AR_END_BINS, 0) / t->group_size;
        for (int group = 0; s->peaks && group < t->groups;
             group = group < low || group >= high ? group + 1 : high)
            survey(t, group);
        t->shares = 0;
#pragma unroll 8
        for (int group = t->lane; group < t->groups; group += WARP)
            t->shares += t->maxima[group].energy;
    }
    return ar_group_energy(s, t->spectrum, 0, t->unit, team_total(t->shares));
}

/* Each lane knows the best of every WARP-th group, as `own`. */
AR_INLINE void move_past(Team *t, Contender taken, Contender *own) {
    const int group = taken.bin / t->group_size, owner = group % WARP;
    Contender next = search_group(t, group, taken, false);
    if (t->groups > WARP) {
        note_best(t, group, next);
        next = team_best(best_of_groups(t, owner + t->lane * WARP, WARP * WARP));
    }
    if (t->lane == owner) *own = next;
}

/* The lowest of the bins that tie with the last of a full row take their places. */
AR_OUTLINE void settle_tie(Team t, ar_pick *row, double last) {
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
            const Contender tied = team_best(contender_of(power >= least && power <= most, bin));
            if (tied.power > 0)
                row[taken].bin = tied.bin, row[taken++].tied_power = last / t.unit / t.unit;
            start = tied.power > 0 ? tied.bin + 1 : start + WARP;
        }
    }
}

/* Names a spectrum's `room` best lines that lie far enough from better ones. An item is a lane. */
AR_INLINE void pick_spectrum(const ar_spectra *s, int64_t item) {
    Team t = team_for(s, item / WARP, item);
    ar_pick *row = s->picks + t.spectrum * s->room;
    s->energies[t.spectrum] = take_stock(&t);
    Contender own = best_of_groups(&t, t.lane, WARP), best = team_best(own), last = best;
    const int room = (int)s->room;
    int taken = 0;
    for (; taken < room && best.power > 0; best = team_best(own)) {
        taken += ar_take_pick(s, t.spectrum, t.unit, best.bin, row, taken);
        move_past(&t, last = best, &own);
    }
    if (taken == room && s->tie_slack > 0 && best.power >= last.power * (1 - s->tie_slack))
        settle_tie(t, row, last.power);
    for (int i = taken + t.lane; i < room; i += WARP)
        row[i].bin = -1;
}

template <void (*STEP)(const ar_spectra *, int64_t)>
void in_warps(ar_device *device, const ar_spectra &s, int64_t count) {
    constexpr int WARPS = 4;
    launch(device, step_kernel<ar_spectra, STEP>,
           {unsigned(ar_ceil_div(count, WARPS)), WARPS * WARP}, s, count * WARP);
}

/* If it can, a warp keeps one group's best in each lane. The survey is a kernel of its own where
 * the spectra are too few to fill the device, or where it can spare fits. */
void pick_lines(ar_device *device, const ar_spectra *given) {
    constexpr int FEWEST_SPECTRA = 1024;
    ar_spectra s = *given;
    s.group_size = WARP * std::max(int64_t(sqrt(double(s.bins))) / (4 * WARP),
                                   std::min<int64_t>(ar_ceil_div(s.bins, WARP * WARP), 8));
    s.groups = ar_ceil_div(s.bins, s.group_size);
    s.maxima = static_cast<ar_bin_group *>(
        ar_allocate(device, AR_BACKEND, s.count * s.groups, sizeof *s.maxima));
    s.surveyed = s.peaks || s.groups > WARP || s.count < FEWEST_SPECTRA;
    s.ends = nullptr;
    if (s.surveyed) in_warps<survey_group>(device, s, s.count * s.groups);
    s.ends = given->ends;
    if (s.peaks) AR_VARIANT(ar_spectrum_kernels).fit_end(device, &s, s.count * 2 * AR_END_BINS);
    in_warps<pick_spectrum>(device, s, s.count);
    ar_free(device, s.maxima);
}

} // namespace
