/* The ranges of arrays. */
#include "base/array_steps.h"
#include "gpu/base/kernels.cuh"

namespace {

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

__global__ void magnitudes_kernel(const real *in, int64_t count, ar_magnitudes *all) {
    ar_magnitudes mine = {};
#pragma unroll 4
    for (int64_t i = thread_index(); i < count; i += thread_count())
        ar_widen_magnitudes(&mine.most, &mine.least_from_top, in[i]);
    raise_word(&all->most, mine.most);
    raise_word(&all->least_from_top, mine.least_from_top);
}

} // namespace

ar_extremes AR_VARIANT(ar_find_extremes)(ar_device *device, const void *in, int64_t first,
                                         int64_t count, ar_interval allowed) {
    const ar_extremes empty = AR_NO_EXTREMES;
    ar_extremes *all = begin_result<ar_extremes>(device);
    ar_copy(device, all, &empty, sizeof empty);
    launch_strided(device, range_kernel, ar_ceil_div(count, BLOCK), BLOCK, 0,
                   static_cast<const real *>(in), first, count, allowed, all);
    return ar_failed(device) ? empty : end_result(device, all);
}

ar_magnitudes AR_VARIANT(ar_find_magnitudes)(ar_device *device, const void *in, int64_t count) {
    ar_magnitudes *all = begin_result<ar_magnitudes>(device);
    launch_strided(device, magnitudes_kernel, ar_ceil_div(count, BLOCK), BLOCK, 0,
                   static_cast<const real *>(in), count, all);
    return end_result(device, all);
}

void AR_VARIANT(ar_stream)(ar_device *device, const void *in, int64_t bytes) {
    max_each(device, bytes / 16, [=] __device__(int64_t i) {
        const uint4 words = static_cast<const uint4 *>(in)[i];
        return words.x ^ words.y ^ words.z ^ words.w;
    });
}
