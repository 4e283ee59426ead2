/* Divisions that run side by side, rounded as IEEE 754 asks.
 *
 * The compiler follows each quotient by a branch to a routine for extreme operands, so one division
 * cannot begin before the last has ended. These take the same steps, without the branch or with one
 * for all. */
#pragma once

#include "gpu/base/kernels.cuh"
#include "grid/stencil.h"

namespace {

/* Newton's iteration, from the hardware's estimate. */
[[maybe_unused]] __device__ inline float reciprocal(float x) {
    float r;
    asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(r) : "f"(x));
    return fmaf(r, fmaf(-x, r, 1), r);
}

[[maybe_unused]] __device__ inline double reciprocal(double x) {
    double r;
    asm("rcp.approx.ftz.f64 %0, %1;" : "=d"(r) : "d"(x));
    r = __hiloint2double(__double2hiint(r), 1);
    const double error = fma(-x, r, 1);
    r = fma(r, fma(error, error, error), r);
    return fma(r, fma(-x, r, 1), r);
}

/* For operands that are far from underflow and overflow, or a numerator of 0. The limit on the
 * coefficients' contrast makes any ar_edge_coefficient such a fraction. */
__device__ inline real moderate_quotient(ar_fraction f) {
    const real r = reciprocal(f.denominator), estimate = f.numerator * r;
    return ar_fma(r, ar_fma(-f.denominator, estimate, f.numerator), estimate);
}

/* Positive, with an exponent within 3/8 of the range, so that no step leaves the normal numbers. */
__device__ inline bool is_moderate(real x) {
    const uint32_t leading = sizeof(real) == 4 ? __float_as_uint(x) : __double2hiint(x);
    return leading - 0x28000000u < 0x30000000u;
}

__device__ __noinline__ real plain_relaxation(real weight, real diagonal) {
    return ar_relaxation(weight, diagonal);
}

/* With the bits of ar_relaxation. */
template <int N>
__device__ void find_relaxations(real weight, const real (&diagonals)[N], real (&relaxations)[N]) {
    bool moderate = is_moderate(weight);
#pragma unroll
    for (int i = 0; i < N; i++) {
        const real quotient = moderate_quotient({weight, diagonals[i]});
        relaxations[i] = diagonals[i] > 0 ? quotient : 0;
        moderate &= is_moderate(diagonals[i]) | !(diagonals[i] > 0);
    }
    if (__builtin_expect(moderate, true)) return;
#pragma unroll
    for (int i = 0; i < N; i++)
        relaxations[i] = plain_relaxation(weight, diagonals[i]);
}

} // namespace
