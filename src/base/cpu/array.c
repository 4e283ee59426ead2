/* Generators, conversions, checks and digests: one independent formula for each item. */
#include "base/arithmetic.h"
#include "base/array_steps.h"
#include "base/cpu/steps.h"

static ar_arithmetic_fault check_arithmetic(ar_device *device, ar_test_operands operands) {
    (void)device;
    return ar_find_arithmetic_fault(operands);
}

static void generate(ar_device *device, const ar_generator *generator, int64_t first, int64_t count,
                     void *out) {
#pragma omp parallel for num_threads(threads_for(device, 16 * count))
    for (int64_t i = 0; i < count; i++)
        ((real *)out)[i] = ar_generated_item(generator, first + i);
    if (generator->pattern != AR_TOPICS) return;
    const int64_t columns = generator->columns;
#pragma omp parallel for num_threads(threads_for(device, 16 * count))
    for (int64_t start = 0; start < count; start += columns) {
        for (int64_t apart = 1; apart < columns; apart *= 2)
            for (int64_t column = 0; column < columns; column++)
                ar_turn_pair((real *)out + start, columns, column, apart);
        ar_normalise_row((real *)out + start, (int)columns);
    }
}

static void generate_tones(ar_device *device, const ar_tone_generator *generator, int64_t first,
                           int64_t count, void *out) {
    const int64_t end = count ? ar_ceil_div(first + count, AR_TONE_RUN) : 0;
#pragma omp parallel for num_threads(threads_for(device, 16 * count))
    for (int64_t run = first / AR_TONE_RUN; run < end; run++)
        ar_generate_tone_run(generator, run, first, count, out);
}

static void generate_laplacian(ar_device *device, const ar_laplacian *laplacian) {
#pragma omp parallel for num_threads(threads_for(device, 64 * laplacian->rows))
    for (int64_t row = 0; row <= laplacian->rows; row++)
        ar_laplacian_row(laplacian, row);
}

static void convert(ar_device *device, const void *in, int64_t count, void *out) {
#pragma omp parallel for simd num_threads(threads_for(device, count))
    for (int64_t i = 0; i < count; i++)
        ((real *)out)[i] = (real)((const other_real *)in)[i];
}

static void scale(ar_device *device, const void *in, int64_t count, double factor, void *out) {
#pragma omp parallel for simd num_threads(threads_for(device, count))
    for (int64_t i = 0; i < count; i++)
        ((real *)out)[i] = (real)(((const real *)in)[i] * factor);
}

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

static ar_extremes find_extremes(ar_device *device, const void *in, int64_t first, int64_t count,
                                 ar_interval allowed) {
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

static ar_magnitudes find_magnitudes(ar_device *device, const void *in, int64_t count) {
    int64_t most = 0, least = 0;
#pragma omp parallel for simd reduction(max : most, least) num_threads(threads_for(device, count))
    for (int64_t i = 0; i < count; i++)
        ar_widen_magnitudes(&most, &least, ((const real *)in)[i]);
    return (ar_magnitudes){most, least};
}

static uint64_t digest(ar_device *device, const void *in, int64_t first, int64_t count,
                       bool integers) {
    uint64_t sum = 0;
#pragma omp parallel for simd reduction(+ : sum) num_threads(threads_for(device, count))
    for (int64_t i = 0; i < count; i++)
        sum += ar_digest_item(((const real *)in)[i], first + i, integers);
    return sum;
}

static void stream(ar_device *device, const void *in, int64_t bytes) {
    uint64_t folded = 0;
#pragma omp parallel for simd reduction(^ : folded) num_threads(device->threads)
    for (int64_t i = 0; i < bytes / 8; i++)
        folded ^= ((const uint64_t *)in)[i];
    __asm__ volatile("" : : "r"(folded));
}

DEFINE_STEP(relabel, ar_relabelling)
DEFINE_STEP(next_label, ar_relabelling)

const ar_array_kernels AR_VARIANT(ar_array_kernels) = {
    .check_arithmetic = check_arithmetic,
    .generate = generate,
    .generate_tones = generate_tones,
    .generate_laplacian = generate_laplacian,
    .convert = convert,
    .scale = scale,
    .find_extremes = find_extremes,
    .find_magnitudes = find_magnitudes,
    .digest = digest,
    .stream = stream,
    .relabel = relabel,
    .next_label = next_label,
};
