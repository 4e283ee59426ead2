/* Generators, conversions, checks and digests: one independent formula for each item. */
#include "base/arithmetic.h"
#include "base/array_steps.h"
#include "gpu/base/steps.cuh"

namespace {

ar_arithmetic_fault check_arithmetic(ar_device *device, ar_test_operands operands) {
    return ar_arithmetic_fault(max_each(
        device, 1, [=] __device__(int64_t) { return int(ar_find_arithmetic_fault(operands)); }));
}

void generate(ar_device *device, const ar_generator *generator, int64_t first, int64_t count,
              void *out) {
    for_each(device, count, [=, g = *generator] __device__(int64_t i) {
        static_cast<real *>(out)[i] = ar_generated_item(&g, first + i);
    });
    if (generator->pattern != AR_TOPICS || count == 0) return;
    const int64_t columns = generator->columns;
    real *rows = static_cast<real *>(out);
    for (int64_t apart = 1; apart < columns; apart *= 2)
        for_each(device, count, [=] __device__(int64_t i) {
            ar_turn_pair(rows + i - i % columns, columns, i % columns, apart);
        });
    for_each(device, count / columns,
             [=] __device__(int64_t row) { ar_normalise_row(rows + row * columns, int(columns)); });
}

void generate_tones(ar_device *device, const ar_tone_generator *generator, int64_t first,
                    int64_t count, void *out) {
    const int64_t first_run = first / AR_TONE_RUN;
    const int64_t runs = count ? ar_ceil_div(first + count, AR_TONE_RUN) - first_run : 0;
    for_each(device, runs, [=, g = *generator] __device__(int64_t i) {
        ar_generate_tone_run(&g, first_run + i, first, count, static_cast<real *>(out));
    });
}

void generate_laplacian(ar_device *device, const ar_laplacian *laplacian) {
    for_each(device, laplacian->rows + 1,
             [l = *laplacian] __device__(int64_t row) { ar_laplacian_row(&l, row); });
}

void convert(ar_device *device, const void *in, int64_t count, void *out) {
    for_each(device, count, [=] __device__(int64_t i) {
        static_cast<real *>(out)[i] = real(static_cast<const other_real *>(in)[i]);
    });
}

void scale(ar_device *device, const void *in, int64_t count, double factor, void *out) {
    for_each(device, count, [=] __device__(int64_t i) {
        static_cast<real *>(out)[i] = real(static_cast<const real *>(in)[i] * factor);
    });
}

/* A thread looks at its items one by one only if their range shows that one is not allowed. */
__global__ void range_kernel(const real *in, int64_t first, int64_t count, ar_interval allowed,
                             ar_extremes *all) {
    constexpr int TOGETHER = 8;
    real least = NAN, most = NAN;
    bool has_nan = false;
    const int64_t start = thread_index() / WARP * WARP * TOGETHER + threadIdx.x % WARP;
    const auto for_own_items = [&](auto see) {
        for (int64_t run = start; run < count; run += thread_count() * TOGETHER) {
            const int last = int(min(count - 1 - run, int64_t(WARP * TOGETHER)));
            real x[TOGETHER];
#pragma unroll
            for (int i = 0; i < TOGETHER; i++)
                x[i] = (in + run)[min(i * WARP, last)];
#pragma unroll
            for (int i = 0; i < TOGETHER; i++)
                see(x[i], run + min(i * WARP, last));
        }
    };
    for_own_items(
        [&](real x, int64_t) { least = fmin(least, x), most = fmax(most, x), has_nan |= x != x; });
    ar_extremes mine = AR_NO_EXTREMES;
    if (least < allowed.least || most > allowed.most || (has_nan && !allowed.nan))
        for_own_items([&](real x, int64_t i) { ar_widen_extremes(&mine, x, first + i, allowed); });
    else if (least <= most)
        ar_widen_extremes(&mine, least, 0, allowed), ar_widen_extremes(&mine, most, 0, allowed);
    raise_word(&all->most, mine.most);
    raise_word(&all->negated_least, mine.negated_least);
    raise_word(&all->negated_violation, mine.negated_violation);
}

ar_extremes find_extremes(ar_device *device, const void *in, int64_t first, int64_t count,
                          ar_interval allowed) {
    const ar_extremes empty = AR_NO_EXTREMES;
    ar_extremes *all = begin_result<ar_extremes>(device);
    ar_copy(device, all, &empty, sizeof empty);
    launch_strided(device, range_kernel, ar_ceil_div(count, BLOCK), BLOCK, 0,
                   static_cast<const real *>(in), first, count, allowed, all);
    return ar_failed(device) ? empty : end_result(device, all);
}

__global__ void magnitudes_kernel(const real *in, int64_t count, ar_magnitudes *all) {
    ar_magnitudes mine = {};
#pragma unroll 4
    for (int64_t i = thread_index(); i < count; i += thread_count())
        ar_widen_magnitudes(&mine.most, &mine.least_from_top, in[i]);
    raise_word(&all->most, mine.most);
    raise_word(&all->least_from_top, mine.least_from_top);
}

ar_magnitudes find_magnitudes(ar_device *device, const void *in, int64_t count) {
    ar_magnitudes *all = begin_result<ar_magnitudes>(device);
    launch_strided(device, magnitudes_kernel, ar_ceil_div(count, BLOCK), BLOCK, 0,
                   static_cast<const real *>(in), count, all);
    return end_result(device, all);
}

__global__ void digest_kernel(const real *in, int64_t first, int64_t count, bool integers,
                              int64_t *total) {
    uint64_t mine = 0;
    for (int64_t i = thread_index(); i < count; i += thread_count())
        mine += ar_digest_item(in[i], first + i, integers);
    add_to_word(total, mine);
}

uint64_t digest(ar_device *device, const void *in, int64_t first, int64_t count, bool integers) {
    int64_t *total = begin_result<int64_t>(device);
    launch_strided(device, digest_kernel, ar_ceil_div(count, BLOCK), BLOCK, 0,
                   static_cast<const real *>(in), first, count, integers, total);
    return uint64_t(end_result(device, total));
}

void stream(ar_device *device, const void *in, int64_t bytes) {
    max_each(device, bytes / 16, [=] __device__(int64_t i) {
        const uint4 words = static_cast<const uint4 *>(in)[i];
        return words.x ^ words.y ^ words.z ^ words.w;
    });
}

DEFINE_STEP(relabel, ar_relabelling)
DEFINE_STEP(next_label, ar_relabelling)

} // namespace

const ar_array_kernels AR_VARIANT(ar_array_kernels) = {
    .check_arithmetic = check_arithmetic,
    .generate = generate,
    .generate_tones = generate_tones,
    .generate_laplacian = generate_laplacian,
    .convert = convert,
    .find_magnitudes = find_magnitudes,
    .scale = scale,
    .find_extremes = find_extremes,
    .digest = digest,
    .stream = stream,
    .relabel = relabel,
    .next_label = next_label,
};
