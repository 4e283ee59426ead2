/* Dense transforms through cuFFT, and the steps about them. */
#include "gpu/base/libraries.cuh"
#include "gpu/base/loops.cuh"
#include "gpu/sfft/frames.cuh"
#include "gpu/sfft/top_lines.cuh"
#include "sfft/four_step.h"
#include "sfft/picking.h"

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

    if (!require(device, cufft(), "cuFFT")) return nullptr;
    ar_cached_plan &plan = gpu.plans[gpu.plans_made++ % AR_COUNT(gpu.plans)];
    if (plan.key[0]) CUFFT(Destroy)(plan.handle);
    plan = {};
    if (!check(device, CUFFT(Create)(&plan.handle))) return nullptr;
    long long length = t.length, results = t.is_complex ? t.length : t.length / 2 + 1;
    if (check(device, CUFFT(SetAutoAllocation)(plan.handle, 0)) &&
        check(device, CUFFT(MakePlanMany64)(plan.handle, 1, &length, &length, t.stride, t.apart,
                                            &results, t.stride, t.is_complex ? t.apart : results,
                                            kind_of(t.is_complex), t.count, &plan.work_bytes)) &&
        check(device, CUFFT(SetStream)(plan.handle, gpu.stream)) && finish_set_up(device)) {
        std::copy(key, key + 4, plan.key);
        return &plan;
    }
    CUFFT(Destroy)(plan.handle);
    return nullptr;
}

void transform(ar_device *device, const ar_transforms *t, const void *in, void *out) {
    const ar_cached_plan *plan = ar_failed(device) || !t->count ? nullptr : plan_for(device, *t);
    void *work = plan ? ar_allocate(device, AR_BACKEND, int64_t(plan->work_bytes), 1) : nullptr;
    if (work && check(device, CUFFT(SetWorkArea)(plan->handle, work)))
        check(device, CUFFT(XtExec)(plan->handle, const_cast<void *>(in), out, CUFFT_FORWARD));
    ar_free(device, work);
}

constexpr int SUMMED_BATCHES = 8, SUMMED_RUN = SUMMED_BATCHES * AR_CONDITIONED * WARP;

/* A warp takes runs in turn, and adds to a frame's totals when it leaves that frame. */
template <bool COMPLEX, bool UNDER_WINDOW>
__global__ void sums_kernel(const __grid_constant__ ar_frames f, int64_t runs,
                            ar_frame_sums *sums) {
    ar_frame_sums mine = {};
    const int64_t step = thread_count() / WARP;
    for (int64_t piece = thread_index() / WARP; piece < f.count * runs; piece += step) {
        const int64_t frame = piece / runs;
        ar_add_samples(&f, frame, piece % runs * SUMMED_RUN + threadIdx.x % WARP, WARP,
                       SUMMED_BATCHES, COMPLEX, UNDER_WINDOW, &mine);
        if (piece + step < (frame + 1) * runs) continue;
        ar_frame_sums &total = sums[frame];
        add_across_warp(&total.sum.re, mine.sum.re),
            add_across_warp(&total.moment.re, mine.moment.re);
        if (COMPLEX)
            add_across_warp(&total.sum.im, mine.sum.im),
                add_across_warp(&total.moment.im, mine.moment.im);
        add_across_warp(&total.energy, mine.energy);
        mine = {};
    }
}

void sum_frames(ar_device *device, const ar_frames *f, bool under_window, ar_frame_sums *sums) {
    const int64_t runs = ar_ceil_div(f->length, SUMMED_RUN);
    with_constant<0, 1, 2, 3>(2 * f->is_complex + under_window, [&](auto kind) {
        launch_strided(device, sums_kernel<(kind() & 2) != 0, (kind() & 1) != 0>,
                       ar_ceil_div(f->count * runs, BLOCK / WARP), BLOCK, 0, *f, runs, sums);
    });
}

template <bool COMPLEX, bool WEIGHTED>
__global__ __launch_bounds__(BLOCK,
                             3) void condition_kernel(const __grid_constant__ ar_conditioning c,
                                                      int64_t count) {
    if (thread_index() < count) ar_condition_samples<WEIGHTED>(&c, thread_index(), COMPLEX);
}

void condition(ar_device *device, const ar_conditioning *c, int64_t count) {
    with_constant<0, 1, 2, 3>(2 * c->frames.is_complex + !!c->weights, [&](auto kind) {
        launch(device, condition_kernel<(kind() & 2) != 0, (kind() & 1) != 0>,
               {unsigned(ar_ceil_div(count, BLOCK)), BLOCK}, *c, count);
    });
}

AR_SPECTRUM_STEPS(DEFINE_STEP)
DEFINE_STEP(rank_group, ar_spectra)

} // namespace

const ar_spectrum_kernels AR_VARIANT(ar_spectrum_kernels) = {
    AR_SPECTRUM_STEPS(AR_NAME_STEP) condition, rank_group, pick_lines, transform, sum_frames};
