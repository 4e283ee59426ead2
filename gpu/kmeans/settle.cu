/* Settling the labels that the scores have left in doubt.
 *
 * Most such points have two candidates, and a few have thousands. So a thread takes a pair of a
 * point and a candidate, and sums its distance in the order that defines a label. */
#include "gpu/kmeans/filter.cuh"

#include <cub/block/block_scan.cuh>

namespace {

/* A block lists the doubtful points of a run. Stale points are doubtful more often. A few points
 * take as long as many, so runs are as long as they can be while they fill the device. In f64 the
 * list must leave room for wider tiles in the 48 KB of static shared memory that all cards have. */
constexpr int RUN = 8 * WALKERS, STALE_RUN = 2 * WALKERS;
constexpr int LONGEST_RUN = (sizeof(real) == sizeof(float) ? 4 : 3) * RUN;

struct Candidates {
    ar_candidates quarters[4];

    __device__ static int bands_of(const ar_filter &f, ar_candidates own) {
        const int period = AR_BAND << f.band_bits;
        return own.bands[0] > own.bands[1]
                   ? (f.count + AR_BAND - 1) / AR_BAND
                   : (f.count + period - 1) / period << (own.bands[0] < own.bands[1]);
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

/* Each thread brings one point, or a `row` of -1, and the block shares out their pairs. */
__device__ void settle_points(const ar_filter &f, const ar_points &points, int64_t first_row,
                              int place, int row) {
    using Scan = cub::BlockScan<int64_t, WALKERS, cub::BLOCK_SCAN_WARP_SCANS>;
    __shared__ typename Scan::TempStorage scan_room;
    __shared__ Candidates candidates[WALKERS];
    __shared__ int64_t starts[WALKERS];
    __shared__ int rows[WALKERS];
    __shared__ ar_entrant pairs[WALKERS];
    const int own = threadIdx.x;
    if (row >= 0) candidates[own] = reinterpret_cast<const Candidates *>(f.candidates)[place];
    const int64_t count = row < 0 ? 0 : candidates[own].count(f);
    int64_t start, total;
    Scan(scan_room).ExclusiveSum(count, start, total);
    starts[own] = start, rows[own] = row;

    ar_entrant best = {INFINITY, INT32_MAX};
    real second = INFINITY;
    for (int64_t done = 0; done < total; done += WALKERS) {
        __syncthreads();
        if (done + own / WARP * WARP < total) {
            const int64_t pair = min(done + own, total - 1);
            int owner = 0;
            for (int step = WALKERS / 2; step; step /= 2)
                owner += starts[owner + step] <= pair ? step : 0;
            const int j = candidates[owner].at(f, int(pair - starts[owner]));
            const real square =
                walk_square(points, first_row + rows[owner], static_cast<const real *>(f.centroids),
                            min(j, f.count - 1));
            pairs[own] = j < f.count ? ar_entrant{square, j} : ar_entrant{INFINITY, INT32_MAX};
        }
        __syncthreads();
        for (int64_t i = max(start, done); i < min(start + count, done + WALKERS); i++) {
            const ar_entrant e = pairs[i - done];
            second = min(second, max(best.square, e.square));
            if (ar_comes_before(e, best)) best = e;
        }
    }
    __syncthreads();
    if (row < 0) return;
    const auto bound = [&](real square, int sign) {
        return ar_widened_distance(&f.errors,
                                   fminf(float(ar_sqrt(square) * real(f.scale)), FLT_MAX), sign);
    };
    f.fresh[row] = best.column;
    if (f.labels)
        f.bounds[row] = {bound(best.square, 1), fminf(bound(second, -1), f.bounds[row].lower)};
}

__global__ __launch_bounds__(WALKERS) void settle_kernel(const __grid_constant__ ar_filter f,
                                                         const __grid_constant__ ar_points points,
                                                         int64_t first_row, int usual_run) {
    __shared__ uint16_t places[LONGEST_RUN];
    __shared__ int listed;
    if (is_set(f.halted)) return;
    const bool gathered = f.gathers();
    const int rows = gathered ? f.counts->stale : f.rows, run = gathered ? STALE_RUN : usual_run;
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
    const int run =
        std::clamp(f.rows / (6 * gpu_of(device).multiprocessors) / RUN * RUN, RUN, LONGEST_RUN);
    launch(device, settle_kernel, {unsigned(ar_ceil_div(f.rows, f.labels ? RUN : run)), WALKERS}, f,
           points, first, run);
}
