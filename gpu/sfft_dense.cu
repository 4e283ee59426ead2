/* Dense transforms through cuFFT, and picking their strongest lines. */
#include "gpu/sfft.cuh"

#include <cufftXt.h>

namespace {

bool check(ar_device *device, cufftResult status) {
    return status == CUFFT_SUCCESS ||
           ar_fail(device,
                   status == CUFFT_ALLOC_FAILED ? "out of GPU memory for a dense transform"
                                                : "the GPU failed: cuFFT gave error %d",
                   int(status));
}

constexpr cufftType kind_of(bool is_complex) {
    if (sizeof(real) == 4) return is_complex ? CUFFT_C2C : CUFFT_R2C;
    return is_complex ? CUFFT_Z2Z : CUFFT_D2Z;
}

/* The work area comes from the pool at each use, so a kept plan holds little. */
const ar_cached_plan *plan_for(ar_device *device, const ar_transforms &t) {
    ar_gpu_state &gpu = gpu_of(device);
    const int64_t key[4] = {t.length, t.count, t.stride, kind_of(t.is_complex)};
    for (const ar_cached_plan &plan : gpu.plans)
        if (std::equal(key, key + 4, plan.key)) return &plan;

    ar_cached_plan &plan = gpu.plans[gpu.plans_made++ % AR_COUNT(gpu.plans)];
    if (plan.key[0]) cufftDestroy(plan.handle);
    plan = {};
    if (!check(device, cufftCreate(&plan.handle))) return nullptr;
    long long length = t.length, results = t.is_complex ? t.length : t.length / 2 + 1;
    if (check(device, cufftSetAutoAllocation(plan.handle, 0)) &&
        check(device, cufftMakePlanMany64(plan.handle, 1, &length, &length, t.stride, t.apart,
                                          &results, t.stride, t.is_complex ? t.apart : results,
                                          kind_of(t.is_complex), t.count, &plan.work_bytes)) &&
        check(device, cufftSetStream(plan.handle, gpu.stream))) {
        std::copy(key, key + 4, plan.key);
        return &plan;
    }
    cufftDestroy(plan.handle);
    return nullptr;
}

constexpr int SUMMED_RUN = 4096;

__global__ void sums_kernel(ar_frames f, int64_t runs, ar_frame_sums *sums) {
    ar_frame_sums mine = {};
    const int64_t step = thread_count() / WARP;
    for (int64_t piece = thread_index() / WARP; piece < f.count * runs; piece += step) {
        const int64_t frame = piece / runs, start = piece % runs * SUMMED_RUN;
        const int count = int(min(f.length - start, int64_t(SUMMED_RUN)));
#pragma unroll 4
        for (int i = threadIdx.x % WARP; i < count; i += WARP) {
            const ar_complex x =
                ar_item(f.segment.data, frame * f.hop + start + i, f.segment.is_complex);
            mine.sum = ar_add_scaled(mine.sum, 1, x);
            mine.energy += ar_power(x);
        }
        if (piece + step < (frame + 1) * runs) continue;
        add_across_warp(&sums[frame].sum.re, mine.sum.re);
        add_across_warp(&sums[frame].sum.im, mine.sum.im);
        add_across_warp(&sums[frame].energy, mine.energy);
        mine = {};
    }
}

/* Few groups reach the threshold, so each that does gets a whole warp. */
__global__ void collect_kernel(ar_spectra s, int64_t groups, const ar_ranked_bin *maxima,
                               const ar_ranked_bin *thresholds, ar_line *lines, int64_t room,
                               unsigned long long *found) {
    for (int64_t i = thread_index() / WARP; i < s.count * groups; i += thread_count() / WARP) {
        const int64_t spectrum = i / groups;
        const ar_ranked_bin threshold = thresholds[spectrum];
        if (!ar_reaches(maxima[i], threshold)) continue;
        for (int64_t bin = i % groups + threadIdx.x % WARP * groups; bin < s.bins;
             bin += WARP * groups) {
            if (!ar_reaches(ar_rank_bin(&s, spectrum, bin), threshold)) continue;
            const int64_t slot = int64_t(atomicAdd(found, 1));
            if (slot < room) lines[slot] = ar_line_at(&s, spectrum, bin);
        }
    }
}

} // namespace

void AR_VARIANT(ar_transform_frames)(ar_device *device, const ar_transforms *t, const void *in,
                                     void *out) {
    const ar_cached_plan *plan = ar_failed(device) ? nullptr : plan_for(device, *t);
    void *work = plan ? ar_allocate(device, AR_BACKEND, int64_t(plan->work_bytes), 1) : nullptr;
    if (work && check(device, cufftSetWorkArea(plan->handle, work)))
        check(device, cufftXtExec(plan->handle, const_cast<void *>(in), out, CUFFT_FORWARD));
    ar_free(device, work);
}

void AR_VARIANT(ar_sum_frames)(ar_device *device, const ar_frames *f, ar_frame_sums *sums) {
    const int64_t runs = ar_ceil_div(f->length, SUMMED_RUN);
    launch_strided(device, sums_kernel, ar_ceil_div(f->count * runs, BLOCK / WARP), BLOCK, 0, *f,
                   runs, sums);
}

void AR_VARIANT(ar_condition_frames)(ar_device *device, const ar_frames *frames,
                                     const ar_conditioning *conditioning, void *out) {
    for_each(device, frames->count * frames->length,
             [=, f = *frames, c = *conditioning] __device__(int64_t i) {
                 ar_condition_sample(&f, &c, i / f.length, i % f.length, static_cast<real *>(out));
             });
}

void AR_VARIANT(ar_find_leaders)(ar_device *device, const ar_spectra *spectra, int64_t groups,
                                 ar_ranked_bin *maxima) {
    for_each(device, spectra->count * groups, [=, s = *spectra] __device__(int64_t i) {
        const int64_t spectrum = i / groups;
        ar_ranked_bin best = {-1, i % groups};
#pragma unroll 8
        for (int64_t bin = i % groups; bin < s.bins; bin += groups) {
            const ar_ranked_bin next = ar_rank_bin(&s, spectrum, bin);
            if (next.power > best.power) best = next;
        }
        maxima[i] = best;
    });
}

int64_t AR_VARIANT(ar_collect_lines)(ar_device *device, const ar_spectra *s, int64_t groups,
                                     const ar_ranked_bin *maxima, const ar_ranked_bin *thresholds,
                                     ar_line *lines, int64_t room) {
    auto *found = begin_result<unsigned long long>(device);
    launch_strided(device, collect_kernel, ar_ceil_div(s->count * groups, BLOCK / WARP), BLOCK, 0,
                   *s, groups, maxima, thresholds, lines, room, found);
    return int64_t(end_result(device, found));
}
