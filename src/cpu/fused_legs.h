/* The entries of multigrid's table that fused_legs.c and fused_pairs.c fill. */
#ifndef AR_CPU_FUSED_LEGS_H
#define AR_CPU_FUSED_LEGS_H

#include "base/transfer_kernels.h"
#include "cpu/kernels.h"

void AR_VARIANT(ar_fused_down_leg)(ar_device *, const ar_fused_leg *);
void AR_VARIANT(ar_fused_up_leg)(ar_device *, const ar_fused_leg *, ar_sum *product);
void AR_VARIANT(ar_make_fused_pair)(ar_device *, const ar_fused_pair *);

#endif
