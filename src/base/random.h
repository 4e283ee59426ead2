/* Counter-based random numbers: a draw is a function of the seed, its purpose and a global index,
 * so it is the same on whichever rank, thread or device it is made. */
#ifndef AR_BASE_RANDOM_H
#define AR_BASE_RANDOM_H

#include "base/portable.h"

#ifdef __CUDACC__
#include <curand_kernel.h>
#else
#define R123_USE_SSE 0
#define R123_USE_AES_NI 0
#include <Random123/philox.h>
#endif

/* Results depend on these values: append, never reorder. */
typedef enum {
    AR_DRAW_VALUE,
    AR_DRAW_CLUSTER,
    AR_DRAW_CENTRE,
    AR_DRAW_TONE,
    AR_DRAW_ROW,
    AR_DRAW_CANDIDATE,
    AR_DRAW_TRIAL,
    AR_DRAW_HASH,
    AR_DRAW_PROBE,
    AR_DRAW_SAMPLE
} ar_purpose;

typedef struct {
    uint32_t words[4];
} ar_random;

/* Philox4x32-10. `round` tells apart repeated draws for one index. */
AR_INLINE ar_random ar_draw(uint64_t seed, ar_purpose purpose, uint32_t round, uint64_t index) {
#ifdef __CUDACC__
    const uint4 out = curand_Philox4x32_10(make_uint4(index, index >> 32, round, purpose),
                                           make_uint2(seed, seed >> 32));
    return {{out.x, out.y, out.z, out.w}};
#else
    const philox4x32_ctr_t counter = {{(uint32_t)index, (uint32_t)(index >> 32), round, purpose}};
    const philox4x32_key_t key = {{(uint32_t)seed, (uint32_t)(seed >> 32)}};
    const philox4x32_ctr_t out = philox4x32(counter, key);
    return (ar_random){{out.v[0], out.v[1], out.v[2], out.v[3]}};
#endif
}

/* A draw holds two independent 64-bit halves. */
AR_INLINE uint64_t ar_random_half(ar_random draw, int half) {
    return half ? (uint64_t)draw.words[2] << 32 | draw.words[3]
                : (uint64_t)draw.words[0] << 32 | draw.words[1];
}

/* In [0, 1). */
AR_INLINE double ar_uniform(ar_random draw, int half) {
    return (double)(int64_t)(ar_random_half(draw, half) >> 11) * 0x1p-53;
}

AR_INLINE int64_t ar_below(ar_random draw, int64_t limit) {
    return (int64_t)(((unsigned __int128)ar_random_half(draw, 0) * (uint64_t)limit) >> 64);
}

/* Floyd's way of drawing `count` distinct numbers below `limit`. `numbers` has room for 3 count +
 * 1: the rest is an open hash table of those taken. */
AR_INLINE void ar_draw_distinct(uint64_t seed, ar_purpose purpose, int64_t count, int64_t limit,
                                int64_t *numbers) {
    const int64_t slots = 2 * count + 1;
    int64_t *taken = (int64_t *)memset(numbers + count, 0, slots * sizeof *numbers);
    for (int64_t i = 0; i < count; i++) {
        const int64_t last = limit - count + i;
        int64_t number = ar_below(ar_draw(seed, purpose, 0, i), last + 1), slot = number % slots;
        while (taken[slot]) {
            const bool repeated = taken[slot] == number + 1;
            if (repeated) number = last;
            slot = (repeated ? number : slot + 1) % slots;
        }
        taken[slot] = number + 1;
        numbers[i] = number;
    }
}

/* Mean 0 and deviation 1, from four uniform terms: a true normal needs log, whose bits differ. */
AR_INLINE double ar_near_normal(ar_random draw) {
    const int64_t sum = (int64_t)draw.words[0] + draw.words[1] + draw.words[2] + draw.words[3];
    return (double)(sum - 2 * (int64_t)UINT32_MAX) * (1.7320508075688772 * 0x1p-32);
}

#endif
