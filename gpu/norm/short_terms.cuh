/* Sums of f32 magnitudes that doubles hold exactly, at under half the cost of norm/fixed_point.h.
 *
 * A scaled magnitude in [2^-18, 1/2) is a multiple of 2^-41, so AR_FIXED_TERMS of them add up
 * without rounding, and so do the leading parts of their squares and what those leave. Such a sum
 * equals that of the fixed-point terms, none of which would have been rounded. */
#pragma once

#include "gpu/base/kernels.cuh"
#include "norm/fixed_point.h"

namespace {

/* Of a multiple of 2^-102 below 2^11. */
__device__ inline ar_fixed fixed_of(double x) {
    const double high = rint(x * 0x1p51);
    return {uint64_t(int64_t(high)), uint64_t(int64_t(fma(x, 0x1p51, -high) * 0x1p51))};
}

__device__ inline unsigned bits_of_least_term(double scale) {
    return __float_as_uint(__double2float_ru(0x1p-18 / scale));
}

/* The sums are kept unscaled. */
template <int COLUMNS> class ShortSums {
    const double scale, anchor;
    const unsigned least_bits;
    double columns[COLUMNS] = {}, high = anchor, low = 0;

  public:
    __device__ explicit ShortSums(double s)
        : scale(s), anchor(0x1p11 / s / s), least_bits(bits_of_least_term(s)) {}

    /* `bits` is the least of the magnitudes' bits less 1, so that zeros do not count. */
    __device__ bool can_take(unsigned bits) const {
        return bits >= least_bits - 1;
    }

    __device__ void add(int column, double magnitude) {
        columns[column] += magnitude;
        const double before = high;
        high = fma(magnitude, magnitude, before);
        low += fma(magnitude, magnitude, before - high);
    }

    __device__ ar_fixed scaled(double sum) const {
        return {uint64_t(int64_t(sum * scale * 0x1p51)), 0};
    }

    __device__ void add_to(ar_fixed (&all_columns)[COLUMNS], ar_fixed *squares) const {
#pragma unroll
        for (int c = 0; c < COLUMNS; c++)
            ar_fixed_add(&all_columns[c], scaled(columns[c]));
        ar_fixed_add(squares, scaled((high - anchor) * scale));
        ar_fixed_add(squares, fixed_of(low * scale * scale));
    }
};

} // namespace
