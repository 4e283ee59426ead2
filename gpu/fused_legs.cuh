/* The entries of multigrid's table that fused_legs.cu and fused_pairs.cu fill. */
#pragma once

#include "gpu/kernels.cuh"
#include "numerics/coarsening.h"

void AR_VARIANT(ar_fused_down_leg)(ar_device *, const ar_fused_leg *);
void AR_VARIANT(ar_fused_up_leg)(ar_device *, const ar_fused_leg *, ar_sum *product);
void AR_VARIANT(ar_make_fused_pair)(ar_device *, const ar_fused_pair *);
