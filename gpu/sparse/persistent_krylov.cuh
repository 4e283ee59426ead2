/* Repeats a Krylov method's recorded iteration within one kernel, for a matrix so small that
 * launches would take longer than the work. Each block rounds the sums and updates its own copy of
 * the scalars, so a stage needs one barrier across the grid. */
#pragma once

#include "gpu/krylov/dots.cuh"
#include "gpu/sparse/slices.cuh"

#include <cooperative_groups.h>

namespace {

constexpr int64_t MOST_PERSISTENT_ENTRIES = 1 << 21;

struct PersistentTask {
    ar_matrix m;
    ar_krylov_vectors k;
    ar_recorded_iteration iteration;
    ar_dots *sums; /* a cleared one for each stage to come */
    int turns;
};

/* Each block rounds the totals for itself, once all blocks have added to them. */
__device__ void update_scalars(ar_krylov_scalars *scalars, ar_scalar_step step, const ar_dots *dots,
                               ar_sum limbs[AR_DOTS]) {
    __shared__ double totals[AR_DOTS];
    if (const int dot = threadIdx.x / WARP; dot < AR_DOTS) {
        for (int i = threadIdx.x % WARP; i < AR_SUM_WORDS; i += WARP)
            reinterpret_cast<int64_t *>(limbs + dot)[i] =
                __ldcg(reinterpret_cast<const int64_t *>(dots->sums + dot) + i);
        __syncwarp();
        totals[dot] = warp_sum_value(limbs[dot]);
    }
    __syncthreads();
    if (threadIdx.x == 0) {
        __threadfence_block(); /* or the other threads would share its first load, and race */
        ar_update_scalars(scalars, step, totals);
    }
    __syncthreads();
}

__global__
__launch_bounds__(BLOCK) void persistent_kernel(const __grid_constant__ PersistentTask t) {
    __shared__ ar_krylov_scalars scalars;
    __shared__ ar_sum limbs[AR_DOTS];
    if (threadIdx.x == 0) scalars = *t.k.scalars;
    __syncthreads();
    if (scalars.halted) return;
    ar_krylov_vectors k = t.k;
    k.scalars = &scalars;
    for (int done = 0, next = 0; done < t.turns * t.iteration.count && !scalars.halted; done++) {
        const ar_krylov_stage stage = t.iteration.stages[next];
        next = next + 1 < t.iteration.count ? next + 1 : 0;
        const ar_step_factors f = ar_factors_of(&k);
        const auto make = [&](int64_t i) {
            if (!stage.in)
                return i < k.count ? ar_vector_item(&k, f, stage.vector_step, i) : ar_dot_item{};
            const real partner = ar_item_or_zero(stage.request.partner, min(i, k.count - 1));
            const real sum = slice_sum(t.m, i, static_cast<const real *>(stage.in));
            return i < k.count ? ar_dot_item{static_cast<real *>(stage.out)[i] = sum, partner}
                               : ar_dot_item{};
        };
        ar_dot_request request = stage.request;
        request.dots = t.sums + done;
        if (stage.request.dots)
            sum_items(k.count, request, limbs, make);
        else
            for (int64_t i = thread_index(); i / WARP * WARP < k.count; i += thread_count())
                make(i);
        cooperative_groups::this_grid().sync();
        if (stage.request.dots) update_scalars(&scalars, stage.scalar_step, request.dots, limbs);
    }
    if (thread_index() == 0) *t.k.scalars = scalars;
}

bool repeat_iteration(ar_device *device, const ar_matrix *m, const ar_krylov_vectors *k,
                      const ar_recorded_iteration *iteration, int64_t turns) {
    if (m->segment_count || m->csr.entries > MOST_PERSISTENT_ENTRIES) return false;
    auto *sums = static_cast<ar_dots *>(
        ar_zeroed(device, AR_BACKEND, iteration->count * AR_MOST_QUEUED, sizeof(ar_dots)));
    launch_cooperative(
        device, persistent_kernel,
        std::min<int64_t>(ar_ceil_div(k->count, BLOCK), 2 * gpu_of(device).multiprocessors), BLOCK,
        PersistentTask{*m, *k, *iteration, sums, int(turns)});
    ar_free(device, sums);
    return true;
}

} // namespace
