/* Transforms of lines. A block takes a batch of them in shared memory. Lines too long for that
 * lie in global memory, and all blocks share each of their passes. */
#include "fft/line_transform.h"
#include "fft/tridiagonal.h"
#include "gpu/base/loops.cuh"

namespace {

constexpr int MOST_THREADS = 512, USUAL_BATCH_BYTES = 64 << 10, MOST_SHIFT = 6;

AR_TRANSFORM_STEPS(DEFINE_STEP)
DEFINE_STEP(condense_segment, ar_chains)
DEFINE_STEP(fill_segment, ar_chains)

struct Batches {
    ar_lines lines;
    int shift;      /* a batch has 2^shift lines */
    int pass_count; /* a convolution goes there and back */
    ar_fft_pass passes[2 * AR_MOST_FFT_PASSES];
};

/* In the butterflies neighbouring threads take neighbouring lines. To load and store, they take
 * whatever is adjacent in memory. Without a field, it transforms the chirp. */
__global__ __launch_bounds__(MOST_THREADS) void lines_kernel(const __grid_constant__ Batches task) {
    constexpr int AT_ONCE = 8;
    extern __shared__ ar_point shared_points[];
    const ar_line_transform &t = task.lines.t;
    const int step = blockDim.x >> task.shift, n = int(t.ends.n);
    const int stride = int(task.lines.stride);
    const ar_fft_buffer inner = {shared_points, task.shift,
                                 int(threadIdx.x) & ((1 << task.shift) - 1)};
    const ar_fft_buffer outer = {inner.points, task.shift,
                                 stride == 1 ? int(threadIdx.x) / step : inner.line};
    const int first = stride == 1 ? threadIdx.x % step : threadIdx.x >> task.shift;
    ar_point *chirp = task.lines.field ? nullptr : static_cast<ar_point *>(t.spectrum);
    for (int s = first; chirp && s < t.fft.length; s += step)
        *ar_point_at(outer, s) = chirp[s];
    for (int64_t batch = blockIdx.x; batch << task.shift < task.lines.count; batch += gridDim.x) {
        const int64_t line = (batch << task.shift) + outer.line;
        real *values = ar_line_start(&task.lines, min(line, task.lines.count - 1));
        /* The next batch arrives while this one is transformed. */
        const int64_t next = line + (int64_t(gridDim.x) << task.shift);
        const int in_a_sector = stride == 1 ? 32 / sizeof(real) : 1;
        const real *coming = ar_line_start(&task.lines, min(next, task.lines.count - 1));
        for (int q = first * in_a_sector; q < n && next < task.lines.count; q += step * in_a_sector)
            prefetch_to_l2(coming + q * stride);
#pragma unroll 1
        for (int i = 0; i < task.pass_count; i++) {
            __syncthreads();
            if (i == t.fft.pass_count) {
#pragma unroll 4
                for (int s = threadIdx.x >> task.shift; s < t.fft.length; s += step)
                    ar_convolve_point(&t, inner, s);
                __syncthreads();
            }
            const ar_fft_input in = ar_fft_input_of(&t, i || chirp ? nullptr : values, stride);
            ar_butterflies(&t.fft, &in, {inner.points, task.shift, i ? inner.line : outer.line},
                           task.passes[i], i ? threadIdx.x >> task.shift : first, step);
        }
        __syncthreads();
        if (chirp || line >= task.lines.count) continue;
        int q = first;
        for (; q + (AT_ONCE - 1) * step < n; q += AT_ONCE * step) {
            real results[AT_ONCE];
#pragma unroll
            for (int i = 0; i < AT_ONCE; i++)
                results[i] = ar_result_at(&t, outer, q + i * step);
#pragma unroll
            for (int i = 0; i < AT_ONCE; i++)
                values[(q + i * step) * stride] = results[i];
        }
#pragma unroll 1
        for (; q < n; q += step)
            values[q * stride] = ar_result_at(&t, outer, q);
    }
    for (int s = first; chirp && s < t.fft.length; s += step)
        chirp[s] = *ar_point_at(outer, s);
}

/* Some long lines, and their points. A row of the grid of blocks takes each. */
struct LongLines {
    ar_lines lines;
    int64_t first, points_each;
    ar_point *points;

    __device__ ar_fft_buffer buffer() const {
        return {points + blockIdx.y * points_each, 0, 0};
    }
    __device__ real *values() const {
        return lines.field ? ar_line_start(&lines, first + blockIdx.y) : nullptr;
    }
};

__global__ __launch_bounds__(BLOCK) void long_pass_kernel(const __grid_constant__ LongLines l,
                                                          ar_fft_pass pass, bool loading) {
    const ar_fft_input in =
        ar_fft_input_of(&l.lines.t, loading ? l.values() : nullptr, int(l.lines.stride));
    ar_butterflies(&l.lines.t.fft, &in, l.buffer(), pass, int(thread_index()), int(thread_count()));
}

enum LongStep { LOAD_CHIRP, CONVOLVE, STORE_CHIRP, STORE_RESULTS };

__global__ void long_step_kernel(const __grid_constant__ LongLines l, LongStep step, int count) {
    const ar_line_transform &t = l.lines.t;
    ar_point *chirp = static_cast<ar_point *>(t.spectrum);
    const int i = int(thread_index());
    if (i >= count) return;
    if (step == LOAD_CHIRP) *ar_point_at(l.buffer(), i) = chirp[i];
    if (step == CONVOLVE) ar_convolve_point(&t, l.buffer(), i);
    if (step == STORE_CHIRP) chirp[i] = *ar_point_at(l.buffer(), i);
    if (step == STORE_RESULTS) l.values()[i * l.lines.stride] = ar_result_at(&t, l.buffer(), i);
}

/* As many at a time as stay in the cache. */
void transform_long_lines(ar_device *device, const Batches &task, int64_t bytes_each) {
    constexpr int64_t CACHED_BYTES = 24 << 20;
    const ar_lines &lines = task.lines;
    const ar_fft &fft = lines.t.fft;
    const int64_t most = std::clamp<int64_t>(CACHED_BYTES / bytes_each, 1, lines.count);
    LongLines l = {lines, 0, bytes_each / int64_t(sizeof(ar_point)),
                   static_cast<ar_point *>(ar_allocate(device, AR_BACKEND, most, bytes_each))};
    const auto shape_for = [&](int64_t threads) {
        return Shape{{unsigned(ar_ceil_div(threads, BLOCK)),
                      unsigned(std::min(most, lines.count - l.first))},
                     BLOCK};
    };
    const auto take = [&](LongStep step) {
        const int count = step == STORE_RESULTS ? int(lines.t.ends.n) : fft.length;
        launch(device, long_step_kernel, shape_for(count), l, step, count);
    };
    for (; l.first < lines.count; l.first += most) {
        if (!lines.field) take(LOAD_CHIRP);
        for (int i = 0; i < task.pass_count; i++) {
            if (i == fft.pass_count) take(CONVOLVE);
            launch(device, long_pass_kernel, shape_for(fft.length / task.passes[i].radix), l,
                   task.passes[i], i == 0);
        }
        take(lines.field ? STORE_RESULTS : STORE_CHIRP);
    }
    ar_free(device, l.points);
}

/* Lines across rows come at least a sector's worth at a time, if they fit. A small grid is spread
 * over all multiprocessors. */
void transform_lines(ar_device *device, const ar_lines *lines) {
    Batches task = {*lines};
    for (int way = 0; way < (lines->t.spectrum && lines->field ? 2 : 1); way++)
        for (int i = 0; i < lines->t.fft.pass_count; i++)
            task.passes[task.pass_count++] = ar_pass_number(&lines->t.fft, i, way);
    const auto bytes = [&](int shift) {
        return ar_ceil_div(int64_t(lines->t.fft.length) << shift, 8) * 8 *
               int64_t(sizeof(ar_point));
    };
    const int64_t usual = std::min(USUAL_BATCH_BYTES, device->shared_bytes);
    const auto leaves_enough_batches = [&](int shift) {
        return lines->count >> shift >= 2 * gpu_of(device).multiprocessors ||
               (lines->stride > 1 && sizeof(real) << shift <= 32);
    };
    while (
        lines->field && task.shift < MOST_SHIFT && leaves_enough_batches(task.shift + 1) &&
        bytes(task.shift + 1) <=
            (lines->stride > 1 && sizeof(real) << task.shift < 32 ? device->shared_bytes : usual))
        task.shift++;
    const int64_t batches = ar_ceil_div(lines->count, 1 << task.shift), each = bytes(task.shift);
    if (each > device->shared_bytes) return transform_long_lines(device, task, each);
    launch_strided(device, lines_kernel, batches, each <= USUAL_BATCH_BYTES ? BLOCK : MOST_THREADS,
                   int(each), task);
}

void transform_chirp(ar_device *device, const ar_line_transform *t) {
    const ar_lines chirp = {*t, nullptr, 1, 1};
    transform_lines(device, &chirp);
}

} // namespace

const ar_transform_kernels AR_VARIANT(ar_transform_kernels) = {
    AR_TRANSFORM_STEPS(AR_NAME_STEP) condense_segment, fill_segment, transform_chirp,
    transform_lines};
