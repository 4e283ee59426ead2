/* Each point's few nearest centroids, from the candidates that the scores have listed. */
#include "gpu/kmeans/filter.cuh"

namespace {

constexpr int LISTED = 4 * AR_LISTED_A_QUARTER, EACH = LISTED / WARP;

/* A warp takes a point, and a lane the same place in each half of one quarter's list. */
__global__ __launch_bounds__(WALKERS) void neighbours_kernel(const __grid_constant__ ar_filter f,
                                                             const __grid_constant__ ar_points p,
                                                             int64_t first, ar_neighbours out) {
    const int lane = threadIdx.x % WARP;
    const real *centroids = static_cast<const real *>(f.centroids);
    for (int64_t place = thread_index() / WARP; place < f.rows; place += thread_count() / WARP) {
        const int64_t row = first + place;
        const int32_t *list = f.listed + place * LISTED + lane / 8 * AR_LISTED_A_QUARTER;
        ar_entrant own[EACH];
        int candidates = 0;
#pragma unroll
        for (int i = 0; i < EACH; i++) {
            const int j = list[8 * i + lane % 8];
            const unsigned present = __ballot_sync(ALL_LANES, j >= 0);
            real square = 0;
            if (present && AR_IS_ENCODED(p.encoding))
                square = walk_square(p, row, centroids, max(j, 0));
            else if (j >= 0)
                square =
                    ar_distance(ar_point(&p, row), centroids + int64_t(j) * p.columns, p.columns);
            own[i] = j >= 0 ? ar_entrant{square, j} : ar_entrant{INFINITY, INT32_MAX};
            candidates += __popc(present);
        }
        if (candidates < out.width || __any_sync(ALL_LANES, list[AR_LISTED_A_QUARTER - 1] >= 0)) {
            if (lane == 0) out.labels[row * out.width] = -1;
            continue;
        }
        write_least(out, row, EACH, [&](int i) { return own[i]; });
    }
}

} // namespace

void AR_VARIANT(ar_pick_listed)(ar_device *device, const ar_filter &f, const ar_points &points,
                                int64_t first, const ar_neighbours &out) {
    launch_strided(device, neighbours_kernel, ar_ceil_div(f.rows, WALKERS / WARP), WALKERS, 0, f,
                   points, first, out);
}
