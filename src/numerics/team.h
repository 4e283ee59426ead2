/* Lets one function run as a persistent GPU kernel, and as plain serial code on the CPU.
 *
 * A team is all the threads of a cooperative grid, and a crew is one warp of it. On the CPU both
 * are the calling thread. Every member must reach every meeting. */
#ifndef AR_NUMERICS_TEAM_H
#define AR_NUMERICS_TEAM_H

#include "numerics/phase.h"

typedef struct {
    double *slots; /* zeroed words, each used for one total */
} ar_team;

#ifdef __CUDACC__
#include <cooperative_groups.h>

#define AR_MEMBER ((int)(blockIdx.x * blockDim.x + threadIdx.x))
#define AR_MEMBERS ((int)(gridDim.x * blockDim.x))
#define AR_CREW_SIZE 32
/* Consecutive crews lie in different blocks, so that little work still spreads over the card. */
#define AR_CREW ((int)(threadIdx.x / 32 * gridDim.x + blockIdx.x))

AR_INLINE void ar_meet(void) {
    cooperative_groups::this_grid().sync();
}

AR_INLINE void ar_crew_meet(void) {
    __syncwarp();
}

AR_INLINE double ar_crew_total(double mine) {
    for (int apart = 16; apart; apart /= 2)
        mine += __shfl_xor_sync(0xffffffff, mine, apart);
    return mine;
}

AR_INLINE int ar_from_leader(int value) {
    return __shfl_sync(0xffffffff, value, 0);
}

/* A meeting, after which every member holds the totals of up to four values. */
AR_INLINE void ar_team_totals(ar_team *team, double *values, int count) {
    __shared__ double parts[4][32];
    const int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
    for (int i = 0; i < count; i++) {
        const double part = ar_crew_total(values[i]);
        if (lane == 0) parts[i][warp] = part;
    }
    __syncthreads();
    if (warp < count) {
        const double total = ar_crew_total(lane < (int)blockDim.x / 32 ? parts[warp][lane] : 0);
        if (lane == 0) atomicAdd(team->slots + warp, total);
    }
    ar_meet();
    for (int i = 0; i < count; i++)
        values[i] = team->slots[i];
    team->slots += 4;
}

AR_INLINE void ar_accumulate(ar_complex *sum, ar_complex term) {
    atomicAdd(&sum->re, term.re);
    atomicAdd(&sum->im, term.im);
}

AR_INLINE int ar_take_number(int *counter) {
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

#define AR_MEMBER 0
#define AR_MEMBERS 1
#define AR_CREW_SIZE 1
#define AR_CREW 0

AR_INLINE void ar_meet(void) {}

AR_INLINE void ar_crew_meet(void) {}

AR_INLINE double ar_crew_total(double mine) {
    return mine;
}

AR_INLINE int ar_from_leader(int value) {
    return value;
}

AR_INLINE void ar_team_totals(ar_team *team, const double *values, int count) {
    (void)team, (void)values, (void)count;
}

AR_INLINE void ar_accumulate(ar_complex *sum, ar_complex term) {
    *sum = ar_add_scaled(*sum, 1, term);
}

AR_INLINE int ar_take_number(int *counter) {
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

#define AR_CREWS (AR_MEMBERS / AR_CREW_SIZE)
#define AR_SEAT (AR_MEMBER % AR_CREW_SIZE)

#endif
