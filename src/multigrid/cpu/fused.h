/* The entries of multigrid's table that fused_transfers.c and fused_smoothing.c fill. */
#ifndef AR_MULTIGRID_CPU_FUSED_H
#define AR_MULTIGRID_CPU_FUSED_H

#include "base/cpu/kernels.h"
#include "multigrid/kernels.h"

void AR_VARIANT(ar_fused_restriction)(ar_device *, const ar_fused_transfer *);
void AR_VARIANT(ar_fused_prolongation)(ar_device *, const ar_fused_transfer *, ar_sum *product);
void AR_VARIANT(ar_smooth_fused)(ar_device *, const ar_fused_smoothing *);

#endif
