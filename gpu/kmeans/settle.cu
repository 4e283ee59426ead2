/* Settling the labels that the scores have left in doubt.
 *
 * Most such points have two candidates, and a few have thousands. So a thread takes a pair of a
 * point and a candidate, and sums its distance in the order that defines a label. Where scales are
 * very unequal, most candidates are too far away in the widest column alone, and need no sum. */
#include "gpu/kmeans/filter.cuh"

#include <cub/block/block_scan.cuh>

namespace {

/* A block lists the doubtful points of a run. Stale points are doubtful more often. A few points
 * take as long as many, so runs are as long as they can be while they fill the device. In f64 the
 * list must leave room for wider tiles in the 48 KB of static shared memory that all cards have. */
constexpr int RUN = 8 * WALKERS, STALE_RUN = 2 * WALKERS, SHORTEST_RUN = 4;
constexpr int LONGEST_RUN = (sizeof(real) == sizeof(float) ? 4 : 2) * RUN;

struct Candidates {
    ar_candidates quarters[4];

    __device__ static int bands_of(const ar_filter &f, ar_candidates own) {
        const int all = (f.count + AR_BAND - 1) / AR_BAND, periods = ((all - 1) >> f.band_bits) + 1;
        return own.bands[0] > own.bands[1] ? all : periods << (own.bands[0] < own.bands[1]);
    }

    __device__ int count(const ar_filter &f) const {
        int total = 0;
        for (const ar_candidates own : quarters)
            total += __popc(own.slots) * bands_of(f, own);
        return total;
    }

    /* It may lie past the last centroid. */
    __device__ int at(const ar_filter &f, int index) const {
        for (int quarter = 0;; quarter++) {
            const ar_candidates own = quarters[quarter];
            const int slots = __popc(own.slots), here = slots * bands_of(f, own);
            if (index >= here) {
                index -= here;
                continue;
            }
            const int turn = index / slots, two = own.bands[0] < own.bands[1];
            const int band = own.bands[0] > own.bands[1]
                                 ? turn
                                 : own.bands[turn & two] + (turn >> two << f.band_bits);
            return AR_BAND * band +
                   ar_place_in_band(int(__fns(own.slots, 0, index % slots + 1)), quarter);
        }
    }
};

/* In the filter's units, from above or below. */
__device__ ar_score distance_bound(const ar_filter &f, real distance, int sign) {
    return ar_widened_distance(&f.errors, fminf(float(distance * real(f.scale)), FLT_MAX), sign);
}

/* The last place in a rising list of WALKERS whose item is not above `value`, or else 0. */
template <typename Item> __device__ int last_up_to(int64_t value, Item item) {
    int place = 0;
    for (int step = WALKERS / 2; step; step /= 2)
        place += item(place + step) <= value ? step : 0;
    return place;
}

/* A block's points, one for each thread, and a ring of their pairs that wait for their sums. */
struct Doubtful {
    Candidates candidates[WALKERS];
    int64_t starts[WALKERS]; /* of their pairs */
    int rows[WALKERS];
    real positions[WALKERS]; /* in the widest column */
    ar_score reaches[WALKERS],
        beyond[WALKERS]; /* above the winner's distance; below a pruned one's */

    int centroids[2 * WALKERS];
    uint8_t owners[2 * WALKERS];
    real squares[WALKERS];

    __device__ void take_point(const ar_filter &f, const ar_points &points, int64_t first_row,
                               int place, int row) {
        const int own = threadIdx.x;
        if (!AR_IS_ENCODED(points.encoding))
            for (int column = 0; column < points.columns; column += 128 / sizeof(real))
                prefetch_to_l2(ar_point(&points, first_row + row) + column);
        candidates[own] = reinterpret_cast<const Candidates *>(f.candidates)[place];
        positions[own] = ar_decoded(&points, first_row + row, f.widest);
        reaches[own] = ar_widened_distance(&f.errors, __int_as_float(~f.fresh[row]), 1);
        rows[own] = row, beyond[own] = INFINITY;
    }

    /* Gives the pair's centroid, or -1 if that cannot be the nearest. */
    __device__ int examine(const ar_filter &f, int64_t pair, int *owner) {
        *owner = last_up_to(pair, [&](int i) { return starts[i]; });
        const int j = candidates[*owner].at(f, int(pair - starts[*owner]));
        if (j >= f.count) return -1;
        const ar_score least = distance_bound(
            f, fabs(positions[*owner] - static_cast<const real *>(f.all.positions)[j]), -1);
        if (!(least > reaches[*owner])) return j;
        if (least < beyond[*owner])
            atomicMin(reinterpret_cast<int *>(&beyond[*owner]), __float_as_int(least));
        return -1;
    }
};

/* Each thread brings one point, or a `row` of -1, and the block shares out their pairs. */
__device__ void settle_points(const ar_filter &f, const ar_points &points, int64_t first_row,
                              int place, int row) {
    using Scan = cub::BlockScan<int64_t, WALKERS, cub::BLOCK_SCAN_WARP_SCANS>;
    __shared__ typename Scan::TempStorage scan_room;
    __shared__ Doubtful d;
    const int own = threadIdx.x;
    if (row >= 0) d.take_point(f, points, first_row, place, row);
    int64_t total;
    Scan(scan_room).ExclusiveSum(row < 0 ? 0 : d.candidates[own].count(f), d.starts[own], total);

    ar_entrant best = {INFINITY, INT32_MAX};
    real second = INFINITY;
    int head = 0, waiting = 0;
    const auto slot = [&](int i) { return (head + i) % (2 * WALKERS); };
    for (int64_t done = 0; done < total;) {
        __syncthreads();
        int owner = 0;
        const int j = done + own < total ? d.examine(f, done + own, &owner) : -1;
        int64_t before, kept;
        Scan(scan_room).ExclusiveSum(j >= 0, before, kept);
        if (const int to = slot(waiting + int(before)); j >= 0)
            d.centroids[to] = j, d.owners[to] = uint8_t(owner);
        waiting += int(kept), done += WALKERS;

        while (waiting >= (done < total ? WALKERS : 1)) {
            const int count = min(waiting, WALKERS), from = slot(min(own, count - 1));
            __syncthreads();
            if (own / WARP * WARP < count)
                d.squares[own] =
                    walk_square(points, first_row + d.rows[d.owners[from]],
                                static_cast<const real *>(f.centroids), d.centroids[from]);
            __syncthreads();
            const auto owner_at = [&](int i) { return i < count ? d.owners[slot(i)] : WALKERS; };
            for (int i = last_up_to(own, owner_at); i >= 0 && owner_at(i) == own; i--) {
                const ar_entrant e = {d.squares[i], d.centroids[slot(i)]};
                second = min(second, max(best.square, e.square));
                if (ar_comes_before(e, best)) best = e;
            }
            head = slot(count), waiting -= count;
        }
    }
    __syncthreads();
    if (row < 0) return;
    f.fresh[row] = best.column;
    if (f.labels)
        f.bounds[row] = {distance_bound(f, ar_sqrt(best.square), 1),
                         fminf(distance_bound(f, ar_sqrt(second), -1),
                               fminf(d.beyond[own], f.bounds[row].lower))};
}

__global__ __launch_bounds__(WALKERS) void settle_kernel(const __grid_constant__ ar_filter f,
                                                         const __grid_constant__ ar_points points,
                                                         int64_t first_row, int usual_run) {
    __shared__ uint16_t places[LONGEST_RUN];
    __shared__ int listed;
    if (is_set(f.halted)) return;
    const bool gathered = f.gathers();
    const int rows = gathered ? f.counts->stale : f.rows,
              run = gathered ? min(STALE_RUN, usual_run) : usual_run;
    const auto row_at = [&](int place) { return gathered ? f.stale[place] : place; };
    for (int first = blockIdx.x * run; first < rows; first += gridDim.x * run) {
        if (threadIdx.x == 0) listed = 0;
        __syncthreads();
        for (int own = threadIdx.x; own < run; own += RUN) {
            bool in_doubt[RUN / WALKERS];
#pragma unroll
            for (int i = 0; i < RUN / WALKERS; i++) {
                const int place = first + own + i * WALKERS;
                in_doubt[i] = place < min(first + run, rows) && f.fresh[row_at(place)] < 0;
            }
#pragma unroll
            for (int i = 0; i < RUN / WALKERS; i++)
                if (in_doubt[i]) places[atomicAdd(&listed, 1)] = own + i * WALKERS;
        }
        __syncthreads();
        const int count = listed;
        for (int i = threadIdx.x; i - int(threadIdx.x) < count; i += WALKERS)
            settle_points(f, points, first_row, i < count ? first + places[i] : 0,
                          i < count ? row_at(first + places[i]) : -1);
        __syncthreads();
    }
}

} // namespace

void AR_VARIANT(ar_settle)(ar_device *device, const ar_filter &f, const ar_points &points,
                           int64_t first) {
    const int multiprocessors = gpu_of(device).multiprocessors;
    const int least = std::clamp(f.rows / multiprocessors, SHORTEST_RUN, RUN),
              run = std::clamp(f.rows / (6 * multiprocessors) / RUN * RUN, least, LONGEST_RUN);
    launch(device, settle_kernel, {unsigned(ar_ceil_div(f.rows, f.labels ? least : run)), WALKERS},
           f, points, first, run);
}
