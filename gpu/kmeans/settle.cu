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

    __device__ static int band_at(const ar_filter &f, ar_candidates own, int turn) {
        const int two = own.bands[0] < own.bands[1];
        return own.bands[0] > own.bands[1]
                   ? turn
                   : (turn & two ? own.bands[1] : own.bands[0]) + (turn >> two << f.band_bits);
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
            return AR_BAND * band_at(f, own, index / slots) +
                   ar_place_in_band(int(__fns(own.slots, 0, index % slots + 1)), quarter);
        }
    }
};

/* The candidates that are left, if they are few. */
constexpr int LEAST_PRUNED = 5, LONGEST_LIST = sizeof(Candidates) / sizeof(uint16_t);
union Contenders {
    Candidates table;
    uint16_t list[LONGEST_LIST];
};

__device__ ar_score distance_bound(const ar_filter &f, real distance, int sign) {
    return ar_widened_distance(&f.errors, fminf(float(distance * real(f.scale)), FLT_MAX), sign);
}

/* Gives the list's length, or 0 if it overflows. `beyond` is at most a pruned one's distance. */
__device__ int prune(const ar_filter &f, const Candidates &table, real position, ar_score upper,
                     uint16_t *list, real *beyond) {
    const ar_score reach = ar_widened_distance(&f.errors, upper, 1);
    int length = 0;
    real nearest = INFINITY;
#pragma unroll
    for (int quarter = 0; quarter < 4; quarter++) {
        const ar_candidates own = table.quarters[quarter];
        const int bands = Candidates::bands_of(f, own);
        for (unsigned slots = own.slots; slots; slots &= slots - 1)
            for (int turn = 0; turn < bands; turn++) {
                const int j = AR_BAND * Candidates::band_at(f, own, turn) +
                              ar_place_in_band(__ffs(slots) - 1, quarter);
                if (j >= f.count) continue;
                const real gap = fabs(position - static_cast<const real *>(f.all.positions)[j]);
                if (distance_bound(f, gap, -1) > reach)
                    nearest = min(nearest, gap);
                else if (length == LONGEST_LIST)
                    return 0;
                else
                    list[length++] = uint16_t(j);
            }
    }
    *beyond = nearest;
    return length;
}

/* Each thread brings one point, or a `row` of -1, and the block shares out their pairs. */
__device__ void settle_points(const ar_filter &f, const ar_points &points, int64_t first_row,
                              int place, int row) {
    using Scan = cub::BlockScan<int64_t, WALKERS, cub::BLOCK_SCAN_WARP_SCANS>;
    __shared__ typename Scan::TempStorage scan_room;
    __shared__ Contenders contenders[WALKERS];
    __shared__ bool is_listed[WALKERS];
    __shared__ int64_t starts[WALKERS];
    __shared__ int rows[WALKERS];
    __shared__ ar_entrant pairs[WALKERS];
    const int own = threadIdx.x;
    int64_t count = 0;
    real beyond = INFINITY;
    if (row >= 0) {
        const Candidates table = reinterpret_cast<const Candidates *>(f.candidates)[place];
        count = table.count(f);
        const int length =
            count < LEAST_PRUNED || f.count > UINT16_MAX
                ? 0
                : prune(f, table, ar_decoded(&points, first_row + row, f.widest),
                        __int_as_float(~f.fresh[row]), contenders[own].list, &beyond);
        if ((is_listed[own] = length))
            count = length;
        else
            contenders[own].table = table;
    }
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
            const int index = int(pair - starts[owner]);
            const int j = is_listed[owner] ? contenders[owner].list[index]
                                           : contenders[owner].table.at(f, index);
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
    f.fresh[row] = best.column;
    if (f.labels)
        f.bounds[row] = {
            distance_bound(f, ar_sqrt(best.square), 1),
            fminf(distance_bound(f, min(ar_sqrt(second), beyond), -1), f.bounds[row].lower)};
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
