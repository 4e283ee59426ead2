/* The CPU back end: plain memory, nothing queued, and kernels for the widest vector unit. */
#include "base/box.h"
#include "base/host_memory.h"

#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { BYTES_FOR_A_THREAD = 1 << 20 };

static void describe(ar_device *device, int index, ar_identity *identity) {
    (void)index;
    snprintf(identity->name, sizeof identity->name, "CPU (%s)", device->backend->unit_name);
}

static void nothing(ar_device *device) {
    (void)device;
}

static void no_mark(const char *name) {
    (void)name;
}

static void *allocate(ar_device *device, ar_space space, int64_t bytes) {
    (void)device, (void)space;
    return ar_host_allocate(bytes);
}

static void release(ar_device *device, ar_space space, void *block) {
    (void)device, (void)space;
    free(block);
}

static int64_t free_bytes(ar_device *device) {
    (void)device;
    return ar_host_free_bytes();
}

static bool pin(void *start, int64_t bytes) {
    (void)start, (void)bytes;
    return false;
}

/* Threads copy and fill their own parts, so that pages land on the socket that will use them. */
static void copy(ar_device *device, void *to, const void *from, int64_t bytes) {
    if (bytes <= BYTES_FOR_A_THREAD) {
        memcpy(to, from, bytes);
        return;
    }
#pragma omp parallel num_threads(device->threads)
    {
        const ar_range part = ar_share(bytes, omp_get_thread_num(), omp_get_num_threads());
        memcpy(ar_offset(to, part.begin), ar_offset(from, part.begin), part.end - part.begin);
    }
}

static void fill(ar_device *device, void *to, int byte, int64_t bytes) {
    if (bytes <= BYTES_FOR_A_THREAD) {
        memset(to, byte, bytes);
        return;
    }
#pragma omp parallel num_threads(device->threads)
    {
        const ar_range part = ar_share(bytes, omp_get_thread_num(), omp_get_num_threads());
        memset(ar_offset(to, part.begin), byte, part.end - part.begin);
    }
}

static void copy_boxes(ar_device *device, void *to, const void *from, const ar_box_copy *copies,
                       int count, int64_t most_bytes, int unit) {
#pragma omp parallel num_threads(device->threads) if (most_bytes > BYTES_FOR_A_THREAD)
    for (const ar_box_copy *c = copies; c < copies + count; c++) {
#pragma omp for collapse(2) nowait
        for (int64_t k = 0; k < c->planes; k++)
            for (int64_t j = 0; j < c->rows; j++)
                memcpy(ar_offset(to, c->to.offset + j * c->to.row + k * c->to.plane),
                       ar_offset(from, c->from.offset + j * c->from.row + k * c->from.plane),
                       c->row_bytes);
    }
    (void)unit;
}

static void use_queue(ar_device *device, ar_queue queue) {
    (void)device, (void)queue;
}

#define DEFINE_BACKEND(name)                                                                       \
    static const ar_backend name = {                                                               \
        .memory = ANYRANK_HOST,                                                                    \
        .unit = AR_UNIT_##name,                                                                    \
        .unit_name = #name,                                                                        \
        .open = describe,                                                                          \
        .close = nothing,                                                                          \
        .activate = nothing,                                                                       \
        .allocate = allocate,                                                                      \
        .release = release,                                                                        \
        .free_bytes = free_bytes,                                                                  \
        .pin = pin,                                                                                \
        .copy = copy,                                                                              \
        .fill = fill,                                                                              \
        .wait = nothing,                                                                           \
        .copy_boxes = copy_boxes,                                                                  \
        .use_queue = use_queue,                                                                    \
        .follow = nothing,                                                                         \
        .thread_copy = copy,                                                                       \
        .thread_wait = nothing,                                                                    \
        .mark = no_mark,                                                                           \
    }

DEFINE_BACKEND(baseline);

#ifdef AR_HAVE_X86_UNITS
DEFINE_BACKEND(avx2);
DEFINE_BACKEND(avx512);

const ar_backend *ar_cpu_backend(void) {
    const char *widest = getenv("ANYRANK_CPU_UNIT");
    if (!widest) widest = avx512.unit_name;
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") ||
        strcmp(widest, baseline.unit_name) == 0)
        return &baseline;
    if (!__builtin_cpu_supports("avx512dq") || !__builtin_cpu_supports("avx512vl") ||
        !__builtin_cpu_supports("avx512bw") || strcmp(widest, avx2.unit_name) == 0)
        return &avx2;
    return &avx512;
}
#else
const ar_backend *ar_cpu_backend(void) {
    return &baseline;
}
#endif
