/* The kernels behind base/steps.h. Each item takes a thread. */
#pragma once

#include "gpu/base/kernels.cuh"

namespace {

template <typename Task, void (*STEP)(const Task *, int64_t)>
__global__ void step_kernel(const __grid_constant__ Task task, int64_t count) {
    for (int64_t i = thread_index(); i < count; i += thread_count())
        STEP(&task, i);
}

template <typename Task, int64_t (*STEP)(const Task *, int64_t)>
__global__ void count_kernel(const __grid_constant__ Task task, int64_t count, int64_t *total) {
    int64_t mine = 0;
    for (int64_t i = thread_index(); i < count; i += thread_count())
        mine += STEP(&task, i);
    add_to_word(total, mine);
}

#define DEFINE_STEP(name, type)                                                                    \
    void name(ar_device *device, const type *task, int64_t count) {                                \
        launch(device, step_kernel<type, ar_##name>,                                               \
               {unsigned(std::min<int64_t>(ar_ceil_div(count, BLOCK), 1 << 20)), BLOCK}, *task,    \
               count);                                                                             \
    }

#define DEFINE_COUNT(name, type)                                                                   \
    int64_t name(ar_device *device, const type *task, int64_t count) {                             \
        int64_t *total = begin_result<int64_t>(device);                                            \
        launch_strided(device, count_kernel<type, ar_##name>, ar_ceil_div(count, BLOCK), BLOCK, 0, \
                       *task, count, total);                                                       \
        const int64_t found = end_result(device, total);                                           \
        return ar_failed(device) ? 0 : found;                                                      \
    }

} // namespace
