/* Walking a box of nodes. A thread takes a short column along axis 2, a few planes at a time, so
 * that its loads overlap and what depends on its place in the plane is computed once. */
#pragma once

#include "gpu/base/kernels.cuh"
#include "grid/subdomain.h"

namespace {

struct Columns {
    unsigned first_i, first_j, width, in_a_plane;
    int64_t first_plane, end_plane, count;
    int height;

    Columns() = default;

    Columns(ar_device *device, const ar_box &nodes, int together) {
        const ar_range *box = nodes.along;
        const auto length = [&](int axis) { return ar_length(box[axis]); };
        first_i = unsigned(box[0].begin), first_j = unsigned(box[1].begin);
        width = unsigned(length(0)), in_a_plane = unsigned(width * length(1));
        first_plane = box[2].begin, end_plane = box[2].end;
        /* A small grid needs all the threads that it can get. */
        const int64_t each = in_a_plane * length(2) / (2048L * gpu_of(device).multiprocessors);
        height = each < 2 ? 1 : each < 128 ? together : 16;
        count = in_a_plane * ar_ceil_div(length(2), height);
    }

    int64_t blocks() const {
        return ar_ceil_div(count, BLOCK);
    }

    /* Calls body(i, j, first plane, end plane) for each of the calling thread's columns. */
    template <typename Body> __device__ void walk(Body body) const {
        for (int64_t column = thread_index(); column < count; column += thread_count()) {
            const int64_t stack = count >> 32 ? column / in_a_plane : unsigned(column) / in_a_plane;
            const unsigned place = unsigned(column - stack * in_a_plane), j = place / width;
            const int64_t plane = first_plane + stack * height;
            body(int(first_i + place - j * width), int(first_j + j), plane,
                 min(plane + height, end_plane));
        }
    }
};

/* The loop behind grid/node_kernels.h. */
template <typename Task, double (*STEP)(const Task *, const ar_site *)>
__global__ void node_kernel(const __grid_constant__ Task task, const Columns columns) {
    __shared__ ar_sum limbs;
    BlockSum sum(&limbs);
    int64_t peak = 0;
    columns.walk([&](int i, int j, int64_t plane, int64_t end) {
        for (; plane < end; plane++) {
            const ar_site site = ar_site_at(&task.a.subdomain, i, j, plane);
            const double term = STEP(&task, &site);
            if (task.sum) sum.add(term);
            peak = max(peak, ar_magnitude_key(term));
        }
    });
    if (task.sum) sum.finish(task.sum);
    if (task.peak) raise_word(task.peak, peak);
}

#define DEFINE_NODE_STEP(name, type)                                                               \
    static void name(ar_device *device, const type *task) {                                        \
        const Columns columns(device, task->box, 4);                                               \
        launch_strided(device, node_kernel<type, ar_##name>, columns.blocks(), BLOCK, 0, *task,    \
                       columns);                                                                   \
    }

} // namespace
