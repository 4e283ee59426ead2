/* What the GPU's sparse and dense transforms share. */
#pragma once

#include "gpu/kernels.cuh"
#include "numerics/cooperative.h"
#include "numerics/signal_items.h"

/* sfft_dense.cu */
void AR_VARIANT(ar_transform_frames)(ar_device *, const ar_transforms *, const void *in, void *out);
void AR_VARIANT(ar_sum_frames)(ar_device *, const ar_frames *, ar_frame_sums *);
void AR_VARIANT(ar_condition_frames)(ar_device *, const ar_frames *, const ar_conditioning *,
                                     void *out);
void AR_VARIANT(ar_find_leaders)(ar_device *, const ar_spectra *, int64_t groups,
                                 ar_ranked_bin *maxima);
int64_t AR_VARIANT(ar_collect_lines)(ar_device *, const ar_spectra *, int64_t groups,
                                     const ar_ranked_bin *maxima, const ar_ranked_bin *thresholds,
                                     ar_line *lines, int64_t room);

/* All lanes of a warp call this. */
static __device__ inline void add_across_warp(double *total, double mine) {
    mine = ar_warp_sum(mine);
    if (threadIdx.x % WARP == 0) atomicAdd(total, mine);
}
