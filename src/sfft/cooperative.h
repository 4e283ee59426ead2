/* Lets one function run as a persistent GPU kernel, and as plain serial code on the CPU.
 *
 * The grid is all the threads of a cooperative launch. On the CPU, the grid and its one warp
 * are the calling thread. Every thread must reach every barrier. */
#ifndef AR_SFFT_COOPERATIVE_H
#define AR_SFFT_COOPERATIVE_H

#include "base/phase.h"

typedef struct {
    double *slots; /* zeroed words, each used for one total */
} ar_grid_group;

#ifdef __CUDACC__
#include <cooperative_groups.h>

#define AR_GRID_THREAD ((int)(blockIdx.x * blockDim.x + threadIdx.x))
#define AR_GRID_THREADS ((int)(gridDim.x * blockDim.x))
#define AR_WARP_SIZE 32
/* Consecutive warps lie in different blocks, so that little work still spreads over the device. */
#define AR_WARP ((int)(threadIdx.x / 32 * gridDim.x + blockIdx.x))

AR_INLINE void ar_grid_barrier(void) {
    cooperative_groups::this_grid().sync();
}

AR_INLINE void ar_warp_barrier(void) {
    __syncwarp();
}

AR_INLINE double ar_warp_sum(double mine) {
    for (int apart = 16; apart; apart /= 2)
        mine += __shfl_xor_sync(0xffffffff, mine, apart);
    return mine;
}

AR_INLINE int ar_from_first_lane(int value) {
    return __shfl_sync(0xffffffff, value, 0);
}

/* A barrier, after which every thread holds the totals of up to four values. */
AR_INLINE void ar_grid_sums(ar_grid_group *grid, double *values, int count) {
    __shared__ double parts[4][32];
    const int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
    for (int i = 0; i < count; i++) {
        const double part = ar_warp_sum(values[i]);
        if (lane == 0) parts[i][warp] = part;
    }
    __syncthreads();
    if (warp < count) {
        const double total = ar_warp_sum(lane < (int)blockDim.x / 32 ? parts[warp][lane] : 0);
        if (lane == 0) atomicAdd(grid->slots + warp, total);
    }
    ar_grid_barrier();
    for (int i = 0; i < count; i++)
        values[i] = grid->slots[i];
    grid->slots += 4;
}

AR_INLINE void ar_accumulate(ar_complex *sum, ar_complex term) {
    atomicAdd(&sum->re, term.re);
    atomicAdd(&sum->im, term.im);
}

AR_INLINE int ar_fetch_and_increment(int *counter) {
    return atomicAdd(counter, 1);
}

/* Sets a word that is 0, and returns what it held. */
AR_INLINE int64_t ar_claim(int64_t *word, int64_t value) {
    return (int64_t)atomicCAS((unsigned long long *)word, 0, (unsigned long long)value);
}

AR_INLINE void ar_raise(int64_t *word, int64_t value) {
    if (value > *(volatile int64_t *)word) atomicMax((long long *)word, value);
}

#else

#define AR_GRID_THREAD 0
#define AR_GRID_THREADS 1
#define AR_WARP_SIZE 1
#define AR_WARP 0

AR_INLINE void ar_grid_barrier(void) {}

AR_INLINE void ar_warp_barrier(void) {}

AR_INLINE double ar_warp_sum(double mine) {
    return mine;
}

AR_INLINE int ar_from_first_lane(int value) {
    return value;
}

AR_INLINE void ar_grid_sums(ar_grid_group *grid, const double *values, int count) {
    (void)grid, (void)values, (void)count;
}

AR_INLINE void ar_accumulate(ar_complex *sum, ar_complex term) {
    *sum = ar_add_scaled(*sum, 1, term);
}

AR_INLINE int ar_fetch_and_increment(int *counter) {
    return (*counter)++;
}

AR_INLINE int64_t ar_claim(int64_t *word, int64_t value) {
    const int64_t held = *word;
    if (held == 0) *word = value;
    return held;
}

AR_INLINE void ar_raise(int64_t *word, int64_t value) {
    *word = ar_larger(*word, value);
}

#endif

#define AR_WARPS (AR_GRID_THREADS / AR_WARP_SIZE)
#define AR_LANE (AR_GRID_THREAD % AR_WARP_SIZE)

#endif
