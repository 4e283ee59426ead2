/* The loops behind base/loops.h, as kernels. Each index takes a thread. */
#pragma once

#include "gpu/base/kernels.cuh"

namespace {

template <typename Task, void (*STEP)(const Task *, int64_t)>
__global__ void step_kernel(const __grid_constant__ Task task, int64_t count) {
    for (int64_t i = thread_index(); i < count; i += thread_count())
        STEP(&task, i);
}

template <typename Word>
__global__ void word_sum_kernel(int64_t count, const __grid_constant__ Word word, int64_t *total) {
    uint64_t mine = 0;
    for (int64_t i = thread_index(); i < count; i += thread_count())
        mine += word(i);
    add_to_word(total, mine);
}

template <typename Word> uint64_t word_sum(ar_device *device, int64_t count, Word word) {
    int64_t *total = begin_result<int64_t>(device);
    launch_strided(device, word_sum_kernel<Word>, ar_ceil_div(count, BLOCK), BLOCK, 0, count, word,
                   total);
    return uint64_t(end_result(device, total));
}

template <typename Body>
__global__ void cells_kernel(int64_t rows, int columns, int bits, Body body) {
    for (int64_t row = thread_index() >> bits; row < rows; row += thread_count() >> bits)
#pragma unroll 4
        for (int column = threadIdx.x & ((1 << bits) - 1); column < columns; column += 1 << bits)
            body(row, column);
}

/* A row takes as many lanes as its columns can use. */
template <typename Body> void for_cells(ar_device *device, int64_t rows, int columns, Body body) {
    int bits = 0;
    while (bits < 5 && 1 << bits < columns)
        bits++;
    launch_strided(device, cells_kernel<Body>, ar_ceil_div(rows << bits, BLOCK), BLOCK, 0, rows,
                   columns, bits, body);
}

} // namespace

#define FOR_EACH(device, i, count, work, ...)                                                      \
    for_each(device, count, [=] __device__(int64_t i) { __VA_ARGS__; })
#define FOR_CELLS(device, row, rows, column, columns, ...)                                         \
    for_cells(device, rows, columns, [=] __device__(int64_t row, int column) { __VA_ARGS__; })
#define LARGEST(device, i, count, work, ...)                                                       \
    max_each(device, count, [=] __device__(int64_t i) { return int64_t(__VA_ARGS__); })
#define WORD_SUM(device, i, count, work, ...)                                                      \
    word_sum(device, count, [=] __device__(int64_t i) { return uint64_t(__VA_ARGS__); })
#define EXACT_SUM(device, i, count, work, ...)                                                     \
    sum_each(device, count, [=] __device__(int64_t i) { return double(__VA_ARGS__); })
#define ADD_EACH(device, total, i, count, work, ...)                                               \
    add_each(device, count, total, [=] __device__(int64_t i) { return double(__VA_ARGS__); })

#define DEFINE_STEP(name, type)                                                                    \
    static void name(ar_device *device, const type *task, int64_t count) {                         \
        launch(device, step_kernel<type, ar_##name>,                                               \
               {unsigned(std::min<int64_t>(ar_ceil_div(count, BLOCK), 1 << 20)), BLOCK}, *task,    \
               count);                                                                             \
    }

#define DEFINE_LONG_STEP DEFINE_STEP

#define DEFINE_COUNT(name, type)                                                                   \
    static int64_t name(ar_device *device, const type *given, int64_t count) {                     \
        const type task = *given;                                                                  \
        const uint64_t found = WORD_SUM(device, i, count, 1, ar_##name(&task, i));                 \
        return ar_failed(device) ? 0 : int64_t(found);                                             \
    }
