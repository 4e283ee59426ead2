/* What the CPU kernel files share. Each is compiled for every precision and vector unit. */
#ifndef AR_BASE_CPU_KERNELS_H
#define AR_BASE_CPU_KERNELS_H

#include "base/array.h"
#include "base/exact_sum.h"
#include "base/kernel_table.h"
#include "base/real.h"

#include <omp.h>

/* Waking a thread costs about as much as this many simple operations. */
enum { WORK_FOR_A_THREAD = 16384 };

static inline int threads_for(const ar_device *device, int64_t work) {
    return (int)ar_max(1, ar_min(device->threads, work / WORK_FOR_A_THREAD));
}

/* The calling thread's run of `count` items. */
static inline ar_range thread_share(int64_t count) {
    return ar_share(count, omp_get_thread_num(), omp_get_num_threads());
}

/* The bits of magnitudes order as integers, whose minimum and maximum vectorise best. */
AR_INLINE ar_real_bits bits_of(real magnitude) {
    ar_real_bits bits;
    memcpy(&bits, &magnitude, sizeof bits);
    return bits & (ar_real_bits)-1 >> 1;
}

AR_INLINE real real_of(ar_real_bits bits) {
    real magnitude;
    memcpy(&magnitude, &bits, sizeof magnitude);
    return magnitude;
}

/* An exact sum with a pair for each vector lane. Start from {0}. */
enum { SUM_LANES = 32 };

typedef struct {
    double high[SUM_LANES], low[SUM_LANES];
    ar_sum overflow;
} lane_sum;

static inline void lane_sum_add(lane_sum *restrict sum, const double *restrict terms,
                                int64_t count) {
    for (int64_t done = 0; done < count; done += SUM_LANES) {
        const int lanes = (int)ar_min(SUM_LANES, count - done);
        double rest[SUM_LANES];
        int64_t any_rest = 0;
        /* Not `omp simd`: with that reduction, GCC leaves the loop scalar inside a parallel region.
         */
        for (int i = 0; i < lanes; i++) {
            rest[i] = ar_pair_absorb(&sum->high[i], &sum->low[i], terms[done + i]);
            any_rest |= ar_magnitude_key(rest[i]);
        }
        for (int i = 0; any_rest && i < lanes; i++)
            if (rest[i] != 0) ar_sum_add(&sum->overflow, rest[i]);
    }
}

/* Threads may call these two at once on one total. */
static inline void merge_words(int64_t *total, const int64_t *words, int64_t count) {
#pragma omp critical(anyrank_merge)
    for (int64_t i = 0; i < count; i++)
        total[i] += words[i];
}

static inline void lane_sum_merge(ar_sum *total, lane_sum *sum) {
    for (int i = 0; i < SUM_LANES; i++)
        ar_pair_flush((ar_pair){sum->high[i], sum->low[i]}, &sum->overflow);
    merge_words((int64_t *)total, (const int64_t *)&sum->overflow, AR_SUM_WORDS);
}

#endif
