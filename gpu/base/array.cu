/* The ranges of arrays. */
#include "base/array_steps.h"
#include "base/unpack.h"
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

constexpr int PACKED_EACH = 8, PACKED_BITS = BLOCK_BITS + 3;

/* A tile has 2^`row_bits` rows. It is read along whichever axis is contiguous. */
__global__ void pack_kernel(const __grid_constant__ ar_strided_table c, int row_bits,
                            int64_t tiles_down) {
    __shared__ real tile[2][(PACKED_EACH + 1) * BLOCK];
    const int column_bits = PACKED_BITS - row_bits;
    const int64_t top = blockIdx.x % tiles_down << row_bits,
                  left = blockIdx.x / tiles_down << column_bits;
    const auto padded = [](int at) { return at + at / WARP; };
    for (int part = 0; part < c.parts; part++) {
        real x[PACKED_EACH];
        int places[PACKED_EACH];
#pragma unroll
        for (int i = 0; i < PACKED_EACH; i++) {
            const int at = i * BLOCK + threadIdx.x;
            places[i] = c.strides[0] < c.strides[1]
                            ? (at & ((1 << row_bits) - 1)) << column_bits | at >> row_bits
                            : at;
            const int64_t row = min(top + (places[i] >> column_bits), c.rows - 1),
                          column =
                              min(left + (places[i] & ((1 << column_bits) - 1)), c.columns - 1),
                          from = (row * c.strides[0] + column * c.strides[1]) * c.parts + part;
            x[i] = c.code == (AR_REAL_BITS == 32 ? AR_F32 : AR_F64)
                       ? static_cast<const real *>(c.in)[from]
                       : real(ar_stored_number(c.code, c.in, from));
        }
#pragma unroll
        for (int i = 0; i < PACKED_EACH; i++)
            tile[part][padded(places[i])] = x[i];
    }
    __syncthreads();
    for (int number = threadIdx.x; number < c.parts << PACKED_BITS; number += BLOCK) {
        const int at = number >> (c.parts - 1), part = number & (c.parts - 1);
        const int64_t row = top + (at >> column_bits),
                      column = left + (at & ((1 << column_bits) - 1));
        if (row < c.rows && column < c.columns)
            static_cast<real *>(c.out)[(row * c.columns + column) * c.parts + part] =
                tile[part][padded(at)];
    }
}

} // namespace

void AR_VARIANT(ar_pack)(ar_device *device, const ar_strided_table *c) {
    int row_bits = 0;
    while (row_bits < PACKED_BITS && 1 << row_bits < c->rows &&
           (row_bits < 5 || 1 << (PACKED_BITS - row_bits - 1) >= c->columns))
        row_bits++;
    const int64_t down = ar_ceil_div(c->rows, 1 << row_bits);
    launch(device, pack_kernel,
           {unsigned(down * ar_ceil_div(c->columns, 1 << (PACKED_BITS - row_bits))), BLOCK}, *c,
           row_bits, down);
}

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
