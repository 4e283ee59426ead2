/* The entries of multigrid's table that strokes.cu fills. */
#pragma once

#include "gpu/kernels.cuh"
#include "numerics/coarsening.h"

void AR_VARIANT(ar_stroke_down)(ar_device *, const ar_stroke *);
void AR_VARIANT(ar_stroke_up)(ar_device *, const ar_stroke *, ar_sum *product);
