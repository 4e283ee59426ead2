/* Where the rows of a grid's 3-, 5- or 7-point matrix start. */
#ifndef AR_BASE_LAPLACIAN_H
#define AR_BASE_LAPLACIAN_H

#include "base/array_kernels.h"
#include "base/portable.h"

/* Every row has all its neighbours, less one for each wall that it touches. */
AR_INLINE int64_t ar_laplacian_entries_before(const ar_laplacian *l, int64_t row) {
    int64_t entries = (2 * l->axes + 1) * row, stride = 1;
    for (int axis = 0; axis < l->axes; stride *= l->sizes[axis++]) {
        const int64_t period = stride * l->sizes[axis], rest = row % period;
        entries -= row / period * 2 * stride + ar_smaller(rest, stride) +
                   ar_larger(rest - (period - stride), 0);
    }
    return entries;
}

#endif
