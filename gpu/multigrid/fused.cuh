/* The entries of multigrid's table that fused_transfers.cu and fused_smoothing.cu fill. */
#pragma once

#include "gpu/base/kernels.cuh"
#include "multigrid/coarsening.h"

void AR_VARIANT(ar_fused_restriction)(ar_device *, const ar_fused_transfer *);
void AR_VARIANT(ar_fused_prolongation)(ar_device *, const ar_fused_transfer *, ar_sum *product);
void AR_VARIANT(ar_smooth_fused)(ar_device *, const ar_fused_smoothing *);
