/* A kernel that makes a vector's items, and adds up the dot products that are asked for. */
#pragma once

#include "gpu/base/kernels.cuh"
#include "krylov/steps.h"

namespace {

/* Whole warps go past the end together, so `make` must test its index. */
template <typename Make>
__device__ __forceinline__ void sum_items(int64_t count, const ar_dot_request &request,
                                          ar_sum limbs[AR_DOTS], Make make) {
    BlockSum sums[] = {BlockSum(&limbs[0]), BlockSum(&limbs[1]), BlockSum(&limbs[2])};
    for (int64_t i = thread_index(); i / WARP * WARP < count; i += thread_count()) {
        const double weight = ar_row_weight(&request, min(i, count - 1));
        const ar_dot_item item = make(i);
#pragma unroll
        for (int dot = 0; dot < AR_DOTS; dot++)
            if (ar_wants_dot(&request, dot))
                sums[dot].add(ar_dot_term(&request, dot, item, weight));
    }
#pragma unroll
    for (int dot = 0; dot < AR_DOTS; dot++)
        if (ar_wants_dot(&request, dot)) sums[dot].finish(&request.dots->sums[dot]);
}

/* A thread calls prepare() once, and then what it returned for each of its items. */
template <bool SUMS, int RESIDENT, typename Prepare>
__global__
__launch_bounds__(BLOCK, RESIDENT) void items_kernel(int64_t count, const ar_dot_request request,
                                                     const __grid_constant__ Prepare prepare) {
    if (is_set(request.halted)) return;
    const auto make = prepare();
    if constexpr (SUMS) {
        __shared__ ar_sum limbs[AR_DOTS];
        sum_items(count, request, limbs, make);
    } else {
        for (int64_t i = thread_index(); i / WARP * WARP < count; i += thread_count())
            make(i);
    }
}

/* Unless they add up dot products, blocks have THREADS threads, and RESIDENT x BLOCK of those fit
 * on a multiprocessor. */
template <int RESIDENT = 4, int THREADS = BLOCK, typename Prepare>
void for_items(ar_device *device, int64_t count, const ar_dot_request &request, Prepare prepare) {
    const int64_t blocks = ar_ceil_div(count, BLOCK);
    if (request.dots)
        launch_strided(device, items_kernel<true, 3, Prepare>, blocks, BLOCK, 0, count, request,
                       prepare);
    else
        launch(device, items_kernel<false, RESIDENT, Prepare>,
               {unsigned(std::min<int64_t>(blocks, 1 << 16) * (BLOCK / THREADS)), THREADS}, count,
               request, prepare);
}

} // namespace
