/* Direct distances between all points and all centroids.
 *
 * A block takes 16 R points by 16 R centroids, and each thread R x R pairs. Their columns pass
 * through shared memory in order, padded with zeros, which change no sum. */
#pragma once

#include "gpu/kmeans/kmeans.cuh"

namespace {

/* Calls take(point, centroid, square) for every pair. */
template <int R, typename Take>
__global__ __launch_bounds__(BLOCK) void pairs_kernel(ar_points points, const real *centroids,
                                                      int count, Take take) {
    constexpr int SIDE = 16 * R, DEPTH = R == 1 ? 64 : 16, EACH = SIDE * DEPTH / BLOCK;
    __shared__ Pack<real, R> tiles[2][DEPTH][16 + 1];
    const int across = (count + SIDE - 1) / SIDE, x = threadIdx.x % 16, y = threadIdx.x / 16;
    const int64_t firsts[2] = {int64_t(blockIdx.x / across) * SIDE,
                               int64_t(blockIdx.x % across) * SIDE},
                  ends[2] = {points.rows, count};
    const real *const sources[2] = {static_cast<const real *>(points.data), centroids};
    real squares[R][R] = {}, coming[2][EACH];
    const auto load = [&](int start) {
#pragma unroll
        for (int i = 0; i < 2 * EACH; i++) {
            const int side = i / EACH, at = i % EACH * BLOCK + threadIdx.x,
                      column = start + at % DEPTH;
            const int64_t row = min(firsts[side] + at / DEPTH, ends[side] - 1);
            coming[side][i % EACH] =
                column < points.columns ? sources[side][row * points.columns + column] : 0;
        }
    };
    load(0);
    for (int start = 0; start < points.columns; start += DEPTH) {
        __syncthreads();
#pragma unroll
        for (int i = 0; i < 2 * EACH; i++) {
            const int at = i % EACH * BLOCK + threadIdx.x;
            tiles[i / EACH][at % DEPTH][at / DEPTH / R].item[at / DEPTH % R] =
                coming[i / EACH][i % EACH];
        }
        __syncthreads();
        load(start + DEPTH);
#pragma unroll
        for (int c = 0; c < DEPTH; c++) {
            const Pack<real, R> point = tiles[0][c][y], centroid = tiles[1][c][x];
#pragma unroll
            for (int i = 0; i < R * R; i++)
                squares[i / R][i % R] = ar_distance_step(squares[i / R][i % R], point.item[i / R],
                                                         centroid.item[i % R]);
        }
    }
#pragma unroll
    for (int i = 0; i < R * R; i++) {
        const int64_t row = firsts[0] + y * R + i / R, j = firsts[1] + x * R + i % R;
        if (row < points.rows && j < count) take(row, int(j), squares[i / R][i % R]);
    }
}

/* Small tiles waste less on few centroids, and fill the device with few points. */
template <typename Take>
void for_all_pairs(ar_device *device, const ar_points &points, const void *centroids, int count,
                   Take take) {
    constexpr int MOST = 32 / sizeof(real); /* that the registers allow */
    const int64_t pairs = points.rows * count;
    const int side = count >= 256 && pairs >= 1 << 22 ? 16 * MOST
                     : count > 32 && pairs >= 1 << 19 ? 64
                                                      : 16;
    launch(device,
           side == 16   ? pairs_kernel<1, Take>
           : side == 64 ? pairs_kernel<4, Take>
                        : pairs_kernel<MOST, Take>,
           {unsigned(ar_ceil_div(points.rows, side) * ar_ceil_div(count, side)), BLOCK}, points,
           static_cast<const real *>(centroids), count, take);
}

} // namespace
