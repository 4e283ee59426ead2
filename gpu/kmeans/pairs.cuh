/* Direct distances between all points and all centroids.
 *
 * A block takes 16 R points by 16 R centroids, and each thread R x R pairs that lie 16 apart. Their
 * columns pass through shared memory in order, padded with zeros, which change no sum. */
#pragma once

#include "gpu/kmeans/kmeans.cuh"

namespace {

/* Calls take(point, centroid, square) for every pair. */
template <int R, typename Take>
__global__ __launch_bounds__(BLOCK, 2) void pairs_kernel(ar_points points, const real *centroids,
                                                         int count, Take take) {
    constexpr int SIDE = 16 * R, DEPTH = R == 1 ? 64 : 16;
    constexpr int PACKED = std::min<int>(R, sizeof(WideLoad) / sizeof(real)), PACKS = R / PACKED;
    using Rows = Pack<real, PACKED>;
    __shared__ Rows tiles[2][PACKS][DEPTH][16 + 1];
    const int across = (count + SIDE - 1) / SIDE, x = threadIdx.x % 16, y = threadIdx.x / 16;
    const int64_t first_row = int64_t(blockIdx.x / across) * SIDE;
    const int first_centroid = int(blockIdx.x % across) * SIDE;
    const real *const sources[2] = {ar_point(&points, first_row),
                                    centroids + int64_t(first_centroid) * points.columns};
    const int lasts[2] = {int(min(points.rows - first_row, int64_t(SIDE))) - 1,
                          count - first_centroid - 1};
    real squares[R][R] = {};
    for (int start = 0; start < points.columns; start += DEPTH) {
        Rows coming[DEPTH / 16][2][PACKS];
#pragma unroll
        for (int i = 0; i < DEPTH / 16 * 2 * R; i++) {
            const int side = i / R % 2, column = start + i / (2 * R) * 16 + x;
            coming[i / (2 * R)][side][i % R / PACKED].item[i % PACKED] =
                column < points.columns
                    ? sources[side][min(i % R * 16 + y, lasts[side]) * points.columns + column]
                    : 0;
        }
        __syncthreads();
#pragma unroll
        for (int i = 0; i < DEPTH / 16 * 2 * PACKS; i++)
            tiles[i / PACKS % 2][i % PACKS][i / (2 * PACKS) * 16 + x][y] =
                coming[i / (2 * PACKS)][i / PACKS % 2][i % PACKS];
        __syncthreads();
#pragma unroll 8
        for (int c = 0; c < DEPTH; c++) {
            Rows point[PACKS], centroid[PACKS];
#pragma unroll
            for (int i = 0; i < PACKS; i++)
                point[i] = tiles[0][i][c][y], centroid[i] = tiles[1][i][c][x];
#pragma unroll
            for (int i = 0; i < R * R; i++)
                squares[i / R][i % R] = ar_distance_step(squares[i / R][i % R],
                                                         point[i / R / PACKED].item[i / R % PACKED],
                                                         centroid[i % R / PACKED].item[i % PACKED]);
        }
    }
#pragma unroll
    for (int i = 0; i < R * R; i++)
        if (const int row = i / R * 16 + y, j = i % R * 16 + x; row <= lasts[0] && j <= lasts[1])
            take(first_row + row, first_centroid + j, squares[i / R][i % R]);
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
