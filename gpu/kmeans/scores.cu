/* The filter's scoring kernel: products on tensor cores, and each point's best scores. */
#include "gpu/kmeans/tiles.cuh"

namespace {

/* One thread's view of one point's scores. They are not negative, so their bits order as integers,
 * of which Hopper compares three at once. `mask` has the bits that number a band. */
struct Standings {
    int slots[AR_SLOTS], bands[3];

    __device__ Standings() {
#pragma unroll
        for (int &slot : slots)
            slot = INT32_MAX;
        bands[0] = bands[1] = bands[2] = INT32_MAX;
    }

    /* Two bands, from number `first` on. */
    __device__ void see(const float *scores, int half, int first, int mask) {
        const auto score = [&](int band, int slot) {
            return __float_as_int(scores[4 * (8 * band + slot / 2) + 2 * half + slot % 2]);
        };
#pragma unroll
        for (int slot = 0; slot < AR_SLOTS; slot++)
            slots[slot] = __vimin3_s32(slots[slot], score(0, slot), score(1, slot));
        int keys[2];
#pragma unroll
        for (int band = 0; band < 2; band++) {
            int key = min(score(band, 0), score(band, 1));
#pragma unroll
            for (int slot = 2; slot < AR_SLOTS; slot += 2)
                key = __vimin3_s32(key, score(band, slot), score(band, slot + 1));
            keys[band] = (key & ~mask) | ((first + band) & mask);
        }
        const int low = min(keys[0], keys[1]), high = max(keys[0], keys[1]);
        bands[2] = __vimin3_s32(bands[2], max(bands[1], low), max(bands[0], high));
        bands[1] = __vimin3_s32(bands[1], high, max(bands[0], low));
        bands[0] = min(bands[0], low);
    }

    /* The sum of weight(slot) over the slots within the limit, exactly if it is below 2^23.
     * Comparisons are scarce and multiply-adds idle, so it is built in a float's low bits. */
    template <typename Weight> __device__ int weigh_within(float limit, Weight weight) const {
        float sum = 0x1p23f;
#pragma unroll
        for (int slot = 0; slot < AR_SLOTS; slot++)
            sum = fmaf(__saturatef(fmaf(__int_as_float(slots[slot]), -0x1p70f, limit * 0x1p70f)),
                       weight(slot), sum);
        return __float_as_int(sum) - __float_as_int(0x1p23f);
    }

    __device__ ar_candidates candidates(float limit, int mask) const {
        const unsigned set = weigh_within(limit, [](int slot) { return 1 << slot; });
        const int last = __float_as_int(limit) | mask;
        const int band = bands[0] & mask, other = bands[1] <= last ? bands[1] & mask : band;
        if (bands[2] <= last) return {set, {1, 0}};
        return {set, {uint16_t(min(band, other)), uint16_t(max(band, other))}};
    }

    /* At most the least score that is no candidate. Less the limit, those below it wrap round. */
    __device__ int least_beyond(float limit, int mask) const {
        const unsigned bits = __float_as_uint(limit);
        unsigned excess = UINT32_MAX;
#pragma unroll
        for (const int slot : slots)
            excess = __viaddmin_u32(slot, -bits, excess);
        const int last = bits | mask;
        return min(int(excess + bits), (bands[0] > last   ? bands[0]
                                        : bands[1] > last ? bands[1]
                                                          : bands[2]) &
                                           ~mask);
    }
};

/* Joins a value of each of its two points over a point's four threads. Even lanes get the first
 * point's, and odd lanes the second's. */
template <typename Join> __device__ int across_quad(const int (&values)[2], Join join) {
    const bool odd = threadIdx.x % 2;
    const int pair = join(odd ? values[1] : values[0],
                          __shfl_xor_sync(ALL_LANES, odd ? values[0] : values[1], 1));
    return join(pair, __shfl_xor_sync(ALL_LANES, pair, 2));
}

enum Mode { LABELS, BOUNDS, MOVERS, NEIGHBOURS };

/* What a lane knows of the point that it looks after. */
struct Point {
    ar_copy_length length;
    int extra; /* its row if the points were gathered; against the movers, its label */
};

/* `place` is that of the thread's first point. */
template <Mode MODE>
__device__ void conclude(const ar_filter &f, const Standings (&standings)[2], Point point,
                         int place, int rows, float centroid_error) {
    constexpr int ONE = 2 * AR_BAND << AR_MOST_BAND_BITS; /* counts a candidate, above its label */
    const int quarter = threadIdx.x % 4, mask = (1 << f.band_bits) - 1,
              own = place + quarter % 2 * 8;
    const auto least = [](int a, int b) { return min(a, b); };
    const int best = across_quad({standings[0].bands[0], standings[1].bands[0]}, least);
    const float own_limit =
        ar_score_limit(&f.errors, __int_as_float(best | mask), point.length.squared,
                       point.length.error, centroid_error);
    int found[2], beyond[2];
    float limits[2];
#pragma unroll
    for (int half = 0; half < 2; half++) {
        const Standings &s = standings[half];
        const float limit = limits[half] = __shfl_sync(ALL_LANES, own_limit, half, 4);
        const int slots =
            s.weigh_within(limit, [](int slot) { return ONE + ar_place_in_band(slot, 0); });
        const int band =
            s.bands[1] <= (__float_as_int(limit) | mask) ? ONE : AR_BAND * (s.bands[0] & mask);
        found[half] = slots ? slots + band + ar_place_in_band(0, quarter) : 0;
        if (MODE != LABELS) beyond[half] = s.least_beyond(limit, mask);
    }
    const int total = across_quad(found, [](int a, int b) { return a + b; });
    const int label = total >= ONE && total < 2 * ONE && !f.bands_repeat() ? total - ONE : -1;
    const int second = MODE == LABELS ? 0 : across_quad(beyond, least);
    const ar_scored_point scored = {point.length.squared, point.length.error, centroid_error};
    if constexpr (MODE == MOVERS) {
        if (quarter > 1 || own >= rows) return;
        const bool is_own = label >= 0 && f.mover_labels[label] == point.extra;
        ar_bounds bounds = ar_bounds_from_scores(&f.errors, scored, __int_as_float(best | mask),
                                                 __int_as_float(is_own ? second : best & ~mask));
        if (!is_own) bounds.upper = INFINITY;
        f.against_movers[own] = bounds;
    } else {
        const unsigned in_doubt = __ballot_sync(ALL_LANES, label < 0) >> threadIdx.x % WARP / 4 * 4;
#pragma unroll
        for (int half = 0; half < 2; half++)
            if (in_doubt >> half & 1)
                f.candidates[4 * (place + 8 * half) + quarter] =
                    standings[half].candidates(limits[half], mask);
        if (quarter > 1 || own >= rows) return;
        const int row = MODE == BOUNDS ? point.extra : own;
        if (MODE == LABELS && label >= 0) return void(f.fresh[row] = label);
        const ar_bounds bounds = ar_bounds_from_scores(
            &f.errors, scored, __int_as_float(best | mask), __int_as_float(second));
        f.fresh[row] = label >= 0 ? label : ~__float_as_int(fabsf(bounds.upper));
        if (MODE == BOUNDS) f.bounds[row] = bounds;
    }
}

/* A thread's candidates for the neighbours of its two points, from a second pass over the scores.
 */
struct Listing {
    float limits[2];
    int counts[2] = {0, 0};

    /* Each slot's least score is another centroid's, so enough of them bound the last neighbour's.
     */
    __device__ void set_limits(const ar_filter &f, const Standings (&standings)[2], Point point,
                               float centroid_error) {
        int last[2] = {-1, -1};
#pragma unroll 1
        for (int round = 0; round < f.wanted; round++)
#pragma unroll
            for (int half = 0; half < 2; half++) {
                int next = __float_as_int(INFINITY);
#pragma unroll
                for (const int slot : standings[half].slots)
                    next = slot > last[half] ? min(next, slot) : next;
                next = min(next, __shfl_xor_sync(ALL_LANES, next, 1));
                last[half] = min(next, __shfl_xor_sync(ALL_LANES, next, 2));
            }
        const float own =
            ar_score_limit(&f.errors, __int_as_float(threadIdx.x % 2 ? last[1] : last[0]),
                           point.length.squared, point.length.error, centroid_error);
#pragma unroll
        for (int half = 0; half < 2; half++)
            limits[half] = __shfl_sync(ALL_LANES, own, half, 4);
    }

    /* Two bands, from centroid `first` on. */
    __device__ void see(const ar_filter &f, const float *scores, int half, int first, int place) {
        unsigned within = 0;
#pragma unroll
        for (int i = 0; i < 2 * AR_SLOTS; i++)
            if (scores[4 * (i / 2) + 2 * half + i % 2] <= limits[half]) within |= 1u << i;
        const int quarter = threadIdx.x % 4, row = place + 8 * half;
        for (; within && row < f.rows && counts[half] < AR_LISTED_A_QUARTER; within &= within - 1)
            if (const int j = first + ar_place_in_band(__ffs(within) - 1, quarter); j < f.count)
                f.listed[(4L * row + quarter) * AR_LISTED_A_QUARTER + counts[half]++] = j;
    }
};

template <bool WIDE, int LEAD, Mode MODE>
__global__ __launch_bounds__(Tiles<WIDE>::WORKERS + FEEDING_THREADS,
                             1) void score_kernel(const __grid_constant__ ar_filter f) {
    using T = Tiles<WIDE>;
    extern __shared__ __align__(128) char rings[];
    if constexpr (Multiplier<WIDE, LEAD>::EXISTS) {
        /* A shuffle tells the compiler that a warp's lanes agree. */
        const auto uniform = [](int value) { return __shfl_sync(ALL_LANES, value, 0); };
        const bool gathered = MODE == BOUNDS && uniform(f.gathers());
        const int rows = gathered ? uniform(f.counts->stale) : f.rows;
        const int count = MODE == MOVERS ? uniform(f.counts->movers) : f.count;
        const ar_point_copies copies = gathered ? f.gathered : f.points;
        const int tiles = (count + T::CENTROIDS - 1) / T::CENTROIDS;
        const Operands<T> in = {copies.tiles,
                                MODE == MOVERS ? f.movers : f.all,
                                f.steps,
                                (MODE == NEIGHBOURS ? 2 : 1) * tiles,
                                (rows + T::BLOCK_POINTS - 1) / T::BLOCK_POINTS,
                                MODE == NEIGHBOURS ? tiles : INT_MAX};
        if (is_set(f.halted) || count <= 0 || int(blockIdx.x) >= in.point_blocks) return;
        const int group = uniform(threadIdx.x / GROUP_THREADS);
        Multiplier<WIDE, LEAD> multiplier(in, rings, group);
        if (group == T::GROUPS) {
            if (threadIdx.x % WARP == 0) multiplier.feed();
            return;
        }

        const int lane = threadIdx.x % WARP, place = threadIdx.x / WARP * 16 + lane / 4,
                  mask = (1 << f.band_bits) - 1;
        const float centroid_error = f.counts->centroid_error;
        const auto point_of = [&](int block) {
            const int own = min(block * T::BLOCK_POINTS + place + lane % 2 * 8, rows - 1);
            return Point{copies.lengths[own], MODE == MOVERS ? f.labels[own]
                                              : gathered     ? f.stale[own]
                                                             : own};
        };
        Point coming = point_of(blockIdx.x);
        for (int block = blockIdx.x; block < in.point_blocks; block += gridDim.x) {
            const Point point = coming;
            coming = point_of(block + gridDim.x);
            const float term =
                point.length.squared / 2 + ar_score_bias(&f.errors, point.length.squared);
#pragma unroll
            for (int half = 0; half < 2; half++)
                multiplier.set_term(half, __shfl_sync(ALL_LANES, term, half, 4));
            Standings standings[2];
            const int first = block * T::BLOCK_POINTS + place;
            const auto see = [&](int tile) {
                float scores[T::SCORES];
                multiplier.multiply(scores, block, tile);
#pragma unroll
                for (int i = 0; i < T::SCORES / 32; i++)
                    standings[i % 2].see(scores + i / 2 * 64, i % 2,
                                         tile * (T::CENTROIDS / AR_BAND) + i / 2 * 2, mask);
            };
            constexpr bool APART = !WIDE && MODE != NEIGHBOURS;
            if (APART) see(0); /* so that the empty standings fold away */
#pragma unroll 1
            for (int tile = APART; tile < tiles; tile++)
                see(tile);
            if constexpr (MODE == NEIGHBOURS) {
                Listing listing;
                listing.set_limits(f, standings, point, centroid_error);
#pragma unroll 1
                for (int tile = 0; tile < tiles; tile++) {
                    float scores[T::SCORES];
                    multiplier.multiply(scores, block, tiles + tile);
#pragma unroll
                    for (int i = 0; i < T::SCORES / 32; i++)
                        listing.see(f, scores + i / 2 * 64, i % 2,
                                    tile * T::CENTROIDS + i / 2 * 2 * AR_BAND, first);
                    __syncwarp();
                }
            } else {
                conclude<MODE>(f, standings, point, first, rows, centroid_error);
            }
        }
    }
}

template <Mode MODE> void score(ar_device *device, const ar_filter &f) {
    with_constant<0, 1>(f.tile > AR_CENTROID_TILE, [&](auto wide) {
        with_constant<1, 2, 3, SLAB_STEPS>(f.steps % SLAB_STEPS, [&](auto lead) {
            using T = Tiles<decltype(wide)::value>;
            launch_strided(device, score_kernel<decltype(wide)::value, lead, MODE>,
                           ar_ceil_div(f.rows, T::BLOCK_POINTS),
                           T::WORKERS + (f.on_hopper ? WARP : 0),
                           f.on_hopper ? T::RING_BYTES : 2 * T::SLAB_BYTES, f);
        });
    });
}

} // namespace

bool ar_scores_use_hopper(ar_device *device) {
    cudaFuncAttributes attributes = {};
    check(device, cudaFuncGetAttributes(&attributes, score_kernel<false, 1, LABELS>));
    return attributes.sharedSizeBytes > 0;
}

void ar_score_batch(ar_device *device, const ar_filter &f) {
    (f.labels ? score<BOUNDS> : score<LABELS>)(device, f);
}

void ar_score_movers(ar_device *device, const ar_filter &f) {
    score<MOVERS>(device, f);
}

void ar_list_candidates(ar_device *device, const ar_filter &f) {
    score<NEIGHBOURS>(device, f);
}
