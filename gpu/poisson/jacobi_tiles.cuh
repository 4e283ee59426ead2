/* The tiles of poisson/jacobi_tiles.h. A block has its tile's values in shared memory, and each
 * thread the stencils of a few nodes in registers. */
#pragma once

#include "gpu/base/kernels.cuh"
#include "poisson/jacobi_tiles.h"

namespace {

constexpr int TILE_THREADS = 512;

constexpr __host__ __device__ int nodes_a_thread(bool is_2d) {
    return sizeof(real) == 4 ? (is_2d ? 8 : 6) : is_2d ? 5 : 4;
}

struct AnyTask {
    ar_jacobi j;
    ar_tiling tilings[AR_SIDES]; /* one for each row of the grid of blocks */
    const real *in;
    real *out;
};

/* The two copies of the values have a plane of zeros before, between and after them. */
template <ar_operator_form FORM, bool IS_2D>
__global__ __launch_bounds__(TILE_THREADS) void any_kernel(const __grid_constant__ AnyTask task) {
    constexpr int EACH = nodes_a_thread(IS_2D), ROOM = EACH * TILE_THREADS;
    extern __shared__ __align__(16) real tile_values[];
    const ar_tiling &t = task.tilings[blockIdx.y];
    if (blockIdx.x >= t.count) return;
    const ar_subdomain &sub = task.j.subdomain;
    const int row = t.size[0], plane = row * t.size[1];
    real *now = tile_values + plane + threadIdx.x, *next = now + ROOM + plane;
    for (int i = threadIdx.x; i < plane; i += TILE_THREADS)
        tile_values[i] = tile_values[plane + ROOM + i] = tile_values[2 * (plane + ROOM) + i] = 0;

    const ar_box box = ar_tile_number(&t, blockIdx.x);
    const auto locate = [&](int own, int64_t(&index)[3]) {
        const unsigned node = threadIdx.x + own * TILE_THREADS, z = node / plane,
                       y = IS_2D ? 0 : node % plane / row;
        const unsigned place[] = {node - z * plane - y * row, y, z};
        int64_t distance = z < t.size[2] ? 0 : INT32_MAX;
#pragma unroll
        for (int axis = 0; axis < 3; axis++) {
            index[axis] = box.along[axis].begin - t.margin[axis] + place[axis];
            distance = max(distance, ar_distance_from(&sub, &box, axis, index[axis]));
        }
        return int(distance);
    };
    ar_stencil stencils[EACH];
    int64_t index[3];
#pragma unroll
    for (int own = 0; own < EACH; own++) {
        const int distance = locate(own, index);
        const ar_site site = ar_site_around(&sub, index);
        now[own * TILE_THREADS] = distance <= t.sweeps ? task.in[site.at] : 0;
        stencils[own] =
            distance < t.sweeps ? ar_stencil_at(&task.j, &site, FORM, IS_2D) : ar_stencil{};
    }
    for (int sweep = 0; sweep < t.sweeps; sweep++) {
        __syncthreads();
        real values[EACH];
#pragma unroll
        for (int own = 0; own < EACH; own++)
            values[own] = ar_sweep_node(&task.j, stencils + own, now + own * TILE_THREADS, row,
                                        plane, FORM, IS_2D);
#pragma unroll
        for (int own = 0; own < EACH; own++)
            next[own * TILE_THREADS] = values[own];
        real *spent = now;
        now = next, next = spent;
    }
#pragma unroll
    for (int own = 0; own < EACH; own++)
        if (locate(own, index) == 0)
            task.out[ar_item_at(&sub.storage, index[0], index[1], index[2])] =
                now[own * TILE_THREADS];
}

void sweep_tiles(ar_device *device, const ar_jacobi *j, const void *in, void *out,
                 const ar_box *boxes, int box_count, int count) {
    const bool is_2d = j->subdomain.n[1] == 1, separable = j->a.form == AR_SEPARABLE;
    const int room = nodes_a_thread(is_2d) * TILE_THREADS;
    AnyTask task = {*j, .in = static_cast<const real *>(in), .out = static_cast<real *>(out)};
    int64_t tiles = 0;
    int plane = 0;
    for (int i = 0; i < box_count; i++) {
        if (!ar_box_nodes(boxes[i])) continue;
        const ar_tiling &t = task.tilings[i] = ar_tile_box(&j->subdomain, boxes[i], count, room);
        tiles = std::max(tiles, t.count), plane = std::max(plane, t.size[0] * t.size[1]);
    }
    const int bytes = (2 * room + 3 * plane) * sizeof(real);
    const auto kernel =
        separable ? (is_2d ? any_kernel<AR_SEPARABLE, true> : any_kernel<AR_SEPARABLE, false>)
                  : (is_2d ? any_kernel<AR_NODAL, true> : any_kernel<AR_NODAL, false>);
    launch(device, kernel, {{unsigned(tiles), unsigned(box_count)}, TILE_THREADS, bytes}, task);
}

} // namespace
