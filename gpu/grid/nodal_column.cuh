/* Walking up a column of a nodal operator's interior, with the bits of ar_terms_at.
 *
 * A node hands its own values and its upper edge on to the next. All its loads come before its
 * arithmetic, so it waits for memory only once. */
#pragma once

#include "gpu/grid/division.cuh"
#include "grid/steps.h"

namespace {

/* Without VARYING there are no coefficients. */
template <ar_step STEP, bool IS_2D, bool VARYING> class NodalColumn {
    struct End {
        real coefficient;
        int mask;
    };

    const ar_pass &p;
    const ar_couplings &plain; /* for a coefficient of 1 */
    int64_t at;
    real below, own, lower_edge;
    End end;

    __device__ static real read(const void *array, int64_t item, real otherwise) {
        return array ? __ldg(static_cast<const real *>(array) + item) : otherwise;
    }

    __device__ real u_at(int64_t item) const {
        return __ldg(static_cast<const real *>(p.in) + item);
    }

    __device__ End end_at(int axis, int64_t item) const {
        return {read(VARYING ? p.a.coefficients[axis].own : nullptr, item, 1),
                __ldg(p.a.fixed + item)};
    }

    __device__ real conductance(int axis, End near, End far) const {
        if (!VARYING) return plain.upper[axis];
        const real scale = p.a.coefficients[axis].own ? real(p.a.coefficient_scale) : 1;
        return plain.upper[axis] *
               moderate_quotient(ar_edge_coefficient(scale * near.coefficient, near.mask,
                                                     scale * far.coefficient, far.mask));
    }

  public:
    static constexpr int AHEAD = 2; /* planes that are prefetched */

    __device__ NodalColumn(const ar_pass &pass, const ar_couplings &couplings, int64_t first)
        : p(pass), plain(couplings), at(first) {
        const int64_t before = at - p.a.subdomain.storage.plane;
        below = u_at(before), own = u_at(at), end = end_at(2, at);
        lower_edge = conductance(2, end, end_at(2, before));
    }

    __device__ void prefetch() const {
        const int64_t ahead = at + AHEAD * p.a.subdomain.storage.plane;
        const void *other = STEP == AR_UPDATE_RESIDUAL          ? p.out
                            : ar_step_is(STEP, AR_READS_SOURCE) ? p.source.values.own
                                                                : nullptr;
        prefetch_to_l2(p.a.fixed + ahead), prefetch_to_l2(static_cast<const real *>(p.in) + ahead);
        for (const void *array : {VARYING ? p.a.coefficients[2].own : nullptr, other})
            if (array) prefetch_to_l2(static_cast<const real *>(array) + ahead);
    }

    __device__ ar_node_terms next(real volume) {
        const ar_storage &storage = p.a.subdomain.storage;
        const int64_t offsets[] = {-1, 1, -storage.row, storage.row};
        constexpr int BESIDE = IS_2D ? 2 : 4;
        real star[7] = {own, 0, 0, 0, 0, below, u_at(at + storage.plane)};
        End near[2], far[4], upper = end_at(2, at + storage.plane);
#pragma unroll
        for (int side = 0; side < BESIDE; side++) {
            star[1 + side] = u_at(at + offsets[side]);
            near[side / 2] = {end_at(side / 2, at).coefficient, end.mask};
            far[side] = end_at(side / 2, at + offsets[side]);
        }
        real old = STEP == AR_UPDATE_RESIDUAL ? static_cast<const real *>(p.out)[at] : 0;
        const real source = read(ar_step_is(STEP, AR_READS_SOURCE) ? p.source.values.own : nullptr,
                                 at, real(p.source.constant));
        ar_couplings c = plain;
        c.reaction = volume * (real(p.a.shift) * read(p.a.shifts.own, at, 1));
        c.free = end.mask == AR_FREE_NODE;
        c.lower[2] = lower_edge;

        /* Few nodes touch a fixed one, and the others need not choose among the means. */
        const auto couple = [&](auto seen) {
#pragma unroll
            for (int side = 0; side < BESIDE; side++)
                (side % 2 ? c.upper : c.lower)[side / 2] =
                    conductance(side / 2, seen(near[side / 2]), seen(far[side]));
            c.upper[2] = conductance(2, seen(end), seen(upper));
        };
        bool near_fixed = (end.mask == AR_FIXED_NODE) | (upper.mask == AR_FIXED_NODE);
#pragma unroll
        for (int side = 0; side < BESIDE; side++)
            near_fixed |= far[side].mask == AR_FIXED_NODE;
        if (VARYING && near_fixed)
            couple([](End e) { return e; });
        else
            couple([](End e) { return End{e.coefficient, AR_FREE_NODE}; });

        /* The shared formula reads this pass, whose arrays are the registers. */
        ar_pass local = p;
        local.in = star, local.out = &old, local.source.values.own = &source;
        const ar_site site = {.at = 0, .lower = {1, 3, 5}, .upper = {2, 4, 6}};
        at += storage.plane, below = own, own = star[6], end = upper, lower_edge = c.upper[2];
        return ar_terms_with(&local, &site, &c, volume, STEP, IS_2D);
    }
};

} // namespace
