/* Many iterations of CG in one kernel, for a matrix so small that launches would take longer than
 * the work. The steps are those of src/krylov/cg.c. Each block rounds the sums and updates its own
 * copy of the scalars, so an iteration needs three barriers across the grid. */
#pragma once

#include "gpu/krylov/dots.cuh"
#include "gpu/sparse/slices.cuh"

namespace {

constexpr int64_t LARGEST_SMALL_CG = 1 << 21; /* entries */

struct SmallCg {
    ar_matrix m;
    ar_krylov_vectors k;
    ar_dot_request squares;
    ar_dots *sums; /* a cleared one for each of the reductions to come */
    int iterations;
};

/* Makes this thread's items, and gives every block's first thread the totals that are asked for. */
template <typename Make>
__device__ __forceinline__ void total_items(int64_t count, const ar_dot_request &request,
                                            double totals[AR_DOTS], Make make) {
    __shared__ ar_sum limbs[AR_DOTS];
    sum_items(count, request, limbs, make);
    cooperative_groups::this_grid().sync();
    if (const int dot = threadIdx.x / WARP; dot < AR_DOTS) {
        for (int i = threadIdx.x % WARP; i < AR_SUM_WORDS; i += WARP)
            reinterpret_cast<int64_t *>(limbs + dot)[i] =
                __ldcg(reinterpret_cast<const int64_t *>(request.dots->sums + dot) + i);
        __syncwarp();
        totals[dot] = warp_sum_value(limbs[dot]);
    }
    __syncthreads();
}

__global__ __launch_bounds__(BLOCK) void small_cg_kernel(const SmallCg t) {
    __shared__ ar_krylov_scalars scalars;
    __shared__ double totals[AR_DOTS];
    if (threadIdx.x == 0) scalars = *t.k.scalars;
    __syncthreads();
    ar_krylov_vectors k = t.k;
    k.scalars = &scalars;
    const auto update_scalars = [&](ar_scalar_step step) {
        if (threadIdx.x == 0) {
            __threadfence_block(); /* or the other threads would share its first load, and race */
            ar_update_scalars(&scalars, step, totals);
        }
        __syncthreads();
    };
    const real *p = static_cast<const real *>(k.p);
    ar_dot_request curvature = {.product = true}, residual = t.squares;
    residual.product = true;
    for (int turn = 0; turn < t.iterations && !scalars.halted; turn++) {
        curvature.dots = t.sums + 2 * turn, residual.dots = curvature.dots + 1;
        ar_step_factors f = ar_factors_of(&k);
        for (int64_t i = thread_index(); i < k.count; i += thread_count())
            ar_vector_item(&k, f, AR_CG_DIRECTION, i);
        cooperative_groups::this_grid().sync();

        total_items(k.count, curvature, totals, [&](int64_t i) {
            const real sum = slice_sum(t.m, i, p);
            return i < k.count ? ar_dot_item{static_cast<real *>(k.v)[i] = sum, p[i]}
                               : ar_dot_item{};
        });
        update_scalars(AR_CG_ALPHA);

        f = ar_factors_of(&k);
        total_items(k.count, residual, totals, [&](int64_t i) {
            return i < k.count ? ar_vector_item(&k, f, AR_UPDATE_R, i) : ar_dot_item{};
        });
        update_scalars(AR_CG_BETA);
    }
    /* Without an iteration there was no barrier, and another block may still be reading them. */
    if (thread_index() == 0 && scalars.iteration != t.k.scalars->iteration) *t.k.scalars = scalars;
}

bool iterate_cg(ar_device *device, const ar_matrix *m, const ar_krylov_vectors *k,
                const ar_dot_request *squares, int64_t iterations) {
    if (m->segment_count || m->csr.entries > LARGEST_SMALL_CG) return false;
    auto *sums =
        static_cast<ar_dots *>(ar_zeroed(device, AR_BACKEND, 2 * AR_MOST_QUEUED, sizeof(ar_dots)));
    launch_cooperative(
        device, small_cg_kernel,
        std::min<int64_t>(ar_ceil_div(k->count, BLOCK), 2 * gpu_of(device).multiprocessors), BLOCK,
        SmallCg{*m, *k, *squares, sums, int(iterations)});
    ar_free(device, sums);
    return true;
}

} // namespace
