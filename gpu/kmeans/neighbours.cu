/* Each point's few nearest centroids, from the candidates that the scores have listed. */
#include "gpu/kmeans/filter.cuh"

namespace {

constexpr int LISTED = 4 * AR_LISTED_A_QUARTER, EACH = LISTED / WARP, POINTS = 32 / sizeof(real);

/* A warp takes several points, and shares out their candidates so that no lane idles. */
__global__ __launch_bounds__(WALKERS) void neighbours_kernel(const __grid_constant__ ar_filter f,
                                                             const __grid_constant__ ar_points p,
                                                             int64_t first, ar_neighbours out) {
    __shared__ uint16_t all_places[WALKERS / WARP][POINTS * LISTED];
    __shared__ real all_squares[WALKERS / WARP][POINTS * LISTED];
    uint16_t *places = all_places[threadIdx.x / WARP];
    real *squares = all_squares[threadIdx.x / WARP];
    const int lane = threadIdx.x % WARP;
    for (int64_t base = thread_index() / WARP * POINTS; base < f.rows;
         base += thread_count() / WARP * POINTS) {
        const int32_t *lists = f.listed + base * LISTED;
        const int points = int(min(f.rows - base, int64_t(POINTS)));
        int count = 0;
        for (int place = lane; place < points * LISTED; place += WARP) {
            const unsigned present = __ballot_sync(ALL_LANES, lists[place] >= 0);
            if (present >> lane & 1) places[count + __popc(present & ((1u << lane) - 1))] = place;
            count += __popc(present);
        }
        __syncwarp();
        for (int done = 0; done < count; done += WARP) {
            const int place = places[min(done + lane, count - 1)];
            squares[place] = walk_square(p, first + base + place / LISTED,
                                         static_cast<const real *>(f.centroids), lists[place]);
        }
        __syncwarp();
        for (int point = 0; point < points; point++) {
            const int64_t row = first + base + point;
            ar_entrant own[EACH];
            int candidates = 0;
            bool overflowed = false;
#pragma unroll
            for (int i = 0; i < EACH; i++) {
                const int place = point * LISTED + i * WARP + lane, j = lists[place];
                own[i] = j >= 0 ? ar_entrant{squares[place], j} : ar_entrant{INFINITY, INT32_MAX};
                candidates += __popc(__ballot_sync(ALL_LANES, j >= 0));
                overflowed |= j >= 0 && (lane + 1) % AR_LISTED_A_QUARTER == 0;
            }
            if (candidates >= out.width && !__any_sync(ALL_LANES, overflowed))
                write_least(out, row, EACH, [&](int i) { return own[i]; });
            else if (lane == 0)
                out.labels[row * out.width] = -1;
        }
        __syncwarp();
    }
}

} // namespace

void AR_VARIANT(ar_pick_listed)(ar_device *device, const ar_filter &f, const ar_points &points,
                                int64_t first, const ar_neighbours &out) {
    launch_strided(device, neighbours_kernel, ar_ceil_div(f.rows, WALKERS / WARP * POINTS), WALKERS,
                   0, f, points, first, out);
}
