/* One core cannot keep the memory busy unless it asks for a matrix's slices well ahead. */
#ifndef AR_SPARSE_CPU_PREFETCH_H
#define AR_SPARSE_CPU_PREFETCH_H

#include "base/portable.h"
#include "sparse/matrix_kernels.h"

AR_INLINE void prefetch_lanes(const void *items, int item_bytes) {
    enum { LINE = 64, AHEAD = 16 * AR_ROW_LANES };
    for (int at = 0; at < AR_ROW_LANES * item_bytes; at += LINE)
        // NOLINTNEXTLINE(performance-no-int-to-ptr): the address may lie beyond the array.
        __builtin_prefetch((const void *)((uintptr_t)items + (uintptr_t)(AHEAD * item_bytes + at)),
                           0, 2);
}

#endif
