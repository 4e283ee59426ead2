/* The ranges of arrays. */
#include "base/array_steps.h"
#include "base/cpu/kernels.h"
#include "base/unpack.h"

/* Order keys put NaN beyond the infinities, so a run's two extremes show whether it has any value
 * that needs a closer look. */
static void widen_by_run(ar_extremes *extremes, const real *run, int64_t first, int64_t count,
                         ar_interval allowed) {
    int64_t most = INT64_MIN, least = INT64_MAX;
    for (int64_t i = 0; i < count; i++)
        most = ar_larger(most, ar_order_key(run[i])),
        least = ar_smaller(least, ar_order_key(run[i]));
    if (ar_from_order_key(least) >= allowed.least && ar_from_order_key(most) <= allowed.most) {
        ar_widen_extremes(extremes, ar_from_order_key(least), first, allowed);
        ar_widen_extremes(extremes, ar_from_order_key(most), first, allowed);
        return;
    }
    for (int64_t i = 0; i < count; i++)
        ar_widen_extremes(extremes, run[i], first + i, allowed);
}

ar_extremes AR_VARIANT(ar_find_extremes)(ar_device *device, const void *in, int64_t first,
                                         int64_t count, ar_interval allowed) {
    enum { RUN = 1024 };
    ar_extremes all = AR_NO_EXTREMES;
#pragma omp parallel num_threads(threads_for(device, count))
    {
        ar_extremes mine = AR_NO_EXTREMES;
        const ar_range share = thread_share(count);
        for (int64_t i = share.begin; i < share.end; i += RUN)
            widen_by_run(&mine, (const real *)in + i, first + i, ar_min(RUN, share.end - i),
                         allowed);
#pragma omp critical(anyrank_merge)
        all = (ar_extremes){ar_max(all.most, mine.most),
                            ar_max(all.negated_least, mine.negated_least),
                            ar_max(all.negated_violation, mine.negated_violation)};
    }
    return all;
}

ar_magnitudes AR_VARIANT(ar_find_magnitudes)(ar_device *device, const void *in, int64_t count) {
    int64_t most = 0, least = 0;
#pragma omp parallel for simd reduction(max : most, least) num_threads(threads_for(device, count))
    for (int64_t i = 0; i < count; i++)
        ar_widen_magnitudes(&most, &least, ((const real *)in)[i]);
    return (ar_magnitudes){most, least};
}

void AR_VARIANT(ar_stream)(ar_device *device, const void *in, int64_t bytes) {
    uint64_t folded = 0;
#pragma omp parallel for simd reduction(^ : folded) num_threads(device->threads)
    for (int64_t i = 0; i < bytes / 8; i++)
        folded ^= ((const uint64_t *)in)[i];
    __asm__ volatile("" : : "r"(folded));
}

/* Tiles keep both the lines that are read and those that are written in the cache. */
void AR_VARIANT(ar_pack)(ar_device *device, const ar_strided_table *given) {
    enum { HEIGHT = 16, WIDTH = 256 };
    const ar_strided_table c = *given;
    const int64_t across = ar_ceil_div(c.columns, WIDTH), down = ar_ceil_div(c.rows, HEIGHT),
                  step = c.strides[1] * c.parts;
    if (ar_failed(device)) return;
#pragma omp parallel for num_threads(threads_for(device, c.rows *c.columns))
    for (int64_t tile = 0; tile < across * down; tile++) {
        const int64_t top = tile % down * HEIGHT, left = tile / down * WIDTH,
                      width = ar_min(WIDTH, c.columns - left);
        for (int64_t run = top * c.parts; run < ar_min(top + HEIGHT, c.rows) * c.parts; run++) {
            const int64_t row = run >> (c.parts - 1), part = run & (c.parts - 1),
                          from = row * c.strides[0] * c.parts + left * step + part;
            real *out = (real *)c.out + (row * c.columns + left) * c.parts + part;
            if (c.code == (AR_REAL_BITS == 32 ? AR_F32 : AR_F64))
                for (int64_t i = 0; i < width; i++)
                    out[i * c.parts] = ((const real *)c.in)[from + i * step];
            else
                for (int64_t i = 0; i < width; i++)
                    out[i] = (real)ar_stored_number(c.code, c.in, from + i * step);
        }
    }
}
