/* A warp picks a spectrum's best bins or peaks, with no help from the host.
 *
 * The bins are cut into groups, of which each knows its best and a bound on its others. The warp
 * takes the best group's, again and again, and searches a group anew only when its bound leads. A
 * short spectrum's ranks stay in shared memory instead. All lanes take the same decisions and store
 * the same values. */
#pragma once

#include "gpu/base/loops.cuh"
#include "sfft/picking.h"

namespace {

constexpr int PICKING_WARPS = 4, MOST_HELPERS = 16, LONGEST_SHORT = WARP * WARP;

/* A bin, or a bound on a group's bins, which then stands at the first of them. */
struct Contender {
    real power = -1;
    int key = 0;

    __device__ static Contender of_bin(real power, int bin) {
        return {power, 2 * bin + 1};
    }
    __device__ int bin() const {
        return key / 2;
    }
    __device__ bool is_bound() const {
        return key % 2 == 0;
    }
    __device__ bool beats(Contender other) const {
        return power > other.power || (power == other.power && key < other.key);
    }
};

__device__ inline real warp_largest(real own) {
    if constexpr (sizeof(real) == 4)
        own = __int_as_float(warp_most(__float_as_int(own)));
    else
        for (int apart = WARP / 2; apart; apart /= 2)
            own = fmax(own, __shfl_xor_sync(ALL_LANES, own, apart));
    return own;
}

__device__ inline Contender warp_best(Contender own) {
    const real best = warp_largest(own.power);
    return {best, -warp_most(own.power == best ? -own.key : -INT_MAX)};
}

__device__ inline double warp_sum(double own) {
    for (int apart = WARP / 2; apart; apart /= 2)
        own += __shfl_xor_sync(ALL_LANES, own, apart);
    return own;
}

/* One spectrum, as one lane sees it. */
struct Picker {
    const ar_spectra *s;
    int64_t spectrum;
    real unit;
    int lane, bins, groups, group_size;
    double shares = 0; /* of the bins that the lane has seen */

    __device__ Picker(const ar_spectra *all, int64_t number)
        : s(all), spectrum(number), unit(ar_unit_of(all, number)), lane(threadIdx.x % WARP),
          bins(int(all->bins)), groups(int(all->groups)), group_size(int(all->group_size)) {}

    __device__ ar_bin_group &group(int number) const {
        return s->maxima[spectrum * groups + number];
    }
    __device__ ar_pick *row() const {
        return s->picks + spectrum * s->room;
    }
    __device__ real share_at(int bin) const {
        return ar_share_of(static_cast<const ar_real_pair *>(s->values)[spectrum * bins + bin],
                           unit);
    }
    __device__ real rank(int bin, real share, real least) const {
        return ar_rank_bin(s, spectrum, bin, share, unit, least).power;
    }

    /* Calls see(bin, share) for the lane's bins from `first` to `end`. */
    template <typename See> __device__ void walk(int first, int end, See see) {
        constexpr int TOGETHER = 4;
        real sum = 0;
        int bin = first + lane;
#pragma unroll 1
        for (; bin + (TOGETHER - 1) * WARP < end; bin += TOGETHER * WARP) {
            real own[TOGETHER];
#pragma unroll
            for (int i = 0; i < TOGETHER; i++)
                sum += own[i] = share_at(bin + i * WARP);
#pragma unroll
            for (int i = 0; i < TOGETHER; i++)
                see(bin + i * WARP, own[i]);
        }
#pragma unroll 1
        for (; bin < end; bin += WARP) {
            const real own = share_at(bin);
            sum += own, see(bin, own);
        }
        shares += sum;
    }

    /* Gives the best of a group's bins that `ceiling` beats, and notes a bound on the others. */
    __device__ Contender search(int number, Contender ceiling) {
        Contender best;
        real second = -1;
        walk(number * group_size, min(number * group_size + group_size, bins),
             [&](int bin, real share) {
                 const Contender next = Contender::of_bin(rank(bin, share, best.power), bin);
                 const real unranked = s->peaks ? AR_HALF_BIN_GAIN * share : -1;
                 if (next.power < 0 && unranked < best.power) second = fmax(second, unranked);
                 if (next.power < 0 || !ceiling.beats(next)) return;
                 second = fmax(second, fmin(next.power, best.power));
                 if (next.power > best.power) best = next;
             });
        const Contender all = warp_best(best);
        group(number).rest = warp_largest(best.key == all.key ? second : best.power);
        return all;
    }

    /* The same for inner peaks, by ranking only each lane's largest bin. Gives no bin where one of
     * the others might beat those. */
    __device__ Contender skim(int number) {
        Contender top;
        real second = 0;
        walk(number * group_size, number * group_size + group_size, [&](int bin, real share) {
            second = fmax(second, fmin(share, top.power));
            if (share > top.power) top = Contender::of_bin(share, bin);
        });
        if (top.power > 0) top.power = rank(top.bin(), top.power, 0);
        const Contender best = warp_best(top);
        const real rest =
            warp_largest(fmax(AR_HALF_BIN_GAIN * second, top.key == best.key ? 0 : top.power));
        group(number).rest = rest;
        return rest < best.power ? best : Contender();
    }

    __device__ void note(int number, Contender best) const {
        group(number).best = {best.power, best.key};
    }

    __device__ void survey(int number) {
        Contender best;
        if (s->peaks && number > 0 && number < first_at_end()) best = skim(number);
        if (best.power < 0) shares = 0, best = search(number, {INFINITY, -1});
        note(number, best), group(number).top = best.power;
    }

    /* Of the groups that hold the last AR_END_BINS. */
    __device__ int first_at_end() const {
        return (bins - AR_END_BINS) / group_size;
    }

    __device__ Contender best_of_groups(int first, int step) const {
        Contender best;
#pragma unroll 8
        for (int number = first; number < groups; number += step)
            if (const ar_ranked_bin next = group(number).best; real(next.power) > best.power)
                best = {real(next.power), int(next.bin)};
        return best;
    }

    __device__ void store_energy() const {
        s->energies[spectrum] = ar_group_energy(s, spectrum, 0, unit, warp_sum(shares));
    }
};

/* The lowest of the bins that tie with the last of a full row take their places. */
__device__ __noinline__ void settle_tie(Picker p, double last) {
    const double least = last * (1 - p.s->tie_slack), most = last * (1 + p.s->tie_slack);
    ar_pick *row = p.row();
    int taken = 0;
    while (p.rank(row[taken].bin, p.share_at(row[taken].bin), 0) > most)
        taken++;
    __syncwarp();
    for (int start = 0; start < p.bins && taken < p.s->room;) {
        if (const int number = start / p.group_size; p.s->maxima && p.group(number).top < least) {
            start = (number + 1) * p.group_size;
            continue;
        }
        const int bin = start + p.lane;
        const real power = bin < p.bins ? p.rank(bin, p.share_at(bin), real(least)) : -1;
        const Contender tied = warp_best(Contender::of_bin(power >= least && power <= most, bin));
        if (tied.power > 0) row[taken++] = {tied.bin(), 0, last / p.unit / p.unit};
        start = tied.power > 0 ? tied.bin() + 1 : start + WARP;
    }
}

/* Names the `room` best lines that lie far enough from better ones. `own` is the best of the lane's
 * part, and advance(best, last, own) sets it anew once `best` is taken or, as a bound, leads. */
template <typename Advance>
__device__ void fill_row(const Picker &p, Contender own, Advance advance) {
    const int room = int(p.s->room);
    int taken = 0;
    Contender best = warp_best(own), last = best;
    const auto may_tie = [&] {
        return p.s->tie_slack > 0 && best.power >= last.power * (1 - p.s->tie_slack);
    };
    for (; best.power > 0 && (taken < room || (best.is_bound() && may_tie()));
         best = warp_best(own)) {
        if (!best.is_bound())
            taken += ar_take_pick(p.s, p.spectrum, p.unit, (last = best).bin(), p.row(), taken);
        advance(best, last, own);
    }
    if (taken == room && may_tie()) settle_tie(p, last.power);
    for (int i = taken + p.lane; i < room; i += WARP)
        p.row()[i].bin = -1;
}

/* A lane's part is every WARP-th bin. */
__device__ void pick_short(const ar_spectra *s, int64_t item) {
    __shared__ real all_ranks[PICKING_WARPS][WARP][WARP + 1];
    auto &ranks = all_ranks[threadIdx.x / WARP];
    Picker p(s, item / WARP);
    Contender first;
    p.walk(0, p.bins, [&](int bin, real share) {
        const real power = ranks[bin / WARP][p.lane] = p.rank(bin, share, 0);
        if (power > first.power) first = Contender::of_bin(power, bin);
    });
    __syncwarp();
    p.store_energy();
    fill_row(p, first, [&](Contender taken, Contender, Contender &own) {
        const int owner = taken.bin() % WARP, bin = p.lane * WARP + owner;
        const Contender one = Contender::of_bin(bin < p.bins ? ranks[p.lane][owner] : -1, bin),
                        next = warp_best(taken.beats(one) ? one : Contender());
        if (p.lane == owner) own = next;
    });
}

/* The end bins' peaks are not fitted yet, and stay out. */
__device__ void survey_group(const ar_spectra *s, int64_t item) {
    Picker p(s, item / WARP / s->groups);
    const int number = int(item / WARP - p.spectrum * s->groups);
    p.survey(number);
    p.group(number).energy = warp_sum(p.shares);
}

struct Finding {
    Contender best;
    double shares;
};

/* A block takes a spectrum. Its warps share the first look at the groups, and then one picks. A
 * lane's part is every WARP-th group. */
__global__
__launch_bounds__(MOST_HELPERS *WARP) void pick_long(const __grid_constant__ ar_spectra s) {
    extern __shared__ Finding findings[];
    Picker p(&s, blockIdx.x);
    const bool has_end_peak = s.peaks && p.lane < 2 * AR_END_BINS &&
                              s.ends[p.spectrum * 2 * AR_END_BINS + p.lane].bin >= 0;
    if (threadIdx.x < WARP && __any_sync(ALL_LANES, has_end_peak))
        for (int number = 0; number < p.groups; number = max(number + 1, p.first_at_end()))
            p.survey(number);
    __syncthreads();
    p.shares = 0;
#pragma unroll 8
    for (int number = threadIdx.x; number < p.groups; number += blockDim.x)
        p.shares += p.group(number).energy;
    Contender first = p.best_of_groups(threadIdx.x, blockDim.x);
    findings[threadIdx.x] = {first, p.shares};
    __syncthreads();
    if (threadIdx.x >= WARP) return;
    for (int other = p.lane + WARP; other < blockDim.x; other += WARP) {
        if (findings[other].best.beats(first)) first = findings[other].best;
        p.shares += findings[other].shares;
    }
    p.store_energy();
    fill_row(p, first, [&](Contender best, Contender last, Contender &own) {
        const int number = best.bin() / p.group_size, owner = number % WARP;
        Contender next = best.is_bound()
                             ? p.search(number, last)
                             : Contender{real(p.group(number).rest), 2 * number * p.group_size};
        if (p.groups > WARP) {
            p.note(number, next);
            next = warp_best(p.best_of_groups(owner + p.lane * WARP, WARP * WARP));
        }
        if (p.lane == owner) own = next;
    });
}

template <void (*STEP)(const ar_spectra *, int64_t)>
void in_warps(ar_device *device, const ar_spectra &s, int64_t count) {
    launch(device, step_kernel<ar_spectra, STEP>,
           {unsigned(ar_ceil_div(count, PICKING_WARPS)), PICKING_WARPS * WARP}, s, count * WARP);
}

/* The survey comes before the fits, since it shows most of them to be needless. */
void pick_lines(ar_device *device, const ar_spectra *given) {
    constexpr int64_t SMALLEST_GROUP = 4 * WARP;
    ar_spectra s = *given;
    s.group_size = std::max(int64_t(sqrt(double(s.bins))) / (4 * WARP) * WARP,
                            SMALLEST_GROUP << (s.bins > SMALLEST_GROUP * WARP));
    s.groups = ar_ceil_div(s.bins, s.group_size);
    if (s.bins > LONGEST_SHORT) {
        s.maxima = static_cast<ar_bin_group *>(
            ar_allocate(device, AR_BACKEND, s.count * s.groups, sizeof *s.maxima));
        s.ends = nullptr;
        in_warps<survey_group>(device, s, s.count * s.groups);
        s.ends = given->ends;
    }
    if (s.peaks) AR_VARIANT(ar_spectrum_kernels).fit_end(device, &s, s.count * 2 * AR_END_BINS);
    const unsigned threads = WARP * std::clamp<int>(int(s.groups / (4 * WARP)), 1, MOST_HELPERS);
    if (s.bins > LONGEST_SHORT)
        launch(device, pick_long, {unsigned(s.count), threads, int(threads * sizeof(Finding))}, s);
    else
        in_warps<pick_short>(device, s, s.count);
    ar_free(device, s.maxima);
}

} // namespace
