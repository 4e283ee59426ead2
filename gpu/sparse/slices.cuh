/* A warp's product with one slice of a matrix. sparse/matrix_kernels.h describes the layout. */
#pragma once

#include "gpu/base/kernels.cuh"
#include "sparse/matrix_rows.h"

namespace {

static_assert(int(AR_ROW_LANES) == WARP);

constexpr int SLICE_BATCH = 8;

/* All of a batch's loads are issued before the first is needed. */
__device__ __forceinline__ real add_batch(const real (&factors)[SLICE_BATCH],
                                          const int32_t (&places)[SLICE_BATCH], int count,
                                          const real *x, real sum) {
    real items[SLICE_BATCH];
#pragma unroll
    for (int i = 0; i < SLICE_BATCH; i++)
        items[i] = i < count ? x[places[i]] : 0;
#pragma unroll
    for (int i = 0; i < SLICE_BATCH; i++)
        if (i < count) sum = ar_fma(factors[i], items[i], sum);
    return sum;
}

/* All lanes call this, each with its row of the slice, and get that row's sum. */
__device__ __forceinline__ real slice_sum(const ar_matrix &m, int64_t row, const real *x) {
    const int lane = threadIdx.x % WARP;
    const int64_t slice = row / WARP, first_value = __ldg(m.value_starts + slice),
                  first_column = __ldg(m.column_starts + slice);
    const int value_count = int(__ldg(m.value_starts + slice + 1) - first_value),
              column_count = int(__ldg(m.column_starts + slice + 1) - first_column);
    const int length = __ldg(m.lengths + row), own_lane = __ldg(m.lanes + row);
    const real *values = static_cast<const real *>(m.values) + first_value + lane;
    const int32_t *columns = m.columns + first_column;
    real sum = 0, factors[SLICE_BATCH];
    int32_t places[SLICE_BATCH];
    if (column_count != value_count) {
        for (int left = column_count; left > 0; left -= SLICE_BATCH) {
#pragma unroll
            for (int i = 0; i < SLICE_BATCH; i++) {
                places[i] = i < left ? __ldg(columns + i) : 0;
                factors[i] = i < left ? __ldg(values + i * WARP) : 0;
            }
            sum = add_batch(factors, places, left, x + lane, sum);
            columns += SLICE_BATCH, values += SLICE_BATCH * WARP;
        }
        return sum;
    }
    for (int left = length, at = 0; at < value_count; left -= SLICE_BATCH) {
#pragma unroll
        for (int i = 0; i < SLICE_BATCH; i++) {
            places[i] = i < left ? __ldg(columns + lane + at) : 0;
            factors[i] = i < left ? __ldg(values + at) : 0;
            at += __popc(__ballot_sync(ALL_LANES, i < left));
        }
        sum = add_batch(factors, places, left, x, sum);
    }
    return __shfl_sync(ALL_LANES, sum, own_lane);
}

} // namespace
