/* Tables of the distances from points to all centroids, and the least in their rows. */
#include "gpu/kmeans/pairs.cuh"

namespace {

/* A warp takes a row, and finds each entrant as the least that follows the one before. */
__global__ void nearest_kernel(const real *squares, int64_t rows, int count, int wanted,
                               int32_t *columns, real *least) {
    for (int64_t row = thread_index() / WARP; row < rows; row += thread_count() / WARP) {
        ar_entrant last = {-1, 0};
        for (int place = 0; place < wanted; place++) {
            ar_entrant next = {INFINITY, INT32_MAX};
            for (int j = threadIdx.x % WARP; j < count; j += WARP) {
                const ar_entrant e = {squares[row * count + j], j};
                if (ar_comes_before(last, e) && ar_comes_before(e, next)) next = e;
            }
            for (int apart = WARP / 2; apart; apart /= 2) {
                const ar_entrant e = {__shfl_xor_sync(ALL_LANES, next.square, apart),
                                      __shfl_xor_sync(ALL_LANES, next.column, apart)};
                if (ar_comes_before(e, next)) next = e;
            }
            last = next;
            if (threadIdx.x % WARP == 0)
                least[row * wanted + place] = last.square,
                                     columns[row * wanted + place] = last.column;
        }
    }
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
                   static_cast<const real *>(squares), rows, count, wanted, columns,
                   static_cast<real *>(least));
}
