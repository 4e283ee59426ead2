/* Tables of the distances from points to all centroids, and the least in their rows. */
#include "gpu/kmeans/pairs.cuh"

namespace {

__global__ void nearest_kernel(const real *squares, int64_t rows, int count, ar_neighbours out) {
    const int lane = threadIdx.x % WARP;
    for (int64_t row = thread_index() / WARP; row < rows; row += thread_count() / WARP)
        write_least(out, row, (count - lane + WARP - 1) / WARP, [&](int i) {
            return ar_entrant{squares[row * count + i * WARP + lane], i * WARP + lane};
        });
}

} // namespace

void AR_VARIANT(ar_measure_all)(ar_device *device, const ar_points *points, const void *centroids,
                                int count, void *squares) {
    for_all_pairs(device, *points, centroids, count,
                  [=] __device__(int64_t row, int j, real square) {
                      static_cast<real *>(squares)[row * count + j] = square;
                  });
}

void AR_VARIANT(ar_pick_nearest)(ar_device *device, const void *squares, int64_t rows, int count,
                                 int wanted, int32_t *columns, void *least) {
    launch_strided(device, nearest_kernel, ar_ceil_div(rows, BLOCK / WARP), BLOCK, 0,
                   static_cast<const real *>(squares), rows, count,
                   ar_neighbours{columns, least, wanted});
}
